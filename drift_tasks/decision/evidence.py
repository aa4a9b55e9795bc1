"""What the rule decides on: each statistic's result, for the windows of one run.

Where a Bernoulli model's outcome is the commoner one, the tests work on its complement (`complement` says so).
"""

from datetime import date
from typing import Literal

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.autocalibration import Autocalibration, Shape
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.gini import AdjustedGini, GiniTest, Ranking
from drift_tasks.stats.large_losses import Concentration
from drift_tasks.stats.level import Correction, Level
from drift_tasks.stats.murphy import Murphy
from drift_tasks.stats.psi import FeatureDrift
from drift_tasks.stats.segments import Cause

Role = Literal["reference", "monitor", "anchor"]


class GiniResult(GiniTest):
    adjusted: AdjustedGini | None
    adjusted_to_anchor: AdjustedGini | None = None
    reference_ranking: Ranking  # on the tested outcome, as `adjusted` is
    monitor_ranking: Ranking


class Comparison(Frozen):
    """The monitor window's bands and segments beside those of the reference, or of the anchor."""

    autocalibration: Autocalibration
    segments: dict[str, list[Cell]]
    causes: list[Cause]


class Excess(Frozen):
    """The amounts above the large-loss cap, which no test sees."""

    amount: float | None  # None, like `share`, where it belongs to only a few policies
    rows: int
    share: float | None  # of the uncapped total


class WindowFacts(Frozen):
    """One window's totals. Figures are None where it has no labelled rows."""

    period: Span | None
    rows: int
    labelled_rows: int
    by_policy: bool  # rows of one policy count as one unit
    claims: float  # claims, or outcomes of the rarer kind; for burning cost without counts, policies with a claim
    ae: Level | None  # on the outcome as given, with the expected side developed, seasonal and indexed
    level: Level | None  # the same on the tested outcome
    raw_ae: float | None  # before development
    reported_share: float
    reported_se: float  # relative
    short_history: bool
    look_again: date | None
    speed_change: Literal["faster", "slower"] | None
    largest_tie: float  # the share of exposure at the commonest prediction
    shape: Shape | None
    excess: Excess | None
    concentration: Concentration | None


class GiniEvidence(Frozen):
    gini: GiniResult | None  # None where a window has no outcomes to rank


class MurphyEvidence(Frozen):
    murphy: Murphy | None
    reference_murphy: Murphy | None


class CalibrationEvidence(Frozen):
    facts: dict[Role, WindowFacts]
    complement: bool  # `adjusted`, bands, segments, findings and power are about the other, rarer, 0/1 outcome
    excess_share: float | None  # taken off uncapped predictions
    prediction: FeatureDrift
    recalibration: Correction | None  # what would balance the book; recommended only with RECALIBRATE
    autocalibration: Autocalibration | None
    segments: dict[str, list[Cell]]
    causes: list[Cause] = []
    to_anchor: Comparison | None


class Evidence(GiniEvidence, MurphyEvidence, CalibrationEvidence):
    """Each statistic's part, side by side. A Result is this and the decision, so no figure is stored twice."""

    features: dict[str, FeatureDrift]  # by falling PSI

    @property
    def to_reference(self) -> Comparison | None:
        bands = self.autocalibration
        return Comparison(autocalibration=bands, segments=self.segments, causes=self.causes) if bands else None

    @property
    def monitor(self) -> WindowFacts:
        return self.facts["monitor"]

    @property
    def reference(self) -> WindowFacts:
        return self.facts["reference"]
