"""Holes in the earlier reports, from which the development pattern is estimated.

Most do no harm, since a lost diagonal leaves both sides of the chain ladder's factors. So each hole is filled with
the reports of the days before it, and counts only if that moves the window's reported share.
"""

from collections.abc import Callable

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.days import first_day, month_of, to_date
from drift_tasks.sources.loads.delays import reported_within
from drift_tasks.sources.loads.gaps import Gap
from drift_tasks.sources.loads.repeated_claims import ClaimList
from drift_tasks.sources.loads.reports import Reports, missing_reports
from drift_tasks.sources.loads.rhythm import by_day, storm_weights, within_months
from drift_tasks.stats.arrays import Integers

_LONGEST_DELAY = 1096  # days
_SHORTEST_HOLE = 7  # days: less is under 1% of the two years behind a factor


def all_reports(claims: ClaimList, last: int) -> tuple[int, Reports]:
    """The history's first day, and its claims with days counted from that. No report is later than `last`."""
    first = int(first_day(month_of(claims.report.min(initial=last))))
    claims = claims.only(claims.accident >= first)
    accident = within_months(claims.accident, claims.policy, last) - first
    report = np.maximum(within_months(claims.report, claims.policy, last) - first, accident)
    even = np.ones(last - first + 1)
    weight = storm_weights(by_day(accident, 0, len(even)), even)[accident]
    within = reported_within(accident, report, last - first, min(len(even), _LONGEST_DELAY))
    return first, Reports(accident, report, weight, last - first, within)


def holes_in_history(first: int, claims: Reports) -> list[Gap]:
    """As day numbers."""
    holes = missing_reports(claims, np.ones(claims.last + 1)) if len(claims.accident) else []
    return [Gap(first + gap.start, first + gap.end) for gap, _ in holes if gap.end - gap.start >= _SHORTEST_HOLE]


def distorted_pattern(
    claims: ClaimList, holes: list[Gap], reported_share: Callable[[Integers, Integers], float]
) -> list[LoadFault]:
    """`reported_share` estimates the window's from the accident and report days of a history."""
    if not holes:
        return []
    accident, report = [claims.accident], [claims.report]
    for hole in holes:
        length = hole.end - hole.start
        before = claims.only((claims.report >= hole.start - length) & (claims.report < hole.start))
        accident.append(before.accident + length)
        report.append(before.report + length)
    as_loaded, filled = reported_share(accident[0], report[0]), reported_share(*map(np.concatenate, (accident, report)))
    if abs(as_loaded - filled) <= MATERIAL_SHARE * filled:
        return []
    longest = max(holes, key=lambda hole: hole.end - hole.start)
    size = round(abs(as_loaded - filled) / max(as_loaded, filled), 3)
    return [LoadFault(kind="history_missing", size=size, first=to_date(longest.start), last=to_date(longest.end - 1))]
