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

    It is also drawn straight past any point that would mark off only a few policies, or the amounts of only a few.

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
    """Both ends, and those points between that leave enough policies on either side."""
    policies, last = sample.policies, len(points) - 1
    running = np.cumsum(sample.exposure)
    # The interval between two points holds every row that overlaps it.
    first_row = np.searchsorted(running, points, "right")
    end_row = np.minimum(np.searchsorted(running, points) + 1, len(running))

    def enough_between(start: int, end: int) -> bool:
        rows = np.arange(first_row[start], min(end_row[end], first_row[start] + policies.rows_for_enough))
        if sample.family.has_amounts:
            # Only the claims that lie wholly within it are sure to hide the others.
            first, last = np.searchsorted(sample.claim_rows, (first_row[start] + (start > 0), end_row[end] - 1))
            rows = sample.claim_rows[first:last][: policies.rows_for_enough]
        return policies.enough(rows)

    kept = [0]
    for point in range(1, last):
        if enough_between(kept[-1], point) and enough_between(point, last):
            kept.append(point)
    return [*kept, last]
