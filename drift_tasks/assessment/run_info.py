"""Which run a result belongs to."""

from datetime import date

from drift_tasks.config.spec import Mode
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period


class TooYoung(Frozen):
    """A run's own period, when its claims are too undeveloped to judge and an earlier period is judged instead."""

    period: Period
    reported_share: float


class RunInfo(Frozen):
    """Describes a run. It holds no run id or clock time, so that the same inputs give the same result."""

    model: str = "model"
    mode: Mode = "routine"
    as_at: date | None = None
    rolling_reference: bool = False
    synthetic: bool = False
    too_young: TooYoung | None = None
    # Whether earlier periods tested a 0/1 outcome's 0s instead of its 1s; None if there are no earlier periods.
    complement: bool | None = None
