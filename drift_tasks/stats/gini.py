"""The Gini of a ranking, its Lorenz curve, and the two tests of whether it has changed.

The curve is the share of actual against that of exposure, in rising order of prediction. `gini_test` is adapted
from Brauer, Menzel and Wüthrich, arXiv:2510.04556, whose version 1 tests the normalised Gini against the reference's
standard error alone. `adjusted_gini_test`, which allows for the mix of business, is this project's own.
"""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.fast import Resampler
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import lower_tail, two_sided

_NO_RANKING = 1e-9  # a Gini, or its error, that is zero but for rounding

_POINTS = 51  # The Lorenz curve has a point at every 2% of exposure.
_STEPS = 5000  # The Lorenz curve is interpolated from about this many steps, far more than a chart can show.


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
    se: float | None  # the bootstrap standard error of monitor − reference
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
    """The Gini over the best possible Gini, or 2 AUC − 1 for 0/1 outcomes. None if all observed rates are equal.

    >>> round(normalised_gini(Sample.of([2, 0, 1, 0, 1], [3, 3, 2, 1, 1], exposure=[1, 0.5, 1, 1, 0.5])), 6)
    0.333333
    """
    actual, exposure = sample.actual[sample.claim_rows], sample.exposure[sample.claim_rows]
    order = np.argsort(actual / exposure)
    claim_free = sample.total_exposure - exposure.sum()
    best = area_gini(np.append(0, actual[order]), share_below(np.append(claim_free, exposure[order])))
    return gini(sample) / best if best > _NO_RANKING else None


def ranking(sample: Sample) -> Ranking:
    """The observed Gini G, and the Gini E that would result if actual equalled expected, scaled to the same total.

    Var G = Σ (a policy's influence on G)². By the delta method, a policy's influence on G / E is
    (its influence on G − G / E × its influence on E) / E.

    >>> found = ranking(Sample.of([10, 30], [0.1, 0.2], exposure=[100, 100]))
    >>> round(found.gini, 3), round(found.expected, 3), round(found.ratio, 3)
    (0.25, 0.167, 1.5)
    """
    below = share_below(sample.by_tie(sample.exposure))
    observed, influence = _gini_and_influence(sample, sample.actual, below)
    expected, expected_influence = _gini_and_influence(sample, sample.balanced, below)
    se = np.sqrt(sample.variance_of(influence))
    if expected < _NO_RANKING:
        return Ranking(gini=observed, se=se, expected=expected, ratio=None, ratio_se=None)
    ratio = observed / expected
    variance = sample.variance_of(influence - ratio * expected_influence)
    if not sample.family.has_amounts:
        # A few rows of grouped data understate the variance, so it is floored at the variance that the model implies.
        influence_of_a_claim = (below - (1 + observed) / 2) * (2 / sample.total)
        modelled = np.einsum("i,i", np.square(influence_of_a_claim), sample.by_tie(sample.model_variance()))
        variance = max(variance, modelled)
    ratio_se = np.sqrt(variance) / expected
    return Ranking(gini=observed, se=se, expected=expected, ratio=ratio, ratio_se=ratio_se)


def adjusted_gini_test(reference: Ranking, monitor: Ranking) -> AdjustedGini | None:
    """z = (G_monitor − E_monitor × G_reference / E_reference) / se, so that a narrower book is not read as decay.

    se = E_monitor × sqrt(Var(G / E)_reference + Var(G / E)_monitor). None if either window has one prediction only.

    >>> wide = Ranking(gini=0.3, se=0.01, expected=0.3, ratio=1, ratio_se=0.03)
    >>> narrow = Ranking(gini=0.18, se=0.01, expected=0.2, ratio=0.9, ratio_se=0.04)
    >>> test = adjusted_gini_test(wide, narrow)
    >>> test.benchmark, round(test.se, 3), round(test.z, 3)
    (0.2, 0.01, -2.0)
    """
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
    """z = (G_monitor − G_reference) / sqrt(Var_reference + Var_monitor), with a two-sided p.

    The variances come from the bootstrap or, with no resamples, from `ranking`.

    >>> rates = np.arange(1, 401)
    >>> test = gini_test(Sample.of(rates > 200, rates), Sample.of(rates > 100, rates), resamples=0)
    >>> round(test.reference, 2), round(test.monitor, 2), test.p < 0.001
    (0.5, 0.25, True)
    """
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
        reference_lorenz=lorenz_curve(reference),
        monitor_lorenz=lorenz_curve(monitor),
    )


def gini_influence(sample: Sample) -> tuple[float, Floats]:
    """The Gini, and each row's influence on it in the order of the input, so that two models' can be paired.

    With shares of actual of ¼ and ¾, the Gini is ¼. The formula is `_gini_and_influence`'s.

    >>> value, influence = gini_influence(Sample.of([1, 3], [0.1, 0.2]))
    >>> value, influence.tolist()
    (0.25, [0.0625, -0.0625])
    """
    value, influence = _gini_and_influence(sample, sample.actual, share_below(sample.by_tie(sample.exposure)))
    unsorted = np.empty(len(influence))
    unsorted[sample.order] = influence
    return value, unsorted


