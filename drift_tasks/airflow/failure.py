"""Decides which failures are worth a retry, and carries their cause to the model's owner."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import DAG, CronTriggerTimetable, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from drift_tasks.airflow import display
from drift_tasks.airflow.display import run_url
from drift_tasks.airflow.names import ALERT_TASK, CAUSE, MISTAKE, UNREADABLE_DAG
from drift_tasks.airflow.request import FormMistake, Request, read_request
from drift_tasks.config.loading import load_config
from drift_tasks.config.salvage import Contacts, Outline
from drift_tasks.errors import DriftError, InputError, TransientError

log = logging.getLogger(__name__)

_NO_CAUSE = "It left no message: its worker was stopped, it ran out of time or memory, or someone marked it failed."

_RETRIES, _RETRY_DELAY = 4, timedelta(minutes=5)  # for a mail server that is down


@contextmanager
def noting_failure() -> Iterator[None]:
    try:
        yield
    except AirflowSkipException:
        raise
    except Exception as error:
        # XComs are not masked, and only our own messages are known to hold no secrets or rows.
        cause = str(error) if isinstance(error, DriftError) else f"An unexpected {type(error).__name__}; see its log."
        ti = get_current_context()["ti"]
        ti.xcom_push(CAUSE, cause)
        if isinstance(error, FormMistake):
            ti.xcom_push(MISTAKE, cause)
        if isinstance(error, DriftError) and not isinstance(error, TransientError):
            display.label(cause)
            raise AirflowFailException(cause) from None
        raise


def alert_owner(path: Path, outline: Outline) -> NoReturn:
    """Records and mails the cause of a failed run, then fails too, as a run's state is that of its last task."""
    from drift_tasks.steps.publishing import note_failure

    context = get_current_context()
    ti = context["ti"]
    try:
        request = read_request(outline, context["dag_run"], context["params"])
    except FormMistake as mistake:
        _not_run(str(mistake))
    if refused := ti.xcom_pull(task_ids="extract", key=MISTAKE):
        _not_run(refused)

    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    causes = _causes(ti, states)
    display.announce(f"{request.period}: FAILED. {' '.join(causes)}")
    if states["report"] != "success" and not request.trial:
        with suppress(InputError):  # the configuration may be what failed
            note_failure(load_config(path, outline.model), outline.model, request.period, " ".join(causes))
    cause = "\n".join([*causes, f"Airflow run: {run_url(ti)}"])
    with noting_failure():
        _mail_failure(outline, request, cause)
    ti.xcom_push("summary", cause)
    raise AirflowFailException(cause)


def _not_run(mistake: str) -> NoReturn:
    line = f"Not run, and nobody was mailed: {mistake}"
    display.announce(line)
    raise AirflowFailException(line)


def _mail_failure(outline: Outline, request: Request, cause: str) -> None:
    from drift_tasks.steps.mail import send_failure

    contacts = outline.contacts
    # If the model has no owner_email, the committee is mailed. A backfill skips that, to avoid a mail for each period.
    if contacts.email and request.audience != "nobody" and (contacts.owner_email or not request.backfill):
        told = send_failure(contacts.email, contacts.owner_email, contacts.report, outline.model, request.period, cause)
        log.info("Mailed the failure to %s.", ", ".join(told))


def _causes(ti: Any, states: dict[str, str]) -> list[str]:
    causes = []
    for key, state in states.items():
        if state == "failed":
            name, _, index = key.rpartition("_")
            task_id, map_index = (name, int(index)) if index.isdigit() else (key, -1)
            cause = ti.xcom_pull(task_ids=task_id, key=CAUSE, map_indexes=map_index) or _NO_CAUSE
            causes.append(f"The task {task_id} failed. {cause}")
    return list(dict.fromkeys(causes))


def unreadable_dag(problem: str, contacts: list[Contacts]) -> DAG:
    """A DAG that exists only while the configuration is not valid YAML, to warn the models' owners.

    The models' own runs may be months away, so this DAG runs at once, mails each owner and fails, daily until fixed.
    """
    cause = f"No model is being monitored. {problem}"
    with DAG(
        UNREADABLE_DAG,
        description=f"BROKEN: {problem}",
        schedule=CronTriggerTimetable("@daily", timezone="UTC", run_immediately=True),
        catchup=False,
        is_paused_upon_creation=False,
        tags={"drift", "broken configuration"},
    ) as dag:

        @task(task_id=ALERT_TASK, retries=_RETRIES, retry_delay=_RETRY_DELAY, map_index_template=display.LABEL_TEMPLATE)
        def alert_owners() -> None:
            from drift_tasks.steps.mail import send_failure

            display.announce(cause)
            with noting_failure():
                for each in {each.owner_email: each for each in contacts}.values():
                    if each.email:
                        send_failure(each.email, each.owner_email, each.report, "every model", "all periods", cause)
            raise AirflowFailException(cause)

        alert_owners()
    return dag
