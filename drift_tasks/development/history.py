"""Holds each claim's incurred or paid amount over time, and builds development triangles from them."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from drift_tasks.development.days import DAYS_A_MONTH, day_number, first_day, month_of, months_at_close, to_date
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.hashing import groups, mixed

_ROUNDING = 1e-6  # a net amount under this share of a claim's gross movements is float32 rounding, and so nil
_BUSY = 0.05  # amounts count as booked on a day with at least this share of a typical month's busiest day's rows
_STRAYS = 4  # so many rows at either end of a history are ignored, since they may be misdated
_MOST_STRAYS = 0.01  # caps _STRAYS as a share of the rows, so that a small history is used whole

# A diagonal closes on the nearest booking day, if that is within this many days for each month of the triangle's
# step. Otherwise the diagonal is left unknown, since an older valuation would read as no development.
_NEAR_DAYS = 10

Measure = Literal["reports", "claims with a cost", "amounts"]


@dataclass(frozen=True)
class Valuations:
    """Claims' amounts over time, sorted by claim and day. Each amount holds until the claim's next valuation."""

    claim: Integers  # positions in a list of claims
    day: Integers
    amount: Floats

    @classmethod
    def of(cls, claim: Integers, day: Integers, amount: Floats) -> Self:
        """From rows in any order. Of one claim's valuations on one day, the largest stands."""
        order = np.lexsort((amount, day, claim))
        return cls(claim[order], day[order], amount[order])

    @classmethod
    def from_movements(cls, claim: Integers, day: Integers, movement: Floats) -> Self:
        """A claim stands at the sum of its movements so far.

        >>> Valuations.from_movements(np.zeros(3, int), np.array([9, 1, 5]), np.array([-0.3, 0.1, 0.2])).amount.round(9)
        array([0.1, 0.3, 0. ])
        """
        rows = cls.of(claim, day, movement)
        sums = pd.DataFrame({"net": rows.amount, "gross": np.abs(rows.amount)}).groupby(rows.claim).cumsum()
        return replace(rows, amount=np.where(sums["net"].abs() > _ROUNDING * sums["gross"], sums["net"], 0.0))

    def at(self, day: int, claims: int) -> Floats:
        """What each of the `claims` stood at by the end of `day`.

        >>> Valuations.of(np.array([0, 0, 1]), np.array([1, 5, 7]), np.array([80.0, 100, 50])).at(6, claims=2)
        array([100.,   0.])
        """
        known = self.up_to(day)
        is_latest = np.diff(known.claim, append=-1) != 0
        amounts = np.zeros(claims)
        amounts[known.claim[is_latest]] = known.amount[is_latest]
        return amounts

    def up_to(self, day: int) -> Self:
        known = self.day <= day
        return type(self)(self.claim[known], self.day[known], self.amount[known])

    def of_claims(self, chosen: Flags) -> Self:
        """The valuations of the chosen claims, with those claims numbered afresh from 0."""
        rows = chosen[self.claim]
        return type(self)((np.cumsum(chosen) - 1)[self.claim[rows]], self.day[rows], self.amount[rows])

    def capped(self, cap: float | None) -> Self:
        """Clips each valuation to between 0 and the large-loss cap, as the drift tests do."""
        return replace(self, amount=self.amount.clip(0, cap))

    def changes(self, values: Floats) -> Floats:
        """Each row's change in `values` since its claim's previous valuation. A first valuation changes from 0."""
        is_first = np.diff(self.claim, prepend=-1) != 0
        return np.where(is_first, values, np.diff(values, prepend=0))


def net_repeats(movement: Floats, *keys: Integers) -> Floats:
    """How often each movement occurs among the rows with the same `keys`, less its reversals.

    >>> net_repeats(np.array([5.0, -5, 5, 8, 8]), np.zeros(5, int)).tolist()
    [1.0, -1.0, 1.0, 2.0, 2.0]
    """
    group, sign = groups(mixed(*keys, np.abs(movement)))[0], np.sign(movement)
    return sign * np.bincount(group, sign).astype(float)[group]


def booking_days(days: Integers) -> Integers:
    """The days on which the books were brought up to date: every working day, say, or each quarter's last.

    >>> booking_days(np.repeat([30, 58, 70], [200, 200, 1]))
    array([30, 58])
    """
    distinct, rows = np.unique(days, return_counts=True)
    typical = pd.Series(rows).groupby(month_of(distinct)).max().median()
    up_to, from_on = np.cumsum(rows), np.cumsum(rows[::-1])[::-1]
    inside = np.minimum(up_to, from_on) > min(_STRAYS, _MOST_STRAYS * len(days))
    busy = inside & (rows >= _BUSY * typical)
    return distinct[busy if busy.any() else inside]


def months_between(days: Integers) -> int:
    """The whole months from one booking day to the next, over most of the time; 1 if they come more often.

    >>> months_between(np.array([0, 90, 181, 182, 273]))
    3
    """
    gaps = np.diff(days)
    return max(round(float(np.median(np.repeat(gaps, gaps))) / DAYS_A_MONTH), 1) if len(gaps) else 1


