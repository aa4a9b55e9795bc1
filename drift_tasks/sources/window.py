"""A checked window: the one shape that every source produces and every statistic reads."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.arrays import FeatureValues, Floats, Integers


class Tally(Frozen):
    """One line of the reconciliation: what came in, what was used, or what was left out and why."""

    label: str
    rows: int
    exposure: float | None = None
    actual: float | None = None


class Reconciliation(Frozen):
    """`received` = `used` + all of `left_out`. What is `noted` was mended or kept, and is part of `used`."""

    table: str
    received: Tally
    used: Tally
    left_out: list[Tally] = []
    noted: list[Tally] = []


class PatternPoint(Frozen):
    age_months: float
    share: float
    se: float | None = None


class Maturity(Frozen):
    """How far a window's claims have developed."""

    basis: Literal["declared_mature", "assumed_mature", "estimated", "pattern", "triangle"]
    reported_share: float = 1.0  # of the window's expected outcome
    relative_se: float = 0.0  # of that share
    patterns: dict[str, list[PatternPoint]] = {}  # by claim type or segment
    short_history: bool = False  # too short to see the tail
    look_again: date | None = None  # when the share reaches the threshold, or the history is long enough
    speed_change: Literal["faster", "slower"] | None = None


class WindowInfo(Frozen):
    label: str  # the period, or the name of the file or frame
    period: Span | None = None
    reconciliation: list[Reconciliation]
    maturity: Maturity
    notes: list[str] = []  # whole sentences for the report


@dataclass(frozen=True)
class Outcomes:
    """One value a row. Exposure and predictions are finite and positive."""

    actual: Floats  # a total, uncapped; NaN where the row is unlabelled
    exposure: Floats
    predicted: Floats  # a rate per unit of exposure
    unit: Integers | None = None  # numbers the policies from 0; None if each row is its own
    claim_count: Floats | None = None  # burning cost only, where known
    excess: Floats | None = None  # the part of `actual` above the large-loss cap
    reported_share: Floats | None = None  # of the row's expected outcome
    season: Floats | None = None  # the configured seasonal factor over the row's months
    index: Floats | None = None  # the assumed inflation factor over the row's months
    challenger: Floats | None = None  # a second model's prediction, in the units of `predicted`
    premium: Floats | None = None  # earned by the row
    fold: Integers | None = None  # from 0 to FOLDS − 1; the same for a policy in every window


@dataclass(frozen=True)
class Window:
    """Columns are fetched on demand, and from any thread, so that a task reads only what it needs."""

    info: WindowInfo
    exposure: Callable[[], Floats]
    outcomes: Callable[[], Outcomes]
    feature: Callable[[str], FeatureValues]  # numeric features are NaN where missing


@dataclass(frozen=True)
class Windows:
    reference: Window
    monitor: Window
    anchor: Window | None = None  # the version's first accepted window, beside a rolling reference
