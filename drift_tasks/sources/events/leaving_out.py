"""Removes events, such as storms, from a period: their claims, their exposure, and the predictions' load for them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import hypot
from typing import Self

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.events import CLEAR_Z, MOST_OF_COST, Event, Events
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import DayRanges, day_number, first_day, month_of, period_bounds, to_date
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.events.finding import find_events, stands_for_more
from drift_tasks.sources.loads.gaps import MONTH, Gap, by_day, is_dated_by_month, is_dated_by_quarter
from drift_tasks.sources.loads.load import Load
from drift_tasks.sources.rows import of_rows
from drift_tasks.sources.tallies import rounded_total, tally
from drift_tasks.sources.window import Accidents, Outcomes, Reconciliation, Window
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed
from drift_tasks.stats.matching import rows_in_any, rows_where
from drift_tasks.stats.policies import FEWEST_POLICIES, count_distinct, is_thin
from drift_tasks.stats.where import Where

_LEAST_LEFT = 0.1  # if events leave less of a window's expected outcome, the period is not judged
_WITHHELD = (
    f"A declared event has fewer than {FEWEST_POLICIES} claimants, so it is kept in: its cost would identify them."
)


@dataclass(frozen=True)
class _Days(Gap):
    """Days to leave out of some rows, as day numbers."""

    rows: Flags
    where: Where | None
    reason: str | None


def without_events(window: Window, spec: ModelSpec) -> Window:
    """Leaves out the events that the settings declare, and those detected as surges in the accident dates."""
    rows = window.outcomes()
    if np.isnan(rows.actual).all() or not (spec.events or window.accidents() or window.day() is not None):
        return window
    accidents, edges = _dated(window, spec)
    chosen = _declared(window, spec, accidents, edges)
    if edges is None and not (spec.traits.is_binary or window.info.faults):
        chosen += _found(window, spec, accidents, chosen)
    if not chosen:
        return window

    expected = expected_outcome(rows)
    share_gone, days_gone = np.zeros(len(expected)), np.zeros(len(expected), int)
    claims, claim_gone = accidents.claims, np.zeros(len(accidents.claims.row), bool)
    taken: list[_Days] = []
    events, notes = [], list(window.info.notes)
    for days in chosen:
        own = days.rows[claims.row] & days.holds(claims.accident) & ~claim_gone
        if spec.traits.has_amounts and is_thin(count_distinct(_claimants(rows, claims)[own])):
            notes += [] if _WITHHELD in notes else [_WITHHELD]
            continue
        share, length = _covered(days, taken, accidents)
        if length.any():
            taken.append(days)
            share_gone, days_gone, claim_gone = share_gone + share, days_gone + length, claim_gone | own
            dates = {"first": to_date(days.start), "last": to_date(days.end - 1)}
            totals = {"actual": rounded_total(claims.outcome[own]), "expected": rounded_total(expected * share)}
            events.append(Event(where=days.where, reason=days.reason, **dates, **totals))
    window = window.with_info(notes=notes)
    if not events:
        return window
    events.sort(key=lambda event: event.first)
    if expected @ share_gone > (1 - _LEAST_LEFT) * expected.sum():
        return window.with_info(events=Events(left_out=events, fills_period=True))

    is_left = days_gone < accidents.spans.end - accidents.spans.start
    share_left = np.where(is_left, (1 - share_gone).clip(np.finfo(float).eps), 0)
    left = _reduced(rows, claims, share_left, claim_gone)
    # The multiple turns A/E without events into A/E with them. It takes events uncapped, so that nobody can derive
    # a single large claim from the gap between their capped and uncapped cost.
    tested = np.nansum(left.capped_actual)
    actual_multiple = 1 + sum(event.actual for event in events) / tested if tested else 1.0
    multiple = round(float(actual_multiple * (expected @ share_left) / expected.sum()), 9)
    reconciliation = [*window.info.reconciliation, _reconciled(rows, left, share_left)]
    window = window.with_info(events=Events(left_out=events, ae_multiple=multiple), reconciliation=reconciliation)
    window = replace(window, exposure=lambda: left.exposure, outcomes=lambda: left, accidents=lambda: None)
    return window if is_left.all() else of_rows(window, np.flatnonzero(is_left))


def expected_outcome(rows: Outcomes) -> Floats:
    """The outcome that each row is expected to have by now, before any large-loss cap; 0 if its actual is unknown."""
    expected = np.where(np.isnan(rows.actual), 0, rows.exposure * rows.predicted)
    for factor in (rows.reported_share, rows.season, rows.index, rows.ordinary_share):
        if factor is not None:
            expected *= factor
    return expected


def _dated(window: Window, spec: ModelSpec) -> tuple[Accidents, Integers | None]:
    """The window's accidents and, if dates only name a month or period, the first days of those months or periods."""
    if accidents := window.accidents():
        dates = accidents.claims.accident
        return accidents, _edges(dates, accidents.spans) if is_dated_by_month(dates) else None
    rows, days, period = window.outcomes(), window.day(), window.info.period
    claimed = np.flatnonzero(rows.actual > 0)
    if days is None:
        if period is None:
            raise InputError(
                Setting("events"), " needs dates: give ", Setting("columns.date"), " or ", Setting("periods"), "."
            )
        edges = period_bounds(period)
        edges = edges[[0, -1]] if rows.part is None else edges
        days = edges[np.zeros(len(rows.actual), int) if rows.part is None else rows.part]
    elif not _rows_name_months(days, rows.actual):
        return _of_rows(rows, claimed, days, DayRanges(days, days + 1)), None
    elif spec.traits.per_year and _claims_have_true_days(days, claimed):
        month = month_of(days)
        return _of_rows(rows, claimed, days, DayRanges(first_day(month), first_day(month + 1))), None
    else:
        edges = _edges(days, DayRanges(days, days + 1))
    slot = np.searchsorted(edges, days, side="right")
    return _of_rows(rows, claimed, days, DayRanges(edges[slot - 1], edges[slot])), edges


