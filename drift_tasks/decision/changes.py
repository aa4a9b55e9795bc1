"""What a team is asked to apply to its prices."""

from drift_tasks.frozen import Frozen
from drift_tasks.stats.where import Where


class Change(Frozen):
    """A factor to apply on top of all recorded rate changes. For a 0/1 outcome it multiplies the odds."""

    factor: float
    low: float | None = None  # its 95% interval, which a factor that a person chose does not have
    high: float | None = None
    trend: float | None = None  # a yearly rate: a term written y years later carries factor × (1 + trend)^y
    trend_low: float | None = None
    trend_high: float | None = None
    where: Where | None = None  # None for the whole book
