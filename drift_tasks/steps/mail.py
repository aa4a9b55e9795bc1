"""Who is told what. Each function that sends returns the addresses it mailed now."""

import logging
from datetime import UTC, datetime
from email.message import EmailMessage

from drift_tasks.assessment.result import Result
from drift_tasks.config.branding import Branding
from drift_tasks.config.project import Config
from drift_tasks.config.services import Email
from drift_tasks.errors import DriftError, InputError
from drift_tasks.record import history
from drift_tasks.record.database import HistoryDatabase, HistoryError, history_url
from drift_tasks.record.delivery import Letter, send, send_once
from drift_tasks.record.folder import RESULT, RunFolder, relative_folder
from drift_tasks.record.smtp import session
from drift_tasks.reporting.mail import compose_failure, compose_report
from drift_tasks.steps.planning import model_settings
from drift_tasks.steps.run import Run
from drift_tasks.storage import location, storage_errors

log = logging.getLogger(__name__)


def mail(config: Config, run: Run) -> list[str]:
    """The report, to the committee and to whoever else its verdict and mode call for."""
    return _send_report(config, run, None)


def mail_owner(config: Config, run: Run, note: str) -> list[str]:
    """The report under a note, to the model's owner alone. It does not count as the committee's mail."""
    return _send_report(config, run, note)


def draft(config: Config, run: Run) -> EmailMessage:
    """The committee's mail, addressed but not sent."""
    sender = email_settings(config).sender
    return _report_letter(config, run, HistoryDatabase(history_url(config)), None).message(sender)


def mail_failure(config: Config, model: str, period: str, cause: str) -> list[str]:
    """Once for each model, period and cause, or regardless if the failure has taken the ledger with it."""
    email, owner = email_settings(config), config.models[model].owner_email if model in config.models else None
    letter = _failure_letter(email, owner, config.report, model, period, cause)
    database = None
    try:
        database = HistoryDatabase(history_url(config))
        return send_once(database, email, letter)
    except DriftError as error:
        if database and not isinstance(error, HistoryError):
            raise
        log.warning("Mailing the failure without the ledger: %s", error)
    return send(email, letter, letter.distinct_recipients)


def send_failure(email: Email, owner: str | None, branding: Branding, model: str, period: str, cause: str) -> list[str]:
    """For when there is no valid configuration, and so no ledger."""
    letter = _failure_letter(email, owner, branding, model, period, cause)
    return send(email, letter, letter.distinct_recipients)


def check_mail(config: Config) -> str:
    """Connects and logs in, and sends nothing."""
    with session(email_settings(config).smtp) as server:
        return f"{server.name} accepts the connection and any login."


def email_settings(config: Config) -> Email:
    if config.email is None:
        raise InputError("The configuration has no `email:` section, so nothing can be mailed. Add one.")
    return config.email


def _send_report(config: Config, run: Run, note: str | None) -> list[str]:
    email, database = email_settings(config), HistoryDatabase(history_url(config))
    letter = _report_letter(config, run, database, note)

    def add_event(addresses: list[str]) -> None:
        now = datetime.now(UTC)
        details = {"at": now.isoformat(), "to": addresses, "mail_key": letter.key}
        try:
            with storage_errors(location(config.output)):
                _folder(config, run).add_event(f"mail-{now:%Y%m%dT%H%M%S%f}", details)
        except DriftError as error:  # the mail has gone, and the ledger says so
            log.warning("The mail is not noted in the run's folder: %s", error)

    return send_once(database, email, letter, add_event)


def _report_letter(config: Config, run: Run, database: HistoryDatabase, note: str | None) -> Letter:
    email, folder = email_settings(config), _folder(config, run)
    entry = next((entry for entry in history.entries(database, run.model) if entry.run_id == run.id), None)
    if entry is None:
        raise InputError(f"This run of {run.model} has no report to mail. Run its report step first.")
    with storage_errors(location(config.output)):
        pack, result = folder.pack(), folder.read(RESULT, Result)

    owner = model_settings(config, run.model).owner_email
    owners = [owner] if owner else []
    if note is not None:
        recipients = owners
    else:
        recipients = email.to + (email.escalate_to if result.escalate or run.mode == "governance" else [])
        recipients += owners if result.verdict == "NO_VERDICT" else []

    def compose() -> EmailMessage:
        return compose_report(result, pack, config.report, entry.sign_off, note=note)

    about = (run.mode, entry.digest) if note is None else (run.mode, entry.digest, note)
    return Letter(run.model, run.period, about, recipients, compose, run.id, better_twice=note is not None)


def _failure_letter(email: Email, owner: str | None, branding: Branding, model: str, period: str, cause: str) -> Letter:
    # With no owner the committee is told, since silence would look like health.
    return Letter(
        model,
        period,
        ("failure", cause),
        [owner] if owner else email.to,
        lambda: compose_failure(model, period, cause, branding),
        better_twice=True,
    )


def _folder(config: Config, run: Run) -> RunFolder:
    return RunFolder(location(config.output) / relative_folder(run.model, run.period, run.id))
