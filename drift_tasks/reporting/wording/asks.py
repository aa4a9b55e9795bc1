"""The box at the top of a report, a mail and a workbook: the decision in force, and what the reader is asked to do."""

from dataclasses import dataclass

from drift_tasks.assessment.result import Result
from drift_tasks.decision.advice import Advice
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import actions, blockers, diagnosis, gain, history, level, terms
from drift_tasks.reporting.wording import formats as fmt

# A price (a group of models, such as frequency × severity) is judged as a whole, which can swap these two verdicts.
_LEVEL_VERDICTS = ("OK", "RECALIBRATE")


@dataclass(frozen=True)
class Banner:
    verdict: Verdict
    colour: Verdict  # an escalation is drawn like a REFIT
    headline: str
    lines: dict[str, str]  # by label
    warning: str | None = None


def banner(result: Result) -> Banner:
    advice, review = result.advice, result.advice.review
    found, lines = diagnosis.headline(result), {"Action": action(result)}
    own, signed = f"{_verdict_and_changes(result)}. {found}", history.signed(review.sign_off)
    if advice.set_aside:
        instead = advice.set_aside.instead
        lines["This run’s verdict"] = fmt.sentences(own, signed)
        if instead and instead.sign_off:
            lines["Sign-off of the run that counts"] = history.signed(instead.sign_off)
        return Banner(advice.verdict, advice.verdict, actions.not_counted(advice.set_aside.reason), lines)
    headline = found
    if review.sign_off and review.is_overridden:
        headline = history.who_signed(review.sign_off)
        lines |= {"Reason": history.quoted(review.sign_off.reason), "The pipeline’s verdict": own}
    else:
        if advice.stands and (effect := gain.effect(result)):
            lines["Effect"] = effect
        lines["Governance"] = governance(result)
    if (by_price := actions.by_its_price(advice)) and not review.is_overridden and review.in_force in _LEVEL_VERDICTS:
        headline, lines["This model alone"] = by_price, found
    elif advice.verdict != review.in_force and advice.actions:
        if review.is_overridden:  # the override goes above its Reason line, which would else seem the open action's
            lines = {"Action": lines["Action"], "This period": headline} | lines
        else:
            lines["This period"] = own
        headline = f"The {'refit' if advice.refit else 'recalibration'} of {advice.actions[0].period} is still open."
    warning = actions.lapse(review)
    if signed and not review.is_signed:
        warning = f"{signed} The pipeline’s verdict stands, unapproved, until it is overridden."
    elif signed and not review.is_overridden:
        lines["Sign-off"] = signed
    colour = "REFIT" if result.escalate and advice.stands else advice.verdict
    return Banner(advice.verdict, colour, headline, lines, warning)


def action(result: Result) -> str:
    advice = result.advice
    if aside := advice.set_aside:
        instead, verdict = aside.instead, terms.VERDICT_NAMES[advice.verdict]
        in_force = f"The decision in force for {instead.period} is {verdict}." if instead else None
        return fmt.sentences("Take none on this run.", in_force)
    said: list[str | None] = [blockers.action(result)] if advice.review.in_force == "NO_VERDICT" else []
    for each in advice.actions:
        said += [actions.order(each, terms.names(result)), None if advice.is_own(each) else actions.origin(each)]
    if advice.stands and result.verdict == "REFIT" and not advice.recalibration:
        said.append("The evidence supports no interim correction.")
    if advice.stands and result.verdict == "RECALIBRATE":
        said.append(level.beyond_the_cap(result))
    if advice.price and not advice.recalibration:
        said.append("Apply no factor to this model. The overview has its price’s list.")
    if not (said or _awaits_a_factor(advice)):
        said.append("Leave the model as it is." if advice.review.in_force == "OK" else "Take none on this report.")
    return fmt.sentences(*said, *actions.what_closed(advice, terms.names(result)), *actions.follow_ups(advice))


