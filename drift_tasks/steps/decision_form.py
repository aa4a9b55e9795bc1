"""The page on which a person accepts or overrides a run's verdict. Its server must first authenticate that person."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from drift_tasks.config.project import Config
from drift_tasks.errors import DriftError, InputError
from drift_tasks.record.history import Record
from drift_tasks.reporting.templating import masthead, render
from drift_tasks.reporting.wording.actions import price_caution
from drift_tasks.steps import audit
from drift_tasks.steps.audit import asked_changes, record_changes, withdraw_changes
from drift_tasks.steps.mail import mail_decision
from drift_tasks.steps.model_record import ModelRecord
from drift_tasks.storage import path_part

PAGE = "decide"  # beside the run's report


@dataclass(frozen=True)
class DecisionForm:
    config: Config
    model: str
    period: str
    run_id: str

    def page(self, token: str, *, done: str = "", problem: str = "", typed: Mapping[str, str] | None = None) -> str:
        """Renders the form, which posts `token` back. After a `problem`, the fields keep what was `typed`."""
        past = ModelRecord(Record(self.config), self.model)
        entry, advice = past.entry(self.run_id), past.advice[self.run_id]
        signed = entry.sign_off
        standing = {
            "decision": signed and (signed.verdict or "accept"),
            # The signed factor is filled in exactly, so that someone who only sets a due date does not change it.
            "factor": signed and signed.factor,
            "due": signed and signed.due,
            "reason": signed and signed.reason,
        }
        return render(
            "site/decide.html",
            model=past.priced,
            entry=entry,
            advice=advice,
            asked=asked_changes(entry, advice),
            values={key: value for key, value in standing.items() if value} | dict(typed or {}),
            caution=price_caution(self.config.prices, past.priced),
            token=token,
            done=done,
            problem=problem,
            **masthead(self.config.report),
        )

    def submit(self, typed: Mapping[str, str], *, by: str, token: str) -> tuple[bool, str]:
        """Records a submitted form. Returns whether that succeeded, and the page to show next."""
        try:
            done = self._sign_off(typed, by) if typed.get("form") == "decision" else self._record_changes(typed, by)
        except InputError as error:
            return False, self.page(token, problem=" ".join(str(error).split()), typed=typed)
        return True, self.page(token, done=done)

    def _sign_off(self, typed: Mapping[str, str], by: str) -> str:
        chosen: Any = typed.get("decision")
        if chosen not in ("accept", "OK", "RECALIBRATE", "REFIT"):
            raise InputError("Choose whether to accept the verdict or to override it.")
        audit.sign_off(
            self.config,
            self.model,
            self.period,
            run_id=self.run_id,
            by=by,
            decision="accept" if chosen == "accept" else "override",
            verdict=None if chosen == "accept" else chosen,
            reason=typed.get("reason", ""),
            factor=audit.typed_factor(typed.get("factor")),
            due=_day(typed.get("due")),
        )
        try:
            mailed = mail_decision(self.config, self.model, self.run_id)
        except DriftError as error:
            return f"The decision is recorded, but mailing it failed. Record it again to mail it. {error}"
        return "The decision is recorded" + (f", and was mailed to {', '.join(mailed)}." if mailed else ".")

    def _record_changes(self, typed: Mapping[str, str], by: str) -> str:
        where = (self.config, self.model, self.period)
        if typed.get("form") == "withdrawal":
            withdraw_changes(*where, run_id=self.run_id, by=by, reason=typed.get("why", ""))
            return "The record is withdrawn. Later runs will not allow for those changes."
        record_changes(
            *where,
            run_id=self.run_id,
            by=by,
            live_from=_day(typed.get("live_from")),
            at_once=typed.get("reach") == "at_once",
            factor=audit.typed_factor(typed.get("applied_factor")),
        )
        return "The changes are recorded. Later runs will allow for them."


def find(config: Config, model: str, period: str, run_folder: str) -> DecisionForm | None:
    """The form for the run with that period and folder name in the site, or None if there is no such run."""
    entries = Record(config).entries(model)
    entry = next((each for each in entries if (each.period, path_part(each.run_id)) == (period, run_folder)), None)
    return DecisionForm(config, model, period, entry.run_id) if entry else None


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise InputError(f"{text!r} is not a day. Write it as year-month-day, such as 2025-12-01.") from None
