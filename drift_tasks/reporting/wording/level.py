"""Sentences on the whole book's A/E (the level): its trend and seasons, the factor that corrects it, and its chart."""

from math import log

from drift_tasks.assessment.result import Result
from drift_tasks.decision.changes import Change
from drift_tasks.decision.findings import Finding
from drift_tasks.decision.fitted_level import Interval, PooledLevel
from drift_tasks.reporting.wording import assumptions, terms
from drift_tasks.reporting.wording import formats as fmt

_VISIBLE_GAP = 0.01  # a smaller gap between the factor and the A/E, or a smaller seasonal effect, is not explained


def of(result: Result) -> PooledLevel | None:
    return result.pooled.level if result.pooled else None


def stated_trend(result: Result) -> Interval | None:
    """The yearly trend of the tested outcome, if the level is off and the correction includes a trend."""
    level = of(result)
    return level.new_business.trend if level and level.new_business and result.level_is_off else None


def trend_headline(result: Result) -> str | None:
    trend = stated_trend(result)
    if not (trend and result.is_mostly_trend):
        return None
    pace, assumed = f"about {fmt.percent(abs(trend.value))} a year", "what you assume"
    asked = next((change.trend for change in result.changes if change.trend), None)
    if asked and result.model.traits.is_binary:
        assumed += f", or {fmt.yearly(asked)} on the odds of {terms.given(result).noun}"
    if result.model.traits.has_amounts and trend.value > 0:
        return f"There is claims inflation of {pace} beyond {assumed}."
    side = "above" if trend.value > 0 else "below"
    return f"The trend in the {terms.tested(result).rate} is {pace} {side} {assumed}."


def trend(result: Result) -> str | None:
    found = stated_trend(result)
    if not found:
        return None
    pace = f"{fmt.yearly(found.value)} (95% interval {fmt.percent_span(found.low, found.high)})"
    if not result.is_mostly_trend:
        return f"That is mostly a step. Apart from it, the trend differs from what you assume by {pace}."
    doubt = " It may yet prove to be a single step." if found.low * found.high <= 0 else ""
    return f"That is most likely a trend, of {pace}.{doubt}"


def allowing_for_seasons(finding: Finding, result: Result) -> str:
    level, span = of(result), result.windows["monitor"].period
    if not (level and level.path and span):
        return ""
    seasons = [point.season for point in level.path if point.span.start < span.end][-finding.periods :]
    return ", allowing for the seasons" if abs(sum(seasons) / len(seasons) - 1) >= _VISIBLE_GAP else ""


def as_charged(result: Result) -> str | None:
    level = of(result)
    if not (level and level.charged_ratio):
        return None
    stored = "the forecasts as they were made" if result.model.traits.is_binary else "the prices really charged"
    ae = f"the {terms.tested_ae(result)} was {fmt.fixed(level.charged_ratio)}"
    return f"Those figures are on-levelled. On {stored}, {ae}."


def chart_caption(result: Result) -> str:
    prices = "forecasts" if result.model.traits.is_binary else "prices"
    reading = f"Where it is above the {prices}, they are too low."
    if "may_not_last" in result.conditions:
        reading = "It is drawn as if the latest move will last."
    is_loaded = any(change.where and change.is_in_force for change in result.windows["monitor"].recalibrations)
    model = "the model with its recorded loadings" if is_loaded else "the model as fitted"
    scale = f"All are multiples of {model}, with 95% intervals."
    return f"{scale} The level leaves out seasons and one-offs. {reading}"


def whole_book(result: Result) -> Change | None:
    """The change that the run asks for, if it is a single factor for the whole book."""
    return result.changes[0] if result.changes and result.factor_to_apply else None


def in_detail(change: Change, result: Result) -> str:
    """Restates the factor as a change of intercept, with any trend, for the person who will apply it."""
    intercept = fmt.fixed(log(change.factor), 4, signed=True)
    scale, yearly = "logit" if result.model.traits.is_binary else "log", fmt.fixed(1 + (change.trend or 0))
    return fmt.sentences(
        f"A factor of {fmt.fixed(change.factor)} is a change of {intercept} in the intercept, on the {scale} scale.",
        f"A term written y years later carries that factor times {yearly} to the power y." if change.trend else None,
    )


def rests_on(result: Result) -> str | None:
    """Why the factor is not simply this period's A/E."""
    found = of(result)
    if not found:
        return None
    return fmt.sentences(
        _projection(found, result) or _weighting(found, result),
        _seasons(found, result),
        "It comes on top of the recorded factor." if is_pending(result) else None,
        "The segments’ errors are those left after it." if result.verdict == "REFIT" else None,
    )


def _projection(found: PooledLevel, result: Result) -> str | None:
    if not (found.new_business and stated_trend(result)):
        return None
    reach = "to" if result.model.traits.is_binary else "over the year’s cover of a term written on"
    return (
        f"The level is now {terms.against_expected(found.factor)}. The factor projects that {reach} "
        f"{fmt.day(found.new_business.written_from)}, from when the trend runs."
    )


def _weighting(found: PooledLevel, result: Result) -> str | None:
    ratio, ae = found.ratio / found.season, ("pooled " if found.periods > 1 else "") + terms.tested_ae(result)
    if abs(found.factor - ratio) < _VISIBLE_GAP:
        return None
    if abs(found.factor - 1) < abs(ratio - 1):
        return f"It corrects less than the {ae} shows, since part of a striking reading seldom lasts."
    return f"It corrects more than the {ae} shows, since it gives the latest periods more weight."


def _seasons(found: PooledLevel, result: Result) -> str | None:
    is_latest = abs(found.latest_season - 1) >= abs(found.season - 1)
    season, when = (found.latest_season, "this period") if is_latest else (found.season, "the pooled periods")
    if abs(season - 1) < _VISIBLE_GAP:
        return None
    ae, usual = terms.tested_ae(result), f"{fmt.percent(abs(season - 1))} {'higher' if season > 1 else 'lower'}"
    return f"It allows for the seasons, which make the {ae} of {when} {usual} than that of a whole year."


def is_pending(result: Result) -> bool:
    """Whether a factor is recorded for a day that has not come."""
    return any(change.reach == "not_yet" for change in result.windows["monitor"].recalibrations)


def beyond_the_cap(result: Result) -> str | None:
    """Warns that a factor fitted to capped losses may be too small for uncapped ones, since a cap damps inflation."""
    cap = result.model.large_losses
    if not cap or cap.predictions == "capped":
        return None
    return "The factor balances capped losses only: review the large-loss loading too."


def rate_change(result: Result) -> str | None:
    change, outcome = result.rate_change, terms.tested(result)
    if not change:
        return None
    before, after = outcome.per_unit(change.reference), outcome.per_unit(change.monitor)
    adjusted = {"development": assumptions.is_developed(result), "season": result.model.seasonal_factors}
    # Only frequency and burning cost (`per_year`) are adjusted by scaling exposure, so only their rates reflect it.
    allowed = [name for name, used in adjusted.items() if used and result.model.traits.per_year]
    rate = ("capped " if result.model.large_losses else "") + outcome.rate
    rate += f", allowing for {fmt.listed(allowed)}," if allowed else ""
    total, mix, shared, rest = (
        fmt.percent(part, signed=True) for part in (change.total, change.mix, change.level, change.rest)
    )
    return (
        f"The {rate} is {after}, against {before} in {terms.window(result, 'reference')} ({total}). "
        f"The model expected {mix} from the mix of business, a change of level shared by all risks gives {shared}, "
        f"and the rest, which includes any segment that has moved, gives {rest}. The three multiply to the total."
    )
