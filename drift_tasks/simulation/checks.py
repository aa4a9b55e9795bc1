"""Simulated reference and monitor windows with a known right verdict, and checks of intervals and stated power."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.random import Generator

from drift_tasks.assessment.result import Result
from drift_tasks.decision.verdict import Verdict
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.worlds import World, draw_window, judge
from drift_tasks.sources.window import Windows
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.tails import Z_95

_LEVEL_SHIFT = 0.09
_LEVEL_ERRORS = 4
_PILOT_RUNS = 40

Pair = tuple[Book, World, World]
_LEVEL = 1.09
_INTERVALS = ("A/E and the factor", "a band's A/E", "a segment's A/E", "the change in mix-adjusted Gini")


Answer = bool | float | None  # whether it happened, or how large it was; None where the question does not arise


@dataclass(frozen=True)
class Scenario:
    truth: Verdict
    run: Callable[[Generator], Result]
    planted: tuple[str, str] | None = None  # the drifted feature and segment, which the result should rank first


def assess_pair(pair: Pair, claims: float, rng: Generator) -> Result:
    book, before, after = pair
    return judge(book, Windows(draw_window(book, before, claims, rng), draw_window(book, after, claims, rng)))


def pilot(book: Book, claims: float, figure: Callable[[Result], float | None]) -> float:
    """The median of a figure over a few simulated runs in which the model is right."""
    healthy, rng = World(book.predicted), np.random.default_rng(0)
    figures = [figure(assess_pair((book, healthy, healthy), claims, rng)) for _ in range(_PILOT_RUNS)]
    return float(np.median([each for each in figures if each is not None] or [0]))


def verdict_scenarios(book: Book, claims: float) -> dict[str, Scenario]:
    """Scenarios with a known right verdict: a shift of level, or true rates that are the predictions to a power.

    For frequency the shift is ±9% and the powers 0.7 and 1.3. Other models get 4 standard errors (at least 9%) and 0.5.
    """
    model, is_frequency = book.predicted, book.is_frequency
    up, down = 1 + _LEVEL_SHIFT, 1 - _LEVEL_SHIFT
    if not is_frequency:
        spread = _LEVEL_ERRORS * pilot(
            book.without_features(), claims, lambda result: result.ae.se if result.ae else None
        )
        up, down = max(up, float(np.exp(spread))), min(down, float(np.exp(-spread)))
    rise, fall = f"level {up - 1:+.0%}", f"level {down - 1:+.0%}"
    healthy, narrower, younger = World(model), worlds.narrower(book), worlds.younger(book)
    flatter = worlds.to_the_power(book, 0.7 if is_frequency else 0.5)

    def becomes(rate: Floats = model, mix: Floats | None = None) -> Callable[[Generator], Pair]:
        return lambda _: (book, healthy, World(rate, mix))

    def misfit(level: float = 1, mix: Floats | None = None) -> Callable[[Generator], Pair]:
        def pair(rng: Generator) -> Pair:
            truth = worlds.old_misfit(book, rng)
            return book, World(truth), World(truth * level, mix)

        return pair

    def scenario(truth: Verdict, pair: Callable[[Generator], Pair], planted: tuple[str, str] | None = None) -> Scenario:
        return Scenario(truth, lambda rng: assess_pair(pair(rng), claims, rng), planted)

    ok, recalibrate, refit = (partial(scenario, truth) for truth in _TRUTHS)
    noisy, large, coarse = World(model, dispersion=1.5), World(model, size=10), worlds.coarse_tariff(book)
    scenarios = {
        "stable": ok(becomes()),
        "old misfit": ok(misfit()),
        "narrower mix": ok(becomes(mix=narrower)),
        "younger mix": ok(becomes(mix=younger)),
        "younger mix, old misfit": ok(misfit(mix=younger)),
        "coarse tariff": ok(lambda _: (coarse, healthy, healthy)),
        "reference 10 times as large": ok(lambda _: (book, large, healthy)),
        "monitor 10 times as large": ok(lambda _: (book, healthy, large)),
    }
    if book.family.per_year:
        scenarios["overdispersed"] = ok(lambda _: (book, noisy, noisy))
    if book.spec.traits.has_amounts:
        wild = replace(book, claim_sizes="wild")
        scenarios["stable, tail with no variance"] = ok(lambda _: (wild, healthy, healthy))
    scenarios |= {
        rise: recalibrate(becomes(model * up)),
        fall: recalibrate(becomes(model * down)),
        f"{rise}, younger mix": recalibrate(becomes(model * up, younger)),
        f"{fall}, narrower mix": recalibrate(becomes(model * down, narrower)),
        f"{rise}, old misfit": recalibrate(misfit(up)),
        f"{fall}, old misfit": recalibrate(misfit(down)),
        "flatter": refit(becomes(flatter)),
        f"flatter, {rise}": refit(becomes(flatter * up)),
    }
    if not is_frequency:
        return scenarios
    steeper, regional = worlds.to_the_power(book, 1.3), worlds.one_region_up(book)
    region = book.region.feature, book.region.label
    return scenarios | {
        "steeper": refit(becomes(steeper)),
        f"steeper, {fall}": refit(becomes(steeper * down)),
        "one region +40%": refit(becomes(regional), region),
        f"one region +40%, {rise}": refit(becomes(regional * up), region),
        "new segment +50%": refit(partial(worlds.new_segment, book), (worlds.NEW_FEATURE, worlds.NEW_SEGMENT)),
    }


_TRUTHS: tuple[Verdict, ...] = ("OK", "RECALIBRATE", "REFIT")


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

    A run may instead return several named answers. Each is held to its own bounds in `aims`, or else to this check's.
    An answer with no bounds is only measured.
    """

    run: Callable[[Generator], bool | Mapping[str, Answer]]
    at_least: float | None = None
    at_most: float | None = None
    aims: Mapping[str, Aim] = field(default_factory=dict)

    def aim(self, question: str) -> Aim | None:
        if self.at_least is None and self.at_most is None:
            return self.aims.get(question)
        return self.aims.get(question) or Aim(self.at_least or 0.0, 1.0 if self.at_most is None else self.at_most)


