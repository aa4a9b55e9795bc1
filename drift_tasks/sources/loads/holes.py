"""Claims that are missing from a window, or from one of its segments, on some accident days or report days."""

from dataclasses import replace

import numpy as np

from drift_tasks.development.days import month_of
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.sources.loads.dated_claims import DatedClaims, Load
from drift_tasks.sources.loads.gaps import CONVINCING, REAL_FALL, Hole, find_gaps, levelled, shortfall, surplus_beside
from drift_tasks.sources.loads.reports import missing_reports
from drift_tasks.sources.loads.rhythm import (
    MONTH,
    at_year_end,
    by_day,
    is_dated_by_quarter,
    storm_weights,
    weekday_factors,
)
from drift_tasks.stats.arrays import Floats, Integers

_LONG_GAP = 1 / 3  # of the expected claims
_HOLIDAY_WORKDAYS = 2  # in a row, as at Easter
_LEAST_IN_SEASON = 0.02  # of the usual count. With less in both years, it is a join that fails, and no season.


def find_holes(claims: DatedClaims, shape: Floats) -> list[Hole]:
    """The holes in accident days, and then in report days. `shape` is in proportion to each day's expected claims."""
    if not len(claims.accident):
        return []
    if not claims.has_reports:
        return _missing_days(claims, shape)[0]
    if len(shape) > MONTH and is_dated_by_quarter(claims.first + claims.accident):
        return []
    claims, within, known = claims.with_delays(len(shape))
    holes, weight = _missing_days(claims, shape * known)
    shape = shape.copy()
    for hole in holes:
        shape[hole.days] = 0
    return holes + missing_reports(replace(claims, weight=weight), shape, within)


def _monthly_counts(load: Load) -> tuple[Integers, Floats, Floats]:
    """Each month that expects claims, its claims with storms weighted down, and the part of `shape` that is due."""
    claims, shape = load.claims, load.shape
    if claims.has_reports and len(claims.accident):
        claims, _, known = claims.with_delays(len(shape))
        shape = shape * known
    counted = by_day(claims.accident, 0, len(shape), claims.weight)
    months, month = np.unique(month_of(claims.first + np.arange(len(shape))), return_inverse=True)
    observed, due = (by_day(month, 0, len(months), each) for each in (counted * storm_weights(counted, shape), shape))
    return months[due > 0], observed[due > 0], due[due > 0]


def _is_seasonal(hole: Hole, first: int, other: Load) -> bool:
    """Whether the `other` window was quiet on the same days of the year too."""
    shape, observed = other.shape, by_day(other.claims.accident, 0, other.days, other.claims.weight)
    same = (other.claims.first + np.arange(other.days) - first - hole.start) % DAYS_A_YEAR < hole.length
    if hole.kind != "outcomes_missing" or not (shape[same].any() and observed[~same].any() and shape[~same].any()):
        return False
    left = (observed[same].sum() / shape[same].sum()) / (observed[~same].sum() / shape[~same].sum())
    return bool(left < REAL_FALL and max(left, hole.left) > _LEAST_IN_SEASON)


def _missing_days(claims: DatedClaims, shape: Floats) -> tuple[list[Hole], Floats]:
    """The holes in accident days, and each claim's weight once storms are brought down."""
    counted = by_day(claims.accident, 0, len(shape), claims.weight)
    calm = storm_weights(counted, shape)
    observed = counted * calm
    weekdays = weekday_factors(observed, shape)
    keeps_office_hours = weekdays.min() < REAL_FALL
    shape = shape * weekdays
    if keeps_office_hours:
        shape[at_year_end(claims.first, len(shape))] = 0
    # A gap over much of the window drags down the level that it is judged by, so the level is taken from outside it.
    likely = find_gaps(observed, levelled(observed, shape, []), CONVINCING / 2)
    long = [gap for gap in likely if shape[gap.days].sum() > _LONG_GAP * shape.sum()]
    gaps = find_gaps(observed, levelled(observed, shape, long))
    expected = levelled(observed, shape, gaps)
    holes = []
    for gap in gaps:
        lost = shortfall(observed, expected, gap)
        is_holiday = keeps_office_hours and np.count_nonzero(weekdays[gap.days] >= REAL_FALL) <= _HOLIDAY_WORKDAYS
        # Claims of an unknown day are often put on the first of their month or week, just beside the gap.
        is_moved = surplus_beside(counted, expected, gap, 1) >= lost / 2 and gap.length > _HOLIDAY_WORKDAYS
        if lost > 0 and not is_holiday and not is_moved:
            # A date may stand for its whole month, so the hole is extended to the next day that expects claims.
            end = gap.end + int(np.append(shape[gap.end :] > 0, True).argmax())
            holes.append(Hole(gap.start, end, "outcomes_missing", lost, 1 - lost / expected[gap.days].sum()))
    return holes, claims.weight * calm[claims.accident]
