"""Why there is no verdict, such as a fault in a load or a run that failed, and what to do about it."""

from math import floor

from drift_tasks.assessment.result import Result
from drift_tasks.decision.blockers import Blocker
from drift_tasks.decision.load_faults import GROUP_OF, FaultKind, LoadFault
from drift_tasks.development.facts import YOUNG_MONTHS
from drift_tasks.reporting.wording import events, terms
from drift_tasks.reporting.wording import formats as fmt

_HEADLINES = {
    "not_after_reference": "The period does not come after its reference, so it was not judged.",
    "event": "A declared event covers a whole period, so the model was not judged.",
    "unlabelled": "There are no outcomes to judge the model on.",
    "unknown_amounts": "Claim amounts may still be changing, so the model was not judged.",
    "immature": "Too little of the claims is known yet to judge the model.",
    "short_history": "The claims history is too short to judge the model.",
    "uncertain_pattern": "It is too uncertain how much is still to come, so the model was not judged.",
    "hole": "Part of the data is missing, so the model was not judged.",
    "repeats": "Part of the data was loaded more than once, so the model was not judged.",
    "scores": "The scores have changed while the book has not, so the model was not judged.",
    "flat_predictions": "Many predictions have collapsed to one value, so the model was not judged.",
    "thin": "There are too few outcomes to judge the model.",
    "implausible": "The data look wrong, so the model was not judged.",
}
FAILURE_ACTION = "Fix the cause and run it again. Until its report arrives, do not take the model to be healthy."
_WAITS = ("immature", "short_history", "uncertain_pattern")
_FIXES = {
    "not_after_reference": "Choose a period that comes after the reference.",
    "event": "Wait for the next period. If the event covers only some days, give columns.date the true day.",
    "unlabelled": "Load the outcomes, or wait for them, and run again.",
    "unknown_amounts": "Do one of three things: give the history of the claim amounts (source.amounts); give a pattern "
    "or triangle of amounts (development); or declare that they are settled (development.amounts, or development: "
    "mature).",
    "thin": "Use longer periods, which hold more outcomes, and run again.",
    "implausible": "Check that the outcomes are complete, and the exposure and predictions in the right units.",
}
_TASKS = {
    "not_after_reference": "choose another period",
    "event": "choose another period",
    "unlabelled": "supply the outcomes",
    "unknown_amounts": "say how the amounts develop",
    "scores": "check the scores",
    "flat_predictions": "check the scores",
    "thin": "use longer periods",
    "implausible": "check the data",
} | dict.fromkeys(_WAITS, "wait for the claims")

_REJOIN = "Check the joins of the query, and run again."
# A fault in a load has the fix of its group, unless its kind has one of its own.
_LOAD_FIXES = {
    "hole": "Load what is missing, and run again.",
    "repeats": "Remove the copies, and run again.",
    "scores": "Check that the scoring ran with one model for both windows, and did not fall back on a default.",
    "outcomes_thinned": "Load what is missing, or allow for development if it is not yet reported, and run again.",
    "exposure_missing": "Give those rows their exposure, with its decimals, and run again.",
    "load_stopped": "Bring the load of claims up to date, and run again.",
    "risks_missing": "Give each risk its own policy id, in the claims too, or end each row where the next replaces it.",
    "nil_rows_missing": _REJOIN,
    "outcomes_multiplied": _REJOIN,
    "rows_repeated": _REJOIN,
}
_IF_REAL = "If the data are right, say why under known_gaps in the model’s settings."


def headline(blockers: list[Blocker]) -> str:
    return _HEADLINES[root_causes(blockers)[0].cause]


def action(result: Result) -> str:
    if result.escalate:
        return f"{fmt.capital(duty(result))}."
    if_real = _IF_REAL if any(blocker.fault for blocker in result.blockers) else None
    return fmt.sentences(*dict.fromkeys(map(_fix, _to_fix(result.blockers))), if_real)


