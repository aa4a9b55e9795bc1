"""Checks that each recorded rate change reached the stored predictions, from the step that it should leave in them.

Rows are grouped by window, period and the factors that they should hold. Each group's level is its mean log prediction
(or log odds) for a like mix of features. The record is believed unless those levels are clearly better fitted by a
factor that was never applied, or was applied at once. Outcomes play no part, so the drift that the factor was meant to
fix cannot mislead the check.
"""

from collections.abc import Iterable, Iterator
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from drift_tasks.config.spec import ModelSpec, Recalibration
from drift_tasks.development.days import day_number
from drift_tasks.sources.model_history.factors import Timing, multiple_held, same_parts
from drift_tasks.sources.rows import joined
from drift_tasks.sources.window import Reach, Window
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers, main_effects, take
from drift_tasks.stats.hashing import groups, mixed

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


def as_recorded(changes: list[Recalibration]) -> Account:
    return {change: "at_renewal" if change.written_from else "at_once" for change in changes}


def having(account: Account, reach: Reach) -> list[Recalibration]:
    return [change for change in account if account[change] == reach]


def find_reach(spec: ModelSpec, changes: list[Recalibration], windows: list[Window], timings: list[Timing]) -> Account:
    """How each change reached the predictions of the `windows`: the monitor and, if it has one, its reference."""
    account, sizes = as_recorded(changes), [len(window.exposure()) for window in windows]
    samples = [np.arange(0, size, ceil(size / _ENOUGH_ROWS)) for size in sizes]
    sampled = list(zip(windows, samples, strict=True))
    timings = [timing.of_rows(rows) for timing, rows in zip(timings, samples, strict=True)]

    def stacked(columns: Iterable[ArrayLike]) -> np.ndarray:
        """Joins a column of each window's sample. A column may be one value for all of its rows."""
        return np.concatenate([np.broadcast_to(each, len(rows)) for each, rows in zip(columns, samples, strict=True)])

    starts = [day_number(change.start) for change in changes if change.written_from]
    side = stacked(range(len(windows)))
    period = stacked(0 if each.part is None else each.part for each in timings)
    carried = stacked(0 if each.written is None else np.searchsorted(starts, each.written, "right") for each in timings)
    loaded = (stacked(each.loaded[change] for each in timings) for change in timings[0].loaded)
    part = np.broadcast_to(same_parts(loaded), len(side))
    group, rows = groups(mixed(side, period, carried, part))
    _, first_row = np.unique(group, return_index=True)

    def steps(trial: Account) -> Floats:
        held = stacked(multiple_held(each, having(trial, "at_renewal"), having(trial, "at_once")) for each in timings)
        return np.bincount(group, np.log(held)) / rows

    if np.ptp(steps(account)) < _ROUNDING:  # every row should hold the same, so there is no step to look for
        return account
    predicted = stacked(window.outcomes().predicted[own] for window, own in sampled)
    features = [_bins([take(window.feature(name), own) for window, own in sampled]) for name in spec.features]
    # The groups are fitted first, so that a feature collinear with them cannot absorb the step between them.
    (means,), rest = main_effects(logit(predicted) if spec.traits.is_binary else np.log(predicted), [group], sweeps=1)
    (*_, corrections), rest = main_effects(rest, [*features, group], _SWEEPS)
    levels, spread, is_monitor = means + corrections, rest.std(), side[first_row] == 0

    unseen_mix = min(_UNSEEN_MIX * spread, _MOST_UNSEEN_MIX)
    yearly = np.hypot(unseen_mix, _TREND_OF_AMOUNTS if spec.traits.has_amounts else _TREND)
    days = [each.span.start for each in timings if each.span]
    years_apart = (max(days) - min(days)).days / 365 if days else 1.0
    between_windows = yearly**2 * years_apart * np.outer(is_monitor, is_monitor)
    weights = np.linalg.inv(np.diag(spread**2 / rows + (yearly / 2) ** 2) + between_windows)
    # The book, and each segment with its own factor, gets a free intercept, so only steps between groups are tested.
    free = np.eye(part.max() + 1)[part[first_row]]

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


def _bins(columns: list[FeatureValues]) -> Integers:
    """Each row's bin of one feature, given its values in each window."""
    if named := [column for column in columns if isinstance(column, Categories)]:
        return joined(named).codes + 1
    values = np.concatenate([np.asarray(column) for column in columns])
    ordered = np.sort(values)  # missing values go last, and fall in the last bin
    return np.searchsorted(ordered[:: ceil(len(ordered) / _BINS)], values).astype(np.int8)
