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

from drift_tasks.airflow import display, failure
from drift_tasks.airflow.approval import Approval, record_answer
from drift_tasks.airflow.display import config_with_links, report_url, run_url
from drift_tasks.airflow.form import trigger_form
from drift_tasks.airflow.names import ALERT_TASK, CONFIG_VARIABLE, PAPER_DAG, UNREADABLE_DAG, dag_id
from drift_tasks.airflow.paper import paper_dag
from drift_tasks.airflow.request import can_look_back, extract_run, plan_run, read_request
from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Outline, salvage
from drift_tasks.errors import InputError
from drift_tasks.steps.planning import Run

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
        default_args={
            "owner": owner,
            "retries": schedule.retries,
            "retry_delay": timedelta(seconds=schedule.retry_delay_seconds),
            "retry_exponential_backoff": 2,
            "execution_timeout": timedelta(hours=12),
            "map_index_template": display.LABEL_TEMPLATE,
        },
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
        with _step(path, model) as (steps, config, run):
            steps.psi(config, run, feature)

    # A model with no features has its psi task skipped, and this trigger rule lets the later tasks run anyway.
    @task(trigger_rule="none_failed")
    def statistic(name: str) -> None:
        with _step(path, model) as (steps, config, run):
            steps.statistic(config, run, name)

    @task
    def verdict() -> None:
        with _step(path, model) as (steps, config, run):
            steps.verdict(config, run)

    @task(multiple_outputs=False)
    def report(ti: Any = None) -> dict[str, Any]:
        with _step(path, model) as (steps, config, run):
            finished = steps.report(config, run)
        url = report_url(config, run)
        log.info("%s The report is %s", finished.headline, url)
        unsent = "The committee is not mailed." if _audience(ti) != "committee" else None
        details = " ".join(filter(None, [finished.headline, finished.set_aside, unsent]))
        display.announce(f"{run.period}: {finished.verdict}.", url, details)
        return run.model_dump(mode="json", include={"model", "period", "mode"}) | finished.model_dump() | {"url": url}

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
        with _step(path, model) as (_, config, run):
            signed = record_answer(config, run, ti.xcom_pull(task_ids="approval"))
        found = ti.xcom_pull(task_ids="report")["verdict"]
        decisions = {
            "accept": f"{found}, approved by {signed.by}.",
            "override": f"{signed.verdict}, by {signed.by}, who overrode the pipeline's {found}.",
            "reject": f"Rejected by {signed.by}. The pipeline found {found}.",
        }
        display.announce(f"{run.period}: {decisions[signed.decision]}", report_url(config, run), signed.reason)
        return signed.model_dump(mode="json")

    @task(trigger_rule="none_failed")
    def mail(ti: Any = None) -> list[str]:
        with _step(path, model) as (_, config, run):
            told = _send(config, run, ti) if config.email else None
            if told is None:
                raise AirflowSkipException("This run sends no mail.")
            return told

    @task(trigger_rule="none_failed", outlets=[asset])
    def publish(ti: Any = None, outlet_events: Any = None) -> None:
        finished, signed = ti.xcom_pull(task_ids="report"), ti.xcom_pull(task_ids="sign_off")
        if _audience(ti) != "committee" or finished.get("set_aside") or (signed and signed["decision"] == "reject"):
            raise AirflowSkipException("Only a verdict that counts, and goes to the committee, is published.")
        outlet_events[asset].extra = finished | {"sign_off": signed}

    if schedule.approval:
        report = report >> Approval(task_id="approval", config_path=path, outline=outline) >> sign_off()
    return report >> [mail(), publish()]


def _send(config: Config, run: Run, ti: Any) -> list[str] | None:
    """Returns who was mailed, or None if the run mails nobody. `mail` itself decides who hears of a rejection."""
    from drift_tasks.steps.mail import mail, mail_owner

    audience = _audience(ti)
    if audience == "committee":
        return mail(config, run)
    if audience == "owner":
        return mail_owner(config, run, _LATE_NOTE + run_url(ti))
    lacks_verdict = ti.xcom_pull(task_ids="report")["verdict"] == "NO_VERDICT"
    only_charted = run.period.end <= run.reference.start  # a period before the reference is never judged
    if audience == "owner_if_no_verdict" and lacks_verdict and not only_charted:
        return mail_owner(config, run, _BACKFILL_NOTE)
    return None


@contextmanager
def _step(path: Path, model: str) -> Iterator[tuple[ModuleType, Config, Run]]:
    from drift_tasks.steps import tasks

    with failure.noting_failure():
        run = get_current_context()["ti"].xcom_pull(task_ids="extract", key="run")
        yield tasks, config_with_links(path, model), Run.model_validate(run)


def _audience(ti: Any) -> str:
    return ti.xcom_pull(task_ids="extract", key="audience")
