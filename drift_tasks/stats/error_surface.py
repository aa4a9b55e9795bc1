"""Estimates each risk's present error, and its uncertainty, from main effects and the shapes of drift found.

    log(true / predicted) = old main effects + new main effects + the shapes

The periods before the drift began inform the old effects alone, and later ones the sum. Each block of terms has a
normal prior whose sd τ is estimated from the data (MacKay 1992, Neural Computation 4), so a block that explains
nothing earns no credibility. Outcomes come only from the pooled totals. Those cannot say how three features overlap,
so the mix comes from model points of the latest period. An "axis" is a binned feature, or the prediction's bands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from drift_tasks.stats.arrays import Flags, Floats, Integers, divide
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.hashing import mixed
from drift_tasks.stats.totals import Pool

_MOST_POINTS = 30_000  # With this many model points, the size of a tenth of the book is known to within 2%.
_MOST_CLAIMS = 50_000  # Evidence is capped at this many claims, since the sample of model points limits precision.
_USUAL_SPREAD = 0.01  # A block with no evidence gets this τ. It has the weight of one observed term.
_WIDEST_SPREAD = 10.0  # τ is capped here, or it would grow without limit in a cell with no claims or only successes.
_FIRST_SPREAD = 0.2  # the starting τ: wide, so that a block is shrunk only if the data call for it
_NEWTON_STEPS, _SPREAD_STEPS = 4, 4  # After this many steps, no factor moves in its third decimal.
_LARGEST_STEP = 1.0  # No step moves a risk's log error by more, so that Newton's method cannot overshoot.
_NO_BUSINESS = 1e-9  # a share of the book that is zero but for rounding


@dataclass(frozen=True)
class ModelPoints:
    """The distinct risks of a period, or a sample of them."""

    codes: dict[int, Integers]  # each model point's bin, by axis of the grid
    weight: Floats  # each point's share of the effective claims (effective.py)
    rate: Floats  # each point's mean prediction

    @classmethod
    def of(cls, codes: dict[int, Integers], weight: Floats, rate: Floats) -> Self:
        """Merges rows with the same bins. If too many remain, samples them by weight, independently of row order.

        That is priority sampling (Duffield, Lund and Thorup 2007, Journal of the ACM 54).

        >>> points = ModelPoints.of({0: np.array([3, 3, 5])}, np.array([1.0, 2, 1]), np.ones(3))
        >>> sorted(zip(points.codes[0].tolist(), points.weight.tolist()))
        [(3, 0.75), (5, 0.25)]
        """
        hashes, rows, point = np.unique(mixed(*codes.values()), return_index=True, return_inverse=True)
        total = np.bincount(point, weight).astype(float)
        mean_rate = np.bincount(point, weight * rate) / total
        if len(rows) > _MOST_POINTS:
            priority = total / ((hashes + 1.0) / 2.0**64)
            threshold = np.partition(priority, -_MOST_POINTS)[-_MOST_POINTS]
            kept = priority > threshold
            rows, total, mean_rate = rows[kept], np.maximum(total[kept], threshold), mean_rate[kept]
        return cls({axis: bins[rows] for axis, bins in codes.items()}, total / total.sum(), mean_rate)


@dataclass(frozen=True, eq=False)
class Table:
    """The cells of one axis, or of two crossed. `groups` has a row for each bin, with a 1 in its group's column."""

    axes: tuple[int, ...]
    groups: tuple[Floats, ...]

    @classmethod
    def of(cls, grid: Grid, *axes: int) -> Self:
        """The table of those axes, with each bin a group of its own."""
        return cls(axes, tuple(np.eye(len(grid.axes[axis].labels)) for axis in axes))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(each.shape[1] for each in self.groups)

    def cells(self, points: ModelPoints) -> Integers:
        own = [each.argmax(axis=1)[points.codes[axis]] for axis, each in zip(self.axes, self.groups, strict=True)]
        return np.ravel_multi_index(own, self.shape)

    def totals(self, grid: Grid, by_bin: Floats, by_pair: Floats) -> Floats:
        if len(self.axes) == 1:
            return by_bin[grid.bins_of(self.axes[0])] @ self.groups[0]
        return (self.groups[0].T @ by_pair[*map(grid.bins_of, self.axes)] @ self.groups[1]).ravel()


@dataclass(frozen=True)
class Block:
    """Regression terms whose coefficients share one prior standard deviation, τ."""

    table: Table
    terms: Floats  # a row for each cell, and a column for each term
    # An old effect is also fitted to the periods before the drift. Its table is one axis, totalled in pairs too.
    is_old: bool = False


