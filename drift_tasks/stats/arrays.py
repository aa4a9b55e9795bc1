"""The array types that statistics take, and the arithmetic on them that several share."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]

TINY = 1e-300  # stands in for zero, so that a quotient or a logarithm is finite
_NO_SPREAD = 1e-6  # values that differ by less are the same but for rounding


@dataclass(frozen=True)
class Categories:
    """A categorical column: each row's position in `names`, or -1 where it is missing."""

    codes: Integers
    names: list[str]
    order: tuple[str, ...] = ()  # the order in which to show the categories, if their source declares one

    def coded_as(self, names: list[str]) -> "Categories":
        """Recodes the rows as positions in `names`, which must hold every present name. Repeated names merge.

        >>> Categories(np.array([0, 1, 2, -1]), ["b", "a", "b"]).coded_as(["a", "b"]).codes.tolist()
        [1, 0, 1, -1]
        """
        code = {name: place for place, name in enumerate(names)}
        codes = np.array([*(code[name] for name in self.names), -1], np.int32).take(self.codes)
        return replace(self, codes=codes, names=names)


FeatureValues = Floats | Categories


def take(values: FeatureValues, rows: Integers) -> FeatureValues:
    return replace(values, codes=values.codes[rows]) if isinstance(values, Categories) else values[rows]


def as_numbers(values: FeatureValues) -> np.ndarray:
    return values.codes if isinstance(values, Categories) else values


def screening_sample(rows: int, size: int) -> Integers:
    """Scattered positions, for a quick screen that only decides whether all the rows need to be tested.

    A screen has a wide margin, and every finding comes from all the rows, so none depends on their order.
    """
    return np.arange(rows) if rows <= size else np.sort(np.random.default_rng(0).integers(0, rows, size))


def totals_by_bin(values: Floats | float, codes: Integers, bins: int) -> Floats:
    """Adds up the rows' `values` in each bin. Unlike `np.bincount`, it does not first copy the codes to 64 bits.

    >>> totals_by_bin(np.array([1.0, 2, 4]), np.array([0, 1, 0], np.uint8), bins=3).tolist()
    [5.0, 2.0, 0.0]
    """
    totals = np.zeros(bins)
    np.add.at(totals, codes, np.asarray(values, float))
    return totals


def totals_by_policy(values: Floats, policy: Integers | None) -> Floats:
    """Adds up `values` by policy. `policy` numbers each row's policy from 0; if None, each row is one policy.

    >>> totals_by_policy(np.array([1.0, 2, 4]), np.array([0, 1, 0])).tolist()
    [5.0, 2.0]
    """
    return values if policy is None else np.bincount(policy, values).astype(float, copy=False)


def divide(top: Floats, bottom: Floats, empty: float = 0.0) -> Floats:
    """top / bottom, or `empty` where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.zeros(np.shape(top)) + empty, where=bottom > 0)


def standardise(values: Floats, weight: Floats) -> Floats:
    """Scales `values` to a weighted mean of 0 and variance of 1. Values that do not vary become zeros.

    >>> standardise(np.array([3.0, 7]), np.ones(2))
    array([-1.,  1.])
    """
    if not weight.any():
        return np.zeros_like(values)
    centred = values - np.average(values, weights=weight)
    spread = np.sqrt(np.average(centred**2, weights=weight))
    return centred / spread if spread > _NO_SPREAD else np.zeros_like(values)


def main_effects(values: Floats, bins: list[Integers], sweeps: int, least_bins: int = 0) -> tuple[list[Floats], Floats]:
    """Least squares by backfitting: the effect of each bin of each feature, and the residuals.

    In each sweep, each feature in turn takes its bins' means out of the residuals.

    >>> effects, residual = main_effects(np.array([1.0, 2, 3, 4]), [np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])], 1)
    >>> [effect.tolist() for effect in effects], residual.tolist()
    ([[1.5, 3.5], [-0.5, 0.5]], [0.0, 0.0, 0.0, 0.0])
    """
    residual = values.copy()
    counts = [np.bincount(codes, minlength=least_bins) for codes in bins]
    effects = [np.zeros(len(count)) for count in counts]
    for _ in range(sweeps):
        for codes, count, effect in zip(bins, counts, effects, strict=True):
            means = np.bincount(codes, residual, len(count)) / count.clip(1)
            effect += means
            residual -= means[codes]
    return effects, residual
