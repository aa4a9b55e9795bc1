"""Steps 1, 2a and 2b: finds changes ("moves") in the Gini, or in a shape of A/E such as a slope (stats/shapes.py).

An onset is a period in which drift may have begun. The periods since it are pooled and compared with the reference
and the periods before it. A move of a shape counts if all of these hold:

- it is significant at its shape's share of the false-alarm rate, with Bonferroni's correction for that shape's tests;
- the model's error (A/E − 1) now has the sign of the move, since an improvement is no fault. If the error has changed
  sign, the new error must be significant by itself, since the mere end of an old error also shows as a move;
- the move also shows with the earlier A/E given full credibility, so a large old misfit never passes for a new one;
- the error and the move are both material;
- it has not ended, is not seasonal (judged by earlier years), and is not a side effect of an ended or seasonal move.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from math import log, pi, sqrt

import numpy as np
from scipy.special import ndtr

from drift_tasks.decision.findings import REFIT_SHARES, SLIDE_PERIODS, Finding, Kind, Tested
from drift_tasks.decision.onsets import SinceOnset, has_ended
from drift_tasks.decision.places import locate
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.stats.arrays import Flags, Integers
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.credibility import Moves, Scores, contrast_moves
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.search import Shape, Term
from drift_tasks.stats.tails import Z_95, critical_z, lower_tail, two_sided

KIND_OF: dict[Shape, Kind] = {
    "bands": Kind.BANDS_MOVED,
    "segment": Kind.SEGMENT,
    "slope": Kind.SLOPE,
    "pocket": Kind.POCKET,
    "interaction": Kind.INTERACTION,
    "spread": Kind.SPREAD,
}
# A move needs this z with the earlier A/E given full credibility. An unchanged error reaches it under 4% of the time.
MIN_UNSHRUNK_Z = 1.8
_COMPLEX = 0.9  # A joint test's or interaction's z² is scaled by this, so that a simpler shape wins a near tie.
_MOST_OF_A_SHAPE = 12  # At most this many moves of a shape are kept per onset. More would only be knock-on effects.
_GINI_OF_A_TILT = 1 / sqrt(pi)  # the change in Gini per unit of A/E's slope along the standardised log prediction


@dataclass(frozen=True)
class Move(Tested):
    since_onset: SinceOnset
    shape: Shape | None = None  # None for the Gini
    position: int = 0  # the test's index among the tests of its shape
    explains: float = 0.0  # how much of the data it explains, on a scale that all shapes share
    cell: Cell | None = None  # a segment's or pocket's figures in the latest period

    @property
    def terms(self) -> list[Term]:
        return self.since_onset.comparison.search.terms(self.shape, self.position) if self.shape else []

    @property
    def bins(self) -> dict[int, Flags]:
        """The bins of a segment, or of a pocket (where segments of two features meet), by feature. Otherwise empty."""
        return {term.axis: term.weights > 0 for term in self.terms if term.form == "part"}

    @property
    def is_simple(self) -> bool:
        return _is_simple(self.shape, self.finding.form)


def moves_since(found: list[SinceOnset], timeline: Timeline, limits: Thresholds) -> list[Move]:
    """Steps 1 to 2b from each onset. `found` has the earliest onset first."""
    return [*_gini_drops(found, timeline, limits), *_shape_moves(found, timeline, limits)]


def _shape_moves(found: list[SinceOnset], timeline: Timeline, limits: Thresholds) -> Iterator[Move]:
    """Step 2a tests the A/E across bands of the prediction, and step 2b across the features."""
    for at, since_onset in enumerate(found):
        lasting: list[Move] = []
        ended: list[Move] = []
        for shape, moves in since_onset.moves.items():
            ever_shorter = [each.moves[shape] for each in found[at:]]
            for position in _candidates(shape, moves, len(found), limits).tolist():
                is_over = _has_ended(ever_shorter, position, _least_error(shape, limits))
                move = _move(since_onset, shape, position, len(found), timeline, limits)
                (ended if is_over or _is_seasonal(move, shape, limits) else lasting).append(move)
        kept = [move for move in lasting if not any(_is_echo(move, cause) for cause in ended)]
        kept.sort(key=lambda move: (move.finding.escalates, move.finding.material, move.explains))
        yield from {move.finding.subject: move for move in kept}.values()  # keeps the strongest move of each subject


def _is_seasonal(move: Move, shape: Shape, limits: Thresholds) -> bool:
    """Whether a significant move is seasonal: it would not count if compared with the same season of other years."""
    seasons = move.since_onset.seasons if move.finding.significant else None
    least_z = critical_z(move.bar / 2)
    return bool(seasons and seasons.explain(shape, move.position, np.sign(move.z), least_z, limits.moved))


def _is_echo(move: Move, cause: Move) -> bool:
    """Whether a move may be only a side effect of a clearer `cause` that has ended.

    Three kinds of move can outlast their cause: a joint (χ²) test or an interaction, a pocket, which has few claims,
    and another segment of the same feature, which rebalancing pushed the opposite way.
    """
    if not cause.is_simple or move.explains > cause.explains:
        return False
    mirrors_it = move.finding.feature == cause.finding.feature and move.z * cause.z < 0
    return not move.is_simple or move.shape == "pocket" or (move.shape == "segment" and mirrors_it)


def _is_simple(shape: Shape | None, form: str | None) -> bool:
    return shape in ("segment", "slope", "pocket") or form is not None


def _least_error(shape: Shape, limits: Thresholds) -> float:
    """The smallest material error. It is smaller for a shape that covers the whole book than for a part of it."""
    return limits.segment_error if shape in ("segment", "pocket") else limits.local_error


def _candidates(shape: Shape, moves: Moves, onsets: int, limits: Thresholds) -> Integers:
    """The tests with a small enough p for the watch list, and a clear error in the move's direction. Material first."""
    p = 2 * ndtr(-np.abs(moves.z))
    watched = limits.watch_alpha if shape in ("bands", "segment") else limits.alpha
    is_off = np.sign(moves.z) * moves.error > critical_z(limits.alpha / 2) * moves.se
    chosen = np.flatnonzero(is_off & (p * len(moves.z) * onsets < watched))
    is_small = np.abs(moves.error[chosen]) < _least_error(shape, limits)
    return chosen[np.lexsort((-np.abs(moves.z[chosen]), is_small))][:_MOST_OF_A_SHAPE]


