"""Tells transient database errors from permanent ones, and words them without secrets or values from a row."""

import re
from dataclasses import replace

from sqlalchemy.exc import NoSuchModuleError

from drift_tasks.connections import Access
from drift_tasks.errors import DriftError, InputError, Part, Private, Setting, TransientError
from drift_tasks.logins import REFUSAL, LoginRefused
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, original
from drift_tasks.sources.warehouse.databases import database_named

# The patterns that all databases share. Each subclass of `Database` adds its own.
_REFUSED_LOGIN = ErrorPattern(states=("28",), words=f"(?i){REFUSAL.pattern}")  # a wrong, expired or locked login
_TIMEOUT = ErrorPattern(states=("HYT00",), words="(?i)statement timeout")
# A lost or busy server, a deadlock, a full disk, or a snapshot that has grown too old.
_TRANSIENT = ErrorPattern(
    # Connection, rollback, resources, lock not available, operator intervention, system error, ODBC's login timeout.
    states=("08", "40", "53", "55P03", "57", "58", "HYT"),
    words=r"(?i)out of memory|timed out|timeout expired"
    r"|connection.{0,30}(closed|lost|reset|refused)|(closed|lost) (the )?connection|SSL SYSCALL|communication error"
    r"|connection time ?out|unreachable|no route to host|name resolution|not known|resolve host|translate host"
    r"|system is (starting|shutting|in recovery|not yet)|too many (clients|connections)|connection slots"
    r"|no more connections",
)
# These quote the query and no row: unsupported feature, transaction state, catalogue, schema, syntax or access.
_BAD_STATEMENT = ErrorPattern(states=("0A", "25", "3D", "3F", "42"))
# What a database's own function raises is free text, as with RAISE, SIGNAL, THROW and RAISE_APPLICATION_ERROR.
_USER_RAISED = ErrorPattern(states=("P0", "45"))

_LONGEST_CAUSE = 300
_CLOSING_WORDS = re.compile(r" (is not recognized|is out of range|is too long and would be truncated)$")


def connection_fault(error: Exception, access: Access) -> DriftError:
    """Only an error that is known to be transient is retried, since an unknown one may be a refused login."""
    database, name = database_named(access.backend), f"{access.backend} database"
    if isinstance(error, ImportError | NoSuchModuleError):
        # A driver that is there may yet fail to load, for want of a system library or beside too new a SQLAlchemy.
        lacking = f"drift-tasks' {database.extra} extra" if database.extra else "its SQLAlchemy dialect and driver"
        return InputError(f"No driver for {access.url.drivername} can be loaded ({error}). Install {lacking}.")
    said = _diagnostic(error, database, access)
    if _matches(said, _REFUSED_LOGIN, database.refused_login):
        return _refusal(said, access)
    fix = _fix_of_settings(said, database)
    if not fix and (_is_lost(error) or _matches(said, _TRANSIENT, database.transient)):
        return TransientError(f"Cannot connect to the {name}: {_cause(said)}. Check that it is running and reachable.")
    return InputError(f"The {name} refused the connection: {_cause(said)}. {fix or 'Check its settings.'}")


def query_fault(error: Exception, access: Access, query: str, timeout: int, interrupted: bool) -> DriftError:
    database = database_named(access.backend)
    said = _diagnostic(error, database, access)
    # The message may quote a row's value, so its text is matched here only if the driver gives no error code.
    coded = replace(said, text="") if said.code or said.state else said
    if database.logs_in_with_first_query and _matches(coded, _REFUSED_LOGIN, database.refused_login):
        return _refusal(said, access)
    if interrupted or _matches(said, _TIMEOUT, database.timeout):
        return TransientError(
            f"{query} was stopped at its timeout of {timeout:,} seconds. Make the query faster, or raise ",
            Setting("source.timeout_seconds"),
            ".",
        )
    if fix := _fix_of_settings(coded, database):
        return InputError(f"The database could not run {query}: {_cause(said)}. {fix}")
    parts = (*_parts(said, database, type(original(error)).__name__), _code(said))
    if _is_lost(error) or _matches(coded, _TRANSIENT, database.transient):
        return TransientError(f"The database broke off while running {query}: ", *parts, ". Try again.")
    return InputError(f"The database rejected {query}: ", *parts, ". Fix the query; it runs read-only.")


def _matches(said: Diagnostic, shared: ErrorPattern, own: ErrorPattern) -> bool:
    return shared.matches(said) or own.matches(said)


def _fix_of_settings(said: Diagnostic, database: Database) -> str | None:
    return next((fix for pattern, fix in database.bad_settings.items() if pattern.matches(said)), None)


def _refusal(said: Diagnostic, access: Access) -> LoginRefused:
    return LoginRefused(
        f"The {access.backend} database refused the login: {_cause(said)}. Check its settings. "
        "It was not tried again, since that could lock the account."
    )


def _diagnostic(error: Exception, database: Database, access: Access) -> Diagnostic:
    said = database.diagnostic(error)
    text = access.without_secrets(said.text).rstrip(". ")
    return replace(said, text=text or type(original(error)).__name__)


def _is_lost(error: Exception) -> bool:
    cause = original(error)
    is_network = isinstance(cause, OSError) and not cause.filename  # and not, say, a key file that is missing
    return is_network or getattr(error, "connection_invalidated", False)


def _parts(said: Diagnostic, database: Database, kind: str) -> tuple[Part, ...]:
    """Splits the message into public and private parts. Any error but a bad statement may quote a row."""
    text, is_free_text = said.text, _matches(said, _USER_RAISED, database.user_raised)
    if not is_free_text and _matches(said, _BAD_STATEMENT, database.bad_statement):
        return (_shortened(text),)
    opens = database.fixed_opening.match(text)
    if is_free_text or not (opening := opens and opens[0].rstrip()):
        return kind, Private(f": {_shortened(text)}")
    rest = text.removeprefix(opening)
    closing = closes[0] if (closes := _CLOSING_WORDS.search(rest)) else ""
    return opening, Private(_shortened(rest.removesuffix(closing))), closing


def _cause(said: Diagnostic) -> str:
    """The error's text and code with nothing marked private, for a fault that cannot quote a row."""
    return _shortened(said.text) + _code(said)


def _code(said: Diagnostic) -> str:
    return f" ({said.code})" if said.code else ""


def _shortened(text: str) -> str:
    return text[:_LONGEST_CAUSE]
