"""Turns configured databases and mail servers into what is needed to connect. Secrets appear only here."""

import os
import re
from pathlib import Path
from urllib.parse import quote, quote_plus

from pydantic import SecretStr
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from drift_tasks.config.services import Database, Smtp
from drift_tasks.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIALS = re.compile(r"(?P<scheme>[^/]*://)(?P<login>.*)@(?P<rest>[^@]*)", re.DOTALL)
_OPTIONS = re.compile(r"(?P<address>[^/]*://.*?[/@][^/@?]*)(?P<options>\?\w+=.*)", re.DOTALL)
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|key|credential|odbc_connect", re.IGNORECASE)

EMBEDDED = ("sqlite", "duckdb")


def database_url(database: Database) -> URL:
    if database.connection:
        from drift_tasks.airflow import connections

        return connections.database_url(database.connection)
    try:
        url = _parse(database.url or "")
    except InputError:
        raise
    except (ArgumentError, ValueError):
        raise InputError(
            "The database url is not a SQLAlchemy URL, such as postgresql://user:${PASSWORD}@host/database."
        ) from None
    file = database_file(url)
    return url.set(database=str(database.folder / file.expanduser())) if file else url


def database_file(url: URL) -> Path | None:
    """None for a server, or for a database in memory."""
    in_file = url.get_backend_name() in EMBEDDED and url.database not in (None, "", ":memory:")
    return Path(str(url.database)) if in_file else None


def with_driver(url: URL) -> URL:
    """PostgreSQL's driver is that of the postgres extra, unless the URL names another."""
    return url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url


def without_secrets(text: str, url: URL) -> str:
    """A driver's message may quote a secret, plain or escaped."""
    options = (value for key, values in url.normalized_query.items() if _SECRET_KEY.search(key) for value in values)
    for secret in filter(None, (url.password, *options)):
        for form in (secret, quote(secret, safe=""), quote_plus(secret)):
            text = text.replace(form, "***")
    return text


def smtp_settings(smtp: Smtp) -> Smtp:
    """The same server with its host, login and password filled in."""
    if smtp.connection:
        from drift_tasks.airflow import connections

        return connections.smtp_settings(smtp)
    return smtp.model_copy(
        update={
            "host": _expand(smtp.host or ""),
            "username": smtp.username and _expand(smtp.username),
            "password": smtp.password and SecretStr(_expand(smtp.password.get_secret_value())),
        }
    )


def _parse(template: str) -> URL:
    if _VARIABLE.fullmatch(template):
        template = _expand(template)
    options = ""
    if parts := _OPTIONS.fullmatch(template):
        template, options = parts["address"], _expand(parts["options"], escape=True).replace("@", "%40")
    parts = _CREDENTIALS.fullmatch(template)
    if not parts or template.startswith(EMBEDDED):
        return make_url(_expand(template) + options)
    # The login is parsed apart and filled in afterwards, so a password may hold @, / or #.
    login = make_url(f"x://{parts['login'].replace('@', '%40')}@x")
    return make_url(_expand(parts["scheme"] + parts["rest"]) + options).set(
        username=login.username and _expand(login.username), password=login.password and _expand(login.password)
    )


def _expand(text: str, *, escape: bool = False) -> str:
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise InputError(
                f"The configuration uses ${{{name}}}, but the environment variable {name} is not set. "
                "Set it wherever the pipeline runs."
            )
    return _VARIABLE.sub(lambda found: quote_plus(os.environ[found[1]]) if escape else os.environ[found[1]], text)
