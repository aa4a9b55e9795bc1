"""Finds runs of days that are nearly empty. Every check for a hole rests on this one test.

A hole leaves only stray rows, while a real fall leaves a good part of the usual number. So the test sets those two
against each other, and no amount of data turns a fall of a half into a hole.
"""

from dataclasses import dataclass

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, FaultKind, LoadFault
from drift_tasks.development.days import to_date
from drift_tasks.sources.loads.rhythm import by_day
from drift_tasks.stats.arrays import Flags, Floats, Integers

REAL_FALL = 0.4  # of the usual count: a lockdown or a holiday
_STRAYS = 0.02  # of the usual count: what a hole leaves
CONVINCING = 10.0  # the log-likelihood ratio that an empty run of days reaches with 27 claims expected
_MOST_GAPS = 12  # one a month for a year; it only bounds the search


@dataclass(frozen=True)
class Gap:
    """Positions in a daily series, from `start` up to but not `end`."""

    start: int
    end: int

    @property
    def days(self) -> slice:
        return slice(self.start, self.end)

    @property
    def length(self) -> int:
        return self.end - self.start

    def holds(self, days: Integers) -> Flags:
        return (days >= self.start) & (days < self.end)

    def fault(self, kind: FaultKind, size: float, first: int = 0) -> LoadFault:
        """A fault on these days, which are counted from the day number `first`."""
        opens, last = to_date(first + self.start), to_date(first + self.end - 1)
        return LoadFault(kind=kind, size=round(size, 3), first=opens, last=last)


@dataclass(frozen=True)
class Hole(Gap):
    """A gap in which claims were lost."""

    kind: FaultKind
    lost: float  # claims
    left: float = 0.0  # the share of the usual count that remains


def material(
    kind: FaultKind, sizes: dict[Gap, float], first: int = 0, least: float = MATERIAL_SHARE
) -> list[LoadFault]:
    """A fault for each gap, if their sizes add up to more than the `least` share of the window."""
    return [gap.fault(kind, size, first) for gap, size in sizes.items()] if sum(sizes.values()) > least else []


def as_faults(holes: list[Hole], first: int, claims: float) -> list[LoadFault]:
    """The holes, largest first, if together they are material to a window that has kept `claims`."""
    lost = sum(hole.lost for hole in holes)
    if lost <= MATERIAL_SHARE * (claims + lost):
        return []
    return [hole.fault(hole.kind, hole.lost / (claims + lost), first) for hole in sorted(holes, key=lambda h: -h.lost)]


def evidence(observed: Floats, expected: Floats, *, left: float = _STRAYS, against: float = REAL_FALL) -> Floats:
    """The Poisson log-likelihood ratio of one share of the expected count to another.

    By default it sets a hole against a real fall, and is positive below 13%.
    """
    return (against - left) * expected - observed * np.log(against / left)


def is_nearly_empty(observed: float, expected: float) -> bool:
    return bool(evidence(np.array(observed), np.array(expected)) >= CONVINCING)


def find_gaps(observed: Floats, expected: Floats, least: float = CONVINCING) -> list[Gap]:
    """The gaps whose evidence is convincing, strongest first (Page's cumulative sum)."""
    daily = evidence(observed, expected)
    gaps: list[Gap] = []
    while len(gaps) < _MOST_GAPS:
        running = np.append(0, np.cumsum(daily))
        rise = running - np.minimum.accumulate(running)
        end = int(rise.argmax())
        if rise[end] < least:
            break
        # Of equal starts the last is taken, so that a gap begins and ends on days when something was expected.
        gaps.append(Gap(end - int(running[end::-1].argmin()), end))
        daily[gaps[-1].days] = -rise[end]
    return gaps


def levelled(observed: Floats, shape: Floats, gaps: list[Gap]) -> Floats:
    """`shape`, scaled to the count that was observed outside the gaps."""
    outside = np.ones(len(shape), bool)
    for gap in gaps:
        outside[gap.days] = False
    total = shape[outside].sum()
    return shape * (observed[outside].sum() / total if total > 0 else 0.0)


def shortfall(observed: Floats, expected: Floats, gap: Gap) -> float:
    return float(expected[gap.days].sum() - observed[gap.days].sum())


def surplus_beside(observed: Floats, expected: Floats, gap: Gap, days: int) -> float:
    """The largest excess in the days on either side of a gap. It shows rows that were only dated earlier or later."""
    surplus = observed - expected
    before, after = surplus[: gap.start][::-1][:days], surplus[gap.end :][:days]
    return float(max(np.cumsum(side).max(initial=0) for side in (before, after)))


def runs_without(day: Integers, is_ordinary: Flags, chance: Floats | None = None) -> list[Gap]:
    """Runs of days that have rows, but hardly any of the ordinary sort.

    `chance` is each row's chance of being ordinary; by default, the share of all that are.

    >>> day = np.repeat(np.arange(10), 30)
    >>> runs_without(day, (day < 4) | (day > 5))
    [Gap(start=4, end=6)]
    """
    if not len(day):
        return []
    first, days = int(day.min()), int(np.ptp(day)) + 1
    due = by_day(day, first, days) * is_ordinary.mean() if chance is None else by_day(day, first, days, chance)
    return [Gap(first + gap.start, first + gap.end) for gap in find_gaps(by_day(day[is_ordinary], first, days), due)]
