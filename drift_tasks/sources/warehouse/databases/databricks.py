"""Databricks."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection, TextClause

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, first_line, found
from drift_tasks.sources.warehouse.results import ArrowResult, Result

_CONNECTION_FAILURE = "08006"


class Databricks(Database):
    backends = airflow_types = ("databricks",)
    extra = "databricks"
    session = ("SET STATEMENT_TIMEOUT = {seconds}",)
    row_hash = "abs(mod(hash({columns}), {prime}))"
    hook_dialect = "databricks://"
    hook_class = "airflow.providers.databricks.hooks.databricks_sql:DatabricksSqlHook"

    driver_packages = ("databricks",)
    refused_login = ErrorPattern("401|403")
    timeout = ErrorPattern("QUERY_EXECUTION_TIMEOUT_EXCEEDED", ("57KD0",))
    # When the driver's own retries run out, it passes on urllib3's exception, which has no error code.
    transient = ErrorPattern("408|429|50[0234]|TEMPORARILY_UNAVAILABLE", words=r"too many (429|50\d) error responses")
    user_raised = ErrorPattern("USER_RAISED.*")
    bad_settings = {ErrorPattern("404"): "Check the host and the http_path of the SQL warehouse."}

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        result = connection.execute(statement)
        cursor: Any = result.cursor

        def tables(rows: int) -> Iterator[pa.Table]:
            while (table := cursor.fetchmany_arrow(rows)).num_rows:
                yield table

        return ArrowResult(list(result.keys()), tables)

    def read_exception(self, error: Any) -> Diagnostic:
        """Parses an error such as "[CAST_INVALID_INPUT] ... SQLSTATE: 22018", or a failed request's HTTP status."""
        text, context = str(error), getattr(error, "context", None) or {}
        if "http-code" in context:
            status = context["http-code"] or 0
            # A missing status, or one under 400, is treated as a connection failure.
            return Diagnostic(first_line(text), *((str(status), "") if status >= 400 else ("", _CONNECTION_FAILURE)))
        kind = found(r"(?<=^\[)[A-Z_.]+(?=\])", text)
        states = re.findall(r"SQLSTATE: (\w{5})", text)
        state = states[-1] if states else ""  # the last match is the real one, as quoted data may mimic it
        return Diagnostic(first_line(text.removeprefix(f"[{kind}]")), kind, state)
