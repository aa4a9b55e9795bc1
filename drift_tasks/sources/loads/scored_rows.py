"""The checks of a window of scored rows."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache, partial

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.development.days import DayRanges, day_number, first_day, month_of, period_bounds
from drift_tasks.sources.loads.amounts import unvalued_claims
from drift_tasks.sources.loads.coverage import missing_rows
from drift_tasks.sources.loads.dated_claims import DatedClaims, Load
from drift_tasks.sources.loads.feeds import missing_claims, thin_months
from drift_tasks.sources.loads.outcome_mix import odd_outcomes
from drift_tasks.sources.loads.repeated_rows import repeated_rows
from drift_tasks.sources.loads.rhythm import MONTH, by_day, is_dated_by_month
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.distribution import is_the_commoner

UNDATED = "Without columns.date, the rows could not be checked for holes, such as a month of claims not loaded."

Other = Callable[[], Window | None]  # another window of the book, built only if it is needed to explain a gap


def with_load_faults(window: Window, spec: ModelSpec, other: Other, *, is_earliest: bool, as_at: date | None) -> Window:
    """The window, with the holes and repeats in its rows."""
    faults = _faults(
        _dated_alike(window), spec, cache(lambda: _dated_alike(each) if (each := other()) else None), is_earliest, as_at
    )
    window = replace(window, info=window.info.with_faults(faults, spec.known_gaps))
    return window.with_info(notes=[*window.info.notes, UNDATED]) if window.day() is None else window


def _dated_alike(window: Window) -> Window:
    """Dates every row by its month if only those with a claim have a true day, as after COALESCE(accident, month)."""
    days, is_nil = window.day(), window.outcomes().actual == 0
    if days is None or not is_dated_by_month(days[is_nil]) or is_dated_by_month(days[~is_nil]):
        return window
    months = first_day(month_of(days))
    return replace(window, day=lambda: months)


def _faults(window: Window, spec: ModelSpec, other: Other, is_earliest: bool, as_at: date | None) -> list[LoadFault]:
    rows, family = window.outcomes(), spec.traits
    faults = _uncovered(window, other, is_earliest, as_at)
    # A severity model's rows are its claims, so a hole in its claims shows as missing rows.
    counted = () if family.per_claim else _outcomes_to_count(rows, spec)
    loads = [(_load(window, spec, each), cache(partial(_other_load, other, spec, each))) for each in counted]
    counts = not family.has_amounts
    for load, compared in loads:
        faults += missing_claims(load, compared, list(spec.features), predicts_counts=counts)
    faults += repeated_rows(window, _days(window), spec)
    faults = faults or odd_outcomes(window, spec, other)
    faults = faults or [fault for pair in loads for fault in thin_months(*pair, predicts_counts=counts)]
    if family.has_amounts and spec.development == "mature" and (days := window.day()) is not None:
        claimed = rows.actual > 0
        faults += unvalued_claims(rows.actual[claimed], days[claimed], nil_counts=False)
    return faults


def _other_load(other: Other, spec: ModelSpec, of_failures: bool) -> Load | None:
    return _load(window, spec, of_failures) if (window := other()) else None


def _uncovered(window: Window, other: Other, is_earliest: bool, as_at: date | None) -> list[LoadFault]:
    period, rows = window.info.period, _rows_by_day(window)
    if period is None or rows is None:
        return []
    if as_at and as_at < period.end:
        return []  # a period that is still running is not yet due to be covered
    compared = cache(lambda: _rows_by_day(each) if (each := other()) else None)
    return missing_rows(rows, period, compared, may_start_late=is_earliest)


def _rows_by_day(window: Window) -> Floats | None:
    period, days = window.info.period, window.day()
    if period is None or days is None:
        return None
    return by_day(days, day_number(period.start), (period.end - period.start).days)


def _outcomes_to_count(rows: Outcomes, spec: ModelSpec) -> tuple[bool, ...]:
    """False to check the successes for holes, and True for the failures too: a retention model can lose its lapses."""
    mostly_succeeds = spec.traits.is_binary and is_the_commoner(rows.predicted, rows.exposure)
    return (False, True) if mostly_succeeds else (False,)


def _days(window: Window) -> Integers | None:
    """Each row's date, or else the start of its period within a span."""
    days, period, part = window.day(), window.info.period, window.outcomes().part
    if days is None and period and part is not None:
        return period_bounds(period)[part]
    return days


def _load(window: Window, spec: ModelSpec, of_failures: bool) -> Load:
    rows, period, days = window.outcomes(), window.info.period, _days(window)
    if days is None and period and (period.end - period.start).days <= MONTH:
        days = np.full(len(rows.actual), day_number(period.start))  # a monthly window dates its rows by itself
    actual, expected = rows.actual, rows.exposure * rows.predicted
    for factor in (rows.reported_share, rows.season):
        if factor is not None:
            expected *= factor
    if of_failures:
        actual, expected = rows.exposure - actual, (rows.exposure - expected).clip(0)
    expected[np.isnan(actual)] = 0
    claim_row = np.flatnonzero(actual > 0)
    if spec.traits.has_amounts:
        count = np.ones(len(claim_row))
    else:
        # A row's count is capped, since one accident with several claims says no more about the load than one claim.
        count = np.minimum(actual[claim_row], np.ceil(2 * expected[claim_row]))
    first, end = 0, 1
    if days is not None:
        first, end = (day_number(period.start), day_number(period.end)) if period else (days.min(), days.max() + 1)
    day = np.zeros(len(actual), np.int8) if days is None else days - first
    claims = DatedClaims(day[claim_row], day[claim_row], claim_row, count, int(first), has_reports=False)
    spans = None if days is None else DayRanges(day, day + 1)
    return Load(expected, window.feature, rows.policy, spans, int(end - first), claims, claim_row)
