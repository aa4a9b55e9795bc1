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

Shape = Literal["bands", "segment", "slope", "pocket", "interaction", "spread"]
Pairs = tuple[Integers, Integers]  # the first of each pair, and the second
# A contrast (line, bend, step or category) has mean 0 and variance 1 over the book. A part is 1 in its bins, and 0 in
# the others. "each" stands for every bin taken by itself.
Form = Literal["line", "bend", "step", "category", "part", "each"]


@dataclass(frozen=True)
class Term:
    """A pattern, such as a line or a segment, as a weight for each of one axis's bins."""

    axis: int
    form: Form
    weights: Floats


def contrasts(grid: Grid, expected: Floats) -> list[Term]:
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
        found += [Term(at, form, weights) for form, weights in forms if weights.any()]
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


def sides(grid: Grid, expected: Floats) -> list[Term]:
    """The sides of the crossed features: each category, and the low and high ends of each numeric feature."""
    found = []
    for at, axis in enumerate(grid.axes[1 : grid.crossed], 1):
        shares = expected[grid.bins_of(at)] / max(expected[grid.bins_of(at)].sum(), TINY)
        codes = np.arange(len(shares))
        parts = [codes == code for code in codes]
        if axis.ordered:  # the last bin is for missing values, and lies at neither end
            last, upwards, downwards = codes[-2], np.cumsum(shares[:-1]), np.cumsum(shares[-2::-1])
            ranges = [(0, np.abs(upwards - share).argmin()) for share in _SIDE_SHARES]
            ranges += [(last - np.abs(downwards - share).argmin(), last) for share in _SIDE_SHARES]
            # Where most values are missing, a range may take in all the others, and is then no end either.
            parts = [(codes >= low) & (codes <= high) for low, high in dict.fromkeys(ranges) if high - low < last]
        sized = [part for part in parts if _SMALLEST_SIDE <= shares[part].sum() <= _LARGEST_SIDE]
        found += [Term(at, "part", part.astype(float)) for part in sized]
    return found


class Search:
    """The tests on a grid, whose axis 0 holds the bands of the prediction and whose others hold the features.

    `expected` is the book's expected outcome in each bin. `in_reference` is the part of it that the reference had,
    which shows what business is new.
    """

    def __init__(self, grid: Grid, expected: Floats, in_reference: Floats | None = None) -> None:
        self.grid, self.contrasts, self.sides = grid, contrasts(grid, expected), sides(grid, expected)
        self.axis_of_bin = np.repeat(np.arange(len(grid.axes)), np.diff(grid.starts))
        self.axis_of_crossed_bin = self.axis_of_bin[: grid.crossed_bins]
        self.axis_of_contrast = np.array([each.axis for each in self.contrasts], int)
        self.axis_of_side = np.array([each.axis for each in self.sides], int)
        self.weights, self.members = self.columns(self.contrasts), self.columns(self.sides)[: grid.crossed_bins]
        self._expected, self._in_reference = expected, in_reference

    def columns(self, terms: list[Term]) -> Floats:
        """A row for each bin of the grid, and a column for each term."""
        weights = np.zeros((len(self.axis_of_bin), len(terms)))
        for column, term in enumerate(terms):
            weights[self.grid.bins_of(term.axis), column] = term.weights
        return weights

    def terms(self, shape: Shape, at: int) -> list[Term]:
        """What a shape's test number `at` covers: a term on each of its axes, or none for a joint test."""
        match shape:
            case "bands" if at < len(self.tilts):
                return [self.contrasts[self.tilts[at]]]
            case "segment":
                bins = (
                    self.segments[at : at + 1] if at < len(self.segments) else self.new_books[at - len(self.segments)]
                )
                axis = int(self.axis_of_bin[bins[0]])
                return [Term(axis, "part", np.isin(np.flatnonzero(self.axis_of_bin == axis), bins).astype(float))]
            case "slope":
                return [self.contrasts[self.slopes[at]]]
            case "pocket":
                return [self.sides[side[at]] for side in self.pockets]
            case "interaction" if at < len(self.products[0]):
                return [self.contrasts[side[at]] for side in self.products]
            case "interaction":
                axis, across = (side[at - len(self.products[0])] for side in self.fans)
                return [Term(axis, "each", np.ones(len(self.grid.axes[axis].labels))), self.contrasts[across]]
        return []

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
        return np.eye(self.grid.crossed_bins)[:, self.axis_of_crossed_bin == 0]

    @cached_property
    def spread_terms(self) -> list[Floats]:
        """Two designs for drift spread thinly over many features: every bin; or numeric features as line and bend."""
        grid, axes = self.grid, self.axis_of_crossed_bin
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
    def _of_crossed_feature(self) -> Flags:
        return (self.axis_of_contrast > 0) & (self.axis_of_contrast < self.grid.crossed)

    @cached_property
    def _can_interact(self) -> Flags:
        return self._of_crossed_feature & ~self._has_form("bend")

    def _has_form(self, *forms: str) -> Flags:
        return np.array([each.form in forms for each in self.contrasts], bool)
