"""A user's SQL file as one statement with bound parameters."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import Any

from sqlalchemy import Date, TextClause, bindparam, text
from sqlalchemy.types import NullType
from sqlglot import Dialect, TokenError
from sqlglot.tokens import Token, TokenType

from drift_tasks.config.source import DATE_PARAMETERS, PARAMETER_NAME
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.databases import database_named

_OPENS_A_QUERY = (TokenType.SELECT, TokenType.WITH, TokenType.FROM, TokenType.TABLE, TokenType.VALUES)
_WRITES = {"INSERT", "UPDATE", "DELETE", "MERGE", "INTO", "CREATE", "DROP", "TRUNCATE", "EXEC", "COMMIT"}
_NESTING = {TokenType.L_BRACKET: 1, TokenType.L_BRACE: 1, TokenType.R_BRACKET: -1, TokenType.R_BRACE: -1}
_ENDS_A_VALUE = re.compile(r"""[\w)\]}'"`]""")


@dataclass(frozen=True)
class Query:
    name: str
    written: str  # the file as it was read
    sql: str
    parameters: frozenset[str]  # those that it uses
    values: dict[str, Any]  # the values of the model's own parameters, by their placeholders in `sql`

    def bound(self, dates: dict[str, date]) -> TextClause:
        values = self.values | {name: day for name, day in dates.items() if name in self.parameters}
        # Only dates are given a type, so that text can be compared with an enum or a code of any type.
        return text(self.sql).bindparams(
            *(bindparam(name, value, Date if isinstance(value, date) else NullType) for name, value in values.items())
        )


def read_query(path: Path, backend: str, own: Mapping[str, Any]) -> Query:
    """`own` holds the model's parameters, beside the three dates that every query may use."""
    written = _read(path)
    tokens = _statement(written, backend, path.name)
    pieces, used, done = [], set(), tokens[0].start
    values: dict[str, Any] = {}
    for before, colon, name in _parameters(written, tokens, [*DATE_PARAMETERS, *own], path.name):
        marks = [name]
        if name in own:
            items = own[name] if isinstance(own[name], list) else [own[name]]
            marks = [f"{name}_{number}" for number in range(len(items))]
            values |= dict(zip(marks, items, strict=True))
        listed = ", ".join(f":{mark}" for mark in marks)
        pieces += [_escaped(written[done : colon.start]), f"({listed})" if before == TokenType.IN else listed]
        used.add(name)
        done = colon.start + len(f":{name}")
    pieces.append(_escaped(written[done : tokens[-1].end + 1]))
    return Query(path.name, written, "".join(pieces), frozenset(used), values)


def dialect_of(backend: str) -> Dialect:
    return (Dialect.get(database_named(backend).sqlglot_dialect or backend) or Dialect)()


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the query {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None


def _statement(written: str, backend: str, file: str) -> list[Token]:
    """The tokens of the one query, without the semicolons around it."""
    database = database_named(backend)
    try:
        tokens = dialect_of(backend).tokenize(written)
    except TokenError:  # its message quotes the SQL
        raise InputError(f"{file} has a quote or a comment that is never closed. Close it.") from None
    places = [place for place, token in enumerate(tokens) if token.token_type != TokenType.SEMICOLON]
    tokens = tokens[places[0] : places[-1] + 1] if places else []
    kinds = [token.token_type for token in tokens]
    opening = next(dropwhile(lambda kind: kind == TokenType.L_PAREN, kinds), None)
    writes = not database.refuses_writes and _writes(written, tokens)
    if TokenType.SEMICOLON in kinds or opening not in _OPENS_A_QUERY or writes:
        raise InputError(f"{file} must hold one SELECT statement and nothing else: the extract is read-only.")
    return tokens


def _writes(written: str, tokens: list[Token]) -> bool:
    """Whether the query writes, as WITH ... INSERT does. A keyword that names a function or column is ignored."""
    for before, token in pairwise(tokens):
        is_name = before.token_type in (TokenType.DOT, TokenType.COLON, TokenType.ALIAS)
        is_function = written[token.end + 1 :].lstrip().startswith("(")
        if written[token.start : token.end + 1].upper() in _WRITES and not (is_name or is_function):
            return True
    return False


def _parameters(
    written: str, tokens: list[Token], known: list[str], file: str
) -> Iterator[tuple[TokenType, Token, str]]:
    """Yields, for each :name that is a parameter, the previous token's type, the colon's token and the name.

    A colon is plain SQL where it follows a value, as in json:band, or in a slice or a struct, as in x[:n].
    """
    depth = 0
    for before, token in pairwise(tokens):
        depth += _NESTING.get(before.token_type, 0)
        if token.token_type != TokenType.COLON or _ENDS_A_VALUE.match(written[token.start - 1]):
            continue
        name = PARAMETER_NAME.match(written, token.end + 1)
        if name and name[0] in known:
            yield before.token_type, token, name[0]
        elif name and not depth:
            raise InputError(
                f"{file} uses :{name[0]}. The parameters are {', '.join(f':{each}' for each in known)}. "
                "Give any other under source.parameters."
            )


def _escaped(sql: str) -> str:
    """SQLAlchemy takes any :word for a parameter, even in a comment or a string."""
    return sql.replace(":", r"\:")
