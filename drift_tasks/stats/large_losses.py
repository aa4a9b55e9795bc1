"""What the largest claims contribute to a window."""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.policies import FEWEST_POLICIES
from drift_tasks.stats.sample import Sample

_HEAVIEST = 0.75  # ξ = 1 / the Pareto tail index is capped here, since at 1 the mean is infinite.
_FEWEST_IN_THE_TAIL = 3  # With fewer claims than this in the tail, Hill's estimate is noise.
_MOST_ABOVE_THE_CAP = 0.999  # At most this share of a prediction lies above the cap, so the rest stays positive.


class Concentration(Frozen):
    """How much of the tested amounts, after any cap, belongs to the largest few policies."""

    count: int
    share: float
    ae_without: float


def concentration(sample: Sample, *, capped: int = 0) -> Concentration | None:
    """With L the total of the largest few policies: share = L / Σ actual, ae_without = (Σ actual − L) / Σ expected.

    L covers five more policies than the number `capped`, since a capped amount is known and could be subtracted. The
    answer is None if fewer than five other claimants would remain.

    >>> concentration(Sample.of([10] * 10 + [60] * 5, [20] * 15, family="gamma"))
    Concentration(count=5, share=0.75, ae_without=0.3333333333333333)
    """
    losses, count = sample.losses(), FEWEST_POLICIES + capped
    if len(losses) < count + FEWEST_POLICIES:
        return None
    largest = float(losses[-count:].sum())
    ae_without = (sample.total - largest) / sample.expected.sum()
    return Concentration(count=count, share=largest / sample.total, ae_without=ae_without)


def unseen_tail(sample: Sample) -> float:
    """The expected cost of claims too large to occur in a typical window, from Hill's estimate of the tail index.

    A window that happens to miss them looks both cheap and steady, so its own variance cannot allow for them.

    Of n amounts, take the k = √n largest, and u, the next. Then ξ = mean log(amount / u) (Hill 1975, Annals of
    Statistics 3). A Pareto tail exceeds u k^ξ once a window, and by u k^ξ × ξ / (1 − ξ) on average.

    >>> amounts = [10] * 11 + [100] + [100 * np.exp(0.5)] * 4  # u = 100, k = 4, ξ = 0.5
    >>> round(unseen_tail(Sample.of(amounts, [100] * 16, family="gamma")))
    200
    """
    totals = sample.by_policy(sample.actual)
    claimants = np.flatnonzero(totals)
    count = int(np.sqrt(len(claimants)))
    if count < _FEWEST_IN_THE_TAIL:
        return 0.0
    # The total of a fleet or a group is large because it holds many claims, which is no sign of a heavy tail.
    # So whatever it was expected to cost beyond the window's largest error is taken off.
    actual, expected = totals[claimants], sample.by_policy(sample.balanced)[claimants]
    amounts = np.sort(actual - np.maximum(expected - np.abs(actual - expected).max(), 0))
    start = amounts[-count - 1]
    if start <= 0:  # The amounts are exactly as expected.
        return 0.0
    heaviness = min(np.log(amounts[-count:] / start).mean(), _HEAVIEST)
    return float(start * count**heaviness * heaviness / (1 - heaviness))


class AboveCapCurve:
    """The share of a claim's expected size that lies above a cap. It rises with the predicted size.

    share(m) = E max(m S − cap, 0) / E m S for a prediction m, where S is a claim's size over its prediction.

    >>> curve = AboveCapCurve(np.array([50.0, 150]), np.ones(2), np.full(2, 100.0), cap=200)
    >>> curve.share(np.array([100.0, 200]))  # at 200 the claims are 100 and 300, of which 100 is above the cap
    array([0.  , 0.25])
    """

    def __init__(self, actual: Floats, claims: Floats, predicted: Floats, cap: float) -> None:
        """Takes the distribution of S from one window's claim sizes divided by their predictions."""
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
        return np.clip(above, 0, _MOST_ABOVE_THE_CAP)


def excess_share(actual: Floats, excess: Floats) -> tuple[float, float]:
    """The share of the amounts above the cap, and the jackknife's relative error for the share that is left.

    share = Σ excess / Σ actual. The error is sqrt((n − 1) / n × Σ (θᵢ − mean θ)²), where θᵢ is log(1 − share) without
    the ith of the n rows that have an amount.

    >>> share, error = excess_share(np.array([100.0, 0, 400]), np.array([0.0, 0, 200]))
    >>> share, round(error, 4)  # half of log 2
    (0.4, 0.3466)
    """
    actual, excess = actual[actual > 0], excess[actual > 0]
    if len(actual) < 2:
        return 0.0, 0.0
    total, over = actual.sum(), excess.sum()
    left_out = np.log((total - over - actual + excess) / (total - actual))
    return float(over / total), float(np.sqrt(np.var(left_out) * (len(actual) - 1)))
