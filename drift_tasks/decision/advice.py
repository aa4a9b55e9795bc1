"""The advice: what is to be done about a model once a period has been reviewed.

`advise` opens, updates and closes actions: a refit, or rate changes. `Advice` then allows for changes recorded as live,
and for the "price's list": the changes chosen jointly for all the models that make up one price. A run stores the
advice, a sign-off recomputes it, and every page, mail and workbook reports it. A "call" is a request for an action.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from typing import Literal, Self

from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period

Closure = Literal[
    "applied",  # the action's changes have been recorded
    "updated",  # a later period asks for other changes in their place
    "overtaken",  # a refit has taken its place
    "withdrawn",  # a later period shows that it is not needed
    "corrected",  # the action rested on data that have been corrected since
    "in_price",  # the list of changes for the whole price, of which this model is a part, leaves it alone
    "overridden",
    "new_version",
]
# Why a run does not count. Only one run of a period counts, which means that it is acted on and later periods use it.
Reason = Literal[
    "superseded",
    "trial_reference",
    "trial_length",
    "older_claims",
    "no_verdict",
    "other_reference",
    "fewer_features",
    "looser_thresholds",
    "other_allowances",
    "smaller_book",
    "not_sent",
]
URGENCY: tuple[Verdict, ...] = ("REFIT", "NO_VERDICT", "RECALIBRATE", "OK")  # the most urgent first


class SetAside(Frozen):
    reason: Reason
    instead: Review | None = None  # the review of the run that counts, if the period has one


class PriceCall(Frozen):
    """The verdict on the price that a model is part of. It names no other model, as a reader may lack access."""

    title: str
    verdict: Verdict  # the whole price's verdict
    is_total: bool
    elsewhere: bool  # the price's list changes other models
    replaces: bool = False  # the price's list asks for other changes to this model than its own review did


class Action(Review):
    """A refit, or a list of changes. `period` is when it was first asked for; the rest is from the latest review."""

    updated: Period | None = None  # the latest period to repeat the call
    interim: bool = False  # these changes came with a REFIT, to serve until the refit is live
    closed: Closure | None = None
    closed_by: Review | None = None  # None where recording the changes closed it

    @property
    def is_refit(self) -> bool:
        return self.in_force == "REFIT" and not self.interim

    @property
    def last_called(self) -> Period | None:
        """The latest period to call for it."""
        return self.updated or self.period

    @property
    def identity(self) -> tuple[bool, str, Period | None]:
        """What identifies the action over time. A repeated refit stays one action, but each call for changes is new."""
        return self.is_refit, self.version, self.period if self.is_refit else self.last_called

    def close(self, how: Closure, by: Review | None = None) -> Self:
        return self.model_copy(update={"closed": how, "closed_by": by})


class Advice(Frozen):
    review: Review  # this period's own review
    before: list[Action] = []  # the actions that were open when this period was reviewed
    actions: list[Action] = []  # the actions open now: at most one refit, followed by at most one list of changes
    # The actions that this period closed. For a past period, also those open then that have closed since.
    closed: list[Action] = []
    decisions: list[Review] = []  # earlier periods with an override that still holds, or a sign-off that has lapsed
    set_aside: SetAside | None = None  # set if this run does not count for its period, so is not to be acted on
    price: PriceCall | None = None  # not stored with the run, since it changes with the other models' runs

    @property
    def refit(self) -> Action | None:
        return next((action for action in self.actions if action.is_refit), None)

    @property
    def recalibration(self) -> Action | None:
        return next((action for action in self.actions if not action.is_refit), None)

    @property
    def verdict(self) -> Verdict:
        """The most urgent of the period's decision and the open actions."""
        if self.set_aside:
            return self.set_aside.instead.in_force if self.set_aside.instead else "NO_VERDICT"
        own = self.review.in_force
        if self.price and own in ("OK", "RECALIBRATE"):
            own = self.price.verdict if self.price.is_total and self.price.elsewhere else "OK"
        return min((own, *(action.in_force for action in self.actions)), key=URGENCY.index)

    @property
    def stands(self) -> bool:
        """Whether the pipeline's own call is still the one to act on."""
        is_closed = any(self.is_own(action) for action in self.closed)
        return not (self.set_aside or self.review.is_overridden or is_closed or (self.price and self.price.replaces))

    def is_own(self, action: Action) -> bool:
        """Whether this period is the latest to call for the action."""
        return action.last_called == self.review.period

    def signed(self, sign_off: SignOff | None) -> "Advice":
        return advise(self.review.model_copy(update={"sign_off": sign_off}), self.before, self.decisions)

    def then(self, review: Review) -> "Advice":
        """The advice after the next period's review."""
        return advise(review, self.actions, _still_to_mention([*self.decisions, self.review]))

    def after(self, closed: Sequence[Action]) -> Self:
        """This advice, with the actions that have been `closed` since moved from the open list to the closed one."""
        ends = {action.identity: action for action in closed}
        done = [
            action.close(end.closed, end.closed_by)
            for action in self.actions
            if (end := ends.get(action.identity)) and end.closed
        ]
        still_open = [action for action in self.actions if action.identity not in ends]
        return self.model_copy(update={"actions": still_open, "closed": [*self.closed, *done]})

    def within_price(self, price: PriceCall, changes: list[Change]) -> Self:
        """This advice, with the model's own changes replaced by the `changes` that its price's list has for it."""
        own = self.recalibration
        if changes == (own.changes if own else []):
            is_told = price.is_total and price.elsewhere and not self.price
            return self.model_copy(update={"price": price}) if is_told else self
        told = self.model_copy(update={"price": price.model_copy(update={"replaces": True})})
        if own and not changes:
            return told.after([own.close("in_price")])
        interim = self.review.in_force == "REFIT"
        call = own or _call(self.review, None, verdict="REFIT" if interim else "RECALIBRATE", interim=interim)
        call = call.model_copy(update={"changes": changes, "factor": None, "conditions": own.conditions if own else []})
        return told.model_copy(update={"actions": [*filter(None, [self.refit]), call]})

    def with_recorded(self, starts: Sequence[date]) -> Self:
        """Closes the actions that have been applied. `starts` are the start dates of all the recorded changes."""
        reached = [start for start in starts if start not in self.review.unapplied]
        return self.after([action.close("applied") for action in self.actions if _is_applied(action, reached)])


