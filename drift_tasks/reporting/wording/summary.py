"""The verdict in a committee's words: what was found, on what evidence, and what to do."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding
from drift_tasks.reporting.wording import blockers, findings, grounds, remedy, terms
from drift_tasks.reporting.wording import formats as fmt

FAILURE_ACTION = "Mend the cause and run it again. Until its report arrives, do not take the model to be healthy."

_FINDINGS_A_STEP = 5


def headline(result: Result) -> str:
    """One sentence to stand beside the verdict's name."""
    if result.blockers:
        if result.escalate:
            return f"The {terms.tested(result).rate} is far above expected: a data fault, or a real disaster."
        return blockers.headline(result.blockers)
    if not result.reasons:
        if grounds.is_weak(result):
            return "No drift was found, but these data are too few to rule out a large one."
        return "No material drift was found in the model’s performance."
    return findings.headline(_reasons(result)[0], result)


def action(result: Result) -> str:
    if result.blockers:
        return blockers.action(result.blockers)
    still_open = [earlier.period for earlier in result.open_actions if earlier.in_force == "REFIT"]
    reminder = f"The REFIT of {still_open[0]} is still open." if still_open else None
    if result.verdict == "REFIT":
        if still_open:
            return f"Refit the model, as called for since {still_open[0]}, or have the Model Committee override that."
        return "Refer the model to the Model Committee for a refit. A change of level alone would not mend it."
    if result.verdict == "RECALIBRATE":
        unapplied = [earlier.period for earlier in result.open_actions if earlier.in_force == "RECALIBRATE"]
        replaces = f"This replaces the factor of {unapplied[-1]}: do not apply both." if unapplied else None
        cautions = remedy.doubt(result), remedy.beyond_the_cap(result)
        return fmt.sentences(remedy.correction(result), *cautions, replaces, reminder)
    return fmt.sentences(
        "This period calls for no change." if result.open_actions else "Leave the model as it is.",
        reminder,
        "The model owner should review the watch list." if result.watch else None,
        "A retraining trigger calls for a review." if _review_is_due(result) else None,
    )


def governance(result: Result) -> str:
    if result.blockers:
        route = "Escalated like a REFIT" if result.escalate else "The model owner mends the data or waits for it"
        return f"{route}. This is not a clean bill of health."
    return {
        "OK": "No change, and no referral from this run.",
        "RECALIBRATE": "Existing change governance; no committee referral.",
        "REFIT": "Model Committee referral, with the brief of where the model is wrong.",
    }[result.verdict]


def evidence(result: Result) -> str:
    """The paragraph for the minutes."""
    if result.blockers:
        causes = [blockers.describe(blocker, result) for blocker in result.blockers]
        figures = f"The figures are for information only. {level(result)}" if result.ae else None
        return fmt.sentences(*causes, figures, "The PSI results need no outcomes, and still stand.")
    # The sentences on the level and on the Gini give these two findings in full.
    reasons = [found for found in _reasons(result) if found.kind not in ("level", "gini_drop") or found.periods > 1]
    others = [terms.segment(found.feature, found.segment) for found in reasons[1:] if found.kind == "segment"]
    quoted = reasons[:1] if others else reasons
    gini, ranking_first = ranking(result), result.step == "1"
    return fmt.sentences(
        *(findings.describe(found, result) for found in quoted),
        f"The same test also flags {fmt.listed(others, 2)}." if others else None,
        gini if ranking_first else None,
        None if _names_the_only_cause(reasons, result) else remedy.likely_cause(result),
        level(result),
        *(findings.describe(found, result) for found in result.watch if found.kind == "season"),
        None if ranking_first else gini,
        miscalibration(result),
    )


def watch_list(result: Result) -> list[str]:
    return [findings.watched(found, result) for found in result.watch]


def all_findings(result: Result) -> list[str]:
    """Of every step that said yes, and not only the first."""
    return [
        findings.describe(found, result)
        for question in result.questions
        for found in _causes_first(question.findings, result)[:_FINDINGS_A_STEP]
    ]


def failure_headline(model: str, period: str) -> str:
    return f"The monitoring run of {model} for {period} did not finish."


def weaknesses(result: Result) -> list[str]:
    return [findings.weakness(found, result) for found in result.standing]


