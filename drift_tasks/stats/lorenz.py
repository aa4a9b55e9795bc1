"""The area under a concentration curve."""

import numpy as np

from drift_tasks.stats.arrays import Floats


def share_below(values: Floats) -> Floats:
    """The cumulative share of `values` at the middle of each group."""
    running = np.cumsum(values)
    total = running[-1]
    running -= values / 2
    running /= total
    return running


def area_gini(actual: Floats, exposure_below: Floats) -> float:
    """The Gini of groups that are already in order. It is 0 where there are no outcomes."""
    total = actual.sum()
    return float(2 * np.einsum("i,i", actual, exposure_below) / total - 1) if total else 0.0
