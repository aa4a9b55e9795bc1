"""The claims known at the as-at date, and the cover that each belongs to."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import day_number
from drift_tasks.development.history import Valuations
from drift_tasks.errors import InputError
from drift_tasks.sources import checks
from drift_tasks.sources.book import faults
from drift_tasks.sources.book.faults import Faults, RowFault
from drift_tasks.sources.book.terms import Cover, Earned
from drift_tasks.sources.table import Table
from drift_tasks.sources.tallies import Ledger
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.sources.window import Reconciliation
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import mixed


@dataclass(frozen=True)
class AmountHistory:
    valuations: Valuations  # of the claims, by their positions
    booked: Integers  # the days on which amounts were booked, up to the day that the claims are valued at
    faults: dict[RowFault, Flags]  # of the claims, which are kept but count against the tolerance
    of_movements: bool = False


@dataclass(frozen=True)
class Claims:
    table: Table
    row: Integers  # of the claims table
    policy: Integers
    accident: Integers
    report: Integers
    amount: Floats | None
    repeated: Flags  # an earlier row has its id
    repeat_faults: dict[RowFault, Flags]  # those of the repeats whose meaning is in doubt
    history: AmountHistory | None = None

    @property
    def known_from(self) -> Integers:
        """The day of each claim's report, or of its accident where the report is dated before that."""
        return np.maximum(self.report, self.accident)

    @property
    def sound(self) -> Flags:
        """The claims that can enter a triangle. One that stands at nothing may have stood at more in its history."""
        sound = ~self.repeated & (self.accident != NO_DAY) & (self.report != NO_DAY)
        return sound if self.amount is None or self.history else sound & (self.amount > 0)


@dataclass(frozen=True)
class Covered:
    """One window's policies, the cover that they earned, and the claims that belong to it."""

    table: Table
    earned: Earned
    claim: Integers  # positions in Claims
    piece: Integers  # and in Cover
    reconciliation: Reconciliation  # of the claims
    faults: Faults

    @property
    def cover(self) -> Cover:
        return self.earned.cover


def read_claims(table: Table, policy_id: str, as_at: date, with_amounts: bool) -> Claims:
    """Reads the claims reported by `as_at`. Later ones leave no trace, so that a past run can be repeated exactly."""
    accident, report = table.read("accident_date", "day"), table.read("report_date", "day")
    rows = np.flatnonzero(np.maximum(accident, report) <= day_number(as_at))
    if not len(rows):
        raise InputError(f"There is no claim reported by {as_at} in {table.name}. Check that the claims are loaded.")
    accident, report, policy = accident[rows], report[rows], table.read(policy_id, "key", rows)
    amount = table.read("amount", "numeric", rows) if with_amounts else None
    if amount is not None:
        fix = "Correct those."
        checks.refuse(np.isinf(amount), amount, column="amount", table=table, rows=rows, fault="infinite", fix=fix)
    ties = (policy, accident, report) if amount is None else (-amount, policy, accident, report)
    first = _first_of_id(table.read("claim_id", "key", rows), ties)
    repeated = first != np.arange(len(rows))
    # Rows with one id, policy and accident date are one claim. Only their amounts can be read in two ways.
    doubts = {faults.REUSED_CLAIM_ID: (policy != policy[first]) | (accident != accident[first])}
    if amount is not None:
        cost = np.nan_to_num(amount)
        doubts[faults.SEVERAL_AMOUNTS] = (cost != cost[first]) & (cost != 0)
        doubts[faults.DUPLICATE_CLAIM] = repeated & (cost != 0)
    return Claims(table, rows, policy, accident, report, amount, repeated, doubts)


def attach(claims: Claims, table: Table, earned: Earned, spec: ModelSpec) -> Covered:
    cover = earned.cover
    first, after = day_number(cover.period.start), day_number(cover.period.end)
    day = np.where(claims.accident == NO_DAY, claims.report, claims.accident)
    mine = np.flatnonzero((day == NO_DAY) | ((day >= first) & (day < after)))
    policy, accident, report = claims.policy[mine], claims.accident[mine], claims.report[mine]
    amount = None if claims.amount is None else claims.amount[mine]
    piece, has_cover = cover.in_force(policy, accident.clip(first))
    # A total loss ends the cover on its own day, so its claim belongs to the term that it ended.
    ending = np.flatnonzero((piece < 0) & (accident > first))
    ending = ending[np.isin(mixed(policy[ending], accident[ending]), earned.cancellations)]
    piece[ending] = cover.in_force(policy[ending], accident[ending] - 1)[0]

    actual = np.ones(len(mine)) if amount is None else amount
    ledger = Ledger("Claims", "Claims of the period, reported by the as-at date", None, actual, policy)
    ledger.leave_out("Its policy's terms were left out", np.isin(policy, earned.unclear))
    found = {fault: ledger.leave_out(fault.label, flags[mine]) for fault, flags in claims.repeat_faults.items()}
    ledger.leave_out("A further row of the same claim", claims.repeated[mine])
    faulty = {
        faults.UNDATED_CLAIM: (accident == NO_DAY) | (report == NO_DAY),
        faults.ORPHAN: ~has_cover & ~np.isin(policy, earned.uncovered),
        faults.NO_TERM_IN_FORCE: piece < 0,
    }
    if amount is not None and not claims.history:
        faulty[faults.NEGATIVE_AMOUNT] = amount < 0
    found |= {fault: ledger.leave_out(fault.label, flags) for fault, flags in faulty.items()}
    if amount is not None and claims.history:
        found |= {fault: ledger.note(fault.label, flags[mine]) for fault, flags in claims.history.faults.items()}
        ledger.leave_out("Stands at nothing: not yet valued or paid, closed at nil, or recovered", amount <= 0)
    elif amount is not None:
        if spec.missing_actual != "zero":
            fix = "If such claims have cost nothing, set missing_actual to zero; otherwise supply their estimates."
            missing, rows = np.isnan(amount) & ledger.kept, claims.row[mine]
            checks.refuse(missing, amount, column="amount", table=claims.table, rows=rows, fault="missing", fix=fix)
        ledger.leave_out("Nil claim", ~(amount > 0))
    found[faults.REPORTED_EARLY] = ledger.note(faults.REPORTED_EARLY.label, report < accident)
    return Covered(table, earned, mine[ledger.kept], piece[ledger.kept], ledger.close(), found)


def _first_of_id(ids: Integers, ties: tuple[Integers | Floats, ...]) -> Integers:
    """For each row, the first reported of those that share its id."""
    ordered = np.sort(ids)
    shared = np.flatnonzero(np.isin(ids, ordered[1:][ordered[1:] == ordered[:-1]]) & (ids != NO_KEY))
    shared = shared[np.lexsort((*(column[shared] for column in ties), ids[shared]))]
    first = np.arange(len(ids))
    first[shared] = shared[np.searchsorted(ids[shared], ids[shared])]
    return first
