"""The text of the report's first page: the headline, what is wrong, and how much it matters."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Kind
from drift_tasks.reporting.wording import assumptions, blockers, events, findings, gain, level, terms, watch
from drift_tasks.reporting.wording import formats as fmt

_BLOCKERS_TOLD = 3
_CHANGES_NAMED = 2


def paragraphs(result: Result) -> dict[str, str]:
    """Page one's paragraphs, by heading. A heading with nothing to say is left out."""
    if result.blockers:
        told = {"Why there is no verdict": _blocked(result), "How much it matters": _unknown(result)}
    elif result.verdict == "OK":
        told = {"What was found": _nothing_wrong(result), "How sure that is": assumptions.power(result) or ""}
    else:
        told = {"What is wrong": _wrong(result), "How much it matters": _stake(result)}
    return {heading: text for heading, text in told.items() if text}


def _blocked(result: Result) -> str:
    causes, more = blockers.root_causes(result.blockers), None
    if len(causes) > _BLOCKERS_TOLD:
        more = f"The next page gives {len(causes) - _BLOCKERS_TOLD} more."
    return fmt.sentences(*(blockers.describe(each, result) for each in causes[:_BLOCKERS_TOLD]), more)


def _unknown(result: Result) -> str:
    if result.escalate:
        return fmt.sentences(_totals(result), "If the data are right, the model is out by that much.")
    shifted = [terms.names(result).feature(name) for name, drift in result.features.items() if drift.band != "stable"]
    mix = fmt.listed(shifted) or "the predictions"
    shift = f"The mix of {mix} has shifted." if terms.has_reference(result) and result.drift_kinds.covariate else None
    return fmt.sentences(
        "Whether the model is right, and what any error costs, is not known for this period.",
        gain.outlook(result) or shift,
    )


def _nothing_wrong(result: Result) -> str:
    parts = {"1": "the ranking of risks", "2a": f"the {terms.band(result)}s", "2b": "the rating factors"}
    steady = [parts[each.step] for each in result.questions if each.step in parts and each.answer is False]
    shapes_hold = f"No drift that calls for a refit was found in {fmt.listed(steady, joined='or')}." if steady else None
    return fmt.sentences(
        _totals(result), _why_the_level_stands(result), level.as_charged(result), gain.loss_ratio(result), shapes_hold
    )


def _why_the_level_stands(result: Result) -> str | None:
    ae, watched = result.monitor.level, {each.kind: each for each in result.watch}
    if level.is_pending(result):
        return "The recorded factor is not yet in these figures, and no other is needed."
    if Kind.SEASON in watched:
        return "That looks seasonal."
    if ae and ae.low and ae.high and ae.low <= 1 <= ae.high:
        return "That is within what chance explains."
    return watch.why_not_called(watched[Kind.LEVEL]) if Kind.LEVEL in watched else "That calls for no recalibration."


def _wrong(result: Result) -> str:
    lead = findings.lead(result)
    if not lead:
        return ""
    if lead.kind == Kind.REFIT_PAYS:
        return _old_misfit(result)
    course = level.trend(result) if lead.kind == Kind.LEVEL else None
    told = fmt.sentences(findings.describe(lead, result, with_p=False), course)
    if result.verdict == "RECALIBRATE":
        level_only = "This period shows no fault that one factor for the whole book would leave"
        is_accepted = any(each.verdict == "REFIT" and each.accepts_the_error for each in result.advice.decisions)
        level_only += ", beyond the misfit that the committee has accepted." if is_accepted else "."
        return fmt.sentences(told, level_only if terms.has_reference(result) else None)
    others = [item.finding for item in findings.causes(result) if item.finding and item.finding.subject != lead.subject]
    named = fmt.listed([findings.subject(each, result) for each in others], 2)
    if lead.kind.step == "1":
        return fmt.sentences(told, findings.likely_cause(result))
    ranking = "The model also ranks risks less well than it did." if result.step == "1" else None
    return fmt.sentences(told, f"Also at fault: {named}." if others else None, ranking)


def _old_misfit(result: Result) -> str:
    named = terms.names(result)
    changes = [
        f"{named.segment(each.feature, each.label)} needs {fmt.percent(abs(each.indicated - 1))} "
        + ("more" if (each.indicated > 1) != result.complement else "less")
        for each in gain.clear_changes(result)[:_CHANGES_NAMED]
    ]
    return fmt.sentences(
        "The model’s relativities are far enough off for a refit to pay.",
        f"Against what the model predicts, {fmt.listed(changes)}." if changes else None,
        gain.how_old(result),
    )


def _stake(result: Result) -> str:
    """How large the error is in claims. The table of gains, which follows it, gives the money."""
    lead, outcome = findings.lead(result), terms.tested(result)
    said: list[str | None] = []
    if lead and lead.share is not None:
        said.append(f"That business is {fmt.percent(lead.share)} of the expected {outcome.total}.")
    elif lead and lead.kind == Kind.LEVEL and lead.periods > 1 and lead.excess:
        said.append(f"Over those periods, that is {outcome.gap(lead.excess)} than expected.")
    return fmt.sentences(*said, _totals(result), level.as_charged(result), gain.loss_ratio(result))


def _totals(result: Result) -> str | None:
    ae, outcome = result.monitor.level, terms.tested(result)
    if not ae:
        return None
    had = f"{outcome.quantity(ae.actual)} in {terms.window(result, 'monitor')}{events.apart(result)}"
    due = f"{outcome.figure(ae.expected)} expected{' by now' if assumptions.is_developed(result) else ''}"
    way = "more" if ae.ratio > 1 else "fewer" if outcome.currency is None else "less"
    return f"The whole book had {had} against {due}: {fmt.percent(abs(ae.ratio - 1))} {way}."


def headline(result: Result) -> str:
    if result.blockers:
        if result.escalate:
            return f"The {terms.tested(result).rate} is far above expected: a data fault, or a real disaster."
        return blockers.headline(result.blockers)
    if lead := findings.lead(result):
        return findings.headline(lead, result)
    if result.advice.refit:
        return "No new drift was found."
    if level.is_pending(result):
        return "No drift was found beyond what the recorded factor will correct."
    if any(finding.is_accepted for finding in result.watch):
        return "No drift was found beyond the error that the committee has accepted."
    if result.is_weak_evidence:
        return "No drift was found, but these data are too few to rule out a large one."
    if not terms.has_reference(result):
        return "The level is sound. There is nothing yet to compare the rest with."
    return "No material drift was found in the model’s performance."


def brief(result: Result) -> str:
    """Opens the brief for a refit. It is empty if there are likely causes, since those have their own headings."""
    if findings.causes(result):
        return ""
    if result.step == "2c":
        return "The call rests on how far off the model is, however long it has been so, and not on a recent move."
    return "No band or segment has moved clearly enough to be the likely cause, which may be a factor not monitored."
