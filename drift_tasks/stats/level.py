"""The overall A/E, in one window and pooled over several periods, and the correction that would balance the book."""

from collections.abc import Sequence
from math import hypot, log, sqrt
from typing import Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.large_losses import unseen_tail
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import Z_95, two_sided

LEAST_SE, LARGEST_SE = 1e-9, 100  # These bound the standard error of log A/E, so a z and an interval stay finite.
_NEAR_BALANCE = 1e-6  # a smaller change of intercept is rounding

_TRIMMED_SHARE = 0.02  # Without this share of the largest losses, even a heavy tail has a nearly normal total.
# `unseen_tail` is the expected cost of rare large losses that did not occur. It is estimated from the largest that
# did, so it is lowest in just those windows that seem cheap for lack of one. It is therefore tripled.
_UNSEEN_ALLOWANCE = 3
# Losses other than the largest 2% are clearly cheaper after a fall of this many standard errors (1 in 200 by chance).
CLEARLY_CHEAPER = 2.6


class Level(Frozen):
    """The interval (95%) and the test are None for a window with no outcomes."""

    actual: float
    expected: float
    exposure: float
    ratio: float
    low: float | None = None
    high: float | None = None
    se: float | None = None  # the standard error of log A/E
    z: float | None = None
    p: float | None = None
    dispersion: float | None = None

    @property
    def variance(self) -> float:
        """The variance of `actual` that `se` implies."""
        return ((self.se or 0) * self.actual) ** 2


class Correction(Frozen):
    factor: float  # multiplies the predicted rates
    low: float
    high: float
    intercept_change: float  # on the log scale, or the logit scale for a 0/1 outcome
    odds_factor: float | None = None  # what to apply for a 0/1 outcome, since it keeps probabilities under 1
    odds_low: float | None = None
    odds_high: float | None = None

    @property
    def to_apply(self) -> float:
        return self.odds_factor or self.factor

    @property
    def interval_to_apply(self) -> tuple[float, float]:
        return self.odds_low or self.low, self.odds_high or self.high


def level(sample: Sample, *, expected_se: float = 0.0) -> Level:
    """A/E = Σ actual / Σ expected. `expected_se` is the relative error of expected, from claims development.

    se of ln A/E = sqrt(Var(Σ actual) / (Σ actual)² + expected_se²). For counts that variance is the model's times the
    dispersion (McCullagh and Nelder 1989). For amounts it is the policies' own, plus the square of the `unseen_tail`.

    >>> level(Sample.of([3, 0, 1], [0.5, 0.5, 1.0], exposure=[2, 2, 3])).ratio
    0.8
    """
    expected = float(sample.expected.sum())
    ratio = sample.total / expected
    totals = Level(actual=sample.total, expected=expected, exposure=sample.total_exposure, ratio=ratio)
    if not sample.is_measurable:
        return totals
    if sample.family.has_amounts:
        variance = sample.variance_of(sample.actual - sample.balanced) + unseen_tail(sample) ** 2
    else:
        variance = sample.dispersion * sample.model_variance().sum()
    se = min(max(float(np.hypot(np.sqrt(variance) / sample.total, expected_se)), LEAST_SE), LARGEST_SE)
    z, margin = float(np.log(ratio)) / se, float(np.exp(Z_95 * se))
    test = {"se": se, "z": z, "p": two_sided(z), "dispersion": sample.dispersion}
    return totals.model_copy(update={"low": ratio / margin, "high": ratio * margin, **test})


def correction(sample: Sample, ae: Level) -> Correction | None:
    """The factor is the A/E. For a 0/1 outcome, the odds factor is exp of the change of intercept that balances.

    >>> sample = Sample.of([40], [0.25], exposure=[100], family="bernoulli")
    >>> found = correction(sample, level(sample))
    >>> round(found.factor, 3), round(found.odds_factor, 3)
    (1.6, 2.0)
    """
    if ae.low is None or ae.high is None or ae.se is None:
        return None
    odds = {}
    if sample.family.is_binary:
        margin = min(Z_95 * ae.se * sample.total / sample.model_variance().sum(), LARGEST_SE)
        bounds = np.exp(sample.shift + np.array([0, -margin, margin]))
        odds = dict(zip(("odds_factor", "odds_low", "odds_high"), bounds, strict=True))
    return Correction(factor=ae.ratio, low=ae.low, high=ae.high, intercept_change=sample.shift, **odds)


def odds_for(factor: float, ae: Level, shift: float) -> float:
    """The odds factor that multiplies the expected outcomes by `factor`, in a window that `shift` brings to its A/E.

    A book responds to a change of odds like one risk with some probability q: factor = odds / (1 − q + q × odds). The
    window's own A/E and shift give q. If they are too near balance for that, its mean probability is used.

    >>> round(odds_for(2, Level(actual=20, expected=20, exposure=100, ratio=1), 0), 3)
    2.667
    """
    q = ae.expected / ae.exposure
    if abs(shift) > _NEAR_BALANCE:
        q = (np.exp(shift) / ae.ratio - 1) / np.expm1(shift)
    return float(factor * (1 - q) / max(1 - q * factor, _NEAR_BALANCE))


