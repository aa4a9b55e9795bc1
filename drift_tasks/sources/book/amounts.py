"""Reads the history of claim amounts, and values each claim by it."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import day_number, to_date
from drift_tasks.development.history import Valuations, booking_days, net_repeats
from drift_tasks.errors import InputError, Part, Setting
from drift_tasks.sources import checks
from drift_tasks.sources.book.claims import AmountHistory, Claims
from drift_tasks.sources.book.faults import RowFault
from drift_tasks.sources.table import Need, Table
from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.stats.arrays import Flags, Floats, Integers

_MOVEMENTS = ("movement_date", "movement")
_VALUATIONS = ("valuation_date", "amount")
_NEARLY_ALL = 0.9  # of the claims
_FIRST_ROW_DAYS = 31  # a new book may pay nothing in its first month

AMOUNT_NEEDS = [
    Need("claim_id", "key"),
    *(Need(day, "day", optional=True) for day, _ in (_MOVEMENTS, _VALUATIONS)),
    *(Need(amount, "numeric", optional=True) for _, amount in (_MOVEMENTS, _VALUATIONS)),
]


def amount_columns(table: Table) -> tuple[str, str]:
    """The columns' names say whether the rows are movements or valuations, so that nothing is guessed."""
    found = [pair for pair in (_MOVEMENTS, _VALUATIONS) if table.has(pair[0], "day") and table.has(pair[1], "numeric")]
    if len(found) != 1:
        raise InputError(
            f"Beside claim_id, {table.name} must have one pair of columns: movement_date and movement, for each change "
            "in a claim's amount; or valuation_date and amount, for what it stood at on that day."
        )
    return found[0]


def valued_claims(claims: Claims, table: Table, known_to: date, spec: ModelSpec) -> tuple[Claims, date]:
    """The claims with their amounts, and the day that those are as at: the last booking day up to `known_to`."""
    columns = amount_columns(table)
    claim, day, amount = _read_rows(claims, table, columns, known_to, spec)
    booked = booking_days(day)
    valued = int(booked[-1])
    known = day <= valued
    claim, day, amount = claim[known], day[known], amount[known]

    are_movements = columns == _MOVEMENTS
    if are_movements and _are_balances(Valuations.of(claim, day, amount), valued):
        raise InputError(
            f"Most movements in {table.name} repeat their claim's last, and nearly every claim has one on "
            f"{to_date(valued)}, so they are balances. Name the columns valuation_date and amount."
        )
    valuations = (Valuations.from_movements if are_movements else Valuations.of)(claim, day, amount)
    # A first reserve is often dated by its accident or its accounting month, but nobody knew of it before the report.
    known_from = claims.known_from[valuations.claim]
    valuations = replace(valuations, day=np.maximum(valuations.day, known_from)).up_to(valued)
    if not (day > claims.known_from[claim]).any():
        raise InputError(
            f"No row of {table.name} is dated after its claim was reported, so it is no history of the amounts. "
            f"{columns[0]} must be the day on which each {'movement' if are_movements else 'valuation'} was booked."
        )

    def having(rows: Flags | slice) -> Flags:
        return np.bincount(claim[rows], minlength=len(claims.row)) > 0

    rows = pd.DataFrame({"claim": claim, "day": day, "amount": amount})
    if are_movements:
        fault = RowFault(
            "Has one movement twice on a day",
            "If both are real, add them up in the query. Otherwise look for a join that repeats rows.",
            biases=True,
        )
        same_day = net_repeats(amount, claim, day)
        faulty = pd.Series((same_day > 1) & (net_repeats(amount, claim) > 1))  # a double may be reversed later
    else:
        fault = RowFault(
            "Has two valuations on a day", "Keep the last in the query, and add up a claim's parts.", biases=True
        )
        faulty = rows.duplicated(["claim", "day"]) & ~rows.duplicated()
    # Paid amounts may well have no row yet, but a history that starts after a claim's report may have lost its rows.
    before_the_history = claims.report < booked[0] - np.diff(booked[:2]).sum() - _FIRST_ROW_DAYS
    faults = {
        fault: having(faulty.to_numpy()),
        RowFault(
            f"Has no amount, and was reported before their history starts on {to_date(booked[0])}",
            "Load the history of the amounts from the first claim of the reference.",
        ): before_the_history & ~having(slice(None)),
    }
    if spec.development == "mature":  # then nothing allows for these
        late = f"Reported after the last amounts were booked, on {to_date(valued)}"
        faults[RowFault(late, "Load the later amounts, or let development be estimated.")] = claims.report > valued
    history = AmountHistory(valuations, booked, faults, are_movements)
    return replace(claims, amount=valuations.at(valued, len(claims.row)), history=history), to_date(valued)


def _are_balances(rows: Valuations, last_booked: int) -> bool:
    """A settled claim's balance is repeated at every valuation. Equal instalments repeat too, but they end."""
    is_later = (np.diff(rows.claim) == 0) & (np.diff(rows.day) > 0)
    repeats = np.count_nonzero(is_later & (np.diff(rows.amount) == 0) & (rows.amount[1:] > 0))
    ever, at_last = (len(np.unique(claims)) for claims in (rows.claim, rows.claim[rows.day == last_booked]))
    return bool(repeats > max(is_later.sum() / 2, ever) and at_last > _NEARLY_ALL * ever)


def _read_rows(
    claims: Claims, table: Table, columns: tuple[str, str], known_to: date, spec: ModelSpec
) -> tuple[Integers, Integers, Floats]:
    """Each row's claim, day and amount. Those of later days and of other claims leave no trace."""
    ids = claims.table.read("claim_id", "key", claims.row)
    named = np.flatnonzero(~claims.repeated & (ids != NO_KEY))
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
            f"No row of {table.name} dated by {known_to} belongs to a claim of {claims.table.name}. "
            "Check that the amounts are loaded, and that both give claim_id in the same form."
        )
    return claim[dated], day[dated], np.nan_to_num(amount[dated])
