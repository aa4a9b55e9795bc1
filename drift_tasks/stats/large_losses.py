"""What the largest claims contribute to a window."""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.sample import Sample

_LARGEST = 5
_HEAVIEST = 0.75  # 1 / the tail index; at 1 the mean itself is infinite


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


def unseen_tail(sample: Sample) -> float:
    """The amount that claims rarer than one a window add on average, from Hill's estimate of the tail index.

    A window that happens to miss them looks both cheap and steady, so its own variance cannot allow for them.
    """
    amounts = sample.by_unit(sample.actual)
    amounts = np.sort(amounts[amounts > 0])
    count = int(np.sqrt(len(amounts)))
    if count < 3:
        return 0.0
    start = amounts[-count - 1]
    heaviness = min(np.log(amounts[-count:] / start).mean(), _HEAVIEST)
    return float(start * count**heaviness * heaviness / (1 - heaviness))


class ExcessCurve:
    """The share of a claim's expected size that lies above a cap. It is larger where the expected size is."""

    def __init__(self, actual: Floats, claims: Floats, predicted: Floats, cap: float) -> None:
        """Learns the shape from one window's sizes over their predictions."""
        sizes = actual / (claims * predicted)
        order = np.argsort(sizes)
        self._sizes, self._cap = sizes[order], cap
        self._claims_above, self._size_above = (
            np.append(np.cumsum(values[order][::-1])[::-1], 0) for values in (claims, claims * sizes)
        )

    def share(self, predicted: Floats) -> Floats:
        limit = self._cap / predicted
        first = np.searchsorted(self._sizes, limit)
        above = (self._size_above[first] - limit * self._claims_above[first]) / self._size_above[0]
        return np.clip(above, 0, 0.999)


def excess_share(actual: Floats, excess: Floats) -> tuple[float, float]:
    """The share of the amounts above the cap, and the jackknife's relative error for the share that is left."""
    actual, excess = actual[actual > 0], excess[actual > 0]
    if len(actual) < 2:
        return 0.0, 0.0
    total, over = actual.sum(), excess.sum()
    left_out = np.log((total - over - actual + excess) / (total - actual))
    return float(over / total), float(np.sqrt(np.var(left_out) * (len(actual) - 1)))
