"""Snowflake."""

import re
from typing import Any

from sqlalchemy import Connection, TextClause

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, found, one_line
from drift_tasks.sources.warehouse.results import ArrowResult, Result, RowResult

_TIMESTAMP_TZ = 7  # the connector's code for that type


class Snowflake(Database):
    backends = airflow_types = ("snowflake",)
    extra = "snowflake"
    session = (
        "ALTER SESSION SET STATEMENT_TIMEOUT_IN_SECONDS = {seconds}",
        "ALTER SESSION SET PYTHON_CONNECTOR_QUERY_RESULT_FORMAT = 'ARROW'",  # an account may have changed this default
    )
    set_timezone = "ALTER SESSION SET TIMEZONE = '{timezone}'"
    row_hash = "abs(mod(hash({columns}), {prime}))"
    hook_dialect = "snowflake://"

    driver_packages = ("snowflake",)
    refused_login = ErrorPattern("390(10[0-2]|144)", words="^Failed to connect to DB: ")
    timeout = ErrorPattern("630")
    transient = ErrorPattern(
        "250003|25101[12]|290(408|429|50[0234])|390114",
        words="(?i)could not connect to snowflake|service is unavailable",
    )
    bad_statement = ErrorPattern(words="^SQL compilation error")
    bad_settings = {ErrorPattern("606", ("57P03",)): "Name a warehouse in the connection, and let its role use it."}

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        result = connection.execute(statement)
        names, cursor = list(result.keys()), result.cursor
        if not source.timezone and any(column[1] == _TIMESTAMP_TZ for column in cursor.description):
            # Arrow would move each time from its own offset to the session's zone, and so perhaps to another day.
            return RowResult(names, result.fetchmany)
        return ArrowResult(names, lambda rows: cursor.fetch_arrow_batches())

    def read_exception(self, error: Any) -> Diagnostic | None:
        """Keeps every line of the message, since the first is often a heading and the second the cause."""
        if not hasattr(error, "errno"):
            return None
        text = re.sub(r"^\d{6}( \(\w+\))?: ([0-9a-f-]{36}: |\d+: |None: )?", "", str(error))  # its codes and query id
        state = found(r"^\w{5}$", error.sqlstate)
        # Snowflake gives most refused logins a connection failure's SQLSTATE. It is dropped, or they would be retried.
        return Diagnostic(
            one_line(text), found(r"^\d+", str(error.errno)), "" if state in ("08001", "08004") else state
        )
