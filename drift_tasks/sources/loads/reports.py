"""Finds days whose claim reports are missing, and a data load that stopped before the as-at date.

A gap is a run of days with almost no reports. After an office closure, the missed reports arrive late, as a backlog.
A gap with too small a backlog is a hole: its data were lost. The level is the local rate of accidents.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import first_day, month_of
from drift_tasks.sources.loads.gaps import (
    CONVINCING,
    MONTH,
    WEEK,
    Gap,
    Hole,
    batch_cycle,
    by_day,
    evidence,
    find_gaps,
    is_dated_by_month,
    is_nearly_empty,
    last_day_dated,
    material,
    shortfall,
    storm_weights,
    weekday_factors,
)
from drift_tasks.sources.loads.load import share_known, spread_over_months
from drift_tasks.stats.arrays import Flags, Floats, Integers

_LOCAL_DAYS = 9 * WEEK  # the span of the running level: it follows a season, and passes over a hole of a month
# The level over three weeks replaces the running level where it is under 75% of it.
_NEARBY_DAYS, _STEEP_FALL = 3 * WEEK, 0.75
_LEAST_WEEK = 0.2  # of the best-reported week's expected claims: a week with fewer says little of the level
_PROMPT_DAYS = 4  # a batch, or a backlog that is keyed at once, arrives within a long weekend
_PROMPT_SHARE = 2 / 3  # of the shortfall: if this much comes at once, the reports were only held back
_CATCH_UP_MULTIPLE, _CATCH_UP_DAYS = 3, (14, 28)  # a backlog clears in 3 times the gap's length, or 14 to 28 days
CAUGHT_UP = 0.45  # This much of the shortfall arriving late shows a closure. It is low, as holidays cut accidents too.
_CATCH_UP_Z = 3.0  # standard deviations by which the backlog must fall short of the reports that were missed
_HOLIDAY_DAYS, _HOLIDAY_Z = 3, 4.5  # a gap this short is nearly always a holiday, so it needs more proof
_MEASURED = 0.1  # Estimate a delay's share only if this share of its possible reports avoids the gap and backlog.
_REFITS = 3  # rounds of fitting accidents and delays in turn
_MISSED_BATCH = 1.5  # a silence shorter than this many batch cycles is only the wait for the next batch
_POOLED_GAPS, _POOLED_Z = 3, 3.5  # so many short gaps, each of which could be a holiday, are also tested together

LONGEST_CLOSURE = 16  # days: two weeks and their weekends
_LONG_WEEKEND = 4  # days, as at Easter: a load is not taken to have stopped after so few days without reports
_SPAN = 28  # days, over which the rates before and after a stop are compared

_LONGEST_DELAY = 1096  # days
_SHORTEST_HOLE = 7  # days; a shorter hole is under 1% of the two years that a development factor rests on


def missing_reports(claims: DatedClaims, shape: Floats, within: Floats) -> list[Hole]:
    """The runs of days with almost no reports, and too small a backlog after them.

    `shape` is in proportion to the accidents expected on each day, and `within` is the share reported by each delay.
    """
    days = min(claims.last + 1, len(shape) + len(within))
    by_accident = by_day(claims.accident, 0, len(shape), claims.weight)
    accidents = _running_level(by_accident, shape, share_known(within, np.arange(len(shape)), claims.last))
    observed = by_day(claims.report, 0, days, claims.weight)
    smooth = _arrivals(accidents, np.diff(within, prepend=0), days)
    weekdays = weekday_factors(observed, smooth)
    expected = smooth * weekdays
    cycle = batch_cycle(observed, smooth)
    silences = []
    for gap in find_gaps(observed, expected):
        if _silent_days(observed, gap) <= _MISSED_BATCH * cycle:
            continue
        lost = shortfall(observed, expected, gap)
        if np.cumsum((observed - expected)[gap.end :][:_PROMPT_DAYS]).max(initial=0) >= _PROMPT_SHARE * lost:
            silences.append(_Silence(gap.start, gap.end, "reports_missing", lost, backlog=lost, variance=lost))
        else:
            silences.append(_followed_up(claims, shape, within, accidents, weekdays, gap))
    holes: list[Hole] = [
        each for each in silences if _is_lost([each], _HOLIDAY_Z if each.length <= _HOLIDAY_DAYS else _CATCH_UP_Z)
    ]
    if not holes and len(silences) >= _POOLED_GAPS and _is_lost(silences, _POOLED_Z):
        holes = [each for each in silences if _is_lost([each], 0)]
    return holes


def catch_up_days(gap: Gap) -> int:
    return int(np.clip(_CATCH_UP_MULTIPLE * gap.length, *_CATCH_UP_DAYS))


@dataclass(frozen=True, kw_only=True)
class _Silence(Hole):
    backlog: float  # the claims that came afterwards, above what was due anyway
    variance: float  # of the backlog


def _is_lost(silences: list[_Silence], z: float) -> bool:
    lost, backlog, variance = np.sum([(each.lost, each.backlog, each.variance) for each in silences], axis=0)
    return bool(lost > 0 and backlog < CAUGHT_UP * lost and lost - backlog > z * np.sqrt(variance))


def _silent_days(observed: Floats, gap: Gap) -> int:
    """From the last day with reports before a gap to the first after it."""
    before, after = np.flatnonzero(observed[: gap.start]), np.flatnonzero(observed[gap.end :])
    return int(gap.end + after.min(initial=len(observed) - gap.end) - before.max(initial=-1))


def _followed_up(
    claims: DatedClaims, shape: Floats, within: Floats, accidents: Floats, weekdays: Floats, gap: Gap
) -> _Silence:
    days = len(weekdays)
    until = min(gap.end + catch_up_days(gap), days)
    accidents, delays, is_measured = _fitted_without(claims, shape, within, accidents, gap, until)
    smooth = _arrivals(accidents, delays, days)
    lost = shortfall(by_day(claims.report, 0, days, claims.weight), smooth * weekdays, gap)
    # Only accidents from before the reopening can be in a backlog. Leaving out the later ones halves the noise.
    waiting = (claims.accident < gap.end) & (claims.report >= gap.end) & (claims.report < until)
    waiting &= is_measured.take(claims.report - claims.accident, mode="clip")
    due = _arrivals(accidents[: gap.end], delays * is_measured, days)[gap.end : until].sum()
    queue = smooth[gap.end - 1] * _weekend_queue(weekdays, gap.end - 1)
    backlog = claims.weight[waiting].sum() - due - queue
    return _Silence(gap.start, gap.end, "reports_missing", lost, backlog=backlog, variance=due + max(lost, 0))


def _fitted_without(
    claims: DatedClaims, shape: Floats, within: Floats, accidents: Floats, gap: Gap, until: int
) -> tuple[Floats, Floats, Flags]:
    """Accidents by day and the share of each delay, fitted without the gap or its backlog, which would distort both.

    Also returns which delays the remaining claims can measure.
    """
    is_apart = (claims.accident < gap.end) & (claims.report >= gap.start) & (claims.report < until)
    accident, weight = claims.accident[~is_apart], claims.weight[~is_apart]
    day, delay = np.arange(len(shape)), np.arange(len(within))
    by_accident = by_day(accident, 0, len(day), weight)
    by_delay = by_day(claims.report[~is_apart] - accident, 0, len(delay), weight)
    for _ in range(_REFITS):
        before = partial(np.take, np.append(0, np.cumsum(accidents)), mode="clip")  # the accidents before a day
        aged = before(claims.last + 1 - delay)
        seen = aged - (before(np.minimum(until - delay, gap.end)) - before(gap.start - delay))
        is_measured = seen > _MEASURED * aged
        delays = np.divide(by_delay, seen, out=np.diff(within, prepend=0), where=is_measured)
        known = partial(share_known, np.cumsum(delays), day)
        apart = np.where(day < gap.end, known(until - 1) - known(gap.start - 1), 0)
        accidents = _running_level(by_accident, shape, known(claims.last) - apart)
        # During a short real fall in accidents, a holiday's backlog is small too, so the local level is used.
        nearby = _running_level(by_accident, shape, known(claims.last) - apart, _NEARBY_DAYS)
        accidents = np.where(nearby < _STEEP_FALL * accidents, nearby, accidents)
    return accidents, delays, is_measured


def _weekend_queue(weekdays: Floats, day: int) -> float:
    """The usual backlog at the close of this weekday, above the week's average, in days' worth of reports."""
    queue = np.cumsum(1 - weekdays[:WEEK])
    return float(queue[day % WEEK] - queue.mean())


def _running_level(observed: Floats, shape: Floats, known: Floats, span: int = _LOCAL_DAYS) -> Floats:
    """The expected accidents by day, at the median level of the weeks around. `known` is each day's reported share."""
    seen, due = (uniform_filter1d(values, WEEK, mode="constant") for values in (observed, shape * known))
    informative = np.flatnonzero(due > max(_LEAST_WEEK * due.max(), 0))
    if not len(informative):
        return np.zeros(len(shape))
    level = median_filter((seen[informative] / due[informative]).clip(0), span, mode="reflect")
    return shape * np.interp(np.arange(len(shape)), informative, level)