def _of_rows(rows: Outcomes, claimed: Integers, days: Integers, spans: DayRanges) -> Accidents:
    each = np.arange(len(days))
    count = np.ones(len(days)) if rows.claim_count is None else rows.claim_count
    claims = DatedClaims(days, days, each, count, row=each, amount=rows.actual, above_cap=rows.above_cap)
    return Accidents(spans, claims.only(claimed))


def _edges(days: Integers, spans: DayRanges) -> Integers:
    step = 3 if is_dated_by_quarter(days) else 1
    first, last = month_of([spans.start.min(), spans.end.max() - 1]) // step
    return first_day(np.arange(first, last + 2) * step)


def _rows_name_months(days: Integers, actual: Floats) -> bool:
    """Whether dates only name a month: at least half of the claim-free rows lie on their month's commonest date."""
    nil = days[actual == 0]
    if not len(nil):
        return is_dated_by_month(days)
    return is_dated_by_month(nil, least=0.5)


def _claims_have_true_days(days: Integers, claimed: Integers) -> bool:
    """Whether only the rows with a claim have a true day, as after COALESCE(accident_date, month)."""
    day = days - days.min()
    is_shared = stands_for_more(by_day(np.delete(day, claimed), 0, max(day.max() + 1, MONTH)))
    return len(claimed) > 0 and bool(is_shared[day[claimed]].mean() < is_shared[day].mean() / 2)


def _declared(window: Window, spec: ModelSpec, accidents: Accidents, edges: Integers | None) -> list[_Days]:
    """The declared events' days. If dates only name a month or period, an event is widened to whole ones."""
    first, after = int(accidents.spans.start.min()), int(accidents.spans.end.max())
    chosen = []
    for event in spec.events:
        start, end = max(day_number(event.first), first), min(day_number(event.last) + 1, after)
        if start < end:
            if edges is not None:
                start, end = max(edges[edges <= start].max(), first), min(edges[edges >= end].min(), after)
            rows = rows_where(event.where, window.feature, len(accidents.spans.start))
            chosen.append(_Days(start, end, rows, event.where, event.reason))
    return chosen


