"""Where the pattern of claims development comes from."""

from drift_tasks.config.fields import FilePath, Text
from drift_tasks.frozen import Frozen


class Development(Frozen):
    """With neither a pattern nor a triangle, the pattern is estimated from the claims table."""

    pattern: list[float] | FilePath | None = None
    triangle: FilePath | None = None
    by: Text | None = None
