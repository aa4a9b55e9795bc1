"""Step 3: whether the business that is being written now will be priced right over its cover. See docs/level.md.

A Kalman filter of log A/E estimates how far off the prices are, as a `Belief`. A plain pooled A/E must confirm it.
A single review has no history to model, so there the pooled A/E decides alone.

A "gap" is the log of the factor that the prices need, and a "call" is a finding that they must be recalibrated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from math import copysign, expm1, hypot, log, log1p
from typing import Self

from drift_tasks.decision.findings import SLIDE_PERIODS, Finding, Kind, Tested
from drift_tasks.decision.level_series import LevelSeries, Prices
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.level import LevelTotals, one_policy, pooled, unseen_losses
from drift_tasks.stats.level_filter import Belief, Mixture, Observation, filtered
from drift_tasks.stats.tails import Z_95, two_sided

SUDDEN_MOVE = 0.25  # in log A/E, so 28% up or 22% down: too large a move to settle on one period
_CLEARLY_SUDDEN = 3.3  # A sudden move must exceed this many standard errors, as chance does once in a thousand periods.
REVIEWS = 20  # The pooled A/E is tested at `alpha` divided by this, since a model is reviewed again and again.
# A gradual move must raise the error by this many standard errors. Two is too few: its periods are picked by A/E.
_CLEARLY_GROWN = 2.6
LEAST_TREND = 0.01  # A trend of less than this a year is not worth recording.
TREND_CHANCE = 0.5  # prices are being changed anyway, so a trend is included if it is likelier than not
# For its first three quarterly reviews, a small step looks much like a trend, so a new trend needs a higher chance.
NEW_TREND_CHANCE, _NEW_TREND_YEARS = 0.75, 0.7
# Before any data, the model puts the chance of a trend of 8% at only 2 to 5%. That doubt is no reason to
# withdraw a trend that the team knew of, so cutting such a trend needs a chance that only the claims can give.
OWN_TREND_CHANCE = 0.995
_MONTHS_TO_TEST_A_TREND = 24  # by then a trend has earned through, and the claims outweigh that doubt
# A call stands until the evidence has clearly weakened, so that it does not flip on and off at the threshold.
STANDING_ERROR, STANDING_ALPHA = 0.6, 4  # These multiply `level_error` and `alpha` while a call stands.


@dataclass(frozen=True)
class Pooled:
    """The latest few periods pooled, and how far their A/E is off in one direction."""

    levels: list[LevelTotals]
    reading: Estimate
    error: float  # the error in log A/E, beyond what one policy or the lack of a rare large loss would explain

    @classmethod
    def of(cls, levels: list[LevelTotals], earlier: list[LevelTotals], direction: float) -> Self:
        reading, (over, under) = pooled(levels), one_policy(levels)
        explained = over if direction > 0 else under + unseen_losses(earlier, levels)
        return cls(levels, reading, max(direction * reading.value - explained, 0))

    @property
    def z(self) -> float:
        return self.error / self.reading.se


@dataclass(frozen=True)
class Gap:
    """The log of the factor that new business needs, as one period's review sees it."""

    belief: Belief
    size: Mixture
    now: Mixture  # the gap in the period itself, with nothing projected
    trend: Mixture | None  # the yearly trend beyond the recorded trend, or None if it is not credible

    @classmethod
    def of(cls, belief: Belief, prices: Prices, years_ahead: float, trend_chance: float) -> Self:
        """The gap over new business's cover. With no credible trend nothing is projected, so it is today's gap."""
        trend = belief.trend.shifted(-prices.trend)
        has_trend = trend_chance < min(max(trend.below(-LEAST_TREND), 1 - trend.below(LEAST_TREND)), 1)
        now, ahead = (belief.level(y).shifted(-prices.at(belief.observation.time + y)) for y in (0, years_ahead))
        return cls(belief, ahead, now, trend) if has_trend else cls(belief, now, now, None)

    @property
    def direction(self) -> int:
        return 1 if self.size.below(0) < 0.5 else -1


