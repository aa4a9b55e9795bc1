"""Reruns the refit tests (steps 1 to 2c) on earlier periods, to find open calls and overridden errors that ended.

An open call is an earlier REFIT that nobody has closed. It needs less evidence to be repeated. Open calls are worked
out from each period's totals, not read from past runs, so that no verdict depends on which periods happened to be run.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from math import copysign
from operator import add

from drift_tasks.decision.events import with_event_load
from drift_tasks.decision.moves import Move, gini_moves, moves_since
from drift_tasks.decision.onsets import CLEARLY_ENDED, since_each_onset
from drift_tasks.decision.rule import judge
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.decision.verdict import Verdict
from drift_tasks.periods import Period
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.level import pooled
from drift_tasks.stats.shapes import Comparison
from drift_tasks.stats.totals import Pool

_LONGEST_MONTHS = 6  # An error can be a one-off only if it lasted at most this many months, or a single period.
_PERIODS_TO_TELL = 4  # A one-off must end within this many periods of the override. Otherwise it counts as lasting.

Measure = Callable[[list[WindowTotals]], Estimate | None]  # measures the overridden move in any given periods


def with_open_calls(timeline: Timeline, limits: Thresholds) -> Timeline:
    """Applies steps 1 to 2c to each earlier period in turn, to find whether a call for a refit is open.

    `replayed` caches each answer by a digest of its inputs, so a routine run computes only one.
    """
    is_open, replayed, now = False, {}, timeline.period
    so_far = hashlib.sha256(repr((limits, sorted(timeline.unpriced))).encode() + _as_bytes(timeline.reference))
    windows = {window.span.last: window for window in timeline.periods if window.span}
    overrides = timeline.overrides
    for period in sorted(each for each in {*windows, *overrides} if now and each.end <= now.start):
        so_far.update(_as_bytes(windows.get(period)))
        if override := overrides.get(period):
            so_far.update(f"{override.verdict} {override.in_force}".encode())
            is_open = override.in_force == "REFIT" or (is_open and not override.closes_refit)
            if override.in_force == "REFIT" or override.closes_refit:
                continue
        if period in windows and not is_open:
            key = so_far.hexdigest()[:16]
            known = timeline.replayed.get(key)
            then = timeline.up_to(period).model_copy(update={"has_open_call": False})
            is_open = replayed[key] = _calls_for_a_refit(then, limits) if known is None else known
    return timeline.model_copy(update={"has_open_call": is_open, "replayed": replayed})


def unsupported_calls(timeline: Timeline, limits: Thresholds) -> list[Verdict]:
    """Returns ["REFIT"], to withdraw an open call, if its data have changed and no period from then on supports it.

    The periods are judged at the easier significance level of an open call, so a few late claims cannot undo it.
    """
    refit = timeline.advice and timeline.advice.refit
    if not (timeline.refit_in_doubt and refit and refit.period):
        return []
    # Periods that are on-levelled for a loading made since no longer show the misfit, although it was real.
    if any(each.entry.where and each.entry.start > refit.period.start for each in timeline.effect_totals):
        return []
    periods = [each.span.last for each in timeline.periods if each.span and each.span.end > refit.period.start]
    still_open = timeline.model_copy(update={"has_open_call": True})
    is_supported = not periods or any(_calls_for_a_refit(still_open.up_to(period), limits) for period in periods)
    return [] if is_supported else ["REFIT"]


def _calls_for_a_refit(timeline: Timeline, limits: Thresholds) -> bool:
    is_thin = sum(window.claims for window in timeline.periods) < limits.min_claims
    ordinary = with_event_load(without_one_offs(timeline, limits))
    return not is_thin and judge(ordinary, limits, with_level=False).verdict == "REFIT"


def _as_bytes(window: WindowTotals | None) -> bytes:
    if window is None:
        return b""
    totals = [window.totals, *window.totals.by_period.values()] if window.totals else []
    arrays = [values.tobytes() for each in totals for values in each.arrays.values()]
    return b"".join([window.model_dump_json(exclude={"totals"}).encode(), *arrays])


def without_one_offs(timeline: Timeline, limits: Thresholds) -> Timeline:
    """Leaves out the overridden periods whose error has since gone.

    They then neither count against the model, nor become the level that later drift is measured from.
    """
    for period, review in sorted(timeline.overrides.items()):
        if not review.accepts_the_error:
            continue
        then = timeline.up_to(period)
        later = [window for window in timeline.after_reference if window.span and window.span.start >= period.end]
        if not (later and then.periods and then.periods[-1].span == period):
            continue
        # A move in the overall A/E is dropped only if it was flagged as sudden. A smaller one may reveal a season.
        if review.verdict == "REFIT":
            found = _overridden_move(then, limits)
        else:
            found = _overridden_level(then) if "may_not_last" in review.conditions else None
        if found and _has_passed(*found, later):
            gone = {window.span.last for window in found[0] if window.span}
            periods = [window for window in timeline.periods if not (window.span and window.span.last in gone)]
            timeline = timeline.model_copy(update={"periods": periods, "one_offs": sorted({*timeline.one_offs, *gone})})
    return timeline


def _overridden_move(then: Timeline, limits: Thresholds) -> tuple[list[WindowTotals], Measure] | None:
    """The periods of the strongest move behind the REFIT, and a function that measures that move in any others."""
    then = then.model_copy(update={"has_open_call": True})  # it has been called, so it needs less proof
    moves = [move for move in moves_since(since_each_onset(then, limits), then, limits) if move.finding.escalates]
    if not moves:
        return None
    best = max(moves, key=lambda move: (True, move.explains) if move.shape else (False, -move.z))
    return best.since_onset.windows, lambda windows: _measured(best, windows, then)


def _measured(move: Move, windows: list[WindowTotals], timeline: Timeline) -> Estimate | None:
    compared = move.since_onset.comparison
    since = reduce(add, (Pool.of(window.totals, timeline.grid) for window in windows if window.totals))
    comparison = Comparison(compared.search, compared.before, since, compared.old_misfit)
    since_onset = replace(move.since_onset, windows=windows, comparison=comparison)
    moves = since_onset.moves.get(move.shape) if move.shape else gini_moves(since_onset)
    return Estimate(moves.change[move.position], moves.se[move.position]) if moves else None


def _overridden_level(then: Timeline) -> tuple[list[WindowTotals], Measure]:
    return then.periods[-1:], lambda windows: pooled([level for window in windows for level in window.levels])


def _has_passed(overridden: list[WindowTotals], measure: Measure, later: list[WindowTotals]) -> bool:
    """Whether the later periods are clearly better, and nearer to no move at all than to the overridden one."""
    spans: list[Period] = [window.span.last for window in overridden if window.span]
    then = measure(overridden)
    if then is None or (len(spans) > 1 and sum(span.months for span in spans) > _LONGEST_MONTHS):
        return False
    for count in range(1, min(len(later), _PERIODS_TO_TELL) + 1):
        if (now := measure(later[:count])) and now.se > 0:
            fall = then - now
            if copysign(1, then.value) * fall.value > max(abs(then.value) / 2, CLEARLY_ENDED * fall.se):
                return True
    return False
