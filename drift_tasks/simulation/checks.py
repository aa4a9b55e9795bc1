"""Whether the report's intervals and stated power mean what they say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from numpy.random import Generator

from drift_tasks.assessment.result import Result
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.draws import World
from drift_tasks.simulation.scenarios import assess_pair, pilot
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.tails import Z_95

_LEVEL = 1.09
_INTERVALS = ("A/E and the factor", "a band's A/E", "a segment's A/E", "the change in mix-adjusted Gini")


Answer = bool | float | None  # whether it happened, or how large it was; None where the question does not arise


@dataclass(frozen=True)
class Aim:
    at_least: float = 0.0
    at_most: float = 1.0

    def __post_init__(self) -> None:
        if self.at_least <= 0 and self.at_most == 1:
            raise ValueError("An aim of 0 to 1 could not be missed.")


@dataclass(frozen=True)
class Check:
    """Something that happens or not in a run, and how often it should.

    One run may answer several questions, by name. Each then has this check's bounds, or its own in `aims`. A check
    with no bounds is a measurement, and is shown without an aim.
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
