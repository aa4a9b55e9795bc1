"""A user's SQL file as one statement with bound dates."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from sqlalchemy import Date, TextClause, bindparam, text

from drift_tasks.errors import InputError

PARAMETERS = ("period_start", "period_end", "as_at")

# SQLAlchemy takes any :word for a parameter, even in a comment or a string, and misreads :as_at::date.
_TOKENS = r"""
    (?P<quoted>{string} | "[^"]*" | `[^`]*` | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$ | /\*\+.*?\*/)
  | (?P<comment>{comment}[^\n]* | /\*.*?\*/)
  | (?<![:\w\\]):(?P<parameter>[A-Za-z_]\w*)(?P<cast>(?=::))?
  | (?P<end>;)
"""
_STANDARD = _TOKENS.format(string=r"\b[Ee]'(?:[^'\\]|\\.)*' | '[^']*'", comment="--")
_MYSQL = _TOKENS.format(string=r"'(?:[^'\\]|\\.)*'", comment=r"(?:--\s|\#)")
_END = "\0"


@dataclass(frozen=True)
class Query:
    name: str
    written: str  # the file as it was read
    sql: str
    parameters: frozenset[str]

    def bound(self, dates: dict[str, date]) -> TextClause:
        return text(self.sql).bindparams(*(bindparam(name, dates[name], Date) for name in self.parameters))


def read_query(path: Path, backend: str) -> Query:
    try:
        written = path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the query {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    parameters = set()

    def rewrite(token: re.Match[str]) -> str:
        if token["parameter"]:
            parameters.add(token["parameter"])
            return token[0] if token["cast"] is None else f"({token[0]})"
        if token["comment"]:
            return " "
        return _END if token["end"] else re.sub(r"(?<![:\w\\]):(?=\w+\b(?!:))", r"\\:", token[0])

    tokens = _MYSQL if backend in ("mysql", "mariadb") else _STANDARD
    sql = re.sub(tokens, rewrite, written, flags=re.VERBOSE | re.DOTALL).strip(f"{_END} \t\r\n")
    if _END in sql or not re.match(r"[\s(]*(select|with|from|table|values)\b", sql, re.IGNORECASE):
        raise InputError(f"{path.name} must hold one SELECT statement and nothing else: the extract is read-only.")
    if unknown := sorted(parameters.difference(PARAMETERS)):
        raise InputError(f"{path.name} uses :{unknown[0]}. The parameters are :period_start, :period_end and :as_at.")
    return Query(path.name, written, sql, frozenset(parameters))