def _found(window: Window, spec: ModelSpec, accidents: Accidents, declared: list[_Days]) -> list[_Days]:
    """Detects surges of claims. Their days are left out for the whole book, as no feature bounds a storm exactly."""
    rows, spans, family = window.outcomes(), accidents.spans, spec.traits
    first, after = int(spans.start.min()), int(spans.end.max())
    is_open = np.ones(after - first, bool)
    for days in declared:
        is_open[days.start - first : days.end - first] = False

    # Hail on a fleet is one claimant. Without policy ids a row may be a group, whose claims all count.
    claimant = _claimants(rows, accidents.claims)
    once = np.sort(np.unique(mixed(claimant, accidents.claims.accident), return_index=True)[1])
    count = np.ones(len(once))
    if not (family.has_amounts or spec.has_policy_ids or window.accidents()):
        count = accidents.claims.outcome[once]
    expected = np.where(np.isnan(rows.actual), 0, rows.exposure) if family.has_amounts else expected_outcome(rows)
    if family.per_claim:  # its rows are the claims themselves, so each is taken to cover the whole window
        spans = DayRanges(np.full(len(expected), first), np.full(len(expected), after))
    row, day = accidents.claims.row[once], accidents.claims.accident[once] - first
    claims, spans = DatedClaims(day, day, row, count, first, row=row), DayRanges(spans.start - first, spans.end - first)
    load = Load(expected, window.feature, rows.policy, spans, len(is_open), claims)
    categorical = [name for name, feature in spec.features.items() if feature.type == "categorical"]

    def enough_claimants(run: Gap, where: Where | None) -> bool:
        inside = run.holds(day) & rows_where(where, window.feature, len(expected))[row]
        return count_distinct(claimant[once][inside]) >= FEWEST_POLICIES

    everyone = np.ones(len(expected), bool)
    return [
        _Days(first + run.start, first + run.end, everyone, where, None)
        for run, where in find_events(load, is_open, categorical)
        if enough_claimants(run, where)
    ]


def _claimants(rows: Outcomes, claims: DatedClaims) -> Integers:
    return claims.row if rows.policy is None else rows.policy[claims.row]


def _covered(days: _Days, earlier: list[_Days], accidents: Accidents) -> tuple[Floats, Integers]:
    """What an event removes that `earlier` ones did not: each row's share of its expected outcome, and its days."""
    spans = accidents.spans
    share, length = np.zeros(len(spans.start)), np.zeros(len(spans.start), int)
    cuts = np.unique(
        np.clip([edge for each in (days, *earlier) for edge in (each.start, each.end)], days.start, days.end)
    )
    for start, end in pairwise(cuts):
        inside = days.rows & (spans.start < end) & (spans.end > start)
        for other in earlier:
            if other.start <= start < other.end:
                inside &= ~other.rows
        if len(rows := np.flatnonzero(inside)):
            whole = DayRanges(spans.start[rows], spans.end[rows])
            part = DayRanges(whole.start.clip(start), whole.end.clip(max=end))
            share[rows] += accidents.weight(rows, part) / accidents.weight(rows, whole)
            length[rows] += part.end - part.start
    return share, length


def _reduced(rows: Outcomes, claims: DatedClaims, share_left: Floats, claim_gone: Flags) -> Outcomes:
    def rest(column: Floats | None, of_claims: Floats | None) -> Floats | None:
        if column is None or of_claims is None:
            return None
        total = np.bincount(claims.row[~claim_gone], of_claims[~claim_gone], len(column))
        return np.where(np.isnan(column), np.nan, total)

    return replace(
        rows,
        actual=rest(rows.actual, claims.outcome),  # type: ignore[arg-type]
        above_cap=rest(rows.above_cap, claims.above_cap),
        claim_count=rest(rows.claim_count, claims.weight),
        exposure=rows.exposure * share_left,
        premium=None if rows.premium is None else rows.premium * share_left,
    )


