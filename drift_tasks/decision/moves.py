"""Steps 1, 2a and 2b: what has moved since the reference, in any shape and from any onset.

For each onset the periods since it are added up, and compared with the reference and the periods before it. A move
counts if all of these hold:

- it is significant, after Bonferroni's correction for the tests of its shape, at that shape's share of the budget;
- the model is now off, the same way: a move towards being right is no fault. Where an old error has gone, all the
  tests that touch it have moved, so an error the other way must itself stand out among the tests of its shape;
- the earlier periods, taken at face value, lean that way too, so a large old misfit never passes for a new one;
- the error and the move are both material;
- it has not ended.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import log, pi, sqrt

import numpy as np
from scipy.special import ndtr

from drift_tasks.decision.budget import REFIT_SHARES, Budget
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.life import Life, Past, WindowTotals
from drift_tasks.decision.places import locate
from drift_tasks.decision.stretches import SLIDE_PERIODS, Tested, has_ended
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.periods import Span
from drift_tasks.stats.credibility import Moves, Scores, contrast_moves
from drift_tasks.stats.pooled_level import Reading
from drift_tasks.stats.shapes import Comparison, Pool, Search, Shape
from drift_tasks.stats.tails import Z_95, critical_z

KIND_OF: dict[Shape, Kind] = {
    "bands": Kind.BANDS_MOVED,
    "segment": Kind.SEGMENT,
    "slope": Kind.SLOPE,
    "pocket": Kind.POCKET,
    "interaction": Kind.INTERACTION,
    "spread": Kind.SPREAD,
}
_STRETCH_LENGTHS = (1, 2, 3, 4, 6, 8, 12, 18, 24, 36)  # any other length is within a quarter of one of these
_FACE_VALUE = 1.0  # an old misfit so wide that the earlier periods get full credibility
_LEANS = 1.8  # standard errors at face value, which a large old misfit passes in under one look in 25
_GINI_OF_A_TILT = 1 / sqrt(pi)  # what a tilt of 1 for each standard deviation of the log prediction does to the Gini
_COMPLEX = 0.9  # a shape that covers everything is named only if it explains clearly more than a simple one
_MOST_OF_A_SHAPE = 12  # in one stretch: more would only be the knock-on effects of these


@dataclass(frozen=True)
class Stretch:
    earlier: list[WindowTotals]
    windows: list[WindowTotals]
    comparison: Comparison
    alpha: float

    @cached_property
    def moves(self) -> dict[Shape, Moves]:
        return self.comparison.moves()

    @cached_property
    def at_face_value(self) -> dict[Shape, Moves]:
        compared = self.comparison
        wide = np.full(len(compared.old_misfit), _FACE_VALUE)
        return Comparison(compared.search, compared.before, compared.since, wide).moves()

    @property
    def against(self) -> Span | None:
        first, last = self.earlier[0].span, self.earlier[-1].span
        if first and last and first.first.months == last.last.months:
            return Span.between(first.first, last.last)
        return first


@dataclass(frozen=True)
class Move(Tested):
    stretch: Stretch
    shape: Shape | None  # None for the Gini
    position: int  # among the tests of that shape
    explains: float = 0.0  # how good an account of the data it is, beside the other shapes


def stretches(life: Life, past: Past, limits: Thresholds) -> list[Stretch]:
    """The longest first. After an override the reference is the overridden period, taken at face value."""
    windows = [window for window in (life.reference, *life.after_reference) if window and window.totals]
    accepted = [at for at, each in enumerate(windows) if past.accepted and each.span and each.span <= past.accepted]
    windows = windows[accepted[-1] :] if accepted else windows
    if len(windows) < 2 or windows[-1] is not life.periods[-1]:
        return []
    pools = [Pool.of(window.totals, life.grid) for window in windows if window.totals]
    up_to, from_on = list(accumulate(pools)), list(accumulate(reversed(pools)))[::-1]
    search, periods = Search(life.grid, up_to[-1].expected), len(windows) - 1
    budget = Budget.of("REFIT", windows[-1].span, periods, past, limits)
    old_misfit = np.full(len(life.grid.axes), _FACE_VALUE) if accepted else None
    onsets = sorted({1} | {len(windows) - length for length in _STRETCH_LENGTHS if length < periods})
    return [
        Stretch(
            windows[:at],
            windows[at:],
            Comparison(search, up_to[at - 1], from_on[at], old_misfit),
            budget.for_onset(at - 1),
        )
        for at in onsets
    ]


def gini_moves(stretch: Stretch, *, at_face_value: bool = False) -> Moves | None:
    """Pools each period's Gini over the Gini that its own mix should give, so that a narrower book is no decay."""
    now = stretch.windows[-1].ranking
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

    before, since = scores(stretch.earlier), scores(stretch.windows)
    old_misfit = np.inf if at_face_value else _GINI_OF_A_TILT * stretch.comparison.old_misfit[0]
    return contrast_moves(before, since, old_misfit) if before and since else None


