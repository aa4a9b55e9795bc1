"""Measures the price error of a team that applies the rate changes asked for, as true A/E trends, steps or wanders.

Only the test of the overall A/E is run, on each period's totals, so that thousands of histories are affordable.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.findings import Finding
from drift_tasks.decision.fitted_level import PooledLevel, pooled_level
from drift_tasks.decision.level import judge_level
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Recorded, Timeline, WindowTotals
from drift_tasks.development.days import day_number
from drift_tasks.periods import Period, Span
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Aim, Answers, Check
from drift_tasks.sources.model_history.factors import Timing, multiple_held, multiple_in_force
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.level import LevelTotals

FIRST = Period.parse("2020Q1")
_REFERENCE, _REVIEWED, _COVER = 4, 12, 5  # in quarters; _COVER follows the reviews, while the last terms run off
_YEARS: Floats = np.arange(_REFERENCE + _REVIEWED + _COVER) / 4
_REVERSAL_DAYS = 366


@dataclass(frozen=True)
class LevelReview:
    findings: list[Finding]
    call: Finding | None
    level: PooledLevel | None


@dataclass
class LevelTeam:
    """A team that reviews only each period's total A/E. With no `rng`, claims equal their means, with no noise."""

    claims: float
    rng: Generator | None = None
    obeys: bool = False
    limits: Thresholds = field(default_factory=Thresholds)
    recalibrations: list[Recalibration] = field(default_factory=list)

    def reviews(
        self, reference: Sequence[float], later: Sequence[float | None], first: Period = FIRST
    ) -> Iterator[LevelReview]:
        """Reviews each `later` period. Both lists hold true over predicted levels; None is a missing period.

        A team that `obeys` applies each change at renewal, unless it rests on one period's very large move.
        """
        periods = [first.shifted(at) for at, level in enumerate([*reference, *later]) if level]
        means = self.claims * np.array([level for level in (*reference, *later) if level])
        actual = self.rng.poisson(means) if self.rng else means
        span = Span.between(first, periods[len(reference) - 1])
        for now in range(len(reference), len(periods)):
            totals = [self._totals(period, claims) for period, claims in zip(periods[: now + 1], actual, strict=False)]
            timeline = Timeline(
                reference=WindowTotals(span=span, claims=0, levels=totals[: len(reference)]),
                periods=[WindowTotals(span=each.period, claims=0, levels=[each]) for each in totals[len(reference) :]],
                applied=[
                    Recorded(period=None, start=each.start, factor=each.factor, trend=each.trend or 0)
                    for each in self.recalibrations
                ],
            )
            judged = judge_level(timeline, self.limits)
            findings = [test.finding for test in judged.tests]
            call = next((each for each in findings if each.kind.step and each.escalates), None)
            level = pooled_level(timeline, judged) if call else None
            if self.obeys and call and not call.is_sudden and level and (needed := level.new_business):
                trend = needed.trend.value if needed.trend else None
                self.recalibrations.append(
                    Recalibration(written_from=needed.written_from, factor=needed.factor.value, trend=trend)
                )
            yield LevelReview(findings, call, level)

    def _totals(self, period: Period, actual: float) -> LevelTotals:
        expected = self.claims * multiple_in_force(Timing(None, period), self.recalibrations)
        return LevelTotals(period=period, actual=actual, expected=expected, variance=actual, base=self.claims)


