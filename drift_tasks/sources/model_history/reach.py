"""Checks that each recorded rate change reached the stored predictions, from the step that it should leave in them.

Rows are grouped by window, period and the factors that they should hold. Each group's level is its mean log prediction
(or log odds) for a like mix of features. The record is believed unless those levels are clearly better fitted by a
factor that was never applied, or was applied at once. Outcomes play no part, so the drift that the factor was meant to
fix cannot mislead the check.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from drift_tasks.config.spec import ModelSpec, Recalibration
from drift_tasks.development.days import day_number
from drift_tasks.sources.model_history.factors import Parts, Timing, held_by_row, same_parts
from drift_tasks.sources.rows import joined
from drift_tasks.sources.window import Reach, Window
from drift_tasks.stats.arrays import Categories, Floats, Integers, main_effects

_ENOUGH_ROWS = 100_000  # a larger window is sampled down to this, as sampling error is then the least of the errors
_BINS = 20  # of a numeric feature
_SWEEPS = 10  # rounds of backfitting, enough for the features' effects to converge
# Levels also move for reasons other than rate changes. The next four set that move's yearly standard deviation.
# It is a random walk between the windows. Groups, written about half a year apart, differ by half a year's move.
_UNSEEN_MIX = 0.1  # from unmonitored factors, as a share of the spread that the features leave unexplained
_MOST_UNSEEN_MIX = 0.02  # a book's mean prediction seldom moves faster, even with no feature allowed for
_TREND = 0.01  # a yearly trend that a tariff may have built in
_TREND_OF_AMOUNTS = 0.03  # the same for amounts, which inflate
_CLEARLY_BETTER = 3**2  # in chi-squared: three standard errors
_ROUNDING = 1e-9  # a smaller step is only floating-point error

Account = dict[Recalibration, Reach]


@dataclass(frozen=True)
class _Groups:
    """A sample of one window's rows, grouped by period and by the factors that they should hold."""

    rows: Integers  # those that are looked at
    group: Integers  # each sampled row's group
    timing: Timing  # of those rows
    parts: Parts  # of those rows
    count: int

    def means(self, values: Floats) -> Floats:
        """Each group's mean. `values` are by row, or one for all rows."""
        return np.bincount(self.group, np.broadcast_to(values, len(self.group))) / np.bincount(self.group)


def as_recorded(changes: list[Recalibration]) -> Account:
    return {change: "at_renewal" if change.written_from else "at_once" for change in changes}


def having(account: Account, reach: Reach) -> list[Recalibration]:
    return [change for change in account if account[change] == reach]


def find_reach(spec: ModelSpec, changes: list[Recalibration], windows: list[tuple[Window, Timing, Parts]]) -> Account:
    """How each change reached the predictions of the `windows`: the monitor and, if it has one, its reference."""
    account = as_recorded(changes)
    groups = [_groups(len(window.exposure()), timing, parts, changes) for window, timing, parts in windows]

    def steps(trial: Account) -> Floats:
        held = [
            held_by_row(each.timing, having(trial, "at_renewal"), having(trial, "at_once"), each.parts)
            for each in groups
        ]
        return np.concatenate([each.means(np.log(multiple)) for multiple, each in zip(held, groups, strict=True)])

    if np.ptp(steps(account)) < _ROUNDING:  # every row should hold the same, so there is no step to look for
        return account
    levels, rows, spread = _levels(spec, [window for window, *_ in windows], groups)
    is_monitor = np.arange(len(levels)) < groups[0].count
    unseen_mix = min(_UNSEEN_MIX * spread, _MOST_UNSEEN_MIX)
    yearly = np.hypot(unseen_mix, _TREND_OF_AMOUNTS if spec.traits.has_amounts else _TREND)
    between_windows = yearly**2 * _years_apart(groups) * np.outer(is_monitor, is_monitor)
    weights = np.linalg.inv(np.diag(spread**2 / rows + (yearly / 2) ** 2) + between_windows)
    # The book, and each segment with its own factor, gets a free intercept, so only steps between groups are tested.
    inside = {
        change: np.concatenate([each.means(each.parts[change].astype(float)) for each in groups]) > 0
        for change in groups[0].parts
    }
    part = np.broadcast_to(same_parts(inside), len(levels))
    free = np.eye(part.max() + 1)[part]

    def misfit(trial: Account) -> float:
        gaps = levels - steps(trial)
        gaps -= free @ np.linalg.solve(free.T @ weights @ free, free.T @ weights @ gaps)
        return round(float(gaps @ weights @ gaps), 6)  # rounded, so that equally good fits are tied

    while True:
        best = min((account | doubt for doubt in _doubts(changes)), key=misfit)
        if misfit(account) - misfit(best) < _CLEARLY_BETTER:
            return account
        account = best


