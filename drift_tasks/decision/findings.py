"""What the rule can say. These are facts; the report puts them into words."""

from datetime import date
from typing import Literal

from drift_tasks.decision.evidence import Role
from drift_tasks.frozen import Frozen

Step = Literal["0", "1", "2a", "2b", "2c", "open_refit", "3"]
MOVE_STEPS = ("1", "2a", "2b")  # those that ask what has moved since the reference
Baseline = Literal["reference", "anchor"]

FindingKind = Literal[
    "gini_drop",  # size: the mix-adjusted change, below 0
    "bands_moved",  # size: the bands' typical move
    "segment",  # size: rebalanced A/E − 1; feature, segment, excess and is_new are set
    "local_misfit",  # size: the typical mispricing left after rebalancing
    "gross_misfit",  # size: the same
    "level",  # size: A/E − 1; excess is actual − expected
    "season",  # as level, but the same season had it last year (`since`), and the last twelve months balance
    "gini_trend",  # size: the fitted change in Gini over the series; since: about when it began
    "shape_trend",  # size: the fitted change in the bands' tilt or bend; since
    "level_trend",  # size: the fitted relative change in A/E; since
    "open_refit",  # since: the period of a REFIT that has had no new version or override
    "feature_shift",  # size: PSI; feature is None for the prediction itself
    "reporting_speed",  # size: 1 for faster, −1 for slower
    "few_claims",  # size: the share of the amount that the largest few claims carry
    "repeated_recalibration",  # size: their combined factor − 1; since: the first of the streak
]


class Finding(Frozen):
    kind: FindingKind
    size: float | None = None
    p: float | None = None  # for a segment, after Bonferroni's correction
    significant: bool = False  # at its share of the escalation level
    material: bool = False
    against: Baseline = "reference"
    feature: str | None = None
    segment: str | None = None
    is_new: bool = False
    excess: float | None = None
    since: str | None = None

    @property
    def escalates(self) -> bool:
        return self.significant and self.material


class Blocker(Frozen):
    """Why there is no verdict. `value` and `limit` are claims, a reported share, its error or an A/E.

    For flat predictions they are the monitor's and the reference's share of exposure at one prediction.
    """

    cause: Literal[
        "not_after_reference",
        "unlabelled",
        "immature",
        "short_history",
        "uncertain_pattern",
        "flat_predictions",
        "thin",
        "implausible",
    ]
    window: Role
    value: float | None = None
    limit: float | None = None
    look_again: date | None = None
    possible_disaster: bool = False  # far above expected after a plausible reference: escalated like a REFIT


class Question(Frozen):
    """One step of the rule. Every step is answered, even after an earlier one has settled the verdict."""

    step: Step
    answer: bool | None  # None where the data allow no test
    findings: list[Finding] = []  # those that make the answer yes
