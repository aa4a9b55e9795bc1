"""Checks scored rows, which each hold a prediction and an outcome, for gaps, repeats and the effects of a bad join."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, partial

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import MATERIAL_SHARE, FaultKind, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import (
    DAYS_A_MONTH,
    DayRanges,
    day_number,
    first_day,
    month_of,
    period_bounds,
    to_date,
)
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.loads import gaps
from drift_tasks.sources.loads.gaps import MONTH, REAL_FALL, WEEK, Gap, is_dated_by_month
from drift_tasks.sources.loads.holes import missing_claims, thin_months
from drift_tasks.sources.loads.load import Load, segments
from drift_tasks.sources.loads.repeated_rows import repeated_rows
from drift_tasks.sources.loads.tables import unvalued_claims
from drift_tasks.sources.values import NO_DAY
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.binning import MISSING
from drift_tasks.stats.distribution import is_the_commoner
from drift_tasks.stats.matching import rows_where
from drift_tasks.stats.policies import Policies

UNDATED = "Without columns.date, the rows could not be checked for holes, such as a month of claims not loaded."

Other = Callable[[], Window | None]  # another window of the book, built only if it is needed to explain a gap

_STRAY_SHARE = 0.01  # the share of rows that may be dated outside the period
_DAYS_OF_ROWS = 2  # a time zone may push one day's rows outside the period, and a busy day has twice the average

_LEAST_UNCOVERED = 0.1  # of the period. Missing rows do not bias A/E, so a week's closure in a quarter is let through.
_LONGEST_PAUSE = 9  # days: a week and its weekends
_BUSY_DATE = 0.25  # a date is busy if it has over this share of the busiest date's rows
_ON_ONE_DATE = 0.5  # if this share of rows lies on each month's commonest date, rows are counted by month

_MOSTLY = 0.5  # more often than not
_LAYOUT_SHARE = 0.75  # an excess of this share of all claims, in no one segment, is put down to the table's layout


def with_load_faults(window: Window, spec: ModelSpec, other: Other, *, is_earliest: bool, as_at: date | None) -> Window:
    """The window, with any holes and repeats in its rows recorded as faults."""
    compared = cache(lambda: _dated_alike(each) if (each := other()) else None)
    faults = _faults(_dated_alike(window), spec, compared, is_earliest, as_at)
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
    faults = _missing_rows(window, other, as_at, may_start_late=is_earliest)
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


def _rows_by_day(window: Window | None) -> Floats | None:
    if window is None or (period := window.info.period) is None or (days := window.day()) is None:
        return None
    return gaps.by_day(days, day_number(period.start), (period.end - period.start).days)


def _outcomes_to_count(rows: Outcomes, spec: ModelSpec) -> tuple[bool, ...]:
    """The values of `of_failures` to check. A mostly successful outcome, such as renewal, can lose its failures too."""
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
        if spec.traits.is_compound:  # A fleet in one row counts as one claim, so no more is expected of it.
            expected = np.minimum(expected, expected.sum() / max(len(claim_row), 1))
    else:
        # A row's count is capped, since one accident with several claims is no more proof of complete data than one.
        count = np.minimum(actual[claim_row], np.ceil(2 * expected[claim_row]))
    first, end = 0, 1
    if days is not None:
        first, end = (day_number(period.start), day_number(period.end)) if period else (days.min(), days.max() + 1)
    day = np.zeros(len(actual), np.int8) if days is None else days - first
    claims = DatedClaims(day[claim_row], day[claim_row], claim_row, count, int(first), has_reports=False, row=claim_row)
    spans = None if days is None else DayRanges(day, day + 1)
    return Load(expected, window.feature, rows.policy, spans, int(end - first), claims)


def checked_days(days: Integers, period: Span | None, column: str, table: str, *, exact: bool) -> Integers:
    """Refuses days outside the period, but moves a few strays inside: with `exact`, only those a time zone explains."""
    start, end = (period.start, period.end) if period else (date(1900, 1, 1), date(2200, 1, 1))
    first, after = day_number(start), day_number(end)
    if first <= days.min() and days.max() < after:
        return days
    stray = (days < first) | (days >= after)
    count = np.count_nonzero(stray)
    # A query that filters in one time zone moves a day's rows just outside a period that is dated in another.
    is_time_zone = period is not None and days.min() >= first - 1 and days.max() <= after
    if is_time_zone and count <= _DAYS_OF_ROWS * len(days) / (after - first):
        return days.clip(first, after - 1)
    if not exact and count <= _STRAY_SHARE * len(days):
        inside = days[~stray]
        return days.clip(inside.min(), inside.max())
    dated = days[stray & (days != NO_DAY)]
    where = ""
    if is_time_zone:
        where = (
            " All of those are one day outside it. If the dates are local midnights stored as UTC, set "
            "source.timezone, or turn them into local dates before they are filtered. Otherwise check that the filter "
            "includes the period's first day, and stops before :period_end."
        )
    elif period and len(dated) > _STRAY_SHARE * len(days):
        low, high = (to_date(day) for day in np.quantile(dated, [0.05, 0.95], method="nearest"))
        where = (
            f" Most of those run from {low:%B %Y} to {high:%B %Y}. Check the filter on the period: "
            "compared as text, 20241001 comes after every date of 2024 that is written as 2024-10-01."
        )
    raise InputError(
        f"Column {column!r} of {table} is missing or outside {period or 'the years 1900 to 2199'} in {count:,} rows "
        f"of {len(days):,}. It must hold a day of the month in which the row was exposed.{where}"
    )


def _missing_rows(window: Window, other: Other, as_at: date | None, *, may_start_late: bool) -> list[LoadFault]:
    """Runs of days with almost no rows, unless the period is still running. `may_start_late` allows an empty start."""
    period, rows = window.info.period, _rows_by_day(window)
    if period is None or rows is None or (as_at and as_at < period.end):
        return []
    first = day_number(period.start)
    counted, months = rows, month_of(first + np.arange(len(rows)))
    if months_a_date := _months_a_date(rows, other, months):
        slot = (months - months[0]) // months_a_date
        counted = (np.bincount(slot, rows) / np.bincount(slot))[slot]  # each date's rows are spread over its months
    shape = np.where(gaps.at_year_end(first + np.arange(len(rows))), 0.0, 1.0)
    observed = counted * gaps.storm_weights(counted, np.ones(len(rows)))
    shape *= gaps.weekday_factors(observed, shape)
    found = [
        gap
        for gap in gaps.find_gaps(observed, gaps.levelled(observed, shape, []))
        if gap.length > _LONGEST_PAUSE
        and not (may_start_late and not rows[: gap.end].any())
        and not _is_usual(gap, rows, other)
    ]
    sizes = {gap: shape[gap.days].sum() / shape.sum() for gap in found}
    return gaps.material("rows_missing", sizes, first, _LEAST_UNCOVERED)


def _months_a_date(rows: Floats, other: Other, months: Integers) -> int:
    """How many months a date stands for: 1, 3, 6 or 12, or 0 where it is a true day. `months` are each day's."""
    starts = np.flatnonzero(np.diff(months, prepend=months[0] - 1))
    if np.maximum.reduceat(rows, starts).sum() < _ON_ONE_DATE * rows.sum():
        return 0
    steps = _steps(rows)
    if not len(steps) and len(starts) > 1 and (compared := _rows_by_day(other())) is not None:
        # A single date may name the whole period, or be the only month that was loaded. The other window tells which.
        steps = _steps(compared)
    months_apart = np.rint(steps / DAYS_A_MONTH).clip(1)
    return next(length for length in (12, 6, 3, 1) if not (months_apart % length).any())