class LevelTotals(Frozen):
    """One period's part in a pooled A/E, in the outcome's own units."""

    period: Period | None
    actual: float
    expected: float
    variance: float  # the variance of `actual`
    expected_se: float = 0.0  # the relative error of `expected` from the development pattern, which periods share
    one_policy_over: float = 0.0  # the largest policy's actual − rebalanced expected, less the second largest
    one_policy_under: float = 0.0
    unseen: float = 0.0  # the expected cost of rare large losses that did not occur in the period
    trimmed: float = 0.0  # for amounts, the total without the largest losses
    trimmed_variance: float = 0.0
    # `expected` is on-levelled for the recorded rate changes. Each of the next two is None if it equals `expected`.
    base: float | None = None  # the expected total without any recorded rate change
    charged: float | None = None  # the expected total on the predictions as they were stored
    response: float = 1.0  # d log(expected) / d log(a rate change's factor); 1 unless the factor multiplies odds

    @property
    def base_expected(self) -> float:
        return self.expected if self.base is None else self.base

    @property
    def charged_expected(self) -> float:
        return self.expected if self.charged is None else self.charged

    def against(self, expected: float) -> Self:
        """The same outcomes, with another expected total."""
        return self.model_copy(update={"expected": expected})


def level_totals(sample: Sample, period: Period | None, expected_se: float = 0.0) -> LevelTotals:
    """What `level` finds, as totals that add across periods.

    >>> totals = level_totals(Sample.of([0, 1, 1, 6], [2, 2, 2, 2]), period=None)
    >>> totals.actual, totals.expected, totals.one_policy_over
    (8.0, 8.0, 5.0)
    """
    own = level(sample)
    errors = sample.by_policy(sample.actual - sample.expected * own.ratio)
    over = under = 0.0
    if len(errors) > 2:
        lowest, second = np.partition(errors, 1)[:2]
        next_highest, highest = np.partition(errors, -2)[-2:]
        over, under = highest - next_highest, second - lowest
    trimmed, trimmed_variance = _trimmed(sample) if sample.family.has_amounts else (0.0, 0.0)
    return LevelTotals(
        period=period,
        trimmed=trimmed,
        trimmed_variance=trimmed_variance,
        actual=own.actual,
        expected=own.expected,
        variance=own.variance,
        expected_se=expected_se,
        one_policy_over=over,
        one_policy_under=under,
        unseen=unseen_tail(sample) if sample.family.has_amounts else 0.0,
    )


def _trimmed(sample: Sample) -> tuple[float, float]:
    """The total without the largest losses, and its variance, estimated by capping those losses instead."""
    losses = sample.losses()
    if not len(losses):
        return 0.0, 0.0
    dropped = _TRIMMED_SHARE * len(losses)
    cap = losses[-1 - int(dropped)]
    capped, expected = np.minimum(sample.by_policy(sample.actual), cap), sample.by_policy(sample.expected)
    return capped.sum() - dropped * cap, np.square(capped - expected * capped.sum() / expected.sum()).sum()


def pooled(periods: Sequence[LevelTotals]) -> Estimate:
    """log(Σ actual / Σ expected). Sampling errors are independent between periods; development errors are shared.

    >>> quarter = LevelTotals(period=None, actual=100, expected=100, variance=100)
    >>> pooled([quarter] * 4)
    Estimate(value=0.0, se=0.05)
    """
    actual, expected = sum(each.actual for each in periods), sum(each.expected for each in periods)
    if actual <= 0:
        return Estimate(0.0, np.inf)
    shared = sum(each.expected * each.expected_se for each in periods) / expected
    own = sqrt(sum(each.variance for each in periods)) / actual
    return Estimate(log(actual / expected), max(hypot(own, shared), LEAST_SE))


def one_policy(periods: Sequence[LevelTotals]) -> tuple[float, float]:
    """How much of a high log A/E, and of a low one, is explained by one policy in each period.

    They are −ln(1 − Σ over / Σ actual) and ln(1 + Σ under / Σ actual).

    >>> quarter = LevelTotals(period=None, actual=100, expected=90, variance=100, one_policy_over=10)
    >>> [round(part, 3) for part in one_policy([quarter])]
    [0.105, 0.0]
    """
    actual = sum(each.actual for each in periods) or 1
    over, under = sum(each.one_policy_over for each in periods), sum(each.one_policy_under for each in periods)
    return -log(max(1 - over / actual, 1e-9)), log(1 + under / actual)


def unseen_losses(before: Sequence[LevelTotals], periods: Sequence[LevelTotals]) -> float:
    """How much of a low log A/E may be only the lack of a rare, huge loss.

    With a heavy tail most windows run below their mean. The answer is 0 where the ordinary losses have also become
    clearly cheaper than `before`, since a lack of large losses cannot explain that. Otherwise it is

    ln(1 + 3 sqrt(Σ unseen²) / Σ actual), with each period's `unseen_tail`

    >>> quarter = LevelTotals(period=None, actual=900, expected=1000, variance=2500, unseen=30)
    >>> round(unseen_losses([], [quarter]), 3)
    0.095
    """
    unseen = hypot(*(each.unseen for each in periods))
    if not unseen:
        return 0.0
    fall = ordinary_fall(before, periods)
    if fall.value > CLEARLY_CHEAPER * fall.se:
        return 0.0
    return log(1 + _UNSEEN_ALLOWANCE * unseen / sum(each.actual for each in periods))


def ordinary_fall(before: Sequence[LevelTotals], periods: Sequence[LevelTotals]) -> Estimate:
    """How far the log A/E of all but the largest losses has fallen."""

    def ordinary(some: Sequence[LevelTotals]) -> Estimate:
        return pooled(
            [each.model_copy(update={"actual": each.trimmed, "variance": each.trimmed_variance}) for each in some]
        )

    return ordinary(before) - ordinary(periods)
