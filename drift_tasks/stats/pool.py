"""The totals of several periods, added up."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_tasks.stats.arrays import Flags, Floats
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.policies import FEWEST_POLICIES, is_thin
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
        """Counts each claim as `weight` of one. The claimants stay, since they only say what may be shown."""
        return replace(self, **{name: weight * value for name, value in vars(self).items() if "claimants" not in name})

    @property
    def shares(self) -> Floats:
        """Each bin's share of the expected outcome."""
        return self.expected / self.claims

    @property
    def excess(self) -> Floats:
        return self.actual - self.expected

    def scores(self, terms: Floats) -> tuple[Floats, Floats]:
        """Tᵀ (actual − expected), and its covariance once the level is fitted. T has a row for each crossed bin."""
        crossed = slice(len(terms))
        totals = self.expected[crossed] @ terms
        information = terms.T @ self.pair_expected @ terms - np.outer(totals, totals) / self.claims
        return self.excess[crossed] @ terms, information

    def undamped(self, response: float, noise: float) -> "Pool":
        """Scales up errors that the cap has damped to `response` of their size, and scales down the claims to match.

        The claims are also divided by `noise`, the dispersion left in the totals. Apart from that, no z changes.
        """
        scale = response**2 / noise
        return replace(
            self,
            actual=scale * (self.expected + self.excess / response),
            expected=scale * self.expected,
            pair_actual=scale * (self.pair_expected + (self.pair_actual - self.pair_expected) / response),
            pair_expected=scale * self.pair_expected,
            claims=scale * self.claims,
        )

    def is_private(self, claimants: Floats | float) -> Flags:
        """Whether a cell holds the amounts of too few claimants to show. Only a pool of amounts has any `squares`."""
        return is_thin(claimants) & self.squares.any()

    def publishable(self, actual: Floats, expected: Floats, claimants: Floats) -> Floats:
        """Replaces a private cell's actual by five claims, or by its expected if less, so it can still test as low."""
        return np.where(self.is_private(claimants), np.minimum(expected, FEWEST_POLICIES), actual)
