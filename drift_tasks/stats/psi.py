"""The population stability index of one feature, with a KS or chi-squared test beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import kolmogorov

from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers, totals_by_bin
from drift_tasks.stats.binning import Bins, TariffBands
from drift_tasks.stats.categories import CategoryTotals, category_bins
from drift_tasks.stats.fast import ks_distance
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies, is_thin
from drift_tasks.stats.ranges import Numbers, numeric_bins
from drift_tasks.stats.tails import chi_squared_tail

_SHARE_FLOOR = 1e-6  # keeps the logarithm of an empty bin finite
_NAMED_CATEGORIES = 10  # At most this many new or vanished categories are named: enough to recognise a recoding.
_THIN_BIN_ROWS = FEWEST_POLICIES / 2  # PSI assumes this many rows in a bin whose small count is hidden for privacy.


class BinShare(Frozen):
    label: str
    reference: float
    monitor: float
    psi: float


class CategoryChange(Frozen):
    """Categories that only one window has: how many, their share of its exposure, and the largest by name.

    `largest` and `share` leave out anything that belongs to only a few policies.
    """

    count: int = 0
    share: float = 0.0
    largest: list[str] = []


class FeatureDrift(Frozen):
    type: Literal["numeric", "categorical"]
    psi: float
    band: Literal["stable", "moderate", "substantial"]
    test: Literal["ks", "chi_squared"]
    statistic: float | None
    p: float | None
    shares: list[BinShare]
    missing_reference: float
    missing_monitor: float
    missingness: bool  # the shift is mostly values going missing, or coming back
    new: CategoryChange = CategoryChange()
    vanished: CategoryChange = CategoryChange()
    bins: Bins
    hosts: list[str] = []  # the labels of bins that absorbed a bin with too few policies to show, in either window


def psi(
    reference: ArrayLike, monitor: ArrayLike, *, exposures: tuple[ArrayLike, ArrayLike] | None = None
) -> FeatureDrift:
    """PSI = Σ (m − r) ln(m / r), where m and r are a bin's monitor and reference shares of exposure, at least 1e-6.

    See Yurdakul and Naranjo 2020, Journal of Risk Model Validation 14(4). The bands at 0.10 and 0.25 are a convention.
    Text is taken as categories. The arrays are the caller's own, so no small bin is hidden for privacy.

    >>> drift = psi(np.arange(100) < 3, np.arange(100) < 60)
    >>> round(drift.psi, 2), drift.band
    (2.21, 'substantial')
    """
    columns = [pd.Series(np.asarray(values)).infer_objects() for values in (reference, monitor)]
    before, after = (np.asarray(w, float) for w in exposures or [np.ones(len(column)) for column in columns])
    for column, weights in zip(columns, (before, after), strict=True):
        if not len(column) or weights.shape != column.shape or not 0 < weights.min() <= weights.max() < np.inf:
            raise InputError("Each window needs values, and a finite exposure above zero for each of them.")
    values: list[FeatureValues]
    if all(map(pd.api.types.is_numeric_dtype, columns)):
        values = [column.to_numpy(float) for column in columns]
    else:
        values = [Categories(codes, list(names)) for codes, names in (c.astype("string").factorize() for c in columns)]
    unrestricted = [Policies(per_row=np.full(len(column), float(FEWEST_POLICIES))) for column in columns]
    return feature_drift(values[0], values[1], weights=(before, after), policies=unrestricted)[0]


def feature_drift(
    reference: FeatureValues,
    monitor: FeatureValues,
    *,
    weights: tuple[Floats, Floats],
    policies: Sequence[Policies] = (Policies(), Policies()),
    bands: TariffBands | None = None,
    moderate: float = 0.10,
    substantial: float = 0.25,
) -> tuple[FeatureDrift, tuple[Integers, Integers]]:
    """As `psi`, on validated columns, but hiding bins of only a few policies. It also returns each row's bin."""
    categories = numbers = None
    if isinstance(reference, Categories) and isinstance(monitor, Categories):
        categories = list(map(CategoryTotals.of, (reference, monitor), weights, policies))
        bins = category_bins(categories[0], categories[1], bands if isinstance(bands, dict) else None)
    else:
        columns = np.asarray(reference), np.asarray(monitor)
        numbers = list(map(Numbers.of, columns, weights, policies))
        bins = numeric_bins(numbers[0], numbers[1], bands if isinstance(bands, list) else None)
    before, after = map(_Binned.of, (bins, bins), (reference, monitor), weights, policies)

    shown = np.flatnonzero(before.shares + after.shares)
    terms = (after.floored - before.floored) * np.log(after.floored / before.floored)
    index = float(terms[shown].sum())
    statistic, p = _ks(numbers, before, after) if numbers else _chi_squared(before, after)
    mostly_missingness = _missingness_psi(before.floored[-1], after.floored[-1]) >= index / 2
    drift = FeatureDrift(
        type="numeric" if numbers else "categorical",
        psi=index,
        band="substantial" if index > substantial else "moderate" if index >= moderate else "stable",
        test="ks" if numbers else "chi_squared",
        statistic=statistic,
        p=p,
        shares=[
            BinShare(label=bins.labels[at], reference=before.shares[at], monitor=after.shares[at], psi=terms[at])
            for at in shown
        ],
        missing_reference=before.shares[-1],
        missing_monitor=after.shares[-1],
        missingness=index >= moderate and mostly_missingness,
        new=_only_in(categories[1], categories[0], after) if categories else CategoryChange(),
        vanished=_only_in(categories[0], categories[1], before) if categories else CategoryChange(),
        bins=bins,
        hosts=[bins.labels[at] for at in sorted({*before.hosts.values(), *after.hosts.values()})],
    )
    return drift, (before.codes, after.codes)


