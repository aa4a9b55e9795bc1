"""Earns policy terms inside a span, also from tables with a row for each endorsement, cancellation or reinstatement."""

from dataclasses import dataclass, replace
from datetime import date

import numpy as np
import pandas as pd

from drift_tasks.development.days import DayRanges, day_number, period_bounds
from drift_tasks.periods import Span
from drift_tasks.sources.book import faults
from drift_tasks.sources.book.needs import EndDate, TableNeeds
from drift_tasks.sources.rows import by_policy
from drift_tasks.sources.table import NoRows, Table, feature_needs
from drift_tasks.sources.tallies import Ledger, tally
from drift_tasks.sources.tariff.scoring import prediction_needs, rough_predictions
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.sources.window import Reconciliation
from drift_tasks.stats.arrays import Flags, Floats, Integers, as_numbers, totals_by_bin
from drift_tasks.stats.hashing import Hashes, mixed

_LINE = 4096  # more days than any span has, so that policy × _LINE + day sorts by policy and then by day
_BLANK = day_number(date(1900, 1, 1))  # SQL Server stores an empty date as this day; Excel and .NET use earlier ones
_MISREAD_END = {  # by the `end_date` setting: the days from a term to its renewal that belie it, and what to say
    "exclusive": (1, "Most renewals leave a gap of one day, so end_date is probably inclusive."),
    "inclusive": (-1, "Most renewals overlap by one day, so end_date is probably exclusive."),
}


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
    misread_end: str | None  # a sentence, if the `end_date` setting is probably wrong
    unclear: Integers  # the keys of policies whose rows are ambiguous; they are left out with their claims
    uncovered: Integers  # the keys of policies with a term that was cancelled, or has no length
    cancellations: Hashes  # of each cancellation's policy key and day
    overlapping: Cover  # all the terms, before cutting, of the policies whose terms overlap


def earn(table: Table, period: Span, needs: TableNeeds) -> Earned:
    """The cover that the terms give in the period, provided that few enough of them are faulty."""
    first, after = day_number(period.start), day_number(period.end)
    key, (start, written_end) = table.read(needs.policy_id, "key"), written_dates(table, needs.end_date)
    end, is_record, is_unclear = _after_cancellations(table, needs, key, start, written_end, first)
    unclear = key[is_unclear & (start < after)]
    # A row that lacks a date may touch the period, so it is counted too.
    touches = (np.minimum(start, written_end) < after) & ((start >= first) | (written_end > first))
    rows = np.flatnonzero(np.where(written_end == NO_DAY, start < after, touches)).astype(np.int32)
    key, start, written_end, end, is_record = key[rows], start[rows], written_end[rows], end[rows], is_record[rows]
    cancellations = mixed(key[end < written_end], end[end < written_end])

    opens = (start.clip(first, after) - first).astype(np.int16)
    earns_nothing = is_record | (start == NO_DAY) | (written_end == NO_DAY)
    closes = np.where(earns_nothing, opens, np.maximum(end.clip(first, after) - first, opens)).astype(np.int16)
    ledger = Ledger("Policy terms", "Terms that touch the period", _years(period, opens, closes), None, key)
    ledger.leave_out("Records the cancellation of another row", is_record)
    ledger.leave_out(faults.NO_POLICY_ID, key == NO_KEY)
    ledger.leave_out(faults.NO_START, start == NO_DAY)
    ledger.leave_out(faults.NO_END, written_end == NO_DAY)
    ledger.leave_out(faults.BACKWARDS, written_end < start)
    ledger.leave_out("Cancelled, with no cover in the period", closes == opens)

    def kept_cover() -> Cover:
        order, keys, policy = by_policy(key[ledger.kept])
        return _sorted(Cover(period, keys, policy, *(column[ledger.kept][order] for column in (opens, closes, rows))))

    cover = kept_cover()
    odd_gap, sentence = _MISREAD_END[needs.end_date]
    renewals = len(cover.row) - len(cover.keys)
    misread_end = sentence if np.count_nonzero(_gaps(cover) == odd_gap) > max(renewals / 2, 10) else None

    overlapping = _overlapping(cover, table, needs)
    refunds, several = _unclear_overlaps(overlapping, table, needs)
    if len(doubted := np.concatenate([unclear, refunds, several])):
        ledger.leave_out(faults.UNCLEAR_CANCELLATION, np.isin(key, np.append(unclear, refunds)))
        ledger.leave_out(faults.CONCURRENT_TERMS, np.isin(key, several))
        cover = kept_cover()
        overlapping = _overlapping(cover, table, needs)
    if len(overlapping.row):
        cover = _without_overlaps(cover, overlapping, written_dates(table, needs.end_date, overlapping.row)[0], ledger)
    lines = ledger.close(tally("Used", len(rows) - sum(line.rows for line in ledger.left_out), cover.exposure))
    faults.check_tolerance(lines, needs.tolerance, period, misread_end)
    cover = _cut_at_periods(cover, table.name)
    return Earned(cover, lines, misread_end, doubted, key[closes == opens], cancellations, overlapping)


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


