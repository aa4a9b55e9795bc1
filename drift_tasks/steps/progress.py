"""A run in progress. Each step leaves its evidence in the run's folder, where any worker can pick it up."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo, TooYoung
from drift_tasks.config.project import Config, ModelConfig
from drift_tasks.decision.timeline import Timeline
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.record import series
from drift_tasks.record.entry import Checks, Entry
from drift_tasks.record.folder import (
    INPUTS,
    MEMORY,
    RESULT,
    Inputs,
    RunFolder,
    Stored,
    relative_folder,
    software_versions,
    stored_configuration,
    to_json,
)
from drift_tasks.record.history import Record
from drift_tasks.record.retention import finish
from drift_tasks.record.totals import SealedTimeline, SealedTotals
from drift_tasks.reporting.pack import render_pack
from drift_tasks.sources.extract import Extraction
from drift_tasks.sources.model_history.settling import EarlierRun, Settled, settle
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.tariff.reading import check_same_tariff
from drift_tasks.steps.earlier_periods import EarlierTotals, Gathered
from drift_tasks.steps.model_record import priced_before_sealing
from drift_tasks.steps.planning import Run, model_settings, plan
from drift_tasks.steps.version_periods import VersionPeriods
from drift_tasks.storage import location, path_part

log = logging.getLogger(__name__)

_GATHERED = "gathered.json"


def with_recorded_changes(record: Record, model: str) -> ModelConfig:
    """The model's settings, with the changes in its record among its `recalibrations`."""
    return series.with_recorded(model_settings(record.config, model), record.entries(model))


def _identity(configuration: dict[str, Any]) -> tuple[object, ...]:
    """The settings that distinguish models which share one query."""
    columns = configuration.get("columns") or {}
    parameters = configuration["source"].get("parameters") or {}
    return configuration["family"], columns.get("actual"), columns.get("predicted"), parameters


class Conclusion(Frozen):
    memory: SealedTimeline
    result: Result