class ErrorSurface:
    """The posterior of the log error. A risk's log error is the sum of its cells' values, one from each table."""

    def __init__(
        self, grid: Grid, points: ModelPoints, blocks: Sequence[Block], before: Pool | None, since: Pool
    ) -> None:
        self.grid, self.points, self._blocks, self._claims = grid, points, blocks, since.claims
        self.tables = list(dict.fromkeys(block.table for block in blocks))
        starts = np.cumsum([0, *(prod(table.shape) for table in self.tables)])
        self.cells_of = {table: slice(*starts[at : at + 2]) for at, table in enumerate(self.tables)}
        cells = np.column_stack([table.cells(points) + self.cells_of[table].start for table in self.tables])
        self.members = csr_array(  # a row for each model point, and a column for each cell
            (np.ones(cells.size), cells.ravel(), np.arange(0, cells.size + 1, len(self.tables))),
            shape=(len(cells), starts[-1]),
        )
        self.shares: Floats = points.weight @ self.members
        self.claimants = self._by_cell(since.claimants, since.pair_claimants)
        self._block_of = np.repeat(np.arange(len(blocks)), [block.terms.shape[1] for block in blocks])
        self._terms = np.zeros((starts[-1], len(self._block_of)))
        for at, block in enumerate(blocks):
            self._terms[self.cells_of[block.table], self._block_of == at] = block.terms
        coefficients, covariance = self._fit(before, since)
        self.mean: Floats = self._terms @ coefficients
        # The cells' covariance is deviations @ deviations.T. Rounding can make a near-empty cell's variance negative.
        variances, directions = np.linalg.eigh(covariance)
        self.deviations: Floats = self._terms @ (directions * np.sqrt(variances.clip(0))) @ directions.T

    @property
    def z_squared(self) -> float:
        """The squared z-score of the whole estimate, against the noise of the periods since the drift began."""
        return self._claims * float(self.mean @ self.overlap @ self.mean)

    @cached_property
    def overlap(self) -> Floats:
        """The covariance of the cells' membership over the book. Errors δ misprice it by sqrt(δ' overlap δ)."""
        return self._overlap(self.points.weight)

    def _fit(self, before: Pool | None, since: Pool) -> tuple[Floats, Floats]:
        """Fits by Newton's method. Between steps τ is updated from a block's coefficients u and their variances P:

        τ² = (Σ u² + the usual τ²) / (Σ (1 − P / τ²) + 1), where the second sum counts the terms that the data settle
        """
        terms, block_of, claims = self._terms, self._block_of, min(since.claims, _MOST_CLAIMS)
        old_score, old_information = self._earlier_evidence(before)
        observed = self._observed(since)
        coefficients, variance = np.zeros(len(block_of)), np.full(len(block_of), _FIRST_SPREAD**2)
        for _ in range(_NEWTON_STEPS):
            fitted = self.points.weight * np.exp(self.members @ (terms @ coefficients))
            fitted /= fitted.sum()
            information = claims * terms.T @ self._overlap(fitted) @ terms
            score = claims * (observed - (fitted @ self.members - self.shares)) @ terms + information @ coefficients
            for _ in range(_SPREAD_STEPS):
                covariance = np.linalg.inv(old_information + information + np.diag(1 / variance))
                best = covariance @ (old_score + score)
                settled = np.bincount(block_of, 1 - covariance.diagonal() / variance)
                variance = ((np.bincount(block_of, best**2) + _USUAL_SPREAD**2) / (settled + 1))[block_of]
                variance = np.minimum(variance, _WIDEST_SPREAD**2)
            step = np.abs(self.members @ (terms @ (best - coefficients))).max()
            coefficients += (best - coefficients) * _LARGEST_STEP / max(step, _LARGEST_STEP)
        return coefficients, (covariance + covariance.T) / 2

    def _observed(self, since: Pool) -> Floats:
        """Each cell's excess claims on the present mix: its share of the book × (its pooled A/E − 1)."""
        expected = self._by_cell(since.expected, since.pair_expected)
        excess = self.shares * divide(self._by_cell(since.excess, since.pair_actual - since.pair_expected), expected)
        # After that reweighting, two tables may imply different totals for the same risks. Projecting on the directions
        # in which the model points vary keeps only the excess that some errors of those points could produce.
        sizes, directions = np.linalg.eigh(self.overlap)
        possible = directions[:, sizes > _NO_BUSINESS]
        return possible @ (excess @ possible)

    def _earlier_evidence(self, before: Pool | None) -> tuple[Floats, Floats]:
        """The score and information of the old terms."""
        crossed, count = self.grid.crossed_bins, len(self._block_of)
        if before is None:
            return np.zeros(count), np.zeros((count, count))
        terms = np.zeros((crossed, count))
        for at, block in enumerate(self._blocks):
            if block.is_old:
                terms[self.grid.bins_of(block.table.axes[0]), self._block_of == at] = block.terms
        score, information = before.scores(terms)
        scale = min(_MOST_CLAIMS / before.claims, 1)
        return scale * score, scale * information

    def _overlap(self, weight: Floats) -> Floats:
        shares = weight @ self.members
        return (self.members.T @ (self.members * weight[:, None])).toarray() - np.outer(shares, shares)

    def _by_cell(self, by_bin: Floats, by_pair: Floats) -> Floats:
        return np.concatenate([table.totals(self.grid, by_bin, by_pair) for table in self.tables])

    def averaged(self, kept: Flags) -> tuple[Floats, Floats]:
        """`mean` and `deviations`, once A/E is averaged over each axis that is not `kept`, at the book's mix of it."""

        def along(axis: int, groups: Floats) -> Floats:
            if kept[axis]:
                return np.eye(groups.shape[1])
            mix = np.bincount(self.points.codes[axis], self.points.weight, len(groups)) @ groups
            return np.tile(mix, (len(mix), 1))

        by_axis = [list(map(along, table.axes, table.groups)) for table in self.tables]
        mixes = block_diag(*(np.kron(*each) if len(each) == 2 else each[0] for each in by_axis))
        parts = mixes * np.exp(self.mean)
        ratios = parts.sum(axis=1)
        return np.log(ratios), parts / ratios[:, None] @ self.deviations
