"""Earns policy terms inside a span."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np

from drift_tasks.development.days import DayRanges, day_number
from drift_tasks.periods import Span
from drift_tasks.sources.policy_keys import by_policy
from drift_tasks.sources.table import Table
from drift_tasks.sources.tallies import Ledger, tally
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.sources.window import Reconciliation, Tally
from drift_tasks.stats.arrays import Flags, Floats, Integers

EndDate = Literal["exclusive", "inclusive"]

_LINE = 4096  # more than the longest span's days, so that policy × _LINE + day puts every policy's days on one line


@dataclass(frozen=True)
class Cover:
    """Pieces of cover in order of policy and date. Each lies inside one period, and no two of one policy overlap."""

    period: Span
    keys: Integers  # of the policies, sorted
    policy: Integers  # each piece's position in `keys`
    start: Integers  # days from the start of the period
    end: Integers
    row: Integers  # of the policies table

    @property
    def exposure(self) -> Floats:
        return _years(self.period, self.start, self.end)

    @property
    def spans(self) -> DayRanges:
        first = np.int32(day_number(self.period.start))
        return DayRanges(first + self.start, first + self.end)

    def in_force(self, keys: Integers, days: Integers) -> tuple[Integers, Flags]:
        """For days of the period: the piece that covers each, or -1, and whether the policy has any cover at all."""
        policy = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        known = self.keys[policy] == keys
        day = days - day_number(self.period.start)
        piece = np.searchsorted(_line(self.policy, self.start), _line(policy, day), side="right") - 1
        covered = known & (piece >= 0) & (self.policy[piece] == policy) & (day < self.end[piece])
        return np.where(covered, piece, -1), known


@dataclass(frozen=True)
class Earned:
    cover: Cover
    reconciliation: Reconciliation
    faults: dict[str, int]  # rows by kind, which count against the tolerance
    misread_end: bool  # most renewals meet with a gap, or an overlap, of one day


def earn(table: Table, period: Span, policy_id: str, predicted: str, end_date: EndDate) -> Earned:
    rows, start, end, ledger, faults = _terms_in(table, period, policy_id, end_date)
    rows, start, end = rows[ledger.kept], start[ledger.kept], end[ledger.kept]
    order, keys, policy = by_policy(table.read(policy_id, "key", rows))
    cover = _sorted(Cover(period, keys, policy, start[order], end[order], rows[order]))
    same_policy = cover.policy[1:] == cover.policy[:-1]
    gaps = (cover.start[1:] - cover.end[:-1])[same_policy]
    misread_end = np.count_nonzero(gaps == (1 if end_date == "exclusive" else -1)) > max(len(gaps) / 2, 10)
    used = len(rows)
    if (gaps < 0).any():
        cover, left_out, cut = _without_overlaps(cover, table, predicted, end_date)
        ledger.left_out += left_out
        ledger.noted += [cut] if cut.rows else []
        faults |= {line.label: line.rows for line in (*left_out, cut)}
        used -= sum(line.rows for line in left_out)
    reconciliation = ledger.close(tally("Used", used, cover.exposure))
    return Earned(_cut_at_periods(cover), reconciliation, faults, bool(misread_end))


def written_dates(table: Table, end_date: EndDate, rows: Integers | None = None) -> tuple[Integers, Integers]:
    """Each term's first day, and the day after its last, before any cancellation."""
    return table.read("start_date", "day", rows), _day_after(table.read("end_date", "day", rows), end_date)


def _day_after(days: Integers, end_date: EndDate) -> Integers:
    return days if end_date == "exclusive" else np.where(days == NO_DAY, days, days + 1)


def _years(span: Span, start: Integers, end: Integers) -> Floats:
    """Between days that count from the start of the span. A day of a leap year is 1/366."""
    years = np.zeros(len(start))
    for year in range(span.start.year, span.last.start.year + 1):
        opens, closes = ((date(each, 1, 1) - span.start).days for each in (year, year + 1))
        years += (end.clip(opens, closes) - start.clip(opens, closes)) * (1 / (closes - opens))
    return years


def _cut_at_periods(cover: Cover) -> Cover:
    periods = cover.period.periods
    if len(periods) == 1:
        return cover
    bounds = np.array([(each.start - cover.period.start).days for each in periods] + [_LINE], np.int16)
    opens, closes = bounds[:-1], bounds[1:]
    piece, part = np.nonzero((cover.start[:, None] < closes) & (cover.end[:, None] > opens))
    whole = _take(cover, piece)
    return replace(whole, start=np.maximum(whole.start, opens[part]), end=np.minimum(whole.end, closes[part]))


