"""One conversation with the mail server. A login is sent only over verified TLS, unless security is none."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email import policy
from email.message import EmailMessage
from typing import Any

from pydantic import SecretStr

from drift_tasks.config.services import Smtp
from drift_tasks.connections import smtp_settings
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.logins import LoginRefused, one_attempt
from drift_tasks.record.oauth2 import access_token

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_HOST = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?|([0-9a-f]*:){2,7}[0-9a-f]*", re.ASCII | re.IGNORECASE)
_PASSWORDS_OFF = "5.7.139"  # Microsoft 365's status for a way of logging in that is turned off
_USE_OAUTH2 = "Give email.smtp.oauth2, or set auth_type to oauth2 in the Airflow connection."
_WIRE = policy.SMTP.clone(cte_type="7bit")  # 7-bit encoding, which every mail server accepts


@dataclass(frozen=True)
class Refusal:
    code: int
    reason: str

    @property
    def temporary(self) -> bool:
        return not 500 <= self.code < 600

    def __str__(self) -> str:
        return f"{self.code} {self.reason}"


class Session:
    def __init__(self, client: smtplib.SMTP, name: str) -> None:
        self._client = client
        self.name = name

    def address(self, sender: str, recipients: list[str]) -> dict[str, Refusal]:
        """Opens a message's envelope, and returns the recipients that the server would not take."""
        code, reply = self._client.mail(sender)
        if code != 250:
            raise smtplib.SMTPSenderRefused(code, reply, sender)
        replies = {recipient: self._client.rcpt(recipient) for recipient in recipients}
        return {recipient: _refusal(*reply) for recipient, reply in replies.items() if reply[0] not in (250, 251)}

    def hand_over(self, message: EmailMessage) -> Refusal | None:
        """Sends the message. After an OSError it is unknown whether the server kept it."""
        try:
            code, reply = self._client.data(message.as_bytes(policy=_WIRE))
        except smtplib.SMTPDataError as error:
            return _refusal(error.smtp_code, error.smtp_error)
        return None if code == 250 else _refusal(code, reply)


@contextmanager
def session(configured: Smtp) -> Iterator[Session]:
    smtp = smtp_settings(configured)
    host, port = smtp.host or "", smtp.port or _PORTS[smtp.security]
    name = f"The mail server {host}:{port}"
    context = _verifying_context(smtp)
    if not _HOST.fullmatch(host):
        # Not quoted, since a URL pasted here may hold a password.
        raise InputError("email.smtp.host must be a host's name or address alone, such as smtp.example.com.")
    with one_attempt(*_login(smtp)):
        secret = _secret(smtp)
    try:
        client = (
            smtplib.SMTP_SSL(host, port, timeout=smtp.timeout_seconds, context=context)
            if smtp.security == "tls"
            else smtplib.SMTP(host, port, timeout=smtp.timeout_seconds)
        )
        with closing(client):
            if smtp.security == "starttls":
                client.starttls(context=context)
            client.ehlo_or_helo_if_needed()
            if smtp.username:
                with one_attempt(*_login(smtp)):
                    _log_in(client, smtp, secret, name)
            yield Session(client, name)
            with suppress(OSError):  # the work is done, so an error in closing does not matter
                client.quit()
    except OSError as error:
        raise _worded(error, name) from None


def _verifying_context(smtp: Smtp) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=smtp.ca_file)
    except OSError as error:
        raise InputError(f"Cannot read certificates from email.smtp.ca_file, {smtp.ca_file}: {error}.") from None


def _login(smtp: Smtp) -> list[object]:
    """The values that identify this login, so that a refused one is not tried again."""
    parts = [smtp.host, smtp.port, smtp.username, smtp.password, *dict(smtp.oauth2 or {}).values()]
    return [part.get_secret_value() if isinstance(part, SecretStr) else part for part in parts]


def _secret(smtp: Smtp) -> str:
    if smtp.oauth2:
        return access_token(smtp.oauth2, smtp.timeout_seconds, smtp.output)
    return smtp.password.get_secret_value() if smtp.password else ""


