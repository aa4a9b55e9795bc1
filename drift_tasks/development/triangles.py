"""The development triangle, and how one is built from dated claims."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drift_tasks.development.claims import DatedClaims, Measure
from drift_tasks.development.days import DAYS_A_MONTH, first_day, month_of, months_at_close, to_date
from drift_tasks.stats.arrays import Flags, Floats, Integers, divide, totals_by_bin

# A diagonal closes on the nearest booking day, if that is within this many days for each month of the triangle's
# step. Otherwise the diagonal is left unknown, since an older valuation would read as no development.
_NEAR_DAYS = 10


@dataclass(frozen=True)
class Triangle:
    """Cumulative values, with a row for each period, oldest first, and a column for each age. NaN is not yet known."""

    values: Floats
    ages: Floats  # in months from the start of a row's period
    period_months: int = 1
    of_counts: bool = False

    def __getitem__(self, cells: tuple[slice, slice]) -> Self:
        return replace(self, values=self.values[cells], ages=self.ages[cells[1]])


class Triangles:
    """Builds the triangles of some claims, which all have the same periods and ages.

    Every diagonal closes on the same day of the month as the last, since with calendar months a run in mid-month
    would take a part of the last diagonal for the whole of it.
    """

    def __init__(self, claims: DatedClaims) -> None:
        booked = claims.history.booked if claims.history else None
        step = 1 if booked is None else _months_between(booked)
        # Accident months before the data start are left out, as they lack their early ages.
        first, last = month_of([claims.report.min(initial=claims.last), claims.last])
        if booked is not None:
            first = min(max(first, month_of(booked[0]) - step + 1), last)
        months = np.arange(last, first - 1, -step)[::-1]  # the last of each period
        self.claims, self.period_months = claims, step
        self._ages = months_at_close(claims.last) - last + step * np.arange(1, len(months) + 1) - 1
        self._is_usable = claims.accident >= first_day(first)
        self._accident_row = len(months) - 1 - (last - month_of(claims.accident)) // step

        closes = first_day(months + 1) - 1
        if claims.last < closes[-1]:
            closes = np.minimum(closes, first_day(months) + to_date(claims.last).day - 1)
        nearest = closes if booked is None else booked[np.abs(booked - closes[:, None]).argmin(axis=1)]
        self._is_valued = np.abs(nearest - closes) <= _NEAR_DAYS * step
        self._closes = np.where(self._is_valued, nearest, closes)

    def by_accident(self, measure: Measure, members: Flags | bool = True) -> Triangle:
        """A triangle with a row for each accident period, of all the claims or of some."""
        return self._triangle(self._accident_row, measure, self._is_usable & members)

    def by_report(self, measure: Measure) -> Triangle:
        """A triangle with a row for each report period. It shows how known claims move, without late reports."""
        return self._triangle(np.searchsorted(self._closes, self.claims.report), measure, self._is_usable)

    def lags(self) -> Floats:
        """Each claim's delay in diagonals: to its report, or the mean over its movements weighted by their size."""
        claim, day, change = self.claims.movements("amounts")
        lag = np.searchsorted(self._closes, day) - self._accident_row[claim]
        weighted, total = (totals_by_bin(each, claim, len(self._accident_row)) for each in (lag * change, change))
        # Rounding clears the noise of the division, which would break ties between claims.
        return divide(weighted, total).round(9)

    def _triangle(self, rows: Integers, measure: Measure, members: Flags) -> Triangle:
        size, (claim, day, change) = len(self._ages), self.claims.movements(measure)
        chosen = members[claim]
        row = rows[claim[chosen]]
        age = (np.searchsorted(self._closes, day[chosen]) - row).clip(0)
        cumulative = np.bincount(row * size + age, change[chosen], size * size).reshape(size, size).cumsum(axis=1)
        known = np.append(self._is_valued, np.zeros(size, bool))[np.add.outer(np.arange(size), np.arange(size))]
        values = np.where(known, cumulative.round(6), np.nan)  # rounding clears what is left of amounts that cancel
        return Triangle(values, self._ages, self.period_months, of_counts=measure != "amounts")


def _months_between(days: Integers) -> int:
    """The whole months from one booking day to the next, over most of the time; 1 if they come more often.

    >>> _months_between(np.array([0, 90, 181, 182, 273]))
    3
    """
    gaps = np.diff(days)
    return max(round(float(np.median(np.repeat(gaps, gaps))) / DAYS_A_MONTH), 1) if len(gaps) else 1
