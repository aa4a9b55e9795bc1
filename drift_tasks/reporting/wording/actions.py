"""Sentences for the advice, that is, a model's open and closed actions. The report, mail and site all use them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from drift_tasks.config.prices import Price
from drift_tasks.decision.advice import Action, Advice, Reason
from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import Condition, FollowUp, Review
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import history, terms
from drift_tasks.reporting.wording.terms import Names

if TYPE_CHECKING:
    from drift_tasks.reporting.summaries import ModelSummary

# Each phrase completes the sentence "This run does not count: ...".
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
    "not_sent": "it was made with Send off, and would have undone a sign-off without telling anyone",
    "smaller_book": "it covered less of the book than an earlier run of its period",
}
# Each caveat is put in front of the action that it qualifies.
_CONDITIONS: dict[Condition, str] = {
    "may_be_seasonal": "First check whether this is seasonal, as a full year has not been seen. If not,",
    "may_not_last": "This rests on one period and may not last. If the Model Committee judges that it will,",
    "evidence_changed": "The data behind this decision were corrected, and no longer call for it. If it stands,",
    "misfit_gone": (
        "The loadings have removed the misfit, so the refit may no longer be needed. "
        "Unless the Model Committee closes it with an override,"
    ),
}
_ODDS = "The odds are the rate ÷ (1 − the rate), so they move by a different percentage from the rate."
_OTHER_CLAIM_COST = (
    "This model’s mean_claim_cost is not what its price expects a claim to cost, so the sums of money in its reports "
    "differ from the paper’s. Update mean_claim_cost."
)
_FOLLOW_UPS: dict[FollowUp, str] = {
    "factor_not_applied": "Find out why the recorded factor is not in the predictions.",
    "factor_pending": "Let the recorded factor take effect, and add no other.",
    "watch_list": "The model owner should review the watch list.",
    "retraining_trigger": "A retraining trigger calls for a review.",
}

_LOADINGS_IN_SHORT = 1  # with more loadings than this, only their number is given, to fit a subject line

FILES = {
    "report.html": "Report",
    "report.pdf": "PDF",
    "tables.xlsx": "Workbook",
    "proposed_tariff.csv": "Proposed tariff",
}


def to_do(advice: Advice, named: Names) -> list[str]:
    """A sentence for each open action."""
    return [order(action, named) for action in advice.actions]


def order(action: Action, named: Names) -> str:
    if action.is_refit:
        clause = "refit the model" + (f", as first called for in {action.period}" if action.updated else "")
    else:
        clause = ("until the refit is live, " if action.interim else "") + instruction(action.changes, named)
    sentence = f"{clause}."
    for condition in action.conditions:
        sentence = f"{_CONDITIONS[condition]} {sentence[0].lower()}{sentence[1:]}"
    return fmt.sentences(fmt.capital(sentence), _ODDS if named.odds_of and not action.is_refit else None)


def origin(action: Action) -> str:
    """Says which periods called for the action and, if it came from an override, who signed that."""
    latest = f"; the figures are those of {action.updated}" if action.updated and not action.is_refit else ""
    by = history.signed(action.sign_off) if action.is_overridden else None
    return fmt.sentences(f"Called for since {action.period}{latest}.", by)


def follow_ups(advice: Advice, but: FollowUp | None = None) -> list[str]:
    return [_FOLLOW_UPS[each] for each in advice.review.follow_ups if each != but and not advice.review.is_overridden]


def what_closed(advice: Advice, named: Names) -> list[str]:
    """A sentence for each action that this period closed, or that this period called for and that has closed since."""
    return [status(action, named, advice.review) for action in advice.closed]


def name(action: Action, named: Names) -> str:
    if action.is_refit:
        return f"the refit called for in {action.period}"
    what = "interim correction" if action.interim else "recalibration"
    return f"the {what} of {action.last_called} ({in_short(action.changes, named)})"


def status(action: Action, named: Names, on_page: Review | None = None) -> str:
    """Whether the action is open, or how it closed. `on_page` is a review whose sign-off the page gives already."""
    return f"{fmt.capital(name(action, named))} {_ending(action, on_page)}"


def _ending(action: Action, on_page: Review | None) -> str:
    by = action.closed_by
    if not action.closed:
        return "is still open."
    if action.closed == "in_price":
        return "is left out of its price’s list: do not apply it."
    if by is None:
        return "has been recorded as applied."
    if action.closed == "overridden":
        closed = f"was closed in {by.period}. {history.signed(by.sign_off)}"
        return "is closed by this override." if by == on_page else closed
    return {
        "updated": f"is replaced by that of {by.period}: do not apply both.",
        "overtaken": f"is replaced by the REFIT of {by.period}: do not apply it.",
        "withdrawn": f"was not recorded as applied, and the evidence of {by.period} withdraws it.",
        "corrected": f"rested on data that have been corrected since, and the run of {by.period} withdrew it.",
        "new_version": f"ended when version {fmt.name(by.version, 30)} took over in {by.period}.",
    }[action.closed]


def by_its_price(advice: Advice) -> str | None:
    """Says how judging the model's price (such as frequency × severity) as a whole altered the model's own action."""
    if not (price := advice.price):
        return None
    named = f"the price “{fmt.name(price.title, 120)}”"
    if advice.recalibration:
        return f"This model’s change comes from the one list of {named}."
    if price.elsewhere:
        return f"The changes to {named} are made in its {'parts' if price.is_total else 'other models'}, and none here."
    return f"After all the recorded changes to its models, {named} needs no further one."


def earlier_decisions(advice: Advice) -> list[str]:
    """What people decided about earlier periods, where it bears on this one."""
    return [lapse(review) or _override(review) for review in advice.decisions]


def lapse(review: Review) -> str | None:
    if not review.lapsed or review.sign_off:
        return None
    return fmt.sentences(
        f"The sign-off of {review.period} no longer holds, since a rerun changed its evidence materially.",
        f"It read: {history.who_signed(review.lapsed)} Please decide again.",
    )


def not_counted(reason: Reason) -> str:
    return f"This run does not count: {WHY_SET_ASIDE[reason]}."


def _override(review: Review) -> str:
    return fmt.sentences(
        history.outcome(review),
        "What was accepted then is not raised again while it lasts, unless it grows.",
        "That is the misfit alone: the overall level is still judged." if review.verdict == "REFIT" else None,
    )


def instruction(changes: Sequence[Change], named: Names) -> str:
    """A clause, such as: multiply every prediction by 1.120."""
    odds = named.odds_of and f"the predicted odds of {named.odds_of}"
    whole_book, loadings = [], []
    for change in changes:
        by = fmt.fixed(change.factor) + (f", and then trend it by {fmt.yearly(change.trend)}" if change.trend else "")
        if change.where:
            loadings.append(f"{_part(change, named)} by {by}")
        else:
            whole_book.append(f"multiply {odds or 'every prediction'} by {by}")
    if not loadings:
        return " and ".join(whole_book)
    rest = f"on top of that {' and '.join(whole_book)}" if whole_book else "leave the rest"
    # Semicolons separate the loadings, because a segment's name may itself hold commas and "and".
    listed = "; for ".join(loadings) + ("; and" if len(loadings) > 1 else ", and")
    return f"multiply {odds or 'the predictions'} for {listed} {rest}"


def in_short(changes: Sequence[Change], named: Names) -> str:
    """The changes in a few characters, such as "× 1.120", for a subject line or a table."""
    said, loadings = [], sum(bool(change.where) for change in changes)
    if loadings > _LOADINGS_IN_SHORT:
        said, changes = [f"{loadings} loadings"], [change for change in changes if not change.where]
    for change in changes:
        trend = f", {fmt.yearly(change.trend)}" if change.trend else ""
        said.append(f"{f'{_part(change, named)} ' if change.where else ''}× {fmt.fixed(change.factor)}{trend}")
    return ("odds " if named.odds_of and said else "") + "; ".join(said)


def _part(change: Change, named: Names) -> str:
    return fmt.name(named.part(change.where), 160)


def rerun(verdict: Verdict, reason: Reason) -> str:
    return f"A later run gave {terms.VERDICT_NAMES[verdict]}, and does not count: {WHY_SET_ASIDE[reason]}."


def went_live(live: Any, named: Names) -> str:
    """Describes `live`, the record's entry that says that a run's changes went live or were withdrawn."""
    who = f"by {fmt.name(live.by)} on {fmt.day(live.at)}"
    if not live.changes:
        return f"Withdrawn {who}. Reason: {history.quoted(live.reason)}"
    first = live.changes[0]
    reach = "terms written from" if first.written_from else "all business from"
    applied = [Change.model_validate(each.model_dump(exclude={"period", "written_from"})) for each in live.changes]
    return f"{in_short(applied, named)}, for {reach} {fmt.day(first.start)}. Recorded {who}."


def price_title(name: str, price: Price) -> str:
    return fmt.name(price.title or name, 120)


def price_caution(prices: Mapping[str, Price], model: "ModelSummary", *, parts_too: bool = False) -> str:
    """Warns that the model is priced with others. It gives nothing of theirs, as the reader may have no access."""
    see = "The overview has one list of actions for the whole price."
    for name, price in prices.items():
        if model.name == price.total:
            built = f"This model is built from the other models of the price “{price_title(name, price)}”"
            return f"{built}, so a correction to them is a correction to it. Do not apply both. {see}"
    part_of = [price_title(name, price) for name, price in prices.items() if model.name in dict(price.roles)]
    return fmt.sentences(
        f"This model is part of the price “{part_of[0]}”. {see}" if parts_too and part_of else None,
        _OTHER_CLAIM_COST if model.price_claim_cost else None,
    )
