"""Results go to standard output, and progress and errors to standard error. Users' text is never read as markup."""

import json
import logging
import os
import re
import shlex
import subprocess
import sys
import textwrap
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from drift_tasks.errors import DriftError, InputError, cause_of

_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # control characters in a name could redraw the terminal
_COLOURS = {"OK": "green", "RECALIBRATE": "yellow", "REFIT": "red", "NO_VERDICT": "magenta"}
_WIDEST_PARAGRAPH = 110
_UNLIMITED = 10_000
_DETAILS = "This is a fault in drift-tasks. Set DRIFT_TRACEBACK=1 to see the details, which may hold secrets or data."


def say(*parts: str | Text, stderr: bool = False) -> None:
    """One line, never broken, so that a path or a command can be copied."""
    Console(stderr=stderr).print(Text.assemble(*map(_text, parts)), soft_wrap=True)


def paragraph(words: str, *, bullet: str = "") -> None:
    width = min(Console().width, _WIDEST_PARAGRAPH)
    first, later = f"  {bullet}", " " * (2 + len(bullet))
    say(textwrap.fill(words, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False))


def complain(message: str, subject: str | None = None) -> None:
    say(styled(f"Error in {subject}: " if subject else "Error: ", "bold red"), message, stderr=True)


def styled(words: str, style: str) -> Text:
    return Text(_CONTROLS.sub(" ", words), style)


def verdict_text(verdict: str) -> Text:
    return styled(verdict, f"bold {_COLOURS[verdict]}")


def table(headings: Sequence[str], rows: Iterable[Sequence[str | Text]], *, numbers: Sequence[str] = ()) -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        grid.add_column(heading, justify="right" if heading in numbers else "left")
    for row in rows:
        grid.add_row(*map(_text, row))
    Console(width=_UNLIMITED).print(grid)  # squeezed to fit, a table would cut its figures short


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def command(*words: str | Path) -> str:
    """A `drift` command line, quoted so that it can be pasted into this system's shell."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return join(["drift", *map(short_path, words)])


def short_path(path: str | Path) -> str:
    inside = Path(path).is_absolute() and Path(path).is_relative_to(Path.cwd())
    return str(Path(path).relative_to(Path.cwd()) if inside else path)


@contextmanager
def progress(*, quiet: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("drift_tasks"), _Progress(logging.WARNING if quiet else logging.INFO)
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def without_detail() -> Iterator[None]:
    """Hides the progress messages of each step, for a command that makes many runs."""
    loggers = [logging.getLogger(f"drift_tasks.{name}") for name in ("steps.progress", "sources", "assessment")]
    for logger in loggers:
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger in loggers:
            logger.setLevel(logging.NOTSET)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            say(styled("Warning: ", "yellow"), record.getMessage(), stderr=True)
        else:
            say(styled(record.getMessage(), "dim"), stderr=True)


def _text(part: str | Text) -> Text:
    return part if isinstance(part, Text) else styled(part, "")


class Status(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    BAD_INPUT = 2
    NO_VERDICT = 3


def status_of(outcome: Exception | str) -> Status:
    """The exit status for an exception or a verdict."""
    if isinstance(outcome, Exception):
        return Status.BAD_INPUT if isinstance(outcome, InputError) else Status.FAILURE
    return Status.NO_VERDICT if outcome == "NO_VERDICT" else Status.SUCCESS


def leave(statuses: Iterable[Status]) -> NoReturn:
    """Exits with the most serious of the statuses, which is the lowest above 0."""
    raise typer.Exit(int(min(filter(None, statuses), default=Status.SUCCESS)))


def failed(error: Exception, subject: str | None = None) -> Status:
    """Prints the error and returns its status. It quotes the data only on a terminal, since a pipe may be logged."""
    cause = explain(error)
    complain(error.with_values() if isinstance(error, DriftError) and sys.stderr.isatty() else cause, subject)
    return status_of(error)


def explain(error: Exception) -> str:
    if os.environ.get("DRIFT_TRACEBACK"):
        traceback.print_exception(error)
    return cause_of(error, _DETAILS)