def duty(result: Result) -> str:
    """Who is to do what, in a clause."""
    owner = "the model owner" + (f" ({fmt.name(result.model.owner, 40)})" if result.model.owner else "")
    if result.escalate:
        return f"{owner} is to check the data today, and tell the Model Committee whether they are right"
    tasks = dict.fromkeys(_TASKS.get(blocker.cause, "fix the data") for blocker in _to_fix(result.blockers))
    return f"{owner} is to {fmt.listed([*tasks, 'run again'], len(tasks) + 1)}"


def describe(blocker: Blocker, result: Result) -> str:
    where = terms.window(result, blocker.window)
    where += " (the reference)" if blocker.window == "reference" and result.windows["reference"].period else ""
    value, limit = blocker.value or 0.0, blocker.limit or 0.0
    amounts = result.model.traits.has_amounts
    match blocker.cause:
        case "not_after_reference":
            reference = terms.window(result, "reference")
            return (
                f"The period {where} does not come after its reference, {reference}, so it cannot show drift from it."
            )
        case "event":
            declared = events.filling(result, blocker.window)
            return f"Nearly all of {where} is declared to be no guide to the future: {declared}."
        case "unlabelled":
            return f"There is no known outcome for {where}."
        case "unknown_amounts":
            return (
                f"The claims of {where} are under {YOUNG_MONTHS} months old, and nothing shows how far their "
                "reserves or payments have still to move."
            )
        case "immature":
            share = f"{floor(100 * value)}%"  # rounded down, so that it never reads as the limit itself
            known = f"the claims cost for {where} is known" if amounts else f"claims for {where} are reported"
            return f"Only about {share} of {known} so far; the tests need {fmt.setting(limit)}."
        case "short_history":
            late = "how much of the cost is" if amounts else "how many late claims are"
            return f"The claims history is too short to show {late} still to come for {where}."
        case "uncertain_pattern":
            error = f"has a relative standard error of {fmt.percent(value)}"
            known = "the claims cost that is known" if amounts else "claims reported"
            return f"The share of {known} for {where} {error}; the tests need {fmt.setting(limit)} or less."
        case "hole" | "repeats" | "scores" | "flat_predictions":
            return describe_fault(_fault(blocker), where, result)
        case "thin":
            have = f"{fmt.capital(where)} had {fmt.count(value)} {terms.counted(result)}"
            return f"{have}; the tests need at least {fmt.count(limit)}."
        case "implausible":
            limits = result.thresholds
            return (
                f"The {terms.tested_ae(result)} in {where} is {fmt.fixed(value)}, outside the plausible range of "
                f"{limits.min_ae:g} to {limits.max_ae:g}."
            )


def _fix(blocker: Blocker) -> str:
    """What the model owner should do about a blocker."""
    if blocker.cause in _WAITS:
        wait = f"on or after {fmt.day(blocker.look_again)}" if blocker.look_again else "later"
        return f"Wait for the claims to develop, and run again {wait}."
    if blocker.cause == "event" and blocker.window == "reference":
        return "Choose a reference that the event does not cover."
    kind = _fault(blocker).kind
    return _FIXES.get(blocker.cause) or _LOAD_FIXES.get(kind) or _LOAD_FIXES[GROUP_OF[kind]]


def _fault(blocker: Blocker) -> LoadFault:
    """The blocker's load fault. The first release stored none for flat predictions, so one is rebuilt for those."""
    return blocker.fault or LoadFault(kind="flat_predictions", size=blocker.value or 0.0, usual=blocker.limit)


def root_causes(blockers: list[Blocker]) -> list[Blocker]:
    """Drops each blocker that another in the same window explains, as immature claims explain an implausible A/E."""
    found = {(blocker.window, blocker.cause) for blocker in blockers}
    explained_by = {
        "thin": ("immature", "implausible", "hole"),
        "implausible": ("immature", "uncertain_pattern", "unknown_amounts", "hole", "repeats"),
    }
    return [
        blocker
        for blocker in blockers
        if not any((blocker.window, cause) in found for cause in explained_by.get(blocker.cause, ()))
    ]


def _to_fix(blockers: list[Blocker]) -> list[Blocker]:
    """The blockers to act on. Of those that only need claims to develop, the one with the latest date is kept."""
    waits = [blocker for blocker in blockers if blocker.cause in _WAITS]
    others = [blocker for blocker in root_causes(blockers) if blocker not in waits]
    return others + sorted(waits, key=lambda blocker: str(blocker.look_again or ""))[-1:]


