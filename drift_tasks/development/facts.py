"""What a result records of a window's development."""

from datetime import date
from typing import Literal

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats

# Below this age, amounts cannot be taken as final in any class of business. Damage is settled within two years,
# but liability is not, so the report says that an older window's amounts are only assumed to be final.
YOUNG_MONTHS = 24
_SETTLED = 0.005  # a share within this of its final value is settled; it is a tenth of a material error

# The amounts are developed from their own history or by a given pattern, or count as final, or are too young to say.
AmountBasis = Literal["followed", "given", "declared_settled", "assumed_settled", "unknown"]


class TriangleAsRead(Frozen):
    """A reserving team's triangle, which the report shows so that they can check the reading."""

    file: str
    period_months: int
    periods: list[str]  # of accident, oldest first
    ages_months: list[int]  # from the start of the accident period
    cumulative: list[list[float | None]]  # a row for each period; None where it is not known
    valued: date | None  # the date of the last diagonal; None if labels such as FY2024 do not fix the dates
    notes: list[str] = []  # sentences on what was left out

    @property
    def values(self) -> Floats:
        """The cumulative values as an array, with NaN where they are not known."""
        return np.array(self.cumulative, np.float64)


class PatternPoint(Frozen):
    age_months: float
    share: float
    se: float | None = None


class Maturity(Frozen):
    """How far a window's claims have developed by the as-at date."""

    basis: Literal["declared_mature", "assumed_mature", "estimated", "pattern", "triangle"]
    amounts: AmountBasis | None = None  # for a model of amounts
    reported_share: float = 1.0  # of the window's ultimate outcome, or cost; above 1 where reserves are released
    relative_se: float = 0.0  # the relative standard error of `reported_share`
    still_to_move: float = 0.0  # the largest future change in `reported_share`, up or down
    uncapped_share: float | None = None  # the share without the large-loss cap, where the part above it is estimated
    patterns: dict[str, list[PatternPoint]] = {}  # by claim type or segment
    triangles: dict[str, TriangleAsRead] = {}  # the user's triangles; kept with the monitored window only
    short_history: bool = False  # the claims history is too short to show the tail of development
    look_again: date | None = None  # when enough will be reported, and the history long enough, to judge the window
    speed_change: Literal["faster", "slower"] | None = None

    @property
    def is_settled(self) -> bool:
        """Whether the window's claims are final, so that a later as-at date would give the same figures."""
        if self.short_history or self.amounts == "unknown":
            return False
        return max(abs(1 - self.reported_share), self.still_to_move) <= _SETTLED
