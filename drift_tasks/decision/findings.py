"""What the rule can say. These are facts; the report puts them into words."""

from enum import StrEnum
from typing import Literal, Self

from drift_tasks.decision.memory import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period

Step = Literal["0", "1", "2a", "2b", "2c", "open_refit", "3"]
MOVE_STEPS = ("1", "2a", "2b")  # those that ask what has moved since the reference
Baseline = Literal["reference", "anchor"]

VERDICT_OF: dict[Step, Verdict] = {
    "0": "NO_VERDICT",
    "1": "REFIT",
    "2a": "REFIT",
    "2b": "REFIT",
    "2c": "REFIT",
    "open_refit": "REFIT",
    "3": "RECALIBRATE",
}


class Kind(StrEnum):
    """Each kind of finding, with the step that it answers, or None if it is only watched.

    A kind cannot be declared without its step, and mypy refuses one that wording/findings.py does not word.
    """

    step: Step | None

    def __new__(cls, key: str, step: Step | None) -> Self:
        kind = str.__new__(cls, key)
        kind._value_, kind.step = key, step
        return kind

    GINI_DROP = "gini_drop", "1"  # size: the mix-adjusted change, below 0
    GINI_TREND = "gini_trend", "1"  # size: the fitted change in Gini over the series; since: about when it began
    BANDS_MOVED = "bands_moved", "2a"  # size: the bands' typical move
    SHAPE_TREND = "shape_trend", "2a"  # size: the fitted change in the bands' tilt or bend; since
    SEGMENT = "segment", "2b"  # size: rebalanced A/E − 1; feature, segment, excess and is_new are set
    GROSS_MISFIT = "gross_misfit", "2c"  # size: the typical mispricing left after rebalancing
    OPEN_REFIT = "open_refit", "open_refit"  # since: the period of a REFIT that has had no new version or override
    LEVEL = "level", "3"  # size: A/E − 1; excess is actual − expected
    LEVEL_TREND = "level_trend", "3"  # size: the fitted relative change in A/E; since
    LOCAL_MISFIT = "local_misfit", None  # size: as for gross misfit
    SEASON = "season", None  # as a level, but the same season had it last year (`since`)
    FEATURE_SHIFT = "feature_shift", None  # size: PSI; feature is None for the prediction itself
    REPORTING_SPEED = "reporting_speed", None  # size: 1 for faster, −1 for slower
    FEW_CLAIMS = "few_claims", None  # size: the share of the amount that the largest few claims carry
    REPEATED_RECALIBRATION = "repeated_recalibration", None  # size: their combined factor − 1; since: the first


class Finding(Frozen):
    kind: Kind
    size: float | None = None
    p: float | None = None  # for a segment, after Bonferroni's correction
    significant: bool = False  # at its share of the escalation level
    material: bool = False
    against: Baseline = "reference"
    feature: str | None = None
    segment: str | None = None
    is_new: bool = False
    excess: float | None = None
    since: Period | None = None

    @property
    def escalates(self) -> bool:
        return self.significant and self.material


class Question(Frozen):
    """One step of the rule. Every step is answered, even after an earlier one has settled the verdict."""

    step: Step
    answer: bool | None  # None where the data allow no test
    findings: list[Finding] = []  # those that make the answer yes
