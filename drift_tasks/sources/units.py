"""Rows of one policy count as one unit."""

import numpy as np

from drift_tasks.stats.arrays import Integers


def by_policy(keys: Integers) -> tuple[Integers, Integers, Integers]:
    """The order that sorts the keys, the distinct keys, and the rank of each sorted row's key among them."""
    order = np.argsort(keys).astype(np.int32)
    ordered = np.sort(keys)
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return order, ordered[is_new], np.cumsum(is_new, dtype=np.int32) - 1


def number_policies(keys: Integers) -> Integers | None:
    """Numbers rows by the rank of their policy's key, whatever their order; None if no policy has two rows."""
    order, distinct, rank = by_policy(keys)
    if len(distinct) == len(keys):
        return None
    numbers = np.empty_like(rank)
    numbers[order] = rank
    return numbers
