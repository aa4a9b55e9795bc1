"""The part of a model's predictions that is for events, which must be left out when their claims are.

A weather model that includes its storms expects more than ordinary days bring. How much more shows in the reference,
whose ordinary days fall short of their predictions. A model that excludes storms has no such shortfall, and no load.
Where the reference was calm, decision/events.py finds the load from the events of later periods.
"""

from dataclasses import dataclass, replace
from math import hypot
from typing import Self

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.events import CLEAR_Z, MOST_OF_COST, Events
from drift_tasks.sources.events.leaving_out import expected_outcome
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Flags, Floats
from drift_tasks.stats.matching import rows_where
from drift_tasks.stats.where import Where


@dataclass(frozen=True)
class _Ratio:
    """A/E, with its standard error."""

    value: float
    se: float
    expected: float

    @classmethod
    def of(cls, actual: Floats, expected: Floats) -> Self:
        total = float(expected.sum())
        value = float(actual.sum()) / total
        return cls(value, float(np.linalg.norm(actual - value * expected)) / total, total)


@dataclass(frozen=True)
class EventLoad:
    struck: list[Where]  # the parts of the book that the reference's events struck, if their load differs
    inside: float  # the share of a prediction that is for ordinary days, in those parts
    outside: float  # and elsewhere
    se: float  # relative
    unexplained: float = 0.0

    @classmethod
    def of(cls, reference: Window, spec: ModelSpec) -> Self:
        """From the reference without its events, as it was scored."""
        rows, events, cap = reference.outcomes(), reference.info.events or Events(), spec.large_losses
        actual, expected = np.nan_to_num(rows.actual), expected_outcome(rows)
        if cap and cap.predictions == "capped" and rows.above_cap is not None:
            actual = actual - np.nan_to_num(rows.above_cap)
        if spec.traits.is_binary or not actual.any():
            return cls([], 1, 1, 0)
        whole, cost = _Ratio.of(actual, expected), events.cost
        shortfall = 1 - whole.value
        # Storm claims may be cheaper than others, so a severity's load can be negative. A lockdown is in no price.
        cost = cost / whole.expected if spec.traits.per_claim else max(cost / whole.expected, 0)
        if shortfall * cost <= 0 or abs(shortfall) < min(CLEAR_Z * whole.se, abs(cost) / 2):
            return cls([], 1, 1, 0)

        allowed = min(MOST_OF_COST * cost / shortfall, 1)
        struck = [event.where for event in events.left_out if event.where]
        inside = outside = whole
        is_struck = _in_any(struck, reference)
        if actual[is_struck].any() and actual[~is_struck].any():
            inside, outside = (_Ratio.of(actual[part], expected[part]) for part in (is_struck, ~is_struck))
        if abs(inside.value - outside.value) <= CLEAR_Z * hypot(inside.se, outside.se):
            struck, inside, outside = [], whole, whole
        share_inside, share_outside = (1 - allowed * (1 - part.value) for part in (inside, outside))
        return cls(struck, share_inside, share_outside, allowed * whole.se / whole.value)

    def apply(self, window: Window) -> Window:
        """Takes the load off a window that is without its events."""
        events = window.info.events or Events()
        if self.inside == self.outside == 1:
            return window
        rows = window.outcomes()
        share, expected = np.where(_in_any(self.struck, window), self.inside, self.outside), expected_outcome(rows)
        if not expected.any():
            return window
        kept = float(expected @ share / expected.sum())
        # The premium for events goes too, so that the loss ratio compares like with like.
        rows = replace(rows, ordinary_share=share, premium=None if rows.premium is None else rows.premium * share)
        facts = {"load": 1 - kept, "load_se": self.se, "ae_multiple": events.ae_multiple * kept}
        events = events.model_copy(update={name: round(value, 9) for name, value in facts.items()})
        return replace(window, info=window.info.model_copy(update={"events": events}), outcomes=lambda: rows)


def _in_any(parts: list[Where], window: Window) -> Flags:
    inside = np.zeros(len(window.exposure()), bool)
    for where in parts:
        inside |= rows_where(where, window.feature, len(inside))
    return inside
