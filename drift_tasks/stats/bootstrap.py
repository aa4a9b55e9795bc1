"""The non-parametric bootstrap of a window's Gini. A resample is a vector of counts, so nothing is sorted again.

Each count is an independent Poisson(1). Given their total they are the classical multinomial, and the Gini does not
depend on that total.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import pdtr

from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.lorenz import area_gini, share_below
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.sample import Sample

_BLOCK = 16_384  # rows whose counts stay in the processor's cache
_BATCH = 20  # resamples that are worked on side by side, if these limits on memory allow
_MOST_COUNTS, _MOST_STEPS = 80_000_000, 5_000_000
_POISSON_CUTS = np.rint(pdtr(np.arange(7), 1) * 2**16).astype(np.uint16)


def bootstrap_variance(sample: Sample, resamples: int, seed: tuple[int, ...]) -> float:
    """Draws whole policies where the sample has them, and otherwise rows."""
    rows = len(sample.actual)
    unit = None if sample.unit is None else (np.cumsum(np.bincount(sample.unit) > 0) - 1)[sample.unit]
    units = rows if unit is None else int(unit.max()) + 1

    # Neighbours with no claims matter only through their total exposure, so they form one step of the curve.
    has_claims = sample.by_tie(sample.actual) > 0
    steps = sample.first_rows(np.flatnonzero(np.append(True, has_claims[1:] | has_claims[:-1])))
    blocks = [_block(sample, steps, slice(start, min(start + _BLOCK, rows))) for start in range(0, rows, _BLOCK)]
    batch = max(min(_BATCH, _MOST_COUNTS // units, _MOST_STEPS // len(steps)), 1)

    def resampled_ginis(first: int) -> list[float]:
        counts = draw_counts(np.random.SFC64([*seed, first]), units, min(batch, resamples - first))
        totals = np.zeros((2, counts.shape[1], len(steps)))
        for span, reached, adder in blocks:
            drawn = counts[span] if unit is None else counts.take(unit[span], axis=0)
            totals[:, :, reached] += (adder @ drawn.astype(np.float32)).reshape(2, -1, counts.shape[1]).mT
        return [area_gini(y, share_below(w)) if y.any() else 0.0 for y, w in zip(*totals, strict=True)]

    batches = parallel_map(resampled_ginis, range(0, resamples, batch), rows=units)
    return float(np.var(np.concatenate(batches), ddof=1))


def draw_counts(generator: np.random.BitGenerator, units: int, resamples: int) -> NDArray[np.uint8]:
    """Inverts the Poisson distribution on 16 random bits a count."""
    counts = np.zeros((units, resamples), np.uint8)
    for start in range(0, units, _BLOCK):
        block = counts[start : start + _BLOCK].ravel()
        bits = generator.random_raw(len(block) // 4 + 1).view(np.uint16)[: len(block)]
        for cut in _POISSON_CUTS:
            block += (bits >= cut).view(np.uint8)
    return counts


def _block(sample: Sample, steps: Integers, span: slice) -> tuple[slice, slice, csr_array]:
    """Some rows, the steps they reach, and the matrix that turns their counts into those steps' actual and exposure."""
    reached = slice(np.searchsorted(steps, span.start, "right") - 1, np.searchsorted(steps, span.stop))
    size, starts = span.stop - span.start, np.maximum(steps[reached] - span.start, 0)
    claims = np.flatnonzero(sample.actual[span])
    values = np.concatenate([sample.actual[span][claims], sample.exposure[span]], dtype=np.float32)
    columns = np.concatenate([claims, np.arange(size)], dtype=np.int32)
    pointers = np.concatenate([np.searchsorted(claims, starts), len(claims) + starts, [len(values)]], dtype=np.int32)
    return span, reached, csr_array((values, columns, pointers), (2 * len(starts), size))
