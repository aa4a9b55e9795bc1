"""Redshift."""

import inspect
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import Connection, TextClause

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, first_line
from drift_tasks.sources.warehouse.results import Result, RowResult

_ROWS_A_FETCH = 1000  # the most that a cluster of one node allows


class Redshift(Database):
    backends = airflow_types = ("redshift",)
    extra = "redshift"
    session = ("SET statement_timeout TO {ms}",)
    set_timezone = "SET timezone TO '{timezone}'"
    row_hash = "abs(mod(fnv_hash(json_serialize(array({columns}))), {prime}))"
    hook_dialect = "redshift+redshift_connector://"

    driver_packages = ("redshift_connector",)
    timeout = ErrorPattern(words="^Query cancell?ed on user's request")  # Redshift's wording of a timeout

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        """The driver would hold a whole result in memory, so the server holds it, in a cursor."""
        # The driver remembers the columns of each statement by its text, so no two cursors may share a name.
        cursor = f"drift_{secrets.token_hex(4)}"
        compiled = statement.compile(dialect=connection.dialect)
        values = tuple(compiled.params[name] for name in compiled.positiontup or ())
        connection.exec_driver_sql(f"DECLARE {cursor} CURSOR FOR {compiled}", values)

        def fetch() -> tuple[list[str], Sequence[Any]]:
            result = connection.exec_driver_sql(f"FETCH FORWARD {_ROWS_A_FETCH} FROM {cursor}")
            names, page = list(result.keys()), result.fetchall()
            if len(page) < _ROWS_A_FETCH:
                connection.exec_driver_sql(f"CLOSE {cursor}")  # a session may have only one open
            return names, page

        def every_row(page: Sequence[Any]) -> Iterator[Any]:
            yield from page
            while len(page) == _ROWS_A_FETCH:
                _, page = fetch()
                yield from page

        names, first = fetch()
        rows = every_row(first)
        return RowResult(names, lambda count: list(islice(rows, count)))

    def hook_connector(self, hook: Any) -> Callable[[], Any]:
        # Bypasses the retry decorator on Airflow's hook, which would try a refused login five times.
        return lambda: inspect.unwrap(type(hook).get_conn)(hook)

    def read_exception(self, error: Any) -> Diagnostic:
        match error.args:
            case ({"C": str(state), "M": str(text)},):
                # Drops the query's number, or the privacy filter would take it for data and cut the message there.
                return Diagnostic(re.sub(r"^Query \(\d+\)", "Query", first_line(text)), state=state)
        return Diagnostic(first_line(": ".join(map(str, error.args))))
