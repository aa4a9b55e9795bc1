"""Lists what the committee must attend to for one model. The most urgent point gives the model's status."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

from drift_tasks.decision.advice import Action, Advice
from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import Review
from drift_tasks.periods import Period

Status = Literal["needs_decision", "overdue", "not_current", "decided", "no_action"]
STATUSES: tuple[Status, ...] = ("needs_decision", "overdue", "not_current", "decided", "no_action")  # most urgent first
Topic = Literal["action", "escalation", "challenger", "lapsed", "failed", "never_run", "late", "no_verdict"]

SAME_FACTOR = 0.02  # A factor that moves by less than this, as late claims can cause, keeps its approval.
# The time allowed where a sign-off gives no due date: six months for a refit, and a quarter to apply changes.
_TIME_TO_REFIT, _TIME_TO_APPLY = timedelta(days=183), timedelta(days=91)


@dataclass(frozen=True)
class Matter:
    """One point of the agenda. A model may have several, such as an overdue refit and a run that failed."""

    status: Status
    topic: Topic
    action: Action | None = None
    review: Review | None = None  # the review whose sign-off decided the action, or was voided by new evidence
    due: date | None = None


@dataclass(frozen=True)
class Circumstances:
    """The facts about a model that the agenda needs and the advice does not hold."""

    today: date
    expected: Period | None = None  # the latest period that should have had its run by now
    has_failed: bool = False  # a run has failed since the latest review
    is_escalated: bool = False
    challenger_since: Period | None = None  # the start of a challenger's current unbroken run of wins


def matters(advice: Advice | None, reviews: Sequence[Review], now: Circumstances) -> list[Matter]:
    """A model's points for the agenda, the most urgent first.

    A review is one period's verdict and sign-off. `advice` holds the latest review and the actions still open.
    `reviews` are those of the current version, oldest first, up to the review of `advice`.
    """
    if advice is None or advice.set_aside:
        return [Matter("not_current", "failed" if now.has_failed else "never_run")]
    found = [*_to_decide(advice, reviews, now), *_gaps(advice.review, now)]
    for action in advice.actions:
        # Interim changes (loadings that serve until a refit) are decided with the refit, and share its due date.
        found += _progress(action, advice.refit if action.interim and advice.refit else action, reviews, now.today)
    return sorted(found, key=lambda matter: STATUSES.index(matter.status))


def status(found: Sequence[Matter]) -> Status:
    return min((matter.status for matter in found), key=STATUSES.index, default="no_action")


def _to_decide(advice: Advice, reviews: Sequence[Review], now: Circumstances) -> Iterator[Matter]:
    latest = advice.review
    if now.is_escalated and latest.verdict == "NO_VERDICT" and not latest.is_signed:
        yield Matter("needs_decision", "escalation")
    since = now.challenger_since
    if since and not any(each.is_signed and each.period and each.period >= since for each in reviews):
        yield Matter("needs_decision", "challenger")
    for review in (*advice.decisions, latest):
        if review.lapsed and not review.sign_off:
            yield Matter("needs_decision", "lapsed", review=review)


def _gaps(latest: Review, now: Circumstances) -> Iterator[Matter]:
    """Why the model's health is unknown. An escalated NO_VERDICT that nobody has signed is left to `_to_decide`."""
    if now.has_failed:
        yield Matter("not_current", "failed")
    elif now.expected and latest.period and latest.period.end < now.expected.end:
        yield Matter("not_current", "late")
    elif latest.in_force == "NO_VERDICT" and (latest.is_signed or not now.is_escalated):
        yield Matter("not_current", "no_verdict")


def _progress(action: Action, call: Action, reviews: Sequence[Review], today: date) -> Iterator[Matter]:
    """Whether an action is undecided, decided or overdue. `call` is the action or, if it is interim, its refit.

    A decision and its due date hold for as long as later periods ask for the same action. The decision covers only the
    changes that were asked for when it was signed, and later ones that `_are_alike` accepts.
    """
    first, last = call.period, call.last_called
    calls = [each for each in reviews if first and last and each.period and first <= each.period <= last]
    answered = [each for each in calls if each.sign_off and (each.in_force == call.in_force or each.period == last)]
    approved = [each for each in answered if each.is_signed]
    if not approved or approved[-1] is not answered[-1]:
        yield Matter("needs_decision", "action", action, answered[-1] if answered else None)
        return
    decision = approved[-1]
    due = next((each.sign_off.due for each in reversed(approved) if each.sign_off and each.sign_off.due), None)
    if due is None and (signed := (approved[0] if call.is_refit else decision).sign_off):
        due = signed.at.date() + (_TIME_TO_REFIT if call.is_refit else _TIME_TO_APPLY)
    was_signed_itself = decision.period == action.last_called and decision.signed_for is None
    still_holds = action.is_refit or was_signed_itself or _are_alike(decision.approved, action.changes)
    if not still_holds:
        yield Matter("needs_decision", "action", action, decision)
    if due and due < today and (still_holds or decision.approved):
        yield Matter("overdue", "action", action, decision, due)
    elif still_holds:
        yield Matter("decided", "action", action, decision, due)


def _are_alike(approved: Sequence[Change], asked: Sequence[Change]) -> bool:
    """Whether the changes cover the same parts of the book, and the new evidence supports each approved factor."""

    def is_alike(old: Change, new: Change) -> bool:
        is_near = abs(new.factor / old.factor - 1) < SAME_FACTOR
        is_within = new.low is not None and new.high is not None and new.low <= old.factor <= new.high
        return old.where == new.where and (is_near or is_within)

    return len(approved) == len(asked) and all(any(is_alike(old, new) for old in approved) for new in asked)
