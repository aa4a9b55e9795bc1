"""Sentences on what each action would gain, how the changes affect customers, and what the mix of business implies."""

from dataclasses import dataclass

from drift_tasks.assessment.gains import ActionGain, Money, RefitGain, Relativity
from drift_tasks.assessment.impact import Dislocation, Impact
from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Kind
from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import actions, findings, terms
from drift_tasks.reporting.wording import formats as fmt

_NEXT_TO_NOTHING = 0.005  # a gain that would be shown as a fraction of one per cent
_MOST, _LITTLE = 0.75, 0.25  # cut-offs for the share of the misfit that the reference already had
_SEGMENTS_NAMED = 3

_BEYOND_A_PLAIN_REFIT = (Kind.POCKET, Kind.INTERACTION)


def how_old(result: Result) -> str | None:
    saving = result.gain and result.gain.refit
    if not saving or saving.in_reference is None or saving.low == 0 or not terms.has_reference(result):
        return None
    share, reference = saving.in_reference / saving.size, terms.window(result, "reference")
    if share >= _MOST:
        return f"Most or all of that misfit was already there in {reference}."
    if share <= _LITTLE:
        return f"Little or none of that misfit was there in {reference}."
    return f"About {fmt.percent(round(share, 1))} of that misfit was already there in {reference}."


def loss_ratio(result: Result) -> str | None:
    ratio = result.gain and result.gain.loss_ratio
    if not ratio:
        return None
    cap = result.model.large_losses
    claims = " of capped claims" if cap and cap.predictions == "capped" else ""
    return (
        f"The loss ratio{claims} is heading for {fmt.percent(ratio.actual)}, where the model expects "
        f"{fmt.percent(ratio.expected)}, on {fmt.money(ratio.premium, result.model.currency)} of earned premium."
    )


def indication(result: Result) -> str | None:
    ratio = result.gain and result.gain.loss_ratio
    if not (ratio and ratio.indicated_change and ratio.projected and ratio.target):
        return None
    change, if_it_lasts = ratio.indicated_change, " if this level lasts" if "may_not_last" in result.conditions else ""
    return (
        f"The indicated rate change is {fmt.percent(change.value, signed=True)}{if_it_lasts} (95% interval "
        f"{fmt.percent_span(change.low, change.high)}): at the rates on record, new business would have a loss ratio "
        f"of {fmt.percent(ratio.projected)} against a target of {fmt.setting(ratio.target)}. "
        "It includes any factor for the whole book that is asked for."
    )


def method(result: Result) -> str:
    assert result.gain and result.gain.refit
    periods, left_out = result.gain.refit.periods, [*map(terms.names(result).feature, result.gain.not_priced)]
    scored = f"the latest {periods} periods" if periods > 1 else terms.window(result, "monitor")
    return fmt.sentences(
        f"The refit’s gain is that of a trial correction, on policies of {scored} that it was not fitted on.",
        "It has no interactions or new factors, so a full refit may gain more.",
        f"It leaves out {fmt.listed(left_out)}, which may not be priced on." if left_out else None,
    )


def clear_changes(result: Result) -> list[Relativity]:
    """The indicated relativities whose interval excludes 1, ordered by share of the book times squared change."""
    listed = result.gain.relativities if result.gain else []
    clear = [each for each in listed if not each.low <= 1 <= each.high]
    return sorted(clear, key=lambda each: -each.share * (each.indicated - 1) ** 2)


def outlook(result: Result) -> str | None:
    return fmt.sentences(_mix(result), _underpriced(result)) or None


def _mix(result: Result) -> str | None:
    outlook, outcome = result.outlook, terms.given(result)
    if not outlook:
        return None
    since = terms.window(result, "reference")
    if abs(outlook.mix) < _NEXT_TO_NOTHING:
        return f"The mix of business leaves the predicted {outcome.rate} where it was in {since}."
    return (
        f"The mix of business has {'raised' if outlook.mix > 0 else 'lowered'} the predicted {outcome.rate} by "
        f"{fmt.percent(abs(outlook.mix))} since {since}, from {outcome.per_unit(outlook.reference_rate)} to "
        f"{outcome.per_unit(outlook.monitor_rate)}. The model allows for that."
    )


