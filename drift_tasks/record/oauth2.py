"""Fetches the token with which a mail server is logged in to, in place of a password."""

import hashlib
import logging
import re
from base64 import urlsafe_b64encode
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

from drift_tasks.config.services import OAuth2
from drift_tasks.errors import DriftError, InputError, Setting, TransientError
from drift_tasks.logins import LoginRefused
from drift_tasks.storage import location, storage_errors, write_whole

log = logging.getLogger(__name__)

_MICROSOFT_TOKEN_URL = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
_MICROSOFT_SCOPE = "https://outlook.office365.com/.default"
_MICROSOFT_CODE = re.compile(r"AADSTS\d+")
_BUSY_STATUSES = (408, 429)
_BUSY_ERRORS = ("temporarily_unavailable", "server_error")
_SECTION = Setting("email.smtp.oauth2")


def access_token(oauth2: OAuth2, timeout: int, output: str | None) -> str:
    """Returns the configured access token, or fetches one with the refresh token or else the client's credentials."""
    if oauth2.access_token:
        return oauth2.access_token.get_secret_value()

    from authlib.integrations.requests_client import OAuth2Session, OAuthError
    from requests import RequestException
    from requests.exceptions import SSLError

    url = oauth2.token_url or _MICROSOFT_TOKEN_URL.format(tenant=quote(oauth2.tenant_id or "", safe=""))
    name = f"The token service {_host(url)}"
    client = OAuth2Session(
        oauth2.client_id,
        oauth2.client_secret and oauth2.client_secret.get_secret_value(),
        token_endpoint_auth_method="client_secret_post",
        scope=oauth2.scope or (_MICROSOFT_SCOPE if oauth2.tenant_id else None),
    )
    statuses: list[int] = []
    client.hooks["response"].append(lambda response, **_: statuses.append(response.status_code))
    # A redirect would carry the secret elsewhere.
    sending: dict[str, Any] = {"timeout": timeout, "allow_redirects": False}
    kept = oauth2.refresh_token and _RefreshToken(oauth2.refresh_token.get_secret_value(), output)
    try:
        with client:
            if kept:
                tokens = client.refresh_token(url, kept.latest, **sending)
                kept.replace(tokens["refresh_token"])  # Authlib repeats the old one if the service gave none
                return tokens["access_token"]
            return client.fetch_token(url, grant_type="client_credentials", **sending)["access_token"]
    except SSLError:
        raise InputError(
            f"{name} has a certificate that is not trusted, so no secret was sent. "
            "Name its authority's certificate in the environment variable REQUESTS_CA_BUNDLE."
        ) from None
    except (OAuthError, RequestException, ValueError, KeyError, TypeError) as error:
        if not statuses:
            raise TransientError(f"{name} cannot be reached ({type(error).__name__}). Run again later.") from None
        if statuses[0] >= 500 or statuses[0] in _BUSY_STATUSES or getattr(error, "error", "") in _BUSY_ERRORS:
            raise TransientError(f"{name} cannot give a token now ({statuses[0]}). Run again later.") from None
        if not isinstance(error, OAuthError):
            raise InputError(f"{name} answered {statuses[0]} with no token. Check ", _SECTION, ".") from None
        # Only the codes are quoted: a description may repeat what was sent.
        codes = ", ".join([str(error.error)[:40], *_MICROSOFT_CODE.findall(error.description or "")[:1]])
        raise LoginRefused(
            f"{name} refused the login ({codes}). Check ", _SECTION, ", and that its secret has not expired."
        ) from None


class _RefreshToken:
    """Services such as Microsoft's give a new refresh token at each use, and let the old one expire.

    The latest token is stored under `output`, encrypted with the configured token so that it stays secret there.
    A failure to read or write the token must not stop a mail, which may be reporting that very storage failure.
    """

    def __init__(self, configured: str, output: str | None) -> None:
        from cryptography.fernet import Fernet, InvalidToken

        digest = hashlib.sha512(configured.encode()).digest()
        self._cipher = Fernet(urlsafe_b64encode(digest[:32]))
        self._output, self._name = output, f"_mail/{digest[32:40].hex()}.token"
        self.latest = configured
        if output:
            with suppress(DriftError, InvalidToken), storage_errors(output):
                self.latest = self._cipher.decrypt((location(output) / self._name).read_bytes()).decode()

    def replace(self, token: str) -> None:
        if not self._output or token == self.latest:
            return
        try:
            with storage_errors(self._output):
                write_whole(location(self._output) / self._name, self._cipher.encrypt(token.encode()))
        except DriftError as error:
            log.warning("The mail's new refresh token was not kept, so mail stops when the old one expires. %s", error)


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme == "https" and parts.hostname:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(Setting("email.smtp.oauth2.token_url"), " must start with https://, since a secret is sent to it.")
