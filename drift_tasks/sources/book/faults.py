"""The kinds of faulty row in policy and claim tables, what to do about each, and how many a run can bear."""

from dataclasses import dataclass

from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.window import Reconciliation

# Faults that bias A/E are refused above MATERIAL_SHARE of the rows, but only if there are more than this many: fewer
# move a small window's A/E by less than its sampling error. They still count against the user's tolerance.
_FEW_ROWS = 10


@dataclass(frozen=True)
class RowFault:
    label: str  # its line in the reconciliation
    advice: str
    biases: bool = False  # it moves A/E, so a high tolerance does not let it through


Faults = dict[RowFault, int]  # the number of rows of each kind

NO_POLICY_ID = RowFault("No policy id", "Give every term its policy id.")
NO_START = RowFault("No start date", "Give every term its start date.")
NO_END = RowFault(
    "No end date",
    "If a NULL end_date means that the term is still in force, select COALESCE(end_date, '9999-12-31') and filter on "
    "that too.",
)
BACKWARDS = RowFault(
    "Ends before it starts",
    "If such a row records a cancellation, give it the term's own dates, with the day in cancel_date.",
)
DUPLICATE_TERM = RowFault(
    "Duplicate term",
    "If they are copies, use SELECT DISTINCT. If they are like risks of one policy, such as two cars, give each risk "
    "its own policy id, in the claims too.",
)
CONCURRENT_TERMS = RowFault(
    "Its policy has different terms in force at once",
    "If they are separate risks, such as a policy's cars, give each risk its own policy id, in the claims too. If they "
    "are versions of one term, start each on the day that it took effect, and keep only the last of a day.",
    biases=True,
)
UNCLEAR_CANCELLATION = RowFault(
    "Its policy has a row that may be a cancellation",
    "Such a row lies inside another term, and has no length or no positive prediction. For a cancellation, give the "
    "row its term's end_date, and the day in cancel_date. Leave out rows that do not change the cover.",
    biases=True,
)

DUPLICATE_CLAIM = RowFault(
    "Duplicate claim id",
    "If the rows are copies, use SELECT DISTINCT. If they are a claim's parts, add them up in the query.",
)
SEVERAL_AMOUNTS = RowFault(
    "A further amount for the same claim",
    "Give each claim one row: add up its perils or payments, or keep the latest of its valuations.",
    biases=True,
)
REUSED_CLAIM_ID = RowFault(
    "Has the id of a claim with another policy or accident date",
    "If they are different claims, make claim_id unique, as by joining the policy id to it. If they are versions of "
    "one claim, keep the latest.",
    biases=True,
)
UNDATED_CLAIM = RowFault("No accident or report date", "Give every claim both dates.", biases=True)
ORPHAN = RowFault(
    "Orphan: its policy has no cover in the period",
    "Both queries must select the same business, and give the policy id in the same form. A filter on end_date also "
    "drops the terms whose end_date is NULL.",
)
NO_TERM_IN_FORCE = RowFault(
    "No term in force on the accident date",
    "The terms must cover every day on which their policy could claim. Check for missing renewals and reinstatements, "
    "for terms of no length, and for a filter that drops the terms whose end_date is NULL.",
    biases=True,
)
NEGATIVE_AMOUNT = RowFault("Negative amount", "Net each recovery against its claim.")
REPORTED_EARLY = RowFault("Reported before its accident", "Check that the two dates are not swapped.")


def check_tolerance(lines: Reconciliation, faults: Faults, tolerance: float, period: Span, cause: str | None) -> None:
    """Refuses a window with too many faulty rows. If `cause` is given, the error quotes it as the fix."""
    received = lines.received.rows
    counted = {fault: rows for fault, rows in faults.items() if rows}
    limit = f"the tolerance is {100 * tolerance:g}%"
    if sum(counted.values()) <= tolerance * received:
        counted = {fault: rows for fault, rows in counted.items() if fault.biases}
        limit = f"over {MATERIAL_SHARE:.0%} of these would bias A/E, whatever the tolerance"
        if sum(counted.values()) <= max(MATERIAL_SHARE * received, _FEW_ROWS):
            return
    faulty = sum(counted.values())
    kinds = "; ".join(f"{fault.label.lower()}: {rows:,}" for fault, rows in counted.items())
    commonest = max(counted, key=counted.__getitem__)
    raise InputError(
        f"{faulty:,} of the {received:,} {lines.table.lower()} of {period} are faulty ({kinds}). "
        f"That is {faulty / received:.1%}, and {limit}. {cause or commonest.advice}"
    )