def _cut_at_periods(cover: Cover, table: str) -> Cover:
    periods, bounds = (
        cover.period.periods,
        (period_bounds(cover.period) - day_number(cover.period.start)).astype(np.int16),
    )
    opens, closes = bounds[:-1], bounds[1:]
    touches = (cover.start < closes[:, None]) & (cover.end > opens[:, None])
    for period, pieces in zip(periods, touches, strict=True):
        if not pieces.any():
            raise NoRows(f"No policy has cover in {period} in {table}. Check that the period is loaded.")
    if len(periods) == 1:
        return cover
    piece, part = np.nonzero(touches.T)
    whole = _take(cover, piece)
    return replace(whole, start=np.maximum(whole.start, opens[part]), end=np.minimum(whole.end, closes[part]))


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


def _overlapping(cover: Cover, table: Table, needs: TableNeeds) -> Cover:
    """All the terms of the policies that have overlapping ones, sorted by their written start and end."""
    terms = _take(cover, np.isin(cover.policy, cover.policy[1:][_gaps(cover) < 0]))
    if not len(terms.row):
        return terms
    start, end = written_dates(table, needs.end_date, terms.row)
    return _take(terms, np.lexsort((end, start, terms.policy)))


def _unclear_overlaps(terms: Cover, table: Table, needs: TableNeeds) -> tuple[Integers, Integers]:
    """The keys of policies with a row that may be a refund, and of those with several risks in force at once."""
    key, spec = terms.keys[terms.policy], needs.spec
    if not len(key):
        return key, key
    is_refund = (_gaps(terms) < 0) & ~(rough_predictions(spec, needs.predicted, table, terms.row[1:]) > 0)

    start, end = written_dates(table, needs.end_date, terms.row)
    # A cancelled term ends at its cancellation.
    end = np.where(terms.spans.end < day_number(terms.period.end), terms.spans.end, end)
    overlaps = (key[1:] == key[:-1]) & (start[1:] < end[:-1])
    # A replaced term is never renewed, so an overlapped term that is renewed must be a second risk.
    is_second_risk = overlaps & (end[1:] > end[:-1]) & np.isin(mixed(key, end), mixed(key, start))[:-1]
    # Terms that start together are copies only if their ends, predictions and features are all the same.
    if len(together := np.flatnonzero(overlaps & (start[1:] == start[:-1]))):
        risk = [*prediction_needs(needs.predicted, spec.tariff), *feature_needs(spec, None)]
        rows = terms.row[np.append(together, together + 1)]
        one, other = mixed(*(as_numbers(table.read(need.column, need.kind, rows)) for need in risk)).reshape(2, -1)
        is_second_risk[together] = (one != other) | (end[together] != end[together + 1])
    return key[1:][is_refund], key[1:][is_second_risk]