def failure_headline(model: str, period: str) -> str:
    return f"The monitoring run of {model} for {period} did not finish."


def declared_real(result: Result) -> list[str]:
    """A note on each apparent fault in the data that the owner has declared to be genuine, with the owner's reason."""
    notes = [
        f"{describe_fault(fault, terms.window(result, role), result)} "
        f"The owner declares the data to be right: “{fmt.name(fault.reason or '', 300)}”"
        for role, window in result.windows.items()
        for fault in window.known_gaps
    ]
    return list(dict.fromkeys(notes))


def describe_fault(fault: LoadFault, window: str, result: Result) -> str:
    reference, outcomes = terms.window(result, "reference"), terms.given(result).noun
    if result.model.traits.is_binary and result.complement:
        outcomes = "outcomes of one kind"
    size, usual, days = fmt.percent(fault.size), fmt.percent(fault.usual or 0), _days(fault)
    segment = f" in {terms.names(result).segment(fault.feature, fault.segment, in_prose=True)}" if fault.feature else ""
    dated, share = f" dated {days}" if days else "", f"about {size} of the {outcomes} of {window}"
    lost, exposure = f"{share} seem to be missing", f"about {size} of the exposure of {window}"
    beyond = f", beyond the book’s usual {usual}" if fault.usual else ""
    sentences: dict[FaultKind, str] = {
        "outcomes_missing": f"There are next to no {outcomes}{segment}{dated}: {lost}.",
        "outcomes_thinned": f"There are far fewer {outcomes}{dated} than in other months: {lost}.",
        "exposure_missing": f"{fmt.capital(share)} are on rows with no exposure, which cannot be tested.",
        "reports_missing": f"Next to no {outcomes}{segment} were reported {days}, and no backlog followed: {lost}.",
        "reports_thinned": f"Too few {outcomes} were reported {days}, even of earlier accidents, with no backlog "
        f"after: {lost}.",
        "load_stopped": f"Next to no {outcomes} have been loaded for the reports {days}: {lost}.",
        "history_missing": f"The claims history lacks the reports {days}, which moves the share reported for "
        f"{window} by {size}.",
        "rows_missing": f"There are next to no rows dated {days}, which is {size} of {window}.",
        "renewals_missing": f"Terms ran out {days}, but next to none began: {exposure} is missing.",
        "risks_missing": "Rows that begin in mid-term seem to add a risk, such as a second car, and not to replace "
        f"one: {exposure} is missing.",
        "nil_rows_missing": f"Next to no rows{segment}{dated} are free of {outcomes}: "
        f"{share} have no exposure to match.",
        "amounts_missing": f"Next to no real amounts were booked {days}: "
        f"about {size} of those of {window} seem to be missing.",
        "outcomes_multiplied": f"Rows{segment}{dated} have several {outcomes} or none, but hardly ever one: "
        f"{share} are copies.",
        "amounts_repeated": f"Nearly every movement booked {days} has a double: "
        f"about {size} of those of {window} are copies.",
        "terms_repeated": f"The terms that began {days} all come in pairs: {exposure} is copied.",
        "rows_repeated": f"In {window}, rows repeat one another too often for chance: about {size} are copies.",
        "claims_repeated": f"About {size} of the claims of {window} repeat the policy and accident date of "
        f"another{beyond}. They were reported {days}.",
        "flat_predictions": f"In {window}, {size} of the book has one and the same prediction, "
        f"against {usual} in {reference}.",
        "spread_changed": f"Among like risks, predictions differ by about {size} in {window}, "
        f"against {usual} in {reference}.",
        "relativities_changed": f"Like risks are scored differently in {window} than in {reference}: "
        f"typically by {size}, beyond any change of level.",
    }
    return sentences[fault.kind]


def _days(fault: LoadFault) -> str:
    if not (fault.first and fault.last):
        return ""
    if fault.first == fault.last:
        return f"on {fmt.day(fault.first)}"
    return f"from {fmt.day(fault.first)} to {fmt.day(fault.last)}"
