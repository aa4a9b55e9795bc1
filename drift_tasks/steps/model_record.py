"""One model's runs and sign-offs as they stand today, from which every page, mail and form about them is derived.

A run's "advice" is its verdict, sign-off and open actions. A "price" is a group of models that are judged jointly.
"""

import logging
from collections.abc import Collection, Mapping
from functools import cached_property

from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.config.project import Config
from drift_tasks.config.schedule import Schedule
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.advice import Advice
from drift_tasks.decision.review import Review, SignOff
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.record import series
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import RESULT, SealedRun
from drift_tasks.record.history import Record
from drift_tasks.record.series import HistoryRow
from drift_tasks.reporting.pack import PDF, render_pack
from drift_tasks.reporting.prices import judge_prices
from drift_tasks.reporting.summaries import ModelSummary, RunFacts, RunSummary
from drift_tasks.reporting.wording.actions import rerun
from drift_tasks.sources.model_history.versions import needs_choosing
from drift_tasks.steps import site

log = logging.getLogger(__name__)


class Today(Frozen):
    """All that can change on a run's pages after the run has finished and its files are sealed (fixed)."""

    advice: Advice
    sign_offs: dict[Period, SignOff] = {}  # of the version's earlier runs, by the period that each one judged
    last: Review | None = None  # the review before this one, if a person has signed it


class ModelRecord:
    """One model's runs. If given, `entries` replace the recorded runs, and `facts` the site's cached figures."""

    def __init__(
        self,
        record: Record,
        model: str,
        entries: list[Entry] | None = None,
        facts: Mapping[str, RunFacts | None] | None = None,
    ) -> None:
        self.record, self.name, self._config, self._facts = record, model, record.config, facts
        self.entries = record.entries(model) if entries is None else entries
        self._settings = record.config.settings_of(model)
        self._priced_with = priced_together(record.config, [model])[1:]

    def entry(self, run_id: str) -> Entry:
        for entry in self.entries:
            if entry.run_id == run_id:
                return entry
        raise InputError(f"This run of {self.name} has no report yet. Run its report step first.")

    @cached_property
    def recorded(self) -> dict[str, list[Recalibration]]:
        """Each version's rate changes. The configuration describes one version, so the others' come from their runs."""
        configured = {}
        if settings := self._settings:
            latest = series.current(self.record.entries(self.name)) if needs_choosing(settings) else None
            configured[(latest or settings).version] = settings.recalibrations
        versions = dict.fromkeys(entry.version for entry in self.entries)
        return {each: series.recorded_changes(self.entries, each, configured.get(each)) for each in versions}

    @cached_property
    def _own_advice(self) -> dict[str, Advice]:
        """The advice for this model alone. Only `summary` uses it, since that is what a price is judged from."""
        return series.advice_today(self.entries, self.recorded)

    @cached_property
    def advice(self) -> dict[str, Advice]:
        """Each run's advice by run id, amended by the joint advice for any price that the model is part of."""
        if not (self._priced_with and (latest := self.priced.latest) and (priced := self.priced.priced)):
            return self._own_advice
        own, replaced = self._own_advice[latest.run_id], [each for each in priced.closed if each.closed == "in_price"]
        return {run: priced if each == own else each.after(replaced) for run, each in self._own_advice.items()}

    @cached_property
    def rows(self) -> list[HistoryRow]:
        return series.history_rows(self.entries, self.advice, self.record.output)

    def result(self, run_id: str) -> Result:
        """A run's result, with the advice and changes that the model's price gives it, if they differ from its own."""
        result, advice = self.record.folder(self.entry(run_id)).read(RESULT, Result), self.advice[run_id]
        if not advice.price:
            return result
        changes = advice.recalibration.changes if advice.recalibration else []
        return result.model_copy(update={"advice": advice, "changes": changes})

    @cached_property
    def priced(self) -> ModelSummary:
        """The model's summary, with its advice reconciled with that of the other models in the same price."""
        others = [readable_summary(self.record, model) for model in self._priced_with]
        return judge_prices(self._config.prices, [self.summary, *others])[1][self.name]

    def today(self, entry: Entry) -> Today:
        earlier = series.by_judged_period(series.counting(self.entries, entry.period, entry.version), entry.judged)
        last = series.last_before(self.entries, entry.period)
        return Today(
            advice=self.advice[entry.run_id],
            sign_offs={period: each.sign_off for period, each in earlier.items() if each.sign_off},
            last=last.in_brief if last and last.sign_off else None,
        )

    @cached_property
    def summary(self) -> ModelSummary:
        """All that the committee's paper shows of the model. result.json is read only if the site has not cached it."""
        # If no run counts, the last one is shown, with the reason why it does not.
        configured, shown = self._settings, series.current(self.entries) or next(reversed(self.entries), None)
        summary = ModelSummary(
            name=self.name,
            title=configured and configured.title,
            page=site.model_path(self.name),
            schedule=configured.schedule if configured else Schedule(),
        )
        if not shown:
            return summary
        known = _published_facts(self._config, self.name) if self._facts is None else self._facts
        earlier = [each for each in series.for_the_model(self.entries) if each is not shown and not each.only_charted]
        reruns = [each for each in self.entries if each.superseded_by == shown.run_id and each.set_aside]
        return summary.model_copy(
            update={
                "runs": [self._summarised(entry, known.get(entry.run_id)) for entry in (*earlier, shown)],
                "called_for": series.all_actions(self.entries, self._own_advice),
                "recorded": self.recorded[shown.version],
                "note": next((rerun(each.verdict, each.set_aside) for each in reruns[-1:] if each.set_aside), None),
            }
        )

    def _summarised(self, entry: Entry, facts: RunFacts | None) -> RunSummary:
        if not facts:
            try:
                facts = RunFacts.of(self.record.folder(entry).read_sealed(RESULT, Result))
            except InputError as error:
                log.warning("The result of %s for %s cannot be read. %s", entry.model, entry.period, error)
        return RunSummary(
            run_id=entry.run_id,
            period=entry.period,
            as_at=entry.as_at,
            advice=self._own_advice[entry.run_id],
            escalate=entry.escalate,
            sign_offs=entry.sign_offs,
            allows_for=entry.recalibrations,
            link=site.report_path(entry.model, entry.period, entry.run_id) if facts else None,
            facts=facts,
        )


