"""The four outcome distributions: their deviance, variance and level correction."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from drift_tasks.errors import InputError
from drift_tasks.stats.arrays import Floats

_POWERS = {"poisson": 1.0, "gamma": 2.0, "bernoulli": 1.0}
_TINY = 1e-300
_NEWTON_STEPS = 60


@dataclass(frozen=True)
class Family:
    name: str
    power: float

    @classmethod
    def named(cls, name: str, tweedie_power: float = 1.5) -> Self:
        if name != "tweedie" and name not in _POWERS:
            raise InputError(f"The family {name!r} is unknown. Use poisson, gamma, tweedie or bernoulli.")
        if name == "tweedie" and not 1 < tweedie_power < 2:
            raise InputError("The Tweedie power must lie between 1 and 2.")
        return cls(name, _POWERS.get(name, tweedie_power))

    @property
    def is_binary(self) -> bool:
        return self.name == "bernoulli"

    @property
    def has_amounts(self) -> bool:
        return self.power > 1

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
        for _ in range(_NEWTON_STEPS if self.is_binary else 0):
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
