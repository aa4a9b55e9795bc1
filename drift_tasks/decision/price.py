"""Gives one verdict and one list of rate changes for all the models that make up a price. See docs/prices.md.

A price is the sum of its perils' costs, each the product of its models (the "parts"), times any factor recorded
on its "total", an optional model that monitors the whole price.
A gap is the log of the factor that a model, or the price, needs on top of the rate changes recorded as live.
A model's "advice" holds its latest verdict and the refit or rate changes that it still needs.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp, expm1, hypot, log, sqrt

from drift_tasks.decision.advice import Advice, PriceCall
from drift_tasks.decision.changes import Change
from drift_tasks.decision.verdict import Verdict
from drift_tasks.stats.tails import Z_95

# A gap must exceed this many standard errors (99%), as it is retested every period with no credibility weighting.
CLEAR = 2.58
USUAL_GAP = 0.1  # the standard deviation of a model's gap before anything is known of it
LEAST_CHANGE = 0.01  # a smaller factor is not worth recording


@dataclass(frozen=True)
class Member:
    """One model of the price, with its latest estimated gap and its recorded rate changes."""

    advice: Advice | None = None  # the model's own advice, before the price's list is applied
    gap: float = 0.0
    variance: float = USUAL_GAP**2
    recorded: float = 0.0  # the log of what its recorded changes multiply new business by
    recorded_since: float = 0.0  # the part of that which came after its latest run
    has_trend: bool = False  # one of its recorded changes includes a trend

    @property
    def asked(self) -> list[Change]:
        return self.advice.recalibration.changes if self.advice and self.advice.recalibration else []

    @property
    def is_settled(self) -> bool:
        """A person has chosen its factor, or has let its error stand."""
        if not self.advice:
            return False
        if action := self.advice.recalibration:
            return action.is_overridden
        accepted = any(each.accepts_the_error and each.in_force == "OK" for each in self.advice.decisions)
        return self.advice.review.is_overridden or accepted

    def effect(self, changes: Sequence[Change]) -> float:
        """The log of what `changes` do to the model's level.

        A list with loadings is fitted to leave no gap, so the loadings account for whatever the whole book's factor
        leaves.
        """
        loadings = self.gap - whole_book(self.asked) if any(change.where for change in changes) else 0.0
        return whole_book(changes) + loadings


@dataclass(frozen=True)
class Peril:
    models: Sequence[str]  # the models whose predictions multiply to give the peril's cost
    cost: float  # the yearly cost at present prices, or 0 if it is not known yet


@dataclass(frozen=True)
class PriceVerdict:
    verdict: Verdict
    changes: dict[str, list[Change]]  # by the model that each is applied to, and recorded on
    advice: dict[str, Advice]  # each reviewed model's advice, amended to agree with `changes`
    needed: Change | None = None  # what the whole price would have to be multiplied by. None with no evidence at all
    rests_on_total: bool = False  # `needed` comes from the total's evidence, in place of the parts'


def judge_price(
    title: str, perils: Sequence[Peril], members: Mapping[str, Member], total: str | None, material: float
) -> PriceVerdict:
    """Lists the parts' own changes, less what the total's factor already covers, plus what the price still lacks."""
    book = _Book([peril for peril in perils if peril.cost > 0], members)
    unweighed = [peril for peril in perils if peril.cost <= 0]
    whole = members[total] if total else Member()
    changes = {name: member.asked for name, member in members.items() if name != total}
    needed, rests_on_total = None, False
    if book.perils or (whole.advice and whole.variance < USUAL_GAP**2):
        gap, se, rests_on_total = _gap(book, unweighed, whole, material)
        needed = _change(gap, se)
        changes = _less_what_is_covered(book, changes, gap, whole, material)
        effect = book.effect(changes)
        if total and whole.is_settled:
            changes[total] = whole.asked
        elif left := _left_to_correct(book, changes, gap - effect, se, whole, rests_on_total, material):
            if total and (rests_on_total or whole.recorded or not book.free(changes)):
                changes[total] = whole.asked if left == whole_book(whole.asked) else [_change(left, se)]
            else:
                changes |= _shared_out(book, changes, left)
    changes = {name: listed for name, listed in changes.items() if listed}

    known = {name: member.advice for name, member in members.items() if member.advice}
    verdict: Verdict = "RECALIBRATE" if changes else "OK"
    if any(advice.refit for advice in known.values()):
        verdict = "REFIT"
    elif not changes and (needed is None or all(each.review.in_force == "NO_VERDICT" for each in known.values())):
        verdict = "NO_VERDICT"
    advice = {}
    for name, own in known.items():
        call = PriceCall(title=title, verdict=verdict, is_total=name == total, elsewhere=bool(changes.keys() - {name}))
        advice[name] = own.within_price(call, changes.get(name, []))
    return PriceVerdict(verdict, changes, advice, needed, rests_on_total)


@dataclass(frozen=True)
class _Book:
    perils: Sequence[Peril]
    members: Mapping[str, Member]

    @property
    def shares(self) -> dict[str, float]:
        """The share of the price that rests on each model. A frequency model may serve several perils."""
        whole = sum(peril.cost for peril in self.perils)
        names = dict.fromkeys(name for peril in self.perils for name in peril.models)
        return {name: sum(peril.cost for peril in self.perils if name in peril.models) / whole for name in names}

    def combined(self, logs: Mapping[str, float]) -> float:
        """ln(Σ cost × the product of its models' factors / Σ cost), over the perils."""
        moved = sum(peril.cost * exp(sum(logs.get(name, 0) for name in peril.models)) for peril in self.perils)
        return log(moved / sum(peril.cost for peril in self.perils)) if self.perils else 0.0

    def effect(self, changes: Mapping[str, list[Change]]) -> float:
        return self.combined({name: self.members[name].effect(listed) for name, listed in changes.items()})

    def free(self, changes: Mapping[str, list[Change]]) -> dict[str, Member]:
        """The parts that can take a share of the price's gap: nobody has dealt with them since their latest run."""
        parts = {name: self.members[name] for name in self.shares if not changes.get(name)}
        return {
            name: part for name, part in parts.items() if part.advice and not (part.is_settled or part.recorded_since)
        }


def _gap(book: _Book, unweighed: Sequence[Peril], total: Member, material: float) -> tuple[float, float, bool]:
    """The price's gap, its standard error, and whether they come from the total's evidence in place of the parts'.

    The total's predictions may hold all, some or none of the parts' recorded changes, so its evidence gives a range.
    Only the end of that range which is nearest to the parts' figure is believed, so no change is asked for twice.
    """
    parts = {name: book.members[name] for name in book.shares}
    gaps = {name: part.effect(part.asked) if part.is_settled else part.gap for name, part in parts.items()}
    gap = book.combined(gaps) - total.recorded
    se = sqrt(sum(share**2 * parts[name].variance for name, share in book.shares.items()))
    if not total.advice or total.is_settled:
        return gap, se, False
    in_parts = book.combined({name: part.recorded for name, part in parts.items()})
    let_stand = book.combined({name: part.gap for name, part in parts.items()}) - book.combined(gaps)
    # A peril whose cost is not known yet might be nearly all of the price, so its changes widen the range in full.
    changed = {name: each.recorded + each.effect(each.asked) for name, each in book.members.items()}
    in_others = [sum(changed[name] for name in peril.models) for peril in unweighed]
    ends = [total.gap - let_stand - moved for moved in (0, in_parts, *in_others)]
    low, high = min(ends), max(ends)
    nearest, total_se = min(max(gap, low), high), sqrt(total.variance)
    periods = [part.advice.review.period for part in parts.values() if part.advice and part.advice.review.period]
    is_recent = all(total.advice.review.period and total.advice.review.period.end >= each.end for each in periods)
    total_calls = any(not each.where for each in total.asked) and abs(expm1(nearest)) >= material
    calls_alone = total_calls and not _is_off(gap, se, material)
    disagrees = is_recent and abs(gap - nearest) > CLEAR * hypot(se, total_se)
    if not parts or (nearest != gap and (calls_alone or disagrees)):
        return nearest, total_se, True
    return gap, se, False


def _less_what_is_covered(
    book: _Book, changes: dict[str, list[Change]], gap: float, total: Member, material: float
) -> dict[str, list[Change]]:
    """Reduces the parts' changes by as much as the factor recorded on the total already covers."""
    level = {name: [each for each in listed if not each.where] for name, listed in changes.items()}
    asked = book.effect({name: listed for name, listed in level.items() if not book.members[name].is_settled})
    covered = min(max(book.effect(changes) - gap, min(total.recorded, 0)), max(total.recorded, 0))
    kept = min(max(1 - covered / asked, 0), 1) if asked else 1

    def reduced(change: Change, part: Member) -> list[Change]:
        if change.where or part.is_settled:
            return [change]
        if total.has_trend:
            change = change.model_copy(update={"trend": None, "trend_low": None, "trend_high": None})
        if abs((1 - kept) * log(change.factor)) < LEAST_CHANGE:
            return [change]
        smaller = _change(kept * log(change.factor), sqrt(part.variance)).model_copy(update={"trend": change.trend})
        return [smaller] if abs(smaller.factor - 1) >= material else []

    return {
        name: [left for change in listed for left in reduced(change, book.members[name])]
        for name, listed in changes.items()
    }


def _left_to_correct(
    book: _Book,
    changes: Mapping[str, list[Change]],
    left: float,
    se: float,
    total: Member,
    rests_on_total: bool,
    material: float,
) -> float:
    """Returns the remaining gap `left` if it calls for a change, and otherwise 0."""
    if rests_on_total and total.asked:  # The total's own run has already tested this change.
        own = whole_book(total.asked)
        if abs(left - own) < LEAST_CHANGE:
            return own
    # If only some of the price's changes have been recorded, the rest are still asked for, even if now immaterial.
    answered = {
        name: part.recorded_since
        for name, part in book.members.items()
        if part.advice and not part.advice.review.changes
    }
    before = left + book.combined(answered)
    is_unfinished = _is_off(before, se, material) and left * before > 0 and book.free(changes)
    return left if _is_off(left, se, material) or (is_unfinished and abs(left) > Z_95 * se) else 0.0


def _shared_out(book: _Book, changes: Mapping[str, list[Change]], left: float) -> dict[str, list[Change]]:
    """Shares `left` among `book.free` parts, preferring gaps of its sign. Each gets credibility × gap + a top-up."""
    free, shares = book.free(changes), book.shares
    parts = {name: part for name, part in free.items() if part.gap * left > 0 and abs(part.gap) >= LEAST_CHANGE} or free
    if not parts:
        return {}
    own = {name: part.gap * USUAL_GAP**2 / (USUAL_GAP**2 + part.variance) for name, part in parts.items()}
    on_top = (left - book.combined(own)) / sum(shares[name] for name in parts)
    if abs(on_top) > abs(left):  # These parts are too small a share of the price to carry the rest of the gap.
        on_top = 0.0
    logs = {name: gap + on_top for name, gap in own.items() if abs(expm1(gap + on_top)) >= LEAST_CHANGE}
    return {name: [_change(value, sqrt(parts[name].variance))] for name, value in logs.items()}


def _is_off(gap: float, se: float, material: float) -> bool:
    return abs(gap) > CLEAR * se and abs(expm1(gap)) >= material


def whole_book(changes: Sequence[Change]) -> float:
    return sum(log(change.factor) for change in changes if not change.where)


def _change(gap: float, se: float) -> Change:
    return Change(factor=exp(gap), low=exp(gap - Z_95 * se), high=exp(gap + Z_95 * se))
