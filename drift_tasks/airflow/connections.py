"""Databases and mail servers from Airflow's connections. Airflow is imported late, since it may not be installed."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, quote_plus

from pydantic import SecretStr
from sqlalchemy import URL, NullPool, create_engine, make_url
from sqlalchemy import Connection as SqlConnection

from drift_tasks.airflow import require_airflow
from drift_tasks.config.loading import validate
from drift_tasks.config.services import OAuth2, Smtp
from drift_tasks.connections import EMBEDDED, Access, secrets_in
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.database import Database
from drift_tasks.sources.warehouse.databases import DATABASES

if TYPE_CHECKING:
    from airflow.sdk import Connection

_IMPLICIT_TLS_PORT = 465
# Opened by drift-tasks and not by Airflow's hook, because a hook would not pass on our connection arguments.
_OPENED_HERE = ("postgresql", "mysql", "mariadb", *EMBEDDED)
_HOOKS_SCOPE = "https://outlook.office.com/.default"  # what Airflow's own SMTP hook asks for

_POSTGRES_OPTIONS = ("ssl", "gss", "krb", "channel_binding", "options", "target_session_attrs")


def database_access(conn_id: str) -> Access:
    """How to reach the database of an Airflow connection. The provider of its type interprets its fields."""
    with _airflow():
        connection = _connection(conn_id)
        database = next((each for each in DATABASES if connection.conn_type in each.airflow_types), Database())
        hook = _hook(connection, database)
        # The hook itself connects where it can, since the URLs that hooks give lose keys, wallets and tokens.
        connector = database.hook_connector(hook) if database.hook_dialect else None
        url = make_url(database.hook_dialect) if connector else _hook_url(connection, hook)
        _mask(url.password)
        secrets = (*filter(None, [connection.password]), *secrets_in(connection.extra_dejson))

    def connect() -> SqlConnection:
        with _airflow():
            if connector:
                return create_engine(url, poolclass=NullPool, creator=connector).connect()
            return hook.get_sqlalchemy_engine({"poolclass": NullPool}).connect()

    provided = None if url.get_backend_name() in _OPENED_HERE else connect
    return Access(url, secrets=secrets, provided=provided, name=conn_id)


def smtp_settings(smtp: Smtp) -> Smtp:
    """Fills in the mail settings from the Airflow connection. A setting that the configuration states is kept."""
    with _airflow():
        connection = _connection(smtp.connection or "")
        extra = connection.extra_dejson
    if not connection.host:
        raise InputError(f"The Airflow connection {smtp.connection!r} has no host. Give it the mail server's name.")
    found: dict[str, Any] = {
        "host": connection.host,
        "port": connection.port,
        "username": connection.login or None,
        "password": SecretStr(connection.password) if connection.password else None,
        "security": _security(smtp.port or connection.port, extra),
    }
    stated = {key for key in smtp.model_fields_set if getattr(smtp, key) is not None}
    if str(extra.get("auth_type")).lower() == "oauth2" and not stated & {"password", "oauth2"}:
        found |= {"oauth2": _oauth2(connection, extra), "username": connection.login or extra.get("from_email")}
    smtp = smtp.model_copy(update={key: found[key] for key in found.keys() - stated} | {"connection": None})
    if smtp.oauth2 and not smtp.username:
        raise InputError(f"The Airflow connection {connection.conn_id!r} has no login. Give it the sending mailbox.")
    return smtp


def _oauth2(connection: "Connection", extra: dict[str, Any]) -> OAuth2:
    """As in Airflow's own hook, a token that is given wins over the client's secret."""
    keys = ["access_token"] if extra.get("access_token") else OAuth2.model_fields
    given = {key: extra[key] for key in keys if extra.get(key)}
    defaults = {"scope": _HOOKS_SCOPE} if "tenant_id" in given else {}
    return validate(OAuth2, defaults | given, origin=f"The Extra of the Airflow connection {connection.conn_id!r}")


def _hook(connection: "Connection", database: Database) -> Any:
    from airflow.sdk.exceptions import AirflowException

    hook, cause = None, ""
    try:
        if database.hook_class:
            kind = resolve_name(database.hook_class)
            hook = kind(**{kind.conn_name_attr: connection.conn_id}, **database.hook_arguments)
        else:
            hook = connection.get_hook()
    except AirflowException:
        pass
    except ImportError as error:
        cause = f" ({error})"
    if not hasattr(hook, "get_sqlalchemy_engine"):
        raise InputError(
            f"The Airflow connection {connection.conn_id!r} has the type {connection.conn_type!r}, which no installed "
            f"provider knows as a SQL database{cause}. Correct the type, or install its provider, "
            "such as apache-airflow-providers-postgres."
        )
    return hook


@contextmanager
def _airflow() -> Iterator[None]:
    """Keeps Airflow off the caller's stdout and logging setup. Outside a task, also lets it read its own database."""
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


def _hook_url(connection: "Connection", hook: Any) -> URL:
    try:
        url = hook.sqlalchemy_url
    except NotImplementedError:
        url = make_url(hook.get_uri())
    if url.get_backend_name() == "postgresql":
        # The provider's URL omits the TLS and Kerberos options, and losing them would turn off certificate checks.
        extra = connection.extra_dejson
        url = url.update_query_dict({key: str(extra[key]) for key in extra if key.startswith(_POSTGRES_OPTIONS)})
    return url
