"""Finds the feature, if there is one, whose segments report their claims at different speeds.

With one pattern for the whole book, a slow segment of a young window looks overpriced, and so like concept drift.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.ranges import Numbers, edges_above

_ALPHA = 0.01  # over all segments of all features
_LEAST_CLAIMS = 50
_MATERIAL_RANK = 0.03  # how far a segment's mean rank of delay, on a scale of 0 to 1, lies from the others'
_APART_Z = 2.0
_NUMERIC_CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)
_MOST_SEGMENTS = 20
_OTHERS = "others"

Grouping = Callable[[FeatureValues], Categories]


@dataclass(frozen=True)
class SlowSegments:
    feature: str
    group: Grouping


def find_slow_segments(
    months: Integers, lags: Integers, features: Iterable[tuple[str, FeatureValues]], policies: Policies
) -> SlowSegments | None:
    """A rank-sum test of each segment's delays against the rest's, within each accident month."""
    if len(lags) < 2 * _LEAST_CLAIMS:
        return None
    ranks = _centred_ranks(months, lags)
    spread, candidates, tests = ranks.std(), [], 0
    for name, values in features if spread else ():
        segment = _bands(values, policies) if isinstance(values, np.ndarray) else lambda feature: feature
        segments = segment(values)
        claims, sums = (np.bincount(segments.codes + 1, w, len(segments.levels) + 1)[1:] for w in (None, ranks))
        tested = np.flatnonzero((claims >= _LEAST_CLAIMS) & (len(lags) - claims >= _LEAST_CLAIMS))
        weight = claims[tested] * (1 - claims[tested] / len(lags))
        z = np.abs(sums[tested]) / (spread * np.sqrt(weight)) * (np.abs(sums[tested]) / weight >= _MATERIAL_RANK)
        tests += len(tested)
        apart = [segments.levels[tested[place]] for place in np.argsort(-z)[:_MOST_SEGMENTS] if z[place] > _APART_Z]
        if apart:
            candidates.append((z.max(), name, segment, apart))
    if not candidates:
        return None
    z, name, segment, apart = max(candidates, key=lambda candidate: candidate[0])
    if z < -ndtri(_ALPHA / tests / 2):
        return None
    return SlowSegments(name, lambda feature: _only(segment(feature), sorted(apart), name))


def _centred_ranks(months: Integers, lags: Integers) -> Floats:
    month, width = months - months.min(), lags.max() + 1
    counts = np.bincount(month * width + lags, minlength=(month.max() + 1) * width).reshape(-1, width)
    middle = (counts.cumsum(axis=1) - counts / 2) / counts.sum(axis=1, keepdims=True).clip(1)
    return middle[month, lags] - 0.5


def _bands(values: Floats, policies: Policies) -> Callable[..., Categories]:
    numbers = Numbers.of(values, np.ones(len(values)), policies)
    tops = np.quantile(numbers.ordered, _NUMERIC_CUTS, method="lower").tolist() if len(numbers.ordered) else []
    edges = np.array(edges_above(tops, [numbers]) or [0.0])
    cuts = [f"{edge:.10g}" for edge in edges]
    levels = [f"up to {cuts[0]}", *map("over {} to {}".format, cuts, cuts[1:]), f"over {cuts[-1]}"]
    return lambda feature: Categories(np.where(np.isnan(feature), -1, np.searchsorted(edges, feature)), levels)


def _only(segments: Categories, apart: list[str], feature: str) -> Categories:
    code = {level: place for place, level in enumerate(apart)}
    codes = np.array([*(code.get(level, len(apart)) for level in segments.levels), len(apart)], np.int32)
    return Categories(
        codes.take(segments.codes), [*(f"{feature}: {level}" for level in apart), f"{feature}, {_OTHERS}"]
    )
