"""Tests for drift of any shape, between two sets of totals: those from before an onset, and those since.

| Shape | Tests whether | By |
| --- | --- | --- |
| bands | the A/E has tilted, bent or scattered across the prediction's bands | two contrasts and a χ² |
| segment | one bin of a feature has moved | likelihood ratio |
| slope | the A/E has tilted or bent along a number | contrasts |
| pocket | the risks on one side of each of two features have moved | likelihood ratio |
| interaction | one feature's slope has come to differ along another | contrasts, and a χ² over categories |
| spread | all the features together have moved more than noise would | χ², allowing for their correlation |

Each is the score test of adding that term to a GLM that has the model as its offset, less the old misfit that the
earlier totals make credible (credibility.py).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.special import chdtrc, ndtri

from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.cells import divide
from drift_tasks.stats.contrasts import contrasts, sides
from drift_tasks.stats.credibility import Moves, Scores, cell_moves, contrast_moves, old_misfit_sizes
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.totals import Totals

Shape = Literal["bands", "segment", "slope", "pocket", "interaction", "spread"]

FEWEST_CLAIMS = 5  # effective ones, actual or expected, in a cell that may be named
_NEW_SHARE = 0.05  # a bin is new if its earlier share is below this fraction of its present one
_WELL_KNOWN, _LEAST_KNOWN = 0.1, 0.001  # shares of the book: at the second, τ is ten times as large
_OLD_POCKETS = 0.2  # the least τ of a pocket: a tariff leaves out most interactions, so real ones have large old errors
_DAMPING = 5  # effective claims added to each variance of a χ², so that a tiny bin or a duplicate feature adds nothing


@dataclass(frozen=True)
class Pool:
    """Totals with their folds added up."""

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


class Search:
    """What is looked for on a grid. `expected` is the book's spread over its bins."""

    def __init__(self, grid: Grid, expected: Floats) -> None:
        self.grid, self.contrasts, self.sides = grid, contrasts(grid, expected), sides(grid, expected)
        self.axis_of_bin = np.repeat(np.arange(len(grid.axes)), np.diff(grid.starts))
        self.axis_of_contrast = np.array([each.axis for each in self.contrasts], int)
        self.axis_of_side = np.array([each.axis for each in self.sides], int)
        self.weights = np.zeros((len(expected), len(self.contrasts)))  # a column for each contrast
        for column, contrast in enumerate(self.contrasts):
            self.weights[grid.bins_of(contrast.axis), column] = contrast.weights
        self.members = np.zeros((grid.crossed_bins, len(self.sides)))  # a column for each side
        for column, side in enumerate(self.sides):
            self.members[grid.starts[side.axis] + np.arange(side.first, side.last + 1), column] = 1

        forms, axes = np.array([each.form for each in self.contrasts], str), self.axis_of_contrast
        smooth, crossed = np.isin(forms, ("line", "bend")), (axes > 0) & (axes < grid.crossed)
        self.segments = np.flatnonzero((self.axis_of_bin > 0) & (expected > 0))
        self.tilts, self.slopes = np.flatnonzero(smooth & (axes == 0)), np.flatnonzero(smooth & (axes > 0))
        self.pockets = np.nonzero(self.axis_of_side[:, None] < self.axis_of_side)
        crossing = crossed & (forms != "bend")
        self.products = np.nonzero((axes[:, None] < axes) & crossing[:, None] & crossing)
        # A feature with many categories has no contrast of its own, so the slopes within its categories are compared.
        unscaled = np.setdiff1d(np.arange(1, grid.crossed), axes)
        self.fans = np.repeat(unscaled, crossing.sum()), np.tile(np.flatnonzero(crossing), len(unscaled))

        by_bin = np.eye(grid.crossed_bins)
        in_features = self.axis_of_bin[: grid.crossed_bins] > 0
        unordered = np.array([not grid.axes[axis].ordered for axis in self.axis_of_bin[: grid.crossed_bins]])
        self.band_terms = by_bin[:, ~in_features]
        # Thin drift is tried twice: bin by bin, and with each number as a line and a bend, which takes fewer terms.
        smoothed = np.hstack([by_bin[:, unordered], self.weights[: grid.crossed_bins, smooth & crossed]])
        self.spread_terms = [by_bin[:, in_features], smoothed] if grid.crossed > 2 else []

    def counts(self) -> dict[Shape, int]:
        return {
            "bands": len(self.tilts) + 1,
            "segment": len(self.segments),
            "slope": len(self.slopes),
            "pocket": len(self.pockets[0]),
            "interaction": len(self.products[0]) + len(self.fans[0]),
            "spread": len(self.spread_terms),
        }

    def by_axis(self, values: Floats) -> Floats:
        return np.add.reduceat(
            values,
            self.grid.starts[: len(self.grid.axes) if len(values) > self.grid.crossed_bins else self.grid.crossed],
        )


