"""The database of past runs (the history): connecting, upgrading, and locks that die with the process holding them."""

import hashlib
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, func, select, text
from sqlalchemy.exc import DBAPIError, InterfaceError, NoSuchModuleError, OperationalError

from drift_tasks.config.project import Config
from drift_tasks.connections import Access, database_file, database_url, postgres_arguments, with_driver
from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.logins import REFUSAL, LoginRefused, one_attempt
from drift_tasks.record.tables import is_up_to_date, schema, upgrade
from drift_tasks.storage import is_local, location, storage_errors

log = logging.getLogger(__name__)

LOCK_WAIT_SECONDS = 2 * 3600  # another run may hold a lock for the whole of its extract
_LASTING = ("does not exist", "readonly database")


class HistoryError(DriftError):
    """The history could not be used."""


class HistoryUnavailableError(HistoryError, TransientError):
    """The history is unavailable for now, so a retry may succeed."""


class HistoryRefusedError(HistoryError, InputError):
    """The history cannot be used with these settings, so a retry would not help."""


class HistoryLoginRefused(HistoryRefusedError, LoginRefused):
    """The history's database refused this user's login."""


def history_url(config: Config) -> URL:
    output = location(config.output)
    url = database_url(config.history) if config.history else None
    if not is_local(output) and (url is None or url.get_backend_name() != "postgresql"):
        raise InputError("With output on object storage, set `history:` to a PostgreSQL database that all runs share.")
    if url is None:
        return URL.create("sqlite", database=str(output / "history.db"))
    if url.get_backend_name() == "postgresql" or (url.drivername == "sqlite" and database_file(url)):
        return with_driver(url)
    raise InputError("`history:` must be a PostgreSQL database or a SQLite file.")


class HistoryDatabase:
    """The history's database. Constructing it upgrades the tables, and no connection stays open between uses."""

    def __init__(self, url: URL) -> None:
        self._url = url
        self._file = database_file(url)
        if self._file:
            with storage_errors(location(self._file.parent)):
                self._file.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._engine = _engine(url)
        except (ImportError, NoSuchModuleError):
            raise InputError("The history's driver is missing. Install this package's postgres extra.") from None
        with self.transaction() as connection:
            if is_up_to_date(connection):
                return
        with self.lock("migration"), self.transaction(write=True) as connection:
            upgrade(connection)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        with self._wording_faults(), self._connect() as connection, connection.begin():
            if self._file:
                # Left to itself, SQLite's driver runs DDL outside the transaction, and does not wait for a write lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield connection

    def check_writable(self) -> None:
        with self.lock("check"), self.transaction(write=True) as connection:
            connection.execute(schema.update().values(version_num=schema.c.version_num))

    def lock(self, *name: str) -> AbstractContextManager[None]:
        """Takes a named lock. Any other process that uses this history and asks for the same name must wait."""
        number = int.from_bytes(hashlib.sha256(repr(name).encode()).digest()[:7])
        return self._file_lock(self._file, number, name) if self._file else self._advisory_lock(number, name)

    @contextmanager
    def _advisory_lock(self, number: int, name: tuple[str, ...]) -> Iterator[None]:
        with self.transaction() as connection:
            connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = 0"))
            # Lets the server notice within two minutes that the holder's machine has gone.
            connection.execute(text("SET LOCAL tcp_keepalives_idle = 60"))
            connection.execute(text("SET LOCAL tcp_keepalives_interval = 6"))
            _wait_for(lambda: bool(connection.scalar(select(func.pg_try_advisory_xact_lock(number)))), name)
            yield

    @contextmanager
    def _file_lock(self, database: Path, number: int, name: tuple[str, ...]) -> Iterator[None]:
        lock = FileLock(database.with_name(f".{database.name}.locks") / f"{number:x}")

        def acquire() -> bool:
            with suppress(Timeout):
                lock.acquire(blocking=False)
            return lock.is_locked

        try:
            _wait_for(acquire, name)
        except OSError as error:
            raise self._worded(error, transient=not isinstance(error, PermissionError)) from None
        try:
            yield
        finally:
            lock.release()

    def _connect(self) -> Connection:
        with one_attempt(self._url.render_as_string(hide_password=False)), self._wording_faults():
            return self._engine.connect()

    @contextmanager
    def _wording_faults(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._worded(error.orig, isinstance(error, OperationalError | InterfaceError)) from None

    def _worded(self, error: BaseException | None, transient: bool) -> DriftError:
        cause = Access(self._url).without_secrets(str(error)).strip().partition("\n")[0]
        message = f"Cannot use the history in {self._file or 'PostgreSQL'}: {cause}."
        if REFUSAL.search(cause):
            return HistoryLoginRefused(f"{message} Check the login in the `history:` setting.")
        if transient and not any(sign in cause for sign in _LASTING):
            return HistoryUnavailableError(
                f"{message} Check that it is reachable and its disk has room, and run again."
            )
        return HistoryRefusedError(
            f"{message} Check the `history:` setting, and that this user may create and write tables."
        )


@cache
def _engine(url: URL) -> Engine:
    """Caches one engine for each URL, since an engine keeps its compiled statements. It pools no connections."""
    options = {"timeout": 120, "isolation_level": None} if database_file(url) else postgres_arguments(url)
    return create_engine(url, poolclass=NullPool, connect_args=options, hide_parameters=True)


def _wait_for(acquire: Callable[[], bool], name: tuple[str, ...]) -> None:
    if acquire():
        return
    log.info("Waiting for another process (%s)", ", ".join(name))
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while not acquire():
        if time.monotonic() > deadline:
            raise TransientError(f"Another process is still busy ({', '.join(name)}). Run again later.")
        time.sleep(0.1)
