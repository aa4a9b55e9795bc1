"""The non-parametric bootstrap of a window's Gini. A resample is a vector of counts, so nothing is sorted again."""

import numpy as np

from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.lorenz import area_gini, share_below
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.sample import Sample

_BLOCK = 1 << 16  # the counts of one block stay in the processor's cache
_RESAMPLES_A_JOB = 10


def bootstrap_variance(sample: Sample, resamples: int, seed: tuple[int, ...]) -> float:
    """Draws whole policies where the sample has them, and otherwise rows."""
    unit = None if sample.unit is None else (np.cumsum(np.bincount(sample.unit) > 0) - 1)[sample.unit]
    units = len(sample.actual) if unit is None else int(unit.max()) + 1
    sizes = _block_sizes(units)

    # Neighbours with no claims matter only through their total exposure, so they form one step of the curve.
    has_claims = sample.by_tie(sample.actual) > 0
    steps = sample.first_rows(np.flatnonzero(np.append(True, has_claims[1:] | has_claims[:-1])))
    claim_rows = sample.claim_rows
    claims, claim_steps = sample.actual[claim_rows], np.searchsorted(steps, claim_rows, "right") - 1

    def resampled_ginis(first: int) -> list[float]:
        drawn, ginis = np.empty(units), []
        for resample in range(first, min(first + _RESAMPLES_A_JOB, resamples)):
            draw_counts(np.random.Generator(np.random.SFC64([*seed, resample])), sizes, out=drawn)
            counts = drawn if unit is None else drawn.take(unit)
            actual = np.bincount(claim_steps, counts.take(claim_rows) * claims, len(steps))
            counts *= sample.exposure
            ginis.append(area_gini(actual.astype(float, copy=False), share_below(np.add.reduceat(counts, steps))))
        return ginis

    jobs = parallel_map(resampled_ginis, range(0, resamples, _RESAMPLES_A_JOB), rows=units)
    return float(np.var(np.concatenate(jobs), ddof=1))


def draw_counts(rng: np.random.Generator, sizes: Integers, out: np.ndarray) -> None:
    """An exact multinomial draw: first how many picks fall in each block, then where, from 16 random bits each."""
    start = 0
    for size, picks in zip(sizes.tolist(), rng.multinomial(len(out), sizes / len(out)).tolist(), strict=True):
        bits = rng.bit_generator.random_raw(picks // 4 + 1).view(np.uint16)[:picks]
        out[start : start + size] = np.bincount(bits & (size - 1), minlength=size)
        start += size


def _block_sizes(count: int) -> Integers:
    """Powers of two that add up to `count`."""
    whole, rest = divmod(count, _BLOCK)
    return np.array([_BLOCK] * whole + [1 << bit for bit in range(rest.bit_length()) if rest >> bit & 1])
