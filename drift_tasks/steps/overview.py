"""Keeps the one page of all models up to date."""

import logging
from urllib.parse import quote

from upath import UPath

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError, InputError
from drift_tasks.periods import Period
from drift_tasks.record import failures, history, series
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.record.folder import REPORT, RESULT, RunFolder
from drift_tasks.reporting.overview import FailedRun, ModelOverview, render_overview
from drift_tasks.storage import location, storage_errors, write_whole

log = logging.getLogger(__name__)

OVERVIEW = "index.html"


def refresh_overview(config: Config, database: HistoryDatabase) -> None:
    output = location(config.output)
    with database.lock("overview"):  # or a slow writer could put back an older page
        entries = history.entries(database)
        models = [_model(name, [e for e in entries if e.model == name], output) for name in config.all_models]
        write_whole(output / OVERVIEW, render_overview(models, config.report).encode())


def note_failure(config: Config, model: str, period: str, cause: str) -> None:
    """Shows on the page until a run of that period, or a later one, finishes."""
    output = location(config.output)
    try:
        with storage_errors(output):
            failures.note(output, model, Period.parse(period), cause)
            refresh_overview(config, HistoryDatabase(history_url(config)))
    except DriftError as error:  # the run's own failure is the one to report
        log.warning("The overview does not show this failure: %s", error)


def overview_path(config: Config) -> str:
    return str(location(config.output) / OVERVIEW)


def _model(name: str, entries: list[series.Entry], output: UPath) -> ModelOverview:
    latest, result = series.latest(entries), None
    failure = failures.read(output, name)
    outstanding = failure and not (latest and failure.is_before(latest.period))
    try:
        result = RunFolder(output / latest.folder).read(RESULT, Result) if latest else None
    except InputError as error:
        log.warning("The overview lacks the latest result of %s: %s", name, error)
    return ModelOverview(
        name=name,
        latest=result,
        link=quote(f"{latest.folder}/{REPORT}") if latest and result else None,
        failure=FailedRun(**dict(failure)) if failure and outstanding else None,
        sign_off=latest.sign_off if latest else None,
        open_actions=[entry.as_earlier() for entry in series.open_now(entries)],
    )
