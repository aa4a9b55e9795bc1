"""Whether a challenger predicts better than the champion: paired tests on the same rows, pooled over periods."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.gini import gini_influence
from drift_tasks.stats.rivals import Rivals
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE
from drift_tasks.stats.tails import Z_95, two_sided

Winner = Literal["champion", "challenger"]

SAME_PRICES = 0.001  # a typical move below this is rounding, and not another model


class Duel(Frozen):
    """One period's evidence. Every figure adds across periods, and a positive one favours the challenger."""

    challenger: str  # its column: evidence on another challenger is not pooled
    claimants: int  # policies with the outcome; for a 0/1 outcome, with the rarer one
    scale: float  # the deviance that a typical mispricing of 100% costs
    moved: float  # scale × the mean square of the moves in price
    saved: float  # deviance
    saved_variance: float
    gini_gained: float  # × scale
    gini_variance: float
    is_plausible: bool = True  # both models' A/E lie within the limits that the monitored model is held to

    def on_the_scale(self, scale: float) -> Self:
        """The same evidence on another `scale`, since the capped one would reveal what was cut from a few policies."""
        by = scale / self.scale
        totals = {name: by * getattr(self, name) for name in ("scale", "moved", "saved", "gini_gained")}
        variances = {name: by**2 * getattr(self, name) for name in ("saved_variance", "gini_variance")}
        return self.model_copy(update=totals | variances)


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
    alpha: float  # what p had to be under, at this review
    deviance: Difference  # as a typical mispricing: 0.12 if the challenger removes 12%, −0.12 if it adds that
    gini: Difference


def duel(rivals: Rivals, challenger: str) -> Duel:
    """The paired test of Diebold and Mariano (1995) on rebalanced `rivals`, with each policy as one observation.

    With d a policy's deviance under the champion less that under the challenger, and w its exposure, Σ d has the
    variance Σ (d − w Σd / Σw)². It is held to at least what the family implies, since two models that differ on a few
    policies with no claims would otherwise seem to differ for certain.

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
    scale = rivals.scale
    return Duel(
        challenger=challenger,
        claimants=claimants,
        scale=scale,
        moved=rivals.distance.sum(),
        saved=saved.sum(),
        saved_variance=max(observed, rivals.least_variance.sum()),
        gini_gained=scale * (after - before),
        gini_variance=scale**2 * np.square(rivals.by_policy(new_influence - old_influence)).sum(),
    )


def ruling(duels: Sequence[Duel], alpha: float = 0.05) -> Ruling:
    """The answer from the periods so far. The deviance decides.

    The n-th review may spend alpha / (n (n + 1)). These add up to alpha, so two equally good models are told apart with
    at most that chance, however long they are watched.

    >>> actual, challenger = np.repeat([0.0, 1, 1, 2], [10, 30, 30, 10]), np.repeat([0.75, 1.25], 40)
    >>> quarter = duel(Rivals(Distribution.of("poisson"), actual, np.ones(80), np.ones(80), challenger), "new")
    >>> ruling([quarter]).undecided, ruling([quarter] * 12).winner
    ('too_close', 'challenger')
    """

    def total(figure: str) -> float:
        return sum(getattr(each, figure) for each in duels)

    reviews, scale = len(duels), total("scale")
    allowed = alpha / (reviews * (reviews + 1))
    same_prices = total("moved") < scale * SAME_PRICES**2
    saved = _NO_DIFFERENCE if same_prices else _difference(total("saved"), total("saved_variance"), scale)
    gini = _NO_DIFFERENCE if same_prices else _difference(total("gini_gained"), total("gini_variance"), scale)
    as_mispricing = {end: _signed_root(getattr(saved, end)) for end in ("size", "low", "high")}
    figures = {"periods": reviews, "alpha": allowed, "deviance": saved.model_copy(update=as_mispricing), "gini": gini}
    is_enough = total("claimants") >= FEWEST_FOR_A_VARIANCE
    if is_enough and not duels[-1].is_plausible:
        return Ruling(winner=None, undecided="implausible", **figures)
    if same_prices:
        return Ruling(winner=None, undecided="same_prices", **figures)
    if not is_enough:
        return Ruling(winner=None, undecided="too_few", **figures)
    if saved.p >= allowed:
        return Ruling(winner=None, undecided="too_close", **figures)
    return Ruling(winner="challenger" if saved.z > 0 else "champion", undecided=None, **figures)


_NO_DIFFERENCE = Difference(size=0, low=0, high=0, z=0, p=1)


def _difference(total: float, variance: float, scale: float) -> Difference:
    size, se = total / scale, np.sqrt(variance) / scale
    z = size / se if se > 0 else 0.0
    return Difference(size=size, low=size - Z_95 * se, high=size + Z_95 * se, z=z, p=two_sided(z))


def _signed_root(value: float) -> float:
    return float(np.sign(value) * np.sqrt(abs(value)))