def interval_checks(book: Book, claims: float) -> dict[str, Check]:
    model, plain = book.predicted, book.without_features()
    dispersion = 1.5 if book.is_frequency else 1.0

    def assessed(rate: Floats, rng: Generator) -> Result:
        before, after = World(model, dispersion=dispersion), World(rate, dispersion=dispersion)
        return assess_pair((book, before, after), claims, rng)

    def covered(rng: Generator) -> dict[str, bool]:
        result = assessed(model * _LEVEL, rng)
        if not (result.recalibration and result.autocalibration and result.gini and result.gini.adjusted):
            return dict.fromkeys(_INTERVALS, False)  # an interval that is missing covers nothing
        cells = {"a band's A/E": result.autocalibration.bands, "a segment's A/E": result.segments[book.region.feature]}
        chosen = {name: table[rng.integers(len(table))] for name, table in cells.items()}
        return {
            "A/E and the factor": result.recalibration.low <= _LEVEL <= result.recalibration.high,
            **{name: cell.low <= _LEVEL <= cell.high for name, cell in chosen.items()},
            "the change in mix-adjusted Gini": abs(result.gini.adjusted.z) <= Z_95,
        }

    def caught(world: Floats, step: str) -> Check:
        def run(rng: Generator) -> bool:
            questions = assess_pair((plain, World(model), World(world)), claims, rng).questions
            return any(question.answer for question in questions if question.step == step)

        return Check(run, at_least=0.75, at_most=0.85)

    rise = pilot(plain, claims, lambda result: result.power.level_rise if result.power else None)
    fall = pilot(plain, claims, lambda result: result.power.level_fall if result.power else None)
    drop = pilot(plain, claims, lambda result: result.power.gini_drop if result.power else None)
    return {
        "95% interval covers": Check(covered, at_least=0.93, at_most=0.97),
        f"stated level rise ({rise:+.1%}) is caught": caught(model * (1 + rise), "3"),
        f"stated level fall ({-fall:+.1%}) is caught": caught(model * (1 - fall), "3"),
        f"stated Gini drop ({drop:.3f}) is caught": caught(worlds.with_gini_drop(book, drop), "1"),
    }
