"""What the rule decides on: each statistic's result, for the windows of one run.

The "tested outcome" is the outcome as given or, for a 0/1 outcome that is usually 1, its complement.
"""

from datetime import date
from typing import Literal

from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.autocalibration import Autocalibration
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.gini import AdjustedGini, GiniTest, Ranking
from drift_tasks.stats.large_losses import Concentration
from drift_tasks.stats.level import Correction, Level
from drift_tasks.stats.murphy import Murphy
from drift_tasks.stats.psi import FeatureDrift

Role = Literal["reference", "monitor"]


class GiniResult(GiniTest):
    adjusted: AdjustedGini | None
    reference_ranking: Ranking  # on the tested outcome, as `adjusted` is
    monitor_ranking: Ranking


class AboveCap(Frozen):
    """The amounts above the large-loss cap, which no test sees."""

    amount: float | None  # None, like `share`, where it belongs to only a few policies
    rows: int
    share: float | None  # of the uncapped total


class WindowFacts(Frozen):
    """One window's totals. Figures are None where it has no rows with known outcomes."""

    period: Span | None
    is_own_reference: bool = False  # there is no other window to compare it with
    rows: int
    labelled_rows: int
    by_policy: bool  # rows of one policy count as one
    claims: float  # for a 0/1 model, the rarer outcome's count; for burning cost without counts, policies with a claim
    ae: Level | None  # the A/E on the outcome as given, with expected adjusted for development, season and index
    level: Level | None  # the A/E on the tested outcome
    raw_ae: float | None  # the A/E before allowing for claims not yet reported
    reported_share: float
    reported_se: float  # the relative standard error of `reported_share`
    short_history: bool
    unknown_amounts: bool = False  # the claims are recent, and no history or pattern says how their amounts develop
    look_again: date | None
    speed_change: Literal["faster", "slower"] | None
    largest_tie: float  # the share of exposure at the commonest prediction
    faults: list[LoadFault] = []
    is_one_event: bool = False  # declared events, such as storms, cover nearly all of the window
    excess: AboveCap | None
    concentration: Concentration | None


class GiniEvidence(Frozen):
    gini: GiniResult | None  # None where a window has no outcomes to rank


class MurphyEvidence(Frozen):
    murphy: Murphy | None
    reference_murphy: Murphy | None


class CalibrationEvidence(Frozen):
    facts: dict[Role, WindowFacts]
    complement: bool  # the mix-adjusted Gini, bands, segments, findings and power count a 0/1 outcome's 0s
    excess_share: float | None  # the share taken off uncapped predictions for the amounts above the large-loss cap
    prediction: FeatureDrift
    recalibration: Correction | None  # the factor to apply now; with a REFIT verdict, it holds until the refit
    autocalibration: Autocalibration | None
    segments: dict[str, list[Cell]]


class Evidence(GiniEvidence, MurphyEvidence, CalibrationEvidence):
    """All the statistics of one run. `Result` adds the decision to this class, so no figure is stored twice."""

    features: dict[str, FeatureDrift]  # by falling PSI

    def cell(self, feature: str | None, label: str | None) -> Cell | None:
        return next((cell for cell in self.segments.get(feature or "", ()) if cell.label == label), None)

    @property
    def monitor(self) -> WindowFacts:
        return self.facts["monitor"]

    @property
    def reference(self) -> WindowFacts:
        return self.facts["reference"]
