"""Simulated reference and monitor windows with a known right verdict, and checks of intervals and stated power."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from drift_tasks.assessment.result import Result
from drift_tasks.decision.verdict import Verdict
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.worlds import World, assess_pair
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.tails import Z_95

_LEVEL_SHIFT = 0.09
_LEVEL_ERRORS = 4
_PILOT_RUNS = 40
_LEVEL = 1.09
_INTERVALS = ("A/E and the factor", "a band's A/E", "a segment's A/E", "the change in mix-adjusted Gini")


Answer = bool | float | None  # whether it happened, or how large it was; None where the question does not arise
Answers = dict[str, Answer]


@dataclass(frozen=True)
class Aim:
    at_least: float = 0.0
    at_most: float = 1.0

    def __post_init__(self) -> None:
        if self.at_least <= 0 and self.at_most == 1:
            raise ValueError("An aim of 0 to 1 could not be missed.")


@dataclass(frozen=True)
class Check:
    """A simulated run with a yes/no answer, and bounds on the share of runs that should answer yes.

    A run may instead return several named answers. They share those bounds, or else each has its own in `aims`.
    An answer with no bounds is only measured.
    """

    run: Callable[[Generator], bool | Mapping[str, Answer]]
    at_least: float = 0.0
    at_most: float = 1.0
    aims: Mapping[str, Aim] = field(default_factory=dict)
    truth: Verdict | None = None  # the right verdict, if the check was made by `scenario`

    def aim(self, question: str) -> Aim | None:
        return Aim(self.at_least, self.at_most) if self.at_least or self.at_most < 1 else self.aims.get(question)


def scenario(truth: Verdict, assess: Callable[[Generator], Result], planted: tuple[str, str] | None = None) -> Check:
    """A check of a verdict. `planted` is the drifted feature and segment, which a REFIT should rank first."""

    def run(rng: Generator) -> Answers:
        result = assess(rng)
        first = next(((item.feature, item.cell and item.cell.label) for item in result.brief), None)
        return {
            result.verdict: True,
            f"textbook {result.textbook_verdict or 'NO_VERDICT'}": True,
            "planted first": first == planted if planted and result.verdict == "REFIT" else None,
            "A/E": result.ae.ratio if result.ae else None,
            "raw A/E": result.development.raw_ae if result.ae else None,
        }

    return Check(run, truth=truth)


def _pilot(book: Book, claims: float) -> list[Result]:
    """A few simulated runs in which the model is right, whose standard errors and stated power size the drifts."""
    healthy, rng = World(book.predicted), np.random.default_rng(0)
    return [assess_pair(book.without_features(), healthy, healthy, claims, rng) for _ in range(_PILOT_RUNS)]


def _median(figures: Iterable[float | None]) -> float:
    return float(np.median([each for each in figures if each is not None] or [0]))


def verdict_scenarios(book: Book, claims: float) -> dict[str, Check]:
    """Scenarios with a known right verdict: a shift of level, or true rates that are the predictions to a power.

    For frequency the shift is ±9% and the powers 0.7 and 1.3. Other models get 4 standard errors (at least 9%) and 0.5.
    """
    model, is_frequency = book.predicted, book.is_frequency
    up, down = 1 + _LEVEL_SHIFT, 1 - _LEVEL_SHIFT
    if not is_frequency:
        spread = _LEVEL_ERRORS * _median(result.ae.se for result in _pilot(book, claims) if result.ae)
        up, down = max(up, float(np.exp(spread))), min(down, float(np.exp(-spread)))
    rise, fall = f"level {up - 1:+.0%}", f"level {down - 1:+.0%}"
    healthy, narrower, younger = World(model), worlds.narrower(book), worlds.younger(book)
    flatter = worlds.to_the_power(book, 0.7 if is_frequency else 0.5)

    def pair(after: World = healthy, before: World = healthy, book: Book = book) -> Callable[[Generator], Result]:
        return partial(assess_pair, book, before, after, claims)

    def misfit(rng: Generator, level: float = 1, mix: Floats | None = None) -> Result:
        truth = worlds.regional_misfit(book, rng)
        return assess_pair(book, World(truth), World(truth * level, mix), claims, rng)

    def new_segment(rng: Generator) -> Result:
        return assess_pair(*worlds.new_segment(book, rng), claims, rng)

    noisy, large = World(model, dispersion=1.5), World(model, size=10)
    scenarios = {
        "stable": scenario("OK", pair()),
        "old misfit": scenario("OK", misfit),
        "narrower mix": scenario("OK", pair(World(model, narrower))),
        "younger mix": scenario("OK", pair(World(model, younger))),
        "younger mix, old misfit": scenario("OK", partial(misfit, mix=younger)),
        "coarse tariff": scenario("OK", pair(book=worlds.coarse_tariff(book))),
        "reference 10 times as large": scenario("OK", pair(before=large)),
        "monitor 10 times as large": scenario("OK", pair(large)),
    }
    if book.family.per_year:
        scenarios["overdispersed"] = scenario("OK", pair(noisy, noisy))
    if book.family.has_amounts:
        scenarios["stable, tail with no variance"] = scenario("OK", pair(book=replace(book, claim_sizes="wild")))
    scenarios |= {
        rise: scenario("RECALIBRATE", pair(World(model * up))),
        fall: scenario("RECALIBRATE", pair(World(model * down))),
        f"{rise}, younger mix": scenario("RECALIBRATE", pair(World(model * up, younger))),
        f"{fall}, narrower mix": scenario("RECALIBRATE", pair(World(model * down, narrower))),
        f"{rise}, old misfit": scenario("RECALIBRATE", partial(misfit, level=up)),
        f"{fall}, old misfit": scenario("RECALIBRATE", partial(misfit, level=down)),
        "flatter": scenario("REFIT", pair(World(flatter))),
        f"flatter, {rise}": scenario("REFIT", pair(World(flatter * up))),
    }
    if not is_frequency:
        return scenarios
    steeper, regional = worlds.to_the_power(book, 1.3), worlds.one_region_up(book)
    region = book.region.feature, book.region.label
    return scenarios | {
        "steeper": scenario("REFIT", pair(World(steeper))),
        f"steeper, {fall}": scenario("REFIT", pair(World(steeper * down))),
        "one region +40%": scenario("REFIT", pair(World(regional)), region),
        f"one region +40%, {rise}": scenario("REFIT", pair(World(regional * up)), region),
        "new segment +50%": scenario("REFIT", new_segment, (worlds.NEW_FEATURE, worlds.NEW_SEGMENT)),
    }


def interval_checks(book: Book, claims: float) -> dict[str, Check]:
    model, plain = book.predicted, book.without_features()
    dispersion = 1.5 if book.is_frequency else 1.0

    def covered(rng: Generator) -> dict[str, bool]:
        before, after = World(model, dispersion=dispersion), World(model * _LEVEL, dispersion=dispersion)
        result = assess_pair(book, before, after, claims, rng)
        if not (result.recalibration and result.autocalibration and result.gini and result.gini.adjusted):
            return dict.fromkeys(_INTERVALS, False)  # an interval that is missing covers nothing
        cells = {"a band's A/E": result.autocalibration.bands, "a segment's A/E": result.segments[book.region.feature]}
        chosen = {name: table[rng.integers(len(table))] for name, table in cells.items()}
        return {
            "A/E and the factor": result.recalibration.low <= _LEVEL <= result.recalibration.high,
            **{name: cell.low <= _LEVEL <= cell.high for name, cell in chosen.items()},
            "the change in mix-adjusted Gini": abs(result.gini.adjusted.z) <= Z_95,
        }

    def is_caught(rate: Floats, step: str, rng: Generator) -> bool:
        questions = assess_pair(plain, World(model), World(rate), claims, rng).questions
        return any(question.answer for question in questions if question.step == step)

    def caught(rate: Floats, step: str) -> Check:
        return Check(partial(is_caught, rate, step), at_least=0.75, at_most=0.85)

    stated = [result.power for result in _pilot(book, claims) if result.power]
    rise, fall = _median(each.level_rise for each in stated), _median(each.level_fall for each in stated)
    drop = _median(each.gini_drop for each in stated)
    return {
        "95% interval covers": Check(covered, at_least=0.93, at_most=0.97),
        f"stated level rise ({rise:+.1%}) is caught": caught(model * (1 + rise), "3"),
        f"stated level fall ({-fall:+.1%}) is caught": caught(model * (1 - fall), "3"),
        f"stated Gini drop ({drop:.3f}) is caught": caught(worlds.with_gini_drop(book, drop), "1"),
    }
