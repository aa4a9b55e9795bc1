"""Numbers that depend only on what a row holds, so that nothing depends on the order of the rows."""

import numpy as np
from numpy.typing import NDArray

from drift_tasks.stats.arrays import Flags, Integers

Hashes = NDArray[np.uint64]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, whose multiples scatter evenly


def scattered(values: Hashes) -> Hashes:
    """Hashes integers one to one, leaving no pattern in the high bits even of numbers that count up.

    >>> (scattered(np.arange(1, 6, dtype=np.uint64)) >> np.uint64(60)).tolist()
    [13, 5, 0, 4, 14]
    """
    hashes = values * GOLDEN
    hashes ^= hashes >> np.uint64(29)
    hashes *= GOLDEN
    return hashes


def mixed(*columns: np.ndarray, seed: int = 1) -> Hashes:
    """Hashes each row's values to 64 bits. Rows that differ in any column almost never share a hash.

    >>> first, second, third = mixed(np.array([7, 7, 7]), np.array([0.5, 0.5, 0.25])).tolist()
    >>> first == second, first == third
    (True, False)
    """
    hashes = np.full(len(columns[0]), seed, np.uint64)
    for column in columns:
        hashes ^= column.view(np.uint64) if column.dtype.itemsize == 8 else column.astype(np.int64).view(np.uint64)
        hashes = scattered(hashes)
    return hashes


def groups(hashes: Hashes) -> tuple[Integers, Integers]:
    """Each row's group of equal hashes, and the size of each group."""
    _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    return group, sizes


def sampled(hashes: Hashes, share: float) -> Flags:
    """Selects about `share` of the rows. Rows with the same hash are kept or left out together."""
    return hashes <= np.uint64(min(int(share * 2**64), 2**64 - 1))
