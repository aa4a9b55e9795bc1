"""The Gini of a ranking, and the two tests of whether it has changed.

The textbook test is that of Brauer, Menzel and Wüthrich, arXiv:2510.04556.
"""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.bootstrap import bootstrap_variance
from drift_tasks.stats.lorenz import area_gini, share_below
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import lower_tail, two_sided

_CURVE_POINTS, _CURVE_STEPS = 51, 5000
_NO_RANKING = 1e-9


class Ranking(Frozen):
    """How well one window's predictions rank its outcomes, and how well they would if they were right."""

    gini: float
    se: float
    expected: float
    ratio: float | None  # gini / expected; None if the predictions are all the same
    ratio_se: float | None


class AdjustedGini(Frozen):
    benchmark: float  # the monitor's Gini, had the model ranked as well as it did in the reference
    change: float
    se: float
    z: float
    p: float  # one-sided, for a fall


class GiniTest(Frozen):
    reference: float
    monitor: float
    reference_normalised: float | None
    monitor_normalised: float | None
    z: float | None
    p: float | None
    se: float | None  # of the difference, by bootstrap
    closed_form_se: float  # stands in for `se` when there are no resamples
    resamples: int
    reference_lorenz: list[float]  # the share of actual at evenly spaced shares of exposure, 0 to 1
    monitor_lorenz: list[float]


def gini(sample: Sample) -> float:
    """1 − 2 × the area under the share of actual against that of exposure, in rising order of prediction.

    >>> gini(Sample.of([2, 0, 1, 0, 1], [3, 3, 2, 1, 1], exposure=[1, 0.5, 1, 1, 0.5]))
    0.15625
    """
    return area_gini(sample.by_tie(sample.actual), share_below(sample.by_tie(sample.exposure)))


def normalised_gini(sample: Sample) -> float | None:
    """The Gini over that of the order by observed rate: 2 AUC − 1 for 0/1 outcomes. None if all rates are equal.

    >>> round(normalised_gini(Sample.of([2, 0, 1, 0, 1], [3, 3, 2, 1, 1], exposure=[1, 0.5, 1, 1, 0.5])), 6)
    0.333333
    """
    actual, exposure = sample.actual[sample.claim_rows], sample.exposure[sample.claim_rows]
    order = np.argsort(actual / exposure)
    claim_free = sample.total_exposure - exposure.sum()
    best = area_gini(np.append(0, actual[order]), share_below(np.append(claim_free, exposure[order])))
    return gini(sample) / best if best > _NO_RANKING else None


def ranking(sample: Sample) -> Ranking:
    """The Gini beside its value with actual replaced by the rebalanced expected. Variances are in closed form."""
    below = share_below(sample.by_tie(sample.exposure))
    observed, influence = _gini_and_influence(sample, sample.actual, below)
    expected, expected_influence = _gini_and_influence(sample, sample.balanced, below)
    se = np.sqrt(sample.variance_of(influence))
    if expected < _NO_RANKING:
        return Ranking(gini=observed, se=se, expected=expected, ratio=None, ratio_se=None)
    ratio = observed / expected
    variance = sample.variance_of(influence - ratio * expected_influence)
    if not sample.family.has_amounts:
        # A few large cells show too little of their own noise, and counts vary at least as much as the model says.
        per_claim = (below - (1 + observed) / 2) * (2 / sample.total)
        variance = max(variance, np.einsum("i,i,i", per_claim, per_claim, sample.by_tie(sample.model_variance())))
    ratio_se = np.sqrt(variance) / expected
    return Ranking(gini=observed, se=se, expected=expected, ratio=ratio, ratio_se=ratio_se)


def adjusted_gini_test(reference: Ranking, monitor: Ranking) -> AdjustedGini | None:
    """Compares G_monitor with E_monitor × G_reference / E_reference, so that a narrower book is no decay."""
    if reference.ratio is None or monitor.ratio is None:
        return None
    benchmark = monitor.expected * reference.ratio
    se = monitor.expected * np.hypot(reference.ratio_se or 0, monitor.ratio_se or 0)
    change = monitor.gini - benchmark
    z = change / se if se > _NO_RANKING else 0.0
    return AdjustedGini(benchmark=benchmark, change=change, se=se, z=z, p=lower_tail(z))


def gini_test(
    reference: Sample,
    monitor: Sample,
    *,
    resamples: int = 200,
    seed: int = 0,
    rankings: tuple[Ranking, Ranking] | None = None,
) -> GiniTest:
    """z = (G_monitor − G_reference) / sqrt(Var_reference + Var_monitor), with a two-sided p."""
    before, after = rankings or (ranking(reference), ranking(monitor))
    closed_form_se, se = float(np.hypot(before.se, after.se)), None
    if resamples:
        samples = enumerate((reference, monitor))
        se = np.sqrt(sum(bootstrap_variance(sample, resamples, (seed, stream)) for stream, sample in samples))
    spread = closed_form_se if se is None else se
    z = (after.gini - before.gini) / spread if spread > _NO_RANKING else None
    return GiniTest(
        reference=before.gini,
        monitor=after.gini,
        reference_normalised=normalised_gini(reference),
        monitor_normalised=normalised_gini(monitor),
        z=z,
        p=None if z is None else two_sided(z),
        se=se,
        closed_form_se=closed_form_se,
        resamples=resamples,
        reference_lorenz=_curve(reference),
        monitor_lorenz=_curve(monitor),
    )


def _gini_and_influence(sample: Sample, outcome: Floats, exposure_below: Floats) -> tuple[float, Floats]:
    pooled = sample.by_tie(outcome)
    value = area_gini(pooled, exposure_below)
    area = (1 + value) / 2
    influence = sample.to_rows((1 - area - share_below(pooled)) * (2 / sample.total_exposure)) * sample.exposure
    influence += sample.to_rows((exposure_below - area) * (2 / sample.total)) * outcome
    return value, influence


def _curve(sample: Sample) -> list[float]:
    ties = len(sample.distinct_rates)
    steps = sample.first_rows(np.arange(0, ties, max(ties // _CURVE_STEPS, 1)))
    exposure, actual = (np.append(0, np.add.reduceat(v, steps).cumsum()) for v in (sample.exposure, sample.actual))
    return np.interp(np.linspace(0, exposure[-1], _CURVE_POINTS), exposure, actual / actual[-1]).tolist()
