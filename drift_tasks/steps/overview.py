"""Keeps the one page of all models up to date."""

import logging
from urllib.parse import quote

from upath import UPath

from drift_tasks.assessment.result import Result
from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.record import history, series
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.folder import REPORT, RESULT, RunFolder
from drift_tasks.reporting.overview import ModelOverview, render_overview
from drift_tasks.storage import location, write_whole

log = logging.getLogger(__name__)

OVERVIEW = "index.html"


def refresh_overview(config: Config, database: HistoryDatabase) -> None:
    output = location(config.output)
    with database.lock("overview"):  # or a slow writer could put back an older page
        entries = history.entries(database)
        models = [_model(name, [e for e in entries if e.model == name], output) for name in config.all_models]
        write_whole(output / OVERVIEW, render_overview(models, config.report).encode())


def _model(name: str, entries: list[series.Entry], output: UPath) -> ModelOverview:
    latest, result = series.latest(entries), None
    try:
        result = RunFolder(output / latest.folder).read(RESULT, Result) if latest else None
    except InputError as error:
        log.warning("The overview lacks the latest result of %s: %s", name, error)
    return ModelOverview(
        name=name,
        latest=result,
        link=quote(f"{latest.folder}/{REPORT}") if latest and result else None,
        sign_off=latest.sign_off if latest else None,
        open_actions=[entry.as_earlier() for entry in series.open_now(entries)],
    )