def _gini_and_influence(sample: Sample, outcome: Floats, exposure_below: Floats) -> tuple[float, Floats]:
    """Row i's influence is 2 [(yᵢ / Σy)(F_w,i − A) + (wᵢ / Σw)(1 − F_y,i − A)], with A = (1 + G) / 2.

    y is the outcome, w the exposure, and F the `share_below` of each at the row's prediction.
    """
    pooled = sample.by_tie(outcome)
    value = area_gini(pooled, exposure_below)
    area = (1 + value) / 2
    influence = sample.to_rows((1 - area - share_below(pooled)) * (2 / sample.total_exposure)) * sample.exposure
    influence += sample.to_rows((exposure_below - area) * (2 / sample.total)) * outcome
    return value, influence


def share_below(values: Floats) -> Floats:
    """The cumulative share at the middle of each group: Fᵢ = (v₁ + … + vᵢ₋₁ + vᵢ / 2) / Σ v.

    >>> share_below(np.array([2.0, 1, 1]))
    array([0.25 , 0.625, 0.875])
    """
    running = np.cumsum(values)
    total = running[-1]
    running -= values / 2
    running /= total
    return running


def area_gini(actual: Floats, exposure_below: Floats) -> float:
    """G = 2 Σ yᵢ Fᵢ / Σ y − 1 for groups already in order, with y their actual and F the `share_below` of exposure.

    That is 1 − 2 × the area under the curve, by trapezia. It is 0 where there are no outcomes.

    >>> area_gini(np.array([1.0, 3]), share_below(np.array([1.0, 1])))
    0.25
    """
    total = actual.sum()
    return float(2 * np.einsum("i,i", actual, exposure_below) / total - 1) if total else 0.0


def lorenz_curve(sample: Sample) -> list[float]:
    """The share of actual at evenly spaced shares of exposure, from 0 to 1. It is straight over equal predictions.

    For privacy, it also skips any point that would isolate only a few policies, or the claim amounts of only a few.

    >>> curve = lorenz_curve(Sample.of([10, 30], [0.1, 0.2], exposure=[100, 100]))
    >>> curve[0], curve[25], curve[50]
    (0.0, 0.25, 1.0)
    """
    ties = len(sample.distinct_rates)
    steps = sample.first_rows(np.arange(0, ties, max(ties // _STEPS, 1)))
    exposure, actual = (np.append(0, np.add.reduceat(v, steps).cumsum()) for v in (sample.exposure, sample.actual))
    points = np.linspace(0, exposure[-1], _POINTS)
    kept = points[_far_enough_apart(sample, points)]
    return np.interp(points, kept, np.interp(kept, exposure, actual / actual[-1])).tolist()


def _far_enough_apart(sample: Sample, points: Floats) -> list[int]:
    """The positions of the points to draw: both ends, and each inner point with enough policies on either side."""
    policies, last = sample.policies, len(points) - 1
    running = np.cumsum(sample.exposure)
    # The interval between two points holds every row that overlaps it.
    first_row = np.searchsorted(running, points, "right")
    end_row = np.minimum(np.searchsorted(running, points) + 1, len(running))

    def enough_between(start: int, end: int) -> bool:
        rows = np.arange(first_row[start], min(end_row[end], first_row[start] + policies.rows_for_enough))
        if sample.family.has_amounts:
            # Claims on the two boundary rows may lie partly outside the interval, so they are not counted.
            first, last = np.searchsorted(sample.claim_rows, (first_row[start] + (start > 0), end_row[end] - 1))
            rows = sample.claim_rows[first:last][: policies.rows_for_enough]
        return policies.enough(rows)

    kept = [0]
    for point in range(1, last):
        if enough_between(kept[-1], point) and enough_between(point, last):
            kept.append(point)
    return [*kept, last]


def bootstrap_variance(sample: Sample, resamples: int, seed: tuple[int, ...]) -> float:
    """Σ (G* − mean G*)² / (resamples − 1), where G* is the Gini of a resample.

    This is the non-parametric bootstrap (Efron 1979, Annals of Statistics 7). A resample takes each policy an
    independent Poisson(1) number of times. Given their total those counts are the classical multinomial, and the Gini
    does not depend on that total.

    >>> sample = Sample.of(np.arange(400) % 2, np.arange(1, 401))
    >>> round(bootstrap_variance(sample, 500, seed=(0,)) ** 0.5, 2)  # about sqrt(1 / (3 × 400))
    0.03
    """
    resampler = Resampler(sample)

    def ginis(first: int) -> list[float]:
        totals = resampler.totals(np.random.SFC64([*seed, first]), min(resampler.batch, resamples - first))
        return [
            area_gini(actual, share_below(exposure)) if actual.any() else 0.0
            for actual, exposure in zip(*totals, strict=True)
        ]

    # Resampling takes much time and little memory, so it uses threads however many rows there are.
    batches = parallel_map(ginis, range(0, resamples, resampler.batch), rows=resampler.policies, most_rows=np.inf)
    return float(np.var(np.concatenate(batches), ddof=1))
