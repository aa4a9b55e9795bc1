"""The task that waits for a person's answer in Airflow, and the recording of that answer as the run's sign-off."""

import hashlib
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.providers.standard.exceptions import HITLTimeoutError
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.sdk import Param
from airflow.sdk.exceptions import AirflowSkipException

from drift_tasks.airflow import display
from drift_tasks.airflow.display import report_url, run_url
from drift_tasks.airflow.failure import pulled, step
from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Outline
from drift_tasks.errors import InputError
from drift_tasks.steps.planning import Run

if TYPE_CHECKING:
    from drift_tasks.assessment.result import Result

# Each answer maps to the decision that is recorded and, for an override, the verdict to act on instead.
ANSWERS = {
    "Approve": ("accept", None),
    "Override: OK": ("override", "OK"),
    "Override: RECALIBRATE": ("override", "RECALIBRATE"),
    "Override: REFIT": ("override", "REFIT"),
    "Reject": ("reject", None),
}
_HOW_TO_ANSWER = (
    "Approve or override to mail the signed pack to the committee. Reject to withhold it. "
    "An override, a rejection or a factor of your own needs a reason. "
    "If an answer cannot be recorded, you are asked again, and mailed the cause."
)
# Before 3.4, Airflow keeps showing the first question when the task asks again, even if the report has been remade.
_KEEPS_FIRST_QUESTION = version("apache-airflow").startswith(("3.2.", "3.3."))
_SAME_FACTOR = 0.0005  # the report rounds to three decimals, so a typed factor this close is the report's own
_OUT_OF_DATE = (
    "The answer was given to the evidence of an earlier report, which Airflow keeps on the page when a run is cleared. "
    "It has not been recorded. Trigger the period as a new run, and answer there."
)


class Approval(HITLOperator):
    operator_extra_links = (display.ReportLink(),)

    def __init__(self, *, config_path: Path, outline: Outline, **kwargs: Any) -> None:
        schedule = outline.schedule
        kwargs["params"] = _fields()  # in place of the DAG's trigger form, which every task inherits
        kwargs["execution_timeout"] = None  # otherwise Airflow would use the DAG's timeout as the time to answer
        super().__init__(
            subject="Approve the report",
            options=list(ANSWERS),
            assigned_users=[{"name": name, "id": user_id} for name, user_id in schedule.approvers.items()] or None,
            response_timeout=timedelta(days=schedule.approval_days),
            **kwargs,
        )
        self.config_path, self.outline = config_path, outline

    def execute(self, context: Any) -> None:
        if pulled("extract", "run")["mode"] != "governance" or pulled("extract", "audience") != "committee":
            raise AirflowSkipException("Only a governance report on its way to the committee needs approval.")
        self._ask(context)

    def execute_complete(self, context: Any, event: dict[str, Any]) -> dict[str, Any]:
        from drift_tasks.steps.audit import check_sign_off

        given = event.get("params_input") or {}
        # On Airflow 3.2 the triggerer validates the fields first. If one is invalid, only its error message arrives.
        complaint = event["error"] if event.get("error_type") == "validation" else ""
        if complaint and "param evidence" not in complaint:
            self._ask(context, "Nothing was recorded, since Airflow refused the reason or the factor of an answer.")
        with step(self.config_path) as (config, run):
            if complaint or given.get("evidence") not in (None, _digest()):
                raise InputError(_OUT_OF_DATE)
            try:
                # The fields are checked below, where a mistake leads to another question and not to a failed run.
                response = super().execute_complete(context, event | {"params_input": {}})
            except HITLTimeoutError:
                days = self.outline.schedule.approval_days
                raise InputError(f"Nobody answered within {days} days. Clear the task to ask again.") from None
            (option,) = response["chosen_options"]
            by = response["responded_by_user"]["name"]
            try:
                answer = _decision(option, given) | {"by": by, "at": response["responded_at"]}
                check_sign_off(config, run.model, run.period, run.id, **answer)
            except InputError as mistake:
                refusal = f'Nothing was recorded when {by} answered "{option}". {mistake}'
            else:
                return answer | {"at": answer["at"].isoformat()}
        return self._ask(context, refusal)

    def _ask(self, context: Any, refusal: str = "") -> NoReturn:
        """Asks the question and suspends the task. A `refusal` says why the last answer could not be recorded."""
        from drift_tasks.steps.mail import mail_question

        ti, schedule, text = context["ti"], self.outline.schedule, display.as_markdown
        verdict = pulled("report")["verdict"]
        opening = refusal or "This report awaits approval before the committee is mailed."
        with step(self.config_path) as (config, run):
            evidence, link = evidence_shown(config, run), report_url(config, run)
            # A RECALIBRATE can be overridden with another factor.
            self.options = [option for option, (_, to) in ANSWERS.items() if to != verdict or to == "RECALIBRATE"]
            self.subject = f"{run.model}, {run.period}: {verdict}" + (". Please answer again" if refusal else "")
            paragraphs = [refusal and f"**{text(refusal)}**", display.report_link(link), evidence, _HOW_TO_ANSWER]
            self.body = "\n\n".join(filter(None, paragraphs))
            if _KEEPS_FIRST_QUESTION:
                # A hidden field, which comes back with the answer and so tells what the approver was shown.
                self.params["evidence"] = Param(digest := _digest(), const=digest)
            display.put_on_run(display.announce(f"{run.period}: {verdict}. An answer is needed.", link, opening))
            asked = [*schedule.approver_emails, *filter(None, [self.outline.contacts.owner_email])]
            if config.email and asked:
                deadline = datetime.now(UTC) + timedelta(days=schedule.approval_days)
                where = f"{run_url(ti)}/tasks/{ti.task_id}/required_actions"
                mail_question(config, run, f"{opening} Answer by {deadline:%Y-%m-%d %H:%M} UTC, at {where}", asked)
        super().execute(context)
        raise AssertionError("Airflow did not suspend the task.")