def _arrivals(accidents: Floats, delays: Floats, days: int) -> Floats:
    return np.append(np.convolve(accidents, delays), np.zeros(days))[:days]


def last_day_loaded(report: Integers, as_at: int) -> int:
    """The as-at date, or the day after which the reports stop dead and never resume."""
    if not len(report):
        return as_at
    first = int(report.min())
    if is_dated_by_month(report):
        last = int(first_day(month_of(report.max()) + 1)) - 1
        is_busy = is_nearly_empty(0, float(np.sum(report > last - MONTH)))
        return last if is_busy and as_at - last > MONTH else as_at
    days = np.arange(as_at - first + 1)
    running = np.append(0, np.cumsum(by_day(report, first, len(days))))
    before = running[days + 1] - running[(days + 1 - _SPAN).clip(0)]
    after = running[(days + 1 + _SPAN).clip(max=len(days))] - running[days + 1]
    busiest_later = np.maximum.accumulate(after[::-1])[::-1]
    silence = days[::-1]
    support = evidence(busiest_later, before * np.minimum(silence / _SPAN, 1))
    stop = int(support.argmax())
    return first + stop if support[stop] >= CONVINCING and silence[stop] > _LONG_WEEKEND else as_at


def stopped_load(claims: DatedClaims, shape: Floats, first: int, as_at: int) -> list[LoadFault]:
    """A fault if the load's stop costs the window a material share of its claims. `shape` starts on day `first`."""
    within, loaded = claims.reported_within(max(as_at - first, 0) + 1), claims.last
    days = first + np.arange(len(shape))
    have, due = (float(shape @ share_known(within, days, last)) for last in (loaded, as_at))
    return material("load_stopped", {Gap(loaded + 1, as_at + 1): 1 - have / due}) if due else []


