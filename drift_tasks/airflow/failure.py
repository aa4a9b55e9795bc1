"""Decides which failures are worth a retry, and carries their cause to the model's owner."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import get_current_context
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from drift_tasks.airflow.names import CAUSE
from drift_tasks.airflow.request import read_request
from drift_tasks.config.loading import load_config
from drift_tasks.config.salvage import Outline
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.periods import Period

log = logging.getLogger(__name__)

_NO_CAUSE = "It left no message: its worker was stopped, it ran out of time or memory, or someone marked it failed."


@contextmanager
def noting_failure() -> Iterator[None]:
    try:
        yield
    except AirflowSkipException:
        raise
    except Exception as error:
        # XComs are not masked, and only our own messages are known to hold no secrets or rows.
        cause = str(error) if isinstance(error, DriftError) else f"An unexpected {type(error).__name__}; see its log."
        get_current_context()["ti"].xcom_push(CAUSE, cause)
        if isinstance(error, DriftError) and not isinstance(error, TransientError):
            raise AirflowFailException(cause) from None
        raise


def alert_owner(path: Path, outline: Outline) -> NoReturn:
    """Ends by failing, because Airflow takes a run's state from its last tasks."""
    from drift_tasks.steps.mail import send_failure
    from drift_tasks.steps.overview import note_failure

    context = get_current_context()
    ti, dag_run, contacts = context["ti"], context["dag_run"], outline.contacts
    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    causes = _causes(ti, states)
    cause = "\n".join([*causes, f"Airflow run: {run_page(ti)}"])
    period = "an unknown period"
    with suppress(InputError):
        period = read_request(outline, dag_run, context["params"]).period
        # The overview shows it until that period or a later one has a report, which a mistyped year would put off.
        if states["report"] != "success" and Period.parse(period).end <= date.today():
            note_failure(load_config(path, outline.model), outline.model, period, " ".join(causes))
    with noting_failure():
        # Without an owner the committee is told, but not once for every period of a backfill.
        if context["params"]["send"] and contacts.email and (contacts.owner_email or dag_run.run_type != "backfill"):
            told = send_failure(contacts.email, contacts.owner_email, contacts.report, outline.model, period, cause)
            log.info("Mailed the failure to %s.", ", ".join(told))
    ti.xcom_push("summary", cause)
    raise AirflowFailException(cause)


def run_page(ti: Any) -> str:
    return ti.log_url.partition("/tasks/")[0]


def _causes(ti: Any, states: dict[str, str]) -> list[str]:
    causes = []
    for key, state in states.items():
        if state == "failed":
            name, _, index = key.rpartition("_")
            task_id, map_index = (name, int(index)) if index.isdigit() else (key, -1)
            cause = ti.xcom_pull(task_ids=task_id, key=CAUSE, map_indexes=map_index) or _NO_CAUSE
            causes.append(f"The task {task_id} failed. {cause}")
    return list(dict.fromkeys(causes))