def in_brief(result: Result) -> str:
    """The action, as a clause for the minutes."""
    if result.blockers:
        return blockers.duty(result)
    advice, named = result.advice, terms.names(result)
    tasks = ["refit the model"] if advice.refit else []
    if asked := advice.recalibration:
        provided = ", subject to the check above" if asked.conditions else ""
        tasks.append(f"{'meanwhile ' if tasks else ''}{actions.instruction(asked.changes, named)}{provided}")
    if _awaits_a_factor(advice):
        tasks.append("see that the recorded factor takes effect")
    said = f"the action is to {fmt.listed(tasks or ['leave the model as it is'])}"
    if earlier := [actions.name(each, named) for each in advice.actions if not advice.is_own(each)]:
        return f"{fmt.listed(earlier)} {'are' if len(earlier) > 1 else 'is'} still open, so {said}"
    return said


def governance(result: Result) -> str:
    if result.blockers:
        escalated = "Escalated to the Model Committee now, in case the data are right"
        route = escalated if result.escalate else fmt.capital(blockers.duty(result))
        return f"{route}. This is not a clean bill of health."
    if result.escalate:
        return "The Model Committee decides."
    if result.advice.refit:
        factor = "The factor goes through existing change governance." if result.verdict == "RECALIBRATE" else None
        return fmt.sentences(factor, "The refit stays open until a new version, or the Model Committee, closes it.")
    if result.advice.verdict == "RECALIBRATE":
        return "Existing change governance; no committee referral."
    return "No referral from this run."


def label(result: Result) -> str:
    """The verdict, its changes and any sign-off in a few words, for a mail's subject or a title."""
    advice, sign_off = result.advice, result.advice.review.sign_off
    own = _verdict_and_changes(result) if result.verdict == "RECALIBRATE" else terms.VERDICT_NAMES[result.verdict]
    own += ", ESCALATED" if result.escalate and result.verdict != "REFIT" else ""
    if advice.price and advice.review.in_force in _LEVEL_VERDICTS and not (advice.review.is_overridden or advice.refit):
        own = terms.VERDICT_NAMES[advice.verdict]
        if advice.recalibration:
            own += f" {actions.in_short(advice.recalibration.changes, terms.names(result))}, for its price"
        else:
            own += " in its parts; no factor here" if advice.verdict != "OK" else ", by its price’s list"
        return own + (f", accepted by {fmt.name(sign_off.by, 40)}" if sign_off and advice.review.is_signed else "")
    if aside := advice.set_aside:
        what = "a trial" if aside.reason.startswith("trial") else "a run that does not count"
        stands = f"{terms.VERDICT_NAMES[aside.instead.in_force]} stands" if aside.instead else "No decision"
        return f"{stands}; {what} gave {own}"
    if sign_off and sign_off.verdict:
        factor = f" × {fmt.fixed(sign_off.factor)}" if sign_off.factor else ""
        own = f"{terms.VERDICT_NAMES[sign_off.verdict]}{factor}, overridden by {fmt.name(sign_off.by, 40)} from {own}"
    elif sign_off:
        own += f", {'accepted' if sign_off.decision == 'accept' else 'REJECTED'} by {fmt.name(sign_off.by, 40)}"
    elif advice.review.lapsed:
        own += ", sign-off LAPSED"
    return own if advice.verdict == advice.review.in_force else f"{own}; {advice.verdict} still open"


def _verdict_and_changes(result: Result) -> str:
    """The verdict and the changes that the pipeline reached, before any override."""
    asked = result.changes and actions.in_short(result.changes, terms.names(result))
    meanwhile = ", meanwhile" if asked and result.verdict == "REFIT" else ""
    return f"{terms.VERDICT_NAMES[result.verdict]}{meanwhile} {asked or ''}".strip()


def _awaits_a_factor(advice: Advice) -> bool:
    awaited = {"factor_not_applied", "factor_pending"} & {*advice.review.follow_ups}
    return bool(awaited) and not advice.review.is_overridden