def all_reports(claims: DatedClaims) -> DatedClaims:
    """The claims from the month of the first report on, with month-only dates spread out and storms weighted down."""
    last = last_day_dated(claims.report, claims.last)
    first = int(first_day(month_of(claims.report.min(initial=last))))
    claims = spread_over_months(replace(claims, last=last).only(claims.accident >= first), last).counted_from(first)
    even = np.ones(claims.last + 1)
    return replace(claims, weight=storm_weights(by_day(claims.accident, 0, len(even)), even)[claims.accident])


def holes_in_history(claims: DatedClaims) -> list[Gap]:
    """The holes of a week or more in the reports of `all_reports`, as day numbers."""
    first, days = claims.first, claims.last + 1
    within = claims.reported_within(min(days, _LONGEST_DELAY))
    holes = missing_reports(claims, np.ones(days), within) if len(claims.accident) else []
    return [Gap(first + hole.start, first + hole.end) for hole in holes if hole.length >= _SHORTEST_HOLE]


def distorted_pattern(
    claims: DatedClaims, holes: list[Gap], reported_share: Callable[[Integers, Integers], float]
) -> list[LoadFault]:
    """Holes in the earlier reports, from which the development pattern is estimated.

    Most do no harm, since lost reports drop out of both the numerator and the denominator of later development factors.
    So each hole is filled with the reports of the days before it, and is a fault only if that moves the window's
    reported share. `reported_share` estimates that share from the accident and report days of a history.
    """
    if not holes:
        return []
    accident, report = [claims.accident], [claims.report]
    for hole in holes:
        before = claims.only(hole.holds(claims.report + hole.length))
        accident.append(before.accident + hole.length)
        report.append(before.report + hole.length)
    as_loaded, filled = reported_share(accident[0], report[0]), reported_share(*map(np.concatenate, (accident, report)))
    if abs(as_loaded - filled) <= MATERIAL_SHARE * filled:
        return []
    longest = max(holes, key=lambda hole: hole.length)
    return [longest.fault("history_missing", abs(as_loaded - filled) / max(as_loaded, filled))]
