"""The area under a concentration curve."""

import numpy as np

from drift_tasks.stats.arrays import Floats


def area_gini(actual: Floats, exposure: Floats) -> float:
    """The Gini of groups that are already in order. It is 0 where there are no outcomes."""
    running = np.cumsum(exposure)
    scale = actual.sum() * running[-1]
    return float(((actual * (2 * running - exposure)).sum() - scale) / scale) if scale else 0.0
