"""Simulates a team that monitors a book quarter after quarter, and measures how often the verdicts are right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from itertools import islice

import numpy as np
from numpy.random import Generator

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec, Recalibration
from drift_tasks.decision.timeline import Timeline
from drift_tasks.development.days import day_number
from drift_tasks.periods import Period, Span
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Aim, Answers, Check
from drift_tasks.simulation.drifts import old_misfit
from drift_tasks.simulation.worlds import World, draw_window, without_bootstrap
from drift_tasks.sources.assembly import Assembly
from drift_tasks.sources.model_history.factors import ANNUAL_TERM_DAYS, Timing, multiple_held, multiple_in_force
from drift_tasks.sources.window import Window, Windows
from drift_tasks.stats.arrays import Floats

LAST_OF_REFERENCE = Period.parse("2020Q4")
_RUN_DAYS, _ACT_DAYS = 30, 45  # days after a quarter's end until its run, and until a factor from it goes live
QUARTERS = 12
HEALTHY_SIZES = (170, 700, 7000)  # claims a quarter
_SEASONS = (1.08, 1.0, 0.92, 1.0)  # from January on
_SHIFT_TO_OBEY, _NEAR_ENOUGH = 1.15, 0.03


@dataclass
class Team:
    """Monitors one version of a model. With `obeys`, it applies each factor that it is asked for, at renewal."""

    book: Book
    claims: float
    rng: Generator
    rolling: bool = False
    obeys: bool = False
    recalibrations: list[Recalibration] = field(default_factory=list)

    def results(self, reference: Sequence[Floats], quarters: Sequence[Floats]) -> Iterator[Result]:
        """Yields each quarter's result. `reference` and `quarters` hold true rates, one array a quarter."""
        before = self._draw(reference, LAST_OF_REFERENCE)
        timeline = Timeline()
        for number, rate in enumerate(quarters, 1):
            period = LAST_OF_REFERENCE.shifted(number)
            now = self._draw([rate], period)
            spec = without_bootstrap(self.book.spec).model_copy(update={"recalibrations": list(self.recalibrations)})
            windows = _assembled(spec, before, now, period.end + timedelta(days=_RUN_DAYS))
            assessor = Assessor(spec, windows, RunInfo(rolling_reference=self.rolling, synthetic=True))
            timeline = assessor.extend_timeline(timeline)
            result = assessor.result_on(timeline)
            review = result.advice.review.model_copy(update={"figures": result.figures})
            timeline = timeline.model_copy(
                update={"reviews": [*timeline.reviews, review], "last": review, "advice": result.advice}
            )
            if self.obeys and result.verdict == "RECALIBRATE" and not result.escalate:
                written_from = period.end + timedelta(days=_ACT_DAYS)
                self.recalibrations += [
                    Recalibration(written_from=written_from, factor=change.factor, trend=change.trend)
                    for change in result.changes
                ]
            before = now if self.rolling else before
            yield result

    def _draw(self, rates: Sequence[Floats], last: Period) -> Window:
        """Draws the quarters up to `last`. If the team `obeys`, a term carries only the factors it was written with."""
        period = Span.between(last.shifted(1 - len(rates)), last)
        window = draw_window(self.book, [World(rate) for rate in rates], self.claims, self.rng, period)
        if not self.obeys:
            return window
        rows = window.outcomes()
        exposed = self.rng.integers(day_number(period.start), day_number(period.end), len(rows.actual))
        written = (exposed - self.rng.integers(0, ANNUAL_TERM_DAYS, len(exposed))).astype(np.int32)
        scored = replace(rows, predicted=rows.predicted * multiple_held(Timing(written), self.recalibrations, []))
        return replace(window, outcomes=lambda: scored, written=lambda: written)


def _assembled(spec: ModelSpec, reference: Window, monitor: Window, day: date) -> Windows:
    return Assembly(spec, lambda: reference, lambda: monitor, day=day).windows


def history_checks(book: Book, claims: float) -> dict[str, Check]:
    """Checks of verdicts over many quarters. Drift is planted only in a frequency book, and only if `claims` is 0."""
    checks = {}
    for size in [claims] if claims else HEALTHY_SIZES:
        name = f"healthy, {size:,.0f} claims"
        checks[name] = _healthy(book, size)
        checks[f"{name}, rolling reference"] = _healthy(book, size, rolling=True)
        checks[f"{name}, seasons of ±8% and a year's reference"] = _healthy(book, size, seasons=_SEASONS)
    if claims or not book.is_frequency:
        return checks
    return checks | {
        "level +9%, 700 claims": _level(book, 700, 1.09, by=4),
        "level +12%, 170 claims": _level(book, 170, 1.12, by=8),
        "a tenth 40% off, 3,500 claims": _region(book, 3500, by=2, at_least=0.9),
        "a tenth 40% off, 700 claims": _region(book, 700, by=8, at_least=0.55),
        "a tenth 40% off after two years, 3,500 claims": _region(book, 3500, by=3, at_least=0.9, healthy_quarters=8),
        "level +15%, obeyed at renewal, 3,500 claims": _obeyed(book, 3500),
    }


