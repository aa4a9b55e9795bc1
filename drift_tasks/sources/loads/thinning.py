"""Stretches of report days that have lost a part of their claims, whether at random or on scattered days.

In the daily totals such a stretch looks like a real fall. But a real fall cannot touch the claims that had already
happened and were waiting to be reported, and a slow office only holds them up. A faulty load loses them too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.sources.loads.gaps import CONVINCING, Gap, evidence
from drift_tasks.sources.loads.holes import Hole, as_faults
from drift_tasks.sources.loads.reports import CAUGHT_UP, Reports, catch_up_days
from drift_tasks.sources.loads.rhythm import WEEK, by_day, is_dated_by_quarter
from drift_tasks.sources.loads.stops import LONGEST_CLOSURE
from drift_tasks.sources.loads.waiting import FOLLOWED_DAYS, Triangle, Waiting

_THINNED = 0.5  # of the usual count, as when every other day is lost. Against 1, the evidence is positive below 72%.
_USUAL_WEEKS = 5  # their median follows a season, and passes over a closure and its backlog
_EARLIEST_START = 365  # days before the window: over longer, growth and seasons hide where a stretch ends
_LATEST_START = LONGEST_CLOSURE + WEEK  # days before the last: a later one may be a closure whose backlog is to come
_PACE_DAYS = 2 * WEEK  # over which the pace of reporting is compared: it holds most of what a prompt book waits for
_WAITING_Z = 3.5  # a real fall offers some twenty starts, so chance alone stops under 1% of steep falls


@dataclass(frozen=True)
class Thinning:
    gap: Gap
    left: float  # the share of the usual count that remains


def thinned_reports(first: int, claims: Reports, window: slice) -> list[LoadFault]:
    """`claims` are those of every period, with days counted from `first`. `window` has its accidents' day numbers."""
    mine = (claims.accident >= window.start - first) & (claims.accident < window.stop - first)
    if not mine.any() or is_dated_by_quarter(first + claims.accident[mine]):
        return []
    reported = by_day(claims.report[mine], 0, claims.last + 1)
    holes = [
        Hole("reports_thinned", each.gap, reported[each.gap.days].sum() * (1 / each.left - 1))
        for each in _thinnings(claims, window.start - first)
    ]
    return as_faults([hole for hole in holes if hole.lost], first, mine.sum())


def _thinnings(claims: Reports, since: int) -> list[Thinning]:
    """The stretches that last beyond the day `since`. One that is quite empty cannot be sized, and is a hole."""
    falls = [fall for fall in _falls(claims, since - _EARLIEST_START) if fall.gap.end > since and fall.left]
    if not falls:
        return []
    triangle = Triangle.of(claims)
    best: list[Thinning] = []
    for z, fall in sorted(((_shortfall_z(triangle, fall), fall) for fall in falls), key=lambda pair: -pair[0]):
        if z > _WAITING_Z and all(fall.gap.end <= each.gap.start or each.gap.end <= fall.gap.start for each in best):
            best.append(fall)
    return [fall for fall in best if not _is_faster_reporting(triangle, fall)]


def _falls(claims: Reports, earliest: int) -> Iterator[Thinning]:
    """Each day from which the reports stay convincingly below those of the weeks before (Page's cumulative sum)."""
    observed = by_day(claims.report, 0, claims.last + 1, claims.weight)
    starts = np.arange(max(earliest, _USUAL_WEEKS * WEEK), claims.last - _LATEST_START + 2)
    weeks = np.convolve(observed, np.ones(WEEK))[WEEK - 1 :]  # the total of the week from each day
    levels = np.median(weeks[starts[:, None] - WEEK * np.arange(1, _USUAL_WEEKS + 1)], axis=1)
    is_low = evidence(weeks[starts], levels, left=_THINNED, against=1) > 0
    for start, level in zip(starts[is_low].tolist(), levels[is_low], strict=True):
        by_weekday = observed[start - _USUAL_WEEKS * WEEK : start].reshape(-1, WEEK).sum(axis=0)
        seen = observed[start:]
        usual = np.resize(level * by_weekday / by_weekday.sum(), len(seen))
        running = np.cumsum(evidence(seen, usual, left=_THINNED, against=1))
        # Once the evidence has all been undone, any later fall has a start of its own.
        running[np.logical_or.accumulate(running <= 0)] = 0
        days = int(running.argmax()) + 1
        if days >= WEEK and running.max() >= CONVINCING:
            yield Thinning(Gap(start, start + days), float(seen[:days].sum() / usual[:days].sum()))


def _shortfall_z(triangle: Triangle, fall: Thinning) -> float:
    """By how many deviations the claims that were waiting at the start fell short; 0 if they were only held up."""
    start, days = fall.gap.start, fall.gap.end - fall.gap.start
    inside, in_all = triangle.waiting(start, days), triangle.waiting(start, days + catch_up_days(fall.gap))
    if not (inside and in_all):
        return 0.0
    lost = (1 - fall.left) * inside.due
    return in_all.z if in_all.due - in_all.came > (1 - CAUGHT_UP) * lost else 0.0


def _is_faster_reporting(triangle: Triangle, fall: Thinning) -> bool:
    """That too leaves fewer claims waiting, but it does so before the start or for the later accidents as well."""
    start, days = fall.gap.start, fall.gap.end - fall.gap.start
    followed = min(days, _PACE_DAYS)
    at_start = _ratio([triangle.waiting(start, followed)])
    before = _ratio([triangle.waiting(start - _PACE_DAYS, followed)])
    ages = range(WEEK, days + 1, WEEK)[:_USUAL_WEEKS]
    after = _ratio([triangle.waiting(start + age, FOLLOWED_DAYS, ages=age) for age in ages])
    # Each limit is halfway between what a loss would show and what a change of pace would.
    return at_start > min(before, 1) * (1 + fall.left) / 2 or after < (1 + at_start) / 2


def _ratio(days: list[Waiting | None]) -> float:
    """The median of what came over what was due; 1 if that cannot be told."""
    return float(np.median([each.ratio for each in days if each] or [1]))
