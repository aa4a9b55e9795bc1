"""What a chart's own marks do not say."""

from drift_tasks.assessment.result import Result
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms
from drift_tasks.stats.policies import FEWEST_POLICIES
from drift_tasks.stats.psi import CategoryChange, FeatureDrift


def distribution(drift: FeatureDrift) -> str:
    hosts = [f"“{fmt.name(label, 40, among=drift.bins.labels)}”" for label in drift.hosts]
    return fmt.sentences(
        "Most of the shift is in missing values." if drift.missingness else None,
        _categories("New", drift.new),
        _categories("Gone", drift.vanished),
        terms.pools(share.label for share in drift.shares),
        f"Bins of fewer than {FEWEST_POLICIES} policies are counted with {fmt.listed(hosts)}." if hosts else None,
    )


def _categories(heading: str, change: CategoryChange) -> str | None:
    if not change.count:
        return None
    named = [f"“{fmt.name(name, 24, among=change.largest)}”" for name in change.largest[:3]]
    if others := change.count - len(named):
        named.append(f"{others:,} more" if named else f"{others:,} too rare to name")
    share = f" ({fmt.percent(change.share)} of the book)" if change.share else ""
    return f"{heading} categories: {fmt.listed(named, 4)}{share}."


def lorenz(result: Result) -> str:
    gini, outcome = result.gini, terms.given(result)
    assert gini
    now, before = (
        fmt.percent(1 - curve[len(curve) * 4 // 5]) for curve in (gini.monitor_lorenz, gini.reference_lorenz)
    )
    against = f", against {before} in {terms.window(result, 'reference')}" if terms.has_reference(result) else ""
    return fmt.sentences(
        f"The fifth of {outcome.exposure.lower()} with the highest predictions had {now} of the",
        f"{outcome.total}{against}. The deeper a curve sags, the better the ranking.",
        f"Most cases are {outcome.noun}, so even a good model’s curve is shallow." if result.complement else None,
    )
