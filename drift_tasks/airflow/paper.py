"""The DAG of the committee's paper. It waits for no model's run: the paper lists any that is late or has failed."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, CronTriggerTimetable, Param, task
from airflow.sdk.exceptions import AirflowFailException

from drift_tasks.airflow import display
from drift_tasks.airflow.display import with_links
from drift_tasks.airflow.failure import noting_failure
from drift_tasks.airflow.names import ALERT_TASK, CAUSE, PAPER_DAG
from drift_tasks.config.loading import load_project
from drift_tasks.config.salvage import Contacts
from drift_tasks.config.schedule import PaperSettings

_TASK = "paper"


def paper_dag(path: Path, settings: PaperSettings, contacts: Contacts) -> DAG:
    """Builds the paper's DAG. Its notes name no model, as a user may be allowed to see this DAG but not the model's."""
    schedule = settings.schedule

    def period_of(dag_run: Any, params: Any) -> str:
        return str(params["period"] or schedule.latest_due((dag_run.logical_date or dag_run.run_after).date()))

    with DAG(
        PAPER_DAG,
        description="The committee's one paper for all models.",
        schedule=CronTriggerTimetable(schedule.cron, timezone="UTC"),
        catchup=False,
        params={
            "period": Param(
                None,
                type=["null", "string", "integer"],
                title="Period",
                description="Such as 2025Q3, or 2025 for the annual validation report. Leave it empty for the latest.",
            ),
            "send": Param(False, type="boolean", title="Mail it to the committee, unless they have had it"),
        },
        tags={"drift", "paper"},
        default_args={
            "retries": schedule.retries,
            "retry_delay": timedelta(seconds=schedule.retry_delay_seconds),
            "map_index_template": display.LABEL_TEMPLATE,
        },
    ) as dag:

        @task(task_id=_TASK)
        def paper(dag_run: Any = None, params: Any = None) -> None:
            from drift_tasks.steps.paper import mail_paper, make_paper, write_paper

            with noting_failure():
                config = with_links(load_project(path))
                made = make_paper(config, period_of(dag_run, params))
                written = write_paper(config, made)
                is_wanted = params["send"] or (settings.mail and _is_scheduled(dag_run))
                mailed = mail_paper(config, made) if is_wanted else []
            sent = "It was mailed to the committee." if mailed else "This run mailed nobody."
            display.announce(f"The paper for {made.period} is {written[0]}. {sent}")

        @task(task_id=ALERT_TASK, trigger_rule="one_failed")
        def alert(dag_run: Any = None, params: Any = None, ti: Any = None) -> None:
            """A committee that gets no other mail would take silence for health."""
            from drift_tasks.steps.mail import send_failure

            cause = ti.xcom_pull(task_ids=_TASK, key=CAUSE) or "It left no message."
            display.announce(f"The paper was not made. {cause}")
            if contacts.email and settings.mail and _is_scheduled(dag_run):
                with noting_failure():
                    period = period_of(dag_run, params)
                    send_failure(contacts.email, None, contacts.report, "the committee's paper", period, cause)
            raise AirflowFailException(cause)

        paper() >> alert()
    return dag


def _is_scheduled(dag_run: Any) -> bool:
    return bool(dag_run.run_type == "scheduled")
