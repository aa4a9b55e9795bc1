"""Groups and samples of rows."""

import numpy as np
from numpy.typing import NDArray

from drift_tasks.stats.arrays import Categories, FeatureValues, Integers

Hashes = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, whose multiples scatter evenly
_HALF = np.uint64(32)


def mixed(*columns: np.ndarray) -> Hashes:
    """A number for each row, which two rows share only if they agree in every column."""
    hashes = np.ones(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64) if column.dtype.itemsize == 8 else column.astype(np.int64).view(np.uint64)
        hashes ^= hashes >> _HALF
        hashes *= _GOLDEN
    return hashes


def scattered(values: np.ndarray) -> Hashes:
    """Evenly spread numbers to sample by, in one pass over a column of 64-bit values."""
    return values.view(np.uint64) * _GOLDEN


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
