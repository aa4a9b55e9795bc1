"""Chain ladder: how much of a period's outcome is known at each age, and how sure that is.

A triangle has a row for each accident period, oldest first, and a column for each age. Its values are
cumulative, and NaN where they are not known yet.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from drift_tasks.stats.arrays import Floats


@dataclass(frozen=True)
class Ladder:
    """Factors from each age to the next."""

    factors: Floats
    variances: Floats  # of their logarithms
    volumes: Floats  # what each factor rests on

    @property
    def shares(self) -> Floats:
        """The share of the ultimate at each age, taking the last age as final."""
        return np.append(1 / np.cumprod(self.factors[::-1])[::-1], 1.0)


@dataclass(frozen=True)
class Curve:
    """The share of one accident month's outcome by its age, in months from its start.

    Each row of `errors` is an independent error of one standard deviation, so that a weighted sum of shares has
    the standard error `norm(errors @ weights)`.
    """

    ages: Floats
    shares: Floats
    errors: Floats

    @classmethod
    def of(cls, ladder: Ladder, ages: Floats) -> Self:
        # A factor moves the shares at every age before it.
        earlier = np.tri(len(ladder.factors), len(ages))
        return cls(ages, ladder.shares, np.sqrt(ladder.variances)[:, None] * earlier * ladder.shares)

    def at(self, ages: Floats) -> Floats:
        return self._interpolate(self.shares, ages)

    def errors_at(self, ages: Floats) -> Floats:
        return np.array([self._interpolate(row, ages) for row in self.errors]).reshape(-1, len(ages))

    def with_error(self, error: Floats) -> Self:
        return type(self)(self.ages, self.shares, np.vstack([self.errors, error]))

    def _interpolate(self, values: Floats, ages: Floats) -> Floats:
        return np.interp(ages, np.append(0, self.ages), np.append(0, values))


def chain_ladder(triangle: Floats, *, recent: int | None = None, counts: bool = False) -> Ladder:
    """Volume-weighted factors f = Σ C(next age) / Σ C(this age), over the latest `recent` rows that know both.

    Var f = σ² / Σ C, with σ² = Σ (C' − f C)² / C over n − 1 rows (Mack 1993, ASTIN Bulletin 23). A factor that rests
    on one row takes Mack's extrapolation of σ². With `counts`, σ² is at least the Poisson value f (f − 1).

    >>> chain_ladder(np.array([[10, 20, 25], [30, 40, np.nan], [20, np.nan, np.nan]])).factors
    array([1.5 , 1.25])
    """
    before, after, used = _pairs(triangle, recent)
    volumes = before.sum(axis=0)
    known = volumes > 0
    factors = np.divide(after.sum(axis=0), volumes, out=np.ones(len(volumes)), where=known)
    rows = np.count_nonzero(used & (before > 0), axis=0)
    squares = np.divide((after - factors * before) ** 2, before, out=np.zeros(before.shape), where=before > 0)
    spread = squares.sum(axis=0) / np.maximum(rows - 1, 1)
    for age in np.flatnonzero(rows == 1):
        earlier = spread[max(age - 2, 0) : age]
        if len(earlier) and earlier[0] > 0:
            spread[age] = min(earlier.min(), earlier[-1] ** 2 / earlier[0])
    if counts:
        spread = np.maximum(spread, factors * (factors - 1))
    variances = np.divide(spread, volumes * factors**2, out=np.zeros(len(volumes)), where=known & (factors > 0))
    return Ladder(factors, variances, volumes)


def ultimates(triangle: Floats, ladder: Ladder) -> Floats:
    """Each accident period's latest value, developed to the last age."""
    latest = np.count_nonzero(~np.isnan(triangle), axis=1) - 1
    return triangle[np.arange(len(triangle)), latest] / ladder.shares[latest]


def speed_change(triangle: Floats, *, latest: int, earlier: int) -> tuple[float, float]:
    """Compares the development of the `latest` accident periods of a triangle of counts with that of those before.

    Returns the log ratio of the two products of factors over the ages that both have passed, which is positive if
    claims now come in later, and its two-sided p-value.
    """
    new = chain_ladder(triangle[-latest:, :latest], counts=True)
    old = chain_ladder(triangle[:-latest, :latest], recent=earlier, counts=True)
    shared = (new.volumes > 0) & (old.volumes > 0)
    # A few rows estimate their own spread badly, so they take the larger of the two.
    borrowed = old.variances[shared] * old.volumes[shared] / new.volumes[shared]
    variance = np.sum(old.variances[shared] + np.maximum(new.variances[shared], borrowed))
    change = float(np.sum(np.log(new.factors[shared] / old.factors[shared])))
    return change, float(2 * ndtr(-abs(change) / np.sqrt(variance))) if variance else 1.0


def monthly_curve(ages: Floats, shares: Floats, period_months: int, errors: Floats | None = None) -> Curve:
    """The curve of one accident month, from a pattern of accident periods of `period_months` months.

    Its average over a period's months gives back the pattern. Between the pattern's ages it is interpolated in two
    ways, and half their difference is carried as an error: a coarse pattern says little about a young window.
    """
    grid = np.arange(1, 8 * (ages[-1] + 1) + 1) / 8
    direct = _spread_over_months(ages, shares, period_months, grid, on_hazard=False)
    best = _spread_over_months(ages, shares, period_months, grid, on_hazard=bool(shares.max() <= 1))
    # A relative error of the pattern belongs to the month in the middle of the period.
    middle = ages - (np.minimum(ages, period_months) - 1) / 2
    relative = np.zeros((0, len(ages))) if errors is None else errors / np.where(shares > 0, shares, 1)
    return Curve(
        grid, best, np.array([*(best * np.interp(grid, middle, row) for row in relative), (best - direct) / 2])
    )


def _spread_over_months(ages: Floats, shares: Floats, period_months: int, grid: Floats, on_hazard: bool) -> Floats:
    """−ln(1 − share) is nearly straight in age, so it interpolates better, but it needs shares of at most 1."""
    knots = np.append(0, ages - (np.minimum(ages, period_months) - 1) / 2)
    month_ages = ages[:, None] - np.arange(period_months)
    rising = bool(np.all(np.diff(shares) >= 0))

    def curve(values: Floats, at: Floats) -> Floats:
        at = np.clip(at, 0, knots[-1])
        if on_hazard:
            return -np.expm1(PchipInterpolator(knots, np.log1p(-np.append(0, values).clip(0, 1 - 1e-4)))(at))
        return PchipInterpolator(knots, np.append(0, values))(at)

    values = shares.copy()
    for _ in range(20 if period_months > 1 else 0):
        values[:-1] += (shares - curve(values, month_ages).mean(axis=1))[:-1]
        if rising:
            values = np.minimum(np.maximum.accumulate(values), shares[-1])
    return np.where(grid >= knots[-1], shares[-1], curve(values, grid).clip(0))


def _pairs(triangle: Floats, recent: int | None) -> tuple[Floats, Floats, Floats]:
    # Periods with nothing in them are gaps in the history, and do not count among the recent ones.
    used = ~np.isnan(triangle[:, :-1] + triangle[:, 1:]) & (np.nansum(np.abs(triangle), axis=1) > 0)[:, None]
    if recent:
        used &= np.cumsum(used[::-1], axis=0)[::-1] <= recent
    return np.where(used, triangle[:, :-1], 0), np.where(used, triangle[:, 1:], 0), used