def _underpriced(result: Result) -> str | None:
    outlook = result.outlook
    if not outlook or not outlook.unpriced:
        return None
    effect, known = outlook.unpriced, "under-forecast" if result.model.traits.is_binary else "underpriced"
    named = [
        f"{terms.names(result).segment(each.feature, each.label)} "
        f"(which needs {fmt.percent(each.indicated - 1)} more, up from "
        f"{fmt.percent(each.reference)} to {fmt.percent(each.monitor)} of the expected)"
        for each in outlook.growing
    ]
    moving = f"Business is moving into segments known to be {known}: {fmt.listed(named, _SEGMENTS_NAMED)}."
    size = f"In all, the mix should move the {terms.tested_ae(result)} by {fmt.percent(effect.size, signed=True)}"
    return fmt.sentences(
        moving if named else None,
        f"{size} ({fmt.percent_span(effect.low, effect.high)})." if abs(effect.size) >= _NEXT_TO_NOTHING else None,
    )


def savings(result: Result) -> dict[str, ActionGain]:
    gain = result.gain
    named = {"Recalibrate": gain.recalibrate, "Refit, beyond that": gain.refit} if gain else {}
    return {name: saving for name, saving in named.items() if saving}


def period(result: Result) -> str:
    """The time that the sums of money cover."""
    return "a year" if result.gain and result.gain.money and result.gain.money.per_year else "in the window"


@dataclass(frozen=True)
class Option:
    """A row of page one's table of what recalibrating and refitting would gain."""

    verdict: Verdict  # the verdict that would call for this action
    name: str
    size: str
    interval: str
    money: str | None  # None for a gain that may be chance
    meaning: str  # what the money is, such as "of shortfall"
    remark: str

    def in_words(self, result: Result) -> str:
        money = f": about {self.money} {self.meaning}" if self.money else ""
        removes = f"Removes a typical {terms.error(result)} of {self.size} ({self.interval}){money}."
        return fmt.sentences(removes, self.remark)


def options(result: Result) -> list[Option]:
    return [_option(name, saving, result) for name, saving in savings(result).items()]


def _option(name: str, saving: ActionGain, result: Result) -> Option:
    is_binary, is_short = result.model.traits.is_binary, result.recalibration and result.recalibration.factor > 1
    if isinstance(saving, RefitGain):
        verdict: Verdict = "REFIT"
        remark = _of_a_refit(saving, result)
        meaning = "forecast for the wrong customers" if is_binary else "moved between customers"
    else:
        verdict, remark = "RECALIBRATE", _of_the_level(saving, result)
        short, over = ("under-forecast", "over-forecast") if is_binary else ("of shortfall", "of surplus")
        meaning = short if is_short else over
    money = f"{fmt.money(saving.money or 0, result.model.currency)} {period(result)}"
    size, interval = fmt.percent(saving.size), fmt.percent_span(saving.low, saving.high, signed=False)
    remark = remark if result.advice.stands else ""  # it recommends action, so omit it once the verdict is superseded
    return Option(verdict, name, size, interval, money if _is_valued(saving, result) else None, meaning, remark)


def _is_valued(saving: ActionGain, result: Result) -> bool:
    """A gain that may be chance is not put in money."""
    return bool(saving.money) and (saving.low > 0 or (result.level_is_off and not isinstance(saving, RefitGain)))


def note(result: Result) -> str:
    of = f" The recalibration’s is of the predicted {terms.given(result).noun}." if result.complement else ""
    is_unknown = result.gain and not result.gain.refit
    return fmt.sentences(
        f"A typical {terms.error(result)} is how far off one policy’s prediction typically is.{of}",
        "Ranges are 95% intervals.",
        "With no monitored feature to price on, a refit’s gain is not known." if is_unknown else None,
        _sums(result),
    )


def _sums(result: Result) -> str | None:
    """Says what each sum of money in the table is a share of, so that a reader can check it."""
    valued = [saving for saving in savings(result).values() if _is_valued(saving, result)]
    base, model = result.gain and result.gain.money, result.model
    if not (valued and base):
        return None
    text = f"The {'sums are' if len(valued) > 1 else 'sum is'} "
    text += ", and ".join(_share_of(saving, base, result) for saving in valued)
    if base.basis == "mean_claim_cost":
        text += f", at {fmt.money(model.mean_claim_cost or 0, model.currency)} a claim"
    if isinstance(valued[-1], RefitGain):
        paid = "" if model.traits.is_binary else ": the undercharged would pay that much more, and the others less"
        text += f". A refit’s sum is not profit{paid}"
    return f"{text}."


