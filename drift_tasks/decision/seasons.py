"""Which seasons a stretch is judged with, and how far they are trusted.

One year cannot tell a season from a storm or a shift. So seasons may always excuse an error, but are taken off each
period only once the periods since have followed them. They never raise a call by themselves.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from math import copysign, hypot

import numpy as np

from drift_tasks.decision.life import Life, Past
from drift_tasks.periods import Period
from drift_tasks.stats.pooled_level import LevelTotals, Reading, pooled
from drift_tasks.stats.seasons import Seasons, by_season
from drift_tasks.stats.tails import Z_95

_PERIODS_TO_RECUR = 2  # one period that fits may be a shift of the same size, or the end of one


@dataclass(frozen=True)
class Seasonal:
    """A stretch, allowing for its seasons."""

    excuse: Reading | None  # the part of its log A/E that they explain
    levels: list[LevelTotals]  # without the seasons, as far as those are trusted


def allow_for_seasons(life: Life, past: Past, stretch: list[LevelTotals]) -> Seasonal:
    onset, error = stretch[0].period, pooled(stretch).value
    if past.seasons_configured or not past.repeated or not onset:
        return Seasonal(None, stretch)
    earlier = known_before(life, past, onset, since=past.recalibrated)
    seasons = _within_own_errors(earlier, error) or _before_recalibration(life, past, onset)
    if seasons:
        later = stretch
        fits = _smoothing(seasons, [*earlier[-1:], *later]) > 0
    else:
        # The first whole year reaches into the stretch, and may hold the shift itself. So it must fit clearly.
        year, later = _split_after_first_year([], stretch)
        if len(later) < _PERIODS_TO_RECUR:
            year, later = _split_after_first_year(earlier, stretch)
        seasons = _within_own_errors(year, error) if later else None
        if not seasons or _smoothing(seasons, [year[-1], *later]) < Z_95:
            return Seasonal(None, stretch)
        fits = True

    part = seasons.over(stretch)
    excuse = Reading(copysign(min(abs(part.value), abs(error)), error), part.se) if part.value * error > 0 else None
    is_trusted = fits and len(later) >= _PERIODS_TO_RECUR
    return Seasonal(excuse, seasons.taken_off(stretch) if is_trusted or (excuse and len(stretch) == 1) else stretch)


def known_before(life: Life, past: Past, period: Period | None, since: Period | None = None) -> list[LevelTotals]:
    """The levels of all the earlier periods that have been seen, references too, oldest first."""
    windows = [window for window in (life.reference, *life.periods) if window]
    levels = [*past.other_levels, *(level for window in windows for level in window.levels)]
    known = {level.period: level for level in levels if level.period}
    alike = [each for each in sorted(known) if period and each.months == period.months and each < period]
    return [known[each] for each in alike if not since or each >= since]


def _within_own_errors(known: list[LevelTotals], error: float) -> Seasons | None:
    """A season excuses no more than it was off itself: a rise in the rest of the year is no season."""
    seasons = Seasons.learned(known)
    if not seasons:
        return None
    direction = copysign(1, error)
    most = [max(direction * own.value + Z_95 * own.se, 0) for own in map(pooled, by_season(known))]
    return replace(seasons, effects=direction * np.minimum(direction * seasons.effects, most))


def _before_recalibration(life: Life, past: Past, onset: Period) -> Seasons | None:
    """Without the monitored year that led up to it: the level moved then, which is no season."""
    reference = life.reference.levels if life.reference else []
    starts = [None, *(applied.period for applied in past.applied)]
    for start, end in reversed(list(pairwise(starts))):
        if end:
            steady = known_before(life, past, end.shifted(-onset.per_year), since=start)
            known = [each for each in known_before(life, past, end, since=start) if each in steady or each in reference]
            if end.months == onset.months and (seasons := Seasons.learned(known)):
                return seasons
    return None


def _split_after_first_year(
    earlier: list[LevelTotals], stretch: list[LevelTotals]
) -> tuple[list[LevelTotals], list[LevelTotals]]:
    """All the periods until each season has been seen, and the rest of the stretch."""
    for length in range(len(stretch)):
        known = [*earlier, *stretch[:length]]
        if known and all(by_season(known)):
            return known, stretch[length:]
    return [], []


def _smoothing(seasons: Seasons, periods: list[LevelTotals]) -> float:
    """How much less the log A/E moves from one period to the next without the seasons, in standard errors.

    Moves count by their absolute size, so that a real shift weighs the same either way.
    """
    raw, adjusted = ([pooled([each]) for each in some] for some in (periods, seasons.taken_off(periods)))

    def movement(readings: list[Reading]) -> float:
        return sum(abs(after.value - before.value) for before, after in pairwise(readings))

    return (movement(raw) - movement(adjusted)) / hypot(*(each.se for each in raw))
