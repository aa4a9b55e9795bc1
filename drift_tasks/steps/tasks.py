"""The tasks of one run, in order. Each is safe to repeat, on any worker, also after the run is sealed."""

import logging
from collections.abc import Callable
from pathlib import Path

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.record.folder import INPUTS, REPORT, RESULT, RunFolder
from drift_tasks.record.inputs import Inputs
from drift_tasks.record.storage import location, storage_errors
from drift_tasks.reporting.wording.summary import headline
from drift_tasks.steps.housekeeping import finish, tidy
from drift_tasks.steps.overview import OVERVIEW, refresh_overview
from drift_tasks.steps.progress import RunInProgress
from drift_tasks.steps.run import Finished, Run

log = logging.getLogger(__name__)


def extract(config: Config, run: Run) -> list[str]:
    """Returns the features' names. Until the run is sealed, a repeat reads the warehouse afresh."""
    return _extract(RunInProgress(config, run))


def psi(config: Config, run: Run, feature: str) -> None:
    _unless_sealed(RunInProgress(config, run), lambda progress: progress.psi(feature))


def gini(config: Config, run: Run) -> None:
    _unless_sealed(RunInProgress(config, run), RunInProgress.gini)


def murphy(config: Config, run: Run) -> None:
    _unless_sealed(RunInProgress(config, run), RunInProgress.murphy)


def autocalibration(config: Config, run: Run) -> None:
    _unless_sealed(RunInProgress(config, run), RunInProgress.autocalibration)


def verdict(config: Config, run: Run) -> None:
    _unless_sealed(RunInProgress(config, run), RunInProgress.verdict)


def report(config: Config, run: Run) -> Finished:
    """Renders the pack, seals the run, enters it in the history and refreshes the overview."""
    return _report(RunInProgress(config, run))


def run_all(config: Config, run: Run) -> Finished:
    """Every task in one process, which sorts each window only once. A failure leaves no folder behind."""
    progress = RunInProgress(config, run)
    _extract(progress)
    try:
        _unless_sealed(progress, RunInProgress.verdict)
        return _report(progress)
    except BaseException:
        progress.folder.abandon()
        raise


def load_result(folder: str | Path) -> Result:
    path = location(folder)
    with storage_errors(path):
        return RunFolder(path).read(RESULT, Result)


def overview_path(config: Config) -> str:
    return str(location(config.output) / OVERVIEW)


def _extract(progress: RunInProgress) -> list[str]:
    run, folder = progress.run, progress.folder
    with storage_errors(progress.output):
        tidy(progress.config, progress.database)  # first, since it may free the disk or add to the history
        with progress.database.lock("run", run.model, run.period):
            if folder.is_sealed:
                return list(folder.read(INPUTS, Inputs).spec.features)
            progress.extract()
        return list(progress.inputs.spec.features)


def _unless_sealed(progress: RunInProgress, step: Callable[[RunInProgress], object]) -> None:
    with storage_errors(progress.output):
        if not progress.folder.is_sealed:
            step(progress)


def _report(progress: RunInProgress) -> Finished:
    config, run, folder = progress.config, progress.run, progress.folder
    with storage_errors(progress.output):
        with progress.database.lock("run", run.model, run.period):
            if not folder.is_sealed:
                progress.seal()
            finish(config, progress.database, folder)
        refresh_overview(config, progress.database)
        result = folder.read(RESULT, Result)
    return Finished(
        verdict=result.verdict,
        factor=result.recalibration.factor if result.recalibration and result.verdict == "RECALIBRATE" else None,
        escalate=result.escalate,
        headline=headline(result),
        folder=str(folder.path),
        report=str(folder.path / REPORT),
    )
