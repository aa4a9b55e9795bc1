"""The kinds of finding, the step of the decision rule that each answers, and how duplicates are dropped.

A move is a change since the reference period. Bands group risks by prediction. Rebalancing scales the book's A/E to 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self, TypeVar

from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span

Step = Literal["0", "1", "2a", "2b", "2c", "open_refit", "3"]
MOVE_STEPS = ("1", "2a", "2b")  # the steps that ask what has moved since the reference
STEPS: tuple[Step, ...] = ("0", "1", "2a", "2b", "2c", "3")  # "open_refit" is only in results of format 1

VERDICT_OF: dict[Step, Verdict] = {
    "0": "NO_VERDICT",
    "1": "REFIT",
    "2a": "REFIT",
    "2b": "REFIT",
    "2c": "REFIT",
    "open_refit": "REFIT",
    "3": "RECALIBRATE",
}
SLIDE_PERIODS = 3  # a move that has lasted this many periods can be reported as a trend


class Kind(StrEnum):
    """Each kind of finding, with the step that it answers, or None if it is reported but decides no verdict.

    A kind cannot be declared without its step, and mypy refuses one that wording/findings.py does not word.
    So a new kind needs edits to this file, to its step's file (see rule.py), and to wording/findings.py.
    """

    step: Step | None

    def __new__(cls, key: str, step: Step | None) -> Self:
        kind = str.__new__(cls, key)
        kind._value_, kind.step = key, step
        return kind

    GINI_DROP = "gini_drop", "1"  # size: the mix-adjusted change in the Gini, which is negative
    BANDS_MOVED = "bands_moved", "2a"  # size: the typical move in the bands' A/E
    SEGMENT = "segment", "2b"  # size: rebalanced A/E − 1
    SLOPE = "slope", "2b"  # size: the move in A/E for one standard deviation along the feature's line or bend
    POCKET = "pocket", "2b"  # size: as for a segment; a pocket is a range or category of each of two features
    INTERACTION = "interaction", "2b"  # size: the typical move in A/E
    SPREAD = "spread", "2b"  # size: the typical move in A/E, over all the features
    REFIT_PAYS = "refit_pays", "2c"  # size: the typical mispricing that a refit of the main effects would remove
    GROSS_MISFIT = "gross_misfit", "2c"  # size: the typical mispricing across the bands, after rebalancing
    LEVEL = "level", "3"  # size: on-levelled A/E − 1, allowing for seasons; excess is actual − expected
    NOT_APPLIED = "not_applied", None  # size: a recorded factor − 1, which never reached the predictions
    LOCAL_MISFIT = "local_misfit", None  # size: as for gross misfit
    SEASON = "season", None  # size: as for LEVEL; earlier years had the same error in the same season
    FEATURE_SHIFT = "feature_shift", None  # size: PSI; feature is None for the prediction itself
    REPORTING_SPEED = "reporting_speed", None  # size: 1 for faster, −1 for slower
    FEW_CLAIMS = "few_claims", None  # size: the share of the amount that the largest few claims carry
    # size: the product of successive factors in one direction − 1; since: the period of the first
    REPEATED_RECALIBRATION = "repeated_recalibration", None

    # Only in stored results of the old format 1, which had separate tests for trends and for an outstanding REFIT.
    GINI_TREND = "gini_trend", "1"  # size: the fitted change over the series
    SHAPE_TREND = "shape_trend", "2a"
    LEVEL_TREND = "level_trend", "3"
    OPEN_REFIT = "open_refit", "open_refit"


# Each kind's share of the chance of a false REFIT. Segments get most, since they are the commonest drift and the
# hardest to see in a small book.
REFIT_SHARES = {
    Kind.GINI_DROP: 0.15,
    Kind.BANDS_MOVED: 0.15,
    Kind.SEGMENT: 0.25,
    Kind.SLOPE: 0.1,
    Kind.POCKET: 0.1,
    Kind.INTERACTION: 0.1,
    Kind.SPREAD: 0.1,
    Kind.GROSS_MISFIT: 0.05,
}
ECHOES = (Kind.SLOPE, Kind.POCKET, Kind.INTERACTION, Kind.SPREAD)  # nearly any real drift also shows faintly in these


class Point(Frozen):
    """A cell's A/E after rebalancing, for a picture of a finding."""

    label: str
    series: str | None  # a range or category of a second feature, or for SPREAD the cell's own feature
    before: float | None
    ratio: float
    low: float  # its 95% interval
    high: float


class Finding(Frozen):
    kind: Kind
    size: float | None = None
    low: float | None = None  # the 95% interval of `size`, where it has one
    high: float | None = None
    change: float | None = None  # the part of the error that the model did not already have in the reference
    p: float | None = None  # after Bonferroni's correction for the tests of its kind at this review
    significant: bool = False  # at its kind's share of the allowed chance of a false alarm
    material: bool = False
    excess: float | None = None  # actual less expected over its periods, for the level, a segment or a pocket

    feature: str | None = None
    segment: str | None = None
    other_feature: str | None = None
    other_segment: str | None = None
    form: str | None = None  # "line" or "bend", for a slope or the bands
    is_new: bool = False  # the segment had almost no business in the earlier periods
    share: float | None = None  # a segment's or pocket's share of the expected outcome

    since: Period | None = None  # the period in which it most likely began; None in a single review
    periods: int = 1  # the number of periods pooled, from `since` on
    against: Span | None = None  # the earlier periods that it was compared with
    is_sudden: bool = False  # a very large move of the level that rests on one period, and so may not last
    is_accepted: bool = False  # an error of the level that the committee has let stand, and that has not grown much

    @property
    def subject(self) -> tuple[Kind, str | None, str | None]:
        """What the finding is about, so that duplicates can be dropped. All pockets share one, as do interactions."""
        if self.kind in (Kind.POCKET, Kind.INTERACTION):
            return self.kind, None, None
        return self.kind, self.feature, self.segment

    @property
    def escalates(self) -> bool:
        return self.significant and self.material


class Question(Frozen):
    """One step of the rule. Every step is answered, even after an earlier one has settled the verdict."""

    step: Step
    answer: bool | None  # None where the data allow no test
    findings: list[Finding] = []  # the findings that make the answer yes


@dataclass(frozen=True)
class Tested:
    finding: Finding
    z: float
    p: float  # the p-value before any correction for multiple tests
    bar: float  # the significance level, which `p` must be under
    is_slide: bool  # the move has lasted at least SLIDE_PERIODS periods, and may be reported as a trend

    @property
    def strength(self) -> tuple[bool, bool, float, float]:
        """A sort key. Significant and material tests rank highest, then material ones, then by the smallest p / bar."""
        return self.finding.escalates, self.finding.material, -self.p / self.bar, abs(self.z)


Test = TypeVar("Test", bound=Tested)


def strongest(tests: Iterable[Test]) -> list[Test]:
    """The strongest test of each subject, in falling order of strength."""
    best: dict[object, Test] = {}
    for test in sorted(tests, key=lambda test: test.strength, reverse=True):
        best.setdefault(test.finding.subject, test)
    return list(best.values())
