"""The factors of recorded recalibrations: what stored predictions include, and what on-levelling applies."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from math import prod

import numpy as np

from drift_tasks.config.spec import Recalibration
from drift_tasks.development.days import day_number
from drift_tasks.periods import DAYS_A_YEAR, Period, Span
from drift_tasks.stats.arrays import Flags, Floats, Integers

ANNUAL_TERM_DAYS = 365  # the usual term, where the rows do not say when they were written

Parts = dict[Recalibration, Flags]  # the rows of each change that loads only a part of the book


@dataclass(frozen=True)
class Timing:
    """When rows were written and exposed, as far as that is known. Each figure is by row, or one for all rows."""

    written: Integers | None  # day numbers
    span: Span | None = None
    part: Integers | None = None  # positions in the span's periods
    term_days: int = ANNUAL_TERM_DAYS

    def of_rows(self, rows: Integers) -> "Timing":
        written, part = (None if column is None else column[rows] for column in (self.written, self.part))
        return replace(self, written=written, part=part)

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

    def share_written_from(self, day: date) -> Floats:
        return self.by_written_day(lambda written: (written >= day_number(day)).astype(float))

    def share_scored_from(self, day: date) -> Floats:
        """The share of each row's periods that end after `day`, and so were rescored. It is 1 with no period."""
        return self._by_row([float(period.end > day) for period in self._periods] or [1.0])

    @property
    def central_day(self) -> float | None:
        """The day on which a term was written whose cover is centred on the window."""
        if self.span:
            return (day_number(self.span.start) + day_number(self.span.end) - self.term_days) / 2
        return None if self.written is None else float(self.written.mean())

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

    def at_renewal_multiple(written: Integers) -> Floats:
        multiple = np.ones(len(written))
        for change in at_renewal:
            multiple *= np.where(written >= day_number(change.start), change.factor * _trended(change, written), 1)
        return multiple

    held = timing.by_written_day(at_renewal_multiple) if at_renewal else np.ones(1)
    for change in at_once:
        multiple = change.factor * (timing.by_written_day(partial(_trended, change)) if change.trend else np.ones(1))
        held = held * (1 + timing.share_scored_from(change.start) * (multiple - 1))
    return held


def held_by_row(
    timing: Timing, at_renewal: Sequence[Recalibration], at_once: Sequence[Recalibration], parts: Parts
) -> Floats:
    """`multiple_held`, for changes that may load parts of the book. Rows that lie in the same parts go together."""
    if not parts:
        return multiple_held(timing, at_renewal, at_once)
    group = same_parts(parts)
    held = np.ones(len(group))
    for rows in np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1]):
        renewed, rescored = (
            [change for change in changes if change not in parts or parts[change][rows[0]]]
            for changes in (at_renewal, at_once)
        )
        held[rows] = multiple_held(timing.of_rows(rows), renewed, rescored)
    return held


def same_parts(parts: Parts) -> Integers:
    """Numbers groups of rows from 0. Two rows share a group if the same loadings apply to both.

    >>> same_parts({"a": np.array([False, True, True, False]), "b": np.array([False, False, True, False])}).tolist()
    [0, 1, 2, 0]
    """
    group: Integers = np.zeros(1, np.intp)
    for inside in parts.values():
        key = 2 * group + inside
        group = (np.cumsum(np.bincount(key) > 0) - 1).take(key)
    return group


def multiple_in_force(timing: Timing, changes: Sequence[Recalibration]) -> float:
    """The multiple that a window is on-levelled to: all the changes' factors, trended to `timing.central_day`.

    A trend is also run backwards from its start, so that a book which follows it has an A/E of 1 in every period.

    >>> change = Recalibration(written_from="2025-01-01", factor=1.2, trend=0.1)
    >>> [round(multiple_in_force(Timing(None, Period.parse(year)), [change]), 2) for year in ("2024", "2025", "2026")]
    [1.09, 1.2, 1.32]
    """
    day = timing.central_day

    def years(change: Recalibration) -> float:
        return 0.0 if day is None else (day - day_number(change.start)) / DAYS_A_YEAR

    return float(prod(change.factor * (1 + (change.trend or 0)) ** years(change) for change in changes))


def times(predicted: Floats, multiple: Floats | float, *, odds: bool) -> Floats:
    return predicted * multiple / (1 + predicted * (multiple - 1)) if odds else predicted * multiple


def _trended(change: Recalibration, written: Integers) -> Floats:
    if not change.trend:
        return np.ones(len(written))
    return (1 + change.trend) ** (np.maximum(written - day_number(change.start), 0) / DAYS_A_YEAR)
