"""Databases and mail servers from Airflow's connections. Airflow is imported late, since it may not be installed."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus

from pydantic import SecretStr
from sqlalchemy import URL, make_url

from drift_tasks.airflow import require_airflow
from drift_tasks.config.services import Smtp
from drift_tasks.errors import InputError

if TYPE_CHECKING:
    from airflow.sdk import Connection

_IMPLICIT_TLS_PORT = 465
_POSTGRES_OPTIONS = ("ssl", "gss", "krb", "channel_binding", "options", "target_session_attrs")


def database_url(conn_id: str) -> URL:
    """The provider for the connection's type says how its fields make a URL."""
    with _airflow():
        from airflow.sdk.exceptions import AirflowException

        connection = _connection(conn_id)
        try:
            hook = connection.get_hook()
        except AirflowException:
            hook = None
        if not hasattr(hook, "get_sqlalchemy_engine"):
            raise InputError(
                f"The Airflow connection {conn_id!r} has the type {connection.conn_type!r}, which no installed "
                "provider knows as a SQL database. Correct the type, or install its provider, "
                "such as apache-airflow-providers-postgres."
            )
        try:
            url = hook.sqlalchemy_url
        except NotImplementedError:
            url = make_url(hook.get_uri())
        if url.get_backend_name() == "postgresql":
            # The provider leaves these out of its URL, which would quietly turn off certificate checks.
            extra = connection.extra_dejson
            url = url.update_query_dict({key: str(extra[key]) for key in extra if key.startswith(_POSTGRES_OPTIONS)})
        _mask(url.password)
        return url


def smtp_settings(smtp: Smtp) -> Smtp:
    """What the configuration states beside the connection id wins over the connection."""
    with _airflow():
        connection = _connection(smtp.connection or "")
        extra = connection.extra_dejson
    if not connection.host:
        raise InputError(f"The Airflow connection {smtp.connection!r} has no host. Give it the mail server's name.")
    found = {
        "host": connection.host,
        "port": connection.port,
        "username": connection.login or None,
        "password": SecretStr(connection.password) if connection.password else None,
        "security": _security(smtp.port or connection.port, extra),
    }
    stated = {key for key in smtp.model_fields_set if getattr(smtp, key) is not None}
    return smtp.model_copy(update={key: found[key] for key in found.keys() - stated} | {"connection": None})


@contextmanager
def _airflow() -> Iterator[None]:
    """Outside a task, lets Airflow read its own database, and keeps it off the caller's output and logging."""
    require_airflow()
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    try:
        with redirect_stdout(sys.stderr):
            if not _in_a_task():
                # Airflow has no public way to read a connection from its database outside a task.
                os.environ.setdefault("_AIRFLOW_PROCESS_CONTEXT", "server")
            yield
    finally:
        root.handlers[:] = handlers
        root.setLevel(level)


def _in_a_task() -> bool:
    from airflow.sdk import get_current_context

    try:
        get_current_context()
    except RuntimeError:
        return False
    return True


def _connection(conn_id: str) -> "Connection":
    from airflow.sdk import Connection
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        connection = Connection.get(conn_id)
    except AirflowNotFoundException:
        raise InputError(
            f"Airflow has no connection {conn_id!r}. Add it under Admin > Connections, "
            f"or set the environment variable AIRFLOW_CONN_{conn_id.upper()}."
        ) from None
    _mask(connection.password)
    return connection


def _mask(password: str | None) -> None:
    from airflow.sdk.log import mask_secret

    if password:
        # Airflow masks only the plain form, and URL writers differ in what they escape.
        for form in {password, quote_plus(password), *(quote(password, safe=safe) for safe in ("", "/", " +"))}:
            mask_secret(form)


def _security(port: int | None, extra: dict[str, Any]) -> str:
    """Reads the switches of Airflow's SMTP connection, where "TLS" is STARTTLS and "SSL" is implicit TLS."""
    no_starttls, no_tls = (str(extra.get(key)).lower() == "true" for key in ("disable_tls", "disable_ssl"))
    if no_starttls:
        return "none" if no_tls else "tls"
    return "tls" if port == _IMPLICIT_TLS_PORT and not no_tls else "starttls"
