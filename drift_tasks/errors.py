"""The failures a user can act on. Their messages hold no secrets and no policy-level rows."""


class DriftError(Exception):
    """A failure whose message names the cause and the mend, so it is shown without a traceback."""


class InputError(DriftError, ValueError):
    """Bad data or configuration. Trying again will not help."""


class TransientError(DriftError):
    """A database, mail server or disk that is unavailable now. Trying again may help."""
