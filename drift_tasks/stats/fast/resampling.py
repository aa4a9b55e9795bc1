"""The totals of many bootstrap resamples at once. A resample is a vector of counts, so nothing is sorted again."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import pdtr

from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.sample import Sample

_BLOCK = 16_384  # rows whose counts stay in the processor's cache
_BATCH = 20  # resamples that are worked on side by side, if the next two limits allow
_MOST_COUNTS = 80_000_000  # in a batch, at a byte each
_MOST_STEPS = 5_000_000  # in a batch, at 16 bytes each
_LARGEST_COUNT = 7  # a Poisson(1) count is larger once in 100,000, which 16 bits cannot tell
_POISSON_CUTS = np.rint(pdtr(np.arange(_LARGEST_COUNT), 1) * 2**16).astype(np.uint16)


class Resampler:
    """Draws whole policies where the sample has them, and otherwise rows."""

    def __init__(self, sample: Sample) -> None:
        rows = len(sample.actual)
        self._policy = None if sample.policy is None else (np.cumsum(np.bincount(sample.policy) > 0) - 1)[sample.policy]
        self.policies = rows if self._policy is None else int(self._policy.max()) + 1
        # Neighbours with no claims matter only through their total exposure, so they form one step of the curve.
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
    """Inverts the Poisson distribution on 16 random bits a count."""
    counts = np.zeros((policies, resamples), np.uint8)
    for start in range(0, policies, _BLOCK):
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
