"""How the verdict was reached: two sentences for the minutes, the findings, and the path through the rule."""

from dataclasses import dataclass
from typing import Literal

from drift_tasks.assessment.result import Result
from drift_tasks.decision.advice import URGENCY
from drift_tasks.decision.evidence import GiniResult
from drift_tasks.decision.findings import VERDICT_OF, Step
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import asks, blockers, events, findings, terms
from drift_tasks.reporting.wording import formats as fmt

_FINDINGS_A_STEP = 5

_QUESTIONS: dict[Step, str] = {
    "0": "Did the data fail the checks?",
    "1": "Has the ranking worsened?",
    "2a": "Have {band}s drifted?",
    "2b": "Has a rating factor drifted?",
    "2c": "Would a refit pay anyway?",
    "open_refit": "Is a REFIT still open?",
    "3": "Is the overall level off?",
}
_TEXTBOOK_STEPS = {
    "gini": "as the raw Gini fell; but the rule allows for the mix of business, and needs a clear and material fall",
    "lmcb": "as LMCB exceeds GMCB; but even a correct model shows some, so the rule needs clear and material misfit",
    "gmcb": "as the A/E is off; but the rule allows for chance, the seasons and what the committee has accepted",
}
_ANSWERS = {True: "Yes", False: "No", None: "Not tested"}


def two_sentences(result: Result) -> str:
    """The test results and the verdict, for the minutes. It omits an action that is done or superseded."""
    with_action = result.advice.stands
    period, level, murphy = terms.window(result, "monitor"), result.monitor.level, result.murphy
    if result.blockers or not level:
        action = f"{fmt.capital(asks.in_brief(result))}." if with_action else None
        return fmt.sentences(f"No verdict was reached for {period}{_unjudged(result)}.", action)
    first = f"In {period}{events.apart(result)} the {terms.tested_ae(result)} was "
    first += f"{fmt.fixed(level.ratio)}{_test(level.z, level.p)}"
    first += f", and {_gini_in_brief(result.gini, result)}." if result.gini else "."
    verdict = f"the pipeline’s verdict is {terms.VERDICT_NAMES[result.verdict]}{_step(result)}"
    joined = "and" if all(map(result.advice.is_own, result.advice.actions)) else "but"
    verdict += f", {joined} {asks.in_brief(result)}" if with_action else ""
    if not murphy:
        return f"{first} {fmt.capital(verdict)}."
    split = f"{fmt.significant(murphy.gmcb)} in the level (GMCB, {fmt.p_is(murphy.gmcb_p)})"
    split += f" and {fmt.significant(murphy.lmcb)} locally (LMCB, {fmt.p_is(murphy.lmcb_p)})"
    return f"{first} Its miscalibration was {split}; {verdict}."


def evidence(result: Result) -> list[str]:
    """The data problems that prevented a verdict, or else the first few findings of each step of the decision rule."""
    found = [each for step in result.questions for each in findings.told(step.findings, result)[:_FINDINGS_A_STEP]]
    causes = [blockers.describe(blocker, result) for blocker in result.blockers]
    return causes or [findings.describe(each, result) for each in found]


def _unjudged(result: Result) -> str:
    level = result.monitor.level
    if not level:
        return ", so no test is minuted"
    figure = f"its {terms.tested_ae(result)} of {fmt.fixed(level.ratio)}"
    if result.escalate:
        return f": {figure} is a data fault or a real disaster, and is escalated"
    return f", so no test is minuted, and {figure} is for information only"


def _step(result: Result) -> str:
    found = next(iter(findings.told(result.reasons, result)), None)
    if not found or result.step == "open_refit":
        return ""
    pooled = f" on {terms.periods(result, found.periods)} pooled" if found.periods > 1 else ""
    return f", at step {result.step}{pooled}" + ("" if found.p is None else f" ({fmt.p_is(found.p)})")


def _test(z: float | None, p: float | None) -> str:
    return "" if z is None or p is None else f" (z = {fmt.fixed(z, 2)}, {fmt.p_is(p)})"


def _gini_in_brief(gini: GiniResult, result: Result) -> str:
    text = f"the {terms.given_gini(result)} {fmt.fixed(gini.monitor)}"
    if not terms.has_reference(result):
        return text
    text += f" against {fmt.fixed(gini.reference)} in {terms.window(result, 'reference')}{_test(gini.z, gini.p)}"
    if adjusted := gini.adjusted:
        text += f"; allowing for the mix, z = {fmt.fixed(adjusted.z, 2)} and for a fall {fmt.p_is(adjusted.p)}"
    return text


@dataclass(frozen=True)
class Node:
    number: str
    question: str
    answer: str
    leads_to: Verdict
    place: Literal["passed", "taken", "beyond"]


def path(result: Result) -> list[Node]:
    nodes, settled = [], False
    for asked in result.questions:
        question, verdict = _QUESTIONS[asked.step], VERDICT_OF[asked.step]
        taken = asked.step == result.step
        nodes.append(
            Node(
                number="–" if asked.step == "open_refit" else asked.step,
                question=question.format(band=terms.band(result)),
                answer="Also yes" if settled and asked.answer else _ANSWERS[asked.answer],
                leads_to=verdict,
                place="taken" if taken else "beyond" if settled else "passed",
            )
        )
        settled = settled or taken
    return [*nodes, Node("–", "None of these", "", "OK", "beyond" if settled else "taken")]


def textbook(result: Result) -> str:
    """The verdict of the textbook decision tree (Gini, then LMCB against GMCB), and why it differs from ours, if so."""
    theirs = result.textbook_verdict
    if theirs is None or not terms.has_reference(result):
        return "The textbook tree has no answer on these data."
    if theirs == result.verdict:
        return f"The textbook tree also says {theirs}."
    if result.blockers:
        why = "but it never asks whether the data are fit to judge"
    elif result.textbook_step and URGENCY.index(theirs) < URGENCY.index(result.verdict):
        why = _TEXTBOOK_STEPS[result.textbook_step]
    else:
        why = "but it sees only the Gini and the Murphy split of two windows, and not the rating factors or the history"
    return f"The textbook tree says {theirs}, {why}."
