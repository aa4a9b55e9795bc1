"""The rating table that a run proposes. It is for the committee, and changes no price.

| Column | Is |
| --- | --- |
| current | The table, with the recorded changes that are in force |
| indicated | The current table times the credibility-weighted relativities fitted to the model's errors (`trial`) |
| proposed | The indicated relativities if a refit is called for or would clearly gain, else current × new loadings |

The proposed base brings the book to the level that the run's `changes` give it.
"""

from collections.abc import Iterable, Sequence
from math import isclose

import numpy as np

from drift_tasks.assessment.gains import in_full, priced_axes
from drift_tasks.config.spec import ModelSpec
from drift_tasks.config.tariff import Tariff
from drift_tasks.decision.changes import Change
from drift_tasks.decision.rule import Judgement
from drift_tasks.frozen import Frozen
from drift_tasks.sources.tariff.adjusting import UNNAMED, Adjustment, Feature, Split, combined, cut_for
from drift_tasks.sources.tariff.lookup import Lookup
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Categories, Floats, Integers, divide, main_effects, totals_by_bin
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.gain import TrialRefit
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies, is_thin
from drift_tasks.stats.tails import critical_z

_SWEEPS = 10  # the number of backfitting passes, which is enough for the main effects to converge
_NEGLIGIBLE = 0.01  # a missing value gets its own row only if its adjustment is larger than this
_DIGITS = 6  # the significant digits to which a changed relativity is rounded


class ProposedRow(Frozen):
    factors: tuple[str, ...]  # none for the base
    levels: tuple[str, ...]
    current: float
    indicated: float
    proposed: float
    credibility: float | None = None  # the weight of the level's own experience, if it was fitted
    exposure: float | None = None  # the level's exposure in the monitor window; None if it would reveal a few policies


def proposed_table(
    spec: ModelSpec, tariff: Tariff, monitor: Window, judged: Judgement, changes: Sequence[Change]
) -> list[ProposedRow]:
    grid, trial = judged.timeline.grid, judged.trial
    numeric = [name for name, feature in spec.features.items() if feature.type == "numeric"]
    loadings = [change for change in monitor.info.recalibrations if change.where and change.is_in_force]
    recorded = [Adjustment.loading(change.multiple or change.factor, change.where, numeric) for change in loadings]
    asked = [Adjustment.loading(change.factor, change.where, numeric) for change in changes]
    indicated, credibility = asked, []
    if trial and (axes := _worth_rating(spec, tariff, grid, trial, changes)):
        fitted = [(grid.axes[at], trial.relativities[grid.bins_of(at)]) for at in axes]
        indicated = _indicated(spec, monitor, fitted, asked, bool(judged.timeline.complement))
        credibility = [_by_bin(grid.axes[at], trial.credibility[grid.bins_of(at)], unrated=0) for at in axes]
    # With `max_move`, only the capped changes are proposed, since the full relativities could move a price further.
    is_in_full = trial is not None and (judged.verdict == "REFIT" or trial.gain.low > 0) and not spec.max_move
    proposed = indicated if is_in_full else asked

    risks = monitor.outcomes()
    policies = Policies.of(risks.actual, risks.exposure, risks.policy, has_ids=spec.has_policy_ids)
    shown = {frozenset(table.factors) for table in tariff.table.tables}
    shown |= {each.features for each in (*recorded, *proposed)}
    moves = {"indicated": [each for each in indicated if each.features in shown], "proposed": proposed}
    by_risk = {name: np.ones(len(risks.exposure)) for name in moves}
    rows = []
    for cells in cut_for(tariff, [*recorded, *moves["indicated"], *proposed], numeric):
        table, is_fitted = cells.table, any(each.features == set(cells.table.factors) for each in credibility)
        row_of_risk, _ = Lookup(table, numeric, tariff.file.name).rows([*map(monitor.feature, table.factors)])
        exposures = totals_by_bin(risks.exposure, row_of_risk, len(table.rows))
        current = _times([value for _, value in table.rows], cells.multiples(recorded))
        columns: dict[str, Sequence[float | None]] = {"current": current}
        for name, adjustments in moves.items():
            multiples = cells.multiples(adjustments)
            if is_fitted and (is_in_full or name == "indicated"):
                multiples /= multiples[_base_level(current, exposures)]
            columns[name] = _times(current, multiples)
            by_risk[name] *= multiples.take(row_of_risk)
        if is_fitted:
            columns["credibility"] = cells.multiples(credibility).tolist()
        columns["exposure"] = _publishable(exposures, row_of_risk, policies)
        rows += [
            ProposedRow(factors=table.factors, levels=levels, **dict(zip(columns, figures, strict=True)))
            for (levels, _), *figures in zip(table.rows, *columns.values(), strict=True)
        ]

    family, weights = Distribution.of(spec.traits), in_full(risks) / risks.predicted
    total = weights @ family.shifted(risks.predicted, np.log(combined(asked, monitor.feature, len(weights))))
    (base,) = _times([tariff.table.base], [monitor.info.factor_in_force])

    def levelled(multiples: Floats) -> float:
        shift = family.balancing_shift(total, weights, family.shifted(risks.predicted, np.log(multiples)))
        return _times([base], [float(np.exp(shift))])[0]

    bases = {name: levelled(multiples) for name, multiples in by_risk.items()}
    return [ProposedRow(factors=(), levels=(), current=base, **bases), *rows]