def level(result: Result) -> str | None:
    ae, tested, outcome = result.ae, result.facts["monitor"].level, terms.given(result)
    if not (ae and tested):
        return None
    totals = f"{outcome.quantity(ae.actual)} against {outcome.figure(ae.expected)} expected"
    text = f"{fmt.capital(terms.window(result, 'monitor'))} had {totals}, an A/E of {fmt.fixed(ae.ratio)}"
    if result.complement:
        text += f"; for {terms.tested(result).noun}, the rarer outcome and the one tested, it is "
        text += fmt.fixed(tested.ratio)
    if tested.low is None or tested.high is None or tested.p is None:
        return f"{text}."
    return f"{text} (95% interval {fmt.span(tested.low, tested.high)}, {fmt.p_is(tested.p)})."


def ranking(result: Result) -> str | None:
    gini = result.gini
    if not gini:
        return None
    test = "" if gini.z is None or gini.p is None else f" (z = {fmt.fixed(gini.z, 2)}, {fmt.p_is(gini.p)})"
    of = f" of {terms.given(result).noun}" if result.complement else ""
    text = f"The Gini{of}, which measures how well risks are ranked, is {fmt.fixed(gini.monitor)} against "
    text += f"{fmt.fixed(gini.reference)} in {terms.window(result, 'reference')}{test}."
    adjusted = gini.adjusted
    if not adjusted:
        return f"{text} The predictions do not vary enough for the ranking to be tested."
    if adjusted.change >= 0:
        reading = "so there is no fall"
    elif any(found.kind == "gini_drop" for found in result.reasons):
        reading = "and the shortfall is significant and material"
    elif fmt.fixed(adjusted.benchmark) == fmt.fixed(gini.monitor_ranking.gini):
        reading = "which is much the same"
    else:
        clear = "is not enough for a refit" if adjusted.p < result.thresholds.alpha else "could be chance"
        reading = f"and the shortfall {clear}"
    benchmark = f"its benchmark is {fmt.fixed(adjusted.benchmark)}"
    if result.complement:
        now = fmt.fixed(gini.monitor_ranking.gini)
        benchmark = f"the {terms.tested_gini(result)} is {now} and {benchmark}"
    figures = f"z = {fmt.fixed(adjusted.z, 2)}, one-sided {fmt.p_is(adjusted.p)}"
    return f"{text} Allowing for the mix of business, {benchmark}, {reading} ({figures})."


def miscalibration(result: Result) -> str | None:
    murphy = result.murphy
    if not murphy:
        return None
    local = f"the local part (LMCB) is {fmt.significant(murphy.lmcb)}"
    if murphy.lmcb_p < result.thresholds.alpha:
        local += f", more than noise would give ({fmt.p_is(murphy.lmcb_p)}), and means a typical mispricing of "
        local += fmt.percent(murphy.mispricing)
        if any(found.kind == "local_misfit" for found in result.standing):
            local += f", a standing weakness that {terms.window(result, 'reference')} had too"
    else:
        local += f", which noise alone could give ({fmt.p_is(murphy.lmcb_p)})"
    overall = f"{fmt.significant(murphy.gmcb)} ({fmt.p_is(murphy.gmcb_p)})"
    return f"The miscalibration that one factor would remove (GMCB) is {overall}; {local}."


def _reasons(result: Result) -> list[Finding]:
    return _causes_first(result.reasons, result)


def _causes_first(found: list[Finding], result: Result) -> list[Finding]:
    """A likely cause comes before its knock-on effects, however large. Of two segments, one only mirrors the other."""
    causes = {(item.feature, item.cell.label) for item in result.brief if item.role == "cause" and item.cell}
    kept: list[Finding] = []
    for each in sorted(found, key=lambda each: (each.feature, each.segment) not in causes):
        has_a_mirror = each.feature is not None and len(result.segments.get(each.feature, ())) == 2
        if not (has_a_mirror and any(other.feature == each.feature for other in kept)):
            kept.append(each)
    return kept


def _names_the_only_cause(reasons: list[Finding], result: Result) -> bool:
    causes = [(item.feature, item.cell and item.cell.label) for item in result.brief if item.role == "cause"]
    return causes == [(found.feature, found.segment) for found in reasons if found.kind == "segment"]


def _review_is_due(result: Result) -> bool:
    return bool(result.triggers.too_old or result.triggers.shifted_important_features)
