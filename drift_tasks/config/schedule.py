"""When and how Airflow runs a model."""

from pydantic import Field

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Frequency


class Schedule(Frozen):
    frequency: Frequency = "quarterly"
    lag_days: int = Field(30, ge=0)
