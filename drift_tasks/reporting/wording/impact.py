"""What a run's changes achieve, and what they do to customers. Each gives None where it does not apply."""

from drift_tasks.assessment.impact import Dislocation, Impact
from drift_tasks.assessment.result import Result
from drift_tasks.reporting.wording import changes, names, terms
from drift_tasks.reporting.wording import formats as fmt


def effect(result: Result) -> str | None:
    """For the box at the top of page one."""
    impact = result.impact
    moved = f"It {moves(impact.changes, result)}." if result.interim and impact and impact.changes else None
    return fmt.sentences(_removed(result), moved, _cap(result)) or None


def in_detail(result: Result) -> str | None:
    impact = result.impact
    if not impact:
        return None
    subjects = {"Applying the changes": impact.changes, "Applying all the indicated relativities": impact.indicated}
    return fmt.sentences(
        f"This counts the {fmt.count(impact.policies)} {counted(result)} of {terms.window(result, 'monitor')}.",
        *(f"{subject} {moves(found, result)}." for subject, found in subjects.items() if found),
    )


def _removed(result: Result) -> str | None:
    interim = result.interim
    if not interim:
        return None
    share, low, high = (f"{value:z.0%}".replace("-", "−") for value in (interim.share, interim.low, interim.high))
    return (
        f"The interim correction removes {share} of the {terms.error(result)} (95% interval {low} to {high}): of a "
        f"typical {fmt.percent(interim.before)}, it leaves {fmt.percent(interim.after)} for the refit."
    )


def moves(found: Dislocation, result: Result) -> str:
    """A clause, such as: raises the price of 3,000 policies (10%) by £1.20m a year in all, and lowers none."""
    impact = result.impact
    if not impact:
        return ""

    def some(count: int, money: float | None, noun: str = "") -> str:
        if not count:
            return "none"
        by = f" by {_sum(money, impact, result)} in all" if money else ""
        return f"{fmt.count(count)}{noun} ({fmt.percent(count / impact.policies)}){by}"

    what, noun = f"the {'price' if impact.basis == 'premium' else 'prediction'} of", f" {counted(result)}"
    if not found.rising:
        return f"lowers {what} {some(found.falling, found.paid_less, noun)}, and raises none"
    rises, falls = some(found.rising, found.paid_more, noun), some(found.falling, found.paid_less)
    return f"raises {what} {rises}, and lowers {falls}"


def _cap(result: Result) -> str | None:
    impact, interim = result.impact, result.interim
    if not (impact and impact.cap):
        return None
    held, way = impact.cap, "gives up" if impact.cap.share > 0 else "keeps"
    cost = f"{fmt.percent(abs(held.share))} of the {basis(impact, result)}"
    cost += f" ({_sum(abs(held.money), impact, result)})" if held.money else ""
    without = f"the factor would be {changes.in_short(held.uncapped, names.of(result))}"
    if interim and interim.uncapped_share is not None:
        without = f"the correction would remove {interim.uncapped_share:.0%}"
    return (
        f"The cap of {fmt.setting(held.limit)} holds back {fmt.count(held.policies)} {counted(result)}, and {way} "
        f"{cost}. Without it {without}."
    )


def counted(result: Result) -> str:
    """A severity model sees only the policies that claimed."""
    return "claimants" if result.model.traits.per_claim else "policies"


def basis(impact: Impact, result: Result) -> str:
    expected = f"expected {terms.given(result).noun}"
    return {"premium": "premium", "claims_cost": "expected claims cost", "expected": expected}[impact.basis]


def _sum(money: float, impact: Impact, result: Result) -> str:
    return fmt.money(money, result.model.currency) + (" a year" if impact.per_year else "")
