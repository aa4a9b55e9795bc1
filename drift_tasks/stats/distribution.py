"""A family's variance, deviance and change of intercept."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from drift_tasks.families import Family
from drift_tasks.stats.arrays import Floats

_TINY = 1e-300  # keeps a logarithm or a quotient finite
_NEWTON_STEPS = 60  # each moves the logit by at most 1, so this reaches any probability


@dataclass(frozen=True)
class Distribution(Family):
    @classmethod
    def of(cls, family: Family) -> Self:
        return cls(**vars(family))

    def variance(self, rate: Floats) -> Floats:
        """The variance of one unit of exposure, up to the dispersion."""
        return rate * (1 - rate) if self.is_binary else rate**self.power

    def loss(self, actual: Floats, exposure: Floats, rate: Floats) -> Floats:
        """Weighted deviance, less a term free of `rate`, summed over the last axis.

        It is linear in `actual` and `exposure`, so rows with one rate may be added up first.
        A rate of 0 (or a probability of 1) is fine where the outcomes agree with it.
        """
        rate = np.maximum(rate, _TINY)
        if self.is_binary:
            terms = -actual * np.log(rate) - (exposure - actual) * np.log(np.maximum(1 - rate, _TINY))
        elif self.power == 1:
            terms = exposure * rate - actual * np.log(rate)
        elif self.power == 2:
            terms = exposure * np.log(rate) + actual / rate
        else:
            terms = rate ** (1 - self.power) * (exposure * rate / (2 - self.power) + actual / (self.power - 1))
        return 2 * terms.sum(axis=-1)

    def shifted(self, rate: Floats, shift: float | Floats) -> Floats:
        """The rates after adding `shift` to the model's intercept."""
        return expit(logit(rate) + shift) if self.is_binary else rate * np.exp(shift)

    def balancing_shift(self, total: float | Floats, exposure: Floats, rate: Floats) -> Floats:
        """The change of intercept after which the expected outcomes add up to `total`, or to each of several."""
        shift = np.log(total / (exposure * rate).sum())
        if not self.is_binary:
            return shift
        for _ in range(_NEWTON_STEPS):
            fitted = self.shifted(rate, shift[..., None])
            slope = np.maximum((exposure * self.variance(fitted)).sum(axis=-1), _TINY)
            step = (total - (exposure * fitted).sum(axis=-1)) / slope
            shift = shift + np.clip(step, -1, 1)
            if np.abs(step).max() < 1e-10:
                break
        return shift

    def best_shift(self, actual: Floats, exposure: Floats, rate: Floats) -> Floats:
        """The change of intercept that minimises the deviance. For counts it also balances the book."""
        weight = rate ** (1 - self.power)
        return self.balancing_shift((actual * weight).sum(axis=-1), exposure * weight, rate)