def gini_drops(found: list[Stretch], past: Past, limits: Thresholds) -> Iterator[Move]:
    """Step 1. A rise never counts, nor does a fall to no less than the model itself expects."""
    tests = [(stretch, moves) for stretch in found if (moves := gini_moves(stretch))]
    readings = [Reading(moves.change[0], moves.se[0]) for _, moves in tests]
    for at, (stretch, moves) in enumerate(tests):
        plain = gini_moves(stretch, at_face_value=True)
        if (
            not plain
            or max(moves.z[0], plain.z[0]) >= 0
            or has_ended(readings[at], readings[at + 1 :], limits.gini_drop)
        ):
            continue
        p, bar = float(ndtr(moves.z[0])), stretch.alpha * REFIT_SHARES[Kind.GINI_DROP]
        finding = Finding(
            kind=Kind.GINI_DROP,
            size=plain.change[0],
            p=min(p * len(found), 1),
            significant=p < bar and plain.z[0] <= -_LEANS,
            material=-plain.change[0] >= limits.gini_drop and moves.error[0] < -_LEANS * moves.se[0],
            **_when(stretch, past),
        )
        yield Move(finding, moves.z[0], p, bar, len(stretch.windows) >= SLIDE_PERIODS, stretch, None, 0)


def shape_moves(found: list[Stretch], past: Past, limits: Thresholds) -> Iterator[Move]:
    """Step 2a for the bands, and 2b for the features. It leaves out what would not even be watched."""
    for at, stretch in enumerate(found):
        for shape, moves in stretch.moves.items():
            is_cell = shape in ("segment", "pocket")
            least_error = limits.segment_error if is_cell else limits.local_error
            tests, p = len(moves.z), 2 * ndtr(-np.abs(moves.z))
            is_off = np.sign(moves.z) * moves.error > critical_z(limits.alpha / 2) * moves.se
            watched = limits.watch_alpha if shape in ("bands", "segment") else limits.alpha
            candidates = np.flatnonzero(is_off & (p * tests * len(found) < watched))
            is_large = np.abs(moves.error) >= least_error
            candidates = candidates[np.lexsort((-np.abs(moves.z[candidates]), ~is_large[candidates]))]
            tried = [
                _move(stretch, shape, int(position), len(found), least_error, past, limits)
                for position in candidates[:_MOST_OF_A_SHAPE]
                if not _has_ended([each.moves[shape] for each in found[at:]], position, least_error)
            ]
            tried.sort(key=lambda move: (move.finding.escalates, move.finding.material, move.explains))
            yield from {move.finding.subject: move for move in tried}.values()  # the best account of each subject


def _has_ended(ever_shorter: list[Moves], position: int, least_error: float) -> bool:
    whole, *latest = (Reading(moves.error[position], moves.se[position]) for moves in ever_shorter)
    return has_ended(whole, latest, least_error)


def _move(
    stretch: Stretch, shape: Shape, at: int, onsets: int, least_error: float, past: Past, limits: Thresholds
) -> Move:
    moves, plain = stretch.moves[shape], stretch.at_face_value[shape]
    error, se, z = moves.error[at], moves.se[at], moves.z[at]
    place = locate(stretch.comparison, shape, at)
    tests, p = len(moves.z), float(2 * ndtr(-abs(z)))
    bar = stretch.alpha * REFIT_SHARES[KIND_OF[shape]] / tests
    leans = place.is_new or np.sign(z) * plain.z[at] >= _LEANS
    has_turned = abs(moves.change[at]) > abs(error)
    stands_out = not has_turned or 2 * ndtr(-abs(error) / se) < stretch.alpha / tests
    moved = place.is_new or abs(moves.change[at]) >= limits.moved
    matters = place.share is None or abs(error) * place.share >= limits.segment_excess
    actual = sum(level.actual for window in stretch.windows for level in window.levels)
    size = moves.change[at] if place.share is None else error
    finding = Finding(
        kind=KIND_OF[shape],
        size=abs(size) if shape == "bands" else size,
        low=None if place.share is None else max(error - Z_95 * se * sqrt(1 + error), -1),
        high=None if place.share is None else error + Z_95 * se * sqrt(max(1 + error, 0) or 1),
        change=None if place.is_new else moves.change[at],
        p=min(p * tests * onsets, 1),
        significant=bool(p < bar and leans and stands_out),
        material=bool(abs(error) >= least_error and moved and matters),
        excess=place.excess(size) * actual,
        **place.fields,
        **_when(stretch, past),
    )
    explains = _explains(
        [moves] if place.is_new else [moves, plain], at, shape in ("segment", "slope", "pocket") or bool(place.form)
    )
    return Move(finding, z, p, bar, len(stretch.windows) >= SLIDE_PERIODS, stretch, shape, at, explains)


def _explains(readings: list[Moves], at: int, is_simple: bool) -> float:
    """Puts the shapes on one footing: the square of the score, less a charge for the number of tests.

    The score with credibility favours shapes that are given less old misfit, and the one at face value is noisy, so it
    takes their mean.
    """
    score = np.mean([moves.change[at] / moves.change_se[at] if moves.change_se[at] else 0 for moves in readings])
    return float(score**2 * (1 if is_simple else _COMPLEX) - 2 * log(len(readings[0].z)))


def _when(stretch: Stretch, past: Past) -> dict:
    first = stretch.windows[0].span
    since = first.first if first and past.repeated else None
    return {"since": since, "periods": len(stretch.windows), "against": stretch.against}
