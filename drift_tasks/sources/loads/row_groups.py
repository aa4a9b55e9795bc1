"""Groups and samples of rows."""

import numpy as np

from drift_tasks.stats.arrays import Categories, FeatureValues, Integers
from drift_tasks.stats.hashing import Hashes


def groups(hashes: Hashes) -> tuple[Integers, Integers]:
    """Each row's group, and the size of each group."""
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    return group, sizes


def plain(feature: FeatureValues) -> np.ndarray:
    return feature.codes if isinstance(feature, Categories) else feature


def glance(rows: int, size: int) -> Integers:
    """Scattered positions, for a first look that only decides whether all the rows need to be read.

    A first look has a wide margin, and every finding comes from all the rows, so none depends on their order.
    """
    return np.arange(rows) if rows <= size else np.sort(np.random.default_rng(0).integers(0, rows, size))