def _reconciled(rows: Outcomes, left: Outcomes, share_left: Floats) -> Reconciliation:
    policy = np.arange(len(share_left)) if rows.policy is None else rows.policy
    touched, used = share_left < 1, share_left > 0
    gone = (rows.exposure - left.exposure)[touched], (rows.actual - left.actual)[touched], policy[touched]
    return Reconciliation(
        table="Events",
        received=tally("Rows in use", len(policy), rows.exposure, rows.actual),
        used=tally("Used", int(used.sum()), left.exposure[used], left.actual[used], policy[used]),
        left_out=[tally("On the days of an event", int((~used).sum()), *gone)],
    )


@dataclass(frozen=True)
class _Ratio:
    """A/E, with its standard error."""

    value: float
    se: float
    expected: float

    @classmethod
    def of(cls, actual: Floats, expected: Floats) -> Self:
        total = float(expected.sum())
        value = float(actual.sum()) / total
        return cls(value, float(np.linalg.norm(actual - value * expected)) / total, total)


@dataclass(frozen=True)
class EventLoad:
    """The part of a model's predictions that is for events, which must be left out when their claims are.

    A weather model that includes its storms expects more than ordinary days bring. How much more shows in the
    reference, whose ordinary days fall short of their predictions. A model that excludes storms has no such shortfall.
    Where the reference was calm, decision/events.py finds the load from the events of later periods.
    """

    struck: list[Where]  # the parts of the book that the reference's events struck, if their load differs
    inside: float  # the share of a prediction that is for ordinary days, in those parts
    outside: float  # and elsewhere
    se: float  # the relative standard error of those shares

    @classmethod
    def of(cls, reference: Window, spec: ModelSpec) -> Self:
        """Estimates the load from the reference, after its events are left out and before it is on-levelled."""
        rows, events, cap = reference.outcomes(), reference.info.events or Events(), spec.large_losses
        actual, expected = np.nan_to_num(rows.actual), expected_outcome(rows)
        if cap and cap.predictions == "capped" and rows.above_cap is not None:
            actual = actual - np.nan_to_num(rows.above_cap)
        if spec.traits.is_binary or not actual.any():
            return cls([], 1, 1, 0)
        whole, cost = _Ratio.of(actual, expected), events.cost
        shortfall = 1 - whole.value
        # Storm claims may be cheaper than others, so a severity's load can be negative. Any other model's is floored at
        # 0, since no price allows for an event with fewer claims, such as a lockdown.
        cost = cost / whole.expected if spec.traits.per_claim else max(cost / whole.expected, 0)
        if shortfall * cost <= 0 or abs(shortfall) < min(CLEAR_Z * whole.se, abs(cost) / 2):
            return cls([], 1, 1, 0)

        allowed = min(MOST_OF_COST * cost / shortfall, 1)
        struck = [event.where for event in events.left_out if event.where]
        inside = outside = whole
        is_struck = rows_in_any(struck, reference.feature, len(actual))
        if actual[is_struck].any() and actual[~is_struck].any():
            inside, outside = (_Ratio.of(actual[part], expected[part]) for part in (is_struck, ~is_struck))
        if abs(inside.value - outside.value) <= CLEAR_Z * hypot(inside.se, outside.se):
            struck, inside, outside = [], whole, whole
        share_inside, share_outside = (1 - allowed * (1 - part.value) for part in (inside, outside))
        return cls(struck, share_inside, share_outside, allowed * whole.se / whole.value)

    def apply(self, window: Window) -> Window:
        """Removes the event load from the predictions of a window whose events have been left out."""
        events = window.info.events or Events()
        if self.inside == self.outside == 1:
            return window
        rows = window.outcomes()
        expected = expected_outcome(rows)
        share = np.where(rows_in_any(self.struck, window.feature, len(expected)), self.inside, self.outside)
        if not expected.any():
            return window
        kept = float(expected @ share / expected.sum())
        # The premium for events goes too, so that the loss ratio compares like with like.
        rows = replace(rows, ordinary_share=share, premium=None if rows.premium is None else rows.premium * share)
        facts = {"load": 1 - kept, "load_se": self.se, "ae_multiple": events.ae_multiple * kept}
        events = events.model_copy(update={name: round(value, 9) for name, value in facts.items()})
        return replace(window, info=window.info.model_copy(update={"events": events}), outcomes=lambda: rows)
