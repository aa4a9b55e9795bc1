"""Tests for drift of any shape, by comparing the totals before an onset (when drift may have begun) with those since.

| Shape | Tests whether | By |
| --- | --- | --- |
| bands | the A/E has tilted, bent or scattered across the prediction's bands | two contrasts and a χ² |
| segment | one bin of a feature has moved, or its new categories together are off | likelihood ratio |
| slope | the A/E has tilted or bent along a number | contrasts |
| pocket | the A/E has moved where parts of two features overlap, such as young and urban | likelihood ratio |
| interaction | one feature's slope has come to differ along another | contrasts, and a χ² over categories |
| spread | all the features together have moved more than noise would | χ², allowing for their correlation |

Each is the score test of adding that term to a GLM that has the model as its offset, less the old misfit that the
earlier totals make credible. τ is that misfit's standard deviation (credibility.py). search.py lists the tests.

Totals are in effective claims: outcomes rescaled to vary as Poisson counts do. An axis is one feature's bins, or the
prediction's bands; "crossed" axes are also totalled in pairs. A contrast is a line or curve along an axis's bins.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtri

from drift_tasks.stats.arrays import TINY, Flags, Floats, Integers, divide
from drift_tasks.stats.binning import could_have_become, has_appeared
from drift_tasks.stats.cells import WHOLE_BOOK
from drift_tasks.stats.credibility import (
    FEWEST_CLAIMS,
    ROUNDING,
    Moves,
    Scores,
    cell_moves,
    contrast_moves,
    old_misfit_sizes,
)
from drift_tasks.stats.search import Search, Shape
from drift_tasks.stats.totals import Pool

_WELL_KNOWN, _LEAST_KNOWN = 0.1, 0.001  # A bin's τ grows as its share of the book falls from the first to the second.
FACE_VALUE = 1.0  # This τ is so wide that the earlier periods get practically full credibility.
_NO_OLD_MISFIT = 1e-3  # stands in for a τ of zero
_OLD_POCKETS = 0.2  # the least τ of a pocket: a tariff leaves out most interactions, so real ones have large old errors

_DAMPING = 5  # effective claims added to each variance of a χ², so that a tiny bin or a duplicate feature adds nothing
_LEAST_DEGREES = 0.5  # A χ² with no more degrees of freedom than this has nothing to test, and gets p = 1.


class Comparison:
    """Compares actual and expected totals since an onset, the period in which drift may have begun, with those before.

    `old_misfit` gives τ for each axis: the standard deviation of the errors that the model already had across its bins.
    A larger τ gives the earlier A/E more credibility. By default it is estimated from the earlier totals.
    """

    def __init__(self, search: Search, before: Pool, since: Pool, old_misfit: Floats | None = None) -> None:
        self.search, self.before, self.since = search, before, since
        if old_misfit is None:
            old_misfit = old_misfit_sizes(before.actual, before.expected, search.axis_of_bin)
        self.old_misfit: Floats = old_misfit

    @classmethod
    def at_face_value(cls, search: Search, before: Pool, since: Pool) -> "Comparison":
        return cls(search, before, since, np.full(len(search.grid.axes), FACE_VALUE))

    def moves(self) -> dict[Shape, Moves]:
        """The test results for each shape that has any test, in the order in which `search` lists the tests."""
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

        A new segment is tested against 1. It was not there when the model was accepted, so none of its error is old.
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
        """Each bin's earlier actual and expected. A bin that may be renamed takes those of the likeliest old bin."""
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
        """For each axis, the A/E that its old misfit would give on the present mix, over that on the earlier mix.

        A mix that shifts towards bins with old errors moves the whole book's A/E. Rebalancing then moves every cell the
        other way, and the earlier expected is multiplied by this figure so that this is not taken for drift.
        """
        was, was_due = self._earlier_by_bin
        prior = self._old_misfit_by_bin**-2.0
        old_ae = (was + prior) / (was_due + prior)
        now, then = (self.search.by_axis(old_ae * pool.expected) / pool.claims for pool in (self.since, self.before))
        return now / then


def _cells(before: tuple[Floats, Floats], since: tuple[Floats, Floats], share: Floats, old_misfit: Floats) -> Moves:
    """Tests cells, each given as (actual, expected). A cell that is too small, or is the whole book, gets z = 0."""
    rest = np.maximum(1 - share, 0)
    testable = (rest > WHOLE_BOOK) & (np.maximum(*since) >= FEWEST_CLAIMS)
    return cell_moves(before, since, np.where(testable, rest, 0), old_misfit)


