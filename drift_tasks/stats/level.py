"""The overall A/E, and the correction that would balance the book."""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.large_losses import unseen_tail
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import Z_95, two_sided

LEAST_SE, LARGEST_SE = 1e-9, 100  # on the log scale: they keep a z and an interval finite
_NEAR_BALANCE = 1e-6  # a smaller change of intercept is rounding


class Level(Frozen):
    """The interval (95%) and the test are None for a window with no outcomes."""

    actual: float
    expected: float
    exposure: float
    ratio: float
    low: float | None = None
    high: float | None = None
    se: float | None = None  # of log A/E
    z: float | None = None
    p: float | None = None
    dispersion: float | None = None

    @property
    def variance(self) -> float:
        """The variance of `actual` that `se` implies."""
        return ((self.se or 0) * self.actual) ** 2


class Correction(Frozen):
    factor: float  # on the predicted rates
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
    """A/E = Σ actual / Σ expected. `expected_se` is the relative error of the expected side, as from a pattern.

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
