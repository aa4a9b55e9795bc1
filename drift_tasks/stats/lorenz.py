"""The concentration curve: the share of actual against that of exposure, in rising order of prediction."""

import numpy as np

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.sample import Sample

_POINTS = 51  # one for every 2% of exposure
_STEPS = 5000  # runs of neighbouring predictions that the points are read from: far finer than a chart can show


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
    """The share of actual at evenly spaced shares of exposure, from 0 to 1. It is straight within a tie.

    >>> curve = lorenz_curve(Sample.of([10, 30], [0.1, 0.2], exposure=[100, 100]))
    >>> curve[0], curve[25], curve[50]
    (0.0, 0.25, 1.0)
    """
    ties = len(sample.distinct_rates)
    steps = sample.first_rows(np.arange(0, ties, max(ties // _STEPS, 1)))
    exposure, actual = (np.append(0, np.add.reduceat(v, steps).cumsum()) for v in (sample.exposure, sample.actual))
    return np.interp(np.linspace(0, exposure[-1], _POINTS), exposure, actual / actual[-1]).tolist()