def _share_of(saving: ActionGain, base: Money, result: Result) -> str:
    """States a sum as a share of premium, or else of expected claims (recalibration) or actual claims (refit)."""
    money, is_refit = saving.money or 0, isinstance(saving, RefitGain)
    side, outcome = ("actual", terms.tested) if is_refit else ("expected", terms.given)
    what = f"{side} claims"
    if base.basis == "premium":
        what = f"premium on {side} {outcome(result).noun}" if result.model.traits.is_binary else "premium"
    share = money / base.amount if is_refit else saving.size
    return f"{fmt.percent(share)} of {fmt.money(money / share, result.model.currency)} of {what} {period(result)}"


def _of_the_level(saving: ActionGain, result: Result) -> str:
    if result.interim:
        return "One factor would leave the fault in place, so the loadings take its place."
    if result.level_is_off:
        return "One factor for the whole book."
    return "Not called for." if saving.low else "Within what chance explains."


def _of_a_refit(saving: RefitGain, result: Result) -> str:
    limit, lead = result.thresholds.refit_gain, findings.lead(result)
    if result.verdict != "REFIT":
        called = f"Called for from a low end of {fmt.setting(limit)}, unless the committee has accepted the misfit."
        return called if saving.low else "No clear gain."
    if lead and lead.kind in _BEYOND_A_PLAIN_REFIT:
        return "This estimate has no interactions, so it understates what fixing this one would gain."
    if lead and result.gain and lead.feature in result.gain.not_priced:
        return "It leaves out the feature at fault, which may not be priced on."
    if lead and lead.feature and result.pooled and lead.feature not in result.pooled.crossed:
        return "This estimate covers only some features, and not the one at fault."
    return "From the monitored factors alone. A full refit may gain more."


def effect(result: Result) -> str | None:
    """Says how much mispricing the stopgap loadings remove, whose prices move, and what capping those moves costs."""
    impact = result.impact
    moved = f"It {_moves(impact.changes, impact, result)}." if result.interim and impact and impact.changes else None
    return fmt.sentences(_removed(result), moved, _cap(result)) or None


def customer_impact(result: Result) -> str | None:
    impact = result.impact
    if not impact:
        return None
    subjects = {"Applying the changes": impact.changes, "Applying all the indicated relativities": impact.indicated}
    said = (f"{subject} {_moves(found, impact, result)}." for subject, found in subjects.items() if found)
    return fmt.sentences(*said)


def _removed(result: Result) -> str | None:
    interim = result.interim
    if not interim:
        return None
    share, low, high = (f"{value:z.0%}".replace("-", "−") for value in (interim.share, interim.low, interim.high))
    return (
        f"The interim correction removes {share} of the {terms.error(result)} (95% interval {low} to {high}): of a "
        f"typical {fmt.percent(interim.before)}, it leaves {fmt.percent(interim.after)} for the refit."
    )


def _moves(found: Dislocation, impact: Impact, result: Result) -> str:
    """A clause, such as: raises the price of 3,000 policies (10%) by £1.20m a year in all, and lowers none."""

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
    without = f"the factor would be {actions.in_short(held.uncapped, terms.names(result))}"
    if interim and interim.uncapped_share is not None:
        without = f"the correction would remove {interim.uncapped_share:.0%}"
    return (
        f"The cap of {fmt.setting(held.limit)} holds back {fmt.count(held.policies)} {counted(result)}, and {way} "
        f"{cost}. Without it {without}."
    )


def counted(result: Result) -> str:
    """What to call the policies counted. A severity model sees only those that claimed, so they are claimants."""
    return "claimants" if result.model.traits.per_claim else "policies"


def basis(impact: Impact, result: Result) -> str:
    expected = f"expected {terms.given(result).noun}"
    return {"premium": "premium", "claims_cost": "expected claims cost", "expected": expected}[impact.basis]


def _sum(money: float, impact: Impact, result: Result) -> str:
    return fmt.money(money, result.model.currency) + (" a year" if impact.per_year else "")