def _has_ended(ever_shorter: list[Moves], position: int, least_error: float) -> bool:
    """Whether a move has ended, measured from this onset or from its likeliest later one.

    Both are tried because a spike stands out over a few periods, and is diluted over many.
    """
    readings = [Estimate(moves.error[position], moves.se[position]) for moves in ever_shorter]
    z = np.array([moves.z[position] for moves in ever_shorter])
    likeliest = int((np.sign(z[0]) * z).argmax())
    return any(has_ended(readings[at], readings[at + 1 :], least_error) for at in {0, likeliest})


def _move(since_onset: SinceOnset, shape: Shape, at: int, onsets: int, timeline: Timeline, limits: Thresholds) -> Move:
    moves, plain = since_onset.moves[shape], since_onset.at_face_value[shape]
    error, se, change, z = moves.error[at], moves.se[at], moves.change[at], moves.z[at]
    place, tests = locate(since_onset.comparison, shape, at), len(moves.z)

    p, bar = two_sided(z), since_onset.alpha * REFIT_SHARES[KIND_OF[shape]] / tests
    holds_unshrunk = place.is_new or np.sign(z) * plain.z[at] >= MIN_UNSHRUNK_Z
    has_turned = abs(change) > abs(error)  # True if the old error had the opposite sign.
    stands_out = not has_turned or two_sided(error / se) < since_onset.alpha / tests

    is_large = abs(error) >= _least_error(shape, limits)
    has_moved_far = place.is_new or abs(change) >= limits.moved
    matters_to_the_book = place.share is None or abs(error) * place.share >= limits.segment_excess

    # The size reported is the error for a segment or pocket, and the change in error for any other shape.
    size, low, high = (change, None, None) if place.share is None else (error, *_interval(error, se))
    actual = sum(level.actual for window in since_onset.windows for level in window.levels)
    finding = Finding(
        kind=KIND_OF[shape],
        size=abs(size) if shape == "bands" else size,
        low=low,
        high=high,
        change=None if place.is_new else change,
        p=min(p * tests * onsets, 1),
        significant=bool(p < bar and holds_unshrunk and stands_out),
        material=bool(is_large and has_moved_far and matters_to_the_book),
        excess=None if place.share is None else error * place.share * actual,
        since=since_onset.onset(timeline),
        periods=len(since_onset.windows),
        against=since_onset.against,
        **asdict(place),
    )
    explains = _explains([moves] if place.is_new else [moves, plain], at, _is_simple(shape, place.form))
    return Move(finding, z, p, bar, len(since_onset.windows) >= SLIDE_PERIODS, since_onset, shape, at, explains)


