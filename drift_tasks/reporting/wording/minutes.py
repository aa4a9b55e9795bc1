"""The statistics in sentences: two for the minutes, and the whole evidence for the page behind."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Kind
from drift_tasks.reporting.wording import asks, blockers, events, findings, reasons, remedy, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.tails import Z_95

_FINDINGS_A_STEP = 5


def two_sentences(result: Result, *, with_action: bool = True) -> str:
    """The action is the pipeline's advice, which is withheld where a person has decided otherwise."""
    period, level, murphy = terms.window(result, "monitor"), result.monitor.level, result.murphy
    if result.blockers or not level:
        action = f"{fmt.capital(asks.in_brief(result))}." if with_action else None
        return fmt.sentences(f"No verdict was reached for {period}{_unjudged(result)}.", action)
    first = f"In {period}{events.apart(result)} the {terms.tested_ae(result)} was "
    first += f"{fmt.fixed(level.ratio)}{_test(level.z, level.p)}"
    first += f", and {_gini_in_brief(result)}." if result.gini else "."
    verdict = f"the pipeline’s verdict is {terms.VERDICT_NAMES[result.verdict]}{_step(result)}"
    joined = "and" if all(map(result.advice.is_own, result.advice.actions)) else "but"
    verdict += f", {joined} {asks.in_brief(result)}" if with_action else ""
    if not murphy:
        return f"{first} {fmt.capital(verdict)}."
    split = f"{fmt.significant(murphy.gmcb)} in the level (GMCB, {fmt.p_is(murphy.gmcb_p)})"
    split += f" and {fmt.significant(murphy.lmcb)} locally (LMCB, {fmt.p_is(murphy.lmcb_p)})"
    return f"{first} Its miscalibration was {split}; {verdict}."


def evidence(result: Result) -> str:
    if result.blockers:
        causes = [blockers.describe(blocker, result) for blocker in result.blockers]
        status = "The figures are unchecked." if result.escalate else "The figures are for information only."
        figures = f"{status} {_level(result)}" if result.ae else None
        inputs = "The PSI results need no outcomes, and still stand." if terms.has_reference(result) else None
        return fmt.sentences(*causes, figures, inputs)
    # The sentences on the level and on the Gini give these two findings in full, unless they are pooled.
    first = reasons.told(result.reasons, result)[:1]
    quoted = [found for found in first if found.kind not in (Kind.LEVEL, Kind.GINI_DROP) or found.periods > 1]
    return fmt.sentences(
        *(findings.describe(found, result) for found in quoted),
        remedy.likely_cause(result),
        _level(result),
        _ranking(result),
        _miscalibration(result),
    )


def all_findings(result: Result) -> list[str]:
    """Of every step that said yes, and not only the first."""
    return [
        findings.describe(found, result)
        for question in result.questions
        for found in reasons.told(question.findings, result)[:_FINDINGS_A_STEP]
    ]


def _unjudged(result: Result) -> str:
    level = result.monitor.level
    if not level:
        return ", so no test is minuted"
    figure = f"its {terms.tested_ae(result)} of {fmt.fixed(level.ratio)}"
    if result.escalate:
        return f": {figure} is a data fault or a real disaster, and is escalated"
    return f", so no test is minuted, and {figure} is for information only"


def _step(result: Result) -> str:
    found = next(iter(reasons.told(result.reasons, result)), None)
    if not found or result.step == "open_refit":
        return ""
    pooled = f" on {terms.periods(result, found.periods)} pooled" if found.periods > 1 else ""
    return f", at step {result.step}{pooled}" + ("" if found.p is None else f" ({fmt.p_is(found.p)})")


def _test(z: float | None, p: float | None) -> str:
    return "" if z is None or p is None else f" (z = {fmt.fixed(z, 2)}, {fmt.p_is(p)})"


def _gini_in_brief(result: Result) -> str:
    gini = result.gini
    if not gini:
        return ""
    text = f"the {terms.given_gini(result)} {fmt.fixed(gini.monitor)}"
    if not terms.has_reference(result):
        return text
    text += f" against {fmt.fixed(gini.reference)} in {terms.window(result, 'reference')}{_test(gini.z, gini.p)}"
    if adjusted := gini.adjusted:
        text += f"; allowing for the mix, z = {fmt.fixed(adjusted.z, 2)} and for a fall {fmt.p_is(adjusted.p)}"
    return text


def _level(result: Result) -> str | None:
    ae, tested, outcome = result.ae, result.monitor.level, terms.given(result)
    if not (ae and tested):
        return None
    text = f"{fmt.capital(terms.window(result, 'monitor'))} had {outcome.quantity(ae.actual)} against "
    text += f"{outcome.figure(ae.expected)} expected"
    if result.complement:
        text += f". The rarer outcome is the one tested, and the {terms.tested_ae(result)} is {fmt.fixed(tested.ratio)}"
    else:
        text += f", an A/E of {fmt.fixed(ae.ratio)}"
    if tested.low is None or tested.high is None or tested.p is None:
        return f"{text}."
    return f"{text} (95% interval {fmt.span(tested.low, tested.high)}, {fmt.p_is(tested.p)})."


def _ranking(result: Result) -> str | None:
    gini = result.gini
    if not gini:
        return None
    text = f"Its {terms.given_gini(result)}, which measures how well risks are ranked, is {fmt.fixed(gini.monitor)}"
    if not terms.has_reference(result):
        return f"{text}."
    text += f" against {fmt.fixed(gini.reference)} in {terms.window(result, 'reference')}{_test(gini.z, gini.p)}."
    adjusted = gini.adjusted
    if not adjusted:
        return f"{text} The predictions do not vary enough for the ranking to be tested."
    drop = next((found for found in result.reasons if found.kind == Kind.GINI_DROP), None)
    if drop and (drop.periods > 1 or adjusted.change >= 0):
        reading = "though the verdict rests on more periods than these two"
    elif drop:
        reading = "and the shortfall is significant and material"
    elif adjusted.change >= 0:
        reading = "so there is no fall"
    elif fmt.fixed(adjusted.benchmark) == fmt.fixed(gini.monitor_ranking.gini):
        reading = "which is much the same"
    elif gini.monitor_ranking.gini >= gini.monitor_ranking.expected - Z_95 * gini.monitor_ranking.se:
        reading = "but the model ranks about as well as its own predictions imply, so that is no decay"
    else:
        clear = "would not alone call for a refit" if adjusted.p < result.thresholds.alpha else "could be chance"
        reading = f"and the shortfall {clear}"
    benchmark = f"its benchmark is {fmt.fixed(adjusted.benchmark)}"
    if result.complement:
        benchmark = f"the {terms.tested_gini(result)} is {fmt.fixed(gini.monitor_ranking.gini)} and {benchmark}"
    figures = f"z = {fmt.fixed(adjusted.z, 2)}, one-sided {fmt.p_is(adjusted.p)}"
    return f"{text} Allowing for the mix of business, {benchmark}, {reading} ({figures})."


def _miscalibration(result: Result) -> str | None:
    murphy = result.murphy
    if not murphy:
        return None
    local = f"the local part (LMCB) is {fmt.significant(murphy.lmcb)}"
    if murphy.lmcb_p < result.thresholds.alpha:
        local += f", more than noise would give ({fmt.p_is(murphy.lmcb_p)})"
    else:
        local += f", which noise alone could give ({fmt.p_is(murphy.lmcb_p)})"
    overall = f"{fmt.significant(murphy.gmcb)} ({fmt.p_is(murphy.gmcb_p)})"
    return f"The miscalibration that one factor would remove (GMCB) is {overall}; {local}."
