"""Two models' predictions for the same rows, each rebalanced, so that only their relativities are compared."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers, totals_by_policy
from drift_tasks.stats.distribution import Distribution, is_the_commoner
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.sample import Sample

_FREAKS = 5  # the most policies that are capped, which is few enough to bias neither model
_HEADROOM = 2  # times the worst of the other policies: ordinary counts stay below it, and a freak does not


@dataclass(frozen=True)
class Rivals:
    """Rows in their own order. `champion` and `challenger` are rates per unit of exposure.

    On 100 years, rates of 0.09 and 0.11 expect 10 claims between them, and are 100 × 0.02² / 0.1 apart:

    >>> ones = np.ones(1)
    >>> rivals = Rivals(Distribution.of("poisson"), ones, 100 * ones, 0.09 * ones, 0.11 * ones)
    >>> round(rivals.scale, 6), rivals.distance.round(3).tolist(), rivals.least_variance.round(3).tolist()
    (10.0, [0.4], [1.6])
    """

    family: Distribution
    actual: Floats
    exposure: Floats
    champion: Floats
    challenger: Floats
    policies: Policies = field(default_factory=Policies)
    capped: bool = False

    @property
    def policy(self) -> Integers | None:
        return self.policies.policy

    def rebalanced(self) -> Self:
        """Each model at the level that suits it best, with freak policies capped.

        A policy may be a freak in its outcome, which would distort both levels, or in its pull on the test, where the
        two models are far apart on it.
        """
        rivals = self.at_best_levels()
        rivals = rivals._less(rivals.actual, rivals._surprise())
        excess = rivals.actual - rivals.exposure * rivals.middle
        return rivals._less(excess, np.abs(rivals.by_policy(rivals.saved)))

    @cached_property
    def move(self) -> Floats:
        """How each row's prediction would change: 0.1 is 10% higher."""
        return self.challenger / self.champion - 1

    @cached_property
    def middle(self) -> Floats:
        """The rate that favours neither model."""
        return (self.champion + self.challenger) / 2

    @cached_property
    def saved(self) -> Floats:
        """Each row's deviance under the champion less that under the challenger."""
        return self.deviance_of(self.champion) - self.deviance_of(self.challenger)

    @cached_property
    def distance(self) -> Floats:
        """The deviance between the two predictions of each row, to second order: w (μ₂ − μ₁)² / V(μ)."""
        return self.exposure * (self.challenger - self.champion) ** 2 / self.family.variance(self.middle)

    @cached_property
    def least_variance(self) -> Floats:
        """The variance of `saved` if the outcomes vary as the family says: 4 × the dispersion × `distance`."""
        dispersion = 1.0
        if self.family.has_amounts:
            residuals = self.actual - self.exposure * self.middle
            dispersion = np.sum(residuals**2 / self.family.variance(self.middle)) / self.exposure.sum()
        return 4 * dispersion * self.distance

    @property
    def scale(self) -> float:
        """The deviance that a typical mispricing of 100% costs, Σ w μ² / V(μ). For counts, the number of claims."""
        rate = self.middle
        if self.family.is_binary and is_the_commoner(rate, self.exposure):
            rate = 1 - rate  # a mispricing is measured against the rarer outcome
        return float(np.sum(self.exposure * rate**2 / self.family.variance(rate)))

    def deviance_of(self, rate: Floats) -> Floats:
        """Each row's weighted deviance."""
        actual, exposure = self.actual[:, None], self.exposure[:, None]
        return self.family.loss(actual, exposure, rate[:, None]) - self.family.loss(actual, exposure, actual / exposure)

    def sample(self, rate: Floats) -> Sample:
        return Sample.of(self.actual, rate, exposure=self.exposure, family=self.family, policy=self.policy)

    def by_policy(self, values: Floats) -> Floats:
        return totals_by_policy(values, self.policy)

    def at_best_levels(self) -> Self:
        family, actual, exposure = self.family, self.actual, self.exposure
        champion, challenger = (
            family.shifted(rate, family.best_shift(actual, exposure, rate)) for rate in (self.champion, self.challenger)
        )
        return replace(self, champion=champion, challenger=challenger)

    def _surprise(self) -> Floats:
        """Each policy's outcome over its expected outcome plus one typical claim, weighed as the deviance does."""
        weight = self.family.score_weight(self.middle)
        actual, expected = (self.by_policy(weight * values) for values in (self.actual, self.exposure * self.middle))
        return actual / (expected + np.median(actual[actual > 0]))

    def _less(self, part: Floats, sizes: Floats) -> Self:
        """Caps policies whose `sizes` are far beyond the others', by scaling down that `part` of their outcomes."""
        if np.count_nonzero(sizes) <= _FREAKS:
            return self
        limit = _HEADROOM * np.partition(sizes, -_FREAKS - 1)[-_FREAKS - 1]
        cut = np.where(self.by_policy(part) > 0, 1 - limit / np.maximum(sizes, limit), 0)
        if not cut.any():
            return self
        actual = self.actual - part * (cut if self.policy is None else cut[self.policy])
        return replace(self, actual=actual, capped=True).at_best_levels()
