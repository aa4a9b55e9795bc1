"""Sets a new session to read only, from one state of the data and with a timeout, as far as its database can."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, text

from drift_tasks.config.source import Source


def _postgresql(connection: Connection, source: Source) -> None:
    connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    settings = {
        "statement_timeout": f"{source.timeout_seconds}s",
        "DateStyle": "ISO",
        "extra_float_digits": "3",
        "TimeZone": source.timezone,
    }
    for name, value in settings.items():
        if value:
            connection.execute(text("SELECT set_config(:name, :value, true)"), {"name": name, "value": value})


def _mysql(connection: Connection, source: Source) -> None:
    seconds = source.timeout_seconds
    is_mariadb = getattr(connection.dialect, "is_mariadb", False)
    limit = f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {1000 * seconds}"
    connection.exec_driver_sql(f"SET SESSION {limit}")
    connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")


def _sqlite(connection: Connection, source: Source) -> None:
    connection.exec_driver_sql("PRAGMA query_only = ON")
    connection.exec_driver_sql("BEGIN")


def _duckdb(connection: Connection, source: Source) -> None:
    # Files that a query names are relative to the configuration, like every other path.
    connection.execute(text("SET file_search_path = :folder"), {"folder": str(source.folder)})
    if source.timezone:
        connection.execute(text("SET TimeZone = :zone"), {"zone": source.timezone})
    connection.exec_driver_sql("COMMIT")
    connection.exec_driver_sql("BEGIN TRANSACTION READ ONLY")


def _oracle(connection: Connection, source: Source) -> None:
    _driver(connection).call_timeout = 1000 * source.timeout_seconds
    connection.exec_driver_sql("SET TRANSACTION READ ONLY")


def _snowflake(connection: Connection, source: Source) -> None:
    connection.exec_driver_sql(f"ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {source.timeout_seconds}")
    if source.timezone:  # a name from the system's own list, so it needs no escaping
        connection.exec_driver_sql(f"ALTER SESSION SET TIMEZONE = '{source.timezone}'")


def _redshift(connection: Connection, source: Source) -> None:
    connection.exec_driver_sql(f"SET statement_timeout TO {1000 * source.timeout_seconds}")
    if source.timezone:
        connection.exec_driver_sql(f"SET timezone TO '{source.timezone}'")


def _databricks(connection: Connection, source: Source) -> None:
    connection.exec_driver_sql(f"SET STATEMENT_TIMEOUT = {source.timeout_seconds}")


def _sql_server(connection: Connection, source: Source) -> None:
    if connection.dialect.driver == "pyodbc":  # pymssql takes its timeout as it connects
        _driver(connection).timeout = source.timeout_seconds


def _driver(connection: Connection) -> Any:
    return connection.connection.driver_connection


SESSIONS: dict[str, Callable[[Connection, Source], None]] = {
    "postgresql": _postgresql,
    "mysql": _mysql,
    "mariadb": _mysql,
    "sqlite": _sqlite,
    "duckdb": _duckdb,
    "oracle": _oracle,
    "snowflake": _snowflake,
    "redshift": _redshift,
    "databricks": _databricks,
    "mssql": _sql_server,
}
# These refuse a write themselves.
READ_ONLY = ("postgresql", "mysql", "mariadb", "sqlite", "duckdb", "oracle")
