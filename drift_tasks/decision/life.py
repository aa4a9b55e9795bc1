"""What the rule decides on: the totals of a model version's periods, and what people have done about them."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Self

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.stats.gini import Ranking
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.pooled_level import LevelTotals
from drift_tasks.stats.totals import Totals


class WindowTotals(Frozen):
    """All that the rule keeps of one window."""

    span: Span | None
    claims: float
    levels: list[LevelTotals]  # one for each of its periods, where they can be told apart
    totals: Totals | None = None  # None, like the ranking, with no outcomes at all
    ranking: Ranking | None = None
    response: float = 1.0  # the share of a true error that shows in `totals`, whose largest claims are capped
    settled: bool = True  # otherwise a later run reads the window again


class Life(Frozen):
    """A version's evidence so far. With one look, as from `assess`, it has one period."""

    grid: Grid
    reference: WindowTotals | None  # the version's first, also where later runs have a rolling one
    periods: list[WindowTotals]  # oldest first, and only those whose data were fit to count
    left_out: list[Period] = []  # on record, but unfit or no longer in the warehouse
    complement: bool | None = None  # for a 0/1 outcome, whether the totals count its other side
    settings: str = ""  # a digest of all that the totals depend on
    factors: list[tuple[date, float]] = []  # the recalibrations that were on record then
    read_at: datetime | None = None
    as_at: date | None = None

    def on(self, grid: Grid) -> Self:
        """The same on a grid that has grown."""
        if grid.starts == self.grid.starts:
            return self

        def moved(window: WindowTotals) -> WindowTotals:
            return window.model_copy(update={"totals": window.totals and window.totals.regridded(self.grid, grid)})

        reference = self.reference and moved(self.reference)
        return self.model_copy(update={"grid": grid, "reference": reference, "periods": [*map(moved, self.periods)]})

    @property
    def after_reference(self) -> list[WindowTotals]:
        """The periods with outcomes, but for any that is itself part of the reference."""
        first = self.reference and self.reference.span
        measured = [window for window in self.periods if window.totals]
        return [window for window in measured if not (first and window.span and window.span.overlaps(first))]


@dataclass(frozen=True)
class Recorded:
    """A recalibration, with the first period that it touches."""

    period: Period | None
    factor: float
    at_once: bool = False  # it is in the expected outcomes from that period on. One at renewal restates them all.


@dataclass(frozen=True)
class Past:
    """What the rule knows beyond the totals. The defaults are those of one look."""

    repeated: bool = False  # the model is looked at again every period
    open_calls: frozenset[str] = frozenset()  # the verdicts whose action is still open
    accepted: Period | None = None  # the latest period whose REFIT was overridden
    accepted_level: Period | None = None  # the same for a RECALIBRATE
    applied: list[Recorded] = field(default_factory=list)  # oldest first
    unapplied: list[Recorded] = field(default_factory=list)  # those that never reached the predictions
    pending_factor: float = 1.0  # recorded for a day that has not come
    other_levels: list[LevelTotals] = field(default_factory=list)  # of a rolling reference, to learn seasons from
    seasons_configured: bool = False
    unpriced: frozenset[str] = frozenset()  # the features that a refit may not use

    @property
    def recalibrated(self) -> Period | None:
        return self.applied[-1].period if self.applied else None
