"""Decides who is mailed what. Each function that sends returns the addresses it mailed now.

The ledger is the history database's list of mails sent, which stops anyone from getting the same mail twice.
"""

import logging
from datetime import UTC, datetime
from email.message import EmailMessage
from functools import partial
from itertools import groupby

from drift_tasks.config.project import Config
from drift_tasks.config.salvage import Contacts
from drift_tasks.config.services import Email
from drift_tasks.errors import DriftError, InputError
from drift_tasks.record.database import HistoryDatabase, HistoryError, history_url
from drift_tasks.record.delivery import Letter, heard_of, send, send_once
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import MAIL, MailEvent, SealedRun
from drift_tasks.record.history import Record
from drift_tasks.record.smtp import session
from drift_tasks.reporting.mail import compose_failure, compose_report
from drift_tasks.reporting.wording.actions import price_caution
from drift_tasks.steps import site
from drift_tasks.steps.model_record import ModelRecord, current_pack
from drift_tasks.steps.planning import Run, model_settings
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)


def mail(config: Config, run: Run) -> list[str]:
    """Mails the current report to the committee, and to anyone else whom its verdict, mode and sign-off call for."""
    report = _Report(config, run.model, run.id)
    return report.send(report.audience())


def mail_decision(config: Config, model: str, run_id: str) -> list[str]:
    """Mails a run's sign-off to those who have had a mail about its period. If there are none, nobody is mailed."""
    if not config.email:
        return []
    report = _Report(config, model, run_id)
    informed = report.informed()
    committee_knows = any(address in informed for address in config.email.to)
    return report.send([*informed, *report.audience()] if committee_knows else informed)


def mail_question(config: Config, run: Run, note: str, recipients: list[str]) -> list[str]:
    """Mails the report with a note above it, under a subject which says that an answer is needed."""
    return _Report(config, run.model, run.id).send(recipients, note, "[ANSWER NEEDED] ")


def mail_owner(config: Config, run: Run, note: str) -> list[str]:
    """Mails the report with a note above it, once for each note. This does not count as the committee's mail."""
    report = _Report(config, run.model, run.id)
    return report.send(report.owners, note)


def draft(config: Config, run: Run) -> EmailMessage:
    """The committee's mail, addressed but not sent."""
    report = _Report(config, run.model, run.id)
    return report.letter(report.audience()).message(report.email.sender)


def mail_failure(settings: Config | Contacts, model: str, period: str, cause: str) -> list[str]:
    """Mails a failure once for each model, period and cause.

    It is mailed without the ledger if that is unavailable, or if only the `Contacts` of a configuration are known.
    """
    if not (email := settings.email):
        return []
    owner = (settings.models[model] if isinstance(settings, Config) else settings).owner_email
    # With no owner the committee is told, since it would take silence to mean that the model is healthy.
    recipients = [owner] if owner else email.to
    compose = partial(compose_failure, model, period, cause, settings.report)
    letter, database = Letter(model, period, ("failure", cause), recipients, compose, better_twice=True), None
    if isinstance(settings, Config):
        try:
            database = HistoryDatabase(history_url(settings))
            return send_once(database, email, letter)
        except DriftError as error:
            if database and not isinstance(error, HistoryError):
                raise
            log.warning("Mailing the failure without the ledger: %s", error)
    return send(email, letter, letter.distinct_recipients)


def check_mail(config: Config) -> str:
    """Connects and logs in, and sends nothing."""
    with session(email_settings(config).smtp) as (_, server):
        return f"{server} accepts the connection, and the login if there is one."


def email_settings(config: Config) -> Email:
    if config.email is None:
        raise InputError("The configuration has no `email:` section, so nothing can be mailed. Add one.")
    return config.email


class _Report:
    """One finished run, with the sign-offs and the mails sent so far for its period."""

    def __init__(self, config: Config, model: str, run_id: str) -> None:
        self.config, self.email, self.record = config, email_settings(config), Record(config)
        owner = model_settings(config, model).owner_email
        self.owners = [owner] if owner else []
        self.past = ModelRecord(self.record, model)
        self.entry = self.past.entry(run_id)

    def audience(self) -> list[str]:
        entry = self.entry
        if entry.sign_off and entry.sign_off.decision == "reject":
            return self.informed()
        escalates = entry.escalate or entry.in_force == "REFIT"
        waits_for_paper = self.config.paper and self.config.paper.mail and not escalates
        recipients = [] if waits_for_paper else [*self.email.to]
        recipients += self.email.escalate_to if escalates or entry.mode == "governance" else []
        recipients += self.owners if entry.verdict == "NO_VERDICT" else []
        if not entry.sign_off:
            return recipients + (self.informed() if entry.lapsed else [])
        # An owner who only got the request for approval is not told of the first decision, only of a change to it.
        is_a_change = len(_decisions(entry)) > 1
        return recipients + [to for to in self.informed() if is_a_change or to not in self.owners]

    def informed(self) -> list[str]:
        """The addresses that have had a mail about this period, and are still among the configured recipients."""
        heard = heard_of(
            self.record.database, [each.run_id for each in self.past.entries if each.period == self.entry.period]
        )
        return [to for to in (*self.email.to, *self.email.escalate_to, *self.owners) if to.lower() in heard]

    def letter(self, recipients: list[str], note: str | None = None, subject_prefix: str = "") -> Letter:
        entry, config = self.entry, self.config

        def compose() -> EmailMessage:
            with storage_errors(self.record.output):
                sealed = SealedRun(self.record.folder(entry))
            result, pack = current_pack(sealed, self.past.today(entry), config.report)
            return compose_report(
                result,
                pack,
                config.report,
                note=note,
                subject_prefix=subject_prefix,
                links=site.links(config, entry.model, entry.period, entry.run_id),
                caution=price_caution(config.prices, self.past.priced),
            )

        news = ["lapsed"] if entry.lapsed else _decisions(entry)  # in the mail's key, so a new decision is mailed
        about = (entry.mode, entry.digest, *(news if note is None else [note]))
        return Letter(entry.model, entry.period, about, recipients, compose, entry.run_id, note is not None)

    def send(self, recipients: list[str], note: str | None = None, subject_prefix: str = "") -> list[str]:
        letter = self.letter(recipients, note, subject_prefix)

        def add_event(addresses: list[str]) -> None:
            mailed = MailEvent(at=datetime.now(UTC), to=addresses, mail_key=letter.key)
            try:
                with storage_errors(self.record.output):
                    self.record.folder(self.entry).add_dated_event(MAIL, mailed.at, mailed)
            except DriftError as error:  # the mail has gone, and the ledger says so
                log.warning("The mail is not noted in the run's folder: %s", error)

        return send_once(self.record.database, self.email, letter, add_event)


def _decisions(entry: Entry) -> list[str]:
    """The run's successive decisions, as JSON. The same decision signed twice in a row appears once."""
    # An empty `due` is left out, so that decisions mailed before due dates existed keep their key and are not resent.
    said = (signed.model_dump_json(exclude={"at"} if signed.due else {"at", "due"}) for signed in entry.sign_offs)
    return [words for words, _ in groupby(said)]
