"""The storms and other events that were left out of a window, and the load for them that later periods reveal."""

from datetime import date
from math import exp

from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.frozen import Frozen
from drift_tasks.stats.level import LevelTotals, pooled
from drift_tasks.stats.where import Where

MOST_OF_COST = 3.0  # an average year's events may cost this many times those seen; any further shortfall is real
CLEAR_Z = 2.0  # standard errors, from which a shortfall, or a difference between two, is more than chance


class Event(Frozen):
    first: date
    last: date
    where: Where | None = None  # the part that was declared; or, of one that was found, the part that it struck
    reason: str | None = None  # None for one that was found in the claims
    actual: float  # on its days, before any large-loss cap
    expected: float

    @property
    def cost(self) -> float:
        """In claims for a model of counts, and in money for a model of amounts."""
        return self.actual - self.expected


class Events(Frozen):
    left_out: list[Event] = []
    ae_multiple: float = 1.0  # the A/E with the events and the whole of each prediction, over the A/E without
    load: float = 0.0  # the share of the predictions that is for events, and was taken off with them
    load_se: float = 0.0  # the relative error that estimating this adds to the expected outcome
    fills_period: bool = False  # nothing would be left, so nothing was left out, and there is no verdict

    @property
    def cost(self) -> float:
        return 0.0 if self.fills_period else sum(event.cost for event in self.left_out)


def with_event_load(timeline: Timeline) -> Timeline:
    """Takes a load for events off every period's expected total, where the reference was too calm to show all of it.

    A calm reference falls short of a model that includes storms, but does not show why. The events of all the
    version's periods then account for that shortfall, in calm periods as in stormy ones:

    load = min(the reference's shortfall, 3 × Σ cost of events / Σ expected), on the predictions with no load taken off
    """
    reference = timeline.reference
    if not (reference and any(window.event_cost > 0 for window in timeline.after_reference)):
        return timeline
    windows = [reference, *timeline.after_reference]
    expected = sum(each.base_expected / (1 - window.event_load) for window in windows for each in window.levels)
    seen = pooled([each.against(each.base_expected) for each in reference.levels])
    shortfall = 1 - exp(seen.value) * (1 - reference.event_load)
    load = min(shortfall, MOST_OF_COST * sum(window.event_cost for window in windows) / expected)
    if seen.value > -CLEAR_Z * seen.se or load <= max(reference.event_load, 0):
        return timeline

    def without_load(window: WindowTotals) -> WindowTotals:
        levels = [_scaled(each, (1 - load) / (1 - window.event_load)) for each in window.levels]
        return window.model_copy(update={"levels": levels})

    changed = {"reference": without_load(reference), "periods": [*map(without_load, timeline.periods)]}
    # A rolling reference's periods are among these already, and would bring back a load of their own.
    return timeline.model_copy(update=changed | {"other_levels": [], "event_load": load})


def _scaled(totals: LevelTotals, by: float) -> LevelTotals:
    expected = {"expected": totals.expected, "base": totals.base_expected, "charged": totals.charged_expected}
    return totals.model_copy(update={name: by * value for name, value in expected.items()})
