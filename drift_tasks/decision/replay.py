"""Whether the earlier periods call for a refit, worked out from their totals.

A call that is already open needs less evidence to be repeated. If that were read from the runs on record, a verdict
would depend on which periods happened to be run. So steps 1 to 2c are applied again to each earlier period in turn.
"""

import hashlib

from drift_tasks.decision.judgement import calls_for_a_refit
from drift_tasks.decision.one_offs import without_one_offs
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.decision.verdict import Verdict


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
            then = timeline.up_to(period).model_copy(update={"open_calls": frozenset()})
            is_open = replayed[key] = _calls_for_a_refit(then, limits) if known is None else known
    return timeline.model_copy(update={"open_calls": frozenset({"REFIT"} if is_open else ()), "replayed": replayed})


def unsupported_calls(timeline: Timeline, limits: Thresholds) -> list[Verdict]:
    """A refit whose data have changed is withdrawn if no period since its first call would now ask for it.

    They are judged at the easier bar of an open call, so that a few late claims cannot undo it.
    """
    refit = timeline.advice and timeline.advice.refit
    if not (timeline.refit_in_doubt and refit and refit.period):
        return []
    # Periods that are on-levelled for a loading made since no longer show the misfit, although it was real.
    if any(each.entry.where and each.entry.start > refit.period.start for each in timeline.effect_totals):
        return []
    periods = [each.span.last for each in timeline.periods if each.span and each.span.end > refit.period.start]
    still_open = timeline.model_copy(update={"open_calls": frozenset({"REFIT"})})
    is_supported = not periods or any(_calls_for_a_refit(still_open.up_to(period), limits) for period in periods)
    return [] if is_supported else ["REFIT"]


def _calls_for_a_refit(timeline: Timeline, limits: Thresholds) -> bool:
    is_thin = sum(window.claims for window in timeline.periods) < limits.min_claims
    return not is_thin and calls_for_a_refit(without_one_offs(timeline, limits), limits)


def _as_bytes(window: WindowTotals | None) -> bytes:
    if window is None:
        return b""
    totals = [window.totals, *window.totals.by_period.values()] if window.totals else []
    arrays = [values.tobytes() for each in totals for values in each.arrays.values()]
    return b"".join([window.model_dump_json(exclude={"totals"}).encode(), *arrays])
