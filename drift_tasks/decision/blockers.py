"""Finds the reasons why a run's data allow no verdict. This is step 0 of the decision rule."""

from collections.abc import Iterator
from datetime import date
from typing import Literal

from drift_tasks.decision.evidence import Evidence, Role, WindowFacts
from drift_tasks.decision.load_faults import GROUP_OF, LoadFault
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline
from drift_tasks.frozen import Frozen

_MOST_FAULTS = 3  # At most this many data faults of a window become blockers, so they fit the report's first page.
_LEAST_OF_USUAL = 1 / 3  # A period below `min_claims` still needs this share of the pooled periods' mean claims.


class Blocker(Frozen):
    """One reason for no verdict. `value` broke `limit`: a claim count, reported share, standard error or A/E.

    For a fault in the data load, `value` is the fault's size and `limit` is the usual size.
    """

    cause: Literal[
        "not_after_reference",
        "event",
        "unlabelled",
        "unknown_amounts",
        "immature",
        "short_history",
        "uncertain_pattern",
        "hole",
        "repeats",
        "scores",
        "flat_predictions",
        "thin",
        "implausible",
    ]
    window: Role
    value: float | None = None
    limit: float | None = None
    fault: LoadFault | None = None
    look_again: date | None = None
    possible_disaster: bool = False  # the A/E is far above 1 though the reference's was plausible, so it is escalated


def blockers(evidence: Evidence, timeline: Timeline, limits: Thresholds) -> list[Blocker]:
    """The reasons for no verdict.

    Too few claims are accepted if the periods tested together (pooled) have enough in all. The exception is a monitor
    window with no claims, or far fewer than those periods' average.
    """
    found = list(window_blockers(evidence.facts, limits))
    claims = [window.claims for window in timeline.periods]
    has_outcomes = evidence.monitor.level is not None and evidence.monitor.level.actual > 0
    pool_is_enough = len(claims) > 1 and sum(claims) >= limits.min_claims
    if has_outcomes and pool_is_enough:
        is_usual = evidence.monitor.claims >= _LEAST_OF_USUAL * sum(claims) / len(claims)
        found = [each for each in found if each.cause != "thin" or (each.window == "monitor" and not is_usual)]
    return found


def can_be_pooled(windows: dict[Role, WindowFacts], limits: Thresholds) -> bool:
    """Whether the monitor window may be pooled with other periods. Having too few claims does not prevent that."""
    own = {blocker.cause for blocker in window_blockers(windows, limits) if blocker.window == "monitor"}
    return own <= {"thin", "not_after_reference"}


def window_blockers(windows: dict[Role, WindowFacts], limits: Thresholds) -> Iterator[Blocker]:
    """The data checks that each window fails, with the monitor window's first."""
    monitor, reference = windows["monitor"], windows["reference"]
    roles: list[Role] = ["monitor"] if monitor.is_own_reference else ["monitor", "reference"]
    if len(roles) > 1 and monitor.period and reference.period and monitor.period.start < reference.period.end:
        yield Blocker(cause="not_after_reference", window="monitor")
    if monitor.unknown_amounts:  # The reference is older, so it can have this fault only if the monitor has.
        yield Blocker(cause="unknown_amounts", window="monitor")
    plausible_before = bool(reference.level and limits.min_ae <= reference.level.ratio <= limits.max_ae)
    for role in roles:
        facts = windows[role]
        if facts.is_one_event:
            yield Blocker(cause="event", window=role)
            continue
        yield from (_faulty_load(fault, role) for fault in facts.faults[:_MOST_FAULTS])
        if not facts.level and facts.claims:  # The claims are so few that their totals are withheld for privacy.
            yield Blocker(cause="thin", window=role, value=facts.claims, limit=limits.min_claims)
            continue
        if not facts.level:
            yield Blocker(cause="unlabelled", window=role)
            continue
        if facts.reported_share < limits.min_reported:
            share, again = facts.reported_share, facts.look_again
            yield Blocker(cause="immature", window=role, value=share, limit=limits.min_reported, look_again=again)
        if facts.short_history:
            yield Blocker(cause="short_history", window=role, look_again=facts.look_again)
        elif facts.reported_se > limits.max_reported_se:
            yield Blocker(cause="uncertain_pattern", window=role, value=facts.reported_se, limit=limits.max_reported_se)
        thin = facts.claims < limits.min_claims
        if thin:
            yield Blocker(cause="thin", window=role, value=facts.claims, limit=limits.min_claims)
        # An A/E that is far off but not significant may be one huge loss. It can block, but is never escalated.
        ratio, clear = facts.level.ratio, (facts.level.p or 0) < limits.alpha
        if not limits.min_ae <= ratio <= limits.max_ae and (clear or (role == "monitor" and not thin)):
            yield Blocker(
                cause="implausible",
                window=role,
                value=ratio,
                limit=limits.max_ae if ratio > 1 else limits.min_ae,
                possible_disaster=role == "monitor" and ratio > 1 and clear and plausible_before,
            )


def _faulty_load(fault: LoadFault, role: Role) -> Blocker:
    cause = fault.kind if fault.kind == "flat_predictions" else GROUP_OF[fault.kind]
    return Blocker(cause=cause, window=role, value=fault.size, limit=fault.usual, fault=fault)