def record_answer(config: Config, run: Run) -> dict[str, Any]:
    from drift_tasks.steps.audit import sign_off

    answer, found = pulled("approval"), pulled("report")["verdict"]
    answer["at"] = datetime.fromisoformat(answer["at"])
    signed = sign_off(config, run.model, run.period, run_id=run.id, **answer).sign_off
    assert signed
    decisions = {
        "accept": f"{found}, approved by {signed.by}.",
        "override": f"{signed.verdict}, by {signed.by}, who overrode the pipeline's {found}.",
        "reject": f"Rejected by {signed.by}. The pipeline found {found}.",
    }
    display.announce(f"{run.period}: {decisions[signed.decision]}", report_url(config, run), signed.reason)
    return signed.model_dump(mode="json")


def _fields() -> dict[str, Param]:
    return {
        "reason": Param(None, type=["null", "string"], title="Reason", description="The committee reads it in full."),
        "factor": Param(
            None,
            type=["null", "number", "string"],  # a field that was emptied is sent as empty text
            title="Factor",
            description="To recalibrate by your own factor, such as 1.05 for a rise of 5%. Otherwise leave it empty.",
        ),
    }


def _decision(option: str, given: dict[str, Any]) -> dict[str, Any]:
    from drift_tasks.steps.audit import in_words, typed_factor

    (decision, verdict), finished = ANSWERS[option], pulled("report")
    factor, reason = typed_factor(given.get("factor")), in_words(str(given.get("reason") or ""))
    if decision == "accept" and factor is not None:
        if finished["factor"] and abs(factor - finished["factor"]) <= _SAME_FACTOR:
            factor = None  # the approver retyped the report's factor, so this is a plain approval
        elif finished["verdict"] == "RECALIBRATE":
            decision, verdict = ANSWERS["Override: RECALIBRATE"]
    if decision == "reject" and not reason:
        raise InputError("A rejection needs a reason, for those who read the record later.")
    return {"decision": decision, "verdict": verdict, "factor": factor, "reason": reason}


def evidence_shown(config: Config, run: Run) -> str:
    """Page one of the report, in Markdown. Like the mail, it asks for the changes that the model's price needs."""
    from drift_tasks.steps.tasks import result_to_act_on

    return _page_one(result_to_act_on(config, run))


def _page_one(result: "Result") -> str:
    from drift_tasks.reporting.wording import asks, diagnosis, page_one

    text = display.as_markdown
    paragraphs = [f"**{text(diagnosis.headline(result))}** {text(asks.action(result))}"]
    for heading, lines in page_one.sections(result).items():
        listed = (f"- {text(label)}: {text(words)}" if label else f"\n{text(words)}" for label, words in lines)
        paragraphs += [f"**{heading}**", "\n".join(listed).strip()]
    return "\n\n".join(paragraphs)


def _digest() -> str:
    """Identifies the run's own evidence, which other models' runs do not change."""
    from drift_tasks.steps.tasks import load_result

    return hashlib.sha256(_page_one(load_result(pulled("report")["folder"])).encode()).hexdigest()[:16]
