"""Runs the user's queries against one snapshot, and spools their rows."""

import logging
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date
from typing import Self

from sqlalchemy import Connection, Engine, NullPool, create_engine
from sqlalchemy.exc import SQLAlchemyError

from drift_tasks.config.source import Source
from drift_tasks.connections import database_access
from drift_tasks.errors import DriftError
from drift_tasks.logins import one_attempt
from drift_tasks.sources.spool import Spool
from drift_tasks.sources.table import Need, Table, find_columns
from drift_tasks.sources.warehouse.database import driver_of
from drift_tasks.sources.warehouse.databases import database_named
from drift_tasks.sources.warehouse.faults import connection_fault, query_fault
from drift_tasks.sources.warehouse.results import Batch, Result
from drift_tasks.sources.warehouse.sql import Query
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)


class Warehouse:
    def __init__(self, source: Source) -> None:
        self._source, self._access = source, database_access(source)
        self.backend = self._access.backend
        self._database = database_named(self.backend)
        self._latest: Result | None = None  # kept until closing, since PyMySQL reads a discarded result to its end

    def __enter__(self) -> Self:
        with one_attempt(self._access.login):
            self._connection = self._open_snapshot()
        self._driver = driver_of(self._connection)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # Dropping the connection rolls back, and does not wait for the rest of an unwanted result.
        self._database.abandon_result(self._driver)
        self._latest = None
        with suppress(SQLAlchemyError):
            self._connection.invalidate()
            self._connection.close()

    @contextmanager
    def table(
        self, query: Query, dates: dict[str, date], needs: Iterable[Need], name: str, limit: int | None = None
    ) -> Iterator[Table]:
        """Runs a query into a temporary file with no name, so that a killed run leaves no policy data on disk."""
        log.info("Reading %s", name)
        with tempfile.TemporaryFile() as file:
            with storage_errors(f"the temporary folder {tempfile.gettempdir()} (TMPDIR)"), self._timed():
                with self._wording_faults(query):
                    result = self._latest = self._database.execute(self._connection, query.bound(dates), self._source)
                spool = Spool(file, find_columns(result.names, needs, name), name, self._source.timezone)
                for batch in self._batches(query, result, sorted(set(spool.found.values())), limit):
                    spool.append(batch)
                file.flush()
            yield spool

    def _open_snapshot(self) -> Connection:
        """Connects, and starts the transaction that all queries share. It is never committed."""
        access, connection = self._access, None
        try:
            connection = access.provided() if access.provided else self._engine().connect()
            self._database.start_session(connection, self._source)
            return connection
        except DriftError:
            raise
        except Exception as error:  # drivers share no base class
            fault = connection_fault(error, access)
        if connection is not None:
            connection.invalidate()
        # Raising outside `except` drops the link to the driver's exception, which may hold the password.
        raise fault

    def _engine(self) -> Engine:
        url = self._database.checked_url(self._access.url)
        defaults = self._database.connect_arguments(url, self._source)
        arguments = {name: value for name, value in defaults.items() if name not in url.query} | self._access.arguments
        return create_engine(url, poolclass=NullPool, connect_args=arguments)

    def _batches(self, query: Query, result: Result, positions: list[int], limit: int | None) -> Iterator[Batch]:
        """Yields the rows. Only errors in reading are blamed on the query, so the caller's full disk is not."""
        with self._wording_faults(query):
            yield from result.batches(positions, limit)

    @contextmanager
    def _timed(self) -> Iterator[None]:
        self._interrupted = threading.Event()

        def interrupt() -> None:
            if self._database.is_embedded:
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