def _doubts(changes: list[Recalibration]) -> Iterator[Account]:
    """Alternatives to try: each change applied in another way, then all changes of one start date never applied.

    The latest come first, so that of two factors that cannot be told apart the later is doubted.
    """
    for change in changes[::-1]:
        yield {change: "never"}
        yield {change: "at_once"}
        yield as_recorded([change])  # restores a change that was marked "never" along with others of its date
    for start in sorted({change.start for change in changes}, reverse=True):
        yield dict.fromkeys((change for change in changes if change.start == start), "never")


def _groups(row_count: int, timing: Timing, parts: Parts, changes: list[Recalibration]) -> _Groups:
    rows = np.arange(0, row_count, -(-row_count // _ENOUGH_ROWS))
    key = np.zeros(len(rows), np.int64)
    if timing.written is not None:
        starts = [day_number(change.start) for change in changes if change.written_from]
        key += np.searchsorted(starts, timing.written[rows], side="right")
    if timing.part is not None:
        key += timing.part[rows].astype(np.int64) * (len(changes) + 1)
    parts = {change: inside[rows] for change, inside in parts.items()}
    keys, group = np.unique(key + (key.max() + 1) * same_parts(parts), return_inverse=True)
    return _Groups(rows, group, timing.of_rows(rows), parts, len(keys))


def _levels(spec: ModelSpec, windows: list[Window], groups: list[_Groups]) -> tuple[Floats, Integers, float]:
    """Each group's level and row count, and the residual deviation, by least squares on groups and features."""
    pairs = list(zip(windows, groups, strict=True))
    predicted = np.concatenate([window.outcomes().predicted[each.rows] for window, each in pairs])
    scores = logit(predicted) if spec.traits.is_binary else np.log(predicted)
    offsets = np.cumsum([0, *(each.count for each in groups[:-1])])
    group = np.concatenate([each.group + offset for each, offset in zip(groups, offsets, strict=True)])
    features = [_bins(name, pairs) for name in spec.features]

    # The groups are fitted first, so that a feature collinear with them cannot absorb the step between them.
    (levels,), rest = main_effects(scores, [group], sweeps=1)
    (*_, corrections), rest = main_effects(rest, [*features, group], _SWEEPS)
    return levels + corrections, np.bincount(group), float(rest.std())


def _bins(name: str, pairs: list[tuple[Window, _Groups]]) -> Integers:
    columns = [(window.feature(name), each.rows) for window, each in pairs]
    named = [Categories(column.codes[rows], column.names) for column, rows in columns if isinstance(column, Categories)]
    if named:
        return joined(named).codes + 1
    values = np.concatenate([np.asarray(column)[rows] for column, rows in columns])
    ordered = np.sort(values)  # missing values go last, and fall in the last bin
    return np.searchsorted(ordered[:: -(-len(ordered) // _BINS)], values).astype(np.int8)


def _years_apart(groups: list[_Groups]) -> float:
    starts = [each.timing.span.start for each in groups if each.timing.span]
    return (max(starts) - min(starts)).days / 365 if starts else 1.0
