"""The DAG of one model. Each task calls one step, and imports it only when it runs, so that parsing stays light."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import Any

from airflow.sdk import DAG, Asset, CronTriggerTimetable, get_current_context, get_parsing_context, task
from airflow.sdk.exceptions import AirflowSkipException

from drift_tasks.airflow import failure
from drift_tasks.airflow.approval import Approval, record_answer
from drift_tasks.airflow.form import trigger_form
from drift_tasks.airflow.names import dag_id
from drift_tasks.airflow.request import can_look_back, read_request
from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Outline, outlines
from drift_tasks.errors import InputError
from drift_tasks.steps.run import Run

log = logging.getLogger(__name__)

_LABEL_LENGTH = 250  # of Airflow's column
_LATE_NOTE = (
    "This run began long after it was due, as it does when a DAG is unpaused, so the committee has not been mailed. "
    "To mail them, clear the run in Airflow: "
)


def monitoring_dags(config_path: str | Path | None) -> dict[str, DAG]:
    if not config_path:
        raise InputError("Set the environment variable DRIFT_CONFIG to the path of the configuration file.")
    path = Path(config_path).absolute()
    wanted = get_parsing_context().dag_id  # a worker needs only the DAG of its task
    return {
        dag_id(outline.model): _dag(path, outline)
        for outline in outlines(path)
        if wanted in (None, dag_id(outline.model))
    }


def _dag(path: Path, outline: Outline) -> DAG:
    schedule = outline.schedule
    if outline.problem:
        log.error("The model %s cannot run. %s", outline.model, outline.problem)
    with DAG(
        dag_id(outline.model),
        description=(f"BROKEN: {outline.problem}" if outline.problem else f"Monitors {outline.model}.")[:2000],
        schedule=CronTriggerTimetable(schedule.cron, timezone="UTC", run_immediately=True),
        catchup=False,
        params=trigger_form(schedule),
        tags={"drift", "broken configuration" if outline.problem else schedule.frequency},
        default_args={
            "retries": schedule.retries,
            "retry_delay": timedelta(seconds=schedule.retry_delay_seconds),
            "retry_exponential_backoff": 2,
            "execution_timeout": timedelta(hours=12),
            "map_index_template": "{{ label | default('') }}",
        },
    ) as dag:

        @task(trigger_rule="one_failed")
        def alert_owner() -> None:
            failure.alert_owner(path, outline)

        _delivery(path, outline, _assessment(path, outline)) >> alert_owner()
    return dag


def _assessment(path: Path, outline: Outline) -> Any:
    """Adds the tasks from extract to report, and returns the last."""
    model, schedule = outline.model, outline.schedule

    @task(pool=schedule.pool or os.environ.get("DRIFT_POOL"), max_active_tis_per_dag=2)
    def extract(dag_run: Any = None, params: Any = None, ti: Any = None) -> list[str]:
        from drift_tasks.steps import planning, tasks

        with failure.noting_failure():
            config = load_config(path, model)
            request = read_request(outline, dag_run, params, look_back=can_look_back(config.models[model]))
            _label(f"{request.period}, claims as at {request.as_at}")
            # A retry keeps its folder. Clearing the task starts a new one, from the warehouse as it is now.
            key = f"{dag_run.run_id} {dag_run.clear_number}"
            run = planning.plan(config, model, **request.model_dump(exclude={"audience"}), key=key)
            ti.xcom_push("run", run.model_dump(mode="json"))
            ti.xcom_push("audience", request.audience)
            return tasks.extract(config, run)

    @task
    def psi(feature: str) -> None:
        _label(feature)
        with _step(path, model) as (steps, config, run):
            steps.psi(config, run, feature)

    # Without features there is nothing to map, and Airflow marks psi skipped.
    @task(trigger_rule="none_failed")
    def statistic(name: str) -> None:
        with _step(path, model) as (steps, config, run):
            steps.statistic(config, run, name)

    @task
    def verdict() -> None:
        with _step(path, model) as (steps, config, run):
            steps.verdict(config, run)

    @task(multiple_outputs=False)
    def report() -> dict[str, Any]:
        with _step(path, model) as (steps, config, run):
            finished = steps.report(config, run)
        log.info("%s The report is %s", finished.headline, finished.report)
        _label(f"{finished.verdict}: {finished.report}")
        return {"model": model, "period": run.period, "mode": run.mode} | finished.model_dump(mode="json")

    last = psi.expand(feature=extract())
    for name in STATISTICS:
        last = last >> statistic.override(task_id=name)(name)
    return last >> verdict() >> report()


def _delivery(path: Path, outline: Outline, report: Any) -> Any:
    """Adds the tasks that follow the report, and returns those that end the run."""
    model, schedule = outline.model, outline.schedule
    asset = Asset(f"{dag_id(model)}_verdict")

    @task(multiple_outputs=False)
    def sign_off(ti: Any = None) -> dict[str, Any]:
        answer = ti.xcom_pull(task_ids="approval")
        with _step(path, model) as (_, config, run):
            record_answer(config, run, answer)
        _label(f"{answer['by']}: {answer['decision']} {answer['verdict'] or ''}")
        return answer

    @task(trigger_rule="none_failed")
    def mail(ti: Any = None) -> list[str]:
        from drift_tasks.steps import mail

        with _step(path, model) as (_, config, run):
            audience = _audience(ti)
            if audience == "nobody" or not config.email:
                raise AirflowSkipException("This run sends no mail.")
            if audience == "owner":
                return mail.mail_owner(config, run, _LATE_NOTE + failure.run_page(ti))
            return mail.mail(config, run)

    @task(trigger_rule="none_failed", outlets=[asset])
    def publish(ti: Any = None, outlet_events: Any = None) -> None:
        if _audience(ti) != "committee":
            raise AirflowSkipException("Only a verdict that goes to the committee is published.")
        outlet_events[asset].extra = ti.xcom_pull(task_ids="report") | {"sign_off": ti.xcom_pull(task_ids="sign_off")}

    if schedule.approval:
        report = report >> Approval(task_id="approval", config_path=path, outline=outline) >> sign_off()
    return report >> [mail(), publish()]


@contextmanager
def _step(path: Path, model: str) -> Iterator[tuple[ModuleType, Config, Run]]:
    from drift_tasks.steps import tasks

    with failure.noting_failure():
        run = get_current_context()["ti"].xcom_pull(task_ids="extract", key="run")
        yield tasks, load_config(path, model), Run.model_validate(run)


def _audience(ti: Any) -> str:
    answer = ti.xcom_pull(task_ids="sign_off")
    return "nobody" if answer and answer["decision"] == "reject" else ti.xcom_pull(task_ids="extract", key="audience")


def _label(text: str) -> None:
    """Shows `text` beside the task on the run's page, in the Map Index column."""
    context: Any = get_current_context()
    context["label"] = text[:_LABEL_LENGTH]
