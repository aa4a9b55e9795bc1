"""Where in the book a test looks, in a tariff's terms, and the points that picture it."""

from dataclasses import dataclass
from math import pi, sqrt
from typing import Any

import numpy as np

from drift_tasks.decision.findings import Point
from drift_tasks.stats.arrays import Flags
from drift_tasks.stats.contrasts import Contrast, Side
from drift_tasks.stats.grid import Axis
from drift_tasks.stats.shapes import FEWEST_CLAIMS, Comparison, Pool, Shape
from drift_tasks.stats.tails import Z_95

_ABOVE_EXPECTED = 1 / sqrt(2 * pi)  # the mean positive part of a normal error with a standard deviation of 1
_MOST_POINTS = 12


@dataclass(frozen=True)
class Place:
    feature: str | None = None
    segment: str | None = None
    other_feature: str | None = None
    other_segment: str | None = None
    form: str | None = None
    is_new: bool = False
    share: float | None = None  # of the expected outcome, for a segment or a pocket

    @property
    def fields(self) -> dict[str, Any]:
        return vars(self)

    def excess(self, error: float) -> float:
        """As a share of the whole outcome. A shape that covers the book counts the parts that run above expected."""
        return abs(error) * _ABOVE_EXPECTED if self.share is None else error * self.share


def locate(compared: Comparison, shape: Shape, at: int) -> Place:
    search, since = compared.search, compared.since
    axes = search.grid.axes
    match shape:
        case "bands":
            return Place(form=search.contrasts[search.tilts[at]].form if at < len(search.tilts) else None)
        case "segment":
            code = search.segments[at]
            axis = search.axis_of_bin[code]
            label, share = axes[axis].labels[code - search.grid.starts[axis]], since.expected[code] / since.claims
            return Place(axes[axis].feature, label, is_new=bool(compared.is_new[code]), share=share)
        case "slope":
            contrast = search.contrasts[search.slopes[at]]
            return Place(axes[contrast.axis].feature, form=contrast.form)
        case "pocket":
            columns = [side[at] for side in search.pockets]
            one, other = (search.sides[column] for column in columns)
            share = search.members[:, columns[0]] @ since.pair_expected @ search.members[:, columns[1]] / since.claims
            names = [name for side in (one, other) for name in (axes[side.axis].feature, _words(axes[side.axis], side))]
            return Place(*names, share=share)  # type: ignore[arg-type, misc]
        case "interaction":
            axis, contrast = _crossing(compared, at)
            return Place(axes[axis].feature, other_feature=axes[contrast.axis].feature)
        case "spread":
            return Place()


def picture(compared: Comparison, shape: Shape, at: int) -> list[Point]:
    """The A/E after rebalancing, before the onset and since, in the cells that show the shape best."""
    search, grid = compared.search, compared.search.grid

    def by_bin(codes: Any, with_feature: bool = False) -> list[Point]:
        points = []
        for code in codes:
            number = search.axis_of_bin[code]
            axis = grid.axes[number]
            totals = [(pool.actual[code], pool.expected[code]) for pool in (compared.before, compared.since)]
            points += _point(axis.labels[code - grid.starts[number]], axis.feature if with_feature else None, *totals)
        return points

    def by_pair(rows: dict[str, Flags], columns: dict[str, Flags]) -> list[Point]:
        def cell(pool: Pool, row: Flags, column: Flags) -> tuple[float, float]:
            return float(row @ pool.pair_actual @ column), float(row @ pool.pair_expected @ column)

        return [
            point
            for series, column in columns.items()
            for label, row in rows.items()
            for point in _point(label, series, cell(compared.before, row, column), cell(compared.since, row, column))
        ]

    def clearest(codes: Any) -> Any:
        since = compared.since
        z = np.abs(since.actual - since.expected)[codes] / np.sqrt(np.maximum(since.expected[codes], FEWEST_CLAIMS))
        return np.sort(codes[np.argsort(-z, kind="stable")[:_MOST_POINTS]])

    def on_axis(axis: int) -> Any:
        codes = np.flatnonzero(search.axis_of_bin == axis)
        return codes if grid.axes[axis].ordered else clearest(codes)

    def halves(side: Side) -> dict[str, Flags]:
        axis, crossed = grid.axes[side.axis], np.arange(grid.crossed_bins)
        inside = (crossed >= grid.starts[side.axis] + side.first) & (crossed <= grid.starts[side.axis] + side.last)
        return {_words(axis, side): inside, "the rest": (search.axis_of_bin[crossed] == side.axis) & ~inside}

    match shape:
        case "bands":
            return by_bin(on_axis(0))
        case "segment":
            return by_bin(on_axis(search.axis_of_bin[search.segments[at]]))
        case "slope":
            return by_bin(on_axis(search.contrasts[search.slopes[at]].axis))
        case "pocket":
            return by_pair(*(halves(search.sides[side[at]]) for side in search.pockets))
        case "interaction":
            axis, contrast = _crossing(compared, at)
            rows = {
                grid.axes[axis].labels[code - grid.starts[axis]]: np.arange(grid.crossed_bins) == code
                for code in on_axis(axis)
            }
            high = np.flatnonzero(contrast.weights > 0)
            return by_pair(rows, halves(Side(contrast.axis, int(high[0]), int(high[-1]))))
        case "spread":
            return by_bin(clearest(search.segments), with_feature=True)


def _crossing(compared: Comparison, at: int) -> tuple[int, Contrast]:
    """The axis along which the slope of the contrast differs."""
    search = compared.search
    products = len(search.products[0])
    if at < products:
        return search.contrasts[search.products[0][at]].axis, search.contrasts[search.products[1][at]]
    return search.fans[0][at - products], search.contrasts[search.fans[1][at - products]]


def _point(label: str, series: str | None, before: tuple[float, float], since: tuple[float, float]) -> list[Point]:
    """Nothing for a cell too small to show."""
    (was, was_due), (actual, due) = before, since
    if min(actual, due) < FEWEST_CLAIMS and due < 4 * FEWEST_CLAIMS:
        return []
    # The root of a Poisson count has a standard error of a half.
    low, high = (max(sqrt(actual) + z / 2, 0) ** 2 / due for z in (-Z_95, Z_95))
    earlier = was / was_due if was_due >= FEWEST_CLAIMS else None
    return [Point(label=label, series=series, before=earlier, ratio=actual / due, low=low, high=high)]


def _words(axis: Axis, side: Side) -> str:
    if not axis.ordered:
        return axis.labels[side.first]
    is_low = side.first == 0
    cut = axis.bins.cuts[side.last if is_low else side.first - 1]
    # A cut that falls just above a value is stored as the next float.
    below = float(np.nextafter(cut, -np.inf))
    is_above = len(repr(below)) < len(repr(cut))
    value = below if is_above else cut
    text = f"{value if value.is_integer() else float(f'{value:.3g}'):,.12g}"
    if is_low:
        return f"up to {text}" if is_above else f"under {text}"
    return f"over {text}" if is_above else f"{text} and over"