def _steps(rows: Floats) -> Integers:
    """The days between the dates that hold many rows."""
    return np.diff(np.flatnonzero(rows > _BUSY_DATE * rows.max()))


def _is_usual(gap: Gap, rows: Floats, other: Other) -> bool:
    """Whether another window has few rows in the same place, as where most policies renew on one date."""
    compared = _rows_by_day(other())
    if compared is None or abs(len(compared) - len(rows)) > WEEK:
        return False
    here, there = (counts[gap.days].sum() / counts.sum() for counts in (rows, compared))
    return bool(there < REAL_FALL * gap.length / len(rows) and here > REAL_FALL * there > 0)


@dataclass(frozen=True)
class _Mix:
    """Which `rows` have the outcome that a bad join removes (no claim, or exactly one), and each one's chance of it."""

    rows: Integers
    is_ordinary: Flags
    chance: Floats

    def lacks_them(self, among: Flags) -> bool:
        return gaps.is_nearly_empty(float(self.is_ordinary[among].sum()), float(self.chance[among].sum()))


def odd_outcomes(window: Window, spec: ModelSpec, other: Other) -> list[LoadFault]:
    """The largest sign of a bad SQL join in the claim counts, unless the `other` window has the same sign.

    An inner join drops the rows that have no claim. A sum over a join that fans out leaves no row with one claim.
    A real rise in claims does neither.
    """
    found = list(_mix_faults(window, spec))
    if found and (compared := other()):
        usual = {(each.kind, each.feature, each.segment) for each in _mix_faults(compared, spec)}
        found = [each for each in found if (each.kind, each.feature, each.segment) not in usual]
    return sorted(found, key=lambda fault: -fault.size)[:1]


