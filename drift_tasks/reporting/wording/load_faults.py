"""Faults in a load: where each lies, how large it is, and what to do."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.load_faults import FaultKind, LoadFault
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import names, terms

_RELOAD = "Load what is missing, and run again."
_REJOIN = "Check the joins of the query, and run again."
_REMOVE = "Remove the copies, and run again."
_RESCORE = "Check that the scoring ran with one model for both windows, and did not fall back on a default."
FIXES: dict[FaultKind, str] = {
    "outcomes_missing": _RELOAD,
    "outcomes_thinned": "Load what is missing, or allow for development if it is not yet reported, and run again.",
    "exposure_missing": "Give those rows their exposure, with its decimals, and run again.",
    "reports_missing": _RELOAD,
    "reports_thinned": _RELOAD,
    "load_stopped": "Bring the load of claims up to date, and run again.",
    "history_missing": _RELOAD,
    "rows_missing": _RELOAD,
    "renewals_missing": _RELOAD,
    "risks_missing": "Give each risk its own policy id, in the claims too, or end each row where the next replaces it.",
    "nil_rows_missing": _REJOIN,
    "amounts_missing": _RELOAD,
    "outcomes_multiplied": _REJOIN,
    "amounts_repeated": _REMOVE,
    "terms_repeated": _REMOVE,
    "rows_repeated": _REJOIN,
    "claims_repeated": _REMOVE,
    "flat_predictions": _RESCORE,
    "spread_changed": _RESCORE,
    "relativities_changed": _RESCORE,
}
IF_REAL = "If the data are right, say why under known_gaps in the model’s settings."


def declared_real(result: Result) -> list[str]:
    """Each fault that the owner has declared to be real, and why."""
    notes = [
        f"{describe(fault, terms.window(result, role), result)} "
        f"The owner declares the data to be right: “{fmt.name(fault.reason or '', 300)}”"
        for role, window in result.windows.items()
        for fault in window.known_gaps
    ]
    return list(dict.fromkeys(notes))


def describe(fault: LoadFault, window: str, result: Result) -> str:
    reference, outcomes = terms.window(result, "reference"), terms.given(result).noun
    if result.model.traits.is_binary and result.complement:
        outcomes = "outcomes of one kind"
    size, usual, days = fmt.percent(fault.size), fmt.percent(fault.usual or 0), _days(fault)
    segment = f" in {names.of(result).segment(fault.feature, fault.segment, in_prose=True)}" if fault.feature else ""
    lost = f"about {size} of the {outcomes} of {window} seem to be missing"
    dated = f" dated {days}" if days else ""
    match fault.kind:
        case "outcomes_missing":
            return f"There are next to no {outcomes}{segment}{dated}: {lost}."
        case "outcomes_thinned":
            return f"There are far fewer {outcomes}{dated} than in other months: {lost}."
        case "exposure_missing":
            return f"About {size} of the {outcomes} of {window} are on rows with no exposure, which cannot be tested."
        case "reports_missing":
            return f"Next to no {outcomes}{segment} were reported {days}, and no backlog followed: {lost}."
        case "reports_thinned":
            return f"Too few {outcomes} were reported {days}, even of earlier accidents, with no backlog after: {lost}."
        case "load_stopped":
            return f"Next to no {outcomes} have been loaded for the reports {days}: {lost}."
        case "history_missing":
            return (
                f"The claims history lacks the reports {days}, which moves the share reported for {window} by {size}."
            )
        case "rows_missing":
            return f"There are next to no rows dated {days}, which is {size} of {window}."
        case "renewals_missing":
            return f"Terms ran out {days}, but next to none began: about {size} of the exposure of {window} is missing."
        case "risks_missing":
            return (
                "Rows that begin in mid-term seem to add a risk, such as a second car, and not to replace one: "
                f"about {size} of the exposure of {window} is missing."
            )
        case "nil_rows_missing":
            return (
                f"Next to no rows{segment}{dated} are free of {outcomes}: "
                f"about {size} of the {outcomes} of {window} have no exposure to match."
            )
        case "amounts_missing":
            return f"Next to no real amounts were booked {days}: about {size} of those of {window} seem to be missing."
        case "outcomes_multiplied":
            return (
                f"Rows{segment}{dated} have several {outcomes} or none, but hardly ever one: "
                f"about {size} of the {outcomes} of {window} are copies."
            )
        case "amounts_repeated":
            return f"Nearly every movement booked {days} has a double: about {size} of those of {window} are copies."
        case "terms_repeated":
            return f"The terms that began {days} all come in pairs: about {size} of the exposure of {window} is copied."
        case "rows_repeated":
            return f"In {window}, rows repeat one another too often for chance: about {size} are copies."
        case "claims_repeated":
            beyond = f", beyond the book’s usual {usual}" if fault.usual else ""
            return (
                f"About {size} of the claims of {window} repeat the policy and accident date of another{beyond}. "
                f"They were reported {days}."
            )
        case "flat_predictions":
            return f"In {window}, {size} of the book has one and the same prediction, against {usual} in {reference}."
        case "spread_changed":
            return f"Among like risks, predictions differ by about {size} in {window}, against {usual} in {reference}."
        case "relativities_changed":
            return (
                f"Like risks are scored differently in {window} than in {reference}: "
                f"typically by {size}, beyond any change of level."
            )


def _days(fault: LoadFault) -> str:
    if not (fault.first and fault.last):
        return ""
    if fault.first == fault.last:
        return f"on {fmt.day(fault.first)}"
    return f"from {fmt.day(fault.first)} to {fmt.day(fault.last)}"