class Comparison:
    """`old_misfit` is τ for each axis. Without it, it is estimated from `before`."""

    def __init__(self, search: Search, before: Pool, since: Pool, old_misfit: Floats | None = None) -> None:
        self.search, self.before, self.since = search, before, since
        if old_misfit is None:
            old_misfit = old_misfit_sizes(before.actual, before.expected, search.axis_of_bin)
        self.old_misfit: Floats = old_misfit

    def moves(self) -> dict[Shape, Moves]:
        """In the order of the search's own lists."""
        search, spread = self.search, [self._jointly(terms) for terms in self.search.spread_terms]
        found: dict[Shape, Moves] = {
            "bands": self.bands(),
            "segment": self.segments(),
            "slope": self.along(search.slopes),
        }
        if len(search.pockets[0]):
            found["pocket"] = self._pockets()
        if search.counts()["interaction"]:
            found["interaction"] = self._interactions()
        if spread:
            found["spread"] = Moves.joined(*spread)
        return {shape: moves for shape, moves in found.items() if len(moves.z)}

    def bands(self) -> Moves:
        return Moves.joined(self.along(self.search.tilts), self._jointly(self.search.band_terms))

    def segments(self) -> Moves:
        search, since, bins = self.search, self.since, self.search.segments
        was, was_due = self._earlier_by_bin
        # Where amounts vary more than in the rest of the book, a bin has fewer effective claims than it seems to.
        usual = np.maximum(since.expected, divide(np.square(since.actual), since.expected))
        noise = np.maximum(divide(since.squares, usual, 1), 1)[bins]
        earlier = was[bins] / noise, was_due[bins] * self._mix_effect[search.axis_of_bin[bins]] / noise
        later = since.actual[bins] / noise, since.expected[bins] / noise
        return self._cells(earlier, later, since.expected[bins], self._old_misfit_by_bin[bins])

    def along(self, chosen: Integers) -> Moves:
        weights = self.search.weights[:, chosen]

        def scores(pool: Pool) -> Scores:
            centred = pool.expected @ np.square(weights) - np.square(pool.expected @ weights) / pool.claims
            return Scores((pool.actual - pool.expected) @ weights, centred)

        old_misfit = self.old_misfit[self.search.axis_of_contrast[chosen]]
        return contrast_moves(scores(self.before), scores(self.since), old_misfit)

    @cached_property
    def _old_misfit_by_bin(self) -> Floats:
        """A tariff knows a small segment less well, so below a tenth of the book τ² grows as the share falls."""
        share = (self.before.expected / self.before.claims + self.since.expected / self.since.claims) / 2
        share = np.where(self.is_new, 2 * share, share)
        return self.old_misfit[self.search.axis_of_bin] * np.sqrt(_WELL_KNOWN / share.clip(_LEAST_KNOWN, _WELL_KNOWN))

    @cached_property
    def is_new(self) -> Flags:
        return self._earlier_by_bin[1] / self.before.claims < _NEW_SHARE * self.since.expected / self.since.claims

    @cached_property
    def _earlier_by_bin(self) -> tuple[Floats, Floats]:
        """A new bin takes over the past of a vanished one of about its size and error, which it may be renamed from."""
        before, since, axis = self.before, self.since, self.search.axis_of_bin
        was, was_due = before.actual.copy(), before.expected.copy()
        then, now = before.expected / before.claims, since.expected / since.claims
        for new in np.flatnonzero(then < _NEW_SHARE * now):
            alike = (axis == axis[new]) & (now < _NEW_SHARE * then) & (then > now[new] / 2) & (then < now[new] * 2)
            if alike.any():
                distance = np.abs(divide(before.actual, before.expected) - since.actual[new] / since.expected[new])
                old = np.where(alike, distance, np.inf).argmin()
                was[new], was_due[new] = before.actual[old], before.expected[old]
        return was, was_due

    @cached_property
    def _mix_effect(self) -> Floats:
        """For each axis, the A/E that its old misfit would give on the present mix.

        Rebalancing takes that off every cell, which would otherwise read as a move.
        """
        was, was_due = self._earlier_by_bin
        prior = self._old_misfit_by_bin**-2.0
        old = (was + prior) / (was_due + prior)
        now, then = (self.search.by_axis(old * pool.expected) / pool.claims for pool in (self.since, self.before))
        return now / then

    def _cells(
        self, before: tuple[Floats, Floats], since: tuple[Floats, Floats], expected: Floats, old_misfit: Floats
    ) -> Moves:
        rest = np.maximum(1 - expected / self.since.claims, 0)
        testable = (rest > 1e-6) & (np.maximum(*since) >= FEWEST_CLAIMS)
        return cell_moves(before, since, np.where(testable, rest, 0), old_misfit)

    def _pockets(self) -> Moves:
        members, pockets = self.search.members, self.search.pockets
        one, other = (self.search.axis_of_side[side] for side in pockets)
        was, was_due, actual, due = (
            (members.T @ table @ members)[pockets]
            for pool in (self.before, self.since)
            for table in (pool.pair_actual, pool.pair_expected)
        )
        mix = self._mix_effect[one] * self._mix_effect[other]
        return self._cells(
            (was, was_due * mix),
            (actual, due),
            due,
            np.maximum(self.old_misfit[one], self.old_misfit[other]).clip(min=_OLD_POCKETS),
        )

    def _interactions(self) -> Moves:
        search = self.search
        weights = search.weights[: search.grid.crossed_bins]
        (first, second), (axes, across) = search.products, search.fans
        before, since = slopes_within_bins(self.before, weights), slopes_within_bins(self.since, weights)

        def products(within: Scores) -> Scores:
            """The regression of the slopes within one feature's bins on that feature's own contrast."""
            score, information = (
                search.by_axis(values)[search.axis_of_contrast[first], second] for values in vars(within).values()
            )
            moment, square = (
                (powers.T @ within.information)[first, second] for powers in (weights, np.square(weights))
            )
            mean = divide(moment, information)
            return Scores(
                (weights.T @ within.score)[first, second] - mean * score, np.maximum(square - mean * moment, 0)
            )

        def fan(within: Scores) -> Scores:
            """Each bin's slope, less that of its whole feature."""
            score, information = (
                search.by_axis(values)[search.axis_of_bin[: len(weights)]] for values in vars(within).values()
            )
            return Scores(
                within.score - within.information * score / np.maximum(information, 1e-300), within.information
            )

        old_misfit = float(self.old_misfit.min())
        each = contrast_moves(fan(before), fan(since), old_misfit)
        counted = since.information >= FEWEST_CLAIMS
        statistic, now, agreement, bins, information = (
            search.by_axis(values * counted)[axes, across]
            for values in (
                each.z**2,
                (each.error / each.se) ** 2,
                each.z * each.error / each.se,
                counted * 1.0,
                since.information,
            )
        )
        change = divide(search.by_axis(counted * each.change**2 * since.information)[axes, across], information)
        fans = _from_chi_squared(statistic, bins - 1, change, now, bins - 1, information, agreement)
        return Moves.joined(contrast_moves(products(before), products(since), old_misfit), fans)

    def _jointly(self, terms: Floats) -> Moves:
        """One χ² for many terms. With s their scores and G their information, and the old misfit N(0, τ² I):

        P = (G_before + I / τ²)⁻¹,   r = s_since − G_since P s_before,   χ² = rᵀ (G_since + G_since P G_since)⁻¹ r
        """

        def scores(pool: Pool) -> tuple[Floats, Floats]:
            crossed = slice(len(terms))
            totals = pool.expected[crossed] @ terms
            information = terms.T @ pool.pair_expected @ terms - np.outer(totals, totals) / pool.claims
            return (pool.actual - pool.expected)[crossed] @ terms, information

        (was, known), (score, information) = scores(self.before), scores(self.since)
        # A term takes the τ of the best-known bin that it touches.
        precision = ((terms != 0) * self._old_misfit_by_bin[: len(terms), None] ** -2.0).max(axis=0)
        doubt = np.linalg.inv(known + np.diag(precision))
        surprise = score - information @ doubt @ was
        variance = information + information @ doubt @ information
        damping = _DAMPING * np.eye(len(score))
        weight, own_weight = np.linalg.inv(variance + damping), np.linalg.inv(information + damping)
        figures = (
            surprise @ weight @ surprise,
            np.sum(weight * variance),
            surprise @ own_weight @ surprise / self.since.claims,
            score @ own_weight @ score,
            np.sum(own_weight * information),
            self.since.claims,
            surprise @ own_weight @ score,
        )
        return _from_chi_squared(*(np.array([figure]) for figure in figures))


