"""Chain ladder: how much of a period's outcome is known at each age, and how sure that is.

A triangle has a row for each accident period, oldest first, and a column for each age. Its values are
cumulative, and NaN where they are not known yet.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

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
        """The share of the ultimate at each age: 1 / the product of the later factors. The last age is final."""
        return np.append(1 / np.cumprod(self.factors[::-1])[::-1], 1.0)

    @property
    def errors(self) -> Floats:
        """Of the shares, a row for each factor: share × its relative standard error, at every age before it."""
        return np.sqrt(self.variances)[:, None] * np.tri(len(self.factors), len(self.factors) + 1) * self.shares

    def truncated(self, factors: int) -> Self:
        return type(self)(*(column[:factors] for column in vars(self).values()))

    def filled(self, thin: Flags, other: Self, power: float) -> Self:
        """Takes the `thin` factors from another ladder, raised to `power`."""
        factors = np.where(thin, other.factors**power, self.factors)
        return replace(self, factors=factors, variances=np.where(thin, other.variances * power**2, self.variances))


def chain_ladder(triangle: Floats, *, recent: int | None = None, counts: bool = False) -> Ladder:
    """Volume-weighted factors f = Σ C(next age) / Σ C(this age), over the latest `recent` rows that know both.

    Var f = σ² / Σ C, with σ² = Σ (C' − f C)² / C over n − 1 rows (Mack 1993, ASTIN Bulletin 23). A factor that rests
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
