"""Finds days whose claim reports are missing, and a data load that stopped before the as-at date.

A gap is a run of days with almost no reports. After an office closure, the missed reports arrive late, as a backlog.
A gap with too small a backlog is a hole: its data were lost.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import first_day, month_of
from drift_tasks.sources.loads import gaps
from drift_tasks.sources.loads.daily import DailyTable, share_known
from drift_tasks.sources.loads.gaps import CONVINCING, MONTH, WEEK, Gap, Hole
from drift_tasks.stats.arrays import Floats, Integers

_PROMPT_DAYS = 4  # a batch, or a backlog that is keyed at once, arrives within a long weekend
_PROMPT_SHARE = 2 / 3  # of the shortfall: if this much comes at once, the reports were only held back
_CATCH_UP_MULTIPLE, _CATCH_UP_DAYS = 3, (14, 28)  # a backlog clears in 3 times the gap's length, or 14 to 28 days
CAUGHT_UP = 0.45  # This much of the shortfall arriving late shows a closure. It is low, as holidays cut accidents too.
_CATCH_UP_Z = 3.0  # standard deviations by which the backlog must fall short of the reports that were missed
_HOLIDAY_DAYS, _HOLIDAY_Z = 3, 4.5  # a gap this short is nearly always a holiday, so it needs more proof
_LUMP_MULTIPLE = 4  # a day with this many days' worth of reports is a batch; a Monday has only three
_MISSED_BATCH = 1.5  # a silence shorter than this many batch cycles is only the wait for the next batch
_POOLED_GAPS, _POOLED_Z = 3, 3.5  # so many short gaps, each of which could be a holiday, are also tested together

LONGEST_CLOSURE = 16  # days: two weeks and their weekends
_LONG_WEEKEND = 4  # days, as at Easter: a load is not taken to have stopped after so few days without reports
_SPAN = 28  # days, over which the rates before and after a stop are compared


def missing_reports(table: DailyTable, shortest: int = 1) -> list[Hole]:
    """The runs of at least `shortest` days with almost no reports, and too small a backlog after them."""
    observed, smooth = table.reported, table.arrivals(table.accidents, table.delays)
    weekdays = gaps.weekday_factors(observed, smooth)
    expected, cycle = smooth * weekdays, _batch_cycle(observed, smooth)
    silences = []
    for gap in gaps.find_gaps(observed, expected):
        if gap.length < shortest or _silent_days(observed, gap) <= _MISSED_BATCH * cycle:
            continue
        lost = gaps.shortfall(observed, expected, gap)
        if np.cumsum((observed - expected)[gap.end :][:_PROMPT_DAYS]).max(initial=0) >= _PROMPT_SHARE * lost:
            silences.append(_Silence(gap.start, gap.end, "reports_missing", lost, backlog=lost, variance=lost))
        else:
            silences.append(_followed_up(table, weekdays, gap))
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


def _batch_cycle(observed: Floats, smooth: Floats) -> float:
    """The days between batches, if most reports come in lumps; otherwise 0."""
    lumps = np.flatnonzero(observed > _LUMP_MULTIPLE * (smooth + 1))
    if observed[lumps].sum() <= observed.sum() / 2:
        return 0.0
    return float(np.median(np.diff(lumps))) if len(lumps) > 1 else np.inf


def _silent_days(observed: Floats, gap: Gap) -> int:
    """From the last day with reports before a gap to the first after it."""
    before, after = np.flatnonzero(observed[: gap.start]), np.flatnonzero(observed[gap.end :])
    return int(gap.end + after.min(initial=len(observed) - gap.end) - before.max(initial=-1))


def _followed_up(table: DailyTable, weekdays: Floats, gap: Gap) -> _Silence:
    """Measures the loss and the backlog against a table fitted without either, since both would distort it."""
    claims, until = table.claims, min(gap.end + catch_up_days(gap), len(weekdays))
    # Only accidents from before the reopening can be in a backlog. Leaving out the later ones halves the noise.
    delay = np.arange(gap.start, until) - np.arange(min(gap.end, len(table.shape)))[:, None]
    in_table = (delay >= 0) & (delay < len(table.delays))
    accident, delay = np.nonzero(in_table)[0], delay[in_table]
    is_held = (claims.accident < gap.end) & (claims.report >= gap.start) & (claims.report < until)
    accidents, delays, is_measured = table.fitted_without(accident, delay, is_held)
    smooth = table.arrivals(accidents, delays)
    lost = gaps.shortfall(table.reported, smooth * weekdays, gap)
    is_late = is_held & (claims.report >= gap.end) & is_measured.take(claims.report - claims.accident, mode="clip")
    due = np.sum(accidents[accident] * delays[delay], where=(accident + delay >= gap.end) & is_measured[delay])
    backlog = claims.weight[is_late].sum() - due - smooth[gap.end - 1] * _weekend_queue(weekdays, gap.end - 1)
    return _Silence(gap.start, gap.end, "reports_missing", lost, backlog=backlog, variance=due + max(lost, 0))


def _weekend_queue(weekdays: Floats, day: int) -> float:
    """The usual backlog at the close of this weekday, above the week's average, in days' worth of reports."""
    queue = np.cumsum(1 - weekdays[:WEEK])
    return float(queue[day % WEEK] - queue.mean())


def last_day_loaded(report: Integers, as_at: int) -> int:
    """The as-at date, or the day after which the reports stop dead and never resume."""
    if not len(report):
        return as_at
    first = int(report.min())
    if gaps.is_dated_by_month(report):
        last = int(first_day(month_of(report.max()) + 1)) - 1
        is_busy = gaps.is_nearly_empty(0, float(np.sum(report > last - MONTH)))
        return last if is_busy and as_at - last > MONTH else as_at
    days = np.arange(as_at - first + 1)
    running = np.append(0, np.cumsum(gaps.by_day(report, first, len(days))))
    before = running[days + 1] - running[(days + 1 - _SPAN).clip(0)]
    after = running[(days + 1 + _SPAN).clip(max=len(days))] - running[days + 1]
    busiest_later = np.maximum.accumulate(after[::-1])[::-1]
    silence = days[::-1]
    support = gaps.evidence(busiest_later, before * np.minimum(silence / _SPAN, 1))
    stop = int(support.argmax())
    return first + stop if support[stop] >= CONVINCING and silence[stop] > _LONG_WEEKEND else as_at


def stopped_load(claims: DatedClaims, shape: Floats, first: int, as_at: int) -> list[LoadFault]:
    """A fault if the load's stop costs the window a material share of its claims. `shape` starts on day `first`."""
    within, loaded = claims.reported_within(max(as_at - first, 0) + 1), claims.last
    days = first + np.arange(len(shape))
    have, due = (float(shape @ share_known(within, days, last)) for last in (loaded, as_at))
    return gaps.material("load_stopped", {Gap(loaded + 1, as_at + 1): 1 - have / due}) if due else []


def history_table(claims: DatedClaims) -> DailyTable:
    """The table of every period's claims, from the month of the first report on."""
    first = int(first_day(month_of(claims.report.min(initial=claims.last))))
    return DailyTable.of(claims.only(claims.accident >= first).counted_from(first), np.ones(claims.last + 1 - first))


def holes_in_history(table: DailyTable) -> list[Gap]:
    """The holes in reports, as day numbers. One under a week is not 1% of the years behind a development factor."""
    first = table.claims.first
    return [Gap(first + hole.start, first + hole.end) for hole in missing_reports(table, shortest=WEEK)]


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