def advise(review: Review, before: Sequence[Action] = (), decisions: Sequence[Review] = ()) -> Advice:
    """Each action that was open `before` is closed or kept, and the review's own are added."""
    closed, kept = [], []
    for action in before:
        if how := _closure(action, review):
            closed.append(action.close(how, None if how == "applied" else review))
        else:
            kept.append(_in_doubt(action) if action.in_force in review.unsupported else action)
    refit = next((action for action in kept if action.is_refit), None)
    changes = next((action for action in kept if not action.is_refit), None)
    if review.in_force == "REFIT":
        refit = _call(review, refit, changes=[], conditions=[], factor=None)
    elif refit and review.verdict != "NO_VERDICT":
        refit = _after_loadings(refit, review)
    if review.to_apply:
        changes = _call_for_changes(review, closed)
    return Advice(
        review=review,
        before=list(before),
        actions=[action for action in (refit, changes) if action],
        closed=closed,
        decisions=list(decisions),
    )


def _in_doubt(action: Action) -> Action:
    """Marks an action that corrected data no longer support. It stays open because a person has approved it."""
    if "evidence_changed" in action.conditions:
        return action
    return action.model_copy(update={"conditions": [*action.conditions, "evidence_changed"]})


def _call_for_changes(review: Review, closed: Sequence[Action]) -> Action:
    """The action for a review's changes.

    It keeps the date of the call that it updates, unless only one of the two is an interim correction.
    """
    is_interim = review.in_force == "REFIT"
    earlier = next((each for each in closed if each.closed == "updated" and each.interim == is_interim), None)
    conditions = [] if review.is_overridden else review.conditions
    factor = (review.sign_off and review.sign_off.factor) or review.factor
    return _call(review, earlier, changes=review.to_apply, conditions=conditions, factor=factor, interim=is_interim)


def _call(review: Review, earlier: Action | None, **own: object) -> Action:
    """The review as an action, dated by any `earlier` call that it repeats. `own` replaces fields of the review."""
    dates = {"period": earlier.period, "updated": review.period} if earlier else {}
    return Action.model_validate(dict(review) | dates | own)


def _after_loadings(refit: Action, review: Review) -> Action:
    """Marks the refit if later loadings have removed the misfit behind it. Only the committee can close the refit."""
    is_gone = any(refit.period and start > refit.period.start for start in review.loadings_worked)
    others = [condition for condition in refit.conditions if condition != "misfit_gone"]
    return refit.model_copy(update={"conditions": [*others, "misfit_gone"] if is_gone else others})


def _closure(action: Action, later: Review) -> Closure | None:
    """How a later period's review closes an open action. None if it stays open."""
    if _is_applied(action, later.allows_for):
        return "applied"
    if action.in_force in later.unsupported and not action.is_signed:
        return "corrected"
    if action.is_refit:
        return "overridden" if later.closes_refit else None
    if later.in_force == "NO_VERDICT":
        return None
    if later.in_force == "REFIT" and not action.interim:
        return "overtaken"
    if later.to_apply:
        return "updated"
    if later.is_overridden:
        return "overridden"
    # The pipeline may withdraw only its own call, and only with checks that are as strict.
    is_a_persons_call = action.verdict in ("OK", "NO_VERDICT")
    return "withdrawn" if later.is_signed or not (is_a_persons_call or later.weaker_checks) else None


def _is_applied(action: Action, starts: Sequence[date]) -> bool:
    """Whether a change has been recorded for the action.

    The change must start after the first day of `action.period`, and be one that the action did not already allow for.
    """
    if action.is_refit or not action.period:
        return False
    return any(start > action.period.start for start in Counter(starts) - Counter(action.allows_for))


def _still_to_mention(reviews: Sequence[Review]) -> list[Review]:
    """The latest override of each verdict to a milder one, and the lapsed sign-offs that nobody has signed after."""
    overrides = {review.verdict: review for review in reviews if review.accepts_the_error}
    last_signed = max((at for at, review in enumerate(reviews) if review.is_signed), default=-1)
    lapsed = [review for review in reviews[last_signed + 1 :] if review.lapsed]
    return [review for review in reviews if review in overrides.values() or review in lapsed]