@dataclass(frozen=True)
class ChiSquared:
    """A value for each of several χ² tests. Their degrees of freedom are fractions, because of `_DAMPING`."""

    statistic: Floats
    degrees: Floats

    @property
    def z(self) -> Floats:
        """The normal deviate with the same two-sided p.

        >>> ChiSquared(np.array([9.0]), np.array([1.0])).z.round(3).tolist()
        [3.0]
        """
        tail = chdtrc(np.maximum(self.degrees, _LEAST_DEGREES), np.maximum(self.statistic, 0))
        p = np.where(self.degrees > _LEAST_DEGREES, tail, 1)
        return -ndtri(np.maximum(p, TINY) / 2)


def joint_move(before: Pool, since: Pool, terms: Floats, old_misfit: Floats) -> Moves:
    """One χ² test for a move in many terms at once, such as all the bands.

    It is Rao's score test (1948, Proceedings of the Cambridge Philosophical Society 44). `terms` has a row for each
    crossed bin and a column for each term. `old_misfit` is τ for each bin.

    With s the terms' scores and G their information, and the old misfit N(0, τ² I):

    P  = (G_before + I / τ²)⁻¹            what is still in doubt of the old misfit
    r  = s_since − G_since P s_before     the score that it does not explain
    χ² = rᵀ (G_since + G_since P G_since)⁻¹ r

    Two bands that were right now run 10% high and 10% low:

    >>> due = np.full(2, 5000.0)
    >>> before, since = (Pool(a, due, 0 * due, np.diag(a), np.diag(due), 10_000) for a in (due, due * [1.1, 0.9]))
    >>> move = joint_move(before, since, np.eye(2), np.full(2, 0.05))
    >>> move.change.round(2).tolist(), move.z.round(1).tolist()
    ([0.1], [7.2])
    """
    old_score, old_information = before.scores(terms)
    score, information = since.scores(terms)
    # A term takes the smallest τ of the bins that it covers.
    precision = np.where(terms != 0, old_misfit[: len(terms), None] ** -2.0, 0).max(axis=0)
    # The most variance that one claim adds to each term. Damping and the allowance for rounding are scaled by it.
    one_claim = np.square(terms).max(axis=0)
    doubt = np.linalg.inv(old_information + np.diag(precision + ROUNDING * before.claims * one_claim))
    surprise = score - information @ doubt @ old_score
    variance = information + information @ doubt @ information
    damping = np.diag(max(_DAMPING, ROUNDING * since.claims) * one_claim)
    weight, weight_now = np.linalg.inv(variance + damping), np.linalg.inv(information + damping)
    one = np.atleast_1d
    return as_moves(
        moved=ChiSquared(one(surprise @ weight @ surprise), one(np.sum(weight * variance))),
        off=ChiSquared(one(score @ weight_now @ score), one(np.sum(weight_now * information))),
        mean_square_change=one(surprise @ weight_now @ surprise / since.claims),
        information=one(since.claims),
        agreement=one(surprise @ weight_now @ score),
    )


def as_moves(
    *, moved: ChiSquared, off: ChiSquared, mean_square_change: Floats, information: Floats, agreement: Floats
) -> Moves:
    """Converts χ² tests into an error, a change and a z. `moved` tests the change, and `off` the present errors.

    error  = sqrt((off's statistic − its degrees) / information)
    change = sqrt(mean square change × (1 − moved's degrees / its statistic))

    So both are net of noise. `agreement` is the sum of changes times errors. Where it is negative, the errors have
    moved towards being right, and the change is given a minus sign.

    >>> test, one = ChiSquared(np.array([25.0]), np.array([9.0])), np.ones(1)
    >>> move = as_moves(moved=test, off=test, mean_square_change=one / 64, information=1600 * one, agreement=-one)
    >>> move.error.round(3).tolist(), move.change.round(3).tolist()
    ([0.1], [-0.1])
    """
    direction, z = np.where(agreement > 0, 1, -1), moved.z
    change = np.sqrt(np.maximum(mean_square_change * (1 - divide(moved.degrees, moved.statistic, 1)), 0))
    error = np.sqrt(divide(np.maximum(off.statistic - off.degrees, 0), information))
    # An error near 0 has no usable error / z, so its se is the error that would raise χ² by one standard deviation.
    faintest = np.sqrt(np.sqrt(2 * np.maximum(off.degrees, 1)) / information)
    se = np.minimum(np.where(error > 0, divide(error, off.z, np.inf), np.inf), faintest)
    return Moves(error, se, direction * change, divide(change, z, 1), direction * z)


