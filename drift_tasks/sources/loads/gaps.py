"""Finds stretches of days that are nearly empty. Every check for a hole rests on this one test.

A hole leaves only stray rows, while a real fall leaves a good part of the usual number. So the test sets those two
against each other, and no amount of data turns a fall of a half into a hole.
"""

from dataclasses import dataclass

import numpy as np

from drift_tasks.stats.arrays import Floats

REAL_FALL = 0.4  # of the usual count: a lockdown or a holiday
_STRAYS = 0.02  # of the usual count: what a hole leaves
CONVINCING = 10.0  # the log-likelihood ratio that an empty stretch reaches with 27 claims expected
_MOST_GAPS = 12  # one a month for a year; it only bounds the search


@dataclass(frozen=True)
class Gap:
    """Positions in a daily series, from `start` up to but not `end`."""

    start: int
    end: int

    @property
    def days(self) -> slice:
        return slice(self.start, self.end)


def evidence(observed: Floats, expected: Floats, *, left: float = _STRAYS, against: float = REAL_FALL) -> Floats:
    """The Poisson log-likelihood ratio of one share of the expected count to another.

    By default it sets a hole against a real fall, and is positive below 13%.
    """
    return (against - left) * expected - observed * np.log(against / left)


def is_nearly_empty(observed: float, expected: float) -> bool:
    return bool(evidence(np.array(observed), np.array(expected)) >= CONVINCING)


def find_gaps(observed: Floats, expected: Floats) -> list[Gap]:
    """The stretches whose evidence is convincing, strongest first (Page's cumulative sum)."""
    daily = evidence(observed, expected)
    gaps: list[Gap] = []
    while len(gaps) < _MOST_GAPS:
        running = np.append(0, np.cumsum(daily))
        rise = running - np.minimum.accumulate(running)
        end = int(rise.argmax())
        if rise[end] < CONVINCING:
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
    """The most that the days next to a gap hold above their due: rows that were only dated earlier or later."""
    surplus = observed - expected
    before, after = surplus[: gap.start][::-1][:days], surplus[gap.end :][:days]
    return float(max(np.cumsum(side).max(initial=0) for side in (before, after)))
