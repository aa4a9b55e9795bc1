"""Opens a database, in a transaction that is never committed."""

import re
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import NoSuchModuleError

from drift_tasks.config.source import Source
from drift_tasks.connections import Access, database_file, postgres_arguments, with_driver
from drift_tasks.errors import DriftError, InputError
from drift_tasks.sources.warehouse.faults import connection_fault
from drift_tasks.sources.warehouse.sessions import SESSIONS

_CONNECT_SECONDS = 30
_REDSHIFT_HOST = re.compile(r"\.redshift(-serverless)?\.([\w-]+\.)?amazonaws\.com")
_EXTRAS = {
    "postgresql": "postgres",
    **{name: name for name in ("snowflake", "mssql", "oracle", "bigquery", "databricks", "redshift")},
}


def open_snapshot(access: Access, source: Source) -> Connection:
    connection = None
    try:
        connection = access.provided() if access.provided else _engine(access, source).connect()
        if prepare := SESSIONS.get(access.backend):
            prepare(connection, source)
        return connection
    except DriftError:
        raise
    except (ImportError, NoSuchModuleError) as error:
        fault: Exception = _no_driver(access.url, error)
    except Exception as error:  # drivers share no base class
        fault = connection_fault(error, access)
    if connection is not None:
        connection.invalidate()
    # Raised out here, the fault keeps no link to the driver's exception, which may hold the password.
    raise fault


def give_up_result(driver: Any) -> None:
    """Before hanging up on a half-read result, which PyMySQL's finalisers would read on, printing tracebacks.

    Its only public way out is to read every row. So this sets a private flag, and does nothing if that has gone.
    """
    if type(driver).__module__.startswith("pymysql.") and (result := getattr(driver, "_result", None)):
        result.unbuffered_active = False


def _engine(access: Access, source: Source) -> Engine:
    url = with_driver(access.url)
    if access.backend == "postgresql" and _REDSHIFT_HOST.search(url.host or ""):
        raise InputError(
            "This host is Redshift, which lacks what is used to read PostgreSQL. Install drift-tasks' redshift extra, "
            "and start the url with redshift+redshift_connector://, or give the Airflow connection the type redshift."
        )
    if file := database_file(url):
        path = file.absolute()
        if not path.is_file():
            raise InputError(f"The database file {path} does not exist. Check the source's url.")
        if access.backend == "duckdb":
            return create_engine(url, poolclass=NullPool, connect_args=access.arguments | {"read_only": True})
        url = url.set(database=path.as_uri()).update_query_dict({"mode": "ro", "uri": "true"})
    defaults = {name: value for name, value in _defaults(url, source).items() if name not in url.query}
    return create_engine(url, poolclass=NullPool, connect_args=defaults | access.arguments)


def _defaults(url: URL, source: Source) -> dict[str, Any]:
    backend, driver = url.get_backend_name(), url.drivername.partition("+")[2]
    if backend == "postgresql" and driver in ("psycopg", "psycopg2"):
        return postgres_arguments(url) | {"client_encoding": "utf8", "application_name": "drift-tasks"}
    if backend in ("mysql", "mariadb") and driver in ("", "pymysql", "mysqldb"):
        return {"connect_timeout": _CONNECT_SECONDS, "read_timeout": source.timeout_seconds + _CONNECT_SECONDS}
    if driver == "pymssql":
        return {"timeout": source.timeout_seconds}
    return {}


def _no_driver(url: URL, error: Exception) -> InputError:
    """A driver that is there may yet fail to load, for want of a system library or beside too new a SQLAlchemy."""
    extra = _EXTRAS.get(url.get_backend_name())
    mend = f"drift-tasks' {extra} extra" if extra else "its SQLAlchemy dialect and driver"
    return InputError(f"No driver for {url.drivername} can be loaded ({error}). Install {mend}.")
