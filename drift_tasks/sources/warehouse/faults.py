"""Tells a database fault that may pass from one that will not, and words it without secrets or values from a row."""

import re
from dataclasses import replace

from drift_tasks.connections import Access
from drift_tasks.errors import DriftError, InputError, Part, Private, Setting, TransientError
from drift_tasks.logins import LoginRefused
from drift_tasks.sources.warehouse.codes import PASSING, RAISED, REFUSED_LOGIN, STATEMENT, TIMEOUT
from drift_tasks.sources.warehouse.complaints import Complaint, original, read_complaint

_LONGEST_CAUSE = 300
_OPENING_WORDS = re.compile(r"(?:[A-Za-z/-]+(?:n't)?(?: |$|(?=:)))*")  # up to the first quote, colon, bracket or digit
# BigQuery gives the text of a query's own ERROR() as it gives its own, so only these are known to be no row's.
_BIGQUERY_OPENING = re.compile(r"Bad \w+ value|Invalid (date|datetime|timestamp)|division by zero|Resources exceeded|")
_CLOSING_WORDS = re.compile(r" (is not recognized|is out of range|is too long and would be truncated)$")


def connection_fault(error: Exception, access: Access) -> DriftError:
    """Only a fault that is known to pass is tried again: any other may be a refusal, in words that are new here."""
    complaint, database = _complaint(error, access), f"{access.backend} database"
    cause = _shortened(complaint.text) + _code(complaint)
    if complaint.product == "snowflake" and complaint.state.startswith("08"):
        complaint = replace(complaint, state="")  # it gives most refusals the state of a failed connection
    if REFUSED_LOGIN.fit(complaint):
        return _refusal(cause, access)
    if _is_lost(error) or PASSING.fit(complaint):
        return TransientError(f"Cannot connect to the {database}: {cause}. Check that it is running and reachable.")
    return InputError(f"The {database} refused the connection: {cause}. Check its settings.")


def query_fault(error: Exception, access: Access, query: str, timeout: int, interrupted: bool) -> DriftError:
    complaint = _complaint(error, access)
    # A value from a row could hold any words, so they count only where the driver gives no code.
    coded = replace(complaint, text="") if complaint.code or complaint.state else complaint
    if complaint.product == "bigquery" and REFUSED_LOGIN.fit(coded):  # it logs in with its first query
        return _refusal(_shortened(complaint.text), access)
    if interrupted or TIMEOUT.fit(complaint):
        return TransientError(
            f"{query} was stopped at its timeout of {timeout:,} seconds. Make the query faster, or raise ",
            Setting("source.timeout_seconds"),
            ".",
        )
    parts = (*_parts(complaint, type(original(error)).__name__), _code(complaint))
    if _is_lost(error) or PASSING.fit(coded):
        return TransientError(f"The database broke off while running {query}: ", *parts, ". Try again.")
    return InputError(f"The database rejected {query}: ", *parts, ". Mend the query; it runs read-only.")


def _refusal(cause: str, access: Access) -> LoginRefused:
    return LoginRefused(
        f"The {access.backend} database refused the login: {cause}. Check its settings. "
        "It was not tried again, since that could lock the account."
    )


def _complaint(error: Exception, access: Access) -> Complaint:
    complaint = read_complaint(error)
    text = access.without_secrets(complaint.text).rstrip(". ")
    return replace(complaint, text=text or type(original(error)).__name__)


def _is_lost(error: Exception) -> bool:
    cause = original(error)
    is_network = isinstance(cause, OSError) and not cause.filename  # and not, say, a key file that is missing
    return is_network or getattr(error, "connection_invalidated", False)


def _parts(complaint: Complaint, kind: str) -> tuple[Part, ...]:
    """Any fault but the statement's own may quote a row, so only its fixed words are for everyone."""
    text = complaint.text
    if RAISED.fit(complaint):
        return kind, Private(f": {_shortened(text)}")
    # SQL Server gives the state of a syntax error to faults of every kind.
    if STATEMENT.fit(replace(complaint, state="") if complaint.product == "mssql" else complaint):
        return (_shortened(text),)
    opens = (_BIGQUERY_OPENING if complaint.product == "bigquery" else _OPENING_WORDS).match(text)
    if not (opening := opens and opens[0].rstrip()):
        return kind, Private(f": {_shortened(text)}")
    rest = text.removeprefix(opening)
    closing = closes[0] if (closes := _CLOSING_WORDS.search(rest)) else ""
    return opening, Private(_shortened(rest.removesuffix(closing))), closing


def _code(complaint: Complaint) -> str:
    return f" ({complaint.code})" if complaint.code else ""


def _shortened(text: str) -> str:
    return text[:_LONGEST_CAUSE]
