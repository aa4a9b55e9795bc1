"""The failures a user can act on. As text, they hold no secrets and no value from a row of data."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Setting:
    """Names a setting in a message. It prints as its key, unless a command renames it (see `naming_settings`)."""

    key: str


@dataclass(frozen=True)
class Private:
    """Words that quote the data. They are hidden by default, so the message must read well without them."""

    words: str = field(repr=False)


Part = str | Setting | Private


class Caution(str):
    """A line of `drift check`'s output that warns of something, but does not fail the check."""


class DriftError(Exception):
    """A failure whose message names the cause and the fix, so it is shown without a traceback.

    >>> error = DriftError("An amount is negative", Private(" (-250)"), ". Check ", Setting("columns.actual"), ".")
    >>> print(error)
    An amount is negative. Check columns.actual.
    >>> print(error.with_values())
    An amount is negative (-250). Check columns.actual.
    """

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    def __str__(self) -> str:
        public = (part for part in self.args if not isinstance(part, Private))
        return "".join(part.key if isinstance(part, Setting) else part for part in public)

    def with_values(self) -> str:
        """The message with its `Private` words. It quotes the data, so it must not be mailed, logged or stored."""
        return str(DriftError(*map(_disclosed, self.args)))


class InputError(DriftError, ValueError):
    """Bad data or configuration. Trying again will not help."""


class TransientError(DriftError):
    """A database, mail server or disk that is unavailable now. Trying again may help."""


def cause_of(error: Exception, details: str = "") -> str:
    """The error in words that may be mailed or stored. `details` says where to learn more of an unexpected one.

    Another library's message is not repeated, since it might hold secrets or rows of data.
    """
    if isinstance(error, DriftError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Monitor a shorter period or fewer features, or use a larger machine."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = f"{Path(frame.filename).name}, line {frame.lineno}"
    return f"An unexpected {type(error).__name__} in {place}. {details}".strip()


@contextmanager
def showing_values() -> Iterator[None]:
    """Lets errors quote the data. Use it only where the caller supplied the data and alone sees the failure."""
    try:
        yield
    except DriftError as error:
        error.args = tuple(map(_disclosed, error.args))
        raise


@contextmanager
def naming_settings(name_of: Callable[[str], str]) -> Iterator[None]:
    """Renames the settings in errors, as when a command's user knows `columns.actual` as `--actual`."""
    try:
        yield
    except DriftError as error:
        error.args = tuple(Setting(name_of(part.key)) if isinstance(part, Setting) else part for part in error.args)
        raise


def _disclosed(part: Part) -> Part:
    return part.words if isinstance(part, Private) else part
