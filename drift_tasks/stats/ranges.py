"""Cuts a numeric feature into labelled ranges. For privacy, no edge is a value that only a few policies have."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from math import floor
from typing import NamedTuple, Self

import numpy as np

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.binning import BIN_COUNT, MISSING, Bins, has_appeared
from drift_tasks.stats.fast import LARGEST, weighted_quantiles
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies
from drift_tasks.stats.sample import Sample

# A range that the reference lacked is cut again if it holds over this many tenths of the monitor's rows.
_TENTHS_UNSEEN = 1.5
_LARGEST_WHOLE = 1e15  # Not far above this every float is whole, so larger values are not labelled as integers.
_RATE_SLACK = 1e-9  # keeps a rate in its band where two windows round it differently
_LABEL_DIGITS = 3  # Labels have this many significant digits, or more if two edges would read the same.
_ALL_DIGITS = 17  # This many significant digits tell any two floats apart.
_PLAIN_DIGITS = 12  # A number with more digits than this before its point is shown with an exponent.
_NEGLIGIBLE = 1e-4  # an edge this small beside the typical one reads as 0


@dataclass(frozen=True)
class Numbers:
    """One window's values of a numeric feature."""

    values: Floats  # NaN where missing
    ordered: Floats  # the values that are not missing, sorted
    weights: Floats
    policies: Policies

    @classmethod
    def of(cls, values: Floats, weights: Floats, policies: Policies) -> Self:
        ordered = np.sort(values)
        return cls(values, ordered[: np.searchsorted(ordered, np.nan)], weights, policies)

    def is_shared(self, value: float) -> bool:
        """Whether enough policies have this very value for it to be shown."""
        rows = np.searchsorted(self.ordered, value, "right") - np.searchsorted(self.ordered, value)
        if rows >= self.policies.rows_for_enough:
            return True
        if rows < FEWEST_POLICIES and self.policies.per_row is None:
            return False
        return self.policies.enough(np.flatnonzero(self.values == value))

    def shares_between(self, cuts: list[float]) -> Floats:
        """The share of the rows in each range between the `cuts`. Rows with no value count only in the denominator."""
        return np.diff([0, *np.searchsorted(self.ordered, cuts), len(self.ordered)]) / len(self.values)

    def next_above(self, value: float) -> float:
        at = np.searchsorted(self.ordered, value, "right")
        return float(self.ordered[at]) if at < len(self.ordered) else np.inf

    def is_whole(self) -> bool:
        ordered = self.ordered
        if not len(ordered) or max(-ordered[0], ordered[-1]) > _LARGEST_WHOLE:
            return False
        # Checking the middle value settles most features without reading the rest.
        return ordered[len(ordered) // 2] % 1 == 0 and np.array_equal(ordered, np.rint(ordered))


class _Edge(NamedTuple):
    value: float
    above: bool  # the cut falls just above the value, which is then in the lower range


def numeric_bins(reference: Numbers, monitor: Numbers, starts: Sequence[float] | None = None) -> Bins:
    """Tenths of the reference's weight, open at both ends, with ties kept together; or bands from the given `starts`.

    A value gets its own bin if it holds a tenth of the weight, or if the feature has few values. A range that is large
    in the monitor but nearly empty in the reference, as for a newly collected feature, is cut at the monitor's tenths.

    >>> ages = Numbers.of(np.arange(20.0, 70).repeat(5), np.ones(250), Policies())
    >>> numeric_bins(ages, ages).labels[:3]
    ['up to 24', '25 to 29', '30 to 34']
    >>> numeric_bins(ages, ages, starts=[21, 30]).labels
    ['up to 20', '21 to 29', '30 and over', '(missing)']
    """
    windows = reference, monitor
    whole = monitor.is_whole() and (reference.is_whole() or not len(reference.ordered))
    if starts:
        whole = whole and all(start % 1 == 0 for start in starts)
        return _bins([_Edge(start, above=False) for start in starts], whole, digits=_PLAIN_DIGITS)
    edges = _tenths(reference, windows, whole)
    cuts = _bins(edges, whole).cuts
    before, after = (window.shares_between(cuts) for window in windows)
    unseen = has_appeared(before, after) & (after * BIN_COUNT > _TENTHS_UNSEEN)
    if unseen.any():
        edges += [edge for edge in _tenths(monitor, windows, whole) if unseen[bisect_right(cuts, edge.value)]]
    return _bins(edges, whole)


def _tenths(numbers: Numbers, windows: Sequence[Numbers], whole: bool) -> list[_Edge]:
    ordered = numbers.ordered
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < BIN_COUNT:
        tops, alone = ordered[:0], np.unique(ordered)
    else:
        known = slice(None) if len(ordered) == len(numbers.values) else ~np.isnan(numbers.values)
        tenths, fills_a_bin = weighted_quantiles(numbers.values[known], numbers.weights[known], ordered, BIN_COUNT)
        tops, alone = tenths[:-1], tenths[fills_a_bin]
    shared = [value for value in alone.tolist() if any(window.is_shared(value) for window in windows)]
    below = [_Edge(_finite(value), above=False) for value in shared]
    above = [_Edge(value, above=True) for value in edges_above([*tops.tolist(), *shared], windows, whole)]
    return [*below, *above]


def band_bins(monitor: Sample, reference: Sample | None = None) -> Bins:
    """Tenths of the monitor's exposure, by prediction. No gaps are left between them, so any other rate has a band.

    >>> band_bins(Sample.of([30, 40, 50], [0.1, 0.2, 0.3], exposure=[300, 200, 200])).labels[:3]
    ['up to 0.1', 'over 0.1 to 0.2', 'over 0.2 to 0.3']
    """
    samples = [monitor] if reference is None else [monitor, reference]
    windows = [Numbers(each.predicted, each.predicted, each.exposure, each.policies) for each in samples]
    tenths, _ = weighted_quantiles(monitor.predicted, monitor.exposure, monitor.predicted, BIN_COUNT)
    edges = edges_above(tenths[:-1].tolist(), windows, slack=_RATE_SLACK)
    bins = _bins([_Edge(value, above=True) for value in edges], whole=False)
    return bins.model_copy(update={"cuts": [cut * (1 + _RATE_SLACK) for cut in bins.cuts]})


def round_between(low: float, high: float) -> float:
    """A number strictly between the two with few digits, or `low` if there is none.

    >>> round_between(18_342.17, 18_519.03), round_between(-0.03, 0.2)
    (18400.0, 0.0)
    """
    size = (Decimal(high) - Decimal(low)).adjusted()
    for exponent in (size + 1, size, size - 1):
        step = Decimal(10) ** exponent
        candidate = float((floor(Decimal(repr(low)) / step) + 1) * step)
        if low < candidate < high:
            return candidate
    return low


def edges_above(tops: list[float], windows: Sequence[Numbers], whole: bool = False, slack: float = 0.0) -> list[float]:
    """The upper edges, in rising order, of the ranges whose largest values are `tops`.

    An edge that only a few policies have as their value is raised to a round number below the next value in the data.

    >>> sums = Numbers.of(np.array([1000.0] * 5 + [18_342.17, 18_519.03]), np.ones(7), Policies())
    >>> edges_above([1000.0, 18_342.17], [sums])
    [1000.0, 18400.0]
    """
    values = []
    for top in set(tops):
        following = min(window.next_above(top * (1 + slack)) for window in windows)
        # A range of whole numbers that ends at n is followed by one from n + 1, and both are shown.
        limit = following - 1 if whole else following
        if any(window.is_shared(top) for window in windows):
            values.append(top)
        elif whole and limit <= top + 1:
            # No whole number lies in the gap, so the edge is rounded to a multiple of five.
            values.append(float(FEWEST_POLICIES * round(top / FEWEST_POLICIES)))
        elif limit < np.inf:
            values.append(round_between(_finite(top), _finite(limit)))
    return sorted(set(map(_finite, values)))


def _finite(value: float) -> float:
    return min(max(value, -LARGEST), LARGEST)


def _bins(edges: Iterable[_Edge], whole: bool, digits: int = _LABEL_DIGITS) -> Bins:
    edges = sorted(set(edges))
    if not edges:
        return Bins(labels=["any value", MISSING])
    cuts = [float(np.nextafter(value, np.inf)) if above else value for value, above in edges]
    return Bins(cuts=cuts, labels=[*(_whole_labels(edges) if whole else _labels(edges, digits)), MISSING])


def _whole_labels(edges: list[_Edge]) -> list[str]:
    def between(first: int, last: int) -> str:
        if last < first:
            return f"between {last} and {first}"  # empty, unless a later period has fractions
        return str(first) if first == last else f"{first} to {last}"

    starts = [int(value) + 1 if above else int(value) for value, above in edges]
    inner = [between(start, following - 1) for start, following in pairwise(starts)]
    return [f"up to {starts[0] - 1}", *inner, f"{starts[-1]} and over"]


def _labels(edges: list[_Edge], digits: int) -> list[str]:
    text = _distinct_texts({value for value, _ in edges}, digits)
    lows = [f"over {text[value]}" if above else text[value] for value, above in edges]
    highs = [text[value] if above else f"under {text[value]}" for value, above in edges]
    inner = [low if low == high else f"{low} to {high}" for low, high in zip(lows[:-1], highs[1:], strict=True)]
    first = f"up to {highs[0]}" if edges[0].above else highs[0]
    last = lows[-1] if edges[-1].above else f"{lows[-1]} and over"
    return [first, *inner, last]


def _distinct_texts(values: set[float], fewest_digits: int) -> dict[float, str]:
    typical = sorted(map(abs, values))[len(values) // 2]
    near_zero = [value for value in values if abs(value) < _NEGLIGIBLE * typical]
    for digits in range(fewest_digits, _ALL_DIGITS + 1):
        text = {value: _text(value, digits) for value in values}
        if len(near_zero) == 1:
            text[near_zero[0]] = "0"
        if len(set(text.values())) == len(values):
            break
    return text


def _text(value: float, digits: int) -> str:
    """Formats a value to `digits` significant digits. One under 0.0001 gets an exponent, not a row of zeros."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:z,.{max(digits, _PLAIN_DIGITS)}g}".replace("e-0", "e-")
