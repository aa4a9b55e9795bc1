"""Books that are monitored quarter after quarter, each run remembering the earlier ones as the record would."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from numpy.random import Generator

from drift_tasks.assessment.result import Result
from drift_tasks.periods import Period
from drift_tasks.record import series
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Check
from drift_tasks.simulation.draws import World, draw_window, judge
from drift_tasks.sources.window import Windows
from drift_tasks.stats.arrays import Floats

_BASELINE = Period.parse("2020Q4")
_SEASONS = (1.0, 1.08, 1.0, 0.92)  # from the baseline's quarter on: autumn, winter, spring, summer


def monitor_quarters(
    book: Book, rates: list[Floats], claims: float, rng: Generator, *, rolling: bool = False
) -> Iterator[Result]:
    """`rates` holds the truth of quarter zero, the baseline, and of each quarter after it."""
    windows = {_BASELINE: draw_window(book, World(rates[0]), claims, rng, _BASELINE)}
    entries: list[series.Entry] = []
    version = book.spec.version
    for number, rate in enumerate(rates[1:], start=1):
        period = _BASELINE.shifted(number)
        windows[period] = draw_window(book, World(rate), claims, rng, period)
        reference = period.shifted(-1) if rolling else _BASELINE
        anchor = series.anchor(entries, period, version) if rolling else None
        three = Windows(
            windows[reference], windows[period], windows[anchor] if anchor and anchor != reference else None
        )
        result = judge(book, three, series.memory(entries, period, version, []), rolling=rolling)
        entries.append(_entry(result, period, reference))
        yield result


def trend_checks(book: Book, claims: float) -> dict[str, Check]:
    model, plain = book.predicted, book.without_features()
    slide = [worlds.with_gini_drop(book, 0.01 * quarter) for quarter in range(9)]
    creep = [model * (1 + 0.01 * quarter) for quarter in range(9)]
    seasons = [model * _SEASONS[quarter % 4] for quarter in range(13)]
    broken = [model] * 2 + [worlds.to_the_power(book, 0.6)] * 7

    def alarm(rates: list[Floats], *, rolling: bool = False) -> Callable[[Generator], bool]:
        return lambda rng: any(run.trend.alarm for run in monitor_quarters(plain, rates, claims, rng, rolling=rolling))

    def verdicts(rates: list[Floats], rng: Generator, *, rolling: bool = False) -> list[str]:
        return [run.verdict for run in monitor_quarters(book, rates, claims, rng, rolling=rolling)]

    return {
        "healthy: any alarm in 12 quarters": Check(alarm([model] * 13), at_most=0.05),
        "steady A/E of 1.03: any alarm in 12 quarters": Check(alarm([model * 1.03] * 13), at_most=0.05),
        "seasons of ±8%: any alarm in 12 quarters": Check(alarm(seasons), at_most=0.05),
        "Gini −0.01 a quarter: alarm by quarter 8": Check(alarm(slide), at_least=0.9),
        "the same, rolling reference": Check(alarm(slide, rolling=True), at_least=0.9),
        "level +1% a quarter: alarm by quarter 8": Check(alarm(creep), at_least=0.85),
        "breaks in quarter 2, rolling reference: REFIT from then on": Check(
            lambda rng: set(verdicts(broken, rng, rolling=True)[1:]) == {"REFIT"}, at_least=0.9
        ),
        "seasons of ±8%: a quarter of years 2 and 3 is OK": Check(
            lambda rng: verdicts(seasons[: rng.integers(6, 14)], rng)[-1] == "OK", at_least=0.9
        ),
        "healthy, rolling reference: any REFIT in 12 quarters": Check(
            lambda rng: "REFIT" in verdicts([model] * 13, rng, rolling=True)
        ),
    }


def _entry(result: Result, period: Period, reference: Period) -> series.Entry:
    return series.Entry(
        run_id=str(period),
        model=result.run.model,
        version=result.model.version,
        period=period,
        reference=reference,
        as_at=period.end,
        extracted_at=datetime.combine(period.end, datetime.min.time(), UTC),
        verdict=result.verdict,
        digest="",
        folder="",
        figures=result.figures,
        reference_figures=result.reference_figures,
        recalibrations=[],
    )
