"""Turns configured databases and mail servers into what is needed to connect, with their secrets filled in."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

from pydantic import SecretStr
from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError

from drift_tasks.config.services import Database, Smtp
from drift_tasks.config.source import Source
from drift_tasks.errors import InputError

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CREDENTIALS = re.compile(r"(?P<scheme>[^/]*://)(?P<login>.*)@(?P<rest>[^@]*)", re.DOTALL)
_OPTIONS = re.compile(r"(?P<address>[^/]*://.*?[/@][^/@?]*)(?P<options>\?\w+=.*)", re.DOTALL)
_SECRET_KEY = re.compile(r"(pass|pwd|secret|token|key|credential|odbc_connect)(?!.*(file|path)$)", re.IGNORECASE)
_CONNECT_SECONDS = 30

EMBEDDED = ("sqlite", "duckdb")


@dataclass(frozen=True, repr=False)
class Access:
    """All that it takes to open a database."""

    url: URL
    arguments: dict[str, Any] = field(default_factory=dict)  # extra arguments for the database driver
    secrets: tuple[str, ...] = ()  # values to mask in error messages, besides any secret in the URL
    provided: Callable[[], Connection] | None = None  # connects through an Airflow provider, in place of the URL
    name: str = ""  # the id of the Airflow connection, if one is used

    @property
    def backend(self) -> str:
        return self.url.get_backend_name()

    @property
    def login(self) -> tuple[object, ...]:
        """The values that identify this login, so that a refused one is not tried again."""
        return self.name, self.url.render_as_string(hide_password=False), self.arguments, self.secrets

    def without_secrets(self, text: str) -> str:
        """Masks every secret in a driver's message, which may quote it plain or escaped."""
        secrets = filter(None, (self.url.password, *secrets_in(dict(self.url.query)), *self.secrets))
        for secret in sorted(secrets, key=len, reverse=True):  # longest first, since one secret may contain another
            for form in (secret, quote(secret, safe=""), quote_plus(secret)):
                text = text.replace(form, "***")
        return text


def database_access(source: Source) -> Access:
    if source.connection:
        from drift_tasks.airflow import connections

        return connections.database_access(source.connection)
    arguments = _filled(source.connect_args)
    variables = (os.environ[name] for name in _VARIABLE.findall(str(source.connect_args)))
    return Access(database_url(source), arguments, (*secrets_in(arguments), *variables))


def database_url(database: Database) -> URL:
    if database.connection:
        from drift_tasks.airflow import connections

        return connections.database_access(database.connection).url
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
    """The path of a SQLite or DuckDB file, or None for a server or a database in memory."""
    in_file = url.get_backend_name() in EMBEDDED and url.database not in (None, "", ":memory:")
    return Path(str(url.database)) if in_file else None


def with_driver(url: URL) -> URL:
    """Chooses psycopg, which the postgres extra installs, for a PostgreSQL URL that names no driver."""
    return url.set(drivername="postgresql+psycopg") if url.drivername == "postgresql" else url


def postgres_arguments(url: URL) -> dict[str, Any]:
    """Sets a timeout and turns off prepared statements, since PgBouncer may switch servers between transactions."""
    unprepared = {"prepare_threshold": None} if url.get_driver_name() == "psycopg" else {}
    return {"connect_timeout": _CONNECT_SECONDS, **unprepared}


def secrets_in(value: object, key: str = "") -> Iterator[str]:
    """Yields each string, at any depth, whose key suggests a secret, such as `password` or `token`."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from secrets_in(item, str(name))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, key)
    elif isinstance(value, str) and _SECRET_KEY.search(key):
        yield value


def smtp_settings(smtp: Smtp) -> Smtp:
    """The same server with its host and login filled in."""
    filled = {key: _filled(getattr(smtp, key)) for key in ("host", "username", "password") if getattr(smtp, key)}
    if smtp.oauth2:
        filled["oauth2"] = smtp.oauth2.model_copy(update=_filled(dict(smtp.oauth2)))
    smtp = smtp.model_copy(update=filled)
    if smtp.connection:
        from drift_tasks.airflow import connections

        return connections.smtp_settings(smtp)
    return smtp


def _filled(value: Any) -> Any:
    """Replaces each ${VARIABLE} with its value from the environment, also inside lists and dicts."""
    match value:
        case str():
            return _expand(value)
        case SecretStr():
            return SecretStr(_expand(value.get_secret_value()))
        case dict():
            return {key: _filled(item) for key, item in value.items()}
        case list():
            return [_filled(item) for item in value]
    return value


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
