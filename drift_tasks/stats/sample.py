"""A window's rows with known outcomes, sorted once by prediction."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from drift_tasks.errors import InputError
from drift_tasks.families import Family
from drift_tasks.stats.arrays import Floats, Integers, totals_by_policy
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.hashing import Hashes, mixed
from drift_tasks.stats.policies import Policies

FEWEST_FOR_A_VARIANCE = 30  # A variance needs this many policies before it can be trusted.
MANY_POLICIES = 200  # Fewer rows may be totals by group, so a large residual is not treated as an outlier.
_LEAST_REST = 0.01  # This floors 1 − a policy's share of the outcome, so that its influence stays finite.
# A total divided by its exposure differs from the tariff's rate by rounding alone, and must still tie with it.
_TIE_TOLERANCE = 1e-12
_FINGERPRINT_BITS = 38  # The low bits of a row's sort key hold its hash. The rest hold its prediction's rank.


@dataclass(frozen=True)
class Sample:
    """`actual` is a total, `predicted` a rate per unit of `exposure`. Build one with `Sample.of`."""

    family: Distribution
    actual: Floats
    exposure: Floats
    predicted: Floats
    policy: Integers | None
    order: Integers  # each row's position in the input
    tie_starts: Integers | None  # the first row of each distinct prediction; None without ties
    has_ids: bool = False  # the data had policy ids, so rows are not group totals even if `policy` is None
    claim_count: Floats | None = None  # for burning cost by group, it bounds the claimants behind each row

    @classmethod
    def of(
        cls,
        actual: ArrayLike,
        predicted: ArrayLike,
        *,
        exposure: ArrayLike | None = None,
        family: str | Family = "poisson",
        policy: Integers | None = None,
    ) -> Self:
        """Rows with the same `policy` (a number from 0) are one policy, and count once in every variance."""
        family = Distribution.of(family)
        totals, rates = np.asarray(actual, float), np.asarray(predicted, float)
        weights = np.ones_like(rates) if exposure is None else np.asarray(exposure, float)
        _check(family, totals, weights, rates)
        order = np.argsort(rates)
        rates = rates.take(order)
        is_first = np.concatenate([[True], np.diff(rates) > _TIE_TOLERANCE * rates[1:]])
        tie_starts = None
        if not is_first.all():
            tie_starts, tie = np.flatnonzero(is_first), np.cumsum(is_first) - 1
            rates = rates[tie_starts][tie]
            # Tied rows are ordered by their content, so no sum or resample depends on the order of the input.
            key = _fingerprint(totals, weights, policy).take(order) | tie.view(np.uint64) << np.uint64(
                _FINGERPRINT_BITS
            )
            order = order.take(np.argsort(key))
        policies = None if policy is None else np.asarray(policy)[order]
        # 32 bits number the rows of the largest window, in half the memory.
        return cls(family, totals.take(order), weights.take(order), rates, policies, order.astype(np.int32), tie_starts)

    def complement(self) -> Self:
        """A Bernoulli sample with its failures as the outcome."""
        mirrored = self.of(
            self.exposure - self.actual,
            1 - self.predicted,
            exposure=self.exposure,
            family=self.family,
            policy=self.policy,
        )
        return replace(mirrored, order=self.order[mirrored.order], has_ids=self.has_ids)

    @cached_property
    def total(self) -> float:
        return float(self.actual.sum())

    @cached_property
    def total_exposure(self) -> float:
        return float(self.exposure.sum())

    @property
    def is_measurable(self) -> bool:
        """False with no outcomes at all, or nothing but successes: then there is nothing to rank or rebalance."""
        return self.total > 0 and not (self.family.is_binary and self.total >= self.total_exposure)

    @cached_property
    def claim_rows(self) -> Integers:
        return np.flatnonzero(self.actual)

    @cached_property
    def policies(self) -> Policies:
        return Policies.of(self.actual, self.exposure, self.policy, has_ids=self.has_ids, claim_count=self.claim_count)

    def losses(self) -> Floats:
        """The total amount of each policy that has one, from the smallest to the largest."""
        amounts = self.by_policy(self.actual)
        return np.sort(amounts[amounts > 0])

    @property
    def expected(self) -> Floats:
        return self.exposure * self.predicted

    @cached_property
    def shift(self) -> float:
        """The change of intercept after which the window's total expected equals its total actual."""
        if not self.is_measurable:
            raise InputError("The sample needs at least one claim, or for a 0/1 outcome one of each.")
        return float(self.family.balancing_shift(self.total, self.exposure, self.predicted))

    @cached_property
    def balanced(self) -> Floats:
        """Each row's expected outcome after the window is rebalanced."""
        return self.exposure * self.family.shifted(self.predicted, self.shift)

    def model_variance(self) -> Floats:
        """Each row's variance under the rebalanced model, up to the dispersion."""
        if self.family.power == 1 and not self.family.is_binary:
            return self.balanced
        return self.exposure * self.family.variance(self.balanced / self.exposure)

    @cached_property
    def dispersion(self) -> float:
        """The variance of the policies' outcomes over the model's variance, once the window is rebalanced."""
        residuals = self.by_policy(self.actual - self.balanced)
        return dispersion(residuals, self.model_variance().sum(), has_amounts=self.family.has_amounts)

    def variance_of(self, influence: Floats) -> float:
        """The sandwich variance of a statistic with these row influences.

        It is Σ (a policy's influence)². For amounts each is first divided by 1 − the policy's share of the outcome.

        >>> influence = np.array([1.0, -1])
        >>> [Sample.of([5, 5], [4, 6], family=name).variance_of(influence) for name in ("poisson", "gamma")]
        [2.0, 8.0]
        """
        by_policy = self.by_policy(influence)
        if self.family.has_amounts:
            # A huge claim drags the estimate towards itself and so hides its own influence. The jackknife corrects it.
            by_policy = by_policy / np.maximum(1 - self.by_policy(self.actual) / self.total, _LEAST_REST)
        return float(np.square(by_policy).sum())

    def by_policy(self, values: Floats) -> Floats:
        return totals_by_policy(values, self.policy)

    def by_tie(self, values: Floats) -> Floats:
        """Adds up the values of the rows that share a prediction. `to_rows` repeats such totals for each row."""
        return values if self.tie_starts is None else np.add.reduceat(values, self.tie_starts)

    def to_rows(self, by_tie: Floats) -> Floats:
        if self.tie_starts is None:
            return by_tie
        return np.repeat(by_tie, np.diff(self.tie_starts, append=len(self.actual)))

    def first_rows(self, ties: Integers) -> Integers:
        return ties if self.tie_starts is None else self.tie_starts[ties]

    @property
    def distinct_rates(self) -> Floats:
        return self.predicted if self.tie_starts is None else self.predicted[self.tie_starts]


