"""On-levels a period's predictions for the rate changes on record, so that a change is never asked for twice."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from itertools import groupby
from math import prod
from operator import attrgetter
from typing import Self

import numpy as np

from drift_tasks.config.schedule import Schedule
from drift_tasks.config.spec import ModelSpec, Recalibration
from drift_tasks.development.days import day_number
from drift_tasks.errors import InputError, Setting
from drift_tasks.periods import Period, Span
from drift_tasks.sources.extras import written_column
from drift_tasks.sources.model_history.factors import ANNUAL_TERM_DAYS, Timing, multiple_held, multiple_in_force, times
from drift_tasks.sources.model_history.reach import Account, as_recorded, find_reach, having
from drift_tasks.sources.values import NO_DAY
from drift_tasks.sources.window import Outcomes, RecordedFactor, Window
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.matching import rows_where


def judged_on(schedule: Schedule, period: Period, as_at: date) -> date:
    """The day as at which recorded changes count as in force.

    It is the day after the as-at date or, once a later period is due, the day of this period's scheduled run. So a
    backfill does not judge the healthy years before a drift against the factor that later fixed it.
    """
    day = as_at + timedelta(days=1)
    return day if day < schedule.due(period.shifted(1)) else schedule.due(period)


@dataclass(frozen=True)
class OnLevelling:
    """How each recorded factor reached the predictions, as the monitor and reference show. It on-levels any window."""

    spec: ModelSpec
    account: Account
    compared: tuple[Span | None, ...] = ()  # the spans of the monitor and its reference

    @classmethod
    def of(cls, spec: ModelSpec, windows: list[Window], day: date | None) -> Self:
        """`windows` are the monitor and any reference. A factor that starts after it and `day` is not yet in force."""
        span = windows[0].info.period

        def in_force(change: Recalibration) -> bool:
            if span and change.start < span.end:
                return True
            if change.written_from:
                return day is None or change.written_from <= day
            return span is None

        changes = sorted(spec.recalibrations, key=lambda change: change.start)
        account: Account = dict.fromkeys(changes, "not_yet")
        if begun := list(filter(in_force, changes)):
            timings = [_timing(spec, window, begun) for window in windows]
            # A rating table's scores hold no factor, so they cannot show whether one reached production.
            account |= as_recorded(begun) if spec.tariff else find_reach(spec, begun, windows, timings)
            unmatched = (each for each in begun if each.where and not any(of.loaded[each].any() for of in timings))
            account |= dict.fromkeys(unmatched, "never")
        return cls(spec, account, tuple(window.info.period for window in windows))

    def apply(self, window: Window) -> Window:
        """On-levels a window. The monitor and its reference get each loading (a factor on a part of the book) in full.

        Any other period before a loading's start gets the share of it that the period's claims support. With no share,
        mispriced periods would call for the loading again. With all of it, sound ones would call for its removal.
        """
        if not self.account:
            return window
        outcomes, span, odds = window.outcomes(), window.info.period, self.spec.traits.is_binary
        timing = _timing(self.spec, window, list(self.account))
        at_renewal, at_once = having(self.account, "at_renewal"), having(self.account, "at_once")
        # A factor that was applied to the whole book at once leaves earlier windows as they were scored.
        at_once = [change for change in at_once if change.where or not span or change.start < span.end]
        multiples = {change: multiple_in_force(timing, [change]) for change in (*at_renewal, *at_once)}
        held = multiple_held(timing, at_renewal, at_once)
        if self.spec.tariff:  # a rating table's scores hold no recorded change
            base, charged = outcomes.predicted, times(outcomes.predicted, held, odds=odds)
        else:
            base, charged = times(outcomes.predicted, 1 / held, odds=odds), outcomes.predicted
        loaded = base
        for start, together in groupby((each for each in timing.loaded if each in multiples), attrgetter("start")):
            changes = list(together)
            loading = np.prod([np.where(timing.loaded[change], multiples[change], 1) for change in changes], axis=0)
            needed = _share_needed(outcomes, base, loading, odds) if span and span.end <= start else 1
            share = 1 if span in self.compared else needed
            base, loaded = times(base, loading**needed, odds=odds), times(loaded, loading**share, odds=odds)
            multiples |= {change: multiples[change] ** share for change in changes}
        in_force = float(prod(multiple for change, multiple in multiples.items() if not change.where))

        def recorded(change: Recalibration) -> RecordedFactor:
            reach, share = self.account[change], np.zeros(1)
            if reach == "at_renewal":
                share = timing.by_written_day(lambda written: (written >= day_number(change.start)).astype(float))
            elif reach == "at_once":
                share = timing.share_scored_from(change.start)
            weights = outcomes.exposure * timing.loaded.get(change, 1)
            earned = np.average(np.broadcast_to(share, len(base)), weights=weights if weights.any() else None)
            return RecordedFactor(
                factor=change.factor,
                trend=change.trend,
                where=change.where or None,
                has_rows=bool(weights.any()),
                multiple=multiples.get(change),
                written_from=change.written_from,
                start=change.start,
                reach=reach,
                earned=round(float(earned), 9),
                assumed=reach == "at_renewal" and timing.written is None,
            )

        facts = {"recalibrations": [recorded(change) for change in self.account], "factor_in_force": in_force}
        predicted = times(loaded, in_force, odds=odds)
        rows = replace(outcomes, predicted=predicted, base=base, charged=charged, written=timing.written)
        return replace(window.with_info(**facts), outcomes=lambda: rows)


def _share_needed(rows: Outcomes, unloaded: Floats, loading: Floats, odds: bool) -> float:
    """How much of a loading an earlier window needed, from 0 to 1.

    The log loading is averaged three ways: weighted by actual, by unloaded expected, and by loaded expected. The result
    is how far the first lies from the second towards the third, so the window's overall A/E plays no part.

    >>> rows = Outcomes(actual=np.array([90.0, 135]), exposure=np.ones(2), predicted=np.full(2, 100.0))
    >>> round(_share_needed(rows, rows.predicted, np.array([1, 2.0]), odds=False), 2)
    0.6
    """
    actual = np.nan_to_num(rows.capped_actual)
    exposure = rows.exposure * ~np.isnan(rows.actual)
    if not actual.any() or not np.ptp(loading[exposure > 0]):
        return 1.0
    weights = actual, exposure * unloaded, exposure * times(unloaded, loading, odds=odds)
    seen, without, with_it = (np.average(np.log(loading), weights=each) for each in weights)
    return float(np.clip((seen - without) / (with_it - without), 0, 1))


def _timing(spec: ModelSpec, window: Window, changes: list[Recalibration]) -> Timing:
    info, column, written = window.info, written_column(spec), None
    if any(change.written_from or change.trend for change in spec.recalibrations):
        written = window.written()
        if written is None and info.period is None:
            raise InputError(
                "A recalibration with written_from or a trend needs to know when the rows were written: "
                "give a written_date column, or the periods."
            )
        if written is not None and (undated := np.count_nonzero(written == NO_DAY)):
            raise InputError(
                f"Column {column!r} is missing in {undated:,} rows of {info.label}. "
                "It must hold the day on which the row's term was written."
            )
    if unknown := sorted({name for change in changes for name in change.where or ()} - set(spec.features)):
        raise InputError(Setting("recalibrations"), f" loads {unknown[0]!r}, so add it to ", Setting("features"), ".")
    feature, rows = cache(window.feature), window.outcomes()
    loaded = {change: rows_where(change.where, feature, len(rows.actual)) for change in changes if change.where}
    # A 0/1 outcome, such as a renewal, is known on the day that it is written, so its term is one day.
    return Timing(written, info.period, rows.part, 1 if spec.traits.is_binary else ANNUAL_TERM_DAYS, loaded)
