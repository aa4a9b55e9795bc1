"""Sentences on the whole book's A/E (the level): its trend and seasons, the factor that corrects it, and its chart."""

from datetime import date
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


def _accounts_for(trend: Interval, finding: Finding) -> bool:
    """Whether a trend gives at least half of the level's error, even had it begun a year before the error showed."""
    years = 1 + finding.periods / (finding.since.per_year if finding.since else 1)
    error = log(1 + (finding.size or 0))
    return years * log(1 + trend.value) * error >= error**2 / 2


def trend_headline(finding: Finding, result: Result) -> str | None:
    trend = stated_trend(result)
    if not (trend and _accounts_for(trend, finding)):
        return None
    pace, assumed = f"about {fmt.percent(abs(trend.value))} a year", "what you assume"
    asked = next((change.trend for change in result.changes if change.trend), None)
    if asked and result.model.traits.is_binary:
        assumed += f", which is {fmt.percent(asked, signed=True)} a year on the odds of {terms.given(result).noun}"
    if result.model.traits.has_amounts and trend.value > 0:
        return f"There is claims inflation of {pace} beyond {assumed}."
    if _has_recorded_trend(result) or result.model.indexation:
        side = "above" if trend.value > 0 else "below"
        return f"The trend in the {terms.tested(result).rate} is {pace} {side} {assumed}."
    moving = "rising" if trend.value > 0 else "falling"
    return f"The {terms.tested(result).rate} is {moving} by {pace} beyond {assumed}."


def trend(finding: Finding, result: Result) -> str | None:
    found = stated_trend(result)
    if not found:
        return None
    pace = f"{fmt.percent(found.value, signed=True)} a year (95% interval {fmt.percent_span(found.low, found.high)})"
    if not _accounts_for(found, finding):
        return f"That is mostly a step. Apart from it, the trend differs from what you assume by {pace}."
    doubt = " It may yet prove to be a single step." if found.low * found.high <= 0 else ""
    return f"That is most likely a trend, of {pace}.{doubt}"


def projection(result: Result) -> str | None:
    """Explains that a factor with a trend is projected to new business, and so differs from today's level."""
    level = of(result)
    if not (level and level.new_business and stated_trend(result)):
        return None
    day = fmt.day(level.new_business.written_from)
    now = f"The level is now {terms.against_expected(level.factor)}."
    if result.model.traits.is_binary:
        return f"{now} The factor projects that to {day}, from when the trend should run."
    return f"{now} The factor projects that over the year’s cover of a term written on {day}, from when the trend runs."


def allowing_for_seasons(finding: Finding, result: Result) -> str:
    level = of(result)
    if not (level and level.path):
        return ""
    seasons = [point.season for point in level.path if point.span.start < _end(result)][-finding.periods :]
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


def _end(result: Result) -> date:
    span = result.windows["monitor"].period
    return span.end if span else date.max


def _has_recorded_trend(result: Result) -> bool:
    return any(change.trend for change in result.model.recalibrations)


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
    found, fix = of(result), result.recalibration
    if not (found and fix):
        return None
    said, ratio = [], found.ratio / found.season
    projected = projection(result)
    if found.periods > 1 and not projected:
        said.append(f"It rests on the {terms.periods(result, found.periods)} from {found.since}.")
    if projected:
        said.append(projected)
    elif abs(found.factor - ratio) >= _VISIBLE_GAP:
        ae = f"pooled {terms.tested_ae(result)}" if found.periods > 1 else terms.tested_ae(result)
        if abs(found.factor - 1) < abs(ratio - 1):
            said.append(f"It corrects less than the {ae} shows, since part of a striking reading seldom lasts.")
        else:
            said.append(f"It corrects more than the {ae} shows, since it gives the latest periods more weight.")
    if max(abs(found.season - 1), abs(found.latest_season - 1)) >= _VISIBLE_GAP:
        said.append(_seasons(result, found))
    if is_pending(result):
        said.append("It comes on top of the recorded factor.")
    if fix.odds_factor:
        why = "It differs from the A/E because it multiplies odds, not probabilities"
        move = f"{'raises' if fix.factor > 1 else 'lowers'} the predicted {terms.given(result).noun}"
        said.append(f"{why}." if projected else f"{why}: it {move} by {fmt.percent(abs(fix.factor - 1))}.")
    if result.verdict == "REFIT":
        said.append("It corrects only the overall level: the segments’ errors are those left after it.")
    return fmt.sentences(*said) or None


def _seasons(result: Result, found: PooledLevel) -> str:
    is_latest = abs(found.latest_season - 1) >= abs(found.season - 1)
    season, when = (found.latest_season, "this period") if is_latest else (found.season, "the pooled periods")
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
