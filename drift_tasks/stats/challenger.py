"""Whether a challenger predicts better than the champion: paired tests on the same rows, pooled over periods."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats, Integers, totals_by_policy
from drift_tasks.stats.distribution import Distribution, is_the_commoner
from drift_tasks.stats.gini import gini_influence
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE, Sample
from drift_tasks.stats.tails import Z_95, two_sided

_OUTLIERS = 5  # At most this many outlying policies are capped, which is few enough to bias neither model.
_HEADROOM = 2  # The cap is this multiple of the next largest policy, which ordinary claim counts stay below.

Winner = Literal["champion", "challenger"]

SAME_PRICES = 0.001  # If prices typically differ by less than this share, the two models count as the same.


@dataclass(frozen=True)
class Rivals:
    """The outcomes and both models' predictions, unsorted. `champion` and `challenger` are rates per exposure.

    On 100 years' exposure, rates of 0.09 and 0.11 expect 10 claims on average. Their `distance` is 100 × 0.02² / 0.1:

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

    @property
    def policy_shares(self) -> Floats:
        """Each row's fraction of a policy."""
        return self.policies.claimant_shares(self.exposure)

    def rebalanced(self) -> Self:
        """Refits each model's intercept to minimise its deviance, and caps outlying policies.

        Two kinds are capped: those with a huge outcome, which would distort both levels, and those that the two models
        price so differently that they alone would decide the test.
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
        """The deviance between each row's two rates, about exposure × their difference² / V(`middle`)."""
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
        """Σ exposure × rate² / V(rate). Prices off by a share e add about e² times this to the deviance."""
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
        """Each policy's actual / (expected + the median claimant's actual), with the GLM's score weights."""
        weight = self.family.score_weight(self.middle)
        actual, expected = (self.by_policy(weight * values) for values in (self.actual, self.exposure * self.middle))
        return actual / (expected + np.median(actual[actual > 0]))

    def _less(self, part: Floats, sizes: Floats) -> Self:
        """Caps policies whose `sizes` are far beyond the others', by scaling down that `part` of their outcomes."""
        if np.count_nonzero(sizes) <= _OUTLIERS:
            return self
        limit = _HEADROOM * np.partition(sizes, -_OUTLIERS - 1)[-_OUTLIERS - 1]
        cut = np.where(self.by_policy(part) > 0, 1 - limit / np.maximum(sizes, limit), 0)
        if not cut.any():
            return self
        actual = self.actual - part * (cut if self.policy is None else cut[self.policy])
        return replace(self, actual=actual, capped=True).at_best_levels()


class Duel(Frozen):
    """One period's comparison of the models. The figures add across periods; positive gains favour the challenger."""

    challenger: str  # the challenger's column; only periods with the same challenger are pooled
    claimants: int  # the number of policies with an outcome; for a 0/1 outcome, with the rarer of the two
    scale: float  # prices that are off by a share e add about e² × scale to the deviance
    moved: float  # scale × the mean square of the moves in price
    saved: float  # the champion's deviance less the challenger's
    saved_variance: float
    gini_gained: float  # the challenger's Gini less the champion's, times `scale` so that it adds across periods
    gini_variance: float
    is_plausible: bool = True  # both models' A/E lie within the limits that the monitored model is held to


class Difference(Frozen):
    """The challenger's advantage, with its 95% interval and a two-sided p."""

    size: float
    low: float
    high: float
    z: float
    p: float


class Ruling(Frozen):
    winner: Winner | None
    undecided: Literal["too_close", "too_few", "same_prices", "implausible"] | None
    periods: int
    alpha: float  # the significance level of this review, which p must be under
    deviance: Difference  # as a typical mispricing: 0.12 if the challenger removes 12%, −0.12 if it adds that
    gini: Difference


