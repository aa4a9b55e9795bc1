"""The box at the top of a report, a mail and a workbook: the decision in force, and what the reader is asked to do."""

from dataclasses import dataclass, replace

from drift_tasks.assessment.result import Result
from drift_tasks.decision.advice import Advice
from drift_tasks.decision.review import Review
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import actions, blockers, diagnosis, gain, history, level, terms
from drift_tasks.reporting.wording import formats as fmt


@dataclass(frozen=True)
class Banner:
    verdict: Verdict
    colour: Verdict  # an escalation is drawn like a REFIT
    headline: str
    lines: dict[str, str]  # by label
    warning: str | None = None


def banner(result: Result) -> Banner:
    advice, lines = result.advice, {"Action": action(result)}
    box = status(advice, diagnosis.headline(result), terms.names(result))
    if advice.stands and (effect := gain.effect(result)):
        lines["Effect"] = effect
    if not (advice.set_aside or advice.review.is_overridden):
        lines["Governance"] = governance(result)
    return replace(box, lines=lines | box.lines, colour="REFIT" if result.escalate and advice.stands else box.colour)


def status(advice: Advice, found: str, named: terms.Names) -> Banner:
    """The decision in force and how it came about, as a model's page gives it too. `found` is the run's headline."""
    review, headline, lines = advice.review, found, {}
    own, signed = f"{_verdict_and_changes(review, named)}. {found}", history.signed(review.sign_off)
    if aside := advice.set_aside:
        lines["This run’s verdict"] = fmt.sentences(own, signed)
        if aside.instead and aside.instead.sign_off:
            lines["Sign-off of the run that counts"] = history.signed(aside.instead.sign_off)
        return Banner(advice.verdict, advice.verdict, actions.not_counted(aside.reason), lines)
    if review.sign_off and review.is_overridden:
        headline = history.who_signed(review.sign_off)
        lines = {"Reason": history.quoted(review.sign_off.reason), "The pipeline’s verdict": own}
    if _follows_its_price(advice):
        headline, lines["This model alone"] = actions.by_its_price(advice) or "", found
    elif advice.verdict != review.in_force and advice.actions:
        lines = {"This period": headline if review.is_overridden else own} | lines
        headline = f"The {'refit' if advice.refit else 'recalibration'} of {advice.actions[0].period} is still open."
    warning = actions.lapse(review)
    if signed and not review.is_signed:
        warning = f"{signed} The pipeline’s verdict stands, unapproved, until it is overridden."
    elif signed and not review.is_overridden:
        lines["Sign-off"] = signed
    return Banner(advice.verdict, advice.verdict, headline, lines, warning)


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
    advice, review, named = result.advice, result.advice.review, terms.names(result)
    own = "REFIT" if result.verdict == "REFIT" else _verdict_and_changes(review, named)
    own += ", ESCALATED" if result.escalate and result.verdict != "REFIT" else ""
    if aside := advice.set_aside:
        what = "a trial" if aside.reason.startswith("trial") else "a run that does not count"
        stands = f"{terms.VERDICT_NAMES[aside.instead.in_force]} stands" if aside.instead else "No decision"
        return f"{stands}; {what} gave {own}"
    shown = review.in_force
    if _follows_its_price(advice):
        shown = advice.verdict
        if advice.refit:  # It is named at the end, as still open.
            shown = "RECALIBRATE" if advice.recalibration else "OK"
        own = shown + (" in its parts; no factor here" if shown != "OK" else ", by its price’s list")
        if advice.recalibration:
            own = f"{shown} {actions.in_short(advice.recalibration.changes, named)}, for its price"
    if (sign_off := review.sign_off) and review.is_overridden:
        factor = f" × {fmt.fixed(sign_off.factor)}" if sign_off.factor else ""
        own = f"{terms.VERDICT_NAMES[shown]}{factor}, overridden by {fmt.name(sign_off.by, 40)} from {own}"
    elif sign_off:
        own += f", {'accepted' if review.is_signed else 'REJECTED'} by {fmt.name(sign_off.by, 40)}"
    elif review.lapsed:
        own += ", sign-off LAPSED"
    return own if advice.verdict == shown else f"{own}; {advice.verdict} still open"


def _follows_its_price(advice: Advice) -> bool:
    """A price, such as frequency × severity, is judged as a whole. That can swap an OK and a RECALIBRATE."""
    return bool(advice.price) and advice.review.in_force in ("OK", "RECALIBRATE") and not advice.review.is_overridden


def _verdict_and_changes(review: Review, named: terms.Names) -> str:
    """The verdict and the changes that the pipeline reached, before any override."""
    meanwhile = ", meanwhile" if review.changes and review.verdict == "REFIT" else ""
    verdict = terms.VERDICT_NAMES[review.verdict or "NO_VERDICT"]
    return fmt.sentences(verdict + meanwhile, actions.in_short(review.changes, named))


def _awaits_a_factor(advice: Advice) -> bool:
    awaited = {"factor_not_applied", "factor_pending"} & {*advice.review.follow_ups}
    return bool(awaited) and not advice.review.is_overridden
