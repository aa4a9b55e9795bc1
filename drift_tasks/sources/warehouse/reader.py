"""Runs the user's queries against one snapshot, and spools their rows."""

import gc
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
from drift_tasks.connections import EMBEDDED, database_access
from drift_tasks.logins import one_attempt
from drift_tasks.sources.spool import Spool
from drift_tasks.sources.table import Need, Table, find_columns
from drift_tasks.sources.values import from_objects
from drift_tasks.sources.warehouse.connection import give_up_result, open_snapshot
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
        self._source, self._access = source, database_access(source)
        self.backend = self._access.backend
        self._latest: _Stream | None = None  # held until hanging up, since PyMySQL reads a dropped one to its end

    def __enter__(self) -> Self:
        with one_attempt(self._access.login):
            self._connection = open_snapshot(self._access, self._source)
        self._driver: Any = self._connection.connection.driver_connection
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # Hanging up rolls back, and does not wait for the rest of an unwanted result.
        give_up_result(self._driver)
        self._latest = None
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
            with storage_errors(f"the temporary folder {tempfile.gettempdir()} (TMPDIR)"), self._timed():
                with self._wording_faults(query):
                    stream = self._latest = self._stream(query.bound(dates))
                spool = Spool(file, find_columns(stream.names, needs, name), name, self._source.timezone)
                for batch in self._batches(query, stream, sorted(set(spool.found.values())), limit):
                    spool.append(batch)
                file.flush()
            yield spool

    def _stream(self, statement: TextClause) -> _Stream:
        if (self.backend, self._connection.dialect.driver) == ("postgresql", "psycopg"):
            from drift_tasks.sources.warehouse.postgres import Copy

            return Copy(self._connection, statement, self._source.timeout_seconds)
        return _Fetch(self._connection, statement)

    def _batches(
        self, query: Query, stream: _Stream, positions: list[int], limit: int | None
    ) -> Iterator[dict[int, pa.Array]]:
        """Only the reading is inside the block, so that a full disk is not taken for the database's fault."""
        with self._wording_faults(query):
            yield from stream.batches(positions, limit)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        self._interrupted = threading.Event()

        def interrupt() -> None:
            if self.backend in EMBEDDED:  # no server keeps their time
                self._interrupted.set()
                self._driver.interrupt()

        timer = threading.Timer(self._source.timeout_seconds, interrupt)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextmanager
    def _wording_faults(self, query: Query) -> Iterator[None]:
        with one_attempt(self._access.login):
            try:
                yield
            except MemoryError:
                raise
            except Exception as error:  # drivers also pass on the faults of their HTTP and login libraries
                timeout, interrupted = self._source.timeout_seconds, self._interrupted.is_set()
                raise query_fault(error, self._access, query.name, timeout, interrupted) from None


class _Fetch:
    """Any dialect: rows in chunks, through a server-side cursor where the driver has one."""

    def __init__(self, connection: Connection, statement: TextClause) -> None:
        self._result = connection.execute(statement, execution_options={"stream_results": True})
        self.names = list(self._result.keys())

    def batches(self, positions: list[int], limit: int | None) -> Iterator[dict[int, pa.Array]]:
        while True:
            with _collector_paused():
                batch = self._next_batch(positions, limit or _BATCH_VALUES // len(self.names))
            if batch is None:
                return
            yield batch
            if limit:
                return

    def _next_batch(self, positions: list[int], rows: int) -> dict[int, pa.Array] | None:
        columns = list(zip(*self._result.fetchmany(rows), strict=True))
        return {position: from_objects(columns[position]) for position in positions} if columns else None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, yet so many new objects set off full garbage collections, which cost as much as reading."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
