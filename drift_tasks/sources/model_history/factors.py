"""The factors of recorded recalibrations: what stored predictions include, and what on-levelling applies."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from math import prod

import numpy as np

from drift_tasks.config.spec import Recalibration
from drift_tasks.development.days import day_number
from drift_tasks.periods import DAYS_A_YEAR, Period, Span
from drift_tasks.stats.arrays import Flags, Floats, Integers

ANNUAL_TERM_DAYS = 365  # the usual term, where the rows do not say when they were written


@dataclass(frozen=True)
class Timing:
    """What decides which changes a row carries, as far as it is known. Each figure is by row, or one for all rows."""

    written: Integers | None  # day numbers
    span: Span | None = None
    part: Integers | None = None  # positions in the span's periods
    term_days: int = ANNUAL_TERM_DAYS
    loaded: dict[Recalibration, Flags] = field(default_factory=dict)  # the rows of each change that has a `where`

    def of_rows(self, rows: Integers) -> "Timing":
        written, part = (None if column is None else column[rows] for column in (self.written, self.part))
        loaded = {change: inside[rows] for change, inside in self.loaded.items()}
        return replace(self, written=written, part=part, loaded=loaded)

    def by_written_day(self, figure: Callable[[Integers], Floats]) -> Floats:
        """Evaluates `figure`, a function of the day on which a term was written, for each row.

        Without written dates it is averaged by the parallelogram rule, which assumes terms of one length, written
        evenly.
        """
        if self.written is not None:
            return figure(self.written)

        def average(period: Period) -> float:
            first, end = day_number(period.start), day_number(period.end)
            days_of_cover = np.convolve(np.ones(end - first), np.ones(self.term_days))
            return float(np.average(figure(np.arange(first + 1 - self.term_days, end)), weights=days_of_cover))

        return self._by_row([average(period) for period in self._periods])

    def share_scored_from(self, day: date) -> Floats:
        """The share of each row's periods that end after `day`, and so were rescored. It is 1 with no period."""
        return self._by_row([float(period.end > day) for period in self._periods] or [1.0])

    @property
    def _periods(self) -> list[Period]:
        return self.span.periods if self.span else []

    def _by_row(self, by_period: list[float]) -> Floats:
        return np.array([np.mean(by_period)]) if self.part is None else np.take(by_period, self.part)


def multiple_held(timing: Timing, at_renewal: Sequence[Recalibration], at_once: Sequence[Recalibration]) -> Floats:
    """What the stored predictions have been multiplied by, on average.

    A change that is applied at renewal reaches the terms written from its day. One that is applied at once reaches
    every row of the periods from then on. The trend of either builds up in the terms written after its start.

    >>> change = Recalibration(written_from="1970-01-11", factor=1.2, trend=0.1)
    >>> multiple_held(Timing(np.array([0, 10, 375])), [change], []).round(2)
    array([1.  , 1.2 , 1.32])
    """
    if timing.loaded:  # rows that lie in the same parts of the book are worked out together
        group = same_parts(timing.loaded.values())
        held = np.ones(len(group))
        for rows in np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]):
            outside = [change for change, inside in timing.loaded.items() if not inside[rows[0]]]
            own = ([change for change in changes if change not in outside] for changes in (at_renewal, at_once))
            held[rows] = multiple_held(replace(timing, loaded={}).of_rows(rows), *own)
        return held

    def at_renewal_multiple(written: Integers) -> Floats:
        multiple = np.ones(len(written))
        for change in at_renewal:
            multiple *= np.where(written >= day_number(change.start), _trended(change, written), 1)
        return multiple

    held = timing.by_written_day(at_renewal_multiple) if at_renewal else np.ones(1)
    for change in at_once:
        multiple = timing.by_written_day(partial(_trended, change)) if change.trend else change.factor
        held = held * (1 + timing.share_scored_from(change.start) * (multiple - 1))
    return held


def same_parts(parts: Iterable[Flags]) -> Integers:
    """Numbers groups of rows from 0. Two rows share a group if the same loadings apply to both.

    >>> same_parts([np.array([False, True, True, False]), np.array([False, False, True, False])]).tolist()
    [0, 1, 2, 0]
    """
    group: Integers = np.zeros(1, np.intp)
    for inside in parts:
        key = 2 * group + inside
        group = (np.cumsum(np.bincount(key) > 0) - 1).take(key)
    return group


def multiple_in_force(timing: Timing, changes: Sequence[Recalibration]) -> float:
    """The multiple that a window is on-levelled to: the changes' factors for a term whose cover is centred on it.

    A trend is also run backwards from its start, so that a book which follows it has an A/E of 1 in every period.

    >>> change = Recalibration(written_from="2025-01-01", factor=1.2, trend=0.1)
    >>> [round(multiple_in_force(Timing(None, Period.parse(year)), [change]), 2) for year in ("2024", "2025", "2026")]
    [1.09, 1.2, 1.32]
    """
    day = None if timing.written is None else float(timing.written.mean())
    if timing.span:
        day = (day_number(timing.span.start) + day_number(timing.span.end) - timing.term_days) / 2

    def years(change: Recalibration) -> float:
        return 0.0 if day is None else (day - day_number(change.start)) / DAYS_A_YEAR

    return float(prod(change.factor * (1 + (change.trend or 0)) ** years(change) for change in changes))


def times(predicted: Floats, multiple: Floats | float, *, odds: bool) -> Floats:
    return predicted * multiple / (1 + predicted * (multiple - 1)) if odds else predicted * multiple


def _trended(change: Recalibration, written: Integers) -> Floats:
    """The change's factor, with its trend, for terms written on these days."""
    if not change.trend:
        return np.full(len(written), change.factor)
    return change.factor * (1 + change.trend) ** (np.maximum(written - day_number(change.start), 0) / DAYS_A_YEAR)
