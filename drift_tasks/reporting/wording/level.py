"""The level over time: its trend, its seasons, the prices that were charged, and its chart."""

from datetime import date

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding
from drift_tasks.decision.fitted_level import Interval, PooledLevel
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.reporting.wording import terms

VISIBLE_GAP = 0.01  # between a factor and an A/E, below which no reader asks why


def of(result: Result) -> PooledLevel | None:
    return result.pooled.level if result.pooled else None


def stated_trend(result: Result) -> Interval | None:
    """Of the tested outcome, where it is part of what is asked for."""
    level = of(result)
    return level.new_business.trend if level and level.new_business and result.level_is_off else None


def trend_headline(result: Result) -> str | None:
    trend = stated_trend(result)
    if not trend:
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


def trend(result: Result) -> str | None:
    found = stated_trend(result)
    if not found:
        return None
    text = f"That is most likely a trend, of {fmt.percent(found.value, signed=True)} a year"
    doubt = " It may yet prove to be a single step." if found.low * found.high <= 0 else ""
    return f"{text} (95% interval {fmt.percent_span(found.low, found.high)}).{doubt}"


def projection(result: Result) -> str | None:
    """Why a factor that comes with a trend is not the level now."""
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
    return ", allowing for the seasons" if abs(sum(seasons) / len(seasons) - 1) >= VISIBLE_GAP else ""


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
