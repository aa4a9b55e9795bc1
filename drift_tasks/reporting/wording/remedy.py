"""The factor that mends a level, and the brief for a refit."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.remedy import BriefItem
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import grounds, shapes, terms

_ROLES = {"cause": "Likely cause", "knock_on": "Knock-on", "band": "Band", "other": "Also off"}


def factor(result: Result) -> str | None:
    """What to multiply by: the odds for a 0/1 outcome, which keeps probabilities under 1, and otherwise the rates."""
    fix = result.recalibration
    return fmt.fixed(fix.odds_factor or fix.factor) if fix else None


def correction(result: Result) -> str | None:
    fix = result.recalibration
    if not fix:
        return None
    what, scale = (f"the predicted odds of {terms.given(result).noun}", "logit")
    if not fix.odds_factor:
        what, scale = "every prediction", "log"
    interval = fmt.span(fix.odds_low or fix.low, fix.odds_high or fix.high)
    return (
        f"Multiply {what} by {factor(result)} (95% interval {interval}). "
        f"That is a change of {fmt.fixed(fix.intercept_change, 4, signed=True)} in the intercept, on the {scale} scale."
    )


def doubt(result: Result) -> str | None:
    """Says what the factor rests on, where that is not simply this period's A/E."""
    level = result.pooled and result.pooled.level
    if not level or level.periods == 1:
        return None
    return f"It rests on the {level.periods} periods from {level.since}, whose pooled A/E is {fmt.fixed(level.ratio)}."


def what_remains(result: Result) -> str | None:
    if not result.autocalibration:
        return None
    bands = result.autocalibration.bands
    if len(bands) == 1:
        return "The predictions form one band, which the factor balances."
    left, off = [band.rebalanced for band in bands], sum(not b.rebalanced_low <= 1 <= b.rebalanced_high for b in bands)
    return (
        f"After the change, the {terms.tested_ae(result)} by {terms.band(result)} would run from "
        f"{fmt.span(min(left), max(left), 2)}. Of the {len(bands)} bands, {off or 'none'} would be clearly off, "
        "with a 95% interval that excludes 1."
    )


def beyond_the_cap(result: Result) -> str | None:
    """A cap damps inflation, so the factor can be too small for a model of whole losses."""
    cap = result.model.large_losses
    if not cap or cap.predictions == "capped":
        return None
    return "The factor balances capped losses only: review the large-loss loading too."


def subject(item: BriefItem) -> str:
    if item.finding and not item.cell and item.tilt is None:
        return fmt.capital(shapes.subject(item.finding))
    if not item.cell:
        return f"Relativities too {_slope(item)}"
    if item.feature is None:
        return f"Predictions {item.cell.label}"
    return terms.segment(item.feature, item.cell.label)


def role(item: BriefItem) -> str:
    text = _ROLES[item.role] + ("" if item.explained_by is None else f" of {item.explained_by + 1}")
    return f"{text} (new)" if item.cell and item.cell.is_new and item.feature is not None else text


def likely_cause(result: Result) -> str | None:
    causes = [item for item in result.brief if item.role == "cause"]
    if result.verdict != "REFIT" or not causes:
        return None
    named = [
        terms.segment(item.feature, item.cell.label, in_prose=True)
        if item.cell
        else shapes.subject(item.finding)
        if item.finding and item.tilt is None
        else f"a spread of relativities that is now too {_slope(item)}"
        for item in causes
    ]
    return f"The likely {'cause is' if len(causes) == 1 else 'causes are'} {fmt.listed(named, 2)}."


def steepness(item: BriefItem, result: Result) -> str:
    tilt = item.tilt or 0.0
    high, low = ("over", "under") if tilt < 0 else ("under", "over")
    return (
        f"Since {terms.against(result, item.against)} the A/E has tilted by {fmt.percent(abs(tilt))} for each standard "
        f"deviation of the log prediction, towards {high}-predicting high risks and {low}-predicting low ones."
    )


def brief(result: Result) -> str:
    if not result.brief:
        return (
            "No band or segment stands out in this period. The fault may be spread thinly, "
            "or lie in a factor that is not monitored."
        )
    knock_ons = any(item.role == "knock_on" for item in result.brief)
    return fmt.sentences(
        likely_cause(result) or "These are off, but none has moved clearly enough to be named as the cause.",
        "A knock-on is off, or has moved, because of its cause, so correct the cause first." if knock_ons else None,
        "Rows overlap, so their excesses do not add up." if len(result.brief) > 1 else None,
    )


def rate_change(result: Result) -> str | None:
    change, outcome = result.rate_change, terms.tested(result)
    if not change:
        return None
    before, after = outcome.per_unit(change.reference), outcome.per_unit(change.monitor)
    adjusted = {"development": grounds.is_developed(result), "season": result.model.seasonal_factors}
    # Only these two families have their exposure scaled, which carries the adjustment into the rate.
    allowed = [name for name, used in adjusted.items() if used and result.model.traits.per_year]
    rate = ("capped " if result.model.large_losses else "") + outcome.rate
    rate += f", allowing for {fmt.listed(allowed)}," if allowed else ""
    total, mix, level, rest = (
        fmt.percent(part, signed=True) for part in (change.total, change.mix, change.level, change.rest)
    )
    return (
        f"The {rate} is {after}, against {before} in {terms.window(result, 'reference')} ({total}). "
        f"The model expected {mix} from the mix of business, a change of level shared by all risks gives {level}, "
        f"and the rest, which includes any segment that has moved, gives {rest}. The three multiply to the total."
    )


def _slope(item: BriefItem) -> str:
    return "steep" if (item.tilt or 0) < 0 else "flat"
