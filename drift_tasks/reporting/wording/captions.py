"""What each chart shows in this run."""

from collections.abc import Callable

from drift_tasks.assessment.result import Result
from drift_tasks.decision.watch import informative
from drift_tasks.periods import Period
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms, watch
from drift_tasks.stats.policies import FEWEST_POLICIES
from drift_tasks.stats.psi import CategoryChange, FeatureDrift
from drift_tasks.stats.tails import Z_95


def distribution(drift: FeatureDrift) -> str:
    most = max(drift.shares, key=lambda share: abs(share.monitor - share.reference))
    before, after = (fmt.fixed(100 * share, 1) + "%" for share in (most.reference, most.monitor))
    move = f"The largest move is in “{fmt.name(most.label, 40, among=drift.bins.labels)}”, from {before} to {after}."
    return fmt.sentences(
        "No share has changed visibly." if before == after else move,
        "Most of the shift is in missing values." if drift.missingness else None,
        _categories("New", drift.new),
        _categories("Gone", drift.vanished),
        _pooling(drift),
    )


def lorenz(result: Result) -> str | None:
    gini, outcome = result.gini, terms.given(result)
    if not gini:
        return None
    now, before = (
        fmt.percent(1 - curve[len(curve) * 4 // 5]) for curve in (gini.monitor_lorenz, gini.reference_lorenz)
    )
    what = outcome.noun if outcome.currency is None else "claim cost"
    against = f", against {before} in {terms.window(result, 'reference')}" if terms.has_reference(result) else ""
    return (
        f"The fifth of {outcome.exposure.lower()} with the highest predictions had {now} of the {what}{against}. "
        "The deeper a curve sags, the better the ranking."
    ) + (f" Most cases are {what}, so even a good model’s curve is shallow." if result.complement else "")


def bands_as_priced(result: Result) -> str | None:
    test = result.autocalibration
    if not test:
        return None
    above, below = sum(band.low > 1 for band in test.bands), sum(band.high < 1 for band in test.bands)
    return (
        f"Bands clearly above expected: {above} of {len(test.bands)}. Clearly below: {below}. "
        f"Test that all are right: {fmt.p_is(test.p)}."
    )


def bands_rebalanced(result: Result) -> str | None:
    test = result.autocalibration
    if not test:
        return None
    if len(test.bands) == 1:
        return "There is only one band, so rebalancing leaves nothing to test."
    number, worst = next((at, band) for at, band in enumerate(test.bands, 1) if band.label == test.worst_band)
    furthest, largest = max(enumerate(test.bands, 1), key=lambda numbered: abs(numbered[1].rebalanced - 1))
    clearest = f"the clearest error is in band {number}, at {fmt.fixed(worst.rebalanced, 2)}"
    if furthest != number:
        clearest += f", and the largest in band {furthest}, at {fmt.fixed(largest.rebalanced, 2)}"
    return f"With the level corrected, {clearest}. Test that all are then right: {fmt.p_is(test.rebalanced_p)}."


def factor(feature: str, result: Result) -> str:
    cells = result.segments[feature]
    if len(cells) == 1:
        return "The whole book is in one segment."
    if all(abs(cell.rebalanced - 1) < 0.01 for cell in cells):
        return "After rebalancing, every segment is within 1% of expected."
    worst = max(informative(cells), key=lambda cell: abs(cell.z))
    is_marked = (feature, worst.label) in watch.marks(result)
    chance = f"Among {sum(map(len, result.segments.values())):,} segments, one so far off may be chance."
    error = f"{terms.against_expected(worst.rebalanced)} after rebalancing ({terms.tested(result).gap(worst.excess)})"
    return fmt.sentences(
        terms.pools(cell.label for cell in cells),
        f"The clearest error is in “{terms.names(result).bin(feature, worst.label)}”: {error}.",
        None if is_marked or result.blockers else chance,
    )


def development(result: Result) -> str:
    patterns = result.windows["monitor"].maturity.patterns
    ages = {
        name: next((point.age_months for point in points if point.share >= 0.9), points[-1].age_months)
        for name, points in patterns.items()
        if points
    }
    slowest = max(ages, key=lambda name: ages[name])
    subject = "The pattern" if len(ages) == 1 else f"The slowest of {len(ages)} patterns, “{fmt.name(slowest, 40)}”,"
    reached = any(point.share >= 0.9 for point in patterns[slowest])
    margin = Z_95 * max(point.se or 0 for points in patterns.values() for point in points)
    return fmt.sentences(
        f"{subject} {'has reached' if reached else 'is still under'} 90% at month {ages[slowest]:.3g}.",
        f"Shading is the 95% interval, at most ±{fmt.percent(margin)} of ultimate. The test of the level allows for it."
        if margin
        else "No error is known for it, so the A/E’s interval takes it as exact.",
    )


def over_time(what: str, by_period: dict[Period, float], show: Callable[[float], str]) -> str:
    points = list(by_period.items())
    if not points:
        return f"{what} has not been measured yet."
    (first, start), (last, end) = points[0], points[-1]
    if len(points) == 1:
        return f"{what} was {show(end)} in {last}."
    return f"{what} went from {show(start)} in {first} to {show(end)} in {last}."


def _pooling(drift: FeatureDrift) -> str:
    bins = drift.bins
    pools = set(bins.labels[len(bins.levels) : -1]) if drift.type == "categorical" else set()
    hosts = [f"“{fmt.name(label, 40, among=bins.labels)}”" for label in drift.hosts]
    return fmt.sentences(
        "Categories too rare to show alone are pooled, in order of name."
        if any(share.label in pools for share in drift.shares)
        else None,
        f"Bins of fewer than {FEWEST_POLICIES} policies are counted with {fmt.listed(hosts)}." if hosts else None,
    )


def _categories(heading: str, change: CategoryChange) -> str | None:
    if not change.count:
        return None
    if not change.largest:
        share = f" ({fmt.percent(change.share)} of the book)" if change.share else ""
        return (
            f"{heading}: {change.count:,} {'category' if change.count == 1 else 'categories'} too rare to name{share}."
        )
    named = [f"“{fmt.name(name, 24, among=change.largest)}”" for name in change.largest[:3]]
    if change.count > len(named):
        named.append(f"{change.count - len(named):,} more")
    return f"{heading}: {fmt.listed(named, 4)} ({fmt.percent(change.share)} of the book)."