def interaction_moves(search: Search, before: Pool, since: Pool, old_misfit: float) -> Moves:
    """Tests whether the slope of the A/E along one feature has come to differ along another.

    The tests of `search.products` come first, then `search.fans`. Both use slopes within bins, so a feature's own
    main effect cannot pass for an interaction. They are a GLM's score tests (McCullagh and Nelder 1989).
    """
    weights = search.weights[: search.grid.crossed_bins]
    earlier, later = slopes_within_bins(before, weights), slopes_within_bins(since, weights)
    first, second = search.products
    span = np.ptp(weights, axis=0)

    was, now = _products(search, earlier), _products(search, later)
    now = now.where_testable(span[first] * span[second], since.claims)
    # Where two features depend on each other, only a part of the book can tell their product from their main effects.
    # An error along the product then misprices the whole book by that much less.
    typical = np.sqrt(np.where(now.information > 0, now.information / since.claims, 1))
    products = contrast_moves(was, now, old_misfit).scaled(typical)
    return Moves.joined(
        products, _fans(search, earlier, later.where_testable(span, since.claims), old_misfit, since.claims)
    )


def slopes_within_bins(pool: Pool, weights: Floats) -> Scores:
    """A row for each crossed bin, and a column for each contrast x. Over the bin's risks, with x̄ their mean:

    score = Σ (x − x̄) (actual − expected),   information = Σ (x − x̄)² expected

    Two features have two bins each. Along the second, the A/E goes from 0.9 to 1.1 in the first's first bin alone:

    >>> members = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]])
    >>> actual, due = np.array([90.0, 110, 100, 100]), np.full(4, 100.0)
    >>> pairs = (members.T * each @ members for each in (actual, due))
    >>> pool = Pool(actual @ members, due @ members, np.zeros(4), *pairs, claims=400)
    >>> within = slopes_within_bins(pool, np.array([[0.0], [0], [-1], [1]]))
    >>> (within.score[:2] / within.information[:2]).tolist()
    [[0.1], [0.0]]
    """
    crossed = slice(len(weights))
    moment = pool.pair_expected @ weights
    mean = moment / np.maximum(pool.expected[crossed], TINY)[:, None]
    score = (pool.pair_actual - pool.pair_expected) @ weights - mean * pool.excess[crossed, None]
    return Scores(score, np.maximum(pool.pair_expected @ np.square(weights) - mean * moment, 0))


def _products(search: Search, within: Scores) -> Scores:
    """Regresses the slopes within the first feature's bins on its own contrast u. With s and I those of each bin:

    score = Σ (u − ū) s,   information = Σ (u − ū)² I,   ū = Σ u I / Σ I
    """
    weights, (first, second) = search.weights[: search.grid.crossed_bins], search.products
    axis = search.axis_of_contrast[first]
    total_score = search.by_axis(within.score)[axis, second]
    total_information = search.by_axis(within.information)[axis, second]
    moment = (weights.T @ within.information)[first, second]
    second_moment = (np.square(weights).T @ within.information)[first, second]
    mean = divide(moment, total_information)
    score = (weights.T @ within.score)[first, second] - mean * total_score
    return Scores(score, np.maximum(second_moment - mean * moment, 0))


def _fans(search: Search, before: Scores, since: Scores, old_misfit: float, claims: float) -> Moves:
    """χ² = Σ z² over a feature's categories, where z tests a move of the category's slope from the feature's."""
    each = contrast_moves(_less_the_common_slope(search, before), _less_the_common_slope(search, since), old_misfit)
    counted, (axes, across) = since.information > 0, search.fans

    def total(by_bin: Floats | float) -> Floats:
        return search.by_axis(np.where(counted, by_bin, 0.0))[axes, across]

    degrees = total(1.0) - 1
    return as_moves(
        moved=ChiSquared(total(each.z**2), degrees),
        off=ChiSquared(total((each.error / each.se) ** 2), degrees),
        mean_square_change=total(each.change**2 * since.information) / claims,
        information=np.full(len(axes), claims),
        agreement=total(each.z * each.error / each.se),
    )


def _less_the_common_slope(search: Search, within: Scores) -> Scores:
    axis = search.axis_of_crossed_bin
    score, information = search.by_axis(within.score)[axis], search.by_axis(within.information)[axis]
    return Scores(within.score - within.information * score / np.maximum(information, TINY), within.information)
