"""A window is the checked rows of one or more periods. Every source produces one, and every statistic reads one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal, Self

from drift_tasks.config.spec import KnownGap
from drift_tasks.decision.events import Events
from drift_tasks.decision.load_faults import GROUP_OF, LoadFault
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import DayRanges
from drift_tasks.development.facts import Maturity
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers
from drift_tasks.stats.where import Where


class Tally(Frozen):
    """One line of the reconciliation: what came in, what was used, or what was left out and why."""

    label: str
    rows: int
    exposure: float | None = None
    actual: float | None = None
    few_policies: bool = False  # so few that a result does not show their totals
    few_claimants: bool = False  # so few policies have claims that `actual` is hidden, if it is an amount
    withheld: bool = False  # a total is None so that those of a few policies cannot be worked out


class Reconciliation(Frozen):
    """`received` = `used` + all of `left_out`. What is `noted` was fixed or kept, and is part of `used`."""

    table: str
    received: Tally
    used: Tally
    left_out: list[Tally] = []
    noted: list[Tally] = []


# How a recalibration's factor entered the stored predictions: as each term renewed, for all rows at once, or never.
# "not_yet" is for one that starts after the run.
Reach = Literal["at_renewal", "at_once", "never", "not_yet"]


class RecordedFactor(Frozen):
    factor: float
    trend: float | None = None
    start: date
    written_from: date | None = None  # None if it was recorded for the whole book
    reach: Reach
    earned: float  # the share of the window's exposure whose stored predictions include it
    assumed: bool = False  # `earned` comes from the parallelogram method, since there are no written dates
    where: Where | None = None  # the part of the book that it loads; `earned` is then a share of that part
    has_rows: bool = True  # some rows of the window lie in that part
    multiple: float | None = None  # the on-levelling factor, with trend; None if not applied to this window

    @property
    def is_in_force(self) -> bool:
        return self.reach in ("at_renewal", "at_once")


class WindowInfo(Frozen):
    label: str  # the period, or the name of the file or frame
    period: Span | None = None
    reconciliation: list[Reconciliation]
    maturity: Maturity
    known_to: date | None = None  # where the claims or their amounts stop before the as-at date
    notes: list[str] = []  # whole sentences for the report
    faults: list[LoadFault] = []  # signs of missing or repeated data; with any, the model cannot be judged
    known_gaps: list[LoadFault] = []  # what would be faults, had the owner not declared them real
    events: Events | None = None  # storms and the like; None if none was left out and no load for them removed
    version: str | None = None  # with a version column, the one whose rows these are
    versions: dict[str, float] = {}  # and each version's share of the exposure, the largest first
    is_own_reference: bool = False  # there is no other window, so nothing can be compared
    stands_in_for: str | None = None  # the reference that was asked for, which held too little of the version
    recalibrations: list[RecordedFactor] = []  # oldest first
    factor_in_force: float = 1.0  # what on-levelling has multiplied the base predictions by

    @property
    def unapplied(self) -> list[date]:
        """The starts of the factors that were recorded, but never reached the predictions."""
        return [change.start for change in self.recalibrations if change.reach == "never"]

    def with_faults(self, faults: list[LoadFault], known: list[KnownGap]) -> Self:
        """Adds faults of the load, setting apart those that the owner has declared to be real."""
        standing, accepted = list(self.faults), list(self.known_gaps)
        for fault in faults:
            if reason := next((gap.reason for gap in known if self._is_covered(fault, gap)), None):
                accepted.append(fault.model_copy(update={"reason": reason}))
            else:
                standing.append(fault)
        return self.model_copy(update={"faults": standing, "known_gaps": accepted})

    def _is_covered(self, fault: LoadFault, gap: KnownGap) -> bool:
        """The gap's period must hold the whole window, or the whole of the fault."""
        if gap.kind != GROUP_OF[fault.kind]:
            return False
        if self.period and gap.period.start <= self.period.start and self.period.end <= gap.period.end:
            return True
        return bool(fault.first and fault.last and gap.period.start <= fault.first and fault.last < gap.period.end)


@dataclass(frozen=True)
class Outcomes:
    """One value a row. In a window, exposure and predictions are finite and positive."""

    actual: Floats  # a total, uncapped; NaN where the row's outcome is not known
    exposure: Floats
    predicted: Floats  # a rate per unit of exposure
    policy: Integers | None = None  # numbers the policies from 0; None if each row is its own
    claim_count: Floats | None = None  # burning cost only, where known
    above_cap: Floats | None = None  # the part of `actual` above the large-loss cap
    reported_share: Floats | None = None  # the share of the row's expected outcome that is reported by now
    season: Floats | None = None  # the configured seasonal factor over the row's months
    index: Floats | None = None  # the assumed inflation factor over the row's months
    ordinary_share: Floats | None = None  # the share of the prediction that is not for events, such as storms
    challenger: Floats | None = None  # a second model's prediction, in the units of `predicted`
    # If `predicted` has been on-levelled, `base` is the rate without whole-book changes, and `charged` the rate used
    # at the time: the stored prediction, or a rating table's score times the recorded changes that then applied.
    base: Floats | None = None
    charged: Floats | None = None
    written: Integers | None = None  # the day on which the row's term started, where a recorded change needs it
    premium: Floats | None = None  # earned by the row
    fold: Integers | None = None  # the cross-validation fold; the same for a policy in every window
    part: Integers | None = None  # which of the window's periods the row is in; None for one period, or if not known

    @property
    def capped_actual(self) -> Floats:
        return self.actual if self.above_cap is None else self.actual - self.above_cap

    def only(self, rows: Flags | Integers | slice) -> Self:
        return replace(self, **{name: column[rows] for name, column in vars(self).items() if column is not None})


def _days_in(rows: Integers, spans: DayRanges) -> Floats:
    return (spans.end - spans.start).astype(float)


@dataclass(frozen=True)
class Accidents:
    """The days that each row of a window covers, and its claims. A row's claims add up to its outcomes."""

    spans: DayRanges
    claims: DatedClaims
    # Given rows and a range of days for each, returns weights in proportion to their expected outcomes on those days.
    weight: Callable[[Integers, DayRanges], Floats] = _days_in


@dataclass(frozen=True)
class Window:
    """Columns are fetched on demand, and from any thread, so that a task reads only what it needs."""

    info: WindowInfo
    exposure: Callable[[], Floats]
    outcomes: Callable[[], Outcomes]
    feature: Callable[[str], FeatureValues]  # numeric features are NaN where missing
    # The columns below are not stored, so a window that is read back from storage gives None for them.
    version: Callable[[], Categories | None] = lambda: None
    written: Callable[[], Integers | None] = lambda: None  # the day on which each row's term started
    day: Callable[[], Integers | None] = lambda: None  # each scored row's date, or each claim's
    accidents: Callable[[], Accidents | None] = lambda: None  # only where rows are pieces of policy terms

    def with_info(self, **facts: object) -> Self:
        return replace(self, info=self.info.model_copy(update=facts))


@dataclass(frozen=True)
class Windows:
    reference: Window
    monitor: Window
