"""The patterns that apply to a book, wherever they came from."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal

import numpy as np

from drift_tasks.development.curves import Curve
from drift_tasks.development.facts import PatternPoint
from drift_tasks.development.triangle import Triangle
from drift_tasks.errors import InputError, Private
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.spelling import spelling

ALL = "All claims"
MAX_GROUPS = 50  # with a pattern each; more would have too few claims, and could not be shown
LEAST_CLAIMS = 50  # behind a factor, a mix or a test of speed: a count of 50 is known to about 14%
LEAST_TO_GROSS_UP = 0.01  # a developed share, so that no claim stands for more than a hundred

Mix = dict[str, float]  # the weight of each curve in a segment's ultimate outcome


@dataclass(frozen=True)
class Patterns:
    basis: Literal["estimated", "pattern", "triangle"]
    valued: date  # the last day whose reports and amounts are known
    curves: dict[str, Curve]  # by segment or claim type
    shown: dict[str, list[PatternPoint]]
    mixes: dict[str, Mix] = field(default_factory=dict)  # by segment; without one, a segment has the curve of its name
    counts: "Patterns | None" = None  # for an estimated severity, which develops as the amounts do over the counts
    uncapped: "Patterns | None" = None  # of the whole amounts, where the others are of capped ones
    follows_amounts: bool = False  # estimated from the history of the amounts, and not from report dates alone
    enough_history_on: date | None = None  # set if the history is too short to see the tail
    speed_change: Literal["faster", "slower"] | None = None
    triangles: dict[str, Triangle] = field(default_factory=dict)  # those given, by the names of their curves
    cautions: list[str] = field(default_factory=list)  # whole sentences for the report

    def mix(self, segment: str) -> Mix:
        # Patterns may come from another table or file, which writes the segment in its own way.
        respelt = [name for name in self.mixes or self.curves if spelling(name) == spelling(segment)]
        for name in (segment, *respelt, ALL):
            if name in self.mixes:
                return self.mixes[name]
            if name in self.curves and not self.mixes:
                return {name: 1.0}
        raise InputError(
            "A segment of the data",
            Private(f", {segment!r},"),
            f" has no development pattern. These do: {', '.join(self.curves)}.",
        )

    def shares(self, segment: str, ages: Floats) -> Floats:
        return np.sum([weight * self.curves[name].at(ages) for name, weight in self.mix(segment).items()], axis=0)

    def relative_se(self, segments: list[str], ages: Floats, expected: Floats) -> float:
        """Of the share of a window whose ultimate outcome is `expected`, by segment and accident month.

        √(Σ errors² + Σ (a doubt, summed over the curves)²) / the outcome known: see `Curve`.
        """
        weights = {name: np.zeros(len(ages)) for name in self.curves}
        for segment, row in zip(segments, expected, strict=True):
            for name, weight in self.mix(segment).items():
                weights[name] += weight * row
        reported = sum(self.curves[name].at(ages) @ row for name, row in weights.items())
        errors, doubts = zip(*(self.curves[name].uncertainty(ages, row) for name, row in weights.items()), strict=True)
        variance = np.sum(np.concatenate(errors) ** 2) + np.sum(np.sum(doubts, axis=0) ** 2)
        return float(np.sqrt(variance) / reported) if reported else 0.0


def points(ages: Floats, shares: Floats, errors: Floats | None) -> list[PatternPoint]:
    ses = [None] * len(ages) if errors is None else np.linalg.norm(errors, axis=0).round(9).tolist()
    return [
        PatternPoint(age_months=round(age, 3), share=round(share, 9), se=se)
        for age, share, se in zip(ages.tolist(), shares.tolist(), ses, strict=True)
    ]