def duel(rivals: Rivals, challenger: str, scale: float | None = None) -> Duel:
    """The paired test of Diebold and Mariano (1995) on rebalanced `rivals`, with each policy as one observation.

    With d a policy's deviance under the champion less that under the challenger, and w its exposure, Σ d has the
    variance Σ (d − w Σd / Σw)². It is held to at least what the family implies, since two models that differ on a few
    policies with no claims would otherwise seem to differ for certain.

    With `scale`, the figures are rescaled to it, which leaves each z unchanged. The rivals' own scale comes from capped
    outcomes, so beside the published totals it would reveal the capped amounts.

    Eighty policies are priced alike, though half claim at 0.75 and half at 1.25, as the challenger says:

    >>> actual, challenger = np.repeat([0.0, 1, 1, 2], [10, 30, 30, 10]), np.repeat([0.75, 1.25], 40)
    >>> rivals = Rivals(Distribution.of("poisson"), actual, np.ones(80), np.ones(80), challenger)
    >>> round(duel(rivals, "new").saved, 1)  # 2 (30 ln 0.75 + 50 ln 1.25)
    5.1
    """
    saved, exposure = rivals.by_policy(rivals.saved), rivals.by_policy(rivals.exposure)
    observed = np.square(saved - exposure * saved.sum() / exposure.sum()).sum()
    before, old_influence = gini_influence(rivals.sample(rivals.champion))
    after, new_influence = gini_influence(rivals.sample(rivals.challenger))
    claimants = np.count_nonzero(rivals.by_policy(rivals.actual))
    if rivals.family.is_binary:
        claimants = min(claimants, np.count_nonzero(rivals.by_policy(rivals.exposure - rivals.actual)))
    scale = scale or rivals.scale
    by = scale / rivals.scale
    return Duel(
        challenger=challenger,
        claimants=claimants,
        scale=scale,
        moved=by * rivals.distance.sum(),
        saved=by * saved.sum(),
        saved_variance=by**2 * max(observed, rivals.least_variance.sum()),
        gini_gained=scale * (after - before),
        gini_variance=scale**2 * np.square(rivals.by_policy(new_influence - old_influence)).sum(),
    )


def ruling(duels: Sequence[Duel], alpha: float = 0.05) -> Ruling:
    """Pools the periods so far, and names a winner if the difference in deviance is significant.

    The n-th review tests at alpha / (n (n + 1)). These levels add up to alpha, so one of two equal models wins with
    at most that chance, however long they are watched.

    >>> actual, challenger = np.repeat([0.0, 1, 1, 2], [10, 30, 30, 10]), np.repeat([0.75, 1.25], 40)
    >>> quarter = duel(Rivals(Distribution.of("poisson"), actual, np.ones(80), np.ones(80), challenger), "new")
    >>> ruling([quarter]).undecided, ruling([quarter] * 12).winner
    ('too_close', 'challenger')
    """

    def total(figure: str) -> float:
        return sum(getattr(each, figure) for each in duels)

    def difference(figure: str, variance: str) -> Difference:
        size, se = (0, 0) if same_prices else (total(figure) / scale, np.sqrt(total(variance)) / scale)
        z = size / se if se > 0 else 0.0
        return Difference(size=size, low=size - Z_95 * se, high=size + Z_95 * se, z=z, p=two_sided(z))

    reviews, scale = len(duels), total("scale")
    allowed = alpha / (reviews * (reviews + 1))
    same_prices, is_enough = total("moved") < scale * SAME_PRICES**2, total("claimants") >= FEWEST_FOR_A_VARIANCE
    saved = difference("saved", "saved_variance")
    reasons = {  # in order of precedence
        "implausible": is_enough and not duels[-1].is_plausible,
        "same_prices": same_prices,
        "too_few": not is_enough,
        "too_close": saved.p >= allowed,
    }
    undecided = next((reason for reason, holds in reasons.items() if holds), None)
    return Ruling(
        winner=None if undecided else "challenger" if saved.z > 0 else "champion",
        undecided=undecided,
        periods=reviews,
        alpha=allowed,
        deviance=saved.model_copy(update={end: _signed_root(getattr(saved, end)) for end in ("size", "low", "high")}),
        gini=difference("gini_gained", "gini_variance"),
    )


def _signed_root(value: float) -> float:
    return float(np.sign(value) * np.sqrt(abs(value)))
