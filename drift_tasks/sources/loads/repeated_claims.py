"""Claims loaded twice under new ids. One accident can rightly bring two claims, so the book's own rate is the test."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.days import to_date
from drift_tasks.sources.loads.rhythm import by_day, storm_weights
from drift_tasks.sources.loads.row_groups import groups
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed

_Z = 4.0  # standard errors, which chance passes about once in 30,000 windows
_FEWEST_COPIES = 10  # fewer could be coincidence, and are too few for a normal test
_MOST_LOADS = 4  # more claims than this from one policy on one day are an event, such as hail on a fleet
_NEARLY_ALL = 0.45  # copies among claims: a half if all come in pairs, which no book's accidents do
_USUAL_MARGIN = 0.25  # by which the share of accidents with several claims moves with the season and with age
_STANDARD_AMOUNT = 0.002  # an amount that more of the accidents have is a standard reserve or a fixed benefit
_NEIGHBOURHOOD = 730  # days either side of a window, whose claims show the usual rate


@dataclass(frozen=True)
class ClaimList:
    """Claims with distinct ids. `amount` may be any stand-in that is equal where the amounts are."""

    policy: Integers
    accident: Integers
    report: Integers
    amount: np.ndarray | None = None

    def only(self, chosen: Flags) -> "ClaimList":
        amount = None if self.amount is None else self.amount[chosen]
        return ClaimList(self.policy[chosen], self.accident[chosen], self.report[chosen], amount)


def repeated_claims(claims: ClaimList, first: int, end: int) -> list[LoadFault]:
    """In the window of the accident days from `first` up to `end`."""
    window = claims.only((claims.accident >= first) & (claims.accident < end))
    count, event = len(window.policy), mixed(window.policy, window.accident)
    copies, least = _copies(event), max(_FEWEST_COPIES, MATERIAL_SHARE * count)
    if copies.sum() < least:
        return []
    if window.amount is not None:
        exact = _copies(mixed(event, window.amount)) * _is_telling(window.amount, event)
        if exact.sum() >= least:
            return [_fault(window, exact, exact.sum(), 0.0)]
    window = _without_storms(window)
    count, copies, chance = len(window.policy), _copies(mixed(window.policy, window.accident)), _by_chance(window)
    if copies.sum() - chance >= _NEARLY_ALL * count:
        return [_fault(window, copies, copies.sum() - chance, 0.0)]

    # Earlier claims serve best, since the second claims of later accidents may not be reported yet.
    others = claims.only((claims.accident >= first - _NEIGHBOURHOOD) & (claims.accident < first))
    if len(others.policy) < count:
        others = claims.only((claims.accident >= end) & (claims.accident < end + _NEIGHBOURHOOD))
    if not len(others.policy):
        return []
    others = _without_storms(others)
    their_copies = _copies(mixed(others.policy, others.accident)).sum()
    usual = max(their_copies - _by_chance(others), 0) / len(others.policy)
    surplus = copies.sum() - chance - usual * count
    pooled = (copies.sum() + their_copies) / (count + len(others.policy))
    noise = count * np.sqrt(pooled * (1 / count + 1 / len(others.policy)))
    if surplus > max(least, _Z * noise, _USUAL_MARGIN * (usual * count + chance)):
        return [_fault(window, copies, surplus, usual)]
    return []


def _fault(window: ClaimList, copies: Floats, surplus: float, usual: float) -> LoadFault:
    first, last = (to_date(day) for day in np.quantile(window.report[copies > 0], [0.02, 0.98], method="nearest"))
    size = round(surplus / len(copies), 3)
    return LoadFault(kind="claims_repeated", size=size, usual=round(usual, 3), first=first, last=last)


def _without_storms(claims: ClaimList) -> ClaimList:
    """A storm falls on a few policies, many of which then claim twice."""
    first = int(claims.accident.min())
    once_each = np.unique(mixed(claims.policy, claims.accident), return_index=True)[1]
    accidents = by_day(claims.accident[once_each], first, int(claims.accident.max()) - first + 1)
    return claims.only(storm_weights(accidents, (accidents > 0).astype(float))[claims.accident - first] == 1)


def _copies(hashes: np.ndarray) -> Floats:
    """Each claim's part in its group's surplus: a half for either of a pair."""
    group, sizes = groups(hashes)
    return np.where(sizes <= _MOST_LOADS, 1 - 1 / sizes, 0)[group]


def _by_chance(claims: ClaimList) -> float:
    """Pairs of claims on one day, times the chance that two claims of different days are on one policy."""
    policy, accident = claims.policy, claims.accident

    def pairs(*columns: Integers) -> float:
        sizes = groups(mixed(*columns))[1].astype(float)
        return float(sizes @ (sizes - 1) / 2)

    same_day, all_pairs = pairs(accident), len(policy) * (len(policy) - 1) / 2
    if same_day == all_pairs:
        return float(len(policy))  # with one date for all, nothing can be told
    return same_day * (pairs(policy) - pairs(policy, accident)) / (all_pairs - same_day)


def _is_telling(amount: np.ndarray, event: np.ndarray) -> Flags:
    """Amounts so rare that two claims of one accident would not share them by chance."""
    group, sizes = groups(mixed(amount))
    once_an_event = np.unique(mixed(event, amount), return_index=True)[1]
    events = np.bincount(group[once_an_event], minlength=len(sizes))
    return events[group] <= max(_STANDARD_AMOUNT * len(once_an_event), 1)
