"""Sums a window's actual and expected outcomes by bin and by pair of bins, so that periods pool without their rows.

The unit is effective claims: outcomes rescaled to vary as Poisson counts do (effective.py). Only the leading features
are totalled in pairs, and their bins are called crossed.
"""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import GetPydanticSchema
from pydantic_core import core_schema

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.arrays import Flags, Floats, Integers, totals_by_bin
from drift_tasks.stats.fast import pair_totals
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.hashing import GOLDEN, scattered
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.policies import FEWEST_POLICIES, is_thin
from drift_tasks.stats.sample import Sample

# Policies are dealt into folds at random, so that the gain from a refit can be cross-validated.
FOLDS = 5  # the usual number: each fit then lacks only a fifth of the policies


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
    """One window's totals. X is the indicator matrix of rows by bins, with a 1 where a row lies in a bin."""

    actual: StoredFloats  # Xᵀ actual, a row for each fold
    expected: StoredFloats
    squares: StoredFloats  # Xᵀ (actual − expected)², which shows where amounts vary more than elsewhere; 0 for counts
    pair_actual: StoredFloats  # Xᵀ diag(actual) X, over the crossed bins
    pair_expected: StoredFloats
    claimants: StoredFloats | None = None  # the policies with an outcome, as `claimant_shares` counts them
    pair_claimants: StoredFloats | None = None
    # For a window of several periods, each period's totals with its own overall A/E scaled to 1, to show the seasons.
    by_period: dict[Period, "Totals"] = {}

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
    """Adds up the rows' effective claims on the grid. `codes` takes an axis's number, and gives each row's bin on it.

    Without `claimants`, each row with an outcome counts as one claimant.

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


@dataclass(frozen=True)
class Pool:
    """The `Totals` of several periods and all their folds, added up. Actual and expected both add up to `claims`."""

    actual: Floats
    expected: Floats
    squares: Floats
    pair_actual: Floats
    pair_expected: Floats
    claims: float
    claimants: Floats = field(default_factory=lambda: np.zeros(0))
    pair_claimants: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @classmethod
    def of(cls, totals: Totals, grid: Grid) -> "Pool":
        actual, expected = totals.actual.sum(axis=0), totals.expected.sum(axis=0)
        claims = float(expected[grid.bins_of(0)].sum())
        # Totals that an earlier release stored have no claimants, and their effective claims stand in.
        claimants = actual if totals.claimants is None else totals.claimants
        pairs = totals.pair_actual if totals.pair_claimants is None else totals.pair_claimants
        return cls(actual, expected, totals.squares, totals.pair_actual, totals.pair_expected, claims, claimants, pairs)

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(*(value + getattr(other, name) for name, value in vars(self).items()))

    def weighted(self, weight: float) -> "Pool":
        """Scales all totals by `weight`, except the counts of claimants, which only decide what may be shown."""
        return replace(self, **{name: weight * value for name, value in vars(self).items() if "claimants" not in name})

    @property
    def shares(self) -> Floats:
        """Each bin's share of the expected outcome."""
        return self.expected / self.claims

    @property
    def excess(self) -> Floats:
        return self.actual - self.expected

    def scores(self, terms: Floats) -> tuple[Floats, Floats]:
        """Returns the Poisson scores termsᵀ (actual − expected) and their covariance, net of a fitted intercept.

        `terms` covers only the crossed bins, those also totalled in pairs, since the covariance needs those totals.
        """
        crossed = slice(len(terms))
        totals = self.expected[crossed] @ terms
        information = terms.T @ self.pair_expected @ terms - np.outer(totals, totals) / self.claims
        return self.excess[crossed] @ terms, information

    def undamped(self, response: float, noise: float) -> "Pool":
        """Undoes the cap on large claims, and divides the volumes by `noise`, the dispersion that is left."""
        actual, expected = undamped(self.actual, self.expected, response)
        pairs = undamped(self.pair_actual, self.pair_expected, response)
        pool = Pool(
            actual, expected, self.squares, *pairs, response**2 * self.claims, self.claimants, self.pair_claimants
        )
        return pool.weighted(1 / noise)

    def is_private(self, claimants: Floats | float) -> Flags:
        """Whether a cell holds the amounts of too few claimants to show. Only a pool of amounts has any `squares`."""
        return is_thin(claimants) & self.squares.any()

    def publishable(self, actual: Floats, expected: Floats, claimants: Floats) -> Floats:
        """Rounds a private cell's actual up to 5, 10, 20 or so on, or gives its expected if that is less.

        That hides the amount, but lets a very low A/E show. A few fleets can have hundreds of claims between them.
        """
        doublings = np.ceil(np.log2(np.maximum(actual / FEWEST_POLICIES, 1)))
        return np.where(self.is_private(claimants), np.minimum(expected, FEWEST_POLICIES * 2**doublings), actual)


def undamped(actual: Floats, expected: Floats, response: float) -> tuple[Floats, Floats]:
    """Restores the A/E errors, which capping large claims shrank to the share `response` of their true size.

    Volumes are multiplied by response², so that no z-score changes.
    """
    return response**2 * expected + response * (actual - expected), response**2 * expected


def folds_of_policies(keys: Integers) -> Integers:
    """Each policy's fold, from a hash of its key alone, so that it keeps its fold from one period to the next.

    >>> folds_of_policies(np.array([7, 8, 7])).tolist()[::2] == folds_of_policies(np.array([7, 7])).tolist()
    True
    """
    return ((scattered(keys.astype(np.int64).view(np.uint64)) >> np.uint64(32)) % np.uint64(FOLDS)).astype(np.uint8)


def folds_of_rows(sample: Sample, codes: list[Integers]) -> Integers:
    """Each row's fold, where no policy key lasts across periods. It depends on the rows' content, not their order."""
    if sample.policy is not None:
        return folds_of_policies(sample.policy)
    dealt = np.random.default_rng(len(sample.actual)).integers(FOLDS, size=len(sample.actual), dtype=np.uint8)
    if sample.tie_starts is None:
        return dealt
    content = scattered(scattered(sample.actual.view(np.uint64)) + sample.exposure.view(np.uint64))
    for bins in codes:
        content *= GOLDEN
        content += bins.astype(np.uint8, copy=False)
    content += scattered(sample.predicted.astype(np.float32).view(np.uint32).astype(np.uint64))
    folds = np.empty_like(dealt)
    folds[np.argsort(content)] = dealt
    return folds
