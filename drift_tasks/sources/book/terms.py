"""Earns policy terms inside a span, also from tables with a row for each endorsement, cancellation or reinstatement."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd

from drift_tasks.development.days import DayRanges, day_number
from drift_tasks.periods import Span
from drift_tasks.sources.book import faults
from drift_tasks.sources.book.faults import Faults
from drift_tasks.sources.rows import by_policy
from drift_tasks.sources.table import Need, Table
from drift_tasks.sources.tallies import Ledger, tally
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.sources.window import Reconciliation, Tally
from drift_tasks.stats.arrays import Flags, Floats, Integers, as_numbers
from drift_tasks.stats.hashing import Hashes, mixed

EndDate = Literal["exclusive", "inclusive"]

_LINE = 4096  # more days than any span has, so that policy × _LINE + day sorts by policy and then by day
_BLANK = day_number(date(1900, 1, 1))  # SQL Server stores an empty date as this day; Excel and .NET use earlier ones


@dataclass(frozen=True)
class Cover:
    """Pieces of cover by policy and date. In `Earned.cover`, each lies in one period and a policy's never overlap."""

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
    faults: Faults
    misread_end: bool  # most renewals show a one-day gap or overlap, so the `end_date` setting is probably wrong
    unclear: Integers  # the keys of policies whose rows are ambiguous; they are left out with their claims
    uncovered: Integers  # the keys of policies with a term that was cancelled, or has no length
    cancellations: Hashes  # of each cancellation's policy key and day
    overlapping: Cover  # all the terms, before cutting, of the policies whose terms overlap


def earn(
    table: Table,
    period: Span,
    policy_id: str,
    predicted: Callable[[], Floats],
    end_date: EndDate,
    risk: list[Need],
) -> Earned:
    """The cover that the terms give in the period. The `risk` columns tell a second insured risk from a duplicate."""
    terms = _terms_in(table, period, policy_id, predicted, end_date)
    ledger, found = terms.ledger, terms.faults
    uncovered = terms.key[terms.end == terms.start]
    cover = terms.cover(period)
    gaps = _gaps(cover)
    renewals = len(cover.row) - len(cover.keys)
    misread_end = np.count_nonzero(gaps == (1 if end_date == "exclusive" else -1)) > max(renewals / 2, 10)

    refunds = several = cover.keys[:0]
    if (gaps < 0).any():
        refunds, several = _unclear_overlaps(
            _overlapping(cover, table, end_date)[1], table, predicted(), end_date, risk
        )
    doubts = {faults.UNCLEAR_CANCELLATION: np.append(terms.unclear, refunds), faults.CONCURRENT_TERMS: several}
    unclear = np.concatenate(list(doubts.values()))
    if len(unclear):
        found |= {fault: ledger.leave_out(fault.label, np.isin(terms.key, keys)) for fault, keys in doubts.items()}
        cover = terms.cover(period)

    used, overlapping = len(cover.row), _take(cover, cover.row[:0])
    if (_gaps(cover) < 0).any():
        clean, overlapping = _overlapping(cover, table, end_date)
        cover, duplicates, replaced, cut = _without_overlaps(clean, overlapping, table, end_date)
        ledger.left_out += [line for line in (duplicates, replaced) if line.exposure]
        ledger.noted += [cut] if cut.rows else []
        found[faults.DUPLICATE_TERM] = duplicates.rows
        used -= duplicates.rows + replaced.rows
    reconciliation = ledger.close(tally("Used", used, cover.exposure))
    cover, cancellations = _cut_at_periods(cover), terms.cancellations
    return Earned(cover, reconciliation, found, bool(misread_end), unclear, uncovered, cancellations, overlapping)


def written_dates(table: Table, end_date: EndDate, rows: Integers | None = None) -> tuple[Integers, Integers]:
    """Each term's first day, and the day after its last, before any cancellation."""
    end = _unless_blank(table.read("end_date", "day", rows))
    return table.read("start_date", "day", rows), end if end_date == "exclusive" else end + (end != NO_DAY)


def _unless_blank(days: Integers) -> Integers:
    return np.where(days > _BLANK, days, NO_DAY)


