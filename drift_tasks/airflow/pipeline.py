"""The DAG of one model. Each task calls one step, and imports it only when it runs, so that parsing stays light."""

import logging
import os
from pathlib import Path
from types import ModuleType
from typing import Any

from airflow.sdk import DAG, Asset, CronTriggerTimetable, get_parsing_context, task
from airflow.sdk.exceptions import AirflowSkipException

from drift_tasks.airflow import display, failure
from drift_tasks.airflow.approval import Approval, record_answer
from drift_tasks.airflow.display import config_with_links, report_url, run_url
from drift_tasks.airflow.failure import pulled, step
from drift_tasks.airflow.form import trigger_form
from drift_tasks.airflow.names import ALERT_TASK, CONFIG_VARIABLE, PAPER_DAG, UNREADABLE_DAG, dag_id
from drift_tasks.airflow.paper import paper_dag
from drift_tasks.airflow.request import can_look_back, extract_run, plan_run, read_request
from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.config.salvage import Outline, salvage
from drift_tasks.errors import InputError

log = logging.getLogger(__name__)

_DESCRIPTION_LENGTH = 2000  # the most characters that Airflow's database stores for a DAG's description
_LATE_NOTE = (
    "This run began long after it was due, as it does when a DAG is unpaused, so the committee has not been mailed. "
    "To mail them, clear the run in Airflow: "
)
_BACKFILL_NOTE = "A backfill could give no verdict for this period. The committee has not been mailed."


def monitoring_dags(config_path: str | Path | None) -> dict[str, DAG]:
    if not config_path:
        raise InputError(f"Set the environment variable {CONFIG_VARIABLE} to the path of the configuration file.")
    path = Path(config_path).absolute()
    found = salvage(path)
    wanted = get_parsing_context().dag_id  # a worker needs only the DAG of its task
    dags = {dag_id(each.model): _dag(path, each) for each in found.outlines if wanted in (None, dag_id(each.model))}
    if found.paper and found.outlines and wanted in (None, PAPER_DAG):
        dags[PAPER_DAG] = paper_dag(path, found.paper, found.outlines[0].contacts)
    if found.problem:
        dags[UNREADABLE_DAG] = failure.unreadable_dag(found.problem, found.contacts)
    return dags


def _dag(path: Path, outline: Outline) -> DAG:
    schedule, contacts = outline.schedule, outline.contacts
    if outline.problem:
        log.error("The model %s cannot run. %s", outline.model, outline.problem)
    description = f"BROKEN: {outline.problem}" if outline.problem else f"Monitors {outline.model}."
    # Airflow reads a comma as the start of another owner.
    owner = (contacts.report.team or contacts.owner_email or "drift-tasks").replace(",", "")
    with DAG(
        dag_id(outline.model),
        description=description[:_DESCRIPTION_LENGTH],
        schedule=CronTriggerTimetable(schedule.cron, timezone="UTC", run_immediately=True),
        catchup=False,
        params=trigger_form(outline),
        tags={"drift", "broken configuration" if outline.problem else schedule.frequency},
        default_args=failure.task_defaults(schedule) | {"owner": owner},
    ) as dag:

        @task(task_id=ALERT_TASK, trigger_rule="one_failed")
        def alert_owner() -> None:
            failure.alert_owner(path, outline)

        _delivery(path, outline, _assessment(path, outline)) >> alert_owner()
        dag.get_task("report").operator_extra_links = (display.ReportLink(),)
    return dag


def _assessment(path: Path, outline: Outline) -> Any:
    """Adds the tasks from extract to report, and returns the last."""
    model, schedule = outline.model, outline.schedule

    @task(pool=schedule.pool or os.environ.get("DRIFT_POOL"), max_active_tis_per_dag=2)
    def extract(dag_run: Any = None, params: Any = None, ti: Any = None) -> list[str]:
        with failure.noting_failure():
            config = config_with_links(path, model)
            request = read_request(outline, dag_run, params, look_back=can_look_back(config.models[model]))
            display.label(f"{request.period}, claims as at {request.as_at}")
            # A retry keeps its folder. Clearing the task starts a new one, from the warehouse as it is now.
            run = plan_run(config, model, request, key=f"{dag_run.run_id} {dag_run.clear_number}")
            ti.xcom_push("run", run.model_dump(mode="json"))
            ti.xcom_push("audience", request.audience)
            return extract_run(config, run, request)

    @task
    def psi(feature: str) -> None:
        display.label(feature)
        with step(path) as (config, run):
            _tasks().psi(config, run, feature)

    # A model with no features has its psi task skipped, and this trigger rule lets the later tasks run anyway.
    @task(trigger_rule="none_failed")
    def statistic(name: str) -> None:
        with step(path) as (config, run):
            _tasks().statistic(config, run, name)

    @task
    def verdict() -> None:
        with step(path) as (config, run):
            _tasks().verdict(config, run)

    @task(multiple_outputs=False)
    def report() -> dict[str, Any]:
        with step(path) as (config, run):
            finished = _tasks().report(config, run)
        url = report_url(config, run)
        log.info("%s The report is %s", finished.headline, url)
        unsent = "The committee is not mailed." if pulled("extract", "audience") != "committee" else None
        details = " ".join(filter(None, [finished.headline, finished.set_aside, unsent]))
        display.announce(f"{run.period}: {finished.verdict}.", url, details)
        return run.model_dump(mode="json", include={"model", "period", "mode"}) | finished.model_dump() | {"url": url}

    last = psi.expand(feature=extract())
    for name in STATISTICS:
        last = last >> statistic.override(task_id=name)(name)
    return last >> verdict() >> report()


def _delivery(path: Path, outline: Outline, report: Any) -> Any:
    """Adds the tasks that follow the report, and returns those that end the run."""
    asset = Asset(f"{dag_id(outline.model)}_verdict")

    @task(multiple_outputs=False)
    def sign_off() -> dict[str, Any]:
        with step(path) as (config, run):
            return record_answer(config, run)

    @task(trigger_rule="none_failed")
    def mail(ti: Any = None) -> list[str]:
        from drift_tasks.steps.mail import mail, mail_owner

        with step(path) as (config, run):
            audience = pulled("extract", "audience") if config.email else "nobody"
            if audience == "committee":
                return mail(config, run)  # which itself decides who hears of a rejection
            if audience == "owner":
                return mail_owner(config, run, _LATE_NOTE + run_url(ti))
            is_judged = run.period.end > run.reference.start  # a period before the reference is only charted
            if audience == "owner_if_no_verdict" and is_judged and pulled("report")["verdict"] == "NO_VERDICT":
                return mail_owner(config, run, _BACKFILL_NOTE)
        raise AirflowSkipException("This run sends no mail.")

    @task(trigger_rule="none_failed", outlets=[asset])
    def publish(outlet_events: Any = None) -> None:
        finished, signed = pulled("report"), pulled("sign_off")
        is_withheld = finished.get("set_aside") or (signed and signed["decision"] == "reject")
        if is_withheld or pulled("extract", "audience") != "committee":
            raise AirflowSkipException("Only a verdict that counts, and goes to the committee, is published.")
        outlet_events[asset].extra = finished | {"sign_off": signed}

    if outline.schedule.approval:
        report = report >> Approval(task_id="approval", config_path=path, outline=outline) >> sign_off()
    return report >> [mail(), publish()]


def _tasks() -> ModuleType:
    from drift_tasks.steps import tasks

    return tasks