def _mix_faults(window: Window, spec: ModelSpec) -> Iterator[LoadFault]:
    outcomes, family = window.outcomes(), spec.traits
    known = np.flatnonzero(~np.isnan(outcomes.actual))
    actual, mean = outcomes.actual[known], (outcomes.exposure * outcomes.predicted)[known]
    if family.per_claim or not actual.any():
        return
    claims = (actual > 0).astype(float) if family.has_amounts else actual
    mean *= claims.sum() / mean.sum()
    if family.is_binary:
        trials = outcomes.exposure[known]
        if claims.sum() > _MOSTLY * trials.sum():
            return  # the failures are then the rare outcome, and the check for holes covers them
        nil = (1 - (mean / trials).clip(max=1)) ** trials
    else:
        nil = np.exp(-mean)

    def faults(kind: FaultKind, mix: _Mix, excess: Floats) -> Iterator[LoadFault]:
        for among, where in _places(window, spec, mix):
            size = excess[among].sum() / claims.sum()
            if size > MATERIAL_SHARE and Policies(outcomes.policy).enough(mix.rows[among]):
                yield LoadFault.model_validate({"kind": kind, "size": round(size, 3), **where})

    if np.mean(claims > 0) < _MOSTLY:  # otherwise the rows are totals by group, or a list of claims
        for fault in faults("nil_rows_missing", _Mix(known, claims == 0, nil), claims - mean):
            if fault.feature or fault.size < _LAYOUT_SHARE:
                yield fault
    if not (family.has_amounts or family.is_binary or (claims % 1).any()):
        some = (claims > 0) & (mean > 0)
        just_one = mean[some] * nil[some] / -np.expm1(-mean[some])
        mix = _Mix(known[some], claims[some] == 1, just_one)
        yield from faults("outcomes_multiplied", mix, claims[some] - mean[some] / -np.expm1(-mean[some]))


def _places(window: Window, spec: ModelSpec, mix: _Mix) -> Iterator[tuple[Flags, dict[str, object]]]:
    """Each set of rows that lacks the outcome that `mix` tracks, with the `LoadFault` fields that locate that set."""
    everywhere = np.ones(len(mix.rows), bool)
    if mix.lacks_them(everywhere):
        yield everywhere, {}
        return
    days = window.day()
    if days is not None:
        for run in gaps.runs_without(days[mix.rows], mix.is_ordinary, mix.chance):
            yield run.holds(days[mix.rows]), {"first": to_date(run.start), "last": to_date(run.end - 1)}
    counted = np.bincount(mix.rows, minlength=len(window.exposure())).astype(float)
    for name in sorted(spec.features):
        for level, share, is_own in segments(window.feature(name), counted, mix.rows[~mix.is_ordinary]):
            if is_own.sum() > _MOSTLY * share * len(mix.rows):
                among = rows_where({name: [level]}, window.feature, len(counted))[mix.rows]
                if mix.lacks_them(among):
                    yield among, {"feature": name, "segment": level or MISSING}
