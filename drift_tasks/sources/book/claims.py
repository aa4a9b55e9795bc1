"""The claims known at the as-at date, the cover that each belongs to, and the history of their amounts."""

from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import pandas as pd

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.claims import DatedClaims, Valuations, net_repeats
from drift_tasks.development.days import day_number, to_date
from drift_tasks.errors import InputError, Part, Setting
from drift_tasks.sources import checks
from drift_tasks.sources.book import faults
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.terms import Cover, Earned
from drift_tasks.sources.table import Need, Table
from drift_tasks.sources.tallies import Ledger
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.sources.window import Reconciliation
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed

_MOVEMENTS = ("movement_date", "movement")
_VALUATIONS = ("valuation_date", "amount")
_FURTHER_ROW = "A further row of the same claim"
_NEARLY_ALL = 0.9  # of the claims
_FIRST_ROW_DAYS = 31  # a new book may pay nothing in its first month

AMOUNT_NEEDS = [
    Need("claim_id", "key"),
    *(Need(day, "day", optional=True) for day, _ in (_MOVEMENTS, _VALUATIONS)),
    *(Need(amount, "numeric", optional=True) for _, amount in (_MOVEMENTS, _VALUATIONS)),
]


@dataclass(frozen=True)
class ClaimsTable:
    """Every row of the claims table that was known at the as-at date, with flags for what is wrong with each."""

    table: Table
    claims: DatedClaims
    left_out: dict[str, Flags]  # the repeated and the undated rows, by their line of the reconciliation
    reported_early: Flags  # before its accident, to which its report is moved
    amount_faults: dict[str, Flags] = field(default_factory=dict)  # such claims are kept

    @property
    def is_listed(self) -> Flags:
        """The rows that stand for a claim with both its dates."""
        return ~self.left_out[_FURTHER_ROW] & ~self.left_out[faults.UNDATED_CLAIM]


@dataclass(frozen=True)
class Covered:
    """One window's policies, the cover that they earned, and the claims that belong to it."""

    table: Table
    earned: Earned
    claims: DatedClaims  # their rows are the pieces of the cover
    listed_at: Integers  # their positions in the ClaimsTable
    reconciliation: Reconciliation  # of the claims

    @property
    def cover(self) -> Cover:
        return self.earned.cover


def read_claims(table: Table, needs: TableNeeds, as_at: date) -> ClaimsTable:
    """Reads the claims reported by `as_at`. Later ones leave no trace, so that a past run can be repeated exactly."""
    accident, report = table.read("accident_date", "day"), table.read("report_date", "day")
    rows = np.flatnonzero(np.maximum(accident, report) <= day_number(as_at))
    if not len(rows):
        raise InputError(f"There is no claim reported by {as_at} in {table.name}. Check that the claims are loaded.")
    accident, report, policy = accident[rows], report[rows], table.read(needs.policy_id, "key", rows)
    amount = table.read("amount", "numeric", rows) if needs.reads_amount_of_claims else None
    if amount is not None:
        fix = "Correct those."
        checks.refuse(np.isinf(amount), amount, column="amount", table=table, rows=rows, fault="infinite", fix=fix)
    ties = (policy, accident, report) if amount is None else (-amount, policy, accident, report)
    first = _first_of_id(table.read("claim_id", "key", rows), ties)
    repeated = first != np.arange(len(rows))
    # Rows that share an id, policy and accident date are one claim, but their amounts may be copies or parts.
    left_out = {faults.REUSED_CLAIM_ID: (policy != policy[first]) | (accident != accident[first])}
    if amount is not None:
        cost = np.nan_to_num(amount)
        left_out[faults.SEVERAL_AMOUNTS] = (cost != cost[first]) & (cost != 0)
        left_out[faults.DUPLICATE_CLAIM] = repeated & (cost != 0)
    left_out |= {_FURTHER_ROW: repeated, faults.UNDATED_CLAIM: (accident == NO_DAY) | (report == NO_DAY)}
    claims = DatedClaims(accident, np.maximum(report, accident), policy, np.ones(len(rows)), row=rows, amount=amount)
    return ClaimsTable(table, claims, left_out, report < accident)


