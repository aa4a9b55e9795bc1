"""Rows of one policy count as one unit."""

import numpy as np

from drift_tasks.stats.arrays import Integers


def number_policies(keys: Integers) -> Integers | None:
    """Numbers rows by the rank of their policy's key, whatever their order; None if no policy has two rows."""
    distinct, rank = np.unique(keys, return_inverse=True)
    return None if len(distinct) == len(keys) else rank.astype(np.int32)
