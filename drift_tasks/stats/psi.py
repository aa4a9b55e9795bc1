"""The population stability index of one feature, with a KS or chi-squared test beside it."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import kolmogorov

from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers
from drift_tasks.stats.binning import Bins, category_bins, numeric_bins
from drift_tasks.stats.fast.ks import ks_distance
from drift_tasks.stats.tails import chi_squared_tail

_SHARE_FLOOR = 1e-6  # keeps the logarithm of an empty bin finite
_NAMED_LEVELS = 10  # of those that are new or gone: enough to recognise a recoding
_LARGEST_WHOLE = 1e15  # not far beyond it, every float is a whole number


class BinShare(Frozen):
    label: str
    reference: float
    monitor: float
    psi: float


class LevelChange(Frozen):
    """Levels that only one window has: how many, their share of its exposure, and the largest by name."""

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
    new: LevelChange = LevelChange()
    vanished: LevelChange = LevelChange()
    bins: Bins


def psi(
    reference: ArrayLike, monitor: ArrayLike, *, exposures: tuple[ArrayLike, ArrayLike] | None = None
) -> FeatureDrift:
    """PSI = Σ (m − r) ln(m / r) over the bins' shares of exposure, floored at 1e-6. Text is taken as categories.

    See Yurdakul and Naranjo 2020, Journal of Risk Model Validation 14(4). The bands at 0.10 and 0.25 are a convention.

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
    return feature_drift(values[0], values[1], weights=(before, after))[0]


def feature_drift(
    reference: FeatureValues,
    monitor: FeatureValues,
    *,
    weights: tuple[Floats, Floats],
    moderate: float = 0.10,
    substantial: float = 0.25,
) -> tuple[FeatureDrift, tuple[Integers, Integers]]:
    """`psi` on checked columns. It also gives each row's bin."""
    new = vanished = LevelChange()
    if isinstance(reference, Categories) and isinstance(monitor, Categories):
        bins, new, vanished = _categorical(reference, monitor, weights)
        codes = bins.codes(reference), bins.codes(monitor)
        statistic, p = _chi_squared(np.array([np.bincount(c, minlength=len(bins.labels)) for c in codes]))
    else:
        bins, statistic, p = _numeric(np.asarray(reference), np.asarray(monitor), weights[0])
        codes = bins.codes(reference), bins.codes(monitor)
    totals = np.array([np.bincount(c, w, len(bins.labels)) for c, w in zip(codes, weights, strict=True)])
    shares = totals / totals.sum(axis=1, keepdims=True)
    before, after = np.maximum(shares, _SHARE_FLOOR)
    terms = (after - before) * np.log(after / before)
    index = float(terms.sum())
    categorical = isinstance(reference, Categories)
    drift = FeatureDrift(
        type="categorical" if categorical else "numeric",
        psi=index,
        band="substantial" if index > substantial else "moderate" if index >= moderate else "stable",
        test="chi_squared" if categorical else "ks",
        statistic=statistic,
        p=p,
        shares=[
            BinShare(label=bins.labels[at], reference=shares[0, at], monitor=shares[1, at], psi=terms[at])
            for at in np.flatnonzero(totals.any(axis=0))
        ],
        missing_reference=shares[0, -1],
        missing_monitor=shares[1, -1],
        missingness=bool(index >= moderate and _missingness_psi(before[-1], after[-1]) >= index / 2),
        new=new,
        vanished=vanished,
        bins=bins,
    )
    return drift, codes


def _missingness_psi(before: float, after: float) -> float:
    """The PSI of the two bins missing and present."""
    present = np.maximum([1 - before, 1 - after], _SHARE_FLOOR)
    return float((after - before) * (np.log(after / before) - np.log(present[1] / present[0])))


def _numeric(reference: Floats, monitor: Floats, weights: Floats) -> tuple[Bins, float | None, float | None]:
    before, after = (ordered[: np.searchsorted(ordered, np.nan)] for ordered in map(np.sort, (reference, monitor)))
    if len(before) < len(reference):
        known = ~np.isnan(reference)
        reference, weights = reference[known], weights[known]
    bins = numeric_bins(reference, weights, before, whole_numbers=_whole(before) and _whole(after))
    if not len(before) or not len(after):
        return bins, None, None
    distance = ks_distance(before, after)
    return bins, distance, float(kolmogorov(distance / np.sqrt(1 / len(before) + 1 / len(after))))


def _whole(ordered: Floats) -> bool:
    if not len(ordered) or max(-ordered[0], ordered[-1]) > _LARGEST_WHOLE or ordered[len(ordered) // 2] % 1:
        return False
    return np.array_equal(ordered, np.rint(ordered))


def _categorical(
    reference: Categories, monitor: Categories, weights: tuple[Floats, Floats]
) -> tuple[Bins, LevelChange, LevelChange]:
    windows = []
    for values, weight in zip((reference, monitor), weights, strict=True):
        totals = np.bincount(np.add(values.codes, 1, dtype=np.intp), weight, len(values.levels) + 1)
        named = zip(values.levels, (totals[1:] / totals.sum()).tolist(), strict=True)
        windows.append({level: share for level, share in named if share > 0})
    before, after = windows
    levels = sorted(before.keys() | after.keys())
    shares = np.array([[window.get(level, 0.0) for level in levels] for window in windows])
    bins = category_bins(levels, shares, rows=min(map(len, weights)))
    return bins, _only_in(after, before), _only_in(before, after)


def _only_in(window: dict[str, float], other: dict[str, float]) -> LevelChange:
    levels = sorted(window.keys() - other.keys(), key=lambda level: (-window[level], level))
    return LevelChange(count=len(levels), share=sum(window[level] for level in levels), largest=levels[:_NAMED_LEVELS])


def _chi_squared(counts: Integers) -> tuple[float | None, float | None]:
    """Pearson's Σ (observed − expected)² / expected on the table of windows by bins, and its p-value."""
    counts = counts[:, counts.any(axis=0)]
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    statistic = float((np.square(counts - expected) / expected).sum())
    return statistic, chi_squared_tail(statistic, counts.shape[1] - 1)
