"""Weighted quantiles, without sorting every row with its weight."""

import numpy as np

from drift_tasks.stats.arrays import TINY, Flags, Floats, totals_by_bin

LARGEST = float(np.finfo(float).max / 2)  # so that the difference of any two values is finite
_BUCKETS = 1024  # so that about one row in a hundred is sorted
_ROUNDING = 1e-9  # a sum that misses its target by this share has reached it


def weighted_quantiles(values: Floats, weights: Floats, ordered: Floats, parts: int) -> tuple[Floats, Flags]:
    """The value at which each of `parts` equal parts of the weight is reached, and whether it holds a part by itself.

    It is NumPy's weighted "inverted_cdf" quantile. `ordered` is `values`, sorted. A histogram finds the few buckets
    that hold those values, and only their rows are sorted.

    >>> values = np.array([1.0, 2, 3, 4])
    >>> weighted_quantiles(values, np.array([1.0, 4, 1, 2]), values, parts=2)
    (array([2., 4.]), array([ True, False]))
    """
    # The histogram spans the middle 98%, so that an outlier cannot crowd all other rows into one bucket.
    outer = len(ordered) // 100
    low, high = np.clip(ordered[[outer, -1 - outer]], -LARGEST, LARGEST).tolist()
    position = np.clip(values, low, high)
    position -= low
    position *= _BUCKETS / max(high - low, TINY)
    bucket = position.astype(np.intp)
    in_bucket = totals_by_bin(weights, bucket, _BUCKETS + 1)

    part = in_bucket.sum() / parts * (1 - _ROUNDING)
    targets = part * np.arange(1, parts + 1)
    wanted = np.zeros(len(in_bucket), bool)
    wanted[np.searchsorted(np.cumsum(in_bucket), targets)] = True
    rows = np.flatnonzero(wanted.take(bucket))
    rows = rows[np.argsort(values[rows])]

    near, running = values[rows], np.append(0, np.cumsum(weights[rows]))
    skipped = np.cumsum(np.where(wanted, 0, in_bucket))[bucket[rows]]
    tops = near[np.minimum(np.searchsorted(running[1:] + skipped, targets), len(near) - 1)]
    own_weight = running[np.searchsorted(near, tops, "right")] - running[np.searchsorted(near, tops)]
    return tops, own_weight >= part