@dataclass(frozen=True)
class Answer:
    """Whether the prices need recalibrating, as judged at one period's review."""

    gap: Gap
    pooled: Callable[[], Pooled]  # finds the latest periods that show the gap most clearly; lazy, as seldom needed
    is_clear: bool
    is_material: bool
    is_sudden: bool  # the gap rests on one very large move
    is_accepted: bool  # the committee has let a gap in this direction stand

    @property
    def calls(self) -> bool:
        return self.is_clear and self.is_material


@dataclass(frozen=True)
class LevelJudgement:
    tests: list[Tested]
    pooled: list[LevelTotals]  # the periods that confirm a call, or else those since the level last moved
    counted: int  # how many of the latest periods could have confirmed a call
    # The remaining fields are None in a single review.
    series: LevelSeries | None = None
    beliefs: list[Belief] | None = None
    gap: Gap | None = None


def judge_level(timeline: Timeline, limits: Thresholds) -> LevelJudgement:
    series = LevelSeries.of(timeline)
    if not series:
        return _single_review(timeline, limits)
    beliefs = filtered(
        series.observations(), series.spans[-1].last.per_year, learn_seasons=not timeline.seasons_configured
    )
    replay = _Replay(series, beliefs, timeline, limits)
    answer = replay.latest(series.recorded)
    # If the level is off only once rate changes that have not yet started are counted, judge it without them.
    # Otherwise a backfill would call for recalibration in sound periods, because of a change that was made later.
    if answer.calls and series.recorded != series.in_force and not (without := replay.latest(series.in_force)).calls:
        answer, replay = without, replace(replay, series=replace(series, recorded=series.in_force))
    count = len(answer.pooled().levels)
    if not answer.calls:
        count = len(beliefs) - max(beliefs[-1].onset, replay.first)
    return LevelJudgement(
        tests=[*replay.tested(answer), *replay.seasonal(answer)],
        pooled=replay.on_levelled(answer.gap.belief, replay.series.recorded, len(beliefs))[-count:],
        counted=len(beliefs) - replay.first,
        series=replay.series,
        beliefs=beliefs,
        gap=answer.gap,
    )


def _single_review(timeline: Timeline, limits: Thresholds) -> LevelJudgement:
    levels = [level for window in timeline.periods for level in window.levels]
    # Expected includes recorded changes that have not yet started, so that they are not asked for again.
    pending = timeline.pending_factor
    levels = [each.against(each.expected * pending**each.response) for each in levels]
    direction = copysign(1, pooled(levels).value)
    found = Pooled.of(levels, timeline.reference.levels if timeline.reference else [], direction)
    if not found.reading.value:
        return LevelJudgement([], levels, len(levels))
    p, is_material = two_sided(found.z), abs(expm1(direction * found.error)) >= limits.level_error
    finding = _finding(Kind.LEVEL, found, significant=p < limits.alpha, material=found.error > 0 and is_material)
    return LevelJudgement([Tested(finding, direction * found.z, p, limits.alpha, is_slide=False)], levels, len(levels))


