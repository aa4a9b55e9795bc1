"""Chain ladder: how much of a period's outcome is known at each age, how sure that is, and the tail beyond."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.development.curves import Curve
from drift_tasks.development.triangles import Triangle
from drift_tasks.stats.arrays import Floats, divide

# If growth in the last third of the ages is r times that in the middle third, the growth still to come is about 1.2 r
# times the last third's under exponential decay, and 4.3 r under an inverse square. A history seldom tells
# the two apart, so this constant lies between 1.2 and 4.3, near their geometric mean.
_DAMPING = 2.5


@dataclass(frozen=True)
class Ladder:
    """A triangle's factors from each age to the next."""

    triangle: Triangle
    factors: Floats
    variances: Floats  # of their logarithms
    before: Floats  # each factor's denominator
    after: Floats  # and its numerator

    @property
    def curve(self) -> Curve:
        """The share of the ultimate at each age is 1 / the product of the later factors. The last age is final.

        Each factor's standard error causes an error in the share at every earlier age.
        """
        shares = np.append(1 / np.cumprod(self.factors[::-1])[::-1], 1.0)
        errors = np.sqrt(self.variances)[:, None] * np.tri(len(self.factors), len(shares)) * shares
        return Curve(self.triangle.ages[: len(shares)], shares, self.triangle.period_months, list(errors))


def chain_ladder(triangle: Triangle, *, recent: int | None = None, steps: int | None = None) -> Ladder:
    """The first `steps` factors f = Σ C(next age) / Σ C(this age), each over the latest `recent` rows that know both.

    Var f = σ² / Σ C, with σ² = Σ (C(next age) − f C)² / C / (rows − 1) (Mack 1993, ASTIN Bulletin 23). A factor based
    on one row takes Mack's extrapolation of σ². For counts, σ² is at least the Poisson value f (f − 1).

    >>> values = np.array([[10, 20, 25], [30, 40, np.nan], [20, np.nan, np.nan]])
    >>> chain_ladder(Triangle(values, ages=np.arange(1.0, 4))).factors
    array([1.5 , 1.25])
    """
    values = triangle.values
    # Periods with nothing in them are gaps in the history, and do not count among the recent ones.
    used = ~np.isnan(values[:, :-1] + values[:, 1:]) & (np.nansum(np.abs(values), axis=1) > 0)[:, None]
    if recent:
        used &= np.cumsum(used[::-1], axis=0)[::-1] <= recent
    before, after = (np.where(used, cells, 0)[:, :steps] for cells in (values[:, :-1], values[:, 1:]))
    volumes, arrived = before.sum(axis=0), after.sum(axis=0)
    factors, rows = divide(arrived, volumes, empty=1), np.count_nonzero(before > 0, axis=0)
    spread = divide((after - factors * before) ** 2, before).sum(axis=0) / np.maximum(rows - 1, 1)
    for age in np.flatnonzero(rows == 1):
        earlier = spread[max(age - 2, 0) : age]
        if len(earlier) and earlier[0] > 0:
            spread[age] = min(earlier.min(), earlier[-1] ** 2 / earlier[0])
    if triangle.of_counts:
        spread = np.maximum(spread, factors * (factors - 1))
    variances = divide(spread, volumes * factors.clip(0) ** 2)
    # Before the first age at which anything is known, the share is zero.
    return Ladder(triangle, np.where((volumes <= 0) & (arrived > 0), np.inf, factors), variances, volumes, arrived)


def late_growth(factors: Floats) -> tuple[float, float]:
    """The growth over the middle third of the ages, and over the last third."""
    third = max((len(factors) + 1) // 3, 1)
    return float(np.prod(factors[-2 * third : -third])) - 1, float(np.prod(factors[-third:])) - 1


def damped_tail(factors: Floats) -> float:
    """The tail repeats the growth of the last third of the ages, scaled down as far as growth is dying away.

    With g₂ and g₃ from `late_growth`, the growth beyond the last age is g₃ × min(1, 2.5 × g₃ / g₂). If the two differ
    in sign, nothing shows that growth is dying away, and it is g₃. The estimator is this project's own, between the
    exponential and inverse-power tails that reserving fits. No curve is fitted, since that fails with factors on both
    sides of 1. The tail's standard error is taken to equal its size.

    >>> round(damped_tail(np.array([2, 1.1, 1.01])), 4)
    0.0025
    >>> round(damped_tail(np.array([2, 0.9, 0.99])), 4)
    -0.0025
    """
    middle, last = late_growth(factors)
    if np.isinf(last):
        return 0.0
    return last * min(1.0, _DAMPING * last / middle) if last * middle > 0 else last