def _years(span: Span, start: Integers, end: Integers) -> Floats:
    """The years from `start` to `end`, which are days from the span's start. A day of a leap year is 1/366."""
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


@dataclass(frozen=True)
class _Terms:
    """The rows that overlap a period, or lack a date and so may. `start` and `end` count from its first day."""

    row: Integers
    key: Integers
    start: Integers
    end: Integers
    ledger: Ledger
    faults: Faults
    unclear: Integers
    cancellations: Hashes

    def cover(self, period: Span) -> Cover:
        """The cover of the rows that the ledger still keeps, whose pieces may still overlap."""
        kept = self.ledger.kept
        order, keys, policy = by_policy(self.key[kept])
        return _sorted(Cover(period, keys, policy, *(c[kept][order] for c in (self.start, self.end, self.row))))


def _terms_in(table: Table, period: Span, policy_id: str, predicted: Callable[[], Floats], end_date: EndDate) -> _Terms:
    first, after = day_number(period.start), day_number(period.end)
    key, (start, written_end) = table.read(policy_id, "key"), written_dates(table, end_date)
    cancel = table.read("cancel_date", "day") if table.has("cancel_date", "day") else np.full_like(start, NO_DAY)
    transactions = Transactions(key, start, written_end, _unless_blank(cancel), inclusive=end_date == "inclusive")
    end, is_record, is_unclear = apply_cancellations(transactions, predicted, first)
    touches = (np.minimum(start, written_end) < after) & ((start >= first) | (written_end > first))
    rows = np.flatnonzero(np.where(written_end == NO_DAY, start < after, touches)).astype(np.int32)
    unclear = key[is_unclear & (start < after)]
    key, start, written_end, end = key[rows], start[rows], written_end[rows], end[rows]
    is_record, is_cut = is_record[rows], end < written_end
    cancellations = mixed(key[is_cut], end[is_cut])

    faulty = {
        faults.NO_POLICY_ID: key == NO_KEY,
        faults.NO_START: start == NO_DAY,
        faults.NO_END: written_end == NO_DAY,
        faults.BACKWARDS: written_end < start,
    }
    earns_nothing = is_record | (start == NO_DAY) | (written_end == NO_DAY)
    start = start.clip(first, after) - first
    end = np.where(earns_nothing, start, np.maximum(end.clip(first, after) - first, start))
    exposure = _years(period, start, end)
    ledger = Ledger("Policy terms", "Terms that touch the period", exposure, None, key)
    ledger.leave_out("Records the cancellation of another row", is_record)
    found = {fault: ledger.leave_out(fault.label, flags) for fault, flags in faulty.items()}
    ledger.leave_out("Cancelled, with no cover in the period", end == start)
    return _Terms(rows, key, start.astype(np.int16), end.astype(np.int16), ledger, found, unclear, cancellations)


def _gaps(cover: Cover) -> Integers:
    """The days from each piece to the next: negative where they overlap, and 0 where the next is another policy's."""
    return (cover.start[1:] - cover.end[:-1]) * (cover.policy[1:] == cover.policy[:-1])


def _line(policy: Integers, day: Integers) -> Integers:
    return policy.astype(np.int64) * _LINE + day


def _take(cover: Cover, pieces: Integers | Flags) -> Cover:
    return Cover(cover.period, cover.keys, *(c[pieces] for c in (cover.policy, cover.start, cover.end, cover.row)))


def _sorted(cover: Cover) -> Cover:
    """The pieces are nearly in order, which makes a stable sort the quickest."""
    return _take(cover, np.argsort(_line(cover.policy, cover.start), kind="stable"))


def _overlapping(cover: Cover, table: Table, end_date: EndDate) -> tuple[Cover, Cover]:
    """Splits the cover into policies with no overlapping terms, and the others, whose terms are sorted by start."""
    has_overlap = np.zeros(len(cover.keys), bool)
    has_overlap[cover.policy[1:][_gaps(cover) < 0]] = True
    terms = _take(cover, has_overlap[cover.policy])
    start, end = written_dates(table, end_date, terms.row)
    return _take(cover, ~has_overlap[cover.policy]), _take(terms, np.lexsort((end, start, terms.policy)))


