"""Tests for drift of any shape, between two sets of totals: those from before an onset, and those since.

| Shape | Tests whether | By |
| --- | --- | --- |
| bands | the A/E has tilted, bent or scattered across the prediction's bands | two contrasts and a χ² |
| segment | one bin of a feature has moved, or its new categories together are off | likelihood ratio |
| slope | the A/E has tilted or bent along a number | contrasts |
| pocket | the risks on one side of each of two features have moved | likelihood ratio |
| interaction | one feature's slope has come to differ along another | contrasts, and a χ² over categories |
| spread | all the features together have moved more than noise would | χ², allowing for their correlation |

Each is the score test of adding that term to a GLM that has the model as its offset, less the old misfit that the
earlier totals make credible (credibility.py). search.py lists the tests. The χ² is in joint.py, and the interactions
are in interactions.py.
"""

from functools import cached_property

import numpy as np

from drift_tasks.stats.arrays import Flags, Floats, Integers, divide
from drift_tasks.stats.cells import WHOLE_BOOK
from drift_tasks.stats.credibility import FEWEST_CLAIMS, Moves, Scores, cell_moves, contrast_moves, old_misfit_sizes
from drift_tasks.stats.interactions import interaction_moves
from drift_tasks.stats.joint import joint_move
from drift_tasks.stats.pool import Pool
from drift_tasks.stats.renaming import could_have_become, has_appeared
from drift_tasks.stats.search import Search, Shape

_WELL_KNOWN, _LEAST_KNOWN = 0.1, 0.001  # shares of the book: at the second, τ is ten times as large
FACE_VALUE = 1.0  # an old misfit so wide that the earlier periods get full credibility
_NO_OLD_MISFIT = 1e-3  # stands in for a τ of zero
_OLD_POCKETS = 0.2  # the least τ of a pocket: a tariff leaves out most interactions, so real ones have large old errors


