"""What a DAG run is asked to do: from the trigger form for a manual run, else from the schedule."""

from datetime import UTC, date, timedelta
from typing import Any, Literal

from drift_tasks.config.loading import validate
from drift_tasks.config.project import ModelConfig
from drift_tasks.config.salvage import Outline
from drift_tasks.config.spec import Mode
from drift_tasks.frozen import Frozen

# A scheduled run that starts later than this is the one Airflow makes up when a DAG is unpaused.
LATE = timedelta(days=7)

Audience = Literal["committee", "owner", "nobody"]


class Form(Frozen):
    period: str | None = None
    reference: str | None = None
    as_at: date | None = None
    mode: Mode
    send: bool


class Request(Frozen):
    period: str
    reference: str | None
    as_at: date
    mode: Mode
    backfill: bool
    audience: Audience


def read_request(outline: Outline, dag_run: Any, params: dict[str, Any], *, look_back: bool = True) -> Request:
    schedule = outline.schedule
    # With the run's own conf on top, a misspelt key is refused and not passed over.
    form = validate(Form, {**params, **(dag_run.conf or {})}, origin="The trigger form")
    day = (dag_run.logical_date or dag_run.run_after).astimezone(UTC).date()
    due = schedule.latest_due(day)
    if dag_run.run_type in ("scheduled", "backfill"):
        period, as_at = str(due), schedule.as_at(due) if look_back else date.today()
    else:
        period, as_at = form.period or str(due), form.as_at or (day if look_back else date.today())
    return Request(
        period=period,
        reference=form.reference,
        as_at=as_at,
        mode=form.mode,
        backfill=dag_run.run_type == "backfill",
        audience=_audience(outline, dag_run, form),
    )


def can_look_back(model: ModelConfig) -> bool:
    """A query without :as_at returns today's claims. Developed as at an earlier day, they would read as drift."""
    from drift_tasks.connections import database_url
    from drift_tasks.sources.warehouse.sql import read_query

    if model.source.query is None or model.development == "mature":
        return True
    backend = database_url(model.source).get_backend_name()
    return "as_at" in read_query(model.source.query, backend, model.source.parameters).parameters


def _audience(outline: Outline, dag_run: Any, form: Form) -> Audience:
    if dag_run.run_type == "backfill" or not form.send:
        return "nobody"
    unasked = dag_run.run_type == "scheduled" and not dag_run.clear_number
    late = unasked and dag_run.start_date - dag_run.run_after > LATE
    return "owner" if late and outline.contacts.owner_email else "committee"
