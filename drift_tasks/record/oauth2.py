"""Fetches the token with which a mail server is logged in to, in place of a password."""

import re
from typing import Any
from urllib.parse import quote, urlsplit

from drift_tasks.config.services import OAuth2
from drift_tasks.errors import InputError, Setting, TransientError
from drift_tasks.logins import LoginRefused

_MICROSOFT_TOKEN_URL = "https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token"
_MICROSOFT_SCOPE = "https://outlook.office365.com/.default"
_MICROSOFT_CODE = re.compile(r"AADSTS\d+")
_BUSY_STATUSES = (408, 429)
_BUSY_ERRORS = ("temporarily_unavailable", "server_error")
_SECTION = Setting("email.smtp.oauth2")


def access_token(oauth2: OAuth2, timeout: int) -> str:
    """By the client's own credentials or, where one is given, by a user's refresh token."""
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
    try:
        with client:
            if oauth2.refresh_token:
                return client.refresh_token(url, oauth2.refresh_token.get_secret_value(), **sending)["access_token"]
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


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme == "https" and parts.hostname:
            return parts.hostname
    except ValueError:
        pass
    raise InputError(Setting("email.smtp.oauth2.token_url"), " must start with https://, since a secret is sent to it.")
