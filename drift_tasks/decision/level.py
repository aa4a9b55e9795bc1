"""Step 3: whether the level is off, over any stretch of periods, and the factor that would put it right."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from math import copysign, exp, hypot, log

from drift_tasks.decision.budget import Budget
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.life import Life, Past
from drift_tasks.decision.stretches import has_come_back, has_ended
from drift_tasks.decision.tested import SLIDE_PERIODS, Tested
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.level import LARGEST_SE
from drift_tasks.stats.pooled_level import (
    LevelTotals,
    Reading,
    one_policy,
    pooled,
    season_of,
    unseen_losses,
)
from drift_tasks.stats.present_level import present_level
from drift_tasks.stats.tails import Z_95, two_sided


class PooledLevel(Frozen):
    """Of the tested outcome, over the periods since the level most likely last moved."""

    since: Period | None
    periods: int
    actual: float
    expected: float
    ratio: float
    low: float  # its 95% interval
    high: float
    factor: float  # the level that holds now; with one look it is `ratio`
    factor_low: float
    factor_high: float


def counted_levels(life: Life, past: Past) -> list[LevelTotals]:
    """The level starts afresh with a recalibration, and after the committee has accepted it."""
    levels = [level for window in life.periods for level in window.levels]
    if past.pending_factor != 1:  # it is already on its way, so only what it will leave may be asked for
        levels = [level.model_copy(update={"expected": level.expected * past.pending_factor}) for level in levels]
    after_acceptance = past.accepted_level.shifted(1) if past.accepted_level else None
    start = max(filter(None, (past.recalibrated, after_acceptance)), default=None)
    if start is None:
        return levels
    return [level for level in levels if level.period and level.period >= start] or levels[-1:]


def level_tests(life: Life, past: Past, limits: Thresholds) -> Iterator[Tested]:
    """One for each onset whose stretch has not ended."""
    levels = counted_levels(life, past)
    budget = Budget.of("RECALIBRATE", levels[-1].period, len(levels), past, limits)
    readings = [pooled(levels[onset:]) for onset in range(len(levels))]
    accepted = _accepted_level(life, past, limits)
    for onset, whole in enumerate(readings):
        if whole.value and not has_ended(whole, readings[onset + 1 :], log(1 + limits.level_error)):
            yield _test(life, past, levels[onset:], onset > 0, accepted, budget.for_onset(onset), limits)


def _test(
    life: Life, past: Past, stretch: list[LevelTotals], is_later: bool, accepted: float, bar: float, limits: Thresholds
) -> Tested:
    """z = (|log A/E| − what one policy, the tail or the committee explains − any earlier offset) / se."""
    earlier = _known_before(life, past, stretch[0].period, since=past.recalibrated)
    if not earlier and life.reference and not past.applied:  # it has no dates, or none of this length
        earlier = life.reference.levels
    whole, before = pooled(stretch), pooled(earlier)
    direction = copysign(1, whole.value)
    # What one policy or the tail explains does not count, nor does an error that the committee has accepted.
    over, under = one_policy(stretch)
    under += unseen_losses(earlier, stretch)
    error = max(abs(whole.value) - (over if direction > 0 else under) - max(direction * accepted, 0), 0)
    # A later onset is picked for its high reading, so it must also stand out from any small offset before it.
    offset = 0.0
    if is_later and not accepted:
        offset = min(max(direction * before.value - before.se, 0), limits.level_error)

    def is_material(size: float) -> bool:
        return size > 0 and abs(exp(direction * size) - 1) >= limits.level_error

    z, kind = max(error - offset, 0) / whole.se, Kind.LEVEL
    significant, material = two_sided(z) < bar, is_material(error)
    season = _season(life, past, stretch) if material else None
    if season:
        beyond = error - abs(season.value)
        if not (is_material(beyond) and two_sided(max(beyond - offset, 0) / hypot(whole.se, season.se)) < bar):
            kind = Kind.SEASON

    low, high = (exp(whole.value + margin * whole.se) - 1 for margin in (-Z_95, Z_95))
    finding = Finding(
        kind=kind,
        size=exp(whole.value) - 1,
        low=low,
        high=high,
        p=two_sided(z),
        significant=significant,
        material=material,
        excess=sum(level.actual - level.expected for level in stretch),
        since=stretch[0].period if past.repeated else None,
        periods=len(stretch),
    )
    has_grown = direction * (whole.value - before.value) > Z_95 * hypot(whole.se, before.se)
    return Tested(finding, direction * z, two_sided(z), bar, is_slide=len(stretch) >= SLIDE_PERIODS and has_grown)


def pooled_level(life: Life, past: Past, found: Finding | None) -> PooledLevel | None:
    """Where the rule has `found` the level off, the factor rests on no period from before that finding."""
    levels = counted_levels(life, past)
    if not sum(level.actual for level in levels):
        return None
    onset, factors = 0, None
    if past.repeated:
        earliest = len(levels) - found.periods if found else 0
        *logs, likeliest = present_level(levels, earliest)
        onset = earliest if found else likeliest
        season = _season(life, past, levels[onset:])
        factors = [exp(value - (season.value if season else 0)) for value in logs]
    reading, stretch = pooled(levels[onset:]), levels[onset:]
    ratio, low, high = (exp(reading.value + z * min(reading.se, LARGEST_SE)) for z in (0, -Z_95, Z_95))
    factor, factor_low, factor_high = factors or (ratio, low, high)
    return PooledLevel(
        since=stretch[0].period,
        periods=len(stretch),
        actual=sum(level.actual for level in stretch),
        expected=sum(level.expected for level in stretch),
        ratio=ratio,
        low=low,
        high=high,
        factor=factor,
        factor_low=factor_low,
        factor_high=factor_high,
    )


def _accepted_level(life: Life, past: Past, limits: Thresholds) -> float:
    """The log A/E that held when the committee overrode a RECALIBRATE.

    It lapses once a factor is applied, or the level has clearly come back: an accepted storm excuses no later drift.
    """
    if not past.accepted_level or (past.recalibrated and past.recalibrated > past.accepted_level):
        return 0.0
    levels = counted_levels(life, replace(past, accepted_level=None))
    then = [level for level in levels if level.period and level.period <= past.accepted_level]
    if not sum(level.actual for level in then):
        return 0.0
    value, low, high, _ = present_level(then)
    accepted, material = Reading(value, (high - low) / (2 * Z_95)), log(1 + limits.level_error)
    return 0.0 if any(has_come_back(accepted, pooled([level]), material) for level in levels[len(then) :]) else value


def _known_before(life: Life, past: Past, period: Period | None, since: Period | None = None) -> list[LevelTotals]:
    """The levels of all the earlier periods that have been seen, references too, oldest first."""
    windows = [window for window in (life.reference, *life.periods) if window]
    levels = [*past.other_levels, *(level for window in windows for level in window.levels)]
    known = {level.period: level for level in levels if level.period}
    alike = [each for each in sorted(known) if period and each.months == period.months and each < period]
    return [known[each] for each in alike if not since or each >= since]


def _season(life: Life, past: Past, stretch: list[LevelTotals]) -> Reading | None:
    """What earlier years say of a stretch's seasons. It can only excuse an error, and a whole year needs no excuse."""
    periods = [level.period for level in stretch if level.period]
    if past.seasons_configured or not past.repeated or not periods or len(periods) >= periods[0].per_year:
        return None
    error = pooled(stretch).value
    direction = copysign(1, error)
    season = _season_since_recalibration(life, past, periods, direction) or _season_before(life, past, periods)
    if not season or season.value * error <= 0:
        return None
    return Reading(direction * min(abs(season.value), abs(error)), season.se)


def _season_since_recalibration(life: Life, past: Past, periods: list[Period], direction: float) -> Reading | None:
    """It excuses no more than those seasons were off themselves: a rise in the rest of the year is no season."""
    known = _known_before(life, past, periods[0], since=past.recalibrated)
    season = season_of(periods, known)
    if not season:
        return None
    seasons = {period.number % period.per_year for period in periods}
    own = pooled([each for each in known if each.period and each.period.number % each.period.per_year in seasons])
    most = max(direction * own.value + Z_95 * own.se, 0)
    return Reading(copysign(min(abs(season.value), most), season.value), season.se)


def _season_before(life: Life, past: Past, periods: list[Period]) -> Reading | None:
    """From before a recalibration, without the year that led up to it: the level moved then, which is no season."""
    starts = [None, *(applied.period for applied in past.applied)]
    for start, end in reversed(list(pairwise(starts))):
        if end and (season := season_of(periods, _known_before(life, past, end.shifted(-end.per_year), since=start))):
            return season
    return None
