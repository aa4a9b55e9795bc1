"""What the largest claims contribute to a window."""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.sample import Sample

_LARGEST = 5


class Concentration(Frozen):
    """Of the amounts that were tested, after any cap."""

    count: int
    share: float
    ae_without: float


def concentration(sample: Sample) -> Concentration | None:
    amounts = sample.by_unit(sample.actual)
    if np.count_nonzero(amounts) <= _LARGEST:
        return None
    largest = float(np.sort(np.partition(amounts, -_LARGEST)[-_LARGEST:]).sum())
    ae_without = (sample.total - largest) / sample.expected.sum()
    return Concentration(count=_LARGEST, share=largest / sample.total, ae_without=ae_without)


def excess_share(actual: Floats, excess: Floats) -> tuple[float, float]:
    """The share of the amounts above the cap, and the jackknife's relative error for the share that is left."""
    actual, excess = actual[actual > 0], excess[actual > 0]
    if len(actual) < 2:
        return 0.0, 0.0
    total, over = actual.sum(), excess.sum()
    left_out = np.log((total - over - actual + excess) / (total - actual))
    return float(over / total), float(np.sqrt(np.var(left_out) * (len(actual) - 1)))
