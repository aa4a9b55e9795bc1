"""Chain ladder: how much of a period's outcome is known at each age, and how sure that is.

A triangle has a row for each accident period, oldest first, and a column for each age. Its values are
cumulative, and NaN where they are not known yet.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtr

from drift_tasks.stats.arrays import Flags, Floats


@dataclass(frozen=True)
class Ladder:
    """Factors from each age to the next."""

    factors: Floats
    variances: Floats  # of their logarithms
    before: Floats  # each factor's denominator
    after: Floats  # and its numerator

    @property
    def shares(self) -> Floats:
        """The share of the ultimate at each age, taking the last age as final."""
        return np.append(1 / np.cumprod(self.factors[::-1])[::-1], 1.0)

    @property
    def errors(self) -> Floats:
        """Of the shares, a row for each factor, which moves the shares at every age before it."""
        return np.sqrt(self.variances)[:, None] * np.tri(len(self.factors), len(self.factors) + 1) * self.shares

    def truncated(self, factors: int) -> Self:
        return type(self)(*(column[:factors] for column in vars(self).values()))

    def filled(self, thin: Flags, other: Self, power: float) -> Self:
        """Takes the `thin` factors from another ladder, raised to `power`."""
        factors = np.where(thin, other.factors**power, self.factors)
        return replace(self, factors=factors, variances=np.where(thin, other.variances * power**2, self.variances))


@dataclass(frozen=True)
class Curve:
    """The share of one accident month's outcome by its age, in months from its start.

    Each row of `errors` and `doubts` is an independent error of one standard deviation, so a weighted sum of shares
    has the standard error `norm(errors @ weights)`. Errors come from sampling. Doubts come from the method, so the
    curves of one book share them, row by row.
    """

    ages: Floats
    shares: Floats
    errors: Floats
    doubts: Floats

    def at(self, ages: Floats) -> Floats:
        return self._interpolate(self.shares, ages)

    def uncertainty(self, ages: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The errors and the doubts of the weighted sum of the shares at `ages`."""
        errors, doubts = ([self._interpolate(row, ages) @ weights for row in m] for m in (self.errors, self.doubts))
        return np.array(errors), np.array(doubts)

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
    arrived = after.sum(axis=0)
    # Before the first age at which anything is known, the share is zero.
    return Ladder(np.where(~known & (arrived > 0), np.inf, factors), variances, volumes, arrived)


def ultimates(triangle: Floats, ladder: Ladder) -> Floats:
    """Each accident period's latest value, developed to the last age."""
    latest = np.count_nonzero(~np.isnan(triangle), axis=1) - 1
    return triangle[np.arange(len(triangle)), latest] / ladder.shares[latest]


