"""Tells a database fault that may pass from one that will not, and words it without secrets."""

import re

from sqlalchemy import URL
from sqlalchemy.exc import DBAPIError

from drift_tasks.connections import without_secrets
from drift_tasks.errors import DriftError, InputError, Part, Private, TransientError

# SQLSTATE classes: connection, rollback, resources, lock not available, operator intervention, system error.
_PASSING_STATES = ("08", "40", "53", "55P03", "57", "58")
_PASSING_MYSQL = {1021, 1040, 1053, 1114, 1205, 1213, 1317, 1927, 2002, 2003, 2006, 2013, 2055}
_TIMEOUT = re.compile(r"statement timeout|max_statement_time|statement execution time", re.IGNORECASE)
_PASSING = re.compile(
    r"is locked|set lock|disk I/O|disk is full|out of memory|HTTP Error|timed out"
    r"|connection.{0,30}(closed|lost|reset|refused)|(closed|lost) (the )?connection|SSL SYSCALL",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"authentication failed|access denied|no password|pg_hba|does not exist|unknown database|permission denied"
    r"|not a (valid )?(\w+ )?database|invalid (connection|dsn)|login failed|incorrect username",
    re.IGNORECASE,
)
# Faults of the statement itself, which quote the query and no row. SQLSTATE classes: unsupported feature,
# transaction state, catalogue, schema, syntax or access.
_STATEMENT_STATES = ("0A", "25", "3D", "3F", "42")
_STATEMENT = re.compile(
    r"(Parser|Binder|Catalog|Permission|IO) Error|no such |near .*: syntax error|ambiguous column|Unknown column"
    r"|You have an error in your SQL|Table .* doesn't exist|.*read-only mode"
)
# What a database's own function raises is free text: PostgreSQL's RAISE, and MySQL's SIGNAL.
_RAISED_STATES, _RAISED_MYSQL = ("P0", "45"), 1644
_OPENING_WORDS = re.compile(r"(?:[A-Za-z/-]+(?: |$|(?=:)))*")  # up to the first quote, colon, bracket or digit


def connection_fault(error: Exception, url: URL) -> DriftError:
    cause = _cause(error, url)
    if _REFUSED.search(cause) or isinstance(error, TypeError | ValueError):
        return InputError(f"The {url.get_backend_name()} database refused the connection: {cause}. Check its settings.")
    return TransientError(
        f"Cannot connect to the {url.get_backend_name()} database: {cause}. Check that it is running and reachable."
    )


def query_fault(error: Exception, url: URL, query: str, timeout: int, interrupted: bool) -> DriftError:
    cause = _cause(error, url)
    if interrupted or _TIMEOUT.search(cause):
        return TransientError(
            f"{query} was stopped at its timeout of {timeout:,} seconds. "
            "Make the query faster, or raise source.timeout_seconds."
        )
    if _may_pass(error, cause):
        return TransientError(f"The database broke off while running {query}: ", *_parts(error, cause), ". Try again.")
    return InputError(f"The database rejected {query}: ", *_parts(error, cause), ". Mend the query; it runs read-only.")


def _parts(error: Exception, cause: str) -> tuple[Part, ...]:
    """Any fault but the statement's own may quote a row, so only its opening words are for everyone."""
    state = _state(error)
    if state.startswith(_STATEMENT_STATES) or _STATEMENT.match(cause):
        return (cause,)
    is_raised = state.startswith(_RAISED_STATES) or _original(error).args[:1] == (_RAISED_MYSQL,)
    found = None if is_raised else _OPENING_WORDS.match(cause)
    if opening := found and found[0].rstrip():
        return opening, Private(cause.removeprefix(opening))
    return type(_original(error)).__name__, Private(f": {cause}")


def _may_pass(error: Exception, cause: str) -> bool:
    original = _original(error)
    if getattr(error, "connection_invalidated", False) or isinstance(original, OSError):
        return True
    if original.args and isinstance(original.args[0], int):
        return original.args[0] in _PASSING_MYSQL
    state = _state(error)
    return state.startswith(_PASSING_STATES) if state else bool(_PASSING.search(cause))


def _state(error: Exception) -> str:
    original = _original(error)
    return getattr(original, "sqlstate", None) or getattr(original, "pgcode", None) or ""


def _original(error: Exception) -> BaseException:
    return error.orig if isinstance(error, DBAPIError) and error.orig else error


def _cause(error: Exception, url: URL) -> str:
    """The driver's first line only: later ones quote the statement and rows."""
    original = _original(error)
    numbered = len(original.args) == 2 and isinstance(original.args[0], int)
    text = without_secrets(str(original.args[1] if numbered else original), url)
    return text.strip().partition("\n")[0][:300].rstrip(". ") or type(original).__name__