class Comparison:
    """The totals since an onset, against those before it. `old_misfit` is τ for each axis, or else is estimated."""

    def __init__(self, search: Search, before: Pool, since: Pool, old_misfit: Floats | None = None) -> None:
        self.search, self.before, self.since = search, before, since
        if old_misfit is None:
            old_misfit = old_misfit_sizes(before.actual, before.expected, search.axis_of_bin)
        self.old_misfit: Floats = old_misfit

    @classmethod
    def at_face_value(cls, search: Search, before: Pool, since: Pool) -> "Comparison":
        return cls(search, before, since, np.full(len(search.grid.axes), FACE_VALUE))

    def moves(self) -> dict[Shape, Moves]:
        """The moves of each shape that has any test, in the order of the search's own lists."""
        search = self.search
        found: dict[Shape, Moves] = {
            "bands": Moves.joined(self.along(search.tilts), self._jointly(search.band_terms)),
            "segment": self.segments(),
            "slope": self.along(search.slopes),
        }
        if len(search.pockets[0]):
            found["pocket"] = self._pockets()
        if len(search.products[0]) or len(search.fans[0]):
            found["interaction"] = interaction_moves(search, self.before, self.since, float(self.old_misfit.min()))
        if search.spread_terms:
            found["spread"] = Moves.joined(*map(self._jointly, search.spread_terms))
        return {shape: moves for shape, moves in found.items() if len(moves.z)}

    def along(self, chosen: Integers) -> Moves:
        """For each chosen contrast x: score = Σ x (actual − expected), information = Σ (x − mean x)² expected.

        Two bands of 400 claims were right, and now run at 0.9 and 1.1. Along their line, x is −1 and 1:

        >>> from drift_tasks.stats.binning import Bins
        >>> from drift_tasks.stats.grid import Axis, Grid
        >>> bands = Axis(feature=None, bins=Bins(labels=["low", "high", "(missing)"]), ordered=True)
        >>> due = np.array([400.0, 400, 0])
        >>> before, since = (Pool(a, due, 0 * due, np.diag(a), np.diag(due), 800) for a in (due, due * [0.9, 1.1, 0]))
        >>> search = Search(Grid.of(bands, [], log_rates=[-3, -2, 0]), due)
        >>> line = Comparison(search, before, since).along(search.tilts)
        >>> line.error.round(3).tolist(), line.se.round(4).tolist()  # 80 / 800, and 1 / √800
        ([0.1], [0.0354])
        """
        weights = self.search.weights[:, chosen]

        def scores(pool: Pool) -> Scores:
            information = pool.expected @ np.square(weights) - np.square(pool.expected @ weights) / pool.claims
            return Scores(pool.excess @ weights, information)

        old_misfit = self.old_misfit[self.search.axis_of_contrast[chosen]]
        now = scores(self.since).where_testable(np.ptp(weights, axis=0), self.since.claims)
        return contrast_moves(scores(self.before), now, old_misfit)

    def segments(self) -> Moves:
        """Each bin's A/E since the onset, against its own before.

        New business is tested against 1. It was not there when the model was accepted, so none of its error is old.
        """
        search, since, total = self.search, self.since, self.search.by_segment
        was, was_due = self._earlier_by_bin
        actual, expected = total(since.actual), total(since.expected)
        # Where amounts vary more than in the rest of the book, a bin has fewer effective claims than it seems to.
        usual_squares = np.maximum(expected, divide(np.square(actual), expected))
        noise = np.maximum(divide(total(since.squares), usual_squares, 1), 1)
        earlier = total(was) / noise, total(was_due * self._mix_effect[search.axis_of_bin]) / noise
        later = since.publishable(actual, expected, total(since.claimants)) / noise, expected / noise
        mean_old_misfit = total(self._old_misfit_by_bin) / total(np.ones(len(was)))
        return _cells(earlier, later, total(since.shares), np.where(self.is_new, _NO_OLD_MISFIT, mean_old_misfit))

    @cached_property
    def is_new(self) -> Flags:
        """For each segment, whether the earlier periods lacked it, even under another name."""
        _, was_due = self._earlier_by_bin
        return has_appeared(*map(self.search.by_segment, (was_due / self.before.claims, self.since.shares)))

    def _pockets(self) -> Moves:
        members, pockets = self.search.members, self.search.pockets
        one, other = (self.search.axis_of_side[side] for side in pockets)

        def in_pockets(by_pair: Floats) -> Floats:
            return (members.T @ by_pair @ members)[pockets]

        mix_effect = self._mix_effect[one] * self._mix_effect[other]
        earlier = in_pockets(self.before.pair_actual), in_pockets(self.before.pair_expected) * mix_effect
        actual, due = in_pockets(self.since.pair_actual), in_pockets(self.since.pair_expected)
        actual = self.since.publishable(actual, due, in_pockets(self.since.pair_claimants))
        old_misfit = np.maximum(self.old_misfit[one], self.old_misfit[other]).clip(min=_OLD_POCKETS)
        return _cells(earlier, (actual, due), due / self.since.claims, old_misfit)

    def _jointly(self, terms: Floats) -> Moves:
        return joint_move(self.before, self.since, terms, self._old_misfit_by_bin)

    @cached_property
    def _old_misfit_by_bin(self) -> Floats:
        """τ by bin. A tariff fits small segments less well, so below a tenth of the book τ² grows as 1 / share."""
        share = (self.before.shares + self.since.shares) / 2
        return self.old_misfit[self.search.axis_of_bin] * np.sqrt(_WELL_KNOWN / share.clip(_LEAST_KNOWN, _WELL_KNOWN))

    @cached_property
    def _earlier_by_bin(self) -> tuple[Floats, Floats]:
        """Each bin's earlier actual and expected. A new bin that may be a renamed one takes the most similar one's."""
        before, since, axis = self.before, self.since, self.search.axis_of_bin
        was, was_due = before.actual.copy(), before.expected.copy()
        then, now = before.shares, since.shares
        for new in np.flatnonzero(has_appeared(then, now)):
            alike = could_have_become(int(new), then, now) & (axis == axis[new])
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
        old_ae = (was + prior) / (was_due + prior)
        now, then = (self.search.by_axis(old_ae * pool.expected) / pool.claims for pool in (self.since, self.before))
        return now / then


def _cells(before: tuple[Floats, Floats], since: tuple[Floats, Floats], share: Floats, old_misfit: Floats) -> Moves:
    """Each side is (actual, expected). A cell that is too small, or is the whole book, gets a z of 0."""
    rest = np.maximum(1 - share, 0)
    testable = (rest > WHOLE_BOOK) & (np.maximum(*since) >= FEWEST_CLAIMS)
    return cell_moves(before, since, np.where(testable, rest, 0), old_misfit)
