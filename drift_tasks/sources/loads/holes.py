"""Claims that are missing from a window, or from one of its segments, on some accident days or report days."""

from dataclasses import dataclass, replace

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, FaultKind, LoadFault
from drift_tasks.development.days import month_of, to_date
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.sources.loads.dated_claims import DatedClaims, share_known
from drift_tasks.sources.loads.gaps import CONVINCING, REAL_FALL, Gap, find_gaps, levelled, shortfall, surplus_beside
from drift_tasks.sources.loads.reports import missing_reports
from drift_tasks.sources.loads.rhythm import (
    MONTH,
    at_year_end,
    by_day,
    is_dated_by_quarter,
    last_day_dated,
    storm_weights,
    weekday_factors,
)
from drift_tasks.stats.arrays import Floats, Integers

_LATE_DAYS = 366  # after the window, up to which reports are followed
_LONG_GAP = 1 / 3  # of the expected claims
_HOLIDAY_DAYS = 2  # working days in a row, as at Easter
_LEAST_IN_SEASON = 0.02  # of the usual count. With less in both years, it is a join that fails, and no season.


@dataclass(frozen=True)
class Hole:
    kind: FaultKind
    gap: Gap
    lost: float  # claims
    left: float = 0.0  # the share of the usual count that remains


def find_holes(events: DatedClaims, shape: Floats) -> list[Hole]:
    """`shape` is in proportion to the claims expected on each day of the window."""
    if not len(events.accident):
        return []
    if not events.has_reports:
        return _missing_days(events, shape)[0]
    if len(shape) > MONTH and is_dated_by_quarter(events.first + events.accident):
        return []
    events, within, known = _with_delays(events, len(shape))
    holes, weight = _missing_days(events, shape * known)
    shape = shape.copy()
    for hole in holes:
        shape[hole.gap.days] = 0
    lost_reports = missing_reports(replace(events, weight=weight), shape, within)
    return holes + [Hole("reports_missing", gap, lost) for gap, lost in lost_reports]


def monthly_counts(events: DatedClaims, shape: Floats) -> tuple[Integers, Floats, Floats]:
    """Each month that expects claims, its claims with storms weighted down, and the part of `shape` that is due."""
    if events.has_reports and len(events.accident):
        events, _, known = _with_delays(events, len(shape))
        shape = shape * known
    counted = by_day(events.accident, 0, len(shape), events.weight)
    months, month = np.unique(month_of(events.first + np.arange(len(shape))), return_inverse=True)
    observed, due = (by_day(month, 0, len(months), each) for each in (counted * storm_weights(counted, shape), shape))
    return months[due > 0], observed[due > 0], due[due > 0]


def _with_delays(events: DatedClaims, days: int) -> tuple[DatedClaims, Floats, Floats]:
    """The claims spread over their months, the share reported by each delay, and each accident day's known share."""
    last = last_day_dated(events.first + events.report, events.first + events.last) - events.first
    events = replace(events, last=last).spread_over_months(days - 1)
    within = events.reported_within(min(last + 1, days + _LATE_DAYS))
    return events, within, share_known(within, np.arange(days), last)


def is_seasonal(hole: Hole, first: int, other: DatedClaims, shape: Floats) -> bool:
    """Whether another window, which expects `shape`, was quiet on the same days of the year too."""
    if hole.kind != "outcomes_missing":
        return False
    observed = by_day(other.accident, 0, len(shape), other.weight)
    since_start = (other.first + np.arange(len(shape)) - first - hole.gap.start) % DAYS_A_YEAR
    same = since_start < hole.gap.end - hole.gap.start
    if not (shape[same].sum() > 0 and observed[~same].sum() > 0 and shape[~same].sum() > 0):
        return False
    left = (observed[same].sum() / shape[same].sum()) / (observed[~same].sum() / shape[~same].sum())
    return bool(left < REAL_FALL and max(left, hole.left) > _LEAST_IN_SEASON)


def as_faults(holes: list[Hole], first: int, claims: float) -> list[LoadFault]:
    """Nothing, unless the holes together are material to a window that holds `claims`."""
    lost = sum(hole.lost for hole in holes)
    if lost <= MATERIAL_SHARE * (claims + lost):
        return []
    return [
        LoadFault(
            kind=hole.kind,
            size=round(hole.lost / (claims + lost), 3),
            first=to_date(first + hole.gap.start),
            last=to_date(first + hole.gap.end - 1),
        )
        for hole in sorted(holes, key=lambda hole: -hole.lost)
    ]


def _missing_days(events: DatedClaims, shape: Floats) -> tuple[list[Hole], Floats]:
    """The holes in accident days, and each event's weight once storms are brought down."""
    counted = by_day(events.accident, 0, len(shape), events.weight)
    calm = storm_weights(counted, shape)
    observed = counted * calm
    weekdays = weekday_factors(observed, shape)
    keeps_office_hours = weekdays.min() < REAL_FALL
    shape = shape * weekdays
    if keeps_office_hours:
        shape[at_year_end(events.first, len(shape))] = 0
    # A gap over much of the window drags down the level that it is judged by, so the level is taken from outside it.
    likely = find_gaps(observed, levelled(observed, shape, []), CONVINCING / 2)
    long = [gap for gap in likely if shape[gap.days].sum() > _LONG_GAP * shape.sum()]
    gaps = find_gaps(observed, levelled(observed, shape, long))
    expected = levelled(observed, shape, gaps)
    holes = []
    for gap in gaps:
        lost = shortfall(observed, expected, gap)
        is_holiday = keeps_office_hours and np.count_nonzero(weekdays[gap.days] >= REAL_FALL) <= _HOLIDAY_DAYS
        # Claims of an unknown day are often put on the first of their month or week, just beside the gap.
        is_moved = surplus_beside(counted, expected, gap, 1) >= lost / 2 and gap.end - gap.start > _HOLIDAY_DAYS
        if lost > 0 and not is_holiday and not is_moved:
            # A date may stand for its whole month, so the hole is extended to the next day that expects claims.
            end = gap.end + int(np.append(shape[gap.end :] > 0, True).argmax())
            holes.append(Hole("outcomes_missing", Gap(gap.start, end), lost, 1 - lost / expected[gap.days].sum()))
    return holes, events.weight * calm[events.accident]