@dataclass(frozen=True)
class ClaimHistory:
    """Claims reported up to `valued`, none of them before its accident, nor valued before its report.

    Its triangles are cumulative. Every diagonal closes on the same day of the month as the last, since with calendar
    months a run in mid-month would take a part of the last diagonal for the whole of it.
    """

    valued: date
    accident: Integers
    report: Integers
    amounts: Valuations | None = None  # where the model predicts amounts; capped as the tests cap them
    booked: Integers | None = None  # the booking days of the amounts; None if each stands unchanged from its report
    segment: Categories | None = None
    claim_type: Categories | None = None
    policy: Integers | None = None  # each claim's policy; if None, each claim counts as a policy of its own

    @property
    def latest_amounts(self) -> Floats | None:
        return self.amounts.at(day_number(self.valued), len(self.accident)) if self.amounts else None

    @cached_property
    def step(self) -> int:
        """The months between a triangle's rows, and between its ages: 1, unless valuations are rarer."""
        return 1 if self.booked is None else months_between(self.booked)

    @cached_property
    def ages(self) -> Floats:
        """The age of each column, in months from the start of a row's period."""
        months = self._months
        last_months_age = float(months_at_close(day_number(self.valued)) - months[-1])
        return last_months_age + self.step * np.arange(1, len(months[:: self.step]) + 1) - 1

    def by_accident(self, measure: Measure, members: Flags | None = None) -> Floats:
        """A triangle with a row for each accident period, of all claims or of some."""
        return self._triangle(self._accident_rows, self._entries(measure), members)

    def by_report(self, measure: Measure, cap: float | None = None) -> Floats:
        """A triangle with a row for each report period. It shows how known claims move, without late reports."""
        return self._triangle(self._diagonal(self.report), self._entries(measure, cap), None)

    def lags(self, measure: Measure) -> Floats:
        """Each claim's delay in diagonals: to its report, or the mean over its movements weighted by their size."""
        claim, day, change = self._entries(measure)
        lag = self._diagonal(day) - self._accident_rows[claim]
        weighted, total = (np.bincount(claim, each, len(self.accident)) for each in (lag * change, change))
        # Rounding clears the noise of the division, which would break ties between claims.
        return np.divide(weighted, total, out=np.zeros(len(total)), where=total > 0).round(9)

    def _entries(self, measure: Measure, cap: float | None = None) -> tuple[Integers, Integers, Floats]:
        """The claim, the day and the size of each change in the measure."""
        if measure == "reports" or self.amounts is None:
            return np.arange(len(self.report)), self.report, np.ones(len(self.report))
        amounts = self.amounts.capped(cap)
        values = amounts.amount if measure == "amounts" else (amounts.amount > 0).astype(float)
        return amounts.claim, amounts.day, amounts.changes(values)

    def _triangle(self, rows: Integers, entries: tuple[Integers, Integers, Floats], members: Flags | None) -> Floats:
        size, is_usable = len(self.ages), self.accident >= first_day(self._months[0])
        claim, day, change = entries
        chosen = (is_usable if members is None else is_usable & members)[claim]
        claim, day, change = claim[chosen], day[chosen], change[chosen]
        row = rows[claim]
        age = (self._diagonal(day) - row).clip(0)
        cumulative = np.bincount(row * size + age, change, size * size).reshape(size, size).cumsum(axis=1)
        _, is_valued = self._diagonals
        known = np.append(is_valued, np.zeros(size, bool))[np.add.outer(np.arange(size), np.arange(size))]
        # Rounding clears what is left of amounts that cancel.
        return np.where(known, cumulative.round(6), np.nan)

    @cached_property
    def _months(self) -> range:
        """The accident months in the triangles. Months before the data start are left out, as they lack early ages."""
        last = int(month_of(day_number(self.valued)))
        first = int(month_of(self.report.min())) if len(self.report) else last
        if self.booked is not None:
            first = min(max(first, int(month_of(self.booked[0])) - self.step + 1), last)
        return range(first, last + 1)

    @cached_property
    def _accident_rows(self) -> Integers:
        return len(self.ages) - 1 - (self._months[-1] - month_of(self.accident)) // self.step

    def _diagonal(self, days: Integers) -> Integers:
        closes, _ = self._diagonals
        return np.searchsorted(closes, days)

    @cached_property
    def _diagonals(self) -> tuple[Integers, Flags]:
        """The day on which each diagonal closes, oldest first, and whether the claims were valued then."""
        months = np.array(self._months[:: -self.step][::-1])
        closes = first_day(months + 1) - 1
        is_month_end = to_date(day_number(self.valued) + 1).day == 1
        if not is_month_end:
            closes = np.minimum(closes, first_day(months) + self.valued.day - 1)
        if self.booked is None:
            return closes, np.ones(len(closes), bool)
        nearest = self.booked[np.abs(self.booked - closes[:, None]).argmin(axis=1)]
        is_valued = np.abs(nearest - closes) <= _NEAR_DAYS * self.step
        return np.where(is_valued, nearest, closes), is_valued
