"""A window's effective claims, added up by bin and by pair of bins. Totals add across periods, and hold no row."""

import base64
import io
from collections.abc import Callable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.fast.pairs import pair_totals
from drift_tasks.stats.folds import FOLDS
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.parallel import parallel_map


def _to_text(values: Floats) -> str:
    packed = io.BytesIO()
    np.savez_compressed(packed, values=values.astype(np.float32))
    return base64.b64encode(packed.getvalue()).decode()


def _from_text(stored: Any) -> Floats:
    return np.load(io.BytesIO(base64.b64decode(stored)))["values"].astype(float) if isinstance(stored, str) else stored


# As JSON numbers, three years of pairs would take tens of megabytes.
StoredFloats = Annotated[
    Floats,
    GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(
            _from_text, serialization=core_schema.plain_serializer_function_ser_schema(_to_text, when_used="json")
        )
    ),
]


class Totals(Frozen):
    """With X the rows' 0/1 membership of a grid's bins."""

    actual: StoredFloats  # Xᵀ actual, a row for each fold
    expected: StoredFloats
    squares: StoredFloats  # Xᵀ (actual − expected)², which shows where amounts vary more than elsewhere; 0 for counts
    pair_actual: StoredFloats  # Xᵀ diag(actual) X, over the crossed bins
    pair_expected: StoredFloats
    claimants: StoredFloats | None = None  # the policies with an outcome, as `claimant_shares` counts them
    pair_claimants: StoredFloats | None = None
    by_period: dict[Period, "Totals"] = {}  # in a window of several, each rebalanced by itself, to show their seasons

    @property
    def arrays(self) -> dict[str, Floats]:
        return {name: values for name, values in self if isinstance(values, np.ndarray)}

    def __add__(self, other: "Totals") -> "Totals":
        theirs = other.arrays
        return Totals(**{name: values + theirs[name] for name, values in self.arrays.items() if name in theirs})

    def regridded(self, old: Grid, new: Grid) -> Self:
        into = np.eye(new.starts[-1])[old.places_in(new)]  # a row for each old bin, with a 1 at its new one
        crossed = into[: old.crossed_bins, : new.crossed_bins]
        return type(self)(
            **{
                name: crossed.T @ values @ crossed if name.startswith("pair_") else values @ into
                for name, values in self.arrays.items()
            },
            by_period={period: totals.regridded(old, new) for period, totals in self.by_period.items()},
        )


def add_up(
    grid: Grid,
    codes: Callable[[int], Integers],
    actual: Floats,
    expected: Floats,
    fold: Integers,
    *,
    has_amounts: bool,
    claimants: Floats | None = None,
) -> Totals:
    """`codes` gives each row's bin on an axis, by its number. By default each row with an outcome is one claimant.

    >>> from drift_tasks.stats.binning import Bins
    >>> from drift_tasks.stats.grid import Axis
    >>> band, age = (Axis(feature=name, bins=Bins(labels=["low", "high"]), ordered=True) for name in (None, "age"))
    >>> bins, actual, fold = np.array([[0, 0, 1], [0, 1, 1]], np.uint8), np.array([1.0, 2, 4]), np.zeros(3)
    >>> totals = add_up(Grid.of(band, [age], [0, 1]), bins.__getitem__, actual, actual, fold, has_amounts=False)
    >>> totals.actual[0].tolist(), totals.pair_actual[:2, 2:].tolist()
    ([3.0, 4.0, 1.0, 6.0], [[1.0, 2.0], [0.0, 4.0]])
    """
    sizes, claims = [len(axis.labels) for axis in grid.axes], np.flatnonzero(actual)
    crossed = [codes(axis) for axis in range(grid.crossed)]
    squares = np.square(actual - expected) if has_amounts else None
    fold = fold.astype(np.uint16)
    people = np.ones(len(claims)) if claimants is None else claimants[claims]
    outcomes, of_claims = actual[claims], [bins[claims] for bins in crossed]

    def one_way(axis: int) -> Floats:
        bins, size = codes(axis), sizes[axis]
        cells = fold * np.uint16(size) + bins
        by_fold = totals_by_bin(outcomes, cells[claims], FOLDS * size), totals_by_bin(expected, cells, FOLDS * size)
        spread = np.zeros(size) if squares is None else totals_by_bin(squares, bins, size)
        return np.vstack(
            [*(totals.reshape(FOLDS, size) for totals in by_fold), spread, totals_by_bin(people, bins[claims], size)]
        )

    rows = np.hstack(parallel_map(one_way, range(len(sizes)), rows=len(actual)))
    totals = {
        "actual": rows[:FOLDS],
        "expected": rows[FOLDS:-2],
        "squares": rows[-2],
        "claimants": rows[-1],
        "pair_actual": pair_totals(grid, of_claims, outcomes),
        "pair_claimants": pair_totals(grid, of_claims, people),
        "pair_expected": pair_totals(grid, crossed, expected),
    }
    # Rounded as they are stored, so that a later run pools the very figures that this one did.
    return Totals(**{name: values.astype(np.float32).astype(float) for name, values in totals.items()})
