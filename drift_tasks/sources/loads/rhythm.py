"""Why a complete book's daily counts are uneven: weekdays, the year's end, storms, and dates that only name a month."""

import numpy as np

from drift_tasks.development.days import first_day, month_of
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed

WEEK, SHORTEST_MONTH, MONTH = 7, 28, 31  # in days
_ON_ONE_DATE = 0.9  # the share of rows on their month's commonest date, from which dates only name the month
_FEWEST_A_MONTH = 5  # rows a month
_LUMP_MULTIPLE = 4  # of an average day's reports: more than a Monday's, which hold a weekend's
_FEWEST_DAYS = 14  # two of each weekday, to tell a quiet one from a hole
_STORM_MULTIPLE, _STORM_Z = 1.5, 3.0  # a storm day passes this multiple of the usual count by this many deviations
_YEAR_END = (12, 6)  # the last days of December and the first of January, when many offices are shut


def by_day(days: Integers, first: int, length: int, weights: Floats | None = None) -> Floats:
    """Totals for `length` days from `first`, which no day precedes."""
    return np.bincount(days - first, weights, length)[:length].astype(float, copy=False)


def weekday_factors(observed: Floats, expected: Floats) -> Floats:
    """For each day, how its weekday stands to the average day."""
    weekday = np.arange(len(observed)) % WEEK
    seen, due = (np.bincount(weekday, values, WEEK) for values in (observed, expected))
    # Rows dated by week or month fall on too few days to tell a weekday from a hole.
    if not (seen.sum() > 0 and expected.sum() > _FEWEST_DAYS * expected.max()):
        return np.ones(len(observed))
    return np.divide(seen / seen.sum(), due / due.sum(), out=np.ones(WEEK), where=due > 0)[weekday]


def at_year_end(first: int, length: int) -> Flags:
    days = np.arange(first, first + length)
    january = month_of(days) // 12 * 12
    return (days >= first_day(january + 12) - _YEAR_END[0]) | (days < first_day(january) + _YEAR_END[1])


def storm_weights(observed: Floats, shape: Floats) -> Floats:
    """For each day, the factor that brings a storm down to an ordinary day; 1 on any other."""
    open_days = shape > 0
    if not open_days.any():
        return np.ones(len(shape))
    # The upper quartile is an ordinary busy day, even if weekends are empty or half the days lie in a hole.
    busy = np.quantile(observed[open_days] / shape[open_days], 0.75)
    usual = shape * max(busy, observed.sum() / shape.sum() / 2)
    is_storm = open_days & (observed > _STORM_MULTIPLE * usual + _STORM_Z * np.sqrt(usual + 1))
    return np.divide(usual, observed, out=np.ones(len(shape)), where=is_storm)


def is_dated_by_month(days: Integers, least: float = _ON_ONE_DATE) -> bool:
    if not len(days):
        return False
    first = int(days.min())
    counts = np.bincount(days - first)
    months = month_of(first + np.arange(len(counts)))
    commonest = np.maximum.reduceat(counts, np.flatnonzero(np.diff(months, prepend=months[0] - 1)))
    enough = len(days) >= _FEWEST_A_MONTH * np.count_nonzero(commonest)
    return bool(enough and commonest.sum() >= least * len(days))


def is_dated_by_quarter(days: Integers) -> bool:
    return is_dated_by_month(days) and len(np.unique(month_of(np.unique(days)) % 3)) == 1


def last_day_dated(report: Integers, last: int) -> int:
    """`last`, unless the latest month's reports may all be dated at its end, which is still to come."""
    if not is_dated_by_month(report):
        return last
    month_end = int(first_day(month_of(report.max()) + 1)) - 1
    return month_end if 0 < last - month_end < MONTH else last


def batch_cycle(observed: Floats, smooth: Floats) -> float:
    """The days between batches, if most reports come in lumps; otherwise 0."""
    lumps = np.flatnonzero(observed > _LUMP_MULTIPLE * (smooth + 1))
    if observed[lumps].sum() <= observed.sum() / 2:
        return 0.0
    return float(np.median(np.diff(lumps))) if len(lumps) > 1 else np.inf


def within_months(days: Integers, keys: Integers, last: int) -> Integers:
    """Dates that only name a month are scattered over it, up to `last`, by each row's key. Others are kept."""
    if not is_dated_by_month(days):
        return days
    month = month_of(days)
    start = first_day(month)
    length = np.minimum(first_day(month + 1), last + 1) - start
    return start + (mixed(keys, days) % length.clip(1).astype(np.uint64)).astype(np.int64)
