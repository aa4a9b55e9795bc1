"""The base class for all that differs between databases. Each supported database has a subclass in `databases`."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import URL, Connection, TextClause
from sqlalchemy.exc import StatementError

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.results import Result, RowResult

CONNECT_SECONDS = 30


@dataclass(frozen=True)
class Diagnostic:
    """What a driver's exception says."""

    text: str  # on one line; it may quote a row
    code: str = ""  # the database's own
    state: str = ""  # the SQLSTATE


@dataclass(frozen=True)
class ErrorPattern:
    """Recognises one kind of error by its code or SQLSTATE, or by its text where a driver gives neither."""

    codes: str = ""  # a pattern for the whole code
    states: tuple[str, ...] = ()  # how its SQLSTATEs begin
    words: str = ""  # a pattern for any part of the text

    def matches(self, said: Diagnostic) -> bool:
        by_code = said.code and re.fullmatch(self.codes, said.code)
        by_words = self.words and re.search(self.words, said.text)
        return bool(by_code or by_words or said.state.startswith(self.states))


class Database:
    """Without overrides, this serves any SQLAlchemy dialect: it reads rows, and sets no timeout."""

    backends: tuple[str, ...] = ()  # the database's names in SQLAlchemy
    extra = ""  # the optional extra of drift-tasks that installs the driver
    sqlglot_dialect = ""  # where sqlglot's name is not SQLAlchemy's
    refuses_writes = False  # the session is read-only; otherwise the query's text is checked for writes
    is_embedded = False  # runs in this process, so a timer enforces the timeout by interrupting the driver
    # SQL that makes the session read-only, with one snapshot of the data and a timeout, as far as the database allows.
    session: tuple[str, ...] = ()
    set_timezone = ""  # SQL that is run if the source names a `timezone`
    # SQL for a small whole number that depends on a row's `columns`. The prime keeps a sum of them within range.
    row_hash = ""  # without one, a period's rows are read to see whether they have changed
    row_hash_separator = ", "

    # The URLs that Airflow's hooks give lose keys, wallets and tokens, so for these types the hook itself connects.
    airflow_types: tuple[str, ...] = ()
    hook_dialect = ""  # a URL that names the dialect of the hook's driver
    hook_class = ""  # the SQL hook to use, if Airflow's default hook for the connection type cannot run SQL
    hook_arguments: Mapping[str, Any] = {}  # for constructing `hook_class`, beside the connection's id

    # The patterns of each kind of error, beside those that all databases share.
    driver_packages: tuple[str, ...] = ()  # whose exceptions `read_exception` reads
    refused_login = timeout = transient = bad_statement = user_raised = ErrorPattern()
    bad_settings: Mapping[ErrorPattern, str] = {}  # faults of the connection's settings, each with its fix
    logs_in_with_first_query = False
    # Matches the start of a message, which cannot quote a row: up to the first quote, colon, bracket or digit.
    fixed_opening = re.compile(r"(?:[A-Za-z/-]+(?:n't)?(?: |$|(?=:)))*")

    def checked_url(self, url: URL) -> URL:
        return url

    def connect_arguments(self, url: URL, source: Source) -> dict[str, Any]:
        """The driver's arguments, where the user gives no others."""
        return {}

    def start_session(self, connection: Connection, source: Source) -> None:
        for sql in self.session:
            connection.exec_driver_sql(sql.format(seconds=source.timeout_seconds, ms=1000 * source.timeout_seconds))
        if self.set_timezone and source.timezone:  # a name from the system's own list, so it needs no escaping
            connection.exec_driver_sql(self.set_timezone.format(timezone=source.timezone))

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        """Rows come through a server-side cursor where the driver has one."""
        result = connection.execute(statement, execution_options={"stream_results": True})
        return RowResult(list(result.keys()), result.fetchmany)

    def abandon_result(self, driver: Any) -> None:
        """Is called before hanging up, when a result may be half read."""

    def hook_connector(self, hook: Any) -> Callable[[], Any] | None:
        """A function that opens the driver's connection, or None if the hook's SQLAlchemy engine must be used."""
        return hook.get_conn

    def diagnostic(self, error: BaseException) -> Diagnostic:
        error = original(error)
        is_own = type(error).__module__.partition(".")[0] in self.driver_packages
        return (is_own and self.read_exception(error)) or _any_driver(error)

    def read_exception(self, error: Any) -> Diagnostic | None:
        """The code and text of an exception from one of `driver_packages`; None to use the general reading."""
        return None


def original(error: BaseException) -> BaseException:
    return error.orig if isinstance(error, StatementError) and error.orig else error


def driver_of(connection: Connection) -> Any:
    return connection.connection.driver_connection


def found(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    return match[0] if match else ""


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text.strip())


def _any_driver(error: Any) -> Diagnostic:
    """The first line only: later ones quote the statement and rows."""
    match type(error).__module__, error.args:
        case "pyodbc", (str(state), str(words)):
            # As in "[42S02] [Microsoft][ODBC Driver 18 for SQL Server][SQL Server]Invalid name 't'. (208) (SQL...)".
            parts = re.match(r"(?:\[[^]]*\] ?)*(.*?)(?: \((-?\d+)\)(?: \(SQL\w+\)|; \[|$)|$)", words, re.DOTALL)
            assert parts  # the pattern matches any text
            return Diagnostic(one_line(parts[1]), (parts[2] or "").lstrip("0"), state)
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
    return Diagnostic(first_line(str(error)), state=state)
