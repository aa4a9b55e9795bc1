"""A refused login is never tried again, since a few failures lock an account."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager

from drift_tasks.errors import InputError

# How servers that give no code say that they will not let this user in.
REFUSAL = re.compile(
    r"authentication failed|access denied|no password|pg_hba|login failed|incorrect username|no such user"
    r"|not permitted to log in|role .* does not exist|invalid (access )?token|token is invalid",
    re.IGNORECASE,
)


class LoginRefused(InputError):
    """A server would not let this user in."""


_refusals: dict[bytes, LoginRefused] = {}


@contextmanager
def one_attempt(*login: object) -> Iterator[None]:
    """Remembers a refused login, and raises it again for the next model or period without asking the server."""
    key = hashlib.sha256(repr(login).encode()).digest()
    if key in _refusals:
        raise _refusals[key]
    try:
        yield
    except LoginRefused as refusal:
        _refusals[key] = refusal
        raise
