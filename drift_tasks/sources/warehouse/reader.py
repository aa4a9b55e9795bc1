"""Runs the user's queries against one snapshot, and spools their rows."""

import logging
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any, Protocol, Self

import pyarrow as pa
from sqlalchemy import Connection, TextClause
from sqlalchemy.exc import SQLAlchemyError

from drift_tasks.config.source import Source
from drift_tasks.connections import EMBEDDED, database_url
from drift_tasks.sources.spool import Spool
from drift_tasks.sources.table import Need, Table, find_columns
from drift_tasks.sources.values import from_objects
from drift_tasks.sources.warehouse.connection import open_snapshot
from drift_tasks.sources.warehouse.faults import query_fault
from drift_tasks.sources.warehouse.sql import Query
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)

_BATCH_VALUES = 500_000


class _Stream(Protocol):
    names: list[str]

    def batches(self, positions: list[int], limit: int | None) -> Iterator[dict[int, pa.Array]]: ...


class Warehouse:
    def __init__(self, source: Source) -> None:
        self._source, self._url = source, database_url(source)
        self.backend = self._url.get_backend_name()

    def __enter__(self) -> Self:
        self._connection = open_snapshot(self._url, self._source)
        self._driver: Any = self._connection.connection.driver_connection
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # Hanging up rolls back, and does not wait for the rest of an unwanted result.
        if unread := getattr(self._driver, "_result", None):
            unread.unbuffered_active = False  # or PyMySQL's finalisers would try to drain it, and print tracebacks
        with suppress(SQLAlchemyError):
            self._connection.invalidate()
            self._connection.close()

    @contextmanager
    def table(
        self, query: Query, dates: dict[str, date], needs: Iterable[Need], name: str, limit: int | None = None
    ) -> Iterator[Table]:
        """The rows wait in a file that has no name, so that a killed run leaves no policy behind."""
        log.info("Reading %s", name)
        with tempfile.TemporaryFile() as file:
            with storage_errors(f"the temporary folder {tempfile.gettempdir()} (TMPDIR)"), self._running(query):
                stream = self._stream(query.bound(dates))
                spool = Spool(file, find_columns(stream.names, needs, name), name, self._source.timezone)
                for batch in stream.batches(sorted(set(spool.found.values())), limit):
                    spool.append(batch)
                file.flush()
            yield spool

    def _stream(self, statement: TextClause) -> _Stream:
        if (self.backend, self._connection.dialect.driver) == ("postgresql", "psycopg"):
            from drift_tasks.sources.warehouse.postgres import Copy

            return Copy(self._connection, statement, self._source.timeout_seconds)
        return _Fetch(self._connection, statement)

    @contextmanager
    def _running(self, query: Query) -> Iterator[None]:
        interrupted = threading.Event()

        def interrupt() -> None:
            if self.backend in EMBEDDED:  # no server keeps their time
                interrupted.set()
                self._driver.interrupt()

        timer = threading.Timer(self._source.timeout_seconds, interrupt)
        timer.start()
        try:
            yield
        except (SQLAlchemyError, self._connection.dialect.loaded_dbapi.Error, TimeoutError) as error:
            timeout = self._source.timeout_seconds
            raise query_fault(error, self._url, query.name, timeout, interrupted.is_set()) from None
        finally:
            timer.cancel()


class _Fetch:
    """Any dialect: rows in chunks, through a server-side cursor where the driver has one."""

    def __init__(self, connection: Connection, statement: TextClause) -> None:
        self._result = connection.execute(statement, execution_options={"stream_results": True})
        self.names = list(self._result.keys())

    def batches(self, positions: list[int], limit: int | None) -> Iterator[dict[int, pa.Array]]:
        for rows in self._result.partitions(limit or _BATCH_VALUES // len(self.names)):
            columns = list(zip(*rows, strict=True))
            yield {position: from_objects(columns[position]) for position in positions}
            if limit:
                return
