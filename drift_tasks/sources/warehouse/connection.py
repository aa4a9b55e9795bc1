"""Opens a database read-only, in a transaction that sees one state of the data."""

from typing import Any

from sqlalchemy import URL, Connection, NullPool, create_engine, text
from sqlalchemy.exc import NoSuchModuleError

from drift_tasks.config.source import Source
from drift_tasks.connections import database_file, with_driver
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.faults import connection_fault

_CONNECT_SECONDS = 30


def open_snapshot(url: URL, source: Source) -> Connection:
    """The transaction is never committed, which is all that guards a database not named here."""
    url = with_driver(url)
    backend = url.get_backend_name()
    address, arguments = _read_only(url, source)
    connection = None
    try:
        connection = create_engine(address, poolclass=NullPool, connect_args=arguments).connect()
        if backend in _SNAPSHOTS:
            _SNAPSHOTS[backend](connection, source)
        return connection
    except (ImportError, NoSuchModuleError):
        mend = "drift-tasks' postgres extra" if backend == "postgresql" else "its SQLAlchemy dialect and driver"
        fault: Exception = InputError(f"No driver for {url.drivername} is installed. Install {mend}.")
    except Exception as error:  # drivers share no base class
        fault = connection_fault(error, url)
    if connection is not None:
        connection.invalidate()
    # Raised out here, the fault keeps no link to the driver's exception, which may hold the password.
    raise fault


def _read_only(url: URL, source: Source) -> tuple[URL, dict[str, Any]]:
    backend, driver = url.get_backend_name(), url.drivername.partition("+")[2]
    if file := database_file(url):
        path = file.absolute()
        if not path.is_file():
            raise InputError(f"The database file {path} does not exist. Check the source's url.")
        if backend == "duckdb":
            return url, {"read_only": True}
        return url.set(database=path.as_uri()).update_query_dict({"mode": "ro", "uri": "true"}), {}
    arguments: dict[str, Any] = {}
    if backend == "postgresql" and driver in ("psycopg", "psycopg2"):
        arguments = {"connect_timeout": _CONNECT_SECONDS, "client_encoding": "utf8", "application_name": "drift-tasks"}
    if backend in ("mysql", "mariadb") and driver in ("", "pymysql", "mysqldb"):
        arguments = {"connect_timeout": _CONNECT_SECONDS, "read_timeout": source.timeout_seconds + _CONNECT_SECONDS}
    return url, {name: value for name, value in arguments.items() if name not in url.query}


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


_SNAPSHOTS = {"postgresql": _postgresql, "mysql": _mysql, "mariadb": _mysql, "sqlite": _sqlite, "duckdb": _duckdb}
