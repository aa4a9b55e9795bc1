"""Checks that policy and claim tables were loaded whole: no claims, renewals or amounts are missing or repeated."""

from dataclasses import replace
from datetime import date
from functools import cache, cached_property, partial

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.development.adjustment import seasonal_factors
from drift_tasks.development.claims import DatedClaims, Valuations, net_repeats
from drift_tasks.development.days import DayRanges, day_number, month_of, to_date
from drift_tasks.development.estimation import estimate_patterns
from drift_tasks.development.patterns import ALL
from drift_tasks.families import FAMILIES
from drift_tasks.periods import Span
from drift_tasks.sources.book.claims import ClaimsTable, Covered
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.terms import Cover, written_dates
from drift_tasks.sources.loads import gaps, reports
from drift_tasks.sources.loads.daily import DailyTable
from drift_tasks.sources.loads.gaps import WEEK, Gap, by_day, material
from drift_tasks.sources.loads.holes import find_holes, missing_claims, thin_months
from drift_tasks.sources.loads.load import Load
from drift_tasks.sources.loads.repeated_rows import repeated_claims, repeated_terms
from drift_tasks.sources.loads.thinning import thinned_reports
from drift_tasks.sources.table import Table, read_feature
from drift_tasks.sources.tariff.scoring import rough_predictions
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import groups, mixed

_VARIED = 0.5  # with a smaller share of distinct values, the amounts are taken for a scale of fixed benefits
_PLACEHOLDER = 0.25  # a token amount is under this share of the others' mean; a standard reserve is larger


