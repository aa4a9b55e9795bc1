"""The periods since each possible onset of drift, and each onset's share of the allowed chance of a false REFIT.

Each review tests for drift from the first monitored period, and from each later one. So three years of quarters make
up to 78 repeats of every test. findings.py shares an onset's budget between the kinds of finding.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import copysign, sqrt

import numpy as np

from drift_tasks.decision.seasons import SameSeasons
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.periods import Period, Span
from drift_tasks.stats.credibility import Moves
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.search import Search, Shape
from drift_tasks.stats.shapes import FACE_VALUE, Comparison
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.totals import Pool

BUDGET_MONTHS = 36  # The chance of a false REFIT is spread over this many months, a usual time between refits.
# Tests from different onsets share periods, so they raise fewer false alarms than as many independent tests would.
# These two figures give the equivalent number of independent tests, and `drift validate` checks both.
_TESTS_FROM_START = 2.0  # times the square root of the number of reviews
_LATER_ONSETS = 0.6  # times the number of tests from a later onset
# Onsets are tried this many periods back. Any other length is within 25% of one of these.
_PERIODS_SINCE_ONSET = (1, 2, 3, 4, 6, 8, 12, 18, 24, 36)
# A drift may have ended if it falls by this many standard errors. A lasting one does so in under 1% of reviews.
CLEARLY_ENDED = 2.5


@dataclass(frozen=True)
class Budget:
    """The chance of a false REFIT that the tests from one onset may spend at this review."""

    from_start: float
    later_onset: float

    @classmethod
    def of(cls, now: Span | None, periods: int, timeline: Timeline, limits: Thresholds) -> "Budget":
        """Half of `alpha` goes to drift since the first period, and half of `trend_alpha` to later onsets.

        A single review has all of `alpha`. So has a review after a REFIT that is still open, since repeating it is no
        new false alarm. After three years a review's share falls with the square of the model version's age, so all
        later reviews together add at most as much again.
        """
        if not (timeline.repeated and now):
            return cls(limits.alpha, limits.alpha)
        if timeline.has_open_call:
            return cls(limits.alpha, limits.alpha / periods)
        reviews = BUDGET_MONTHS / now.months
        fading = min(reviews / periods, 1) ** 2
        tests_from_start = min(_TESTS_FROM_START * sqrt(reviews), reviews)
        later_onsets = _LATER_ONSETS * (reviews - 1) * max(reviews, periods) / 2
        return cls(limits.alpha / 2 * fading / tests_from_start, limits.trend_alpha / 2 * fading / later_onsets)

    def for_onset(self, position: int) -> float:
        return self.later_onset if position else self.from_start


@dataclass(frozen=True)
class SinceOnset:
    """The `windows` from an onset up to now, against the reference and the other `earlier` ones."""

    earlier: list[WindowTotals]
    windows: list[WindowTotals]
    comparison: Comparison
    alpha: float  # the chance of a false REFIT allowed to all of this onset's tests together

    @cached_property
    def moves(self) -> dict[Shape, Moves]:
        return self.comparison.moves()

    @cached_property
    def at_face_value(self) -> dict[Shape, Moves]:
        compared = self.comparison
        return Comparison.at_face_value(compared.search, compared.before, compared.since).moves()

    @cached_property
    def seasons(self) -> SameSeasons | None:
        return SameSeasons.of(self.earlier, self.windows, self.comparison)

    @property
    def against(self) -> Span | None:
        first, last = self.earlier[0].span, self.earlier[-1].span
        if first and last and first.first.months == last.last.months:
            return Span.between(first.first, last.last)
        return first

    def onset(self, timeline: Timeline) -> Period | None:
        """The first period of the move, or None in a single review."""
        first = self.windows[0].span
        return first.first if first and timeline.repeated else None


def since_each_onset(timeline: Timeline, limits: Thresholds) -> list[SinceOnset]:
    """The periods since each possible onset, the earliest onset first.

    If a REFIT was overridden, that period becomes the reference, and its errors are accepted with full credibility.
    """
    windows = [window for window in (timeline.reference, *timeline.after_reference) if window and window.totals]
    accepted = [
        at for at, each in enumerate(windows) if timeline.accepted and each.span and each.span <= timeline.accepted
    ]
    windows = windows[accepted[-1] :] if accepted else windows
    if len(windows) < 2 or windows[-1] is not timeline.periods[-1]:
        return []
    pools = [Pool.of(window.totals, timeline.grid) for window in windows if window.totals]
    up_to, from_on = list(accumulate(pools)), list(accumulate(reversed(pools)))[::-1]
    search, periods = Search(timeline.grid, up_to[-1].expected, pools[0].expected), len(windows) - 1
    budget = Budget.of(windows[-1].span, periods, timeline, limits)
    old_misfit = np.full(len(timeline.grid.axes), FACE_VALUE) if accepted else None
    onsets = sorted({1} | {len(windows) - length for length in _PERIODS_SINCE_ONSET if length < periods})
    return [
        SinceOnset(
            windows[:at],
            windows[at:],
            Comparison(search, up_to[at - 1], from_on[at], old_misfit),
            budget.for_onset(at - 1),
        )
        for at in onsets
    ]


def has_ended(whole: Estimate, latest: Sequence[Estimate], material: float) -> bool:
    """Whether the latest periods are clearly better than all those since the onset, and are no longer off.

    They count as off only if their error is both significant and material. So a storm, or a fault that has been fixed,
    stops counting at once, rather than fading out of an average.
    """
    direction = copysign(1, whole.value)
    for part in latest:
        se = sqrt(max(part.se**2 - whole.se**2, 0))  # the standard error of `whole` less a part of it
        is_sound = direction * part.value < max(material, Z_95 * part.se)
        if is_sound and direction * (whole.value - part.value) > CLEARLY_ENDED * se > 0:
            return True
    return False