def late_growth(ladder: Ladder) -> tuple[float, float]:
    """The growth over the last third of a ladder's ages, and the growth to allow for beyond them.

    The allowance is that last growth again, scaled down as far as growth is dying away: by 2.5 times its ratio to
    the growth over the middle third. This lies between an exponential and an inverse-power tail.
    """
    third = max((len(ladder.factors) + 1) // 3, 1)
    last, middle = (float(np.prod(part)) - 1 for part in (ladder.factors[-third:], ladder.factors[-2 * third : -third]))
    if not 0 < last < np.inf:
        return last, 0.0
    return last, last * (min(1.0, 2.5 * last / middle) if middle > 0 else 1.0)


def estimated_curve(ladder: Ladder, first_age: float, slowing: float = 1.0) -> Curve:
    """The curve of a monthly ladder, with a tail that is as uncertain as it is large.

    `slowing` is the ratio of recent to earlier log growth, after a change of speed that the ladder has not caught up
    with. It is a second doubt. Stretching the delays moves the log shares about twice as far as it moves their growth.
    """
    tail = late_growth(ladder)[1]
    ages = first_age + np.arange(len(ladder.shares))
    shares, errors = ladder.shares / (1 + tail), ladder.errors / (1 + tail)
    doubts = np.array([tail * shares, shares ** (slowing**2) - shares])
    at_the_end = ((0, 0), (0, 1))
    return Curve(
        np.append(ages, 2 * ages[-1]), np.append(shares, 1), *(np.pad(m, at_the_end) for m in (errors, doubts))
    )


def speed_change(triangle: Floats, *, latest: int, earlier: int) -> tuple[float, float, float]:
    """Compares the development of the `latest` accident periods of a triangle of counts with that of those before.

    Returns the log growth of each over the ages that both have passed, and the two-sided p-value of the difference.
    """
    new = chain_ladder(triangle[-latest:, :latest], counts=True)
    old = chain_ladder(triangle[:-latest, :latest], recent=earlier, counts=True)
    shared = (new.before > 0) & (old.before > 0)
    now, before = (float(np.log(ladder.factors[shared]).sum()) for ladder in (new, old))
    # A few rows estimate their own spread badly, so they take the larger of the two.
    borrowed = old.variances[shared] * old.before[shared] / new.before[shared]
    variance = np.sum(old.variances[shared] + np.maximum(new.variances[shared], borrowed))
    return now, before, float(2 * ndtr(-abs(now - before) / np.sqrt(variance))) if variance else 1.0


def monthly_curve(ages: Floats, shares: Floats, period_months: int, errors: Floats | None = None) -> Curve:
    """The curve of one accident month, from a pattern of accident periods of `period_months` months.

    Its average over a period's months gives back the pattern. Between the pattern's ages it is interpolated in two
    ways, and half their difference is carried as a doubt: a coarse pattern says little about a young window.
    """
    grid = np.arange(1, 8 * (ages[-1] + 1) + 1) / 8
    direct = _spread_over_months(ages, shares, period_months, grid, on_hazard=False)
    best = _spread_over_months(ages, shares, period_months, grid, on_hazard=bool(shares.max() <= 1))
    # A relative error of the pattern belongs to the month in the middle of the period.
    middle = ages - (np.minimum(ages, period_months) - 1) / 2
    relative = np.zeros((0, len(ages))) if errors is None else errors / np.where(shares > 0, shares, 1)
    sampling = np.array([best * np.interp(grid, middle, row) for row in relative])
    return Curve(grid, best, sampling, np.array([(best - direct) / 2]))


def _spread_over_months(ages: Floats, shares: Floats, period_months: int, grid: Floats, on_hazard: bool) -> Floats:
    """Interpolates in the mean age of the claims. −ln(1 − share) is nearly straight in it, but needs shares up to 1."""
    begun = np.minimum(ages / period_months, 1)
    knots = np.append(0, ages - begun * period_months / 2)
    month_ages = (ages[:, None] - np.arange(period_months)).clip(0)
    rising = bool(np.all(np.diff(shares) >= 0))

    def curve(values: Floats, month_age: Floats) -> Floats:
        elapsed = np.minimum(month_age, 1)
        at, values = np.minimum(month_age - elapsed / 2, knots[-1]), np.append(0, values)
        if on_hazard:
            return -elapsed * np.expm1(PchipInterpolator(knots, np.log1p(-values.clip(0, 1 - 1e-4)))(at))
        return elapsed * PchipInterpolator(knots, values)(at)

    values = shares.copy()
    for _ in range(20):
        values[:-1] += ((shares - curve(values, month_ages).mean(axis=1)) / begun)[:-1]
        if rising:
            values = np.minimum(np.maximum.accumulate(values), shares[-1])
    return np.where(grid - 0.5 >= knots[-1], shares[-1], curve(values, grid).clip(0))


def _pairs(triangle: Floats, recent: int | None) -> tuple[Floats, Floats, Flags]:
    # Periods with nothing in them are gaps in the history, and do not count among the recent ones.
    used = ~np.isnan(triangle[:, :-1] + triangle[:, 1:]) & (np.nansum(np.abs(triangle), axis=1) > 0)[:, None]
    if recent:
        used &= np.cumsum(used[::-1], axis=0)[::-1] <= recent
    return np.where(used, triangle[:, :-1], 0), np.where(used, triangle[:, 1:], 0), used
