"""How a team makes the pack its own."""

from drift_tasks.config.fields import FilePath, Text
from drift_tasks.frozen import Frozen


class Branding(Frozen):
    team: Text | None = None
    logo: FilePath | None = None
    template: FilePath | None = None