def slopes_within_bins(pool: Pool, weights: Floats) -> Scores:
    """A row for each crossed bin, and a column for each contrast: the slope along it among that bin's risks."""
    crossed = slice(len(weights))
    moment = pool.pair_expected @ weights
    mean = moment / np.maximum(pool.expected[crossed], 1e-300)[:, None]
    score = (pool.pair_actual - pool.pair_expected) @ weights - mean * (pool.actual - pool.expected)[crossed, None]
    return Scores(score, np.maximum(pool.pair_expected @ np.square(weights) - mean * moment, 0))


def _from_chi_squared(
    statistic: Floats,
    degrees: Floats,
    mean_square_change: Floats,
    statistic_now: Floats,
    degrees_now: Floats,
    information: Floats,
    agreement: Floats,
) -> Moves:
    """Puts a χ² on the footing of the other tests: its z has the same p, and its sizes are net of noise.

    The change is below 0 where `agreement` is, which is where it has moved the errors towards being right.
    """

    def z_of(value: Floats, freedom: Floats) -> Floats:
        p = np.where(freedom > 0.5, chdtrc(np.maximum(freedom, 0.5), np.maximum(value, 0)), 1)
        return -ndtri(np.maximum(p, 1e-300) / 2)

    direction = np.where(agreement > 0, 1, -1)
    change = np.sqrt(np.maximum(mean_square_change * (1 - divide(degrees, statistic, 1)), 0))
    error = np.sqrt(divide(np.maximum(statistic_now - degrees_now, 0), information))
    se = divide(error, z_of(statistic_now, degrees_now), 1)
    z = z_of(statistic, degrees)
    return Moves(error, np.where(se > 0, se, 1), direction * change, divide(change, z, 1), direction * z)
