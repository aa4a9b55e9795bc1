"""Sends a mail once to each recipient, by keeping a ledger in the history."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.message import EmailMessage
from email.utils import format_datetime
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from drift_tasks.config.services import Email
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.record.database import HistoryDatabase
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import MailEvent
from drift_tasks.record.smtp import Refusal, session
from drift_tasks.record.tables import mails

State = Literal["sending", "sent", "refused", "unconfirmed"]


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


Note = Callable[[list[str], State], None]


def send_once(
    database: HistoryDatabase, email: Email, letter: Letter, on_sent: Callable[[list[str]], None] | None = None
) -> list[str]:
    """Mails the recipients who have not had this letter yet, and returns their addresses."""

    def note(addresses: list[str], state: State) -> None:
        row = {"model": letter.model, "period": letter.period, "run_id": letter.run_id, "changed_at": datetime.now(UTC)}
        with database.transaction(write=True) as connection:
            _note(connection, letter.key, addresses, row | {"state": state})
        if state == "sent" and on_sent:
            on_sent(addresses)

    with database.lock("mail", letter.model, letter.period):
        with database.transaction() as connection:
            states = _states(connection, letter.key)
        pending = [address for address in letter.distinct_recipients if states.get(address.lower()) != "sent"]
        cut_off = [address for address in pending if states.get(address.lower()) == "sending"]
        if cut_off and not letter.better_twice:
            note(cut_off, "unconfirmed")
            raise _unconfirmed(cut_off)
        return send(email, letter, pending, note) if pending else []


def send(email: Email, letter: Letter, recipients: list[str], note: Note = lambda addresses, state: None) -> list[str]:
    """Mails the recipients that the server accepts, and then raises an error if it refused any."""
    message = letter.message(email.sender)
    with session(email.smtp) as server:
        refused = server.address(email.sender, recipients)
        accepted = [address for address in recipients if address not in refused]
        if accepted:
            note(accepted, "sending")
            try:
                refusal = server.hand_over(message)
            except OSError:
                note(accepted, "unconfirmed")
                raise _unconfirmed(accepted) from None
            if refusal:
                refused |= dict.fromkeys(accepted, refusal)
                accepted = []
            else:
                note(accepted, "sent")
    if refused:
        note(list(refused), "refused")
        raise _refused(server.name, refused, accepted)
    return accepted


def restore(connection: Connection, mailed: MailEvent, entry: Entry) -> None:
    """Adds a sent mail to the ledger from its event file in the run's folder, if the ledger has lost it."""
    states = _states(connection, mailed.mail_key)
    if lost := [address for address in mailed.to if states.get(address.lower()) != "sent"]:
        row = {"model": entry.model, "period": entry.period, "run_id": entry.run_id, "changed_at": mailed.at}
        _note(connection, mailed.mail_key, lost, row | {"state": "sent"})


def heard_of(database: HistoryDatabase, run_ids: list[str]) -> set[str]:
    """The addresses, in lower case, that have had a mail about any of these runs, or may have."""
    with database.transaction() as connection:
        rows = connection.execute(select(mails).where(mails.c.run_id.in_(run_ids)))
        return {row.recipient for row in rows if row.state != "refused"}


def _states(connection: Connection, key: str) -> dict[str, State]:
    return {row.recipient: row.state for row in connection.execute(select(mails).filter_by(mail_key=key))}


def _note(connection: Connection, key: str, addresses: list[str], row: Mapping[str, object]) -> None:
    recipients = [address.lower() for address in addresses]
    connection.execute(delete(mails).where(mails.c.mail_key == key, mails.c.recipient.in_(recipients)))
    connection.execute(insert(mails), [{"mail_key": key, "recipient": to, **row} for to in recipients])


def _unconfirmed(addresses: list[str]) -> DriftError:
    # This is neither an InputError nor a TransientError, since a person should decide whether to send it again.
    return DriftError(
        f"The mail to {', '.join(addresses)} was cut off before the server's answer was recorded, so it may or may "
        "not have arrived. If it did not, send it again: clear the task, or run with --send."
    )


def _refused(server: str, refused: dict[str, Refusal], accepted: list[str]) -> DriftError:
    message = f"{server} refused the mail to {', '.join(f'{to} ({why})' for to, why in refused.items())}."
    if accepted:
        message += f" It was sent to {', '.join(accepted)}, who will not get it again."
    if any(refusal.temporary for refusal in refused.values()):
        return TransientError(f"{message} Run again later.")
    return InputError(f"{message} Fix the address or what the server objects to, and run again.")
