"""Judges each price, a configured group of models such as frequency × severity, from its models' summaries.

A recorded change is a rate change that the user has declared live. A loading is one for a single segment.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from math import exp, log, log1p

from drift_tasks.config import prices as configured
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.price import Member, Peril, PriceVerdict, judge_price
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.reporting.summaries import ModelSummary, RunSummary

_THIN_MONTHS = 24  # over which a model with too few claims for a verdict is pooled


@dataclass(frozen=True)
class JudgedPrice:
    name: str
    settings: configured.Price
    perils: dict[str, Peril]
    members: dict[str, Member]
    currency: str | None  # None where the models have different currencies, so their costs cannot be added
    found: PriceVerdict

    @property
    def cost(self) -> float:
        """The expected claims cost of a year, summed over the perils whose cost is known."""
        return sum(peril.cost for peril in self.perils.values())

    def cost_of(self, model: str) -> float:
        """The yearly cost of the perils that use this model. The overall risk premium model has every peril."""
        own = (peril.cost for peril in self.perils.values() if model in peril.models or model == self.settings.total)
        return sum(own)


def judge_prices(
    prices: Mapping[str, configured.Price], summaries: Iterable[ModelSummary]
) -> tuple[dict[str, JudgedPrice], dict[str, ModelSummary]]:
    """Judges each price whose models are all given. Also returns the models, with the actions that their prices set.

    Prices are judged in order, so a model in two prices enters the second with the changes that the first gave it.
    """
    models, judged = {model.name: model for model in summaries}, {}
    for name, price in prices.items():
        if all(model in models for model, _ in price.roles):
            judged[name] = _judged(name, price, models)
            for model, advice in judged[name].found.advice.items():
                models[model] = models[model].in_price(advice)
            for model in judged[name].members:
                models[model] = _with_claim_cost(models[model], judged[name])
    return judged, models


def _with_claim_cost(model: ModelSummary, price: JudgedPrice) -> ModelSummary:
    """Notes what the price expects each of a frequency model's claims to cost, if `mean_claim_cost` disagrees."""
    given, claims = model.facts.mean_claim_cost, model.facts.expected_in_full
    if not (given and claims and model.latest):
        return model
    a_year = claims * model.latest.period.per_year * exp(price.members[model.name].recorded_since)
    implied = price.cost_of(model.name) / a_year
    disagrees = implied and abs(given / implied - 1) >= model.facts.material
    return model.model_copy(update={"price_claim_cost": implied}) if disagrees else model


def _judged(name: str, price: configured.Price, models: Mapping[str, ModelSummary]) -> JudgedPrice:
    members = {model: _member(models[model]) for model, _ in price.roles}
    costed = (models[model].facts.currency for model, role in price.roles if role != "frequency")
    currencies = set(filter(None, costed)) or {""}
    currency = currencies.pop() if len(currencies) == 1 else None
    perils = {}
    for label, peril in price.perils.items():
        names = list(peril.models.values())
        since = exp(sum(members[model].recorded_since for model in names))
        perils[label] = Peril(names, 0 if currency is None else since * _yearly_cost(peril, models))
    limits = (models[model].facts.material for model in members if models[model].latest)
    material = min(limits, default=Thresholds().level_error)
    found = judge_price(price.title or name, list(perils.values()), members, price.total, material)
    return JudgedPrice(name, price, perils, members, currency, found)


def _yearly_cost(peril: configured.Peril, models: Mapping[str, ModelSummary]) -> float:
    """A peril's expected cost in a year, or 0 if that is not known.

    A severity model covers only reported claims, so its total is divided by the ratio of reported to expected claims.
    """
    costs = _with_sound_data(models[str(peril.burning_cost or peril.severity)])
    if not peril.frequency:
        return (costs[-1].known.expected_in_full or 0) * costs[-1].period.per_year if costs else 0
    counts = {run.period: run.known.raw_ae for run in _with_sound_data(models[peril.frequency]) if run.known.raw_ae}
    if not (costs and counts):
        return 0
    run = next((run for run in reversed(costs) if run.period in counts), costs[-1])
    return (run.known.expected_in_full or 0) * run.period.per_year / counts.get(run.period, counts[max(counts)])


def _with_sound_data(model: ModelSummary) -> list[RunSummary]:
    return [run for run in model.this_version if run.known.is_sound and run.known.level and not run.advice.set_aside]


def _member(model: ModelSummary) -> Member:
    """The model's latest estimate of its level error, adjusted for changes recorded, corrected or withdrawn since."""
    advice, runs = model.advice, _with_sound_data(model)
    if not advice or advice.set_aside:
        return Member()
    recorded = [change for change in model.recorded if change.start not in advice.review.unapplied]
    latest = next((run for run in reversed(runs) if run.known.fitted), None)
    fitted = latest and latest.known.fitted
    day = fitted.written_from if fitted else model.runs[-1].period.end
    knew = [change for change in (latest or model.runs[-1]).allows_for if change.start not in advice.review.unapplied]
    since = _carried(recorded, day) - _carried(knew, day)
    evidence = {}
    if latest and fitted:
        gap, asked = fitted.gap, latest.advice.review.changes
        if any(change.where for change in asked) and any(each.where and each not in knew for each in recorded):
            gap = sum(log(change.factor) for change in asked if not change.where)  # the error left after loadings
        evidence = {"gap": gap - since, "variance": fitted.variance}
    elif runs:
        evidence = _pooled(runs, recorded, day)
    return Member(
        advice,
        **evidence,
        recorded=_carried(recorded, day),
        recorded_since=since,
        has_trend=any(change.trend for change in recorded),
    )


def _pooled(runs: list[RunSummary], recorded: list[Recalibration], day: date) -> dict[str, float]:
    """The plain A/E of a model that has too few claims for a verdict, on-levelled to today's prices."""
    actual = expected = variance = 0.0
    for run in runs[-(_THIN_MONTHS // runs[-1].period.months) :]:
        assert run.known.level
        level, unapplied = run.known.level, run.advice.review.unapplied
        # This run's expected includes renewal changes begun by its as-at date, and others begun by its period's end.
        held = [
            change
            for change in run.allows_for
            if change.start not in unapplied
            and (change.start <= run.as_at if change.written_from else change.start < run.period.end)
        ]
        actual += level.actual
        expected += level.expected * exp(_carried(recorded, day) - _carried(held, day))
        variance += ((level.se or 0) * level.actual) ** 2
    return {"gap": log(actual / expected), "variance": variance / actual**2} if actual > 0 and variance else {}


def _carried(changes: Iterable[Recalibration], day: date) -> float:
    """The log of the combined whole-book factors, with trend, for a term written on `day`. Future changes count too."""
    return sum(
        log(change.factor) + max((day - change.start).days, 0) / DAYS_A_YEAR * log1p(change.trend or 0)
        for change in changes
        if not change.where
    )
