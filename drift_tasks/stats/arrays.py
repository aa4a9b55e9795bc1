"""The array types that statistics take."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Flags = NDArray[np.bool_]

TINY = 1e-300  # stands in for zero, so that a quotient or a logarithm is finite


@dataclass(frozen=True)
class Categories:
    """A categorical column: each row's position in `names`, or -1 where it is missing."""

    codes: Integers
    names: list[str]


FeatureValues = Floats | Categories


def take(values: FeatureValues, rows: Integers) -> FeatureValues:
    return Categories(values.codes[rows], values.names) if isinstance(values, Categories) else values[rows]


def totals_by_policy(values: Floats, policy: Integers | None) -> Floats:
    """`policy` numbers the rows' policies from 0. Without it each row is its own.

    >>> totals_by_policy(np.array([1.0, 2, 4]), np.array([0, 1, 0])).tolist()
    [5.0, 2.0]
    """
    return values if policy is None else np.bincount(policy, values).astype(float, copy=False)
