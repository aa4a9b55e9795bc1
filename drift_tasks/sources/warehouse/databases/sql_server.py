"""SQL Server, by pymssql or by ODBC."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import URL, Connection

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, driver_of, one_line, original


class SqlServer(Database):
    backends = airflow_types = ("mssql",)
    extra = "mssql"
    sqlglot_dialect = "tsql"
    row_hash = "abs(binary_checksum({columns}) % {prime})"
    hook_dialect = "mssql+pymssql://"

    driver_packages = ("pymssql",)
    refused_login = ErrorPattern("18452|18456|18470|1848[678]")
    timeout = ErrorPattern("20003")
    # Error codes 200xx come from the client library, and 109xx and 4xxxx from Azure.
    transient = ErrorPattern(
        "701|1105|1205|1222|4221|8645|1092[89]|2000[23469]|20017|20047|40197|40501|40613|499(18|19|20)"
    )
    bad_statement = ErrorPattern("102|105|156|195|20[789]|229|230|4104|4145|8120|8156")
    user_raised = ErrorPattern(r"[5-9]\d{4}|\d{6,}")

    def connect_arguments(self, url: URL, source: Source) -> dict[str, Any]:
        return {"timeout": source.timeout_seconds} if url.drivername.endswith("+pymssql") else {}

    def start_session(self, connection: Connection, source: Source) -> None:
        if connection.dialect.driver == "pyodbc":  # pymssql takes its timeout as it connects
            driver_of(connection).timeout = source.timeout_seconds

    def hook_connector(self, hook: Any) -> Callable[[], Any] | None:
        # A connection may ask for another driver than the hook's own.
        return hook.get_conn if hook.sqlalchemy_scheme == "mssql+pymssql" else None

    def diagnostic(self, error: BaseException) -> Diagnostic:
        said, error = super().diagnostic(error), original(error)
        if type(error).__module__ == "pyodbc" and "SQL Server" not in str(error):
            return replace(said, code="")  # Airflow's ODBC connections take this dialect, whatever is behind them
        # SQL Server gives SQLSTATE 42 (a syntax error) even to faults that quote a row, so only its own code is used.
        return replace(said, state="") if said.code and said.state.startswith("42") else said

    def read_exception(self, error: Any) -> Diagnostic | None:
        """Reads a pymssql error. It keeps the first message, which is the server's if the server sent one."""
        match error.args:
            case (int(number), bytes(words)) | ((int(number), bytes(words)),):
                pieces = re.split(r"DB-Lib error message \d+, severity \d+:", words.decode(errors="replace"))
                return Diagnostic(one_line(next(filter(str.strip, pieces), "")), str(number))
        return None
