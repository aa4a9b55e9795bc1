"""Tries what a run will need, without making a run. Each check returns the sentences that say what it confirmed."""

import secrets
from datetime import date

from drift_tasks.config.project import LONGEST_VERSION_YEARS, ROLLING_REFERENCES, Config, ModelConfig
from drift_tasks.periods import Period
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.reporting import pack
from drift_tasks.sources.probe import check_source, has_data
from drift_tasks.steps.planning import plan, reference_span
from drift_tasks.storage import location, storage_errors, write_whole


def check_model(config: Config, name: str, period: str | None) -> list[str]:
    """Tries the queries on `period`, or else on the reference. With `first_period`, the latest data are used."""
    model, today = config.models[name], date.today()
    latest = model.schedule.latest_due(today)
    reference = reference_span(model.reference, latest)
    if period or model.reference in ROLLING_REFERENCES or (reference and reference.end <= latest.start):
        plan(config, name, period or str(latest))  # refuses, say, a reference that the model was trained on
    tried = Period.parse(period) if period else reference.last if reference else latest_with_data(model)
    return ["The configuration is valid.", *check_source(model, tried, today)]


def latest_with_data(model: ModelConfig) -> Period:
    """The latest period that is due and has data. If none has, it is the latest that is due."""
    today = date.today()
    due = model.schedule.latest_due(today)
    earlier = (due.shifted(-back) for back in range(LONGEST_VERSION_YEARS * due.per_year))
    return next((period for period in earlier if has_data(model, period, today)), due)


def check_record(config: Config) -> list[str]:
    url, output = history_url(config), location(config.output)
    with storage_errors(output):
        trial = output / f".check-{secrets.token_hex(4)}"
        write_whole(trial, b"")
        trial.unlink()
    HistoryDatabase(url).check_writable()
    return [f"Runs can be written to {output}.", "The history can be read and written."]


def check_templates(config: Config) -> list[str]:
    if not (config.report.template or config.report.mail_template):
        return []
    pack.check_templates(config.report)
    return ["The team's templates can be read."]
