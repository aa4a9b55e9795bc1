"""The totals of several periods, added up."""

from dataclasses import dataclass

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.totals import Totals


@dataclass(frozen=True)
class Pool:
    """As `Totals`, with the folds added up too. `claims` is the total of either side, since both are rebalanced."""

    actual: Floats
    expected: Floats
    squares: Floats
    pair_actual: Floats
    pair_expected: Floats
    claims: float

    @classmethod
    def of(cls, totals: Totals, grid: Grid) -> "Pool":
        actual, expected = totals.actual.sum(axis=0), totals.expected.sum(axis=0)
        claims = float(expected[grid.bins_of(0)].sum())
        return cls(actual, expected, totals.squares, totals.pair_actual, totals.pair_expected, claims)

    def __add__(self, other: "Pool") -> "Pool":
        return Pool(*(value + getattr(other, name) for name, value in vars(self).items()))

    @property
    def shares(self) -> Floats:
        """Each bin's share of the expected outcome."""
        return self.expected / self.claims

    @property
    def excess(self) -> Floats:
        return self.actual - self.expected