def dispersion(residuals: Floats, model_variance: float, *, has_amounts: bool) -> float:
    """Σ (a policy's residual)² / the model's total variance, and at least 1 for counts.

    It is a ratio of sums, because Pearson's mean of ratios is blown up by tiny exposures.

    >>> residuals = np.tile([-2.0, 2], 20)
    >>> dispersion(residuals, 80, has_amounts=False), dispersion(residuals, 320, has_amounts=False)
    (2.0, 1.0)
    """
    observed = float(np.square(residuals).sum() / model_variance)
    if has_amounts:
        return max(observed, 1e-12)
    # With only a few large cells, real misfit would be mistaken for dispersion.
    return max(observed, 1.0) if len(residuals) >= FEWEST_FOR_A_VARIANCE else 1.0


def _check(family: Family, actual: Floats, exposure: Floats, predicted: Floats) -> None:
    if actual.ndim != 1 or not actual.size or not actual.shape == exposure.shape == predicted.shape:
        raise InputError("actual, predicted and exposure must be one-dimensional, of one length, and not empty.")
    for name, values in (("exposure", exposure), ("predicted", predicted)):
        if not 0 < values.min() <= values.max() < np.inf:
            raise InputError(f"{name} must be finite and above zero.")
    if not 0 <= actual.min() <= actual.max() < np.inf or (family.per_claim and actual.min() == 0):
        raise InputError("actual must be finite and not negative, and above zero for a severity.")
    if family.is_binary and (predicted.max() >= 1 or (actual > exposure).any()):
        raise InputError("For a 0/1 outcome, predicted must be below 1 and actual must not exceed exposure.")


def _fingerprint(actual: Floats, exposure: Floats, policy: Integers | None) -> Hashes:
    columns = (actual, exposure) if policy is None else (actual, exposure, np.asarray(policy))
    return mixed(*columns, seed=0) >> np.uint64(64 - _FINGERPRINT_BITS)
