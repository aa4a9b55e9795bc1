"""The named numbers of the method, read from its source, so that the report's list cannot fall behind the code."""

import ast
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from itertools import takewhile
from typing import NamedTuple

# Every folder whose numbers can change a verdict, with the part that it plays.
_FOLDERS = {
    "decision": "The rule",
    "stats": "The statistics",
    "sources/loads": "The checks of a load",
    "sources/life": "Versions and factors",
    "development": "Development",
}


class Constant(NamedTuple):
    part: str
    module: str
    name: str
    value: str  # as the source writes it
    reason: str | None  # its comment


@cache
def named_numbers() -> list[Constant]:
    found = []
    for folder, part in _FOLDERS.items():
        for file in sorted(files("drift_tasks").joinpath(folder).iterdir(), key=lambda file: file.name):
            if file.name.endswith(".py"):
                named = _in_source(file.read_text(encoding="utf-8"))
                found += [Constant(part, f"{folder}/{file.name}", *each) for each in named]
    return found


def _in_source(source: str) -> Iterator[tuple[str, str, str | None]]:
    lines = source.splitlines()
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign):
            target, value = statement.targets[0], statement.value
        elif isinstance(statement, ast.AnnAssign) and statement.value:
            target, value = statement.target, statement.value
        else:
            continue
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            pairs = list(zip(target.elts, value.elts, strict=True))
        for name, number in pairs:
            if isinstance(name, ast.Name) and name.id.isupper() and _has_a_number(number):
                yield name.id.lstrip("_"), ast.unparse(number), _comment(lines, statement.lineno)


def _has_a_number(value: ast.expr) -> bool:
    if isinstance(value, ast.Call) and value.keywords:  # a blank record, and no tuned number
        return False
    return any(isinstance(node, ast.Constant) and type(node.value) in (int, float) for node in ast.walk(value))


def _comment(lines: list[str], number: int) -> str | None:
    """The one at the end of the line, or else those just above it."""
    above = list(takewhile(lambda line: line.startswith("#"), reversed(lines[: number - 1])))
    return lines[number - 1].partition("  # ")[2] or " ".join(line.lstrip("# ") for line in reversed(above)) or None