def _worth_rating(
    spec: ModelSpec, tariff: Tariff, grid: Grid, trial: TrialRefit, changes: Sequence[Change]
) -> list[int]:
    """The grid positions of features that are in the table, get a loading, or have a bin significantly mispriced."""
    rated = {*tariff.table.factors, *(name for change in changes for name in change.where or ())}

    def is_clearly_off(at: int) -> bool:
        errors, variances = trial.relativities[grid.bins_of(at)] - 1, np.diag(trial.covariance)[grid.bins_of(at)]
        margins = critical_z(spec.thresholds.alpha / len(errors)) * np.sqrt(np.maximum(variances, 0))
        return bool((np.abs(errors) > np.maximum(margins, spec.thresholds.local_error)).any())

    return [at for at in priced_axes(spec, grid) if grid.axes[at].feature in rated or is_clearly_off(at)]


def _indicated(
    spec: ModelSpec, monitor: Window, fitted: list[tuple[Axis, Floats]], asked: list[Adjustment], complement: bool
) -> list[Adjustment]:
    """The indicated adjustments.

    The trial refit has only main effects. A loading that it cannot express is kept, and the trial's relativities
    are reduced by that loading's main effects so that nothing counts twice.
    """
    rows, names = monitor.outcomes(), {axis.feature for axis, _ in fitted}
    kept = [each for each in asked if len(each.features) > 1 or not each.features <= names]
    codes = (
        [axis.codes(monitor.feature(str(axis.feature))) for axis, _ in fitted] if kept or spec.traits.is_binary else []
    )
    relativities = [each for _, each in fitted]
    if spec.traits.is_binary:
        tested = 1 - rows.predicted if complement else rows.predicted
        relativities = [
            _on_the_odds(each, _means(tested, rows.exposure, bins, len(each))) ** (-1 if complement else 1)
            for each, bins in zip(relativities, codes, strict=True)
        ]
    if kept:
        loaded = np.log(combined(kept, monitor.feature, len(rows.exposure)))
        effects, _ = main_effects(loaded - loaded.mean(), codes, _SWEEPS, least_bins=max(map(len, relativities)))
        relativities = [each / np.exp(effect[: len(each)]) for each, effect in zip(relativities, effects, strict=True)]
    return [*kept, *(_by_bin(axis, each, unrated=1) for (axis, _), each in zip(fitted, relativities, strict=True))]


def _on_the_odds(relativities: Floats, rates: Floats) -> Floats:
    """The odds factors that multiply the probabilities `rates` by `relativities`, but move them at most halfway to 1.

    >>> _on_the_odds(np.array([2.0]), np.array([0.25])).tolist()
    [3.0]
    """
    new = np.minimum(relativities * rates, (1 + rates) / 2)
    return np.divide(new * (1 - rates), rates * (1 - new), out=np.ones(len(rates)), where=rates > 0)


def _means(values: Floats, weights: Floats, bins: Integers, count: int) -> Floats:
    return divide(totals_by_bin(values * weights, bins, count), totals_by_bin(weights, bins, count))


def _by_bin(axis: Axis, by_bin: Floats, *, unrated: float) -> Adjustment:
    """The adjustment that gives each row its bin's figure.

    The table's row for unlisted categories takes the rare categories' figure if they form one pool, else `unrated`.
    """
    name, bins = str(axis.feature), axis.bins

    def multiples(feature: Feature, rows: int) -> Floats:
        values = feature(name)
        found = by_bin.take(axis.codes(values))
        if isinstance(values, Categories) and len(bins.pool_starts) != 1:
            found[np.array([*(each == UNNAMED for each in values.names), False]).take(values.codes)] = unrated
        return found

    named = [level for level in bins.levels if level not in bins.groups.values()]
    has_missing = not np.isclose(by_bin[len(bins.labels) - 1], unrated, atol=_NEGLIGIBLE)
    return Adjustment(multiples, {name: Split(bins.cuts, [*named, *bins.groups, *axis.added], has_missing)})


def _times(relativities: Iterable[float], multiples: Iterable[float]) -> list[float]:
    """Multiplies and rounds the relativities. Unchanged ones keep all their digits, so they read back the same."""
    pairs = zip(relativities, multiples, strict=True)
    return [value if isclose(multiple, 1) else float(f"{value * multiple:.{_DIGITS}g}") for value, multiple in pairs]


def _base_level(relativities: list[float], exposures: Floats) -> int:
    """The level that keeps its relativity: the one with most exposure among those at 1, or else among all."""
    return int(np.lexsort((exposures, np.isclose(relativities, 1) & (exposures > 0)))[-1])


def _publishable(totals: Floats, row_of_risk: Integers, policies: Policies) -> list[float | None]:
    """Withholds the exposure of levels with few policies, and of one more if subtraction would reveal them."""
    counts = policies.count(row_of_risk, len(totals))
    withheld = is_thin(counts)
    if withheld.any() and not withheld.all() and not policies.enough(np.flatnonzero(withheld.take(row_of_risk))):
        withheld[np.where(counts >= FEWEST_POLICIES, totals, np.inf).argmin()] = True
    return [None if hidden else total for total, hidden in zip(totals.round(6).tolist(), withheld, strict=True)]
