"""Describes the storms and other events left out of the A/E, and estimates the load that the model holds for them."""

from datetime import date
from math import exp, sqrt

import numpy as np

from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Categories
from drift_tasks.stats.level import LevelTotals, pooled
from drift_tasks.stats.where import Where

MOST_OF_COST = 3.0  # The load for events is at most this many times the cost of the events seen.
CLEAR_Z = 2.0  # A shortfall, or a difference between two, counts as real beyond this many standard errors.


class Event(Frozen):
    first: date
    last: date
    where: Where | None = None  # the segment hit, as the user declared it or as the claims showed it
    reason: str | None = None  # None for one that was found in the claims
    actual: float  # the outcome on the event's days, before any large-loss cap
    expected: float

    @property
    def cost(self) -> float:
        """The event's excess over expected: in claims for a model of counts, and in money for one of amounts."""
        return self.actual - self.expected


class Events(Frozen):
    left_out: list[Event] = []
    ae_multiple: float = 1.0  # the A/E with the events and their load included, over the A/E with both removed
    load: float = 0.0  # the share of the predictions that is a load for events, and was removed with them
    load_se: float = 0.0  # the relative error that estimating `load` adds to the expected outcome
    fills_period: bool = False  # events cover the whole period, so none was left out and there is no verdict

    @property
    def cost(self) -> float:
        return 0.0 if self.fills_period else sum(event.cost for event in self.left_out)


def with_event_load(timeline: Timeline) -> Timeline:
    """Takes a load for events off every period's expected total, where the reference was too calm to show all of it.

    If the model prices for storms and the reference period had few, its A/E is below 1. That shortfall (1 − A/E) is
    taken to be the load, as far as the events seen in all this model version's periods support it:

    load = min(the reference's shortfall, 3 × Σ cost of events / Σ expected), on the predictions with no load taken off
    """
    reference = timeline.reference
    if not (reference and any(window.event_cost > 0 for window in timeline.after_reference)):
        return timeline
    timeline = timeline.model_copy(update={"unpriced": timeline.unpriced | _priced_for_events(timeline, reference)})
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
    # `other_levels` is emptied: its periods are already here, and its totals have a different load taken off.
    return timeline.model_copy(update=changed | {"other_levels": [], "event_load": load})


def _priced_for_events(timeline: Timeline, reference: WindowTotals) -> set[str]:
    """The features with a segment that later events struck, and whose low reference A/E those events explain.

    Such a segment is priced for storms, so a refit on ordinary days must not be credited with cutting its price.
    """
    if not reference.totals:
        return set()
    actual, expected = reference.totals.actual.sum(axis=0), reference.totals.expected.sum(axis=0)
    due = sum(each.base_expected for window in (reference, *timeline.after_reference) for each in window.levels)
    features = set()
    for at, axis in enumerate(timeline.grid.axes):
        stormy = [each for each in timeline.after_reference if any(axis.feature in where for where in each.struck)]
        levels = [where.get(str(axis.feature)) for window in stormy for where in window.struck]
        names = [str(name) for each in levels if isinstance(each, list) for name in each]
        if axis.ordered or not names:
            continue
        bins = timeline.grid.starts[at] + np.unique(axis.codes(Categories(np.arange(len(names)), names)))
        claims = expected[timeline.grid.bins_of(at)].sum()
        # Rebalancing scales the segment's shortfall and its variance by `rest`, the share of the book outside it.
        short, rest = (expected[bins] - actual[bins]).sum(), 1 - expected[bins].sum() / claims
        is_clear = short > CLEAR_Z * sqrt(max(expected[bins].sum() * rest, 0))
        if is_clear and short / claims <= MOST_OF_COST * rest * sum(window.event_cost for window in stormy) / due:
            features.add(str(axis.feature))
    return features


def _scaled(totals: LevelTotals, by: float) -> LevelTotals:
    expected = {"expected": totals.expected, "base": totals.base_expected, "charged": totals.charged_expected}
    return totals.model_copy(update={name: by * value for name, value in expected.items()})
