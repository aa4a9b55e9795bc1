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
