"""A reserving team's triangle as it was read, which the report shows so that they can check the reading."""

from datetime import date

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats


class Triangle(Frozen):
    file: str
    period_months: int
    periods: list[str]  # of accident, oldest first
    ages_months: list[int]  # from the start of the accident period
    cumulative: list[list[float | None]]  # a row for each period; None where it is not known
    valued: date | None  # the last diagonal, unless fiscal labels leave it open
    notes: list[str] = []  # sentences on what was left out

    @property
    def values(self) -> Floats:
        """NaN where not known."""
        return np.array(self.cumulative, np.float64)
