"""Lists the drift tests that a grid of bins allows, as weights on the bins. shapes.py carries them out.

No test is chosen from the outcomes. A pocket is the risks in a range or category (a side) of each of two features.
Crossed features are those whose totals are also kept for each pair of bins.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from drift_tasks.stats.arrays import TINY, Flags, Floats, Integers, standardise
from drift_tasks.stats.binning import new_business
from drift_tasks.stats.grid import Axis, Grid

# A pocket's sides are cut nearest these shares of the book, from each end. Finer cuts would add tests, and little else.
_SIDE_SHARES = (0.1, 0.2, 0.3, 0.5)
# A side holds between these shares of the book. A smaller one would make pockets too thin to test, and a larger one
# would be most of the book.
_SMALLEST_SIDE, _LARGEST_SIDE = 0.03, 0.75
_FEW_CATEGORIES = 4  # A feature with at most this many categories gets a contrast for each, to test interactions.

Form = Literal["line", "bend", "step", "category"]

Shape = Literal["bands", "segment", "slope", "pocket", "interaction", "spread"]
Pairs = tuple[Integers, Integers]  # the first of each pair, and the second


@dataclass(frozen=True)
class Contrast:
    """A pattern, such as a line, as weights on one axis's bins. They have mean 0 and variance 1 over the book."""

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
    """Lists each axis's contrasts. A line follows the log prediction, or a feature's rank. A bend is its square.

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
    skew = (weight * line**3).sum() / total  # Subtracting skew × line makes the bend uncorrelated with the line.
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


class Search:
    """The tests on a grid, whose axis 0 holds the bands of the prediction and whose others hold the features.

    `expected` is the book's expected outcome in each bin. `in_reference` is the part of it that the reference had,
    which shows what business is new.
    """

    def __init__(self, grid: Grid, expected: Floats, in_reference: Floats | None = None) -> None:
        self.grid, self.contrasts, self.sides = grid, contrasts(grid, expected), sides(grid, expected)
        self.axis_of_bin = np.repeat(np.arange(len(grid.axes)), np.diff(grid.starts))
        self.axis_of_contrast = np.array([each.axis for each in self.contrasts], int)
        self.axis_of_side = np.array([each.axis for each in self.sides], int)
        self._expected, self._in_reference = expected, in_reference

    @cached_property
    def weights(self) -> Floats:
        """A row for each bin, and a column for each contrast."""
        weights = np.zeros((len(self.axis_of_bin), len(self.contrasts)))
        for column, contrast in enumerate(self.contrasts):
            weights[self.grid.bins_of(contrast.axis), column] = contrast.weights
        return weights

    @cached_property
    def members(self) -> Floats:
        """A row for each crossed bin, and a column for each side: 1 where the bin is on that side."""
        members = np.zeros((self.grid.crossed_bins, len(self.sides)))
        for column, side in enumerate(self.sides):
            members[self.grid.starts[side.axis] + np.arange(side.first, side.last + 1), column] = 1
        return members

    @cached_property
    def tilts(self) -> Integers:
        """The line and the bend across the bands, as positions in `contrasts`."""
        return np.flatnonzero(self._has_form("line", "bend") & (self.axis_of_contrast == 0))

    @cached_property
    def slopes(self) -> Integers:
        """The line and the bend along each numeric feature, as positions in `contrasts`."""
        return np.flatnonzero(self._has_form("line", "bend") & (self.axis_of_contrast > 0))

    @cached_property
    def segments(self) -> Integers:
        """The bins of the features that have any business."""
        return np.flatnonzero((self.axis_of_bin > 0) & (self._expected > 0))

    @cached_property
    def new_books(self) -> list[Integers]:
        """The new categories of each feature that has several, which are tested together as one more segment.

        An acquired book brings its own brokers or areas, each of which may be too small to show its error alone.
        """
        if self._in_reference is None:
            return []
        grid, earlier, later = self.grid, self._in_reference, self._expected - self._in_reference
        then, now = (each / each[grid.bins_of(0)].sum() for each in (earlier, later))
        books = (
            grid.starts[at] + np.flatnonzero(new_business(then[grid.bins_of(at)], now[grid.bins_of(at)]))
            for at, axis in enumerate(grid.axes)
            if not axis.ordered
        )
        return [bins for bins in books if len(bins) > 1]

    def segment(self, at: int) -> tuple[int, Integers]:
        """The axis and bins of segment test `at`. The tests of `segments` are numbered first, then `new_books`."""
        bins = self.segments[at : at + 1] if at < len(self.segments) else self.new_books[at - len(self.segments)]
        return int(self.axis_of_bin[bins[0]]), bins

    def by_segment(self, values: Floats) -> Floats:
        """Adds up the bins' values for each segment test: `segments` first, then `new_books`."""
        return np.append(values[self.segments], [values[bins].sum() for bins in self.new_books])

    @cached_property
    def pockets(self) -> Pairs:
        """Each pair of sides of two different features, as positions in `sides`."""
        one, other = np.nonzero(self.axis_of_side[:, None] < self.axis_of_side)
        return one, other

    @cached_property
    def products(self) -> Pairs:
        """Each pair of contrasts of two different features, as positions in `contrasts`."""
        axes = self.axis_of_contrast
        one, other = np.nonzero((axes[:, None] < axes) & self._can_interact[:, None] & self._can_interact)
        return one, other

    @cached_property
    def fans(self) -> Pairs:
        """Pairs each many-category feature with each contrast, to test whether that slope differs by category."""
        axes = np.setdiff1d(np.arange(1, self.grid.crossed), self.axis_of_contrast)
        across = np.flatnonzero(self._can_interact)
        return np.repeat(axes, len(across)), np.tile(across, len(axes))

    @cached_property
    def band_terms(self) -> Floats:
        """For one joint test: a row for each crossed bin, and a column for each band."""
        return np.eye(self.grid.crossed_bins)[:, self._axis_of_crossed_bin == 0]

    @cached_property
    def spread_terms(self) -> list[Floats]:
        """Two designs for drift spread thinly over many features: every bin; or numeric features as line and bend."""
        grid, axes = self.grid, self._axis_of_crossed_bin
        crossed_features = grid.crossed - 1
        if crossed_features < 2:
            return []
        bins = np.eye(grid.crossed_bins)
        categories = bins[:, np.array([not grid.axes[axis].ordered for axis in axes])]
        lines_and_bends = self.weights[: grid.crossed_bins, self._has_form("line", "bend") & self._of_crossed_feature]
        return [bins[:, axes > 0], np.hstack([categories, lines_and_bends])]

    def by_axis(self, values: Floats) -> Floats:
        """Adds up each axis's rows. `values` has a row for every bin, or for every crossed bin."""
        axes = len(self.grid.axes) if len(values) > self.grid.crossed_bins else self.grid.crossed
        return np.add.reduceat(values, self.grid.starts[:axes])

    @property
    def _axis_of_crossed_bin(self) -> Integers:
        return self.axis_of_bin[: self.grid.crossed_bins]

    @property
    def _of_crossed_feature(self) -> Flags:
        return (self.axis_of_contrast > 0) & (self.axis_of_contrast < self.grid.crossed)

    @cached_property
    def _can_interact(self) -> Flags:
        return self._of_crossed_feature & ~self._has_form("bend")

    def _has_form(self, *forms: str) -> Flags:
        return np.array([each.form in forms for each in self.contrasts], bool)