def priced_together(config: Config, models: Collection[str]) -> list[str]:
    """The given `models`, followed by every model that shares a price with them, directly or through other models."""
    found = dict.fromkeys(models)
    for _ in config.prices:  # one pass for each price is enough to follow any chain of shared models
        for price in config.prices.values():
            if any(model in found for model, _ in price.roles):
                found |= dict.fromkeys(model for model, _ in price.roles)
    return list(found)


def readable_summary(record: Record, model: str, until: Period | None = None) -> ModelSummary:
    """The model's summary, or an empty one if its record cannot be read, so that other models are still shown."""
    try:
        entries = [entry for entry in record.entries(model) if not until or entry.period.end <= until.end]
        return ModelRecord(record, model, entries).summary
    except InputError as error:
        log.warning("The record of %s cannot be read. %s", model, error)
        return ModelSummary(name=model)


def _published_facts(config: Config, model: str) -> dict[str, RunFacts | None]:
    published = site.read_published(config, model)
    return {run.run_id: run.facts for run in published.summary.runs} if published else {}


def priced_before_sealing(record: Record, entry: Entry, result: Result) -> Result:
    """Replaces the model's own advice with the joint advice for its price, such as frequency × severity.

    The joint advice may put a correction on another model of the price, and this report must not ask for it again.
    """
    if len(priced_together(record.config, [entry.model])) == 1 or entry.reference_overridden or entry.other_length:
        return result
    entries = [*(each for each in record.entries(entry.model) if each.period.end <= entry.period.start), entry]
    facts = _published_facts(record.config, entry.model) | {entry.run_id: RunFacts.of(result)}
    advice = ModelRecord(record, entry.model, entries, facts).priced.priced
    return result.model_copy(update={"advice": advice}) if advice and advice.price else result


def current_pack(
    run: SealedRun, now: Today, branding: Branding | None, *, redraw_in_full: bool = False
) -> tuple[Result, dict[str, bytes]]:
    """The run's result and report files: as sealed, or redrawn to show a later decision or the price's advice."""
    sealed = run.result
    periods = [
        each.model_copy(update={"sign_off": now.sign_offs[each.period]}) if each.period in now.sign_offs else each
        for each in sealed.trend.periods
    ]
    trend = sealed.trend.model_copy(update={"periods": periods})
    result = sealed.model_copy(update={"advice": now.advice, "last": now.last or sealed.last, "trend": trend})
    if result == sealed and not (redraw_in_full or run.inputs.pack_follows_price):
        return result, run.pack
    return result, render_pack(result, branding, run.provenance, full=redraw_in_full or PDF in run.pack)
