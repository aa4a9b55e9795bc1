"""Names the part of the book that a test covers, in a tariff's terms, and gives the points of its chart.

A test is given by its shape (stats/shapes.py lists them) and its position `at` among the tests of that shape.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from drift_tasks.decision.findings import Point
from drift_tasks.stats.arrays import Flags, Integers
from drift_tasks.stats.credibility import FEWEST_CLAIMS
from drift_tasks.stats.grid import Axis
from drift_tasks.stats.search import Contrast, Shape, Side
from drift_tasks.stats.shapes import Comparison
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.totals import Pool

_MOST_LABELS = 3  # A segment's name lists at most this many labels, since more would not fit in a headline.
_MOST_POINTS = 12  # as many as one chart can label
_SHOWN_IF_EMPTY = 4 * FEWEST_CLAIMS  # With this many expected claims, a cell is shown even if it has few or none.


@dataclass(frozen=True)
class Place:
    """The part of the book that a test covers. The fields are copied into a `Finding`."""

    feature: str | None = None
    segment: str | None = None
    other_feature: str | None = None
    other_segment: str | None = None
    form: str | None = None
    is_new: bool = False
    share: float | None = None  # the part's share of the book's expected outcome


def locate(compared: Comparison, shape: Shape, at: int) -> Place:
    search, since = compared.search, compared.since
    axes = search.grid.axes
    match shape:
        case "bands":
            return Place(form=search.contrasts[search.tilts[at]].form if at < len(search.tilts) else None)
        case "segment":
            axis, bins = search.segment(at)
            label = _joined([axes[axis].labels[code] for code in bins - search.grid.starts[axis]])
            return Place(axes[axis].feature, label, is_new=bool(compared.is_new[at]), share=since.shares[bins].sum())
        case "slope":
            contrast = search.contrasts[search.slopes[at]]
            return Place(axes[contrast.axis].feature, form=contrast.form)
        case "pocket":
            columns = [side[at] for side in search.pockets]
            one, other = (search.sides[column] for column in columns)
            share = search.members[:, columns[0]] @ since.pair_expected @ search.members[:, columns[1]] / since.claims
            return Place(
                feature=axes[one.axis].feature,
                segment=side_name(axes[one.axis], one),
                other_feature=axes[other.axis].feature,
                other_segment=side_name(axes[other.axis], other),
                share=float(share),
            )
        case "interaction":
            axis, contrast = crossing(compared, at)
            return Place(axes[axis].feature, other_feature=axes[contrast.axis].feature)
        case "spread":
            return Place()


def _joined(labels: list[str]) -> str:
    """
    >>> _joined(["north", "south"]), _joined(list("ABCDE"))
    ('north + south', 'A + B + 3 more')
    """
    return " + ".join(labels if len(labels) <= _MOST_LABELS else [*labels[:2], f"{len(labels) - 2} more"])


def crossing(compared: Comparison, at: int) -> tuple[int, Contrast]:
    """The two parts of an interaction: one feature's axis, and the term in the other whose slope varies along it."""
    search = compared.search
    products = len(search.products[0])
    if at < products:
        return search.contrasts[search.products[0][at]].axis, search.contrasts[search.products[1][at]]
    return search.fans[0][at - products], search.contrasts[search.fans[1][at - products]]


def side_name(axis: Axis, side: Side) -> str:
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


def picture(compared: Comparison, shape: Shape, at: int) -> list[Point]:
    """The A/E relative to the whole book's, before the drift began and since, in the cells that show it best."""
    search, grid = compared.search, compared.search.grid

    def by_bin(codes: Integers, with_feature: bool = False) -> list[Point]:
        points = []
        for code in codes:
            number = search.axis_of_bin[code]
            axis = grid.axes[number]
            totals = [
                _cell(pool, pool.actual[code], pool.expected[code], pool.claimants[code])
                for pool in (compared.before, compared.since)
            ]
            points += _point(axis.labels[code - grid.starts[number]], axis.feature if with_feature else None, *totals)
        return points

    def by_pair(rows: dict[str, Flags], columns: dict[str, Flags]) -> list[Point]:
        def cell(pool: Pool, row: Flags, column: Flags) -> tuple[float, float]:
            tables = pool.pair_actual, pool.pair_expected, pool.pair_claimants
            return _cell(pool, *(float(row @ table @ column) for table in tables))

        return [
            point
            for series, column in columns.items()
            for label, row in rows.items()
            for point in _point(label, series, cell(compared.before, row, column), cell(compared.since, row, column))
        ]

    def clearest(codes: Integers) -> Integers:
        since = compared.since
        z = np.abs(since.excess)[codes] / np.sqrt(np.maximum(since.expected[codes], FEWEST_CLAIMS))
        return np.sort(codes[np.argsort(-z, kind="stable")[:_MOST_POINTS]])

    def on_axis(axis: int) -> Integers:
        codes = np.flatnonzero(search.axis_of_bin == axis)
        return codes if grid.axes[axis].ordered else clearest(codes)

    def halves(side: Side) -> dict[str, Flags]:
        axis, crossed = grid.axes[side.axis], np.arange(grid.crossed_bins)
        inside = (crossed >= grid.starts[side.axis] + side.first) & (crossed <= grid.starts[side.axis] + side.last)
        return {side_name(axis, side): inside, "the rest": (search.axis_of_bin[crossed] == side.axis) & ~inside}

    match shape:
        case "bands":
            return by_bin(on_axis(0))
        case "segment":
            return by_bin(on_axis(search.segment(at)[0]))
        case "slope":
            return by_bin(on_axis(search.contrasts[search.slopes[at]].axis))
        case "pocket":
            return by_pair(*(halves(search.sides[side[at]]) for side in search.pockets))
        case "interaction":
            axis, contrast = crossing(compared, at)
            rows = {
                grid.axes[axis].labels[code - grid.starts[axis]]: np.arange(grid.crossed_bins) == code
                for code in on_axis(axis)
            }
            high = np.flatnonzero(contrast.weights > 0)
            return by_pair(rows, halves(Side(contrast.axis, int(high[0]), int(high[-1]))))
        case "spread":
            return by_bin(clearest(search.segments), with_feature=True)


def _cell(pool: Pool, actual: float, expected: float, claimants: float) -> tuple[float, float]:
    """The cell's actual and expected, or zeros if it has so few claimants that its amounts must stay private."""
    return (0.0, 0.0) if pool.is_private(claimants) else (actual, expected)


def _point(label: str, series: str | None, before: tuple[float, float], since: tuple[float, float]) -> list[Point]:
    """The cell's point in the picture, or an empty list if the cell is too small to show."""
    (was, was_due), (actual, due) = before, since
    if min(actual, due) < FEWEST_CLAIMS and due < _SHOWN_IF_EMPTY:
        return []
    # The root of a Poisson count has a standard error of a half.
    low, high = (max(sqrt(actual) + z / 2, 0) ** 2 / due for z in (-Z_95, Z_95))
    earlier = was / was_due if was_due >= FEWEST_CLAIMS else None
    return [Point(label=label, series=series, before=earlier, ratio=actual / due, low=low, high=high)]