@dataclass(frozen=True)
class _Replay:
    series: LevelSeries
    beliefs: list[Belief]
    timeline: Timeline
    limits: Thresholds

    @property
    def first(self) -> int:
        """The first period that can confirm a call. Errors before the last recorded change have been dealt with."""
        changes = [change.start for change in self.timeline.applied]
        since = [at for at, span in enumerate(self.series.spans) if not changes or span.end > max(changes)]
        return max(since[0], self.series.first_monitored) if since else len(self.beliefs) - 1

    def latest(self, prices: Prices) -> Answer:
        """The latest period's answer. Every review since the last change is replayed, whether or not it was run."""
        first, standing, accepted, answer = self.first, 0, 0.0, None
        for position in range(first, len(self.beliefs)):
            was_sudden = bool(answer and answer.is_sudden)
            answer = self._answer(position, prices, first, standing, accepted, may_be_sudden=not was_sudden)
            size = answer.gap.now.quantile(0.5)
            standing = answer.gap.direction if answer.calls and not answer.is_sudden else 0
            if accepted and size / accepted < 0.5:  # the level has come back, so a later drift is a new one
                accepted = 0.0
            if self.series.spans[position] == self.timeline.accepted_level and position < len(self.beliefs) - 1:
                first, standing, accepted = position + 1, 0, self._as_accepted(size)
        assert answer
        return answer

    def _as_accepted(self, gap: float) -> float:
        """The gap that counts as accepted: at most the one shown to the committee, plus the material error."""
        period = self.timeline.accepted_level
        shown = period and self.timeline.overrides[period].factor
        return copysign(min(abs(gap), abs(log(shown)) + self.limits.level_error), gap) if shown else gap

    def _answer(
        self, position: int, prices: Prices, first: int, standing: int, accepted: float, *, may_be_sudden: bool
    ) -> Answer:
        """`standing` is the direction of the last review's call, and `accepted` a gap that the committee let stand."""
        belief, observed = self.beliefs[position], self.beliefs[position].observation
        is_sudden = may_be_sudden and abs(belief.surprise) >= SUDDEN_MOVE
        # The committee hears of a very large move even if the filter takes it for a one-off. It is given the factor
        # that the prices would need if the move lasted.
        off = copysign(1, belief.surprise) * (observed.value - prices.at(observed.time))
        is_beyond_chance = abs(belief.surprise) > _CLEARLY_SUDDEN * hypot(observed.variance**0.5, observed.pattern_se)
        may_be_a_season = is_sudden and self._repeats_last_year(observed)
        if is_sudden and is_beyond_chance and off >= SUDDEN_MOVE / 2 and not may_be_a_season:
            belief = belief.given_onset(position) or belief
        gap = Gap.of(belief, prices, self.series.years_ahead, 1 if is_sudden else self._trend_chance(position, prices))
        direction = gap.direction

        # The committee is asked again only once the level itself has moved further, whatever is projected.
        allowed, tested = (accepted, gap.now) if direction * accepted > 0 else (0.0, gap.size)
        least, alpha = self.limits.level_error, self.limits.alpha
        bar = alpha / REVIEWS
        if direction == standing:
            least, alpha = STANDING_ERROR * least, min(STANDING_ALPHA * alpha, 0.5)
            bar = alpha

        @cache
        def best() -> Pooled:
            levels = self.on_levelled(belief, prices, position + 1)
            earlier = [each.against(each.charged_expected) for each in self.series.totals]
            runs = (Pooled.of(levels[at:], earlier[:at], direction) for at in range(first, position + 1))
            return max(runs, key=lambda run: run.z)

        doubt = tested.below(allowed) if direction > 0 else 1 - tested.below(allowed)
        size = tested.quantile(0.5) - allowed
        return Answer(
            gap,
            best,
            is_clear=not may_be_a_season and doubt < alpha and two_sided(best().z) < bar,
            is_material=direction * size > 0 and abs(expm1(size)) >= least,
            is_sudden=is_sudden and direction * belief.surprise > 0,
            is_accepted=bool(allowed),
        )

    def _repeats_last_year(self, observed: Observation) -> bool:
        """Whether the same months of the year before had about the same A/E, as a month of holidays does."""
        for earlier in (belief.observation for belief in self.beliefs):
            if earlier.first_month == observed.first_month - 12:
                noise = Z_95 * (earlier.variance + observed.variance) ** 0.5
                return abs(earlier.value - observed.value) < max(SUDDEN_MOVE / 2, noise)
        return False

    def _trend_chance(self, position: int, prices: Prices) -> float:
        """The probability that a trend must exceed to be stated. 1 rules a trend out."""
        if not self.series.can_show_a_trend(position):
            return 1
        if self._has_untested_trend(position) and (self.beliefs[position].trend.mean - prices.trend) * prices.trend < 0:
            return OWN_TREND_CHANCE
        years = self.beliefs[position].observation.time - self.beliefs[self.beliefs[position].onset].observation.time
        is_new = years < _NEW_TREND_YEARS
        return NEW_TREND_CHANCE if is_new else TREND_CHANCE

    def _has_untested_trend(self, position: int) -> bool:
        """Whether the team recorded a trend before the claims showed it, and few periods have been seen since."""
        first = next((change for change in self.timeline.applied if change.trend), None)
        if first is None:
            return False
        months = sum(span.months for span in self.series.spans[: position + 1] if span.end > first.start)
        if months >= _MONTHS_TO_TEST_A_TREND:
            return False
        known = [
            belief for span, belief in zip(self.series.spans, self.beliefs, strict=True) if span.end <= first.start
        ]
        if not known:
            return True
        trend = known[-1].trend
        return (1 - trend.below(LEAST_TREND) if first.trend > 0 else trend.below(-LEAST_TREND)) < TREND_CHANCE / 2

    def on_levelled(self, belief: Belief, prices: Prices, count: int) -> list[LevelTotals]:
        """The totals of the first `count` periods, with expected on-levelled to `prices` and adjusted for season."""
        seasons = belief.seasons([each.observation for each in self.beliefs[:count]])
        return [self.series.on_levelled(at, prices, season) for at, season in enumerate(seasons)]

    def tested(self, answer: Answer) -> list[Tested]:
        found, direction = answer.pooled(), answer.gap.direction
        levels = self.on_levelled(answer.gap.belief, self.series.recorded, len(self.beliefs))
        if not (answer.is_clear or answer.is_material):
            # No lasting gap is in sight, so only this period can be worth watching.
            direction = int(copysign(1, pooled(levels[-1:]).value))
            found = Pooled.of(levels[-1:], levels[:-1], direction)
        if not found.error:
            return []
        seems_material = not answer.is_clear and abs(expm1(direction * found.error)) >= self.limits.level_error
        finding = _finding(Kind.LEVEL, found, significant=answer.is_clear, material=answer.calls or seems_material)
        count = len(found.levels)
        facts = {"since": self.series.spans[-count].first, "is_sudden": answer.calls and answer.is_sudden}
        facts["is_accepted"] = answer.is_accepted and not answer.calls and direction == answer.gap.direction
        base = [each.against(each.base_expected) for each in self.series.totals]
        growth = pooled(base[-count:]) - pooled(base[:-count])
        is_slide = count >= SLIDE_PERIODS and direction * growth.value > _CLEARLY_GROWN * growth.se
        z = direction * found.z
        return [Tested(finding.model_copy(update=facts), z, two_sided(z), self.limits.alpha, is_slide)]

    def seasonal(self, answer: Answer) -> list[Tested]:
        """A finding of a season, if this period is clearly off only until the book's known seasons are allowed for."""
        belief, limits = self.beliefs[-1], self.limits
        (season,), latest = belief.seasons([belief.observation]), len(self.beliefs) - 1
        raw, allowed_for = (self.series.on_levelled(latest, self.series.recorded, each) for each in (0, season))
        direction = copysign(1, pooled([raw]).value)
        found, rest = (Pooled.of([each], [], direction) for each in (raw, allowed_for))

        def is_off(some: Pooled) -> bool:
            return two_sided(some.z) < limits.alpha and some.error >= log1p(limits.level_error)

        if answer.calls or belief.seasonal_chance < 1 - limits.alpha or not is_off(found) or is_off(rest):
            return []
        finding = _finding(Kind.SEASON, found, significant=True, material=True)
        finding = finding.model_copy(update={"since": self.series.spans[-1].first})
        return [Tested(finding, direction * found.z, two_sided(found.z), limits.alpha, is_slide=False)]


def _finding(kind: Kind, found: Pooled, *, significant: bool, material: bool) -> Finding:
    size, low, high = (expm1(found.reading.value + z * found.reading.se) for z in (0, -Z_95, Z_95))
    return Finding(
        kind=kind,
        size=size,
        low=low,
        high=high,
        p=two_sided(found.z),
        significant=significant,
        material=material,
        excess=sum(level.actual - level.expected for level in found.levels),
        periods=len(found.levels),
    )
