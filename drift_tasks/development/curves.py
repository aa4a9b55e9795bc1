"""A development curve: the share of the ultimate that is known at each age, with its errors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator

from drift_tasks.development.facts import PatternPoint
from drift_tasks.stats.arrays import Floats

_POINTS_A_MONTH = 8  # about every fourth day, between which a straight line will do
_CORRECTIONS = 20  # rounds of fitting, after which the monthly curve reproduces the pattern within 0.003
_NEARLY_ALL = 1 - 1e-4  # stands for a share of 1, whose hazard is infinite


@dataclass(frozen=True)
class Curve:
    """The share of an accident period's ultimate outcome by its age, whether given or estimated.

    Each of `errors` and `method_errors` is an independent error of one standard deviation in the shares. `errors` come
    from sampling. `method_errors` come from the tail, the interpolation and changes of speed, so the curves of one
    book share them, one by one.
    """

    ages: Floats  # in months from the start of the period
    shares: Floats
    period_months: int = 1
    errors: list[Floats] = field(default_factory=list)
    method_errors: list[Floats] = field(default_factory=list)

    def at(self, ages: Floats) -> Floats:
        return self._interpolate(self.shares, ages)

    def errors_at(self, ages: Floats) -> tuple[Floats, Floats]:
        """The sampling errors and the method errors, each with a column for each of the `ages`."""
        sampling, method = (
            [self._interpolate(row, ages) for row in rows] for rows in (self.errors, self.method_errors)
        )
        return np.reshape(sampling, (-1, len(ages))), np.reshape(method, (-1, len(ages)))

    def points(self, ages: Floats) -> list[PatternPoint]:
        """The curve as a result records it."""
        errors = np.vstack(self.errors_at(ages))
        ses = np.linalg.norm(errors, axis=0).round(9).tolist() if len(errors) else [None] * len(ages)
        return [
            PatternPoint(age_months=round(age, 3), share=round(share, 9), se=se)
            for age, share, se in zip(ages.tolist(), self.at(ages).tolist(), ses, strict=True)
        ]

    def completed(self, age: float, tail: float = 0.0) -> Self:
        """The curve with a further `age`, at which it reaches the ultimate. A `tail` raises that by 1 + `tail`."""
        errors = [np.append(row / (1 + tail), 0) for row in self.errors]
        return replace(
            self, ages=np.append(self.ages, age), shares=np.append(self.shares / (1 + tail), 1), errors=errors
        )

    def monthly(self) -> Self:
        """The curve c of one accident month, from this curve p of accident periods of n months.

        It solves p(age) = (c(age) + c(age − 1) + ... + c(age − n + 1)) / n at p's ages. Between them it is a monotone
        cubic (SciPy's PCHIP), drawn once through the shares and once through their hazards, −ln(1 − share). Half the
        difference is carried as a method error, since a coarse pattern says little about the first months.

        >>> curve = Curve(np.array([3.0, 6, 9]), np.array([0.5, 0.9, 1]), 3).monthly()
        >>> round(float(curve.at(np.array([1.0, 2, 3])).mean()), 3)
        0.5
        """
        ages, shares, months = self.ages, self.shares, self.period_months
        grid = np.arange(1, _POINTS_A_MONTH * (ages[-1] + 1) + 1) / _POINTS_A_MONTH
        direct = _spread_over_months(ages, shares, months, grid, on_hazard=False)
        best = _spread_over_months(ages, shares, months, grid, on_hazard=bool(shares.max() <= 1))
        # The relative error at each age is assigned to the middle accident month of the period.
        middle = ages - (np.minimum(ages, months) - 1) / 2
        errors = [best * np.interp(grid, middle, row / np.where(shares > 0, shares, 1)) for row in self.errors]
        return type(self)(grid, best, 1, errors, [(best - direct) / 2])

    def _interpolate(self, values: Floats, ages: Floats) -> Floats:
        return np.interp(ages, np.append(0, self.ages), np.append(0, values))


def _spread_over_months(ages: Floats, shares: Floats, period_months: int, grid: Floats, on_hazard: bool) -> Floats:
    """The monthly curve on `grid`, interpolated over the claims' mean age and corrected to reproduce `shares`.

    With `on_hazard` it interpolates −ln(1 − share), which is nearly linear in that age but needs shares of at most 1.
    """
    begun = np.minimum(ages / period_months, 1)
    knots = np.append(0, ages - begun * period_months / 2)
    month_ages = (ages[:, None] - np.arange(period_months)).clip(0)
    rising = bool(np.all(np.diff(shares) >= 0))

    def curve(values: Floats, month_age: Floats) -> Floats:
        elapsed = np.minimum(month_age, 1)
        at, values = np.minimum(month_age - elapsed / 2, knots[-1]), np.append(0, values)
        if on_hazard:
            return -elapsed * np.expm1(PchipInterpolator(knots, np.log1p(-values.clip(0, _NEARLY_ALL)))(at))
        return elapsed * PchipInterpolator(knots, values)(at)

    values = shares.copy()
    for _ in range(_CORRECTIONS):
        values[:-1] += ((shares - curve(values, month_ages).mean(axis=1)) / begun)[:-1]
        if rising:
            values = np.minimum(np.maximum.accumulate(values), shares[-1])
    return np.where(grid - 0.5 >= knots[-1], shares[-1], curve(values, grid).clip(0))
