"""How each task runs: which failures are worth a retry, and how their cause reaches the model's owner."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, NoReturn

from airflow.sdk import DAG, CronTriggerTimetable, get_current_context, task
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.airflow import display
from drift_tasks.airflow.display import run_url
from drift_tasks.airflow.names import ALERT_TASK, CAUSE, MISTAKE, UNREADABLE_DAG
from drift_tasks.airflow.request import FormMistake, read_request
from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Contacts, Outline
from drift_tasks.config.schedule import Schedule
from drift_tasks.errors import DriftError, InputError, TransientError, cause_of
from drift_tasks.steps.planning import Run

log = logging.getLogger(__name__)

_NO_CAUSE = "It left no message: its worker was stopped, it ran out of time or memory, or someone marked it failed."


def task_defaults(schedule: Schedule) -> dict[str, Any]:
    return {
        "retries": schedule.retries,
        "retry_delay": timedelta(seconds=schedule.retry_delay_seconds),
        "retry_exponential_backoff": 2,
        "execution_timeout": timedelta(hours=12),
        "map_index_template": display.LABEL_TEMPLATE,
    }


@contextmanager
def noting_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause, ti = cause_of(error, "See its log."), get_current_context()["ti"]  # XComs are not masked
        ti.xcom_push(CAUSE, cause)
        if isinstance(error, FormMistake):
            ti.xcom_push(MISTAKE, cause)
        if isinstance(error, DriftError) and not isinstance(error, TransientError):
            display.label(cause)
            raise AirflowFailException(cause) from None
        raise


@contextmanager
def step(path: Path) -> Iterator[tuple[Config, Run]]:
    """Gives a task the configuration and the run that the task `extract` planned, and notes its failure."""
    with noting_failure():
        run = Run.model_validate(pulled("extract", "run"))
        yield display.config_with_links(path, run.model), run


def pulled(task_id: str, key: str = "return_value") -> Any:
    return get_current_context()["ti"].xcom_pull(task_ids=task_id, key=key)


def mail_and_fail(contacts: Iterable[Contacts], subject: str, period: str, cause: str) -> NoReturn:
    """Mails the cause of a failed run, then fails too, as a run's state is that of its last task."""
    from drift_tasks.steps.mail import mail_failure

    with noting_failure():
        for each in contacts:
            if told := mail_failure(each, subject, period, cause):
                log.info("Mailed the failure to %s.", ", ".join(told))
    raise AirflowFailException(cause)


def alert_owner(path: Path, outline: Outline) -> NoReturn:
    """Shows the cause of a failed run on the run and on the site, and mails it."""
    from drift_tasks.steps.publishing import note_failure

    context = get_current_context()
    ti = context["ti"]
    try:
        request = read_request(outline, context["dag_run"], context["params"])
    except FormMistake as mistake:
        _not_run(str(mistake))
    if refused := pulled("extract", MISTAKE):
        _not_run(refused)

    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    causes = _causes(ti, states)
    display.announce(f"{request.period}: FAILED. {' '.join(causes)}")
    if states["report"] != "success" and not request.trial:
        with suppress(InputError):  # the configuration may be what failed
            note_failure(load_config(path, outline.model), outline.model, request.period, " ".join(causes))
    # If the model has no owner_email, the committee is mailed. A backfill skips that, to avoid a mail for each period.
    is_mailed = request.audience != "nobody" and (outline.contacts.owner_email or not request.backfill)
    cause = "\n".join([*causes, f"Airflow run: {run_url(ti)}"])
    mail_and_fail([outline.contacts] if is_mailed else [], outline.model, request.period, cause)


def _not_run(mistake: str) -> NoReturn:
    line = f"Not run, and nobody was mailed: {mistake}"
    display.announce(line)
    raise AirflowFailException(line)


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
        default_args=task_defaults(Schedule()),
    ) as dag:

        @task(task_id=ALERT_TASK)
        def alert_owners() -> None:
            display.announce(cause)
            mail_and_fail({each.owner_email: each for each in contacts}.values(), "every model", "all periods", cause)

        alert_owners()
    return dag