def _unclear_overlaps(
    terms: Cover, table: Table, predicted: Floats, end_date: EndDate, risk: list[Need]
) -> tuple[Integers, Integers]:
    """The keys of policies with a row that may be a refund, and of those with several risks.

    `risk` holds the column of the prediction (or a rating table's factors), and then those of the features.
    """

    def risk_at(places: Integers) -> Hashes:
        return mixed(*(as_numbers(table.read(need.column, need.kind, terms.row[places])) for need in risk))

    key, (start, end) = terms.keys[terms.policy], written_dates(table, end_date, terms.row)
    is_refund = (_gaps(terms) < 0) & ~(predicted[terms.row[1:]] > 0)
    first, after = day_number(terms.period.start), day_number(terms.period.end)
    end = np.where(terms.end < after - first, terms.spans.end, end)  # a cancelled term ends at its cancellation
    return key[1:][is_refund], key[concurrent(key, start, end, risk_at)]


def _without_overlaps(clean: Cover, terms: Cover, table: Table, end_date: EndDate) -> tuple[Cover, Tally, Tally, Tally]:
    """Joins the `clean` cover and the overlapping `terms`, each of whose days goes to the term that started last.

    The tallies are of the duplicates, of the cover that was replaced, and of the terms that were cut short.
    """
    start = written_dates(table, end_date, terms.row)[0]
    repeated = np.append((terms.policy[1:] == terms.policy[:-1]) & (start[1:] == start[:-1]), False)

    pieces, owner = _latest_term_by_day(terms)
    days = np.bincount(owner, pieces.end - pieces.start, len(terms.row))
    lost = terms.exposure - np.bincount(owner, pieces.exposure, len(terms.row))
    gone, cut = (days == 0) & ~repeated, (days > 0) & (days < terms.end - terms.start)
    columns = (np.append(getattr(clean, name), getattr(pieces, name)) for name in ("policy", "start", "end", "row"))
    return (
        _sorted(Cover(clean.period, clean.keys, *columns)),
        tally(faults.DUPLICATE_TERM.label, int(repeated.sum()), lost[repeated], policy=terms.policy[repeated]),
        tally("Replaced by a later term", int(gone.sum()), lost[gone | cut], policy=terms.policy[gone | cut]),
        tally("Cut short by a later term", int(cut.sum()), (terms.exposure - lost)[cut], policy=terms.policy[cut]),
    )


def _latest_term_by_day(terms: Cover) -> tuple[Cover, Integers]:
    """Cuts each policy's days at every start and end, and gives each piece to the last of `terms` that covers it."""
    starts, ends = _line(terms.policy, terms.start), _line(terms.policy, terms.end)
    cuts = np.sort(np.concatenate([starts, ends]))
    cuts = cuts[np.diff(cuts, prepend=-1) > 0]  # np.unique hashes, which is many times slower on millions of values
    part, beyond = np.searchsorted(cuts, starts), np.searchsorted(cuts, ends)
    owner, term = np.full(len(cuts), -1), np.arange(len(starts))
    while len(term):
        np.maximum.at(owner, part, term)
        more = part + 1 < beyond
        term, part, beyond = term[more], part[more] + 1, beyond[more]
    changes = np.flatnonzero(np.diff(owner, prepend=-1))
    opening, closing = changes[:-1][owner[changes[:-1]] >= 0], changes[1:][owner[changes[:-1]] >= 0]
    owner = owner[opening]
    start, end = ((cuts[places] % _LINE).astype(np.int16) for places in (opening, closing))
    return Cover(terms.period, terms.keys, terms.policy[owner], start, end, terms.row[owner]), owner


@dataclass(frozen=True)
class Transactions:
    """Rows of a policies table. Days are NO_DAY where missing."""

    policy: Integers
    start: Integers
    end: Integers  # the day after the last that was written
    cancel: Integers  # as the table gives it
    inclusive: bool  # the table's end and cancel dates are days of cover


