"""The wait for a person's answer in Airflow's interface, and its entry in the record as the sign-off."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.providers.standard.exceptions import HITLTimeoutError
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Param
from airflow.sdk.exceptions import AirflowSkipException

from drift_tasks.airflow.failure import noting_failure, run_page
from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Outline
from drift_tasks.decision.memory import SignOff
from drift_tasks.errors import InputError
from drift_tasks.steps.run import Run

# Each answer's decision, and the verdict that an override puts beside the pipeline's.
ANSWERS = {
    "Approve": ("accept", None),
    "Override: OK": ("override", "OK"),
    "Override: RECALIBRATE": ("override", "RECALIBRATE"),
    "Override: REFIT": ("override", "REFIT"),
    "Reject": ("reject", None),
}


class Approval(HITLOperator):
    def __init__(self, *, config_path: Path, outline: Outline, **kwargs: Any) -> None:
        schedule = outline.schedule
        # In place of the DAG's trigger form, which every task inherits.
        kwargs["params"] = {"reason": Param("", type="string", title="Reason", description="Kept with the sign-off.")}
        kwargs["execution_timeout"] = None  # or the operator would take it for the time allowed to answer
        super().__init__(
            subject="Approve the report",
            options=list(ANSWERS),
            assigned_users=[{"name": name, "id": user_id} for name, user_id in schedule.approvers.items()] or None,
            response_timeout=timedelta(days=schedule.approval_days),
            **kwargs,
        )
        self.config_path, self.outline = config_path, outline

    def execute(self, context: Any) -> None:
        from drift_tasks.steps.mail import mail_owner

        ti = context["ti"]
        run = Run.model_validate(ti.xcom_pull(task_ids="extract", key="run"))
        if run.mode != "governance" or ti.xcom_pull(task_ids="extract", key="audience") != "committee":
            raise AirflowSkipException("Only a governance report on its way to the committee needs approval.")
        finished = ti.xcom_pull(task_ids="report")
        self.options = [option for option, (_, verdict) in ANSWERS.items() if verdict != finished["verdict"]]
        self.subject = f"{run.model}, {run.period}: {finished['verdict']}"
        self.body = (
            f"{finished['headline']}\n\nThe report is `{finished['report']}`.\n\n"
            "Approve or override to mail it to the committee with your sign-off. Reject to withhold it."
        )
        with noting_failure():
            config = load_config(self.config_path, run.model)
            if config.email and config.models[run.model].owner_email:
                mail_owner(config, run, f"This report awaits approval before the committee is mailed: {run_page(ti)}")
        super().execute(context)

    def execute_complete(self, context: Any, event: dict[str, Any]) -> dict[str, Any]:
        with noting_failure():
            try:
                answer = super().execute_complete(context, event)
            except HITLTimeoutError:
                days = self.outline.schedule.approval_days
                raise InputError(f"Nobody answered within {days} days. Clear the task to ask again.") from None
        decision, verdict = ANSWERS[answer["chosen_options"][0]]
        return {
            "decision": decision,
            "verdict": verdict,
            "by": answer["responded_by_user"]["name"],
            "at": answer["responded_at"].isoformat(),
            "reason": answer["params_input"].get("reason", "").strip() or "No reason was given.",
        }


def record_answer(config: Config, run: Run, answer: dict[str, Any]) -> None:
    from drift_tasks.steps.audit import sign_off

    sign_off(config, run.model, run.period, run_id=run.id, **SignOff.model_validate(answer).model_dump())
