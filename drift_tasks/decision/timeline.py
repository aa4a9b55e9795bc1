"""A model version's timeline: its periods' totals, what was decided about them, and the changes that were recorded.

This is all that the decision rule knows of the past. A window is one period, or a span of periods read together.
"""

from datetime import date, timedelta
from math import prod
from typing import Self

import numpy as np

from drift_tasks.decision.advice import Advice
from drift_tasks.decision.effects import EffectTotals
from drift_tasks.decision.review import Review
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.stats.arrays import Flags
from drift_tasks.stats.challenger import Duel
from drift_tasks.stats.gini import Ranking
from drift_tasks.stats.grid import NO_GRID, Grid
from drift_tasks.stats.level import LevelTotals
from drift_tasks.stats.totals import Totals
from drift_tasks.stats.where import Where


class WindowTotals(Frozen):
    """All that the rule keeps of one window."""

    span: Span | None
    claims: float
    levels: list[LevelTotals]  # one for each of its periods, where they can be told apart
    totals: Totals | None = None  # None, like the ranking, with no outcomes at all
    ranking: Ranking | None = None
    effects: list[EffectTotals] = []  # the experience before and since each recorded change
    response: float = 1.0  # the share of a true error that shows in `totals`, whose largest claims are capped
    event_cost: float = 0.0  # actual less expected on the days of the storms and other events that were left out
    struck: list[Where] = []  # the parts of the book that those events struck, where they struck only a part
    event_load: float = 0.0  # the share of the predictions that was removed as the load for those events
    settled: bool = True  # False if the claims are still developing, so a later run reads the window again


class Recorded(Frozen):
    """A recalibration, with the first period that it touches."""

    period: Period | None
    start: date
    factor: float
    trend: float = 0.0  # a yearly rate
    is_pending: bool = False  # it starts after the run, so the totals are not on-levelled for it
    # True if the change applies to all business from `start`. If it applies at renewal, every period is on-levelled.
    at_once: bool = False


class PeriodsRead(Frozen):
    """Where a run got the totals of its earlier periods. The report says so, but the verdict does not depend on it."""

    never_run: list[Period] = []  # read from the warehouse for the first time
    corrected: list[Span] = []  # fully developed, but the warehouse has changed them, so they were read again
    purged: list[Span] = []  # no longer whole in the warehouse, so the totals that an earlier run stored are used
    is_first_run: bool = False  # the history holds no earlier run of this model version


class Timeline(Frozen):
    # The data.
    grid: Grid = NO_GRID
    reference: WindowTotals | None = None  # the version's first reference, even if later runs use a rolling one
    periods: list[WindowTotals] = []  # oldest first, and only those that passed the data checks
    left_out: list[Period] = []  # the periods that failed the data checks
    one_offs: list[Period] = []  # overridden, and left out since their error has gone; see replay.py
    other_levels: list[LevelTotals] = []  # the periods of a rolling reference, from which seasons are learnt
    event_load: float = 0.0  # the share taken off every period's expected as a load for events (events.py)
    duels: list[Duel] = []  # each earlier period's evidence on a challenger, as its own run found it

    complement: bool | None = None  # for a 0/1 outcome, whether the totals count the 0s rather than the 1s
    read: PeriodsRead = PeriodsRead()

    # The settings.
    repeated: bool = True  # the model is reviewed every period. False for the single review that `assess` makes
    seasons_configured: bool = False
    period: Period | None = None  # the period under review
    days_to_change: int = 45  # the days from the period's end until a change could be in the prices
    cover_years: float = 1.0  # the length of a policy term; 0 for a 0/1 outcome, such as a sale or a lapse
    unpriced: frozenset[str] = frozenset()  # the features that a refit may not use

    # What was called for, and what people decided.
    reviews: list[Review] = []  # of the version's earlier periods, oldest first
    last: Review | None = None  # the latest review of any version of the model
    advice: Advice | None = None  # the refits and recalibrations called for, open or closed, as at the last review
    weaker_checks: bool = False  # this run's checks are weaker than those of the run that asked for the open changes
    refit_in_doubt: bool = False  # data behind the open call for a refit have changed since it was made
    has_open_call: bool = False  # the earlier periods' totals call for a refit, and nobody has closed that call
    replayed: dict[str, bool] = {}  # caches whether an earlier period calls for a refit, by a digest of its inputs

    # The recorded changes.
    applied: list[Recorded] = []  # oldest first
    unapplied: list[Recorded] = []  # the recorded changes that never reached the predictions

    def on(self, grid: Grid) -> Self:
        """This timeline, with its totals moved to a grid that has gained bins."""
        if grid.starts == self.grid.starts:
            return self

        def moved(window: WindowTotals) -> WindowTotals:
            return window.model_copy(update={"totals": window.totals and window.totals.regridded(self.grid, grid)})

        reference = self.reference and moved(self.reference)
        return self.model_copy(update={"grid": grid, "reference": reference, "periods": [*map(moved, self.periods)]})

    @property
    def used_bins(self) -> Flags:
        """The bins of the grid that hold any business so far."""
        totals = [window.totals for window in (self.reference, *self.periods) if window and window.totals]
        return sum((each.expected.sum(axis=0) for each in totals), np.zeros(self.grid.starts[-1])) > 0

    @property
    def effect_totals(self) -> list[EffectTotals]:
        return [totals for window in self.periods for totals in window.effects]

    def up_to(self, period: Period) -> Self:
        """The timeline cut back to the totals up to the end of `period`, and the reviews before it."""
        periods = [window for window in self.periods if window.span and window.span.end <= period.end]
        reviews = [review for review in self.reviews if review.period and review.period.end <= period.start]
        return self.model_copy(update={"periods": periods, "reviews": reviews, "period": period})

    @property
    def after_reference(self) -> list[WindowTotals]:
        """The periods with outcomes, but for any that is itself part of the reference."""
        first = self.reference and self.reference.span
        measured = [window for window in self.periods if window.totals]
        return [window for window in measured if not (first and window.span and window.span.overlaps(first))]

    @property
    def overrides(self) -> dict[Period, Review]:
        """The overridden reviews, each keyed by the period of this timeline that holds its last day.

        So a quarter's override still counts after a switch to monthly reviews, whether months or quarters are kept.
        """
        pooled = [window.span.last for window in self.periods if window.span]

        def key(period: Period) -> Period:
            day = period.end - timedelta(days=1)
            otherwise = Period.containing(day, (pooled or [period])[-1].months)
            return next((each for each in pooled if each.start <= day < each.end), otherwise)

        return {key(review.period): review for review in self.reviews if review.period and review.is_overridden}

    @property
    def accepted(self) -> Period | None:
        """The latest period whose REFIT was overridden."""
        return self._latest_accepted("REFIT")

    @property
    def accepted_level(self) -> Period | None:
        """The latest period whose RECALIBRATE was overridden to OK."""
        return self._latest_accepted("RECALIBRATE")

    def _latest_accepted(self, verdict: Verdict) -> Period | None:
        overrides = self.overrides.items()
        accepted = {period for period, each in overrides if each.verdict == verdict and each.accepts_the_error}
        return max(accepted - set(self.one_offs), default=None)

    @property
    def recalibrated(self) -> Period | None:
        return self.applied[-1].period if self.applied else None

    @property
    def pending_factor(self) -> float:
        """The product of the factors that are recorded for a day that has not yet come."""
        return prod(change.factor for change in self.applied if change.is_pending)
