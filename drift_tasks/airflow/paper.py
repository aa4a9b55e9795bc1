"""The DAG of the committee's paper. It waits for no model's run: the paper lists any that is late or has failed."""

from pathlib import Path
from typing import Any

from airflow.sdk import DAG, CronTriggerTimetable, Param, task

from drift_tasks.airflow import display
from drift_tasks.airflow.failure import mail_and_fail, noting_failure, pulled, task_defaults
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
        default_args=task_defaults(schedule),
    ) as dag:

        @task(task_id=_TASK)
        def paper(dag_run: Any = None, params: Any = None) -> None:
            from drift_tasks.steps.paper import mail_paper, make_paper, write_paper

            with noting_failure():
                config = display.with_links(load_project(path))
                made = make_paper(config, period_of(dag_run, params))
                written = write_paper(config, made)
                is_wanted = params["send"] or (settings.mail and _is_scheduled(dag_run))
                mailed = mail_paper(config, made) if is_wanted else []
            sent = "It was mailed to the committee." if mailed else "This run mailed nobody."
            display.announce(f"The paper for {made.period} is {written[0]}. {sent}")

        @task(task_id=ALERT_TASK, trigger_rule="one_failed")
        def alert(dag_run: Any = None, params: Any = None) -> None:
            """A committee that gets no other mail would take silence for health."""
            cause = pulled(_TASK, CAUSE) or "It left no message."
            display.announce(f"The paper was not made. {cause}")
            is_mailed = settings.mail and _is_scheduled(dag_run)
            committee = [contacts.model_copy(update={"owner_email": None})] if is_mailed else []
            mail_and_fail(committee, "the committee's paper", period_of(dag_run, params), cause)

        paper() >> alert()
    return dag


def _is_scheduled(dag_run: Any) -> bool:
    return bool(dag_run.run_type == "scheduled")
