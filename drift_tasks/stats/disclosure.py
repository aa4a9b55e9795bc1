"""Joins the bins of published tables of amounts until no arithmetic on them reveals the amounts of a few claimants.

A reader can add and subtract multiples of the cells of any tables. In such a "combination", each claim has the sum of
its cells' multiples as its coefficient. A region less its postcodes has a coefficient of 0 for nearly every claim, and
so reveals the total of the others. This is known as a differencing attack.

A claim is exposed if some combination gives it a coefficient of 1, and Σ |coefficient| × fraction of a claimant, over
all the claims, is at most 4. That holds for some claim of every combination that involves fewer than five claimants. It
also holds if many more have tiny coefficients, which would hide little.
"""

from collections.abc import Iterator
from itertools import combinations, islice, pairwise
from typing import Literal

import numpy as np
from scipy.optimize import linprog

from drift_tasks.stats.arrays import Floats, Integers, divide, totals_by_bin
from drift_tasks.stats.policies import FEWEST_POLICIES, Policies, shown_with

_ROUNDING = 1e-7
_FEW = FEWEST_POLICIES - 1 + _ROUNDING
# More claims only make a combination less revealing, so a sample is checked. It grows by about this many at a time.
_SAMPLED_A_CELL = 30
_MOST_TABLES = 10  # A new table is checked together with this many of the others, since the work grows with the cube.
_MOST_SOLVED = 10  # With more claims in doubt than this, the tables have too many cells for so few claimants.


