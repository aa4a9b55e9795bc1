"""Puts faults on a window's record, setting apart those that its owner has declared to be real."""

from drift_tasks.config.known_gaps import KnownGap
from drift_tasks.decision.load_faults import GROUP_OF, LoadFault
from drift_tasks.sources.window import WindowInfo


def with_faults(info: WindowInfo, faults: list[LoadFault], known: list[KnownGap]) -> WindowInfo:
    standing, accepted = list(info.faults), list(info.known_gaps)
    for fault in faults:
        if reason := next((gap.reason for gap in known if _covers(gap, fault, info)), None):
            accepted.append(fault.model_copy(update={"reason": reason}))
        else:
            standing.append(fault)
    return info.model_copy(update={"faults": standing, "known_gaps": accepted})


def _covers(gap: KnownGap, fault: LoadFault, info: WindowInfo) -> bool:
    """The period must hold the whole window, or the whole of the fault."""
    if gap.kind != GROUP_OF[fault.kind]:
        return False
    if info.period and gap.period.start <= info.period.start and info.period.end <= gap.period.end:
        return True
    return bool(fault.first and fault.last and gap.period.start <= fault.first and fault.last < gap.period.end)
