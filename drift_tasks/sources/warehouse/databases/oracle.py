"""Oracle."""

from typing import Any

from sqlalchemy import Connection

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import (
    Database,
    Diagnostic,
    ErrorPattern,
    driver_of,
    first_line,
    found,
    one_line,
)

_ROWS_A_ROUND_TRIP = 5000  # at the driver's own 100, a large result is spent waiting for the network


class Oracle(Database):
    backends = airflow_types = ("oracle",)
    extra = "oracle"
    row_hash = "ora_hash('|' || {columns}, {prime})"
    row_hash_separator = " || '|' || "
    refuses_writes = True
    hook_dialect = "oracle+oracledb://"

    driver_packages = ("oracledb",)
    refused_login = ErrorPattern("ORA-(01005|01017|01045|28000|28001)")
    timeout = ErrorPattern("DPY-4024|DPI-1067|ORA-03156")
    transient = ErrorPattern(
        "ORA-(00018|00020|00054|00060|0103[34]|01089|01466|01555|01652|0311[34]|03135|08176|12170"
        "|125(14|16|19|20|21|28|37|41|43))|DPY-(4011|600[015])|DPI-10(10|80)"
    )
    bad_statement = ErrorPattern("ORA-(009[0-9][0-9]|01031|01456|0304[89])")
    user_raised = ErrorPattern(r"ORA-20\d{3}")

    def start_session(self, connection: Connection, source: Source) -> None:
        dialect: Any = connection.dialect
        dialect.arraysize = _ROWS_A_ROUND_TRIP
        driver_of(connection).call_timeout = 1000 * source.timeout_seconds
        connection.exec_driver_sql("SET TRANSACTION READ ONLY")

    def read_exception(self, error: Any) -> Diagnostic:
        """The driver's "cannot connect" has its cause on the next line."""
        text = str(error).partition("\nHelp: ")[0]
        code = found(r"^[A-Z]{3}-\d+", text)
        if code == "DPY-6005":
            return Diagnostic(one_line(text.partition(": ")[2]), found(r"(?<=\n)[A-Z]{3}-\d+", text) or code)
        return Diagnostic(first_line(text.removeprefix(f"{code}: ")), code)
