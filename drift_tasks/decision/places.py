"""Names the part of the book that a test covers, in a tariff's terms, and gives the points of its chart.

A test is given by its shape (stats/shapes.py lists them) and its position `at` among the tests of that shape.
"""

from dataclasses import dataclass
from itertools import compress
from math import sqrt

import numpy as np

from drift_tasks.decision.findings import Point
from drift_tasks.stats.arrays import Flags, Integers
from drift_tasks.stats.credibility import FEWEST_CLAIMS
from drift_tasks.stats.grid import Axis
from drift_tasks.stats.search import Shape, Term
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
    search, since, terms = compared.search, compared.since, compared.search.terms(shape, at)
    axes = [search.grid.axes[term.axis] for term in terms]
    match shape:
        case "segment":
            label = _joined([*compress(axes[0].labels, terms[0].weights)])
            share = (since.shares @ search.columns(terms)).item()
            return Place(axes[0].feature, label, is_new=bool(compared.is_new[at]), share=share)
        case "pocket":
            one, other = search.columns(terms)[: search.grid.crossed_bins].T
            names, share = [*map(_side_name, axes, terms)], float(one @ since.pair_expected @ other / since.claims)
            return Place(axes[0].feature, names[0], axes[1].feature, names[1], share=share)
        case "interaction":
            return Place(axes[0].feature, other_feature=axes[1].feature)
    return Place(axes[0].feature, form=terms[0].form) if terms else Place()


def _joined(labels: list[str]) -> str:
    """
    >>> _joined(["north", "south"]), _joined(list("ABCDE"))
    ('north + south', 'A + B + 3 more')
    """
    return " + ".join(labels if len(labels) <= _MOST_LABELS else [*labels[:2], f"{len(labels) - 2} more"])


def _side_name(axis: Axis, term: Term) -> str:
    """Names the bins in which the term is above 0: a category, or one end of a number's range."""
    first, last = np.flatnonzero(term.weights > 0)[[0, -1]]
    if not axis.ordered:
        return axis.labels[first]
    is_low = first == 0
    cut = axis.bins.cuts[last if is_low else first - 1]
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
    search, grid, terms = compared.search, compared.search.grid, compared.search.terms(shape, at)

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

    def halves(term: Term) -> dict[str, Flags]:
        inside, on_its_axis = (
            search.columns([term])[: grid.crossed_bins, 0] > 0,
            search.axis_of_crossed_bin == term.axis,
        )
        return {_side_name(grid.axes[term.axis], term): inside, "the rest": on_its_axis & ~inside}

    axis = terms[0].axis if terms else 0
    match shape:
        case "pocket":
            return by_pair(*map(halves, terms))
        case "interaction":
            labels, first = grid.axes[axis].labels, grid.starts[axis]
            rows = {labels[code - first]: np.arange(grid.crossed_bins) == code for code in on_axis(axis)}
            return by_pair(rows, halves(terms[1]))
        case "spread":
            return by_bin(clearest(search.segments), with_feature=True)
    return by_bin(on_axis(axis))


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
