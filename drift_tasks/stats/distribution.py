"""A family's variance, deviance and change of intercept (Jørgensen 1997, The Theory of Dispersion Models)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from drift_tasks.families import Family, family_named
from drift_tasks.stats.arrays import TINY, Floats

_NEWTON_STEPS = 60  # Each step moves the logit by at most 1, so this many reach any realistic probability.
_CONVERGED = 1e-10  # a step on the logit scale that no figure would show


@dataclass(frozen=True)
class Distribution(Family):
    @classmethod
    def of(cls, family: Family | str) -> Self:
        return cls(**vars(family_named(family) if isinstance(family, str) else family))

    def variance(self, rate: Floats) -> Floats:
        """The variance of one unit of exposure, up to the dispersion: p (1 − p), or else rate ** power.

        >>> [Distribution.of(name).variance(np.array([0.25])).item() for name in ("bernoulli", "poisson", "gamma")]
        [0.1875, 0.25, 0.0625]
        """
        return rate * (1 - rate) if self.is_binary else rate**self.power

    def score_weight(self, rate: Floats) -> Floats:
        """rate ** (1 − power): the weight of a row's error in the score of a GLM with the family's usual link.

        >>> [Distribution.of(name).score_weight(np.array([4.0])).item() for name in ("poisson", "tweedie", "gamma")]
        [1.0, 0.5, 0.25]
        """
        return rate ** (1 - self.power)

    def loss(self, actual: Floats, exposure: Floats, rate: Floats) -> Floats:
        """Weighted deviance, less a term free of `rate`, summed over the last axis.

        It is linear in `actual` and `exposure`, so rows with one rate may be added up first.
        A rate of 0 (or a probability of 1) is fine where the outcomes agree with it.

        Subtracting the loss at the observed rate gives the deviance. For 4 claims against 2, it is 2 (4 ln 2 − 4 + 2):

        >>> poisson, actual, exposure = Distribution.of("poisson"), np.array([4.0]), np.array([10.0])
        >>> at_predicted, at_observed = (poisson.loss(actual, exposure, np.array([rate])) for rate in (0.2, 0.4))
        >>> round(float(at_predicted - at_observed), 3)
        1.545
        """
        rate = np.maximum(rate, TINY)
        if self.is_binary:
            terms = -actual * np.log(rate) - (exposure - actual) * np.log(np.maximum(1 - rate, TINY))
        elif self.power == 1:
            terms = exposure * rate - actual * np.log(rate)
        elif self.power == 2:
            terms = exposure * np.log(rate) + actual / rate
        else:
            terms = rate ** (1 - self.power) * (exposure * rate / (2 - self.power) + actual / (self.power - 1))
        return 2 * terms.sum(axis=-1)

    def shifted(self, rate: Floats, shift: float | Floats) -> Floats:
        """The rates after adding `shift` to the model's intercept.

        >>> half, doubling = np.array([0.5]), np.log(2)
        >>> [Distribution.of(name).shifted(half, doubling).round(3).item() for name in ("poisson", "bernoulli")]
        [1.0, 0.667]
        """
        return expit(logit(rate) + shift) if self.is_binary else rate * np.exp(shift)

    def balancing_shift(self, total: float | Floats, exposure: Floats, rate: Floats) -> Floats:
        """The change of intercept after which the expected outcomes add up to `total`, or to each of several.

        From 25 in 100 to 40 in 100, the odds go from 1/3 to 2/3:

        >>> shift = Distribution.of("bernoulli").balancing_shift(40, np.array([100.0]), np.array([0.25]))
        >>> round(float(np.exp(shift)), 6)
        2.0
        """
        shift = np.log(total / (exposure * rate).sum())
        if not self.is_binary:
            return shift
        for _ in range(_NEWTON_STEPS):
            fitted = self.shifted(rate, shift[..., None])
            slope = np.maximum((exposure * self.variance(fitted)).sum(axis=-1), TINY)
            step = (total - (exposure * fitted).sum(axis=-1)) / slope
            shift = shift + np.clip(step, -1, 1)
            if np.abs(step).max() < _CONVERGED:
                break
        return shift

    def balanced(self, total: float | Floats, exposure: Floats, rate: Floats) -> Floats:
        """The rates after the `balancing_shift`."""
        return self.shifted(rate, self.balancing_shift(total, exposure, rate))

    def best_shift(self, actual: Floats, exposure: Floats, rate: Floats) -> Floats:
        """The change of intercept that minimises the deviance. For counts it also balances the book.

        It solves the GLM's score equation, Σ (actual − exposure × rate) rate ** (1 − power) = 0. For gamma outcomes
        that is the mean of actual / expected:

        >>> shift = Distribution.of("gamma").best_shift(np.array([1.0, 8]), np.ones(2), np.array([1.0, 4]))
        >>> round(float(np.exp(shift)), 3)
        1.5
        """
        weight = self.score_weight(rate)
        return self.balancing_shift((actual * weight).sum(axis=-1), exposure * weight, rate)


def is_the_commoner(probability: Floats, exposure: Floats) -> bool:
    """Whether a 0/1 outcome is expected more often than not. Errors are then measured on the other, rarer, one."""
    return bool(np.average(probability, weights=exposure) > 0.5)