def trend_checks(book: Book, claims: float) -> dict[str, Check]:
    model, plain = book.predicted, book.without_features()
    slide = [worlds.with_gini_drop(book, 0.01 * quarter) for quarter in range(9)]
    creep = [model * (1 + 0.01 * quarter) for quarter in range(9)]
    seasons = [model * _SEASONS[(quarter - 1) % 4] for quarter in range(QUARTERS + 1)]
    broken = [model] * 2 + [worlds.to_the_power(book, 0.6)] * 7

    def runs(rates: list[Floats], rng: Generator, *, rolling: bool = False) -> Iterator[Result]:
        return Team(plain, claims, rng, rolling=rolling).results(rates[:1], rates[1:])

    def alarm(rates: list[Floats], rng: Generator, *, rolling: bool = False) -> bool:
        return any(run.trend.alarm for run in runs(rates, rng, rolling=rolling))

    def stays_refit(rng: Generator) -> bool:
        return {run.verdict for run in list(runs(broken, rng, rolling=True))[1:]} == {"REFIT"}

    def ends_ok(rng: Generator) -> bool:
        return list(runs(seasons[: rng.integers(6, 14)], rng))[-1].verdict == "OK"

    return {
        "healthy: any alarm in 12 quarters": Check(partial(alarm, [model] * 13), at_most=0.05),
        "steady A/E of 1.03: any alarm in 12 quarters": Check(partial(alarm, [model * 1.03] * 13), at_most=0.05),
        "seasons of ±8%: any alarm in 12 quarters": Check(partial(alarm, seasons), at_most=0.05),
        "Gini −0.01 a quarter: alarm by quarter 8": Check(partial(alarm, slide), at_least=0.9),
        "the same, rolling reference": Check(partial(alarm, slide, rolling=True), at_least=0.9),
        "level +1% a quarter: alarm by quarter 8": Check(partial(alarm, creep), at_least=0.85),
        "breaks in quarter 2, rolling reference: REFIT from then on": Check(stays_refit, at_least=0.9),
        "seasons of ±8%, a quarter's reference: a quarter of years 2 and 3 is OK": Check(ends_ok, at_least=0.9),
    }


def _healthy(book: Book, claims: float, *, rolling: bool = False, seasons: Sequence[float] = (1.0,)) -> Check:
    def run(rng: Generator) -> Answers:
        truth = old_misfit(book, rng)
        year = [truth * season for season in seasons]
        results = Team(book, claims, rng, rolling=rolling).results(year, year * (QUARTERS // len(year)))
        verdicts = {result.verdict for result in results}
        return {"ever REFIT": "REFIT" in verdicts, "ever RECALIBRATE": "RECALIBRATE" in verdicts}

    refits, recalibrations = (0.05, 0.10) if book.is_frequency else (0.07, 0.12)
    return Check(run, aims={"ever REFIT": Aim(at_most=refits), "ever RECALIBRATE": Aim(at_most=recalibrations)})


def _level(book: Book, claims: float, level: float, *, by: int) -> Check:
    caught, error, covered = f"RECALIBRATE by quarter {by}", "mean error of the first factor", "its interval covers"

    def run(rng: Generator) -> Answers:
        truth = old_misfit(book, rng)
        results = Team(book, claims, rng).results([truth], [truth * level] * by)
        fix = next((each.pooled.level for each in results if each.pooled and each.verdict == "RECALIBRATE"), None)
        if not fix:
            return {caught: False, error: None, covered: None}
        return {caught: True, error: abs(fix.factor - level), covered: fix.factor_low <= level <= fix.factor_high}

    return Check(run, aims={caught: Aim(at_least=0.9), error: Aim(at_most=0.05), covered: Aim(at_least=0.9)})


def _region(book: Book, claims: float, *, by: int, at_least: float, healthy_quarters: int = 0) -> Check:
    caught, delay = f"REFIT by its quarter {by}", "mean quarters to catch it"

    def run(rng: Generator) -> Answers:
        truth = old_misfit(book, rng)
        broken = truth * worlds.one_region_up(book) / book.predicted
        results = Team(book, claims, rng).results([truth], [truth] * healthy_quarters + [broken] * by)
        since_the_break = enumerate(islice(results, healthy_quarters, None), 1)
        age = next((age for age, result in since_the_break if result.verdict == "REFIT"), None)
        return {caught: age is not None, delay: age and float(age)}

    return Check(run, aims={caught: Aim(at_least=at_least)})


def _obeyed(book: Book, claims: float) -> Check:
    near, twice = "ends within 3% of the right level", "is asked twice"

    def run(rng: Generator) -> Answers:
        truth, team = old_misfit(book, rng), Team(book, claims, rng, obeys=True)
        healthy = int(rng.integers(0, 5))
        list(team.results([truth], [truth] * healthy + [truth * _SHIFT_TO_OBEY] * (QUARTERS - healthy)))
        price = multiple_in_force(Timing(None, LAST_OF_REFERENCE.shifted(QUARTERS + 1)), team.recalibrations)
        return {near: abs(price / _SHIFT_TO_OBEY - 1) <= _NEAR_ENOUGH, twice: len(team.recalibrations) > 1}

    return Check(run, aims={near: Aim(at_least=0.9), twice: Aim(at_most=0.1)})