def _without_overlaps(cover: Cover, terms: Cover, written_start: Integers, ledger: Ledger) -> Cover:
    """Gives each day of the overlapping `terms` to the one that started last, and records what the others lose."""
    policy = terms.policy
    repeated = np.append((policy[1:] == policy[:-1]) & (written_start[1:] == written_start[:-1]), False)
    pieces, owner = _latest_term_by_day(terms)
    days = np.bincount(owner, pieces.end - pieces.start, len(policy))
    kept = totals_by_bin(pieces.exposure, owner, len(policy))
    gone, cut = (days == 0) & ~repeated, (days > 0) & (days < terms.end - terms.start)
    lost = terms.exposure - kept
    if repeated.any():
        ledger.left_out.append(
            tally(faults.DUPLICATE_TERM, int(repeated.sum()), lost[repeated], None, policy[repeated])
        )
    if (shorter := gone | cut).any():
        ledger.left_out.append(tally("Replaced by a later term", int(gone.sum()), lost[shorter], None, policy[shorter]))
    if cut.any():
        ledger.noted.append(tally("Cut short by a later term", int(cut.sum()), kept[cut], None, policy[cut]))
    clean = _take(cover, ~np.isin(cover.policy, policy))
    columns = (np.append(getattr(clean, name), getattr(pieces, name)) for name in ("policy", "start", "end", "row"))
    return _sorted(Cover(cover.period, cover.keys, *columns))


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


def _after_cancellations(
    table: Table, needs: TableNeeds, policy: Integers, start: Integers, written_end: Integers, first: int
) -> tuple[Integers, Flags, Flags]:
    """A cancel date ends every row of its term that began before it. A row that begins later is a reinstatement.

    Returns each row's end, the rows that only record another's cancellation, and those whose meaning is
    unclear. `first` is the window's first day.
    """
    inclusive = needs.end_date == "inclusive"  # then a cancel date is a day of cover too
    cancel = table.read("cancel_date", "day") if table.has("cancel_date", "day") else np.full_like(start, NO_DAY)
    cancel = _unless_blank(cancel)
    end = np.where(cancel == NO_DAY, written_end, np.minimum(written_end, cancel + inclusive))
    is_record, is_unclear = np.zeros(len(end), bool), np.zeros(len(end), bool)
    is_dated = cancel != NO_DAY
    has_no_length = ~is_dated & (start != NO_DAY) & (written_end == start + inclusive)
    notice, term = _pairs(policy, is_dated | has_no_length, (start != NO_DAY) & (written_end > first))
    day = np.where(is_dated, cancel, start)[notice]
    in_force = (start[term] <= day + inclusive) & (day + inclusive < written_end[term])
    notice, term, day = notice[in_force], term[in_force], day[in_force]
    if not len(notice):
        return end, is_record, is_unclear

    # A zero-length row may be a cancellation or a fee, so it is unclear, unless a term starting that day replaced it.
    began_before = start[term] < day
    is_unclear[notice[has_no_length[notice]]] = True
    is_unclear[notice[~began_before]] = False

    # A cancelled row with a term's start but another prediction does not cancel it: it is a second or a replaced risk.
    rate, same_start = rough_predictions(needs.spec, needs.predicted, table), start[notice] == start[term]
    is_copy = same_start & ~is_dated[term] & ((rate[notice] == rate[term]) | ~(rate[notice] > 0))
    is_later = (start[notice] > start[term]) | (start[notice] == NO_DAY)
    is_endorsed = (start[notice] < start[term]) & (written_end[term] <= written_end[notice])
    cancels = is_dated[notice] & began_before & (is_copy | is_later | is_endorsed)
    # A term that begins on the cancel date is cancelled only if no earlier term is. Otherwise it is a reinstatement.
    cancels |= is_dated[notice] & is_copy & ~np.isin(notice, notice[cancels])
    notice, term, day, is_copy = notice[cancels], term[cancels], day[cancels], is_copy[cancels]
    np.minimum.at(end, term, day + inclusive)
    is_record[notice[is_copy | (start[notice] >= day) | (start[notice] == NO_DAY)]] = True

    # If no row ends before the window, the query filters on end_date, and may have dropped earlier cancellation rows
    # that end on their own day. Policies that record cancellations in that way are then unclear.
    if not ((written_end != NO_DAY) & (written_end < first)).any():
        is_unclear[notice[is_record[notice] & (written_end[notice] < written_end[term]) & (start[term] < first)]] = True
    return end, is_record, is_unclear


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