def price_errors(levels: Floats, recalibrations: Sequence[Recalibration], first_quarter: int) -> Floats:
    """The log of price over true cost, for the annual terms that are written in each month from `first_quarter`."""
    by_month = np.repeat(levels, 3)
    months = range(3 * first_quarter, len(by_month) - 12)
    cost = np.array([(by_month[at : at + 12].mean() + by_month[at + 1 : at + 13].mean()) / 2 for at in months])
    written = [day_number(date(FIRST.start.year + at // 12, at % 12 + 1, 15)) for at in months]
    return np.asarray(np.log(multiple_held(Timing(np.array(written)), recalibrations, []) / cost), float)


def _after(rng: Generator) -> Floats:
    """For each quarter, the years since a random onset in the first two reviewed years. It is negative before then."""
    return _YEARS - int(rng.integers(_REFERENCE, _REFERENCE + 8)) / 4


def _trend(rng: Generator) -> Floats:
    return rng.normal(0, 0.06) * (_YEARS - rng.uniform(0, 2.5)).clip(0)


def _surge(rng: Generator) -> Floats:
    return rng.uniform(0.05, 0.2) * _after(rng).clip(0, rng.uniform(1, 2))


def _step(rng: Generator) -> Floats:
    return np.where(_after(rng) >= 0, rng.normal(0, 0.12), 0.0)


def _one_off(rng: Generator) -> Floats:
    years = _after(rng)
    return rng.normal(0, 0.2) * (years >= 0) * rng.uniform(0, 0.6) ** (4 * years.clip(0))


def _restless(rng: Generator) -> Floats:
    seasons = np.resize(rng.normal(0, rng.uniform(0, 0.1), 4), len(_YEARS))
    wander, noise = (rng.normal(0, rng.uniform(0, most), len(_YEARS)) for most in (0.025, 0.04))
    return seasons + wander.cumsum() + noise


def _everything(rng: Generator) -> Floats:
    return _trend(rng) + _step(rng) + _one_off(rng) + _restless(rng)


_PATHS: dict[str, Callable[[Generator], Floats]] = {
    "a trend starts": _trend,
    "inflation surges and ends": _surge,
    "a step": _step,
    "a one-off": _one_off,
    "seasons, noise and a wandering level": _restless,
    "all at once but the surge": _everything,
}


def path_checks(book: Book, claims: float) -> dict[str, Check]:
    limits = book.spec.thresholds

    def reviews(later: Sequence[float], rng: Generator) -> list[LevelReview]:
        return list(LevelTeam(claims, rng, limits=limits).reviews([1] * _REFERENCE, later))

    def obeyed(path: Callable[[Generator], Floats], rng: Generator) -> Answers:
        levels, team = np.exp(path(rng)), LevelTeam(claims, rng, obeys=True, limits=limits)
        levels /= levels[:_REFERENCE].mean()
        list(team.reviews(levels[:_REFERENCE].tolist(), levels[_REFERENCE:-_COVER].tolist()))
        errors, ignored = (price_errors(levels, changes, _REFERENCE + 1) for changes in (team.recalibrations, []))
        reversals = sum(
            (one.factor - 1) * (next_.factor - 1) < 0 and (next_.start - one.start).days <= _REVERSAL_DAYS
            for one, next_ in pairwise(team.recalibrations)
        )
        return {
            "price error": float(np.sqrt(np.mean(errors**2))),
            "price error if ignored": float(np.sqrt(np.mean(ignored**2))),
            "price error in the last year": abs(float(errors[-12:].mean())),
            "changes": float(len(team.recalibrations)),
            "changes reversed within a year": float(reversals),
        }

    def named(rate: float, rng: Generator) -> Answers:
        last = reviews([(1 + rate) ** (quarter / 4) for quarter in range(1, 9)], rng)[-1]
        trend = last.level and last.level.new_business and last.level.new_business.trend
        return {"by quarter 8 it is stated, and its interval covers": bool(trend and trend.low < rate < trend.high)}

    def flat(rng: Generator) -> bool:
        levels = [each.level for each in reviews([1] * _REVIEWED, rng)]
        return any(level and level.new_business and level.new_business.trend for level in levels)

    def lockdown(rng: Generator) -> Answers:
        _, during, after = reviews([1, 0.65, 1], rng)
        return {"goes to the committee": bool(during.call and during.call.is_sudden), "OK after it": not after.call}

    def shift(rng: Generator) -> Answers:
        first, second = reviews([1.15, 1.15], rng)
        return {"called at once": bool(first.call), "called by its second quarter": bool(first.call or second.call)}

    def flips(rng: Generator) -> bool:
        calls = [bool(each.call) for each in reviews([1 + limits.level_error] * _REVIEWED, rng)]
        return sum(one != next_ for one, next_ in pairwise(calls)) > 2

    steady = partial(obeyed, lambda _: np.log(1.1) * _YEARS)
    return {
        "steady 10% a year": Check(steady, aims={"price error in the last year": Aim(at_most=0.045)}),
        **{name: Check(partial(obeyed, path)) for name, path in _PATHS.items()},
        "a trend of 5%": Check(partial(named, 0.05), at_least=0.9),
        "a trend of 10%": Check(partial(named, 0.1), at_least=0.9),
        "a flat book is ever given a trend": Check(flat, at_most=0.05),
        "a quarter 35% down": Check(lockdown, at_least=0.9),
        "a lasting rise of 15%": Check(shift, aims={"called by its second quarter": Aim(at_least=0.95)}),
        "a level just at the threshold: the call comes, goes and comes again": Check(flips, at_most=0.1),
    }
