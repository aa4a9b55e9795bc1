"""The Kolmogorov–Smirnov distance, without comparing the windows at every value."""

import numpy as np

from drift_tasks.stats.arrays import Floats

_GRID_DENSITY = 8  # grid points for each square root of the rows; it moves the speed and never the answer


def ks_distance(first: Floats, second: Floats) -> float:
    """max |F₁(x) − F₂(x)| of two sorted samples, exactly.

    It looks at a coarse grid, and then only between the grid points that could hide a wider gap.

    >>> ks_distance(np.array([1.0, 2, 3, 4]), np.array([3.5, 5]))
    0.75
    """

    def cdfs(points: Floats) -> Floats:
        return np.array([np.searchsorted(values, points, "right") / len(values) for values in (first, second)])

    stride = 1 + int(np.sqrt(min(len(first), len(second))) / _GRID_DENSITY)
    grid = np.unique(np.concatenate([first[::stride], second[::stride], first[-1:], second[-1:]]))
    at = cdfs(grid)
    widest = np.abs(at[0] - at[1]).max()
    # Between two grid points, the gap is at most one curve's end less the other's start.
    bounds = (at[:, 1:] - at[::-1, :-1]).max(axis=0)
    undecided = np.flatnonzero(bounds > widest)
    for values in (first, second):
        inside = np.searchsorted(values, grid[undecided], "right")[:, None] + np.arange(stride)
        closer = cdfs(values.take(inside.ravel(), mode="clip"))
        widest = np.abs(closer[0] - closer[1]).max(initial=widest)
    return float(widest)
