"""Stops a process from trying a refused login again, since a few failures can lock an account."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager

from drift_tasks.errors import InputError

# The phrases with which a server refuses a login, for servers that give no error code.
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