@dataclass(frozen=True)
class _Binned:
    """One window's bins. A bin with too few policies to show is counted in another bin, its host."""

    codes: Integers
    hosts: dict[int, int]
    shares: Floats
    floored: Floats  # the shares raised above zero, so that PSI's logarithms are finite

    @classmethod
    def of(cls, bins: Bins, values: FeatureValues, weights: Floats, policies: Policies) -> Self:
        codes = bins.codes(values)
        hosts = bins.hosts(codes, policies)
        codes = bins.moved(codes, hosts)
        totals = totals_by_bin(weights, codes, len(bins.labels))
        shares = totals / totals.sum()
        floored = np.maximum(shares, _SHARE_FLOOR)
        # A hidden bin is not taken as empty, or a fall from six policies to four would show as a large shift.
        floored[[code for code in hosts if not shares[code]]] = _THIN_BIN_ROWS / len(codes)
        return cls(codes, hosts, shares, floored)


def _missingness_psi(before: float, after: float) -> float:
    """The PSI of the two bins missing and present.

    >>> round(_missingness_psi(0.1, 0.5), 3)  # 0.4 ln(0.5 / 0.1) − 0.4 ln(0.5 / 0.9)
    0.879
    """
    present = np.maximum([1 - before, 1 - after], _SHARE_FLOOR)
    return float((after - before) * (np.log(after / before) - np.log(present[1] / present[0])))


def _ks(numbers: list[Numbers], before: _Binned, after: _Binned) -> tuple[float | None, float | None]:
    """The distance D, and P(K > D / sqrt(1 / n₁ + 1 / n₂)) under Kolmogorov's limiting distribution.

    >>> drift = psi(np.arange(200), np.arange(200) + 20)  # P(K > 1)
    >>> round(drift.statistic, 3), round(drift.p, 2)
    (0.1, 0.27)
    """
    if not (before.shares[:-1].any() and after.shares[:-1].any()):
        return None, None
    first, second = (window.ordered for window in numbers)
    distance = ks_distance(first, second)
    return distance, float(kolmogorov(distance / np.sqrt(1 / len(first) + 1 / len(second))))


def _chi_squared(before: _Binned, after: _Binned) -> tuple[float | None, float | None]:
    """Pearson's Σ (observed − expected)² / expected on the table of windows by bins, and its p-value.

    >>> round(psi(["a"] * 60 + ["b"] * 40, ["a"] * 40 + ["b"] * 60).statistic, 3)  # 4 × 10² / 50
    8.0
    """
    counts = np.array([totals_by_bin(1, window.codes, len(window.shares)) for window in (before, after)])
    counts[:, [*before.hosts, *after.hosts]] = 0
    if not counts.any(axis=1).all():
        return None, None
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    statistic = float((np.square(counts - expected) / expected).sum())
    return statistic, chi_squared_tail(statistic, counts.shape[1] - 1)


def _only_in(window: CategoryTotals, other: CategoryTotals, binned: _Binned) -> CategoryChange:
    only = window.shares.keys() - other.shares.keys()
    if not only:
        return CategoryChange()
    largest = sorted(only & window.nameable, key=lambda category: (-window.shares[category], category))[
        :_NAMED_CATEGORIES
    ]
    # Bin shares are published, so `share` must not isolate a few policies, directly or by subtraction from a bin.
    in_only = np.array([*(category in only for category in window.values.names), False]).take(window.values.codes)
    halves, count = 2 * binned.codes.astype(np.intp) + in_only, 2 * len(binned.shares)
    rest, theirs = window.policies.count(halves, count).reshape(-1, 2).T
    part = np.bincount(halves, window.weights, count)[1::2] / window.weights.sum()
    share = np.where(is_thin(rest), binned.shares, part)[theirs >= FEWEST_POLICIES].sum()
    return CategoryChange(count=len(only), share=share, largest=largest)
