"""PostgreSQL. Its errors carry the standard SQLSTATE codes, so their text need not be matched."""

import re
from typing import Any

from sqlalchemy import URL, Connection, TextClause

from drift_tasks.config.source import Source
from drift_tasks.connections import postgres_arguments, with_driver
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.database import Database
from drift_tasks.sources.warehouse.results import Result

_REDSHIFT_HOST = re.compile(r"\.redshift(-serverless)?\.([\w-]+\.)?amazonaws\.com")


class Postgres(Database):
    backends = ("postgresql",)
    extra = sqlglot_dialect = "postgres"
    session = (
        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        "SET LOCAL statement_timeout = {ms}",
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL extra_float_digits = 3",
    )
    set_timezone = "SET LOCAL TimeZone = '{timezone}'"
    row_hash = "abs(mod(hashtext(cast(row({columns}) as text)), {prime}))"
    refuses_writes = True

    def checked_url(self, url: URL) -> URL:
        if _REDSHIFT_HOST.search(url.host or ""):
            raise InputError(
                "This host is Redshift, which lacks what is used to read PostgreSQL. Install drift-tasks' redshift "
                "extra, and start the url with redshift+redshift_connector://, or give the Airflow connection the "
                "type redshift."
            )
        return with_driver(url)

    def connect_arguments(self, url: URL, source: Source) -> dict[str, Any]:
        if url.get_driver_name() not in ("psycopg", "psycopg2"):
            return {}
        return postgres_arguments(url) | {"client_encoding": "utf8", "application_name": "drift-tasks"}

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        if connection.dialect.driver != "psycopg":
            return super().execute(connection, statement, source)
        from drift_tasks.sources.warehouse.databases.postgres_copy import Copy

        return Copy(connection, statement, source.timeout_seconds)
