"""The directions in which drift is looked for, as weights on a grid's bins. They depend on no outcome."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from drift_tasks.stats.arrays import TINY, Floats, standardise
from drift_tasks.stats.grid import Axis, Grid

# A pocket's sides are cut nearest these shares of the book, from each end. Finer cuts would add tests, and little else.
_SIDE_SHARES = (0.1, 0.2, 0.3, 0.5)
_SMALLEST_SIDE, _LARGEST_SIDE = 0.03, 0.75  # a smaller one makes pockets too thin to test; a larger, no pocket
_FEW_CATEGORIES = 4  # up to which each category is also a contrast, to be crossed with other features

Form = Literal["line", "bend", "step", "category"]


@dataclass(frozen=True)
class Contrast:
    """Has mean 0 and variance 1 over the book."""

    axis: int
    form: Form
    weights: Floats  # for each bin of the axis


@dataclass(frozen=True)
class Side:
    """Neighbouring bins of one axis, from `first` to `last`. Two sides make a pocket."""

    axis: int
    first: int
    last: int


def contrasts(grid: Grid, expected: Floats) -> list[Contrast]:
    """A line runs along the log prediction for the bands, and along the rank for a number. A bend is its square.

    >>> from drift_tasks.stats.binning import Bins
    >>> bands = Axis(feature=None, bins=Bins(labels=["low", "middle", "high", "(missing)"]), ordered=True)
    >>> found = contrasts(Grid.of(bands, [], log_rates=[-3, -2, -1, 0]), np.array([1.0, 2, 1, 0]))
    >>> [(each.form, each.weights.round(1).tolist()) for each in found[:2]]
    [('line', [-1.4, 0.0, 1.4, 0.0]), ('bend', [1.0, -1.0, 1.0, 0.0])]
    """
    found = []
    for at, axis in enumerate(grid.axes):
        weight = expected[grid.bins_of(at)]
        forms = _on_a_scale(grid, axis, weight) if axis.ordered else _by_category(weight)
        found += [Contrast(at, form, weights) for form, weights in forms if weights.any()]
    return found


def _on_a_scale(grid: Grid, axis: Axis, expected: Floats) -> list[tuple[Form, Floats]]:
    weight = np.append(expected[:-1], 0)  # a missing value has no place on the scale
    total = max(weight.sum(), TINY)
    rank = (np.cumsum(weight) - weight / 2) / total
    line = standardise(rank if axis.feature else np.array(grid.log_rates), weight)
    skew = (weight * line**3).sum() / total  # taking it off leaves the bend uncorrelated with the line
    forms: list[tuple[Form, Floats]] = [("line", line), ("bend", line**2 - skew * line)]
    if np.count_nonzero(weight) > 2:  # with two bins, the line is the step
        forms.append(("step", np.sign(line)))
    return [(form, np.append(standardise(values, weight)[:-1], 0)) for form, values in forms]


def _by_category(expected: Floats) -> list[tuple[Form, Floats]]:
    present = np.flatnonzero(expected)
    if len(present) > _FEW_CATEGORIES:
        return []
    if len(present) == 2:
        present = present[:1]  # the second of two only mirrors the first
    codes = np.arange(len(expected))
    return [("category", standardise(np.where(codes == code, 1.0, 0.0), expected)) for code in present]


def sides(grid: Grid, expected: Floats) -> list[Side]:
    """The sides of the crossed features: each category, and the low and high ends of each numeric feature."""
    found = []
    for at, axis in enumerate(grid.axes[1 : grid.crossed], 1):
        shares = expected[grid.bins_of(at)] / max(expected[grid.bins_of(at)].sum(), TINY)
        ranges = [(code, code) for code in range(len(shares))]
        if axis.ordered:
            last, upwards, downwards = len(shares) - 2, np.cumsum(shares[:-1]), np.cumsum(shares[-2::-1])
            ranges = [(0, int(np.abs(upwards - share).argmin())) for share in _SIDE_SHARES]
            ranges += [(last - int(np.abs(downwards - share).argmin()), last) for share in _SIDE_SHARES]
        for first, last in dict.fromkeys(ranges):
            if _SMALLEST_SIDE <= shares[first : last + 1].sum() <= _LARGEST_SIDE:
                found.append(Side(at, first, last))
    return found
