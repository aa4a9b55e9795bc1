"""Exit statuses, and what is said of a failure."""

import os
import sys
import traceback
from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path
from typing import NoReturn

import typer

from drift_tasks.errors import DriftError, InputError


class Status(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    BAD_INPUT = 2
    NO_VERDICT = 3


def status_of(outcome: Exception | str) -> Status:
    """`outcome` is a failure or a verdict."""
    if isinstance(outcome, Exception):
        return Status.BAD_INPUT if isinstance(outcome, InputError) else Status.FAILURE
    return Status.NO_VERDICT if outcome == "NO_VERDICT" else Status.SUCCESS


def leave(statuses: Iterable[Status]) -> NoReturn:
    """The lowest status above 0 is the gravest."""
    raise typer.Exit(int(min(filter(None, statuses), default=Status.SUCCESS)))


def explain_here(error: Exception) -> str:
    """A person at a terminal also sees the value at fault. A pipe may lead to a log, or to cron's mail."""
    cause = explain(error)
    return error.with_values() if isinstance(error, DriftError) and sys.stderr.isatty() else cause


def explain(error: Exception) -> str:
    """Only our own messages are known to hold no secrets or rows, so no other's is repeated."""
    if os.environ.get("DRIFT_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, DriftError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Monitor a shorter period or fewer features, or use a larger machine."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"An unexpected {type(error).__name__} in {Path(place.filename).name}, line {place.lineno}. This is a fault in "
        "drift-tasks. Set DRIFT_TRACEBACK=1 to see the details, which may hold secrets or data."
    )
