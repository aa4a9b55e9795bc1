"""Holes in the earlier reports, from which the development pattern is estimated.

Most do no harm, since a lost diagonal leaves both sides of the chain ladder's factors. So each hole is filled with
the reports of the days before it, and counts only if that moves the window's reported share.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.days import first_day, month_of
from drift_tasks.sources.loads.dated_claims import DatedClaims
from drift_tasks.sources.loads.gaps import Gap
from drift_tasks.sources.loads.reports import missing_reports
from drift_tasks.sources.loads.rhythm import by_day, last_day_dated, storm_weights
from drift_tasks.stats.arrays import Integers

_LONGEST_DELAY = 1096  # days
_SHORTEST_HOLE = 7  # days: less is under 1% of the two years behind a factor


def all_reports(claims: DatedClaims) -> DatedClaims:
    """The history from the month of its first report, on true days and with storms weighted down."""
    last = last_day_dated(claims.report, claims.last)
    first = int(first_day(month_of(claims.report.min(initial=last))))
    claims = replace(claims, last=last).only(claims.accident >= first).spread_over_months(last).counted_from(first)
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

    Most do no harm, since a lost diagonal leaves both sides of the chain ladder's factors. So each hole is filled with
    the reports of the days before it, and counts only if that moves the window's reported share. `reported_share`
    estimates that share from the accident and report days of a history.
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
