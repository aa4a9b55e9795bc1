"""Runs of days whose rows are there, but hardly any of them of the ordinary sort."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from drift_tasks.development.days import to_date
from drift_tasks.sources.loads.gaps import find_gaps
from drift_tasks.sources.loads.rhythm import by_day
from drift_tasks.stats.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Run:
    rows: Flags
    first: date
    last: date


def runs_without(day: Integers, is_ordinary: Flags, chance: Floats | None = None) -> list[Run]:
    """`chance` is each row's of being ordinary; by default, the share of all that are.

    >>> day = np.repeat(np.arange(10), 30)
    >>> [(str(run.first), str(run.last)) for run in runs_without(day, (day < 4) | (day > 5))]
    [('1970-01-05', '1970-01-06')]
    """
    if not len(day):
        return []
    first, days = int(day.min()), int(np.ptp(day)) + 1
    due = by_day(day, first, days) * is_ordinary.mean() if chance is None else by_day(day, first, days, chance)
    spans = [(first + gap.start, first + gap.end) for gap in find_gaps(by_day(day[is_ordinary], first, days), due)]
    return [Run((day >= start) & (day < end), to_date(start), to_date(end - 1)) for start, end in spans]
