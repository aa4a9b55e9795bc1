"""Which run a result belongs to."""

from datetime import date

from drift_tasks.config.spec import Mode
from drift_tasks.frozen import Frozen


class RunInfo(Frozen):
    """Holds no run id or clock time, so that the same inputs give the same result."""

    model: str = "model"
    mode: Mode = "routine"
    as_at: date | None = None
    rolling_reference: bool = False
    synthetic: bool = False
    complement: bool | None = None  # which side of a 0/1 outcome the earlier periods were tested on, if there are any