def _log_in(client: smtplib.SMTP, smtp: Smtp, secret: str, name: str) -> None:
    """Logs in by one mechanism, since smtplib's own login would retry a refused password by each of the others."""
    client.user, client.password = smtp.username or "", secret
    if not (client.user + secret).isascii():
        raise InputError("The mail login has characters outside ASCII, which cannot be sent. Use another password.")
    mechanism = _mechanism(client, smtp, name)
    # XOAUTH2 sends a second challenge only to explain a refusal, and expects an empty answer to it.
    answers = iter([f"user={client.user}\x01auth=Bearer {secret}\x01\x01"])
    by_mechanism: dict[str, Any] = {
        "XOAUTH2": lambda challenge: next(answers, ""),
        "PLAIN": client.auth_plain,
        "LOGIN": client.auth_login,
        "CRAM-MD5": client.auth_cram_md5,
    }
    try:
        # An OAuth2 token is too long for the AUTH command's line, so it is sent after the server's challenge.
        client.auth(mechanism, by_mechanism[mechanism], initial_response_ok=not smtp.oauth2)
    except smtplib.SMTPAuthenticationError as error:
        # Only the code is quoted: a server's reply may repeat what it was sent.
        if error.smtp_code < 500:
            raise TransientError(f"{name} cannot check logins now ({error.smtp_code}). Run again later.") from None
        raise LoginRefused(f"{name} refused the login ({error.smtp_code}). {_login_advice(smtp, error)}") from None


def _mechanism(client: smtplib.SMTP, smtp: Smtp, name: str) -> str:
    offered = client.esmtp_features.get("auth", "").upper().split()
    # CRAM-MD5 protects a password without TLS, but many servers that offer it cannot check it.
    by_password = ["CRAM-MD5", "PLAIN", "LOGIN"] if smtp.security == "none" else ["PLAIN", "LOGIN", "CRAM-MD5"]
    for mechanism in ["XOAUTH2"] if smtp.oauth2 else by_password:
        if mechanism in offered:
            return mechanism
    if not smtp.oauth2 and "XOAUTH2" in offered:
        raise InputError(f"{name} takes no password. {_USE_OAUTH2}")
    raise InputError(
        f"{name} offers no login by {'OAuth2' if smtp.oauth2 else 'password'} on this connection. "
        "Check email.smtp.security, or remove the username."
    )


def _login_advice(smtp: Smtp, error: smtplib.SMTPAuthenticationError) -> str:
    if smtp.oauth2:
        return "Check that the username is the mailbox, that it may use SMTP, and that the client may send from it."
    if _PASSWORDS_OFF in str(error.smtp_error):
        return f"It may no longer take passwords. {_USE_OAUTH2}"
    return "Check the username and password."


def _refusal(code: int, reply: bytes | str) -> Refusal:
    text = reply.decode(errors="replace") if isinstance(reply, bytes) else reply
    return Refusal(code, " ".join(text.split()))


def _worded(error: OSError, name: str) -> DriftError:
    match error:
        case ssl.SSLCertVerificationError():
            return InputError(
                f"{name} has a certificate that is not trusted ({error.verify_message}), so nothing was sent. "
                "Check the host's name, or give its authority's certificate as email.smtp.ca_file."
            )
        case smtplib.SMTPNotSupportedError():
            return InputError(
                f"{name} does not offer STARTTLS, so nothing was sent. Check the port, or set email.smtp.security "
                "to tls, or to none for a relay that you trust."
            )
        case ssl.SSLError() if not isinstance(error, ssl.SSLEOFError | ssl.SSLZeroReturnError):
            return InputError(
                f"{name} could not agree on TLS ({error.reason}). Check the port and email.smtp.security."
            )
        case smtplib.SMTPResponseException():
            refusal = _refusal(error.smtp_code, error.smtp_error)
            if refusal.temporary:
                return TransientError(f"{name} answered {refusal}. Run again later.")
            return InputError(f"{name} answered {refusal}. Check email.from and the email.smtp settings.")
    return TransientError(
        f"{name} cannot be reached: {error.strerror or error}. Check its host, port and security, and run again."
    )
