"""Whether the rows cover their period: scored rows outside it or missing from part of it, and missing renewals."""

from collections.abc import Callable
from datetime import date

import numpy as np

from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.development.days import DAYS_A_MONTH, day_number, month_of, to_date
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.loads.gaps import REAL_FALL, Gap, find_gaps, levelled, material, shortfall, surplus_beside
from drift_tasks.sources.loads.rhythm import WEEK, at_year_end, by_day, storm_weights, weekday_factors
from drift_tasks.sources.values import NO_DAY
from drift_tasks.stats.arrays import Floats, Integers

_STRAY_SHARE = 0.01  # of the rows
_DAYS_OF_ROWS = 2  # one day's rows, with room for a busy day

_LEAST_UNCOVERED = 0.1  # of the period. Missing rows do not bias A/E, so a week's closure in a quarter is let through.
_LONGEST_PAUSE = 9  # days: a week and its weekends
_BUSY_DATE = 0.25  # of the busiest date's rows
_ON_ONE_DATE = 0.5  # the share of rows on their month's commonest date, from which rows are counted by month


def checked_days(days: Integers, period: Span | None, column: str, table: str, *, exact: bool) -> Integers:
    """Unless the dates must be `exact`, because expected claims depend on them, a few strays are moved inside."""
    start, end = (period.start, period.end) if period else (date(1900, 1, 1), date(2200, 1, 1))
    first, after = day_number(start), day_number(end)
    if first <= days.min() and days.max() < after:
        return days
    stray = (days < first) | (days >= after)
    count = np.count_nonzero(stray)
    # A query that filters in one time zone moves a day's rows just outside a period that is dated in another.
    is_time_zone = period is not None and days.min() >= first - 1 and days.max() <= after
    if is_time_zone and count <= _DAYS_OF_ROWS * len(days) / (after - first):
        return days.clip(first, after - 1)
    if not exact and count <= _STRAY_SHARE * len(days):
        inside = days[~stray]
        return days.clip(inside.min(), inside.max())
    dated = days[stray & (days != NO_DAY)]
    where = ""
    if is_time_zone:
        where = (
            " All of those are one day outside it. If the dates are local midnights stored as UTC, set "
            "source.timezone, or turn them into local dates before they are filtered. Otherwise check that the filter "
            "includes the period's first day, and stops before :period_end."
        )
    elif period and len(dated) > _STRAY_SHARE * len(days):
        low, high = (to_date(day) for day in np.quantile(dated, [0.05, 0.95], method="nearest"))
        where = (
            f" Most of those run from {low:%B %Y} to {high:%B %Y}. Check the filter on the period: "
            "compared as text, 20241001 comes after every date of 2024 that is written as 2024-10-01."
        )
    raise InputError(
        f"Column {column!r} of {table} is missing or outside {period or 'the years 1900 to 2199'} in {count:,} rows "
        f"of {len(days):,}. It must hold a day of the month in which the row was exposed.{where}"
    )


def missing_rows(
    rows: Floats, period: Span, other: Callable[[], Floats | None], *, may_start_late: bool
) -> list[LoadFault]:
    """`rows` counts each day's rows, and `other` another window's. The book's first period `may_start_late`."""
    first = day_number(period.start)
    counted, months = rows, month_of(first + np.arange(len(rows)))
    if months_a_date := _months_a_date(rows, other, months):
        slot = (months - months[0]) // months_a_date
        counted = (np.bincount(slot, rows) / np.bincount(slot))[slot]  # each date's rows are spread over its months
    shape = np.where(at_year_end(first, len(rows)), 0.0, 1.0)
    observed = counted * storm_weights(counted, np.ones(len(rows)))
    shape *= weekday_factors(observed, shape)
    gaps = [
        gap
        for gap in find_gaps(observed, levelled(observed, shape, []))
        if gap.length > _LONGEST_PAUSE
        and not (may_start_late and not rows[: gap.end].any())
        and not _is_usual(gap, rows, other)
    ]
    return material("rows_missing", {gap: shape[gap.days].sum() / shape.sum() for gap in gaps}, first, _LEAST_UNCOVERED)


def missing_renewals(start: Integers, end: Integers, period: Span, exposure_days: float, as_at: int) -> list[LoadFault]:
    """Days on which terms run out as usual, but none begin. `end` is the day after a term."""
    first, length = day_number(period.start), (period.end - period.start).days
    # The terms that ran out on the eve of the period are not read.
    begun, ended = (by_day(days[(days > first) & (days < first + length)], first, length) for days in (start, end))
    ended[max(as_at - first, 0) :] = 0  # their renewals are not due yet
    gaps = find_gaps(begun, levelled(begun, ended, []))
    expected = np.minimum(levelled(begun, ended, gaps), ended)
    lost = {
        gap: float((expected - begun)[gap.days] @ (length - np.arange(gap.start, gap.end)))
        for gap in gaps
        if gap.length >= WEEK and surplus_beside(begun, expected, gap, WEEK) < shortfall(begun, expected, gap) / 2
    }
    whole = exposure_days + sum(lost.values())
    return material("renewals_missing", {gap: days / whole for gap, days in lost.items()}, first)


def _months_a_date(rows: Floats, other: Callable[[], Floats | None], months: Integers) -> int:
    """How many months a date stands for: 1, 3, 6 or 12, or 0 where it is a true day. `months` are each day's."""
    starts = np.flatnonzero(np.diff(months, prepend=months[0] - 1))
    if np.maximum.reduceat(rows, starts).sum() < _ON_ONE_DATE * rows.sum():
        return 0
    steps = _steps(rows)
    if not len(steps) and len(starts) > 1 and (compared := other()) is not None:
        # A single date may name the whole period, or be the only month that was loaded. The other window tells which.
        steps = _steps(compared)
    months_apart = np.rint(steps / DAYS_A_MONTH).clip(1)
    return next(length for length in (12, 6, 3, 1) if not (months_apart % length).any())


def _steps(rows: Floats) -> Integers:
    """The days between the dates that hold many rows."""
    return np.diff(np.flatnonzero(rows > _BUSY_DATE * rows.max()))


def _is_usual(gap: Gap, rows: Floats, other: Callable[[], Floats | None]) -> bool:
    """Whether another window has few rows in the same place, as where most policies renew on one date."""
    compared = other()
    if compared is None or abs(len(compared) - len(rows)) > WEEK:
        return False
    here, there = (counts[gap.days].sum() / counts.sum() for counts in (rows, compared))
    return bool(there < REAL_FALL * gap.length / len(rows) and here > REAL_FALL * there > 0)
