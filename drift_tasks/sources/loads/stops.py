"""A load that stopped before the as-at date, though a stray row may have come since."""

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.days import first_day, month_of, to_date
from drift_tasks.sources.loads.delays import reported_within, share_known
from drift_tasks.sources.loads.gaps import CONVINCING, evidence, is_nearly_empty
from drift_tasks.sources.loads.rhythm import MONTH, by_day, is_dated_by_month
from drift_tasks.stats.arrays import Floats, Integers

LONGEST_CLOSURE = 16  # days: two weeks and their weekends
_LONG_WEEKEND = 4  # days, as at Easter: a silence no longer than this is no stop
_SPAN = 28  # days, over which the rates before and after a stop are compared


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


def stopped_load(
    accident: Integers, report: Integers, shape: Floats, *, first: int, loaded: int, as_at: int
) -> list[LoadFault]:
    """What a window loses by the stop. It expects accidents in proportion to `shape`, from the day `first`."""
    within = reported_within(accident, report, loaded, max(as_at - first, 0) + 1)
    days = first + np.arange(len(shape))
    have, due = (float(shape @ share_known(within, days, last)) for last in (loaded, as_at))
    if due - have <= MATERIAL_SHARE * due:
        return []
    return [
        LoadFault(kind="load_stopped", size=round(1 - have / due, 3), first=to_date(loaded + 1), last=to_date(as_at))
    ]