def attach(listed: ClaimsTable, table: Table, earned: Earned, needs: TableNeeds) -> Covered:
    """Gives each of the period's claims its piece of cover, provided that few enough of them are faulty."""
    cover, claims, spec = earned.cover, listed.claims, needs.spec
    first, after = day_number(cover.period.start), day_number(cover.period.end)
    day = np.where(claims.accident == NO_DAY, claims.report, claims.accident)
    mine = np.flatnonzero((day == NO_DAY) | ((day >= first) & (day < after)))
    own = replace(claims, history=None).only(mine)
    policy, accident, amount = own.policy, own.accident, own.amount
    piece, has_cover = cover.in_force(policy, accident.clip(first))
    # A total loss ends the cover on its own day, so its claim belongs to the term that it ended.
    ending = np.flatnonzero((piece < 0) & (accident > first))
    ending = ending[np.isin(mixed(policy[ending], accident[ending]), earned.cancellations)]
    piece[ending] = cover.in_force(policy[ending], accident[ending] - 1)[0]

    ledger = Ledger("Claims", "Claims of the period, reported by the as-at date", None, own.outcome, policy)
    ledger.leave_out("Its policy's terms were left out", np.isin(policy, earned.unclear))
    for label, flags in listed.left_out.items():
        ledger.leave_out(label, flags[mine])
    ledger.leave_out(faults.ORPHAN, ~has_cover & ~np.isin(policy, earned.uncovered))
    ledger.leave_out(faults.NO_TERM_IN_FORCE, piece < 0)
    for label, flags in listed.amount_faults.items():
        ledger.note(label, flags[mine])
    if claims.history:
        ledger.leave_out("Stands at nothing: not yet valued or paid, closed at nil, or recovered", own.outcome <= 0)
    elif amount is not None:
        ledger.leave_out(faults.NEGATIVE_AMOUNT, amount < 0)
        if spec.missing_actual != "zero":
            fix = "If such claims have cost nothing, set missing_actual to zero; otherwise supply their estimates."
            missing, rows = np.isnan(amount) & ledger.kept, own.row
            checks.refuse(missing, amount, column="amount", table=listed.table, rows=rows, fault="missing", fix=fix)
        ledger.leave_out("Nil claim", ~(amount > 0))
    ledger.note(faults.REPORTED_EARLY, listed.reported_early[mine])
    lines = ledger.close()
    faults.check_tolerance(lines, needs.tolerance, cover.period, earned.misread_end)
    above_cap = np.maximum(amount - spec.large_losses.cap, 0) if amount is not None and spec.large_losses else None
    own = replace(own, row=piece, above_cap=above_cap).only(ledger.kept)
    return Covered(table, earned, own, mine[ledger.kept], lines)


def _first_of_id(ids: Integers, ties: tuple[Integers | Floats, ...]) -> Integers:
    """For each row, the position of the first-reported row with the same claim id."""
    ordered = np.sort(ids)
    shared = np.flatnonzero(np.isin(ids, ordered[1:][ordered[1:] == ordered[:-1]]) & (ids != NO_KEY))
    shared = shared[np.lexsort((*(column[shared] for column in ties), ids[shared]))]
    first = np.arange(len(ids))
    first[shared] = shared[np.searchsorted(ids[shared], ids[shared])]
    return first


def amount_columns(table: Table) -> tuple[str, str]:
    """The columns' names say whether the rows are movements or valuations, so that nothing is guessed."""
    found = [pair for pair in (_MOVEMENTS, _VALUATIONS) if table.has(pair[0], "day") and table.has(pair[1], "numeric")]
    if len(found) != 1:
        raise InputError(
            f"Beside claim_id, {table.name} must have one pair of columns: movement_date and movement, for each change "
            "in a claim's amount; or valuation_date and amount, for what it stood at on that day."
        )
    return found[0]


