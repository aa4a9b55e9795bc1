"""Joins the bins of published tables of amounts until no arithmetic on them reveals the amounts of a few claimants.

A reader can add and subtract multiples of the cells of any tables. In such a "combination", each claim has the sum of
its cells' multiples as its coefficient. A region less its postcodes has a coefficient of 0 for nearly every claim, and
so reveals the total of the others. This is known as a differencing attack.

A claim is exposed if some combination gives it a coefficient of 1, and Σ |coefficient| over the claimants is at most 4.
That holds for some claim of every combination that involves fewer than five claimants.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np
from scipy.optimize import linprog

from drift_tasks.stats.arrays import Floats, Integers, divide, totals_by_bin
from drift_tasks.stats.policies import FEWEST_POLICIES, shown_with

_ROUNDING = 1e-7
_FEW = FEWEST_POLICIES - 1 + _ROUNDING
# More claims only make a combination less revealing, so a sample is checked, of about this many claims from each cell.
_SAMPLED_A_CELL = 30
_MOST_TABLES = 10  # A new table is checked together with this many of the others, since the work grows with the cube.


class SafeTables:
    """Keeps one window's tables of amounts private. `claimants` is each row's fraction of a claimant."""

    def __init__(self, claimants: Floats) -> None:
        self._rows = np.flatnonzero(claimants)
        self._claimants = claimants.take(self._rows)
        self._shown: list[Integers] = []  # for each table, each claim's cell
        self._is_sampled = np.zeros(len(self._rows), bool)

    def add(self, codes: Integers, count: int, *, ordered: bool, remember: bool = True) -> Integers:
        """For each of a new table's bins, the first bin of the group that it may be shown in.

        With `remember`, later tables are kept safe from this one too.

        One claimant of the third postcode lives in the first region, so that postcode is joined with one of the first:

        >>> tables, region = SafeTables(np.ones(31)), np.repeat([0, 1], [21, 10])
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
            if not (found := self._exposure([cells, *others])):
                break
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

    def _exposure(self, tables: list[Integers]) -> tuple[Floats, Floats] | None:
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
            exposing = next(span.exposing(), None)
            if exposing is None:
                return None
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

    def exposing(self) -> Iterator[Floats]:
        """The cells' multiples in each combination that exposes a claim.

        Each claim's coefficient is a weighted sum of all the claims', with weights from the hat matrix. So if a few
        claimants are exposed, the one with the largest coefficient has weights on them that add up to at least 1. That
        rules out nearly every claim, and a linear programme decides for the rest.
        """
        leverage = np.square(self._basis).sum(axis=1)
        for claim in np.argsort(-leverage, kind="stable")[: np.count_nonzero(leverage * _FEW >= 1)]:
            weights = np.abs(self._basis @ self._basis[claim])
            order = np.argsort(-weights)
            claimants, total = (np.cumsum([0, *each[order]]) for each in (self._claimants, weights * self._claimants))
            may_be_exposed = np.interp(_FEW, claimants, total) > 1 - _ROUNDING
            if may_be_exposed and (multiples := self._sparsest(claim)) is not None:
                yield multiples

    def _sparsest(self, claim: int) -> Floats | None:
        """Minimises Σ |coefficient| over the claimants, by solving the dual problem. None if the claim is safe."""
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
