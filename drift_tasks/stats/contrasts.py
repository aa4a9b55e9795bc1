"""The directions in which drift is looked for, as weights on a grid's bins. They depend on no outcome."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.autocalibration import standardise
from drift_tasks.stats.grid import Grid

# A pocket's sides are cut nearest these shares of the book, from each end. Finer cuts would add tests, and little else.
_SIDE_SHARES = (0.1, 0.2, 0.3, 0.5)
_SMALLEST_SIDE, _LARGEST_SIDE = 0.03, 0.75  # a smaller one makes pockets too thin to test; a larger, no pocket
_FEW_CATEGORIES = 4  # up to which each category is also a contrast, to be crossed with other features


@dataclass(frozen=True)
class Contrast:
    """Has mean 0 and variance 1 over the book."""

    axis: int
    form: Literal["line", "bend", "step", "category"]
    weights: Floats  # for each bin of the axis


@dataclass(frozen=True)
class Side:
    """Neighbouring bins of one axis, from `first` to `last`. Two sides make a pocket."""

    axis: int
    first: int
    last: int


def contrasts(grid: Grid, expected: Floats) -> list[Contrast]:
    """A line runs along the log prediction for the bands, and along the rank for a number. A bend is its square."""
    found = []
    for at, axis in enumerate(grid.axes):
        weight = expected[grid.bins_of(at)]
        forms: list[tuple[Literal["line", "bend", "step", "category"], Floats]] = []
        if axis.ordered:
            weight = np.append(weight[:-1], 0)  # a missing value has no place on the scale
            rank = (np.cumsum(weight) - weight / 2) / max(weight.sum(), 1e-300)
            line = standardise(rank if axis.feature else np.array(grid.log_rates), weight)
            skew = (weight * line**3).sum() / max(weight.sum(), 1e-300)
            forms = [("line", line), ("bend", line**2 - skew * line), ("step", np.sign(line))]
        elif len(present := np.flatnonzero(weight)) <= _FEW_CATEGORIES:
            alone = present[:1] if len(present) == 2 else present  # the second of two only mirrors the first
            forms = [("category", (np.arange(len(weight)) == code).astype(float)) for code in alone]
        for form, values in forms:
            weights = standardise(values, weight)
            if axis.ordered:
                weights[-1] = 0
            if weights.any() and not (form == "step" and np.count_nonzero(weight) <= 2):
                found.append(Contrast(at, form, weights))
    return found


def sides(grid: Grid, expected: Floats) -> list[Side]:
    """Of the crossed features: each category, and the low and high ends of each number."""
    found = []
    for at, axis in enumerate(grid.axes[1 : grid.crossed], 1):
        shares = expected[grid.bins_of(at)] / max(expected[grid.bins_of(at)].sum(), 1e-300)
        ranges = [(code, code) for code in range(len(shares))]
        if axis.ordered:
            last, upwards, downwards = len(shares) - 2, np.cumsum(shares[:-1]), np.cumsum(shares[-2::-1])
            ranges = [(0, int(np.abs(upwards - share).argmin())) for share in _SIDE_SHARES]
            ranges += [(last - int(np.abs(downwards - share).argmin()), last) for share in _SIDE_SHARES]
        for first, last in dict.fromkeys(ranges):
            if _SMALLEST_SIDE <= shares[first : last + 1].sum() <= _LARGEST_SIDE:
                found.append(Side(at, first, last))
    return found
