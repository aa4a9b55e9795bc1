"""Squared residuals by bin, with few passes over the rows."""

import numpy as np
from scipy.sparse import coo_array

from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.sample import Sample


def squared_residuals(sample: Sample, codes: Integers, ratio: Floats) -> Floats:
    """Σ (actual − the bin's `ratio` × balanced)² over each bin's policies, whose rows in it are added up first.

    >>> sample = Sample.of([0, 1, 0, 5], [1, 1, 2, 2])  # balanced, they expect 1, 1, 2 and 2
    >>> squared_residuals(sample, np.array([0, 0, 1, 1]), np.ones(2)).round(9).tolist()
    [1.0, 13.0]
    """
    count = len(ratio)
    if sample.policy is not None:
        return squares_by_bin(sample.actual - ratio.take(codes) * sample.balanced, sample.policy, codes, count)
    # Multiplied out, two of the three terms need only the rows with claims.
    claims = sample.claim_rows
    bins, actual, balanced = codes.take(claims), sample.actual.take(claims), sample.balanced.take(claims)
    with_claims = np.bincount(bins, actual * (actual - 2 * ratio.take(bins) * balanced), count)
    return with_claims + ratio**2 * totals_by_bin(np.square(sample.balanced), codes, count)


def squares_by_bin(values: Floats, policy: Integers | None, codes: Integers, bins: int) -> Floats:
    """Adds up each policy's `values` within a bin, squares them, and adds up the squares in each bin."""
    if policy is None:
        return totals_by_bin(np.square(values), codes, bins)
    return coo_array((values, (policy, codes)), (policy.max() + 1, bins)).tocsr().power(2).sum(axis=0)