def apply_cancellations(
    rows: Transactions, predicted: Callable[[], Floats], first: int
) -> tuple[Integers, Flags, Flags]:
    """A cancel date ends every row of its term that began before it. A row that begins later is a reinstatement.

    Returns each row's end, the rows that only record another's cancellation, and those whose meaning is
    unclear. `first` is the window's first day.
    """
    end = np.where(rows.cancel == NO_DAY, rows.end, np.minimum(rows.end, rows.cancel + rows.inclusive))
    is_record, is_unclear = np.zeros(len(end), bool), np.zeros(len(end), bool)
    is_dated = rows.cancel != NO_DAY
    has_no_length = ~is_dated & (rows.start != NO_DAY) & (rows.end == rows.start + rows.inclusive)
    notice, term = _pairs(rows.policy, is_dated | has_no_length, (rows.start != NO_DAY) & (rows.end > first))
    day = np.where(is_dated, rows.cancel, rows.start)[notice]
    in_force = (rows.start[term] <= day + rows.inclusive) & (day + rows.inclusive < rows.end[term])
    notice, term, day = notice[in_force], term[in_force], day[in_force]
    if not len(notice):
        return end, is_record, is_unclear

    # A zero-length row may be a cancellation or a fee, so it is unclear, unless a term starting that day replaced it.
    began_before = rows.start[term] < day
    is_unclear[notice[has_no_length[notice]]] = True
    is_unclear[notice[~began_before]] = False

    # A cancelled row with a term's start but another prediction does not cancel it: it is a second or a replaced risk.
    rate, same_start = predicted(), rows.start[notice] == rows.start[term]
    is_copy = same_start & ~is_dated[term] & ((rate[notice] == rate[term]) | ~(rate[notice] > 0))
    is_later = (rows.start[notice] > rows.start[term]) | (rows.start[notice] == NO_DAY)
    is_endorsed = (rows.start[notice] < rows.start[term]) & (rows.end[term] <= rows.end[notice])
    cancels = is_dated[notice] & began_before & (is_copy | is_later | is_endorsed)
    # A term that begins on the cancel date is cancelled only if no earlier term is. Otherwise it is a reinstatement.
    cancels |= is_dated[notice] & is_copy & ~np.isin(notice, notice[cancels])
    notice, term, day, is_copy = notice[cancels], term[cancels], day[cancels], is_copy[cancels]
    np.minimum.at(end, term, day + rows.inclusive)
    is_record[notice[is_copy | (rows.start[notice] >= day) | (rows.start[notice] == NO_DAY)]] = True

    # If no row ends before the window, the query filters on end_date, and may have dropped earlier cancellation rows
    # that end on their own day. Policies that record cancellations in that way are then unclear.
    if not ((rows.end != NO_DAY) & (rows.end < first)).any():
        is_unclear[notice[is_record[notice] & (rows.end[notice] < rows.end[term]) & (rows.start[term] < first)]] = True
    return end, is_record, is_unclear


def concurrent(policy: Integers, start: Integers, end: Integers, risk: Callable[[Integers], Hashes]) -> Flags:
    """Flags rows that are a separate risk in force alongside the next row. Rows are sorted by policy, start and end.

    `risk` takes row positions, and returns a hash of each row's prediction and features.
    """
    overlaps = (policy[1:] == policy[:-1]) & (start[1:] < end[:-1])
    together = np.flatnonzero(overlaps & (start[1:] == start[:-1]))
    # A replaced term is never renewed, so an overlapped term that is renewed must be a second risk.
    found = overlaps & (end[1:] > end[:-1]) & np.isin(mixed(policy, end), mixed(policy, start))[:-1]
    if len(together):
        one, other = risk(np.append(together, together + 1)).reshape(2, -1)
        found[together] = (one != other) | (end[together] != end[together + 1])
    return np.append(found, False)


def _pairs(policy: Integers, one: Flags, other: Flags) -> tuple[Integers, Integers]:
    """Every pair of different rows of a policy, of which the first is among `one` and the second among `other`."""
    left = np.flatnonzero(one & (policy != NO_KEY))
    if not len(left):
        return left, left
    right = np.flatnonzero(other & pd.Index(policy).isin(policy[left]))
    pairs = pd.DataFrame({"policy": policy[left], "one": left}).merge(
        pd.DataFrame({"policy": policy[right], "other": right}), on="policy"
    )
    pairs = pairs[pairs["one"] != pairs["other"]]
    return pairs["one"].to_numpy(), pairs["other"].to_numpy()