def _interval(error: float, se: float) -> tuple[float, float]:
    """The 95% interval of an error.

    `se` is the standard error at an A/E of 1. It is scaled by the square root of the A/E, as for a count, unless there
    are no claims at all.
    """
    ae = 1 + error
    margin = Z_95 * se * sqrt(ae) if ae > 0 else Z_95 * se
    return max(error - margin, -1), error + margin


def _explains(readings: list[Moves], at: int, is_simple: bool) -> float:
    """Ranks moves of different shapes: the squared z-score of the change, less a penalty for the number of tests.

    Two z-scores are averaged. One gives the earlier A/E partial credibility, which favours shapes that get little.
    The other gives it full credibility, which is noisy.
    """
    score = np.mean([moves.change[at] / moves.change_se[at] if moves.change_se[at] else 0 for moves in readings])
    return float(score**2 * (1 if is_simple else _COMPLEX) - 2 * log(len(readings[0].z)))


def gini_moves(since_onset: SinceOnset, *, at_face_value: bool = False) -> Moves | None:
    """Pools each period's Gini divided by the Gini expected of its own mix, so a narrower book is not read as decay.

    error = the latest expected Gini × (the mean of those ratios, weighted by claims, − 1)
    """
    now = since_onset.windows[-1].ranking
    if not (now and now.ratio is not None):
        return None

    def scores(windows: list[WindowTotals]) -> Scores | None:
        ranked = [
            (each.claims, rank.ratio, rank.ratio_se) for each in windows if (rank := each.ranking) and rank.ratio_se
        ]
        if not ranked:
            return None
        claims, ratio, se = np.array(ranked).T
        weight = claims / claims.sum()
        information = 1 / np.square(weight * se * now.expected).sum(keepdims=True)
        return Scores(information * now.expected * (weight @ ratio - 1), information)

    before, since = scores(since_onset.earlier), scores(since_onset.windows)
    old_misfit = np.inf if at_face_value else _GINI_OF_A_TILT * since_onset.comparison.old_misfit[0]
    return contrast_moves(before, since, old_misfit) if before and since else None


def _gini_is_seasonal(since_onset: SinceOnset, least_z: float, limits: Thresholds) -> bool:
    """Whether a fall in the Gini is seasonal.

    The reference has one Gini for all its periods, so A/E's slope across the prediction's bands is tested instead.
    """
    seasons, least_tilt = since_onset.seasons, limits.gini_drop / _GINI_OF_A_TILT
    return bool(seasons and len(seasons.search.tilts) and seasons.explain("bands", 0, -1, least_z, least_tilt))


def _gini_drops(found: list[SinceOnset], timeline: Timeline, limits: Thresholds) -> Iterator[Move]:
    """The falls in the Gini from each onset. A fall counts only if it ends below what the model itself expects."""
    tests = [(since_onset, moves) for since_onset in found if (moves := gini_moves(since_onset))]
    readings = [Estimate(moves.change[0], moves.se[0]) for _, moves in tests]
    for at, (since_onset, moves) in enumerate(tests):
        plain = gini_moves(since_onset, at_face_value=True)
        if not plain or max(moves.z[0], plain.z[0]) >= 0:
            continue
        if has_ended(readings[at], readings[at + 1 :], limits.gini_drop):
            continue
        if moves.error[0] >= -MIN_UNSHRUNK_Z * moves.se[0]:
            continue
        p, bar = lower_tail(moves.z[0]), since_onset.alpha * REFIT_SHARES[Kind.GINI_DROP]
        if p < bar and _gini_is_seasonal(since_onset, critical_z(bar), limits):
            continue
        holds_unshrunk = plain.z[0] <= -MIN_UNSHRUNK_Z
        # Too flat a model beats its expected Gini. Correcting it lowers actual / expected Gini, which is no fault.
        has_turned = moves.change[0] < moves.error[0]
        stands_out = not has_turned or lower_tail(moves.error[0] / moves.se[0]) < since_onset.alpha / 2
        finding = Finding(
            kind=Kind.GINI_DROP,
            size=plain.change[0],
            p=min(p * len(found), 1),
            significant=bool(p < bar and holds_unshrunk and stands_out),
            material=bool(-plain.change[0] >= limits.gini_drop),
            since=since_onset.onset(timeline),
            periods=len(since_onset.windows),
            against=since_onset.against,
        )
        yield Move(
            finding, moves.z[0], p, bar, is_slide=len(since_onset.windows) >= SLIDE_PERIODS, since_onset=since_onset
        )
