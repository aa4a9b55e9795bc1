"""The decision in force, where it is not simply this run's verdict."""

from dataclasses import dataclass

from drift_tasks.assessment.result import Result
from drift_tasks.decision.memory import EarlierVerdict, SignOff
from drift_tasks.decision.set_aside import Reason, SetAside
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import asks, history, summary, terms
from drift_tasks.reporting.wording import formats as fmt

# Each finishes "This run does not count: ...".
WHY_SET_ASIDE: dict[Reason, str] = {
    "superseded": "a later run of its period has taken its place",
    "trial_reference": "it is a trial of another reference",
    "trial_length": "it is a trial of another length of period",
    "older_claims": "it knew fewer claims than an earlier run of its period",
    "no_verdict": "it reached no verdict, and an earlier run of its period did",
    "other_reference": "it has another reference than an earlier run of its period",
    "fewer_features": "it watched fewer features than an earlier run of its period",
    "looser_thresholds": "it had looser thresholds than an earlier run of its period",
    "other_allowances": "it had other bands, or allowed for more, than an earlier run of its period",
    "smaller_book": "it covered less of the book than an earlier run of its period",
}


@dataclass(frozen=True)
class InForce:
    """What a reader is to act on, in place of the run's own verdict and action."""

    verdict: Verdict
    headline: str
    lines: dict[str, str]  # by label


def in_force(result: Result, sign_off: SignOff | None, aside: SetAside | None) -> InForce | None:
    """None where the run's own verdict is the one to act on."""
    own = f"{terms.VERDICT_NAMES[result.verdict]}. {summary.headline(result)}"
    on_odds = result.model.traits.is_binary
    if aside:
        lines = {"Action": "Take none on this run.", "This run’s verdict": own}
        if aside.instead:
            lines["Action"] = fmt.sentences("Take none on this run.", _standing(aside.instead))
            if aside.instead.sign_off:
                lines["Sign-off of the run that counts"] = history.signed(aside.instead.sign_off)
        return InForce(aside.instead.in_force if aside.instead else "NO_VERDICT", not_counted(aside.reason), lines)
    if sign_off and sign_off.verdict:
        factor = sign_off.factor or (result.recalibration.to_apply if result.recalibration else None)
        action = act_on(sign_off.verdict, factor, on_odds)
        if sign_off.verdict == "OK":
            action = "This period calls for no change."
        lines = {"Action": action, "Reason": history.quoted(sign_off.reason), "The pipeline’s verdict": own}
        return InForce(sign_off.verdict, history.who_signed(sign_off), lines)
    return None


def rejection(sign_off: SignOff | None) -> str | None:
    if sign_off and sign_off.decision == "reject":
        return f"{history.signed(sign_off)} The pipeline’s verdict stands, unapproved, until it is overridden."
    return None


def summary_lines(result: Result, sign_off: SignOff | None, aside: SetAside | None) -> dict[str, str]:
    """The decision as labelled lines, for a workbook."""
    if ruling := in_force(result, sign_off, aside):
        return {"Decision in force": f"{terms.VERDICT_NAMES[ruling.verdict]}. {ruling.headline}"} | ruling.lines
    lines = {
        "Verdict": terms.VERDICT_NAMES[result.verdict],
        "Finding": summary.headline(result),
        "Action": asks.action(result),
        "Governance": asks.governance(result),
    }
    return lines | ({"Sign-off": rejection(sign_off) or history.signed(sign_off)} if sign_off else {})


def label(verdict: str, sign_off: SignOff | None, aside: SetAside | None) -> str:
    """For a subject or a title. `verdict` is the pipeline's, as the subject would give it."""
    if aside:
        what = "a trial" if aside.reason.startswith("trial") else "a run that does not count"
        stands = f"{terms.VERDICT_NAMES[aside.instead.in_force]} stands" if aside.instead else "No decision"
        return f"{stands}; {what} gave {verdict}"
    if not sign_off:
        return verdict
    by = fmt.name(sign_off.by, 40)
    if not sign_off.verdict:
        return f"{verdict}, {'accepted' if sign_off.decision == 'accept' else 'REJECTED'} by {by}"
    factor = f" × {fmt.fixed(sign_off.factor)}" if sign_off.factor else ""
    return f"{terms.VERDICT_NAMES[sign_off.verdict]}{factor}, overridden by {by} from {verdict}"


def not_counted(reason: Reason) -> str:
    return f"This run does not count: {WHY_SET_ASIDE[reason]}."


def act_on(verdict: Verdict, factor: float | None, on_odds: bool) -> str:
    if verdict == "REFIT":
        return "Refit the model."
    if factor is None:
        return "Recalibrate the model."
    return f"Multiply {'the predicted odds' if on_odds else 'every prediction'} by {fmt.fixed(factor)}."


def called_for(action: EarlierVerdict) -> str:
    is_updated = action.updated and action.in_force == "RECALIBRATE"
    return f"Called for since {action.period}" + (f"; the factor is that of {action.updated}." if is_updated else ".")


def _standing(instead: EarlierVerdict) -> str:
    return f"The decision in force for {instead.period} is {terms.VERDICT_NAMES[instead.in_force]}."
