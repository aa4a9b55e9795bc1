"""Deals policies into folds at random, so that a trial correction can be scored on some that it has not seen."""

import numpy as np

from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.hashing import GOLDEN, scattered
from drift_tasks.stats.sample import Sample

FOLDS = 5  # the usual number: each fit then lacks only a fifth of the policies


def folds_of_policies(keys: Integers) -> Integers:
    """By the policy's key alone, so it stays in its fold from one period to the next.

    >>> folds_of_policies(np.array([7, 8, 7])).tolist()[::2] == folds_of_policies(np.array([7, 7])).tolist()
    True
    """
    return ((scattered(keys.astype(np.int64).view(np.uint64)) >> np.uint64(32)) % np.uint64(FOLDS)).astype(np.uint8)


def folds_of_rows(sample: Sample, codes: list[Integers]) -> Integers:
    """For a sample without keys. Rows are dealt in an order that depends only on their content."""
    if sample.policy is not None:
        return folds_of_policies(sample.policy)
    dealt = np.random.default_rng(len(sample.actual)).integers(FOLDS, size=len(sample.actual), dtype=np.uint8)
    if sample.tie_starts is None:
        return dealt
    content = scattered(scattered(sample.actual.view(np.uint64)) + sample.exposure.view(np.uint64))
    for bins in codes:
        content *= GOLDEN
        content += bins.astype(np.uint8, copy=False)
    content += scattered(sample.predicted.astype(np.float32).view(np.uint32).astype(np.uint64))
    folds = np.empty_like(dealt)
    folds[np.argsort(content)] = dealt
    return folds
