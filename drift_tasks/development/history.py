"""A book's claims, and the triangles that they make."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

from drift_tasks.development.days import day_number, first_day, month_of, months_at_close, to_date
from drift_tasks.development.valuations import Valuations, months_between
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers

# A diagonal closes on the nearest booking day, if one is this near for each month between diagonals. If none is,
# its valuation is missing, and the one before cannot stand in for it.
_NEAR_DAYS = 10

Measure = Literal["reports", "claims with a cost", "amounts"]


@dataclass(frozen=True)
class ClaimHistory:
    """Claims reported up to `valued`, none of them before its accident, nor valued before its report."""

    valued: date
    accident: Integers
    report: Integers
    amounts: Valuations | None = None  # where the model predicts amounts; capped as the tests cap them
    booked: Integers | None = None  # the booking days of the amounts; None if each stands unchanged from its report
    segment: Categories | None = None
    claim_type: Categories | None = None
    policy: Integers | None = None  # each claim's; without it each has its own

    @property
    def latest_amounts(self) -> Floats | None:
        return self.amounts.at(day_number(self.valued), len(self.accident)) if self.amounts else None


class Triangles:
    """Cumulative triangles with `step` months between rows and between ages: 1, unless valuations are rarer.

    Every diagonal closes on the same day of the month as the last. With calendar months, a run in mid-month would
    take a part of the last diagonal for the whole of it.
    """

    def __init__(self, history: ClaimHistory) -> None:
        self._history = history
        self.step = 1 if history.booked is None else months_between(history.booked)
        self._last = int(month_of(day_number(history.valued)))
        # A table that starts at some date lacks the early development of the accidents before it.
        first = int(month_of(history.report.min())) if len(history.report) else self._last
        if history.booked is not None:
            first = min(max(first, int(month_of(history.booked[0])) - self.step + 1), self._last)
        self._size = (self._last - first) // self.step + 1
        last_months_age = float(months_at_close(day_number(history.valued)) - self._last)
        self.ages = last_months_age + self.step * np.arange(1, self._size + 1) - 1  # from the start of a row's period
        self._usable = month_of(history.accident) >= first
        self._closes, self._is_valued = self._diagonals()

    def by_accident(self, measure: Measure, members: Flags | None = None) -> Floats:
        """A row for each accident period, of all claims or of some."""
        return self._triangle(self._accident_rows(), self._entries(measure), members)

    def by_report(self, measure: Measure, cap: float | None = None) -> Floats:
        """A row for each period of reporting. It shows how known claims move, without the noise of late reports."""
        return self._triangle(self._diagonal(self._history.report), self._entries(measure, cap), None)

    def lags(self, measure: Measure) -> Floats:
        """For each claim, the mean number of diagonals that passed before its report, or its amount, was known."""
        claim, day, change = self._entries(measure)
        lag = self._diagonal(day) - self._accident_rows()[claim]
        claims = len(self._usable)
        weighted, total = np.bincount(claim, lag * change, claims), np.bincount(claim, change, claims)
        # Rounding clears the noise of the division, which would break ties between claims.
        return np.divide(weighted, total, out=np.zeros(claims), where=total > 0).round(9)

    def _entries(self, measure: Measure, cap: float | None = None) -> tuple[Integers, Integers, Floats]:
        """The claim, the day and the size of each change in the measure."""
        history = self._history
        if measure == "reports" or history.amounts is None:
            return np.arange(len(history.report)), history.report, np.ones(len(history.report))
        amounts = history.amounts.capped(cap)
        values = amounts.amount if measure == "amounts" else (amounts.amount > 0).astype(float)
        return amounts.claim, amounts.day, amounts.changes(values)

    def _triangle(self, rows: Integers, entries: tuple[Integers, Integers, Floats], members: Flags | None) -> Floats:
        size = self._size
        claim, day, change = entries
        chosen = (self._usable if members is None else self._usable & members)[claim]
        claim, day, change = claim[chosen], day[chosen], change[chosen]
        row = rows[claim]
        age = (self._diagonal(day) - row).clip(0)
        cumulative = np.bincount(row * size + age, change, size * size).reshape(size, size).cumsum(axis=1)
        diagonal = np.add.outer(np.arange(size), np.arange(size))
        known = np.append(self._is_valued, np.zeros(size, bool))[diagonal]
        # Rounding clears what is left of amounts that cancel.
        return np.where(known, cumulative.round(6), np.nan)

    def _accident_rows(self) -> Integers:
        return self._size - 1 - (self._last - month_of(self._history.accident)) // self.step

    def _diagonal(self, days: Integers) -> Integers:
        return np.searchsorted(self._closes, days)

    def _diagonals(self) -> tuple[Integers, Flags]:
        """The day on which each closes, oldest first, and whether the claims were valued then."""
        valued, booked = self._history.valued, self._history.booked
        months = self._last - self.step * np.arange(self._size)[::-1]
        closes = first_day(months + 1) - 1
        is_month_end = to_date(day_number(valued) + 1).day == 1
        if not is_month_end:
            closes = np.minimum(closes, first_day(months) + valued.day - 1)
        if booked is None:
            return closes, np.ones(self._size, bool)
        nearest = booked[np.abs(booked - closes[:, None]).argmin(axis=1)]
        is_valued = np.abs(nearest - closes) <= _NEAR_DAYS * self.step
        return np.where(is_valued, nearest, closes), is_valued
