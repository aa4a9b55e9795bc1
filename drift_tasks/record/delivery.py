"""Sends a mail once to each recipient, by keeping a ledger in the history."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email import policy
from email.message import EmailMessage
from email.utils import format_datetime
from smtplib import SMTPDataError, SMTPSenderRefused
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from drift_tasks.config.services import Email
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.smtp import Reply, is_temporary, quoted, session
from drift_tasks.record.tables import mails

State = Literal["sending", "sent", "refused", "unconfirmed"]
Note = Callable[[list[str], State], None]

_OK, _FORWARDED = 250, 251  # the replies with which a server accepts
_WIRE = policy.SMTP.clone(cte_type="7bit")  # 7-bit encoding, which every mail server accepts


@dataclass(frozen=True)
class Letter:
    """A mail to send. Letters with the same model, period and `about` count as one mail, which is sent only once."""

    model: str
    period: str
    about: tuple[str, ...]
    recipients: list[str]
    compose: Callable[[], EmailMessage]
    run_id: str | None = None
    better_twice: bool = False  # resend automatically if it is unknown whether the first attempt arrived

    @property
    def key(self) -> str:
        return hashlib.sha256(repr((self.model, self.period, *self.about)).encode()).hexdigest()[:40]

    @property
    def distinct_recipients(self) -> list[str]:
        return list({address.lower(): address for address in self.recipients}.values())

    def message(self, sender: str) -> EmailMessage:
        message = self.compose()
        message["From"] = sender
        message["To"] = ", ".join(self.distinct_recipients)
        message["Date"] = format_datetime(datetime.now(UTC))
        message["Message-ID"] = f"<{self.key}@{sender.rpartition('@')[2]}>"
        message["Auto-Submitted"] = "auto-generated"
        return message


def send_once(
    database: HistoryDatabase, email: Email, letter: Letter, on_sent: Callable[[list[str]], None] | None = None
) -> list[str]:
    """Mails the recipients who have not had this letter yet, and returns their addresses."""

    def note(addresses: list[str], state: State) -> None:
        row = {"model": letter.model, "period": letter.period, "run_id": letter.run_id, "changed_at": datetime.now(UTC)}
        with database.transaction(write=True) as connection:
            note_in_ledger(connection, letter.key, addresses, row | {"state": state})
        if state == "sent" and on_sent:
            on_sent(addresses)

    with database.lock("mail", letter.model, letter.period):
        with database.transaction() as connection:
            rows = connection.execute(select(mails).filter_by(mail_key=letter.key))
            states = {row.recipient: row.state for row in rows}
        pending = [address for address in letter.distinct_recipients if states.get(address.lower()) != "sent"]
        cut_off = [address for address in pending if states.get(address.lower()) == "sending"]
        if cut_off and not letter.better_twice:
            note(cut_off, "unconfirmed")
            raise _unconfirmed(cut_off)
        return send(email, letter, pending, note) if pending else []


def send(email: Email, letter: Letter, recipients: list[str], note: Note = lambda addresses, state: None) -> list[str]:
    """Mails the recipients that the server accepts, and then raises an error if it refused any."""
    message = letter.message(email.sender).as_bytes(policy=_WIRE)
    with session(email.smtp) as (client, server):
        code, reply = client.mail(email.sender)
        if code != _OK:
            raise SMTPSenderRefused(code, reply, email.sender)
        replies: dict[str, Reply] = {address: client.rcpt(address) for address in recipients}
        if accepted := [address for address in recipients if replies[address][0] in (_OK, _FORWARDED)]:
            note(accepted, "sending")
            try:
                answer: Reply = client.data(message)
            except SMTPDataError as error:
                answer = error.smtp_code, error.smtp_error
            except OSError:  # the server may or may not have kept the message
                note(accepted, "unconfirmed")
                raise _unconfirmed(accepted) from None
            if answer[0] == _OK:
                note(accepted, "sent")
            else:
                replies, accepted = replies | dict.fromkeys(accepted, answer), []
    if refused := {address: reply for address, reply in replies.items() if address not in accepted}:
        note(list(refused), "refused")
        raise _refused(server, refused, accepted)
    return accepted


def heard_of(database: HistoryDatabase, run_ids: list[str]) -> set[str]:
    """The addresses, in lower case, that have had a mail about any of these runs, or may have."""
    with database.transaction() as connection:
        rows = connection.execute(select(mails).where(mails.c.run_id.in_(run_ids)))
        return {row.recipient for row in rows if row.state != "refused"}


def note_in_ledger(connection: Connection, key: str, addresses: list[str], row: Mapping[str, object]) -> None:
    recipients = [address.lower() for address in addresses]
    connection.execute(delete(mails).where(mails.c.mail_key == key, mails.c.recipient.in_(recipients)))
    connection.execute(insert(mails), [{"mail_key": key, "recipient": to, **row} for to in recipients])


def _unconfirmed(addresses: list[str]) -> DriftError:
    # This is neither an InputError nor a TransientError, since a person should decide whether to send it again.
    return DriftError(
        f"The mail to {', '.join(addresses)} was cut off before the server's answer was recorded, so it may or may "
        "not have arrived. If it did not, send it again: clear the task, or run with --send."
    )


def _refused(server: str, refused: dict[str, Reply], accepted: list[str]) -> DriftError:
    message = f"{server} refused the mail to {', '.join(f'{to} ({quoted(why)})' for to, why in refused.items())}."
    if accepted:
        message += f" It was sent to {', '.join(accepted)}, who will not get it again."
    if any(map(is_temporary, refused.values())):
        return TransientError(f"{message} Run again later.")
    return InputError(f"{message} Fix the address or what the server objects to, and run again.")