class SafeTables:
    """Keeps one window's tables of amounts private."""

    def __init__(self, amounts: Floats, policies: Policies) -> None:
        claimants = policies.claimant_shares(amounts)
        self._rows = np.flatnonzero(claimants)
        self._claimants = claimants.take(self._rows)
        self._owners = self._rows if policies.policy is None else policies.policy.take(self._rows)
        self._shown: list[Integers] = []  # for each table, each claim's cell
        self._is_sampled = np.zeros(len(self._rows), bool)

    def add(self, codes: Integers, count: int, *, ordered: bool, remember: bool = True) -> Integers:
        """For each of a new table's bins, the first bin of the group that it may be shown in.

        With `remember`, later tables are kept safe from this one too.

        One claimant of the third postcode lives in the first region, so that postcode is joined with one of the first:

        >>> tables, region = SafeTables(np.ones(31), Policies()), np.repeat([0, 1], [21, 10])
        >>> postcode = np.repeat([0, 1, 2], [12, 8, 11])
        >>> tables.add(region, 2, ordered=False).tolist(), tables.add(postcode, 3, ordered=False).tolist()
        ([0, 1], [0, 1, 1])
        """
        bins = codes.take(self._rows)
        group = shown_with(totals_by_bin(self._claimants, bins, count), ordered=ordered)
        cells = group.take(bins)
        step = 1 + np.bincount(cells) // _SAMPLED_A_CELL
        self._is_sampled |= np.arange(len(cells)) % step.take(cells) == 0
        others = self._most_alike(cells)
        while others and np.count_nonzero(sizes := totals_by_bin(self._claimants, cells, count)) > 1:
            found = self._exposure([cells, *others])
            if found == "safe":
                break
            if found == "too_fine":  # Joining every cell under twice the smallest's size saves many rounds.
                group = shown_with(sizes * FEWEST_POLICIES / (2 * sizes[sizes > 0].min()), ordered=ordered).take(group)
            else:
                low, high = _pair_to_join(sizes, *found, ordered)
                group = np.where((group >= low) & (group <= high) if ordered else group == high, low, group)
            cells = group.take(bins)
        if remember:
            self._shown.append(cells)
        return group

    def _most_alike(self, cells: Integers) -> list[Integers]:
        """The earlier tables whose cells come nearest to cancelling the new one's, by their canonical correlation."""
        if len(self._shown) <= _MOST_TABLES or not len(cells):
            return self._shown
        sample = np.flatnonzero(self._is_sampled)
        own = cells.take(sample)

        def correlation(table: Integers) -> float:
            other = table.take(sample)
            shape = own.max() + 2, other.max() + 2  # The spare row and column ensure a second singular value.
            shared = np.bincount(own * shape[1] + other, minlength=shape[0] * shape[1]).reshape(shape)
            scale = np.sqrt(np.outer(shared.sum(axis=1), shared.sum(axis=0)))
            return float(np.linalg.svd(divide(shared.astype(float), scale), compute_uv=False)[1])

        return sorted(self._shown, key=correlation)[-_MOST_TABLES:]

    def _exposure(self, tables: list[Integers]) -> tuple[Floats, Floats] | Literal["safe", "too_fine"]:
        """The multiples in a combination that exposes a claim, and in one in which every claim cancels."""
        starts = np.cumsum([0, *(table.max() + 1 for table in tables)])
        while True:
            sample = np.flatnonzero(self._is_sampled)
            design = np.zeros((len(sample), starts[-1]))
            for start, table in zip(starts[:-1], tables, strict=True):
                design[np.arange(len(sample)), start + table.take(sample)] = 1
            span = _Span(design, self._claimants.take(sample))
            if self._sample_grew(tables, np.split(span.cancelling, starts[1:-1])):
                continue
            doubtful = span.in_doubt(np.unique(self._owners.take(sample), return_inverse=True)[1])
            solved = map(span.exposing, islice(doubtful, _MOST_SOLVED))
            exposing = next((multiples for multiples in solved if multiples is not None), None)
            if exposing is None:
                return "safe" if next(doubtful, None) is None else "too_fine"
            if not self._sample_grew(tables, np.split(exposing, starts[1:-1])):
                return exposing, span.cancelling

    def _sample_grew(self, tables: list[Integers], multiples: list[Floats]) -> bool:
        """Adds to the sample some of the other claims that a combination involves. False if there are none."""
        if self._is_sampled.all():
            return False
        coefficients = sum(own.take(table) for own, table in zip(multiples, tables, strict=True))
        missed = np.flatnonzero((np.abs(coefficients) > _ROUNDING) & ~self._is_sampled)
        self._is_sampled[missed[:: 1 + len(missed) // _SAMPLED_A_CELL]] = True
        return len(missed) > 0


class _Span:
    """All the combinations of some cells. `design` has a row for each claim, with a 1 for each cell that holds it."""

    def __init__(self, design: Floats, claimants: Floats) -> None:
        self._design, self._claimants = design, claimants
        sizes, directions = np.linalg.eigh(design.T * claimants @ design)
        is_null = sizes < _ROUNDING
        self._basis = design @ (directions[:, ~is_null] / np.sqrt(sizes[~is_null]))
        # A random mix of the combinations in which every claim cancels, so that it can stand for all of them.
        mix = np.random.default_rng(0).normal(size=len(sizes))
        self.cancelling: Floats = directions[:, is_null] @ (mix @ directions[:, is_null])

    def in_doubt(self, owners: Integers) -> Iterator[int]:
        """The claims that a quick test cannot show to be safe, likeliest first. `owners` numbers their policies.

        In any combination, a claim's coefficient is a weighted sum of all the claims', with weights from the hat
        matrix. If only four policies are involved, the claim with the largest coefficient must therefore have weights
        on them that add up to at least 1. It also needs a leverage of at least a quarter.
        """
        leverage = np.square(self._basis).sum(axis=1)
        unlike = {self._design[claim].tobytes(): claim for claim in np.flatnonzero(leverage * _FEW >= 1).tolist()}
        may_be_few = np.where(self._claimants <= _FEW, self._claimants, 0)
        for claim in sorted(unlike.values(), key=lambda claim: -leverage[claim]):
            weights = np.bincount(owners, np.abs(self._basis @ self._basis[claim]) * may_be_few)
            if np.sort(weights)[1 - FEWEST_POLICIES :].sum() > 1 - _ROUNDING:
                yield claim

    def exposing(self, claim: int) -> Floats | None:
        """The multiples in a combination that exposes the claim, or None. This linear programme is the dual one."""
        solved = linprog(
            c=np.append(np.zeros(len(self._design)), -1),
            A_eq=np.vstack([self._design, -self._design[claim]]).T,
            b_eq=np.zeros(self._design.shape[1]),
            bounds=[*zip(-self._claimants, self._claimants, strict=True), (0, FEWEST_POLICIES)],
            options={"presolve": False},
        )
        return np.asarray(solved.eqlin.marginals) if -solved.fun <= _FEW else None


def _pair_to_join(claimants: Floats, exposing: Floats, cancelling: Floats, ordered: bool) -> tuple[int, int]:
    """The smallest two cells whose joining ends an exposure or, if none does, works towards it. Ranges must adjoin.

    The cells are those of the new table, whose multiples come first in `exposing` and `cancelling`.
    Joined cells must take the same multiple. That ends the exposure if theirs differ in it, unless a combination in
    which every claim cancels could be added to make them equal.
    """

    def rank(pair: tuple[int, int]) -> tuple[bool, bool, float]:
        one, other = pair
        is_idle = abs(exposing[one] - exposing[other]) < _ROUNDING
        return is_idle, abs(cancelling[one] - cancelling[other]) > _ROUNDING, claimants[one] + claimants[other]

    used = np.flatnonzero(claimants).tolist()
    return min(pairwise(used) if ordered else combinations(used, 2), key=rank)
