"""SQLite and DuckDB, which run inside this process."""

from typing import Any
from zlib import crc32

from sqlalchemy import URL, Connection, text

from drift_tasks.config.source import Source
from drift_tasks.connections import database_file
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.database import Database, ErrorPattern, driver_of


class _Embedded(Database):
    refuses_writes = is_embedded = True

    def checked_url(self, url: URL) -> URL:
        if (file := database_file(url)) and not file.is_file():
            raise InputError(f"The database file {file.absolute()} does not exist. Check the source's url.")
        return url


class Sqlite(_Embedded):
    backends = ("sqlite",)
    row_hash = "row_hash({columns}) % {prime}"
    transient = ErrorPattern(words=r"(?i)is locked|disk I/O|disk is full")
    bad_statement = ErrorPattern(words=r"^(no such |near .*: syntax error|ambiguous column)")

    def checked_url(self, url: URL) -> URL:
        if file := database_file(super().checked_url(url)):
            return url.set(database=file.absolute().as_uri()).update_query_dict({"mode": "ro", "uri": "true"})
        return url

    def start_session(self, connection: Connection, source: Source) -> None:
        # SQLite has no hash function of its own.
        driver_of(connection).create_function("row_hash", -1, lambda *values: crc32(repr(values).encode()))
        connection.exec_driver_sql("PRAGMA query_only = ON")
        connection.exec_driver_sql("BEGIN")


class DuckDb(_Embedded):
    backends = ("duckdb",)
    session = ("COMMIT", "BEGIN TRANSACTION READ ONLY")
    set_timezone = "SET TimeZone = '{timezone}'"
    row_hash = "hash({columns}) % {prime}"
    transient = ErrorPattern(words=r"(?i)set lock|is locked|disk is full|HTTP Error")
    bad_statement = ErrorPattern(words=r"^((Parser|Binder|Catalog|Permission|IO) Error|.*read-only mode)")

    def connect_arguments(self, url: URL, source: Source) -> dict[str, Any]:
        return {"read_only": True} if database_file(url) else {}

    def start_session(self, connection: Connection, source: Source) -> None:
        # Files that a query names are relative to the configuration, like every other path.
        connection.execute(text("SET file_search_path = :folder"), {"folder": str(source.folder)})
        super().start_session(connection, source)
