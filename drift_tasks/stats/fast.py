"""Quick ways to compute figures that are defined elsewhere. Each is tested against its plain definition."""

from itertools import combinations_with_replacement
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.special import pdtr

from drift_tasks.stats.arrays import TINY, Flags, Floats, Integers, totals_by_bin
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.sample import Sample

LARGEST = float(np.finfo(float).max / 2)  # Values are clipped to this, so that any two have a finite difference.
_BUCKETS = 1024  # With this many histogram buckets, only about one row in a hundred has to be sorted.
_ROUNDING = 1e-9  # A running sum within this share of its target counts as having reached it.

_GRID_DENSITY = 8  # The KS grid has this many times √rows points. It affects the speed, and never the answer.

_PACKED_CELLS = 255  # A `_Pack` has at most this many cells, so a table of two stays in the processor's cache.

_BLOCK = 16_384  # Rows are resampled this many at a time, so that their counts stay in the processor's cache.
_BATCH = 20  # resamples that are worked on side by side, if the next two limits allow
_MOST_COUNTS = 80_000_000  # A batch holds at most this many counts, at a byte each.
_MOST_STEPS = 5_000_000  # It holds at most this many steps of the Lorenz curve, at 16 bytes each.
_LARGEST_COUNT = 7  # Counts stop here, since a larger one is too rare to draw from 16 random bits.
_POISSON_CUTS = np.rint(pdtr(np.arange(_LARGEST_COUNT), 1) * 2**16).astype(np.uint16)


def weighted_quantiles(values: Floats, weights: Floats, ordered: Floats, parts: int) -> tuple[Floats, Flags]:
    """The upper end of each of `parts` equal parts of the weight, and whether that one value outweighs a part.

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


class _Pack(NamedTuple):
    """A few binned features (axes), combined into one whose cells are all the combinations of their bins."""

    cell: Integers  # each row's cell
    members: Floats  # a row for each cell, with a 1 at each of its bins
    bins: Integers  # the places of those bins in the grid


def pair_totals(grid: Grid, codes: list[Integers], weights: Floats) -> Floats:
    """The total weight in each pair of bins. Axes are packed into bytes, so one pass serves several pairs."""
    sizes = [len(axis.labels) for axis in grid.axes[: grid.crossed]]
    packs: list[list[int]] = []
    for axis in sorted(range(len(sizes)), key=lambda axis: -sizes[axis]):
        roomy = [pack for pack in packs if prod(sizes[each] for each in pack) * sizes[axis] <= _PACKED_CELLS]
        if roomy:
            roomy[0].append(axis)
        else:
            packs.append([axis])

    def packed(pack: list[int]) -> _Pack:
        shape = [sizes[axis] for axis in pack]
        cell = np.zeros(len(weights), np.min_scalar_type(prod(shape)))
        for axis in pack:
            cell *= sizes[axis]
            np.add(cell, codes[axis], out=cell, casting="unsafe")
        bins_of_cells = np.unravel_index(np.arange(prod(shape)), shape)
        members = np.hstack([np.eye(size)[bins] for size, bins in zip(shape, bins_of_cells, strict=True)])
        return _Pack(cell, members, np.concatenate([grid.starts[axis] + np.arange(sizes[axis]) for axis in pack]))

    totals = np.zeros((grid.crossed_bins,) * 2)

    def fill_in(pair: tuple[_Pack, _Pack]) -> None:
        (one, other), (height, width) = pair, (len(pack.members) for pack in pair)
        cell = np.multiply(one.cell, width, dtype=np.min_scalar_type(height * width))
        cell += other.cell
        table = one.members.T @ totals_by_bin(weights, cell, height * width).reshape(height, width) @ other.members
        totals[one.bins[:, None], other.bins] = totals[other.bins, one.bins[:, None]] = table

    parallel_map(fill_in, combinations_with_replacement(map(packed, packs), 2), rows=len(weights))
    return totals


class Resampler:
    """Gives the totals of many bootstrap resamples at once.

    A resample is a count for each policy, or for each row where there are no policies, so nothing is sorted again.
    """

    def __init__(self, sample: Sample) -> None:
        rows = len(sample.actual)
        self._policy = None if sample.policy is None else (np.cumsum(np.bincount(sample.policy) > 0) - 1)[sample.policy]
        self.policies = rows if self._policy is None else int(self._policy.max()) + 1
        # Adjacent claim-free rows matter only through their total exposure, so they form one step of the Lorenz curve.
        has_claims = sample.by_tie(sample.actual) > 0
        steps = sample.first_rows(np.flatnonzero(np.append(True, has_claims[1:] | has_claims[:-1])))
        self._steps = len(steps)
        self._blocks = [_block(sample, steps, slice(at, min(at + _BLOCK, rows))) for at in range(0, rows, _BLOCK)]
        self.batch = max(min(_BATCH, _MOST_COUNTS // self.policies, _MOST_STEPS // len(steps)), 1)

    def totals(self, generator: np.random.BitGenerator, resamples: int) -> tuple[Floats, Floats]:
        """Actual and exposure: a row for each resample, and a column for each step in rising order of prediction."""
        counts = draw_counts(generator, self.policies, resamples)
        totals = np.zeros((2, resamples, self._steps))
        for span, reached, adder in self._blocks:
            drawn = counts[span] if self._policy is None else counts.take(self._policy[span], axis=0)
            totals[:, :, reached] += (adder @ drawn.astype(np.float32)).reshape(2, -1, resamples).mT
        return totals[0], totals[1]


def draw_counts(generator: np.random.BitGenerator, policies: int, resamples: int) -> NDArray[np.uint8]:
    """Draws a Poisson(1) count for each policy and resample, by inverting the distribution on 16 random bits."""
    counts = np.zeros((policies, resamples), np.uint8)
    for start in range(0, policies, _BLOCK):
        block = counts[start : start + _BLOCK].ravel()
        bits = generator.random_raw(len(block) // 4 + 1).view(np.uint16)[: len(block)]
        for cut in _POISSON_CUTS:
            block += (bits >= cut).view(np.uint8)
    return counts


def _block(sample: Sample, steps: Integers, span: slice) -> tuple[slice, slice, csr_array]:
    """Builds the sparse matrix that turns a block of rows' bootstrap counts into actual and exposure by curve step.

    Returns the block's rows, the steps of the curve that they fall in, and the matrix.
    """
    reached = slice(np.searchsorted(steps, span.start, "right") - 1, np.searchsorted(steps, span.stop))
    size, starts = span.stop - span.start, np.maximum(steps[reached] - span.start, 0)
    claims = np.flatnonzero(sample.actual[span])
    values = np.concatenate([sample.actual[span][claims], sample.exposure[span]], dtype=np.float32)
    columns = np.concatenate([claims, np.arange(size)], dtype=np.int32)
    pointers = np.concatenate([np.searchsorted(claims, starts), len(claims) + starts, [len(values)]], dtype=np.int32)
    return span, reached, csr_array((values, columns, pointers), (2 * len(starts), size))
