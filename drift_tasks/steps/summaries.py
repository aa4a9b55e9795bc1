"""A model's summary from its record, and each run's advice as its price's list of changes amends it."""

import logging
from collections.abc import Collection, Mapping

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.config.schedule import Schedule
from drift_tasks.decision.advice import Advice
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.record import series
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import RESULT
from drift_tasks.record.history import Record
from drift_tasks.record.precedence import is_trial_length
from drift_tasks.reporting.prices import judge_prices
from drift_tasks.reporting.summaries import ModelSummary, RunFacts, RunSummary
from drift_tasks.reporting.wording.actions import rerun
from drift_tasks.steps import site

log = logging.getLogger(__name__)


def summarise(
    config: Config,
    record: Record,
    model: str,
    entries: list[Entry] | None = None,
    *,
    until: Period | None = None,
    afresh: bool = False,
    unsealed: Mapping[str, RunFacts] | None = None,
) -> ModelSummary:
    """Summarises a model's runs up to `until`. Unless `afresh`, it opens only those that the stored summary lacks."""
    settings, entries = config.settings_of(model), record.entries(model) if entries is None else entries
    now = series.current(entries)
    entries = [entry for entry in entries if until is None or entry.period.end <= until.end]
    summary = ModelSummary(
        name=model,
        title=settings and settings.title,
        page=site.model_path(model),
        schedule=settings.schedule if settings else Schedule(),
    )
    if not entries:
        return summary
    shown = series.current(entries) or entries[-1]  # a model may have had only trials
    if now and now.version != shown.version:  # the settings are those of a later version
        settings = None
    advice, stored = series.advice_today(entries, settings), None if afresh else site.read_published(config, model)
    known = {run.run_id: run.facts for run in stored.summary.runs} if stored else {}
    known |= unsealed or {}

    def summarised(entry: Entry) -> RunSummary:
        facts = known.get(entry.run_id) or _facts(record, entry)
        return RunSummary(
            run_id=entry.run_id,
            period=entry.period,
            as_at=entry.as_at,
            advice=advice[entry.run_id],
            escalate=entry.escalate,
            sign_offs=entry.sign_offs,
            allows_for=entry.recalibrations,
            link=site.report_path(entry.model, entry.period, entry.run_id) if facts else None,
            facts=facts,
        )

    earlier = [each for each in entries if each.counts and each is not shown and not is_trial_length(each)]
    earlier = sorted((each for each in earlier if not each.only_charted), key=lambda each: each.period.end)
    reruns = [each for each in entries if each.superseded_by == shown.run_id and each.set_aside]
    return summary.model_copy(
        update={
            "runs": [*map(summarised, (*earlier, shown))],
            "called_for": series.all_actions(entries, advice),
            "recorded": series.recorded_changes(entries, shown.version, settings),
            "note": next((rerun(each.verdict, each.set_aside) for each in reruns[-1:] if each.set_aside), None),
        }
    )


def priced_together(config: Config, models: Collection[str]) -> list[str]:
    """Those models, and then every other whose advice depends on theirs through a price."""
    found = dict.fromkeys(models)
    for _ in config.prices:  # as often as a chain of prices that share a model can be long
        for price in config.prices.values():
            if any(model in found for model, _ in price.roles):
                found |= dict.fromkeys(model for model, _ in price.roles)
    return list(found)


def in_step_with_its_price(config: Config, record: Record, summary: ModelSummary) -> ModelSummary:
    others = [readable_summary(config, record, model) for model in priced_together(config, [summary.name])[1:]]
    return judge_prices(config.prices, [summary, *others])[1][summary.name]


def readable_summary(config: Config, record: Record, model: str, until: Period | None = None) -> ModelSummary:
    """A model whose record cannot be read shows as having no result, and does not stop the others."""
    try:
        return summarise(config, record, model, until=until)
    except InputError as error:
        log.warning("The record of %s cannot be read. %s", model, error)
        return ModelSummary(name=model)


def advice_in_force(
    config: Config, record: Record, model: str, entries: list[Entry], summary: ModelSummary | None = None
) -> dict[str, Advice]:
    """Each run's advice by run id, as every page, mail and form gives it. `summary` is in step with its price."""
    advice = series.advice_today(entries, config.settings_of(model))
    if len(priced_together(config, [model])) == 1:
        return advice
    summary = summary or in_step_with_its_price(config, record, summarise(config, record, model, entries))
    if not (summary.latest and summary.priced):
        return advice
    own, replaced = advice[summary.latest.run_id], [each for each in summary.priced.closed if each.closed == "in_price"]
    return {run: summary.priced if each == own else each.after(replaced) for run, each in advice.items()}


def as_priced(config: Config, model: str, run_id: str, result: Result) -> Result:
    """A run's result, with the changes that its price's list has for it."""
    record = Record(config)
    advice = advice_in_force(config, record, model, record.entries(model))[run_id]
    if not advice.price:
        return result
    changes = advice.recalibration.changes if advice.recalibration else []
    return result.model_copy(update={"advice": advice, "changes": changes})


def priced_before_sealing(config: Config, record: Record, entry: Entry, result: Result) -> Result:
    """The result with its price's advice, so that the sealed pack asks for no change that another model takes."""
    if len(priced_together(config, [entry.model])) == 1 or entry.reference_overridden or entry.other_length:
        return result
    entries = [*(each for each in record.entries(entry.model) if each.period.end <= entry.period.start), entry]
    summary = summarise(config, record, entry.model, entries, unsealed={entry.run_id: RunFacts.of(result)})
    advice = in_step_with_its_price(config, record, summary).priced
    return result.model_copy(update={"advice": advice}) if advice and advice.price else result


def _facts(record: Record, entry: Entry) -> RunFacts | None:
    try:
        record.folder(entry).require_unchanged(RESULT)
        return RunFacts.of(record.folder(entry).read(RESULT, Result))
    except InputError as error:
        log.warning("The result of %s for %s cannot be read. %s", entry.model, entry.period, error)
        return None