class RunInProgress:
    """Runs the steps of one run. A step reuses its stored output, and first computes any input that is missing."""

    def __init__(self, config: Config, run: Run) -> None:
        self.config = config
        self.run = run
        self.output = location(config.output)
        self.folder = RunFolder(self.output / relative_folder(run.model, run.period, run.id))

    @cached_property
    def record(self) -> Record:
        return Record(self.config)

    @cached_property
    def inputs(self) -> Inputs:
        """The inputs as at the extract, so that editing the configuration between tasks cannot affect the run."""
        inputs = self.folder.load_work(INPUTS, Inputs)
        if inputs is None:
            raise InputError(
                f"This run of {self.run.model} has no extracts under {self.output}. Run its extract step again, "
                "and check that every worker sees the same `output`."
            )
        return inputs

    @cached_property
    def assessor(self) -> Assessor:
        return Assessor(self.inputs.spec, open_windows(self.folder.extracts), self.inputs.info, keep=self._step)

    def extract(self, query_cache: QueryCache | None = None) -> None:
        """Reads the run's windows and its earlier periods. The runs of a backfill share one `query_cache`."""
        if query_cache is None:
            with QueryCache(with_recorded_changes(self.record, self.run.model), self.run.as_at) as own:
                self.extract(own)
            return
        with self.folder.abandoned_on_failure():
            try:
                inputs, gathered = self._extract(query_cache)
            finally:
                query_cache.end_run()
            # The rerun could void a sign-off. A run may not cause that if it has Airflow's Send turned off, or if it
            # only tries out another reference or length of period.
            if not (inputs.send_off or inputs.reference_overridden or inputs.other_length):
                self._rerun_overridden(query_cache, inputs, gathered.read.purged)

    def _rerun_overridden(self, query_cache: QueryCache, inputs: Inputs, purged: list[Span]) -> None:
        """Runs an overridden period again if its data have been corrected, to see if the override still applies.

        The rerun in turn checks any override of an earlier period.
        """
        run = self.run
        entry = series.override_in_doubt(
            self.record.entries(run.model), run.period, inputs.spec.version, inputs.corrected
        )
        if entry is None or entry.period in purged:
            return
        log.info("%s %s is run again, since data behind its override have been corrected", run.model, entry.period)
        try:
            again = plan(self.config, run.model, entry.period, as_at=run.as_at, mode=entry.mode, backfill=True)
            rerun = RunInProgress(self.config, again)
            with self.record.database.lock("run", run.model, entry.period):
                rerun.extract_and_seal(query_cache)
                finish(self.record, run.model, rerun.folder)
        except InputError as refusal:
            log.warning("The override of %s stands, since the period cannot be run again. %s", entry.period, refusal)

    def extract_and_seal(self, query_cache: QueryCache | None = None) -> None:
        """Makes the whole run in one process. A failure leaves no folder behind."""
        self.extract(query_cache)
        with self.folder.abandoned_on_failure():
            self.seal()

    def _extract(self, query_cache: QueryCache) -> tuple[Inputs, Gathered]:
        run, entries = self.run, self.record.entries(self.run.model)
        started = datetime.now(UTC)
        if not entries:
            self._check_not_renamed(query_cache)
        self.folder.start()
        runs = [EarlierRun(each.period, each.reference, each.version, each.first) for each in entries if each.counts]
        wanted = None if run.first_period else run.reference
        settled = settle(
            query_cache, run.period, wanted, runs, insist=run.reference_overridden, rolling=run.rolling_reference
        )
        model, too_young = settled.model, None
        self._check_tariff(model, entries)
        version, extraction = self._windows(run, settled, query_cache, entries)
        if matured := version.latest_matured(extraction):
            too_young = TooYoung(period=run.period, reported_share=extraction.monitor.maturity.reported_share)
            period, reference = matured
            older, settled = run.model_copy(update={"period": period}), replace(settled, reference=reference)
            version, extraction = self._windows(older, settled, query_cache, entries)
        info = RunInfo(
            model=run.model,
            mode=run.mode,
            as_at=run.as_at,
            rolling_reference=run.rolling_reference,
            synthetic=self.config.synthetic,
            too_young=too_young,
        )
        gathered = EarlierTotals(version, extraction).gather(info)
        self.folder.save_work(_GATHERED, gathered)
        inputs = Inputs(
            run_id=run.id,
            info=info.model_copy(update={"complement": gathered.complement}),
            periods={"reference": version.reference, "monitor": run.period, "first": settled.first},
            changed=gathered.changed,
            corrected=gathered.corrected,
            reference_overridden=run.reference_overridden,
            other_length=series.is_other_length(entries, run.period, model),
            send_off=run.send_off,
            extracted_at=started,
            configuration=stored_configuration(model),
            sql=extraction.sql,
            extracts=self.folder.extract_hashes(),
        )
        self.folder.save_work(INPUTS, inputs)
        return inputs, gathered

    def _windows(
        self, judged: Run, settled: Settled, query_cache: QueryCache, entries: list[Entry]
    ) -> tuple[VersionPeriods, Extraction]:
        """Extracts the windows of the `judged` run, which is this run or its copy for an earlier, matured period."""
        version = VersionPeriods(judged, settled, query_cache, self.record.totals, entries)
        return version, Extraction(
            settled.model,
            {"reference": version.reference, "monitor": judged.period},
            self.folder.extracts,
            query_cache,
            earlier=version.to_fetch(),
            passed_over=settled.passed_over,
            reviewed=self.run.period,
        )

    def _check_not_renamed(self, query_cache: QueryCache) -> None:
        """Refuses to start afresh if a model that is no longer configured read the same rows, as after a renaming."""
        if query_cache.model.formerly is not None:
            return
        now = stored_configuration(query_cache.model)
        for name in set(self.record.models()) - set(self.config.all_models):
            folder = self.record.folder(self.record.entries(name)[-1])
            if not folder.is_sealed:
                continue
            then = folder.read(INPUTS, Inputs)
            same_sql = then.sql == {key: query.written for key, query in query_cache.queries.items()}
            same_rows = same_sql or all(then.configuration["source"].get(key) == now["source"][key] for key in then.sql)
            if same_rows and _identity(then.configuration) == _identity(now):
                raise InputError(
                    f"{self.run.model} has no runs, but the record has those of {name}, which read the same rows and "
                    f"is no longer configured. To keep its open actions and decisions, add `formerly: {name}` to "
                    f"{self.run.model}. To start afresh, add `formerly: []`."
                )

    def _check_tariff(self, model: ModelConfig, entries: list[Entry]) -> None:
        """Checks that the rating table is unchanged since this model version's latest run of another period."""
        others = [e for e in entries if e.counts and e.version == model.version and e.period != self.run.period]
        if not (model.tariff and others and (folder := self.record.folder(others[-1])).is_sealed):
            return
        if earlier := folder.read(INPUTS, Inputs).spec.tariff:
            check_same_tariff(model.tariff, earlier, others[-1].period, model.version)

    def psi(self, feature: str) -> None:
        if feature not in self.inputs.spec.features:
            raise InputError(f"This run of {self.run.model} has no feature {feature!r}.")
        self.assessor.feature_drift(feature)

    def verdict(self) -> Conclusion:
        return self._step("verdict", Conclusion, self._conclude)

    def _conclude(self) -> Conclusion:
        inputs, gathered, store = self.inputs, self.folder.load_work(_GATHERED, Gathered), self.record.totals
        if gathered is None:
            raise InputError(f"This run of {self.run.model} has lost its work folder. Run its extract step again.")
        entries, version = self.record.entries(self.run.model), inputs.spec.version
        counting = series.counting(entries, self.run.period, version)
        decided = series.decided_before(entries, self.run.period, version, Checks.of(inputs), inputs.changed)
        duels = [entry.duel for entry in series.by_judged_period(counting, gathered.judged).values() if entry.duel]
        facts = {"left_out": gathered.left_out, "read": gathered.read, "duels": duels}
        sealed = SealedTimeline(timeline=decided.model_copy(update=facts), earlier=gathered.earlier)
        timeline = self.assessor.extend_timeline(
            store.load_timeline(sealed).model_copy(update={"replayed": self._replayed(counting)})
        )
        own = {each.key: store.put(self._with_totals(each, timeline)) for each in gathered.own}
        sealed = sealed.model_copy(update={"stored": gathered.stored | own, "replayed": timeline.replayed})
        return Conclusion(memory=sealed, result=self.assessor.result_on(timeline))

    def _with_totals(self, blank: SealedTotals, timeline: Timeline) -> SealedTotals:
        windows, totals = open_windows(self.folder.extracts), timeline.reference
        if not blank.is_reference:
            totals = next((each for each in timeline.periods if each.span == blank.span), None)
        info = (windows.reference if blank.is_reference else windows.monitor).info
        return blank.holding(totals, timeline.grid, info.maturity.is_settled, self.assessor.complement)

    def _replayed(self, counting: list[Entry]) -> dict[str, bool]:
        """The last run's cache of whether each earlier period calls for a refit. Empty if that run's folder is gone."""
        if counting and counting[-1].totals:
            with suppress(InputError):
                return self.record.folder(counting[-1]).read_sealed(MEMORY, SealedTimeline).replayed
        return {}

    def seal(self) -> None:
        conclusion = self.verdict()
        self.__dict__.pop("assessor", None)  # frees the sorted samples before the charts are drawn
        log.info("%s %s: report", self.run.model, self.run.period)
        entry = Entry.of(self.inputs, conclusion.result, "", {})
        shown = priced_before_sealing(self.record, entry, conclusion.result)
        inputs = self.inputs.model_copy(update={"pack_follows_price": shown.advice.price is not None})
        pack = render_pack(shown, self.config.report, inputs.provenance(software_versions()))
        # The history that later runs read is stored without indentation or defaults, as it grows with each period.
        memory = conclusion.memory.model_dump_json(exclude_defaults=True).encode()
        self.folder.seal(pack | {INPUTS: to_json(inputs), MEMORY: memory, RESULT: to_json(conclusion.result.to_dict())})

    def _step(self, name: str, kind: type[Stored], compute: Callable[[], Stored]) -> Stored:
        # The name holds the extract's time, so a task left over from before a restart cannot supply old evidence.
        file = f"{self.inputs.extracted_at:%Y%m%dT%H%M%S%f}-{path_part(name)}.json"
        evidence = self.folder.load_work(file, kind)
        if evidence is None:
            log.info("%s %s: %s", self.run.model, self.run.period, name[:1].upper() + name[1:])
            evidence = compute()
            self.folder.save_work(file, evidence)
        return evidence
