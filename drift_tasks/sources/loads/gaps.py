"""Finds runs of days that are nearly empty, after allowing for weekdays, storms and dates that only name a month.

A hole is a run of days whose rows failed to load. It leaves only stray rows, while a real fall leaves a good part of
the usual count. The test compares those two hypotheses, so a count that only halves is never taken for a hole.
"""

from dataclasses import dataclass

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, FaultKind, LoadFault
from drift_tasks.development.days import first_day, month_of, to_date
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed

REAL_FALL = 0.4  # the share of the usual count that a real fall, such as a lockdown or a holiday, leaves
_STRAYS = 0.02  # the share of the usual count that a hole in the load leaves
CONVINCING = 10.0  # the log-likelihood ratio that proves a hole; empty days reach it with 27 claims expected
_MOST_GAPS = 12  # one a month for a year; it only bounds the search

WEEK, SHORTEST_MONTH, MONTH = 7, 28, 31  # in days
_ON_ONE_DATE = 0.9  # if this share of rows lies on each month's commonest date, dates only name the month
_FEWEST_A_MONTH = 5  # with fewer rows a month, they could share a date by chance
_FEWEST_DAYS = 14  # two of each weekday, to tell a quiet one from a hole
_STORM_MULTIPLE, _STORM_Z = 1.5, 3.0  # a storm day exceeds 1.5 times the usual count by 3 standard deviations
_YEAR_END = (12, 6)  # the last days of December and the first of January, when many offices are shut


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
    lost: float  # the number of claims lost
    left: float = 0.0  # the share of the usual count that remains


def material(
    kind: FaultKind, sizes: dict[Gap, float], first: int = 0, least: float = MATERIAL_SHARE
) -> list[LoadFault]:
    """A fault for each gap, if their sizes add up to more than the `least` share of the window."""
    return [gap.fault(kind, size, first) for gap, size in sizes.items()] if sum(sizes.values()) > least else []


def as_faults(holes: list[Hole], first: int, claims: float) -> list[LoadFault]:
    """The holes as faults, largest first, if their total loss is material. `claims` is the number that did load."""
    lost = sum(hole.lost for hole in holes)
    if lost <= MATERIAL_SHARE * (claims + lost):
        return []
    return [hole.fault(hole.kind, hole.lost / (claims + lost), first) for hole in sorted(holes, key=lambda h: -h.lost)]


def evidence(observed: Floats, expected: Floats, *, left: float = _STRAYS, against: float = REAL_FALL) -> Floats:
    """The Poisson log-likelihood ratio of a mean of `left` × expected to a mean of `against` × expected.

    By default it compares a hole with a real fall, and is positive where under 13% of the expected count is observed.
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


def is_misdated(observed: Floats, expected: Floats, gap: Gap, days: int) -> bool:
    """Whether the `days` on one side of a gap make up half its shortfall, so its rows were only dated there."""
    surplus = observed - expected
    sides = surplus[: gap.start][::-1][:days], surplus[gap.end :][:days]
    return any(np.cumsum(side).max(initial=0) >= shortfall(observed, expected, gap) / 2 for side in sides)


def runs_without(day: Integers, is_ordinary: Flags, chance: Floats | None = None) -> list[Gap]:
    """Runs of days that have rows, but hardly any that are flagged `is_ordinary`.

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


def by_day(days: Integers, first: int, length: int, weights: Floats | None = None) -> Floats:
    """Counts the days, or sums their weights, for `length` days from `first`. None may precede `first`."""
    return np.bincount(days - first, weights, length)[:length].astype(float, copy=False)


def weekday_factors(observed: Floats, expected: Floats) -> Floats:
    """For each day, the A/E of its weekday over that of all days."""
    weekday = np.arange(len(observed)) % WEEK
    seen, due = (np.bincount(weekday, values, WEEK) for values in (observed, expected))
    # Rows dated by week or month fall on too few days to tell a weekday from a hole.
    if not (seen.sum() > 0 and expected.sum() > _FEWEST_DAYS * expected.max()):
        return np.ones(len(observed))
    return np.divide(seen / seen.sum(), due / due.sum(), out=np.ones(WEEK), where=due > 0)[weekday]


def at_year_end(days: Integers) -> Flags:
    january = month_of(days) // 12 * 12
    return (days >= first_day(january + 12) - _YEAR_END[0]) | (days < first_day(january) + _YEAR_END[1])


def is_storm(observed: Floats, usual: Floats) -> Flags:
    return observed > _STORM_MULTIPLE * usual + _STORM_Z * np.sqrt(usual + 1)


def storm_weights(observed: Floats, shape: Floats) -> Floats:
    """For each day, the factor that brings a storm down to an ordinary day; 1 on any other."""
    open_days = shape > 0
    if not open_days.any():
        return np.ones(len(shape))
    # The upper quartile is an ordinary busy day, even if weekends are empty or half the days lie in a hole.
    busy = np.quantile(observed[open_days] / shape[open_days], 0.75)
    usual = shape * max(busy, observed.sum() / shape.sum() / 2)
    return np.divide(usual, observed, out=np.ones(len(shape)), where=open_days & is_storm(observed, usual))


def is_dated_by_month(days: Integers, least: float = _ON_ONE_DATE) -> bool:
    if not len(days):
        return False
    first = int(days.min())
    counts = np.bincount(days - first)
    months = month_of(first + np.arange(len(counts)))
    commonest = np.maximum.reduceat(counts, np.flatnonzero(np.diff(months, prepend=months[0] - 1)))
    enough = len(days) >= _FEWEST_A_MONTH * np.count_nonzero(commonest)
    return bool(enough and commonest.sum() >= least * len(days))


def is_dated_by_quarter(days: Integers) -> bool:
    return is_dated_by_month(days) and len(np.unique(month_of(np.unique(days)) % 3)) == 1


def last_day_dated(report: Integers, last: int) -> int:
    """The last day whose reports are known: `last`, or the month's end before it if reports are dated by month."""
    if not is_dated_by_month(report):
        return last
    month_end = int(first_day(month_of(report.max()) + 1)) - 1
    return month_end if 0 < last - month_end < MONTH else last


def within_months(days: Integers, keys: Integers, last: int) -> Integers:
    """Dates that only name a month are scattered over it, up to `last`, by each row's key. Others are kept."""
    if not is_dated_by_month(days):
        return days
    month = month_of(days)
    start = first_day(month)
    length = np.minimum(first_day(month + 1), last + 1) - start
    return start + (mixed(keys, days) % length.clip(1).astype(np.uint64)).astype(np.int64)