def valued_claims(listed: ClaimsTable, table: Table, known_to: date, spec: ModelSpec) -> ClaimsTable:
    """The claims with their amounts, as at the last booking day up to `known_to`."""
    claims, columns = listed.claims, amount_columns(table)
    rows = _read_rows(listed, table, columns, known_to, spec)
    booked, valued, are_movements = rows.booked, int(rows.booked[-1]), columns == _MOVEMENTS
    if are_movements and _are_balances(rows):
        raise InputError(
            f"Most movements in {table.name} repeat their claim's last, and nearly every claim has one on "
            f"{to_date(valued)}, so they are balances. Name the columns valuation_date and amount."
        )
    report = claims.report[rows.claim]
    if not (rows.day > report).any():
        raise InputError(
            f"No row of {table.name} is dated after its claim was reported, so it is no history of the amounts. "
            f"{columns[0]} must be the day on which each {'movement' if are_movements else 'valuation'} was booked."
        )
    # A first reserve is often dated by its accident or its accounting month, but nobody knew of it before the report.
    history = replace(rows.summed() if are_movements else rows, day=np.maximum(rows.day, report)).up_to_last_booking()

    def having(chosen: Flags | Integers | slice) -> Flags:
        return np.bincount(rows.claim[chosen], minlength=len(claims.row)) > 0

    if are_movements:
        is_twice = net_repeats(rows.amount, rows.claim, rows.day) > 1
        is_twice &= net_repeats(rows.amount, rows.claim) > 1  # a double may be reversed later
        found = {faults.MOVEMENT_TWICE: having(is_twice)}
    else:
        same_day = (np.diff(rows.claim) == 0) & (np.diff(rows.day) == 0)
        found = {faults.TWO_VALUATIONS: having(np.flatnonzero(same_day & (np.diff(rows.amount) != 0)))}
    # Paid amounts may well have no row yet, but a history that starts after a claim's report may have lost its rows.
    before_the_history = claims.report < booked[0] - np.diff(booked[:2]).sum() - _FIRST_ROW_DAYS
    found[f"{faults.BEFORE_THE_AMOUNTS} on {to_date(booked[0])}"] = before_the_history & ~having(slice(None))
    if spec.development == "mature":  # then nothing allows for the claims that have no amount yet
        found[f"{faults.AFTER_THE_AMOUNTS}, on {to_date(valued)}"] = claims.report > valued
    claims = replace(claims, amount=history.latest(len(claims.row)), history=history, last=valued)
    return replace(listed, claims=claims, amount_faults=found)


def _are_balances(rows: Valuations) -> bool:
    """Whether "movements" are balances: most repeat the last, and nearly every claim has one on the last day."""
    is_later = (np.diff(rows.claim) == 0) & (np.diff(rows.day) > 0)
    repeats = np.count_nonzero(is_later & (np.diff(rows.amount) == 0) & (rows.amount[1:] > 0))
    ever, at_last = (len(np.unique(claims)) for claims in (rows.claim, rows.claim[rows.day == rows.booked[-1]]))
    return bool(repeats > max(is_later.sum() / 2, ever) and at_last > _NEARLY_ALL * ever)


def _read_rows(
    listed: ClaimsTable, table: Table, columns: tuple[str, str], known_to: date, spec: ModelSpec
) -> Valuations:
    """The table's amounts as they are written. Rows dated after `known_to`, or of unlisted claims, are ignored."""
    ids = listed.table.read("claim_id", "key", listed.claims.row)
    named = np.flatnonzero(~listed.left_out[_FURTHER_ROW] & (ids != NO_KEY))
    match = pd.Index(ids[named]).get_indexer(table.read("claim_id", "key"))
    day = table.read(columns[0], "day")
    rows = np.flatnonzero((match >= 0) & (day <= day_number(known_to)))
    claim, day, amount = named[match[rows]], day[rows], table.read(columns[1], "numeric", rows)

    def refuse(bad: Flags, column: str, fault: str, fix: str | tuple[Part, ...]) -> None:
        checks.refuse(bad, amount, column=column, table=table, rows=rows, fault=fault, fix=fix)

    dated = day != NO_DAY  # an outer join gives a row with neither date nor amount to a claim with nothing paid
    refuse(np.isinf(amount), columns[1], "infinite", "Correct those.")
    refuse(~dated & (np.abs(amount) > 0), columns[0], "missing beside an amount", "Give each amount its date.")
    if spec.missing_actual != "zero":
        fix = ("If that means nothing, set ", Setting("missing_actual"), " to zero. In a sum, use COALESCE.")
        refuse(dated & np.isnan(amount), columns[1], "missing", fix)
    if not dated.any():
        raise InputError(
            f"No row of {table.name} dated by {known_to} belongs to a claim of {listed.table.name}. "
            "Check that the amounts are loaded, and that both give claim_id in the same form."
        )
    return Valuations.of(claim[dated], day[dated], np.nan_to_num(amount[dated]))
