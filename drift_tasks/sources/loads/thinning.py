"""Finds thinnings: runs of report days from which a data load lost some claims, at random or on scattered days.

In the daily totals such a run looks like a real fall. But a real fall cannot touch the claims that had already
happened and were waiting to be reported, and a slow office only holds them up. A faulty load loses them too.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.sources.loads.gaps import CONVINCING, WEEK, Hole, as_faults, by_day, evidence
from drift_tasks.sources.loads.reports import CAUGHT_UP, LONGEST_CLOSURE, catch_up_days
from drift_tasks.stats.arrays import Floats

_FOLLOWED_DAYS = 16 * WEEK  # reports are followed for at most this long: a quarter and its backlog
_AGES = 8 * WEEK  # the oldest accidents used, in days; older ones add few reports, at a pace that drifts
_EARLIER_WEEKS = 52  # so that every season and holiday is among them
_FEWEST_WEEKS = 12  # earlier weeks with claims are needed to estimate the usual scatter

_THINNED = 0.5  # the share left if every other day is lost; a count under 72% of usual is evidence for it
_USUAL_WEEKS = 5  # the usual count is the median of this many weeks, which ignores an office closure and its backlog
_EARLIEST_START = 365  # days before the window: over longer, growth and seasons hide where a fall ends
_LATEST_START = LONGEST_CLOSURE + WEEK  # days before the data end; a later fall may be a closure that will catch up
_PACE_DAYS = 2 * WEEK  # the pace of reporting is compared over this long, in which a fast book reports most claims
_WAITING_Z = 3.5  # a real fall is tested at about twenty start days, and under 1% of real falls exceed this z


@dataclass(frozen=True)
class Waiting:
    came: float
    due: float
    variance: float

    @property
    def ratio(self) -> float:
        return self.came / self.due

    @property
    def z(self) -> float:
        return float((self.due - self.came) / np.sqrt(self.variance))


def daily_triangle(claims: DatedClaims) -> Floats:
    """A cumulative triangle by accident day, whose column k holds the claims reported with a delay under k days."""
    days, width = claims.last + 1, _AGES + _FOLLOWED_DAYS + 1
    column = claims.report - claims.accident + 1
    kept = column < width
    cells = np.bincount((claims.accident * width + column)[kept], claims.weight[kept], days * width)
    return cells.reshape(days, width).cumsum(axis=1)


def waiting(triangle: Floats, day: int, followed: int, ages: int = _AGES) -> Waiting | None:
    """The reports from `day` on of accidents in the `ages` days before it, against the chain ladder's forecast.

    Of the accidents j days before the day, R(j) claims were reported before it and W(j) in the `followed` days. On
    the same weekday of earlier weeks, the share q(j) of R(j) + W(j) was waiting. So W(j) should be R(j) q / (1 − q),
    however many accidents there were. Each j is weighted by 1 − q(j), as in Mantel and Haenszel's odds ratio:

        came = Σ W(j) (1 − q(j))      due = Σ R(j) q(j)      Var(due − came) = Σ (R(j) + W(j)) q(j) (1 − q(j))

    None if the earlier weeks are too few to compare with.
    """
    followed = min(followed, _FOLLOWED_DAYS, len(triangle) - day)
    age = np.arange(1, min(ages, _AGES) + 1)
    # Row 0 is for `day`. The others are the same weekday of earlier weeks, whose follow-up ends before `day`.
    earlier = day - WEEK * (-(-followed // WEEK) + np.arange(_EARLIER_WEEKS))
    accident = np.append(day, earlier[earlier >= len(age)])[:, None] - age
    reported, total = triangle[accident, age], triangle[accident, age + followed]
    usual = total[1:].sum(axis=0)
    if np.count_nonzero(total[1:].sum(axis=1)) < _FEWEST_WEEKS:
        return None
    q = np.divide((total - reported)[1:].sum(axis=0), usual, out=np.zeros(len(age)), where=usual > 0)
    weight = np.where(usual > 0, 1 - q, 0)
    came, due, variance = (total - reported) @ weight, reported @ q, total @ (q * weight)
    if not (due[0] > 0 and variance[0] > 0):
        return None
    # Batches and changes of pace add variance. It is measured on the earlier weeks that had fewer reports than due.
    short = (due > came)[1:] & (variance[1:] > 0)
    dispersion = max(np.mean((due - came)[1:][short] ** 2 / variance[1:][short]), 1) if short.any() else 1
    error_in_q = total[0].sum() / usual.sum()
    return Waiting(float(came[0]), float(due[0]), float(variance[0] * dispersion * (1 + error_in_q)))


def thinned_reports(claims: DatedClaims, window: slice) -> list[LoadFault]:
    """The thinnings that cost the accident days of `window` some claims. `claims` are those of every period."""
    first = claims.first
    mine = (claims.accident >= window.start - first) & (claims.accident < window.stop - first)
    if not mine.any():
        return []
    reported = by_day(claims.report[mine], 0, claims.last + 1)
    holes = [
        replace(each, lost=reported[each.days].sum() * (1 / each.left - 1))
        for each in _thinnings(claims, window.start - first)
    ]
    return as_faults([hole for hole in holes if hole.lost], first, mine.sum())


def _thinnings(claims: DatedClaims, since: int) -> list[Hole]:
    """The thinnings that last beyond the day `since`. One with no reports at all is left to the check for holes."""
    falls = [fall for fall in _falls(claims, since - _EARLIEST_START) if fall.end > since and fall.left]
    if not falls:
        return []
    triangle = daily_triangle(claims)
    best: list[Hole] = []
    for z, fall in sorted(((_shortfall_z(triangle, fall), fall) for fall in falls), key=lambda pair: -pair[0]):
        if z > _WAITING_Z and all(fall.end <= each.start or each.end <= fall.start for each in best):
            best.append(fall)
    return [fall for fall in best if not _is_faster_reporting(triangle, fall)]


def _falls(claims: DatedClaims, earliest: int) -> Iterator[Hole]:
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
        # The fall ends where its evidence returns to zero. A later fall is found from its own start day.
        running[np.logical_or.accumulate(running <= 0)] = 0
        days = int(running.argmax()) + 1
        if days >= WEEK and running.max() >= CONVINCING:
            yield Hole(start, start + days, "reports_thinned", 0, float(seen[:days].sum() / usual[:days].sum()))


def _shortfall_z(triangle: Floats, fall: Hole) -> float:
    """The z of the shortfall in reports of accidents from before the fall; 0 if those reports were only delayed."""
    start, days = fall.start, fall.length
    inside, in_all = waiting(triangle, start, days), waiting(triangle, start, days + catch_up_days(fall))
    if not (inside and in_all):
        return 0.0
    lost = (1 - fall.left) * inside.due
    return in_all.z if in_all.due - in_all.came > (1 - CAUGHT_UP) * lost else 0.0


def _is_faster_reporting(triangle: Floats, fall: Hole) -> bool:
    """Whether faster reporting explains the fall: late reports were also scarce before it, or after its start."""
    start, days = fall.start, fall.length
    followed = min(days, _PACE_DAYS)
    at_start = _ratio([waiting(triangle, start, followed)])
    before = _ratio([waiting(triangle, start - _PACE_DAYS, followed)])
    ages = range(WEEK, days + 1, WEEK)[:_USUAL_WEEKS]
    after = _ratio([waiting(triangle, start + age, _FOLLOWED_DAYS, ages=age) for age in ages])
    # Each limit is halfway between what a loss would show and what a change of pace would.
    return at_start > min(before, 1) * (1 + fall.left) / 2 or after < (1 + at_start) / 2


def _ratio(days: list[Waiting | None]) -> float:
    """The median of what came over what was due; 1 if that cannot be told."""
    return float(np.median([each.ratio for each in days if each] or [1]))
