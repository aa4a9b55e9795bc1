"""Tries what a run will need, and changes nothing. Each check returns what it confirmed."""

import secrets
from datetime import date

from drift_tasks.config.project import ROLLING_REFERENCES, Config
from drift_tasks.periods import Period
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.reporting import pack
from drift_tasks.sources.extract import check_source
from drift_tasks.steps.planning import plan, reference_period
from drift_tasks.storage import location, storage_errors, write_whole


def check_model(config: Config, name: str, period: str | None) -> list[str]:
    """Without a period, the queries are tried on the reference."""
    model, today = config.models[name], date.today()
    latest = model.schedule.latest_due(today)
    reference = reference_period(model.reference, latest)
    if period or model.reference in ROLLING_REFERENCES or reference.end <= latest.start:
        plan(config, name, period or str(latest))  # refuses, say, a reference that the model was trained on
    return ["The configuration is valid.", *check_source(model, Period.parse(period) if period else reference, today)]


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
