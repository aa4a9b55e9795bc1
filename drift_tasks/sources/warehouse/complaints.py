"""Reads what a driver's exception says. Each driver keeps its code and its words in another place."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqlalchemy.exc import StatementError


@dataclass(frozen=True)
class Complaint:
    text: str  # on one line; it may quote a row
    product: str = ""  # whose code it is
    code: str = ""
    state: str = ""  # the SQLSTATE


def original(error: BaseException) -> BaseException:
    return error.orig if isinstance(error, StatementError) and error.orig else error


def read_complaint(error: BaseException) -> Complaint:
    error = original(error)
    package = type(error).__module__.partition(".")[0]
    return _READERS.get(package, _any_driver)(error)


def _any_driver(error: Any) -> Complaint:
    """The first line only: later ones quote the statement and rows."""
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or ""
    return Complaint(_first_line(str(error)), state=state)


def _mysql(error: Any) -> Complaint:
    match error.args:
        case (int(number), str(text)):
            return Complaint(_first_line(text), "mysql", str(number))
    return _any_driver(error)


def _snowflake(error: Any) -> Complaint:
    """Its first line is often a heading, with the cause on the second."""
    if not hasattr(error, "errno"):
        return _any_driver(error)
    text = re.sub(r"^\d{6}( \(\w+\))?: ([0-9a-f-]{36}: |\d+: |None: )?", "", str(error))  # its codes and query id
    return Complaint(
        _one_line(text), "snowflake", _found(r"^\d+", str(error.errno)), _found(r"^\w{5}$", error.sqlstate)
    )


def _pymssql(error: Any) -> Complaint:
    """The server's words, if any, come before the client library's."""
    match error.args:
        case (int(number), bytes(words)) | ((int(number), bytes(words)),):
            pieces = re.split(r"DB-Lib error message \d+, severity \d+:", words.decode(errors="replace"))
            return Complaint(_one_line(next(filter(str.strip, pieces), "")), "mssql", str(number))
    return _any_driver(error)


def _pyodbc(error: Any) -> Complaint:
    """As in "[42S02] [Microsoft][ODBC Driver 18 for SQL Server][SQL Server]Invalid object name 't'. (208) (SQL...)"."""
    match error.args:
        case (str(state), str(words)):
            parts = re.match(r"((?:\[[^]]*\] ?)*)(.*?)(?: \((-?\d+)\)(?: \(SQL\w+\)|; \[|$)|$)", words, re.DOTALL)
            if parts and "SQL Server" in parts[1]:
                return Complaint(_one_line(parts[2]), "mssql", (parts[3] or "").lstrip("0"), state)
            return Complaint(_one_line(parts[2] if parts else words), state=state)
    return _any_driver(error)


def _oracle(error: Any) -> Complaint:
    """The driver's "cannot connect" has its cause on the next line."""
    text = str(error).partition("\nHelp: ")[0]
    code = _found(r"^[A-Z]{3}-\d+", text)
    if code == "DPY-6005":
        code = _found(r"(?<=\n)[A-Z]{3}-\d+", text) or code
        return Complaint(_one_line(text.partition(": ")[2]), "oracle", code)
    return Complaint(_first_line(text.removeprefix(f"{code}: ")), "oracle", code)


def _redshift(error: Any) -> Complaint:
    match error.args:
        case ({"C": str(state), "M": str(text)},):
            return Complaint(_first_line(text), state=state)
    return Complaint(_first_line(": ".join(map(str, error.args))))


def _databricks(error: Any) -> Complaint:
    """As in "[CAST_INVALID_INPUT] The value 'X' ... SQLSTATE: 22018". A failed request has an HTTP status instead."""
    text = str(error)
    kind = _found(r"(?<=^\[)[A-Z_.]+(?=\])", text)
    status = (getattr(error, "context", None) or {}).get("http-code") or ""
    states = re.findall(r"SQLSTATE: (\w{5})", text)
    state = states[-1] if states else ""  # a quoted value comes before it
    return Complaint(_first_line(text.removeprefix(f"[{kind}]")), "databricks", kind or str(status), state)


def _bigquery(error: Any) -> Complaint:
    """The DB-API's exception holds the API's. A refused key comes from the library that fetches tokens."""
    inner = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
    match getattr(inner, "errors", None):
        case [{"reason": str(reason), "message": str(text)}, *_]:
            return Complaint(_first_line(text), "bigquery", reason)
    is_busy = getattr(inner, "retryable", False) or int(getattr(inner, "code", None) or 0) >= 500
    text = getattr(inner, "message", None) or (inner.args[0] if inner.args else "")
    return Complaint(_first_line(str(text)), "bigquery", "backendError" if is_busy else type(inner).__name__)


def _found(pattern: str, text: str) -> str:
    found = re.search(pattern, text)
    return found[0] if found else ""


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _one_line(text: str) -> str:
    return re.sub(r"\s*\n\s*", " ", text.strip())


_READERS: dict[str, Callable[[Any], Complaint]] = {
    "pymysql": _mysql,
    "MySQLdb": _mysql,
    "snowflake": _snowflake,
    "pymssql": _pymssql,
    "pyodbc": _pyodbc,
    "oracledb": _oracle,
    "redshift_connector": _redshift,
    "databricks": _databricks,
    "google": _bigquery,
}
