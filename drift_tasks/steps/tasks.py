"""The tasks of one run, in order, and a backfill. Each can be repeated on any worker, even once the run is sealed."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.config.spec import Mode
from drift_tasks.errors import DriftError, cause_of
from drift_tasks.periods import Period
from drift_tasks.record.folder import INPUTS, REPORT, RESULT, Inputs, RunFolder
from drift_tasks.record.history import Record
from drift_tasks.record.retention import finish, tidy
from drift_tasks.reporting.wording.actions import lapse, not_counted
from drift_tasks.reporting.wording.diagnosis import headline
from drift_tasks.reporting.wording.history import who_signed
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.table import NoRows
from drift_tasks.steps.model_record import ModelRecord
from drift_tasks.steps.planning import Finished, Run, plan
from drift_tasks.steps.progress import RunInProgress, with_recorded_changes
from drift_tasks.steps.publishing import note_failure, refresh_site
from drift_tasks.steps.site import set_failure, site_folder
from drift_tasks.storage import location, storage_errors

log = logging.getLogger(__name__)


def extract(config: Config, run: Run, *, may_be_mistyped: bool = False) -> list[str]:
    """Extracts the run's data and returns the features' names. Until the run is sealed, a repeat extracts afresh.

    Set `may_be_mistyped` if a person typed the period: the site then does not show "no rows" as a failure of the model.
    """
    with _alone(config, run, tidy_first=True, may_be_mistyped=may_be_mistyped) as progress:
        if progress.folder.is_sealed:
            return list(progress.folder.read(INPUTS, Inputs).spec.features)
        progress.extract()
        return list(progress.inputs.spec.features)


def psi(config: Config, run: Run, feature: str) -> None:
    _unless_sealed(config, run, lambda progress: progress.psi(feature))


def statistic(config: Config, run: Run, name: str) -> None:
    """Computes the statistic `name`: "gini", "murphy" or "autocalibration"."""
    _unless_sealed(config, run, lambda progress: progress.assessor.statistic(name))


def verdict(config: Config, run: Run) -> None:
    _unless_sealed(config, run, RunInProgress.verdict)


def report(config: Config, run: Run) -> Finished:
    """Renders the report, seals the run (fixes and hashes its files), adds it to the history and refreshes the site."""
    with _alone(config, run) as progress:
        if not progress.folder.is_sealed:
            progress.seal()
        return _finished(progress)


def run_all(config: Config, run: Run, query_cache: QueryCache | None = None, *, publish: bool = True) -> Finished:
    """Runs every task in one process, so that each window is sorted only once. A failure leaves no folder behind.

    Without `publish`, the caller refreshes the site afterwards.
    """
    with _alone(config, run, tidy_first=True) as progress:
        if not progress.folder.is_sealed:
            progress.extract_and_seal(query_cache)
        return _finished(progress, publish)


@dataclass(frozen=True)
class Backfilled:
    period: Period
    finished: Finished | None = None
    error: DriftError | None = None


def backfill(
    config: Config, model: str, first: str, last: str, *, as_at: date | None = None, mode: Mode = "routine"
) -> Iterator[Backfilled]:
    """Runs the periods in order as it is iterated, carries on past one that fails, and sends no mail.

    The runs share one as-at date, so the claims and a fixed reference are read once for them all. The site is
    written once too, at the end.
    """
    settings, as_at = with_recorded_changes(Record(config), model), as_at or date.today()
    periods, any_finished = Period.parse(first).through(Period.parse(last)), False
    try:
        with QueryCache(settings, as_at) as query_cache:
            for number, period in enumerate(periods, 1):
                log.info("%s %s (%d of %d)", model, period, number, len(periods))
                try:
                    run = plan(config, model, period, as_at=as_at, mode=mode, backfill=True)
                    finished = run_all(config, run, query_cache, publish=False)
                except DriftError as error:
                    yield Backfilled(period, error=error)
                else:
                    any_finished = True
                    yield Backfilled(period, finished)
    finally:
        if any_finished:
            with storage_errors(config.output):
                refresh_site(Record(config), [model])


def result_to_act_on(config: Config, run: Run) -> Result:
    """A finished run's result. If the model is part of a price, it asks for the changes that the price needs."""
    return ModelRecord(Record(config), run.model).result(run.id)


def load_result(folder: str | Path) -> Result:
    """A result as it was sealed. It judges the model alone, so its changes may not be the ones to apply."""
    path = location(folder)
    with storage_errors(path):
        return RunFolder(path).read(RESULT, Result)


@contextmanager
def _working_on(config: Config, run: Run, *, may_be_mistyped: bool = False) -> Iterator[RunInProgress]:
    progress = RunInProgress(config, run)
    try:
        with storage_errors(progress.output):
            yield progress
    except Exception as error:
        # A run against a reference other than the configured one, or a mistyped period, is not the model's failure.
        if not (run.reference_overridden or (may_be_mistyped and isinstance(error, NoRows))):
            note_failure(config, run.model, run.period, cause_of(error))
        raise


@contextmanager
def _alone(
    config: Config, run: Run, *, tidy_first: bool = False, may_be_mistyped: bool = False
) -> Iterator[RunInProgress]:
    """Holds a lock, so that no other process extracts or seals this model and period meanwhile."""
    with _working_on(config, run, may_be_mistyped=may_be_mistyped) as progress:
        if tidy_first:  # tidying may free disk space, or add a killed run to the history
            tidy(progress.record)
        with progress.record.database.lock("run", run.model, run.period):
            yield progress


def _unless_sealed(config: Config, run: Run, step: Callable[[RunInProgress], object]) -> None:
    with _working_on(config, run) as progress:
        if not progress.folder.is_sealed:
            step(progress)


def _finished(progress: RunInProgress, publish: bool = True) -> Finished:
    config, run, folder = progress.config, progress.run, progress.folder
    finish(progress.record, run.model, folder)
    past = ModelRecord(progress.record, run.model)
    entry = past.entry(run.id)
    if not (entry.reference_overridden or entry.other_length):
        set_failure(config, run.model, run.period, None)
    if publish:
        refresh_site(progress.record, [run.model])
    result, aside = past.result(run.id), past.advice[run.id].set_aside
    return Finished(
        verdict=result.verdict,
        factor=None if result.advice.price and not result.changes else result.factor_to_apply,
        changes=[change.model_dump(mode="json") for change in result.changes],
        escalate=result.escalate,
        headline=headline(result),
        folder=str(folder.path),
        report=str(site_folder(config) / entry.folder / REPORT),
        set_aside=not_counted(aside.reason) if aside else None,
        lapsed=lapse(entry.review),
        overridden=who_signed(entry.sign_off) if entry.sign_off and entry.sign_off.verdict else None,
    )
