"""The bins of a feature, shared by PSI, the segments and the bands of the prediction."""

from bisect import bisect_right
from itertools import pairwise

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers
from drift_tasks.stats.fast.quantiles import LARGEST, weighted_quantiles

BIN_COUNT = 10
MISSING = "(missing)"
_FEW_LEVELS = 20
_COMMON_SHARE = 0.005
_COMMON_ROWS = 50  # keeps PSI's sampling noise under about 0.04
_POOL_SHARE = 0.05


class Bins(Frozen):
    """The last bin is for missing values. A bin may be empty in both windows."""

    labels: list[str]
    cuts: list[float] = []  # numeric: a value's bin is the number of cuts at or below it
    levels: list[str] = []  # categorical: the levels with a bin of their own
    pool_starts: list[str] = []  # categorical: the first name of each pool of rare levels

    def codes(self, values: FeatureValues) -> Integers:
        missing = len(self.labels) - 1
        if isinstance(values, Categories):
            own = {level: code for code, level in enumerate(self.levels)}
            lookup = [own[level] if level in own else self._pool(level) for level in values.levels]
            return np.array([*lookup, missing], np.min_scalar_type(missing)).take(values.codes)
        # With so few cuts, comparing against each is several times faster than a binary search.
        codes = np.isnan(values).view(np.uint8) * np.uint8(missing)
        for cut in self.cuts:
            codes += (values >= cut).view(np.uint8)
        return codes

    def _pool(self, level: str) -> int:
        return len(self.levels) + max(bisect_right(self.pool_starts, level) - 1, 0)


def exactly_summable(weights: Floats) -> Floats:
    """Rounds away the last bits, after which any sum of these weights is the same in any order."""
    step = 2.0 ** (np.ceil(np.log2(weights.max() * len(weights))) - 52)
    return np.rint(weights / step) * step


def numeric_bins(values: Floats, weights: Floats, ordered: Floats, *, whole_numbers: bool = False) -> Bins:
    """Tenths of the weight, open at both ends, with ties kept together. `ordered` is `values`, sorted.

    A value that fills a bin by itself, and each of only a few values, has its own bin.
    """
    if not len(values):
        return Bins(labels=["any value", MISSING])
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < BIN_COUNT:
        return _between(ordered[:0], np.unique(ordered), whole_numbers)
    tops, fills_a_bin = weighted_quantiles(values, weights, ordered, BIN_COUNT)
    return _between(tops[:-1], tops[fills_a_bin], whole_numbers)


def band_bins(ordered: Floats, weights: Floats) -> Bins:
    """Tenths of the weight of sorted predictions. No gaps are left between them, so any other rate has a band."""
    bins = _between(weighted_quantiles(ordered, weights, ordered, BIN_COUNT)[0][:-1], ordered[:0], whole_numbers=False)
    # The slack keeps a rate in its band where two windows round it differently.
    return bins.model_copy(update={"cuts": [cut * (1 + 1e-9) for cut in bins.cuts]})


def category_bins(levels: list[str], shares: Floats, rows: int) -> Bins:
    """`shares` holds each window's share of the sorted `levels`, and `rows` counts the smaller window.

    Rare levels are pooled with their neighbours by name, so a drift between areas of postcodes still shows.
    """
    common = shares.max(axis=0) >= (0 if len(levels) <= _FEW_LEVELS else max(_COMMON_SHARE, _COMMON_ROWS / rows))
    own = [levels[at] for at in np.flatnonzero(common)]
    rare = np.flatnonzero(~common)
    mass = shares.mean(axis=0)[rare]
    pool_count = max(int(mass.sum() / max(_POOL_SHARE, 2 * _COMMON_ROWS / rows)), 1)
    pool_of = np.floor((np.cumsum(mass) - mass / 2) / max(mass.sum(), 1e-300) * min(pool_count, BIN_COUNT))
    pools = [rare[pool_of == pool] for pool in np.unique(pool_of)]
    names = [f"(rare: {levels[p[0]]} to {levels[p[-1]]})" if len(p) > 1 else levels[p[0]] for p in pools]
    return Bins(
        levels=own, pool_starts=[levels[pool[0]] for pool in pools], labels=[*own, *(names or ["(other)"]), MISSING]
    )


def _between(tops: Floats, alone: Floats, whole_numbers: bool) -> Bins:
    # An edge is a value, and whether the cut falls just above it rather than at it.
    edges = sorted({(_finite(v), False) for v in alone} | {(_finite(v), True) for v in (*tops, *alone)})
    cuts = [float(np.nextafter(value, np.inf)) if above else value for value, above in edges]
    return Bins(cuts=cuts, labels=[*_range_labels(edges, whole_numbers), MISSING])


def _finite(value: float) -> float:
    return min(max(float(value), -LARGEST), LARGEST)


def _range_labels(edges: list[tuple[float, bool]], whole_numbers: bool) -> list[str]:
    if whole_numbers:
        starts = [int(value) + above for value, above in edges]
        inner = [str(low) if high - low <= 1 else f"{low} to {high - 1}" for low, high in pairwise(starts)]
        return [f"up to {starts[0] - 1}", *inner, f"{starts[-1]} and over"]
    text = _distinct_texts({value for value, _ in edges})
    lows = [f"over {text[value]}" if above else text[value] for value, above in edges]
    highs = [text[value] if above else f"under {text[value]}" for value, above in edges]
    inner = [low if low == high else f"{low} to {high}" for low, high in zip(lows[:-1], highs[1:], strict=True)]
    return [f"up to {highs[0]}" if edges[0][1] else highs[0], *inner, lows[-1]]


def _distinct_texts(values: set[float]) -> dict[float, str]:
    """Three significant digits, or as many as tell the values apart."""
    for digits in range(3, 18):
        text = {value: f"{float(f'{value:.{digits}g}'):,.{max(digits, 12)}g}" for value in values}
        if len(set(text.values())) == len(values):
            break
    return text
