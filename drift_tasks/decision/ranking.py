"""Step 1: whether the model ranks worse than it did, from any onset."""

from collections.abc import Iterator
from math import pi, sqrt

import numpy as np

from drift_tasks.decision.findings import REFIT_SHARES, Finding, Kind
from drift_tasks.decision.moves import MIN_UNSHRUNK_Z, Move
from drift_tasks.decision.onsets import SinceOnset, has_ended
from drift_tasks.decision.tested import SLIDE_PERIODS
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.stats.credibility import Moves, Scores, contrast_moves
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.tails import critical_z, lower_tail

_GINI_OF_A_TILT = 1 / sqrt(pi)  # what a tilt of 1 for each standard deviation of the log prediction does to the Gini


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


def _is_seasonal(since_onset: SinceOnset, least_z: float, limits: Thresholds) -> bool:
    """Whether a fall in the Gini is a season's.

    The reference has one Gini for all its periods, so the line along the bands stands in for it.
    """
    seasons, least_tilt = since_onset.seasons, limits.gini_drop / _GINI_OF_A_TILT
    return bool(seasons and len(seasons.search.tilts) and seasons.explain("bands", 0, -1, least_z, least_tilt))


def gini_drops(found: list[SinceOnset], timeline: Timeline, limits: Thresholds) -> Iterator[Move]:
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
        if p < bar and _is_seasonal(since_onset, critical_z(bar), limits):
            continue
        holds_unshrunk = plain.z[0] <= -MIN_UNSHRUNK_Z
        # A model that was too flat ranked better than it expected, and its ratio falls when the team corrects it.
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
