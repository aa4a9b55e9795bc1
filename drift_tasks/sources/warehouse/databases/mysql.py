"""MySQL and MariaDB."""

from typing import Any

from sqlalchemy import URL, Connection

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import CONNECT_SECONDS, Database, Diagnostic, ErrorPattern, first_line


class MySql(Database):
    backends = ("mysql", "mariadb")
    sqlglot_dialect = "mysql"
    row_hash = "mod(crc32(json_array({columns})), {prime})"
    refuses_writes = True

    driver_packages = ("pymysql", "MySQLdb")
    refused_login = ErrorPattern("1044|1045|1130|1698|1862|3118|4151")
    timeout = ErrorPattern("1969|3024", words="(?i)max_statement_time|statement execution time")
    transient = ErrorPattern("1021|1040|1053|1114|1205|1213|1317|1927|2002|2003|2006|2013|2055")
    bad_statement = ErrorPattern(words="^(Unknown column|You have an error in your SQL|Table .* doesn't exist)")
    user_raised = ErrorPattern("1644")

    def connect_arguments(self, url: URL, source: Source) -> dict[str, Any]:
        if url.drivername.partition("+")[2] not in ("", "pymysql", "mysqldb"):
            return {}
        return {"connect_timeout": CONNECT_SECONDS, "read_timeout": source.timeout_seconds + CONNECT_SECONDS}

    def start_session(self, connection: Connection, source: Source) -> None:
        seconds = source.timeout_seconds
        is_mariadb = getattr(connection.dialect, "is_mariadb", False)
        limit = f"max_statement_time = {seconds}" if is_mariadb else f"max_execution_time = {1000 * seconds}"
        connection.exec_driver_sql(f"SET SESSION {limit}")
        connection.exec_driver_sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        connection.exec_driver_sql("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")

    def abandon_result(self, driver: Any) -> None:
        """Stops PyMySQL's finalisers from reading on after the connection is closed, which would print tracebacks.

        The only public way is to read every row. So this sets a private flag, which is harmless if PyMySQL drops it.
        """
        if type(driver).__module__.startswith("pymysql.") and (result := getattr(driver, "_result", None)):
            result.unbuffered_active = False

    def read_exception(self, error: Any) -> Diagnostic | None:
        match error.args:
            case (int(number), str(text)):
                return Diagnostic(first_line(text), str(number))
        return None
