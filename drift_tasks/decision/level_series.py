"""Computes each period's A/E before the recorded rate changes, and separately the price level that those changes set.

The Kalman filter in level_filter.py tracks that A/E, so that a rate change is not taken for a change in claims.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from math import exp, log, log1p
from statistics import median
from typing import Self

from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import DAYS_A_YEAR, Span
from drift_tasks.stats.level import LEAST_SE, LevelTotals
from drift_tasks.stats.level_filter import Observation

_FEWEST_STEPS = 2  # A trend needs at least this many steps between periods, since any two points lie on a line.
_WITH_GAPS = 1.5  # The periods that show a trend may span this many times as long as they would with none missing.
_OUTLYING_VARIANCE = 3  # A variance over this many times the periods' median is put down to one huge loss or fleet.


@dataclass(frozen=True)
class Prices:
    """The log of what the recorded changes multiply the base predictions by, for cover that is centred on a time."""

    time: float  # in years
    value: float
    trend: float  # the change in `value` per year

    def at(self, time: float) -> float:
        return self.value + self.trend * (time - self.time)


@dataclass(frozen=True)
class LevelSeries:
    """The reference's periods and the monitored ones, oldest first."""

    spans: list[Span]
    totals: list[LevelTotals]
    first_monitored: int
    in_force: Prices
    recorded: Prices  # `in_force`, plus the recorded changes that have not yet started
    written_from: date  # the day from which a change that is asked for now could apply
    cover_years: float

    @classmethod
    def of(cls, timeline: Timeline) -> Self | None:
        """Returns None for a one-off assessment (`assess`), for undated rows, or if there are no outcomes at all."""
        latest = timeline.periods[-1]
        if not (timeline.repeated and latest.span):
            return None

        def dated(levels: list[LevelTotals], whole: Span | None) -> dict[Span, LevelTotals]:
            return {span: each for each in levels if (span := each.period or whole) and each.base_expected > 0}

        monitored = {span: each for w in timeline.periods for span, each in dated(w.levels, w.span).items()}
        known = dict(monitored)
        reference = dated(timeline.reference.levels, timeline.reference.span) if timeline.reference else {}
        for span, each in (reference | dated(timeline.other_levels, None)).items():
            if span.start < latest.span.start and not any(span.overlaps(other) for other in known):
                known[span] = each
        if not (monitored and sum(each.actual for each in known.values()) > 0):
            return None
        spans = sorted(known, key=lambda span: span.start)
        return cls(
            spans,
            [known[span] for span in spans],
            min(map(spans.index, monitored)),
            _prices(timeline, latest.span, with_pending=False),
            _prices(timeline, latest.span, with_pending=True),
            max(latest.span.end, (timeline.period or latest.span).end) + timedelta(days=timeline.days_to_change),
            timeline.cover_years,
        )

    @property
    def years_ahead(self) -> float:
        """From the latest period's middle to the middle of the cover of a term that is written on `written_from`."""
        return in_years(self.written_from) + self.cover_years / 2 - middle(self.spans[-1])

    def can_show_a_trend(self, position: int) -> bool:
        """Only a year of periods before this one, with few missing, can tell a trend from a step or a season."""
        per_year = self.spans[position].last.per_year
        needed = max(per_year, _FEWEST_STEPS)
        if position < needed:
            return False
        years = middle(self.spans[position]) - middle(self.spans[position - needed])
        return round(years * per_year) <= _WITH_GAPS * needed

    def observations(self) -> list[Observation]:
        """Each period's log A/E and its variance.

        With u the variance of a unit of outcome, which is 1 for Poisson counts, and r the overall A/E:

        value = ln((actual + u / 2) / expected), which is unbiased, and variance = u / (r × expected)

        Both u and r come from all the periods, since with a period's own its weight would depend on its noise. A young
        period expects only part of its claims, and so has the weight of that part.
        """
        with_outcomes = [each for each in self.totals if each.actual > 0]
        most = _OUTLYING_VARIANCE * median(each.variance / each.actual for each in with_outcomes)
        actual = sum(each.actual for each in with_outcomes)
        unit = sum(min(each.variance, most * each.actual) for each in with_outcomes) / actual
        ratio = actual / sum(each.base_expected for each in self.totals)

        def observed(span: Span, totals: LevelTotals) -> Observation:
            variance = unit / (ratio * totals.base_expected)
            if totals.variance > most * totals.actual > 0:
                variance = max(variance, totals.variance / totals.actual**2)
            value = log(max((max(totals.actual, 0) + unit / 2) / totals.base_expected, LEAST_SE))
            return Observation(_month(span.start), span.months, value, max(variance, LEAST_SE), totals.expected_se)

        return list(map(observed, self.spans, self.totals))

    def on_levelled(self, position: int, prices: Prices, season: float = 0.0) -> LevelTotals:
        """A period's totals, with expected on-levelled to `prices` and multiplied by exp(`season`)."""
        totals = self.totals[position]
        multiple = exp(prices.at(middle(self.spans[position])) + season)
        return totals.against(totals.base_expected * multiple)


def _prices(timeline: Timeline, latest: Span, *, with_pending: bool) -> Prices:
    """The price level: the latest period's expected over its base, plus any recorded changes not yet in that ratio."""
    levels, now = timeline.periods[-1].levels, middle(latest)
    value = log(sum(each.expected for each in levels) / sum(each.base_expected for each in levels))
    response, trend = levels[-1].response, 0.0
    for change in timeline.applied:
        is_in_totals = not (change.is_pending or (change.at_once and change.start >= latest.end))
        if change.is_pending and not with_pending:
            continue
        trend += response * log1p(change.trend)
        if not is_in_totals:
            years = now - timeline.cover_years / 2 - in_years(change.start)
            value += response * (log(change.factor) + years * log1p(change.trend))
    return Prices(now, value, trend)


def in_years(day: date) -> float:
    """
    >>> in_years(date(2025, 7, 1))
    2025.5
    """
    return _month(day) / 12 + (day.day - 1) / DAYS_A_YEAR


def middle(span: Span) -> float:
    return in_years(span.start) + span.months / 24


def _month(day: date) -> int:
    return 12 * day.year + day.month - 1