def _terms_in(
    table: Table, period: Span, policy_id: str, end_date: EndDate
) -> tuple[Integers, Integers, Integers, Ledger, dict[str, int]]:
    """The terms that touch the period, or may do, with their days inside it."""
    first, after = day_number(period.start), day_number(period.end)
    start, end = written_dates(table, end_date)
    undated = (start == NO_DAY) | (end == NO_DAY)
    touches = (np.minimum(start, end) < after) & ((start >= first) | (end > first))
    rows = np.flatnonzero(np.where(end == NO_DAY, start < after, touches)).astype(np.int32)
    start, end, undated = start[rows], end[rows], undated[rows]
    backwards = end < start
    if table.has("cancel_date", "day"):
        cancelled = _day_after(table.read("cancel_date", "day", rows), end_date)
        end = np.where(cancelled == NO_DAY, end, np.minimum(end, cancelled))
    start = start.clip(first, after) - first
    end = np.where(undated, start, np.maximum(end.clip(first, after) - first, start))

    exposure = _years(period, start, end)
    policy = table.read(policy_id, "key", rows)
    ledger = Ledger("Policy terms", "Terms that touch the period", exposure, None, np.ones(len(rows), bool), policy)
    faulty = {
        "No policy id": policy == NO_KEY,
        "No start or end date": undated,
        "Ends before it starts": backwards,
    }
    faults = {label: ledger.leave_out(label, flags) for label, flags in faulty.items()}
    ledger.leave_out("Cancelled, with no cover in the period", end == start)
    return rows, start.astype(np.int16), end.astype(np.int16), ledger, faults


def _line(policy: Integers, day: Integers) -> Integers:
    return policy.astype(np.int64) * _LINE + day


def _take(cover: Cover, pieces: Integers | Flags) -> Cover:
    return Cover(cover.period, cover.keys, *(c[pieces] for c in (cover.policy, cover.start, cover.end, cover.row)))


def _sorted(cover: Cover) -> Cover:
    """The pieces are nearly in order, which makes a stable sort the quickest."""
    return _take(cover, np.argsort(_line(cover.policy, cover.start), kind="stable"))


def _without_overlaps(
    cover: Cover, table: Table, predicted: str, end_date: EndDate
) -> tuple[Cover, list[Tally], Tally]:
    """Each day goes to the term that started last, as a mid-term adjustment replaces what it adjusts."""
    clash = (cover.policy[1:] == cover.policy[:-1]) & (cover.start[1:] < cover.end[:-1])
    is_tangled = np.zeros(len(cover.keys), bool)
    is_tangled[cover.policy[1:][clash]] = True
    clean, terms = _take(cover, ~is_tangled[cover.policy]), _take(cover, is_tangled[cover.policy])
    start, end = written_dates(table, end_date, terms.row)
    order = np.lexsort((table.read(predicted, "numeric", terms.row), end, start, terms.policy))
    terms, start, end = _take(terms, order), start[order], end[order]
    repeated = np.append(
        (terms.policy[1:] == terms.policy[:-1]) & (start[1:] == start[:-1]) & (end[1:] == end[:-1]), False
    )

    pieces, owner = _latest_term_by_day(terms)
    days = np.bincount(owner, pieces.end - pieces.start, len(terms.row))
    lost = terms.exposure - np.bincount(owner, pieces.exposure, len(terms.row))
    gone, cut = (days == 0) & ~repeated, (days > 0) & (days < terms.end - terms.start)
    lines = [
        tally("Duplicate term", int(repeated.sum()), lost[repeated], policy=terms.policy[repeated]),
        tally(
            "Overlap with a later term of the policy",
            int(gone.sum()),
            lost[gone | cut],
            policy=terms.policy[gone | cut],
        ),
    ]
    columns = (np.append(getattr(clean, name), getattr(pieces, name)) for name in ("policy", "start", "end", "row"))
    return (
        _sorted(Cover(cover.period, cover.keys, *columns)),
        [line for line in lines if line.exposure],
        tally(
            "Cut short by an overlapping term", int(cut.sum()), (terms.exposure - lost)[cut], policy=terms.policy[cut]
        ),
    )


def _latest_term_by_day(terms: Cover) -> tuple[Cover, Integers]:
    """Cuts the line at every start and end, and gives each stretch to the last of `terms` that covers it."""
    starts, ends = _line(terms.policy, terms.start), _line(terms.policy, terms.end)
    cuts = np.sort(np.concatenate([starts, ends]))
    cuts = cuts[np.diff(cuts, prepend=-1) > 0]  # np.unique hashes, which is many times slower on millions of values
    stretch, beyond = np.searchsorted(cuts, starts), np.searchsorted(cuts, ends)
    owner, term = np.full(len(cuts), -1), np.arange(len(starts))
    while len(term):
        np.maximum.at(owner, stretch, term)
        more = stretch + 1 < beyond
        term, stretch, beyond = term[more], stretch[more] + 1, beyond[more]
    changes = np.flatnonzero(np.diff(owner, prepend=-1))
    opening, closing = changes[:-1][owner[changes[:-1]] >= 0], changes[1:][owner[changes[:-1]] >= 0]
    owner = owner[opening]
    start, end = ((cuts[places] % _LINE).astype(np.int16) for places in (opening, closing))
    return Cover(terms.period, terms.keys, terms.policy[owner], start, end, terms.row[owner]), owner
