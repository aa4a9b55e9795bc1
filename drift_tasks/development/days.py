"""Days and months as numbers counted from January 1970."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
from numpy.typing import ArrayLike

from drift_tasks.periods import DAYS_A_YEAR, Span
from drift_tasks.stats.arrays import Floats, Integers

DAYS_A_MONTH = DAYS_A_YEAR / 12

_EPOCH = date(1970, 1, 1)  # day 0, as in NumPy and Arrow


@dataclass(frozen=True)
class DayRanges:
    """The days on which each row was exposed: from `start` up to but not `end`. One span may serve all rows."""

    start: Integers
    end: Integers

    def spread(self, values: Floats, days: int) -> Floats:
        """Spreads each row's value evenly over its days, and gives the total for each of the `days` from day 0."""
        daily = values / (self.end - self.start)
        starting, ending = (np.bincount(edge, daily, days)[:days] for edge in (self.start, self.end))
        return np.cumsum(starting - ending)


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


def period_bounds(span: Span) -> Integers:
    """The first day of each of the span's periods, and then the day after its last."""
    return np.array([*(day_number(period.start) for period in span.periods), day_number(span.end)])


def to_date(day: int) -> date:
    return _EPOCH + timedelta(days=int(day))


def month_of(days: ArrayLike) -> Integers:
    return np.asarray(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def first_day(months: ArrayLike) -> Integers:
    return np.asarray(months).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def months_at_close(days: ArrayLike) -> Floats:
    """The time at the end of each day, in months since 1970. Less an accident month, it is that month's age."""
    month = month_of(days)
    return month + (np.asarray(days) + 1 - first_day(month)) / (first_day(month + 1) - first_day(month))


def year_fraction(start: Integers, end: Integers) -> Floats:
    """A day is 1/366 of a leap year and 1/365 of any other, so that spans add up and a calendar year is 1."""
    years = np.arange(int(month_of(start.min())) // 12, int(month_of(end.max())) // 12 + 2)
    new_years_days, since_first = first_day(12 * years), years - years[0]
    fraction = np.interp(end, new_years_days, since_first)
    fraction -= np.interp(start, new_years_days, since_first)
    return fraction