class TableChecks:
    def __init__(self, needs: TableNeeds, listed: ClaimsTable, as_at: date) -> None:
        self._needs, self._as_at, claims = needs, day_number(as_at), listed.claims
        if claims.amount is None and listed.table.has("amount", "key"):
            claims = replace(claims, amount=listed.table.read("amount", "key", claims.row))
        # Nil claims count too: whether a claim has cost anything yet says nothing of whether its day was loaded.
        self._is_listed = listed.is_listed
        self._loaded = reports.last_day_loaded(claims.report[self._is_listed], self._as_at)
        self._listed = replace(claims, last=self._loaded).only(self._is_listed)

    @property
    def loaded_to(self) -> date:
        """The last day whose reports are known: the as-at date, unless the load is overdue."""
        return to_date(self._loaded)

    def faults(self, window: Covered, other: Covered | None, valued: DatedClaims) -> list[LoadFault]:
        """Runs all the checks on one window. `valued` are the claims with their amounts, and any history of those."""
        spec, period, load = self._needs.spec, window.cover.period, self._load(window)
        first, end = day_number(period.start), day_number(period.end)
        compared = cache(lambda: self._load(other) if other else None)
        faults = self._stop(load) + self._terms(window, load)
        counts = not spec.traits.has_amounts
        faults += missing_claims(load, compared, list(spec.features), predicts_counts=counts)
        settings = self._needs.development
        if settings and settings.is_estimated and not faults:
            share = partial(self._reported_share, settings, load)
            faults += reports.distorted_pattern(self._history, self._holes_in_history, share)
        faults += repeated_claims(self._listed, first, end)
        faults = faults or thinned_reports(self._table.claims, slice(first, end))
        return faults or thin_months(load, compared, predicts_counts=counts) or self._amounts(valued, load)

    def _amounts(self, claims: DatedClaims, load: Load) -> list[LoadFault]:
        spec, first, settings = self._needs.spec, load.claims.first, self._needs.development
        if claims.amount is None or not spec.traits.has_amounts:
            return []
        in_window = self._is_listed & (claims.accident >= first) & (claims.accident < first + load.days)
        if rows := claims.history:
            if not rows.of_movements:
                return []  # a valuation that is lost or repeated changes nothing for long
            lost = missing_movements(rows, claims.accident[rows.claim], first, load.shape)
            return lost + repeated_movements(rows, in_window[rows.claim])
        if settings and not settings.is_estimated:
            return []  # a given pattern allows for claims that are still to be valued
        return unvalued_claims(claims.amount[in_window], claims.report[in_window], nil_counts=not spec.traits.per_claim)

    def _stop(self, load: Load) -> list[LoadFault]:
        """Reports that stop before the as-at date. A short silence may be a holiday, so development allows for it."""
        silence = self._as_at - self._loaded
        if not silence or (self._needs.development and silence <= reports.LONGEST_CLOSURE):
            return []
        return reports.stopped_load(self._history, load.shape, load.claims.first, self._as_at)

    def _terms(self, window: Covered, load: Load) -> list[LoadFault]:
        cover = window.cover
        # A term has a piece of cover in each period of the window that it touches, but must be counted once.
        rows = np.flatnonzero(np.bincount(cover.row))
        start, end = written_dates(window.table, self._needs.end_date, rows)
        missing = missing_renewals(start, end, cover.period, float(np.sum(cover.end - cover.start)), self._as_at)
        if len((whole := window.earned.overlapping).row):
            # Where a policy's rows overlap, only the days from the later row on are tested: a claim often prompts it.
            is_theirs, since = np.isin(cover.policy, whole.policy), _first_overlap(whole)[cover.policy]
            endorsed = is_theirs & (cover.end > since)
            side_by_side = self._expected(window.table, whole).sum() - load.expected[is_theirs & ~endorsed].sum()
            missing += added_risks(load, endorsed, side_by_side)
        return missing + repeated_terms(start, end, np.bincount(cover.row, load.expected)[rows].astype(float))

    def _load(self, window: Covered) -> Load:
        spec, table, cover = self._needs.spec, window.table, window.cover
        first, days = day_number(cover.period.start), (cover.period.end - cover.period.start).days
        claims = self._history.between(first, first + days)
        piece = cover.in_force(claims.policy, claims.accident)[0]
        events = replace(claims, row=piece).only(piece >= 0).counted_from(first)
        by_month = seasonal_factors(spec, month_of(first + np.arange(days))) if spec.traits.per_year else None
        season: Floats | float = 1.0 if by_month is None else by_month
        feature = partial(read_feature, table, spec, rows=cover.row)
        spans = DayRanges(cover.start, cover.end)
        since = self._history.report[self._history.report >= first]
        by_date = by_day(since, first, max(self._loaded - first, 0) + 1)
        return Load(self._expected(table, cover), feature, cover.policy, spans, days, events, season, by_date)

    def _expected(self, table: Table, cover: Cover) -> Floats:
        """A figure in proportion to the expected claims of each piece of cover. For severity, it is the exposure."""
        needs = self._needs
        if needs.spec.traits.per_claim:
            return cover.exposure
        rate = np.nan_to_num(rough_predictions(needs.spec, needs.predicted, table, cover.row), posinf=0).clip(0)
        if needs.spec.predictions_are == "total":
            start, end = written_dates(table, needs.end_date, cover.row)
            rate = rate / (end - start)
        return cover.exposure * rate

    @cached_property
    def _history(self) -> DatedClaims:
        return self._listed.only(self._listed.report <= self._loaded)

    @cached_property
    def _table(self) -> DailyTable:
        return reports.history_table(self._history)

    @cached_property
    def _holes_in_history(self) -> list[Gap]:
        return reports.holes_in_history(self._table)

    def _reported_share(self, settings: Development, load: Load, accident: Integers, report: Integers) -> float:
        each = np.arange(len(accident))
        claims = DatedClaims(accident, report, each, np.ones(len(each)), last=self._loaded, row=each)
        patterns = estimate_patterns(claims, settings, FAMILIES["poisson"])
        ages = patterns.ages(month_of(load.claims.first + np.arange(load.days)))
        return float(np.average(patterns.shares(ALL, ages), weights=load.shape))


def _first_overlap(terms: Cover) -> Integers:
    """For each policy, the first day that two of its `terms` cover. The terms are sorted by policy and start."""
    overlaps = (terms.policy[1:] == terms.policy[:-1]) & (terms.start[1:] < terms.end[:-1])
    days = np.full(len(terms.keys), terms.end.max())
    np.minimum.at(days, terms.policy[1:][overlaps], terms.start[1:][overlaps])
    return days


def added_risks(load: Load, endorsed: Flags, side_by_side: float) -> list[LoadFault]:
    """Mid-term rows that add a risk, such as a second car, but were read as replacing the policy's earlier row.

    Only the claims can tell an added risk from a replacement. `endorsed` flags those policies' rows, and `side_by_side`
    is their expected claims if no row replaced another. The test compares that level with the rest of the book's.
    """
    seen, due = load.against_rest(endorsed)
    if not due:
        return []
    multiple = side_by_side / load.expected[endorsed].sum()
    size = (min(seen, multiple * due) - due) / load.count
    is_clear = gaps.evidence(np.array(seen), np.array(due), left=multiple, against=1) >= gaps.CONVINCING
    return [LoadFault(kind="risks_missing", size=round(size, 3))] if is_clear and size > MATERIAL_SHARE else []


