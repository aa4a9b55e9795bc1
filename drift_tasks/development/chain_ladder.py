"""Chain ladder: how much of a period's outcome is known at each age, how sure that is, and the tail beyond.

A triangle has a row for each accident period, oldest first, and a column for each age. Its values are
cumulative, and NaN where they are not known yet.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drift_tasks.stats.arrays import Flags, Floats

# If growth in the last third of the ages is r times that in the middle third, the growth still to come is about 1.2 r
# times the last third's under exponential decay, and 4.3 r under an inverse square. A history seldom tells
# the two apart, so this constant lies between 1.2 and 4.3, near their geometric mean.
_DAMPING = 2.5
_MOST_LATE_GROWTH = 0.04  # with more growth in the last third, the tail alone could be a material error in A/E


@dataclass(frozen=True)
class Ladder:
    """Factors from each age to the next."""

    factors: Floats
    variances: Floats  # of their logarithms
    before: Floats  # each factor's denominator
    after: Floats  # and its numerator

    @property
    def shares(self) -> Floats:
        """The share of the ultimate at each age: 1 / the product of the later factors. The last age is final."""
        return np.append(1 / np.cumprod(self.factors[::-1])[::-1], 1.0)

    @property
    def errors(self) -> Floats:
        """A row for each factor: the error that its standard error causes in the share at each earlier age."""
        return np.sqrt(self.variances)[:, None] * np.tri(len(self.factors), len(self.factors) + 1) * self.shares

    def truncated(self, factors: int) -> Self:
        return type(self)(*(column[:factors] for column in vars(self).values()))

    def filled(self, thin: Flags, other: Self, power: float) -> Self:
        """Replaces the factors flagged `thin` (resting on too few claims) with `other`'s, raised to `power`."""
        factors = np.where(thin, other.factors**power, self.factors)
        return replace(self, factors=factors, variances=np.where(thin, other.variances * power**2, self.variances))


def chain_ladder(triangle: Floats, *, recent: int | None = None, counts: bool = False) -> Ladder:
    """Volume-weighted factors f = Σ C(next age) / Σ C(this age), over the latest `recent` rows that know both.

    Var f = σ² / Σ C, with σ² = Σ (C(next age) − f C)² / C / (rows − 1) (Mack 1993, ASTIN Bulletin 23). A factor based
    on one row takes Mack's extrapolation of σ². With `counts`, σ² is at least the Poisson value f (f − 1).

    >>> chain_ladder(np.array([[10, 20, 25], [30, 40, np.nan], [20, np.nan, np.nan]])).factors
    array([1.5 , 1.25])
    """
    before, after, used = _pairs(triangle, recent)
    volumes, arrived = before.sum(axis=0), after.sum(axis=0)
    known = volumes > 0
    factors = np.divide(arrived, volumes, out=np.ones(len(volumes)), where=known)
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
    # Before the first age at which anything is known, the share is zero.
    return Ladder(np.where(~known & (arrived > 0), np.inf, factors), variances, volumes, arrived)


def _pairs(triangle: Floats, recent: int | None) -> tuple[Floats, Floats, Flags]:
    # Periods with nothing in them are gaps in the history, and do not count among the recent ones.
    used = ~np.isnan(triangle[:, :-1] + triangle[:, 1:]) & (np.nansum(np.abs(triangle), axis=1) > 0)[:, None]
    if recent:
        used &= np.cumsum(used[::-1], axis=0)[::-1] <= recent
    return np.where(used, triangle[:, :-1], 0), np.where(used, triangle[:, 1:], 0), used


@dataclass(frozen=True)
class Tail:
    late_growth: float  # over the last third of the ages seen
    beyond: float  # the ultimate is 1 + this, times the value at the last age seen

    @property
    def is_still_moving(self) -> bool:
        """The history ends while its claims are still moving, up or down."""
        return abs(self.late_growth) > _MOST_LATE_GROWTH


def damped_tail(factors: Floats) -> Tail:
    """The tail repeats the growth of the last third of the ages, scaled down as far as growth is dying away.

    With g₂ and g₃ the growth over the middle and last thirds of the ages, beyond = g₃ × min(1, 2.5 × g₃ / g₂).
    If the two differ in sign, nothing shows that growth is dying away, and beyond = g₃. The estimator is this
    project's own, between the exponential and inverse-power tails that reserving fits. No curve is fitted, since that
    fails with factors on both sides of 1. The tail's standard error is taken to equal its size.

    >>> round(damped_tail(np.array([2, 1.1, 1.01])).beyond, 4)
    0.0025
    >>> round(damped_tail(np.array([2, 0.9, 0.99])).beyond, 4)
    -0.0025
    """
    third = max((len(factors) + 1) // 3, 1)
    last = float(np.prod(factors[-third:])) - 1
    middle = float(np.prod(factors[-2 * third : -third])) - 1
    if np.isinf(last):
        return Tail(last, 0.0)
    same_way = last * middle > 0
    return Tail(last, last * min(1.0, _DAMPING * last / middle) if same_way else last)
