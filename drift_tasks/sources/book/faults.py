"""The kinds of faulty row in policy and claim tables, what to do about each, and how many a run can bear."""

from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.window import Reconciliation

# Faults that bias A/E are refused above MATERIAL_SHARE of the rows, but only if there are more than this many: fewer
# move a small window's A/E by less than its sampling error. They still count against the user's tolerance.
_FEW_ROWS = 10

_ADVICE: dict[str, str] = {}
_BIASES: dict[str, bool] = {}  # whether the fault moves A/E, so that a high tolerance does not let it through


def _fault(label: str, advice: str, *, biases: bool = False) -> str:
    """Declares the reconciliation's lines that start with `label` to be faults."""
    _ADVICE[label], _BIASES[label] = advice, biases
    return label


NO_POLICY_ID = _fault("No policy id", "Give every term its policy id.")
NO_START = _fault("No start date", "Give every term its start date.")
NO_END = _fault(
    "No end date",
    "If a NULL end_date means that the term is still in force, select COALESCE(end_date, '9999-12-31') and filter on "
    "that too.",
)
BACKWARDS = _fault(
    "Ends before it starts",
    "If such a row records a cancellation, give it the term's own dates, with the day in cancel_date.",
)
DUPLICATE_TERM = _fault(
    "Duplicate term",
    "If they are copies, use SELECT DISTINCT. If they are like risks of one policy, such as two cars, give each risk "
    "its own policy id, in the claims too.",
)
CONCURRENT_TERMS = _fault(
    "Its policy has different terms in force at once",
    "If they are separate risks, such as a policy's cars, give each risk its own policy id, in the claims too. If they "
    "are versions of one term, start each on the day that it took effect, and keep only the last of a day.",
    biases=True,
)
UNCLEAR_CANCELLATION = _fault(
    "Its policy has a row that may be a cancellation",
    "Such a row lies inside another term, and has no length or no positive prediction. For a cancellation, give the "
    "row its term's end_date, and the day in cancel_date. Leave out rows that do not change the cover.",
    biases=True,
)

DUPLICATE_CLAIM = _fault(
    "Duplicate claim id",
    "If the rows are copies, use SELECT DISTINCT. If they are a claim's parts, add them up in the query.",
)
SEVERAL_AMOUNTS = _fault(
    "A further amount for the same claim",
    "Give each claim one row: add up its perils or payments, or keep the latest of its valuations.",
    biases=True,
)
REUSED_CLAIM_ID = _fault(
    "Has the id of a claim with another policy or accident date",
    "If they are different claims, make claim_id unique, as by joining the policy id to it. If they are versions of "
    "one claim, keep the latest.",
    biases=True,
)
UNDATED_CLAIM = _fault("No accident or report date", "Give every claim both dates.", biases=True)
ORPHAN = _fault(
    "Orphan: its policy has no cover in the period",
    "Both queries must select the same business, and give the policy id in the same form. A filter on end_date also "
    "drops the terms whose end_date is NULL.",
)
NO_TERM_IN_FORCE = _fault(
    "No term in force on the accident date",
    "The terms must cover every day on which their policy could claim. Check for missing renewals and reinstatements, "
    "for terms of no length, and for a filter that drops the terms whose end_date is NULL.",
    biases=True,
)
NEGATIVE_AMOUNT = _fault("Negative amount", "Net each recovery against its claim.")
REPORTED_EARLY = _fault("Reported before its accident", "Check that the two dates are not swapped.")
MOVEMENT_TWICE = _fault(
    "Has one movement twice on a day",
    "If both are real, add them up in the query. Otherwise look for a join that repeats rows.",
    biases=True,
)
TWO_VALUATIONS = _fault(
    "Has two valuations on a day", "Keep the last in the query, and add up a claim's parts.", biases=True
)
BEFORE_THE_AMOUNTS = _fault(
    "Has no amount, and was reported before their history starts",
    "Load the history of the amounts from the first claim of the reference.",
)
AFTER_THE_AMOUNTS = _fault(
    "Reported after the last amounts were booked", "Load the later amounts, or let development be estimated."
)


def check_tolerance(lines: Reconciliation, tolerance: float, period: Span, cause: str | None) -> None:
    """Refuses a window with too many faulty rows. If `cause` is given, the error quotes it as the fix."""
    received = lines.received.rows
    faults = {line: kind for line in (*lines.left_out, *lines.noted) for kind in _ADVICE if line.label.startswith(kind)}
    limit = f"the tolerance is {100 * tolerance:g}%"
    if sum(line.rows for line in faults) <= tolerance * received:
        faults = {line: kind for line, kind in faults.items() if _BIASES[kind]}
        limit = f"over {MATERIAL_SHARE:.0%} of these would bias A/E, whatever the tolerance"
        if sum(line.rows for line in faults) <= max(MATERIAL_SHARE * received, _FEW_ROWS):
            return
    faulty, commonest = sum(line.rows for line in faults), max(faults, key=lambda line: line.rows)
    kinds = "; ".join(f"{line.label.lower()}: {line.rows:,}" for line in faults)
    raise InputError(
        f"{faulty:,} of the {received:,} {lines.table.lower()} of {period} are faulty ({kinds}). "
        f"That is {faulty / received:.1%}, and {limit}. {cause or _ADVICE[faults[commonest]]}"
    )