def missing_renewals(start: Integers, end: Integers, period: Span, exposure_days: float, as_at: int) -> list[LoadFault]:
    """Days on which terms run out as usual, but none begin. `end` is the day after a term."""
    first, length = day_number(period.start), (period.end - period.start).days
    # The first day is skipped, since the terms that ran out on the eve of the period are not read.
    begun, ended = (by_day(days[(days > first) & (days < first + length)], first, length) for days in (start, end))
    ended[max(as_at - first, 0) :] = 0  # their renewals are not due yet
    found = gaps.find_gaps(begun, gaps.levelled(begun, ended, []))
    expected = np.minimum(gaps.levelled(begun, ended, found), ended)
    lost = {
        gap: float((expected - begun)[gap.days] @ (length - np.arange(gap.start, gap.end)))
        for gap in found
        if gap.length >= WEEK and not gaps.is_misdated(begun, expected, gap, WEEK)
    }
    whole = exposure_days + sum(lost.values())
    return material("renewals_missing", {gap: days / whole for gap, days in lost.items()}, first)


def unvalued_claims(amount: Floats, day: Integers, *, nil_counts: bool) -> list[LoadFault]:
    """Days whose claims nearly all stand at one token amount. Nil amounts are included only with `nil_counts`."""
    amount = np.nan_to_num(amount)
    if not nil_counts:
        amount, day = amount[amount > 0], day[amount > 0]
    values, counts = np.unique(amount, return_counts=True)
    if len(values) < 2:
        return []
    token = values[counts.argmax()]
    is_valued = amount != token
    if len(values) < _VARIED * is_valued.sum() or token > _PLACEHOLDER * amount[is_valued].mean():
        return []
    sizes = {run: float(np.mean(run.holds(day) & ~is_valued)) for run in gaps.runs_without(day, is_valued)}
    return material("amounts_missing", sizes)


def missing_movements(history: Valuations, accident: Integers, first: int, shape: Floats) -> list[LoadFault]:
    """Runs of days with no movements booked, and no backlog after. `accident` is the accident day of each movement."""
    # Booking dates get the same test for gaps as report dates, which works only if amounts are booked at least weekly.
    booked = history.booked
    if len(booked) < 2 or np.median(np.diff(booked)) > WEEK:
        return []
    rows = DatedClaims(
        accident, history.day, history.claim, np.ones(len(accident)), last=int(booked[-1]), row=history.claim
    )
    events = rows.between(first, first + len(shape)).counted_from(first)
    holes = [
        replace(hole, kind="amounts_missing")
        for hole in find_holes(DailyTable.of(events, shape))
        if hole.kind == "reports_missing"
        and not _may_be_a_holiday(hole, first)
        and np.count_nonzero(hole.holds(history.day - first)) <= hole.lost
    ]
    return gaps.as_faults(holes, first, len(events.accident))


def _may_be_a_holiday(gap: Gap, first: int) -> bool:
    """Whether a gap in the bookings may be a holiday. Skipped reserve reviews need not be made up afterwards."""
    is_at_year_end = bool(gaps.at_year_end(first + np.arange(gap.start, gap.end)).any())
    return gap.length < WEEK or (gap.length <= reports.LONGEST_CLOSURE and is_at_year_end)


def repeated_movements(history: Valuations, in_window: Flags) -> list[LoadFault]:
    """Days on which nearly every movement equals one other of its claim, far more often than on other days."""
    moved = history.changes(history.amount).round(2)
    mine = in_window & (moved != 0)
    moved, day = moved[mine], history.day[mine]
    if not len(day):
        return []
    twin, sizes = groups(mixed(history.claim[mine], moved))
    # Equal instalments can fill a payment day too, but a claim seldom has exactly two of them.
    is_paired = (sizes[twin] == 2) & (net_repeats(moved, history.claim[mine]) == 2)
    faults = []
    for run in gaps.runs_without(day, ~is_paired):
        rows = np.flatnonzero(run.holds(day) & is_paired)
        once = rows[np.unique(twin[rows], return_index=True)[1]]
        faults += material("amounts_repeated", {run: np.abs(moved[once]).sum() / np.abs(moved).sum()})
    return faults
