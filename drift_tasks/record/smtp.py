"""One conversation with the mail server. A login is sent only over verified TLS, unless security is none."""

import re
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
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

Reply = tuple[int, bytes | str]  # the server's code and words


@contextmanager
def session(configured: Smtp) -> Iterator[tuple[smtplib.SMTP, str]]:
    """Yields the client, connected and logged in, and the server's name for messages."""
    smtp = smtp_settings(configured)
    host, port = smtp.host or "", smtp.port or _PORTS[smtp.security]
    name = f"The mail server {host}:{port}"
    try:
        context = ssl.create_default_context(cafile=smtp.ca_file)
    except OSError as error:
        raise InputError(f"Cannot read certificates from email.smtp.ca_file, {smtp.ca_file}: {error}.") from None
    if not _HOST.fullmatch(host):
        # Not quoted, since a URL pasted here may hold a password.
        raise InputError("email.smtp.host must be a host's name or address alone, such as smtp.example.com.")
    # These values identify the login, so that a refused one is not tried again.
    parts = [smtp.host, smtp.port, smtp.username, smtp.password, *dict(smtp.oauth2 or {}).values()]
    login = [part.get_secret_value() if isinstance(part, SecretStr) else part for part in parts]
    password = smtp.password.get_secret_value() if smtp.password else ""
    with one_attempt(*login):
        secret = access_token(smtp.oauth2, smtp.timeout_seconds, smtp.output) if smtp.oauth2 else password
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
                with one_attempt(*login):
                    _log_in(client, smtp, secret, name)
            yield client, name
            with suppress(OSError):  # the work is done, so an error in closing does not matter
                client.quit()
    except OSError as error:
        raise _worded(error, name) from None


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


def quoted(reply: Reply) -> str:
    code, words = reply
    text = words.decode(errors="replace") if isinstance(words, bytes) else words
    return " ".join([str(code), *text.split()])


def is_temporary(reply: Reply) -> bool:
    return not 500 <= reply[0] < 600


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
            reply = error.smtp_code, error.smtp_error
            if is_temporary(reply):
                return TransientError(f"{name} answered {quoted(reply)}. Run again later.")
            return InputError(f"{name} answered {quoted(reply)}. Check email.from and the email.smtp settings.")
    return TransientError(
        f"{name} cannot be reached: {error.strerror or error}. Check its host, port and security, and run again."
    )
