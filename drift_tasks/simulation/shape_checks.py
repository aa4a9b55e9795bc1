"""How often one look catches drift of a random shape, and names its factors first."""

from collections.abc import Callable

from numpy.random import Generator

from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Aim, Answer, Check
from drift_tasks.simulation.draws import World
from drift_tasks.simulation.drifts import Drift, old_misfit, scaled, shapes
from drift_tasks.simulation.scenarios import assess_pair

DRIFT = 0.12  # the typical mispricing of each shape
OTHER_DRIFTS = (0.06, 0.09, 0.18, 0.27)  # at which power is measured too, over all the shapes
_NAMED = "its factors come first in the brief"
_MUST_BE_NAMED = ("a slope", "a bend", "a pocket")


def shape_checks(book: Book, claims: float) -> dict[str, Check]:
    """The aims are those of a frequency book of 7,000 claims. For another they only measure."""
    draws = shapes(book)
    has_aims = book.is_frequency and claims >= 7000

    def drifted(
        draw: Callable[[Book, Generator], Drift] | None, size: float
    ) -> Callable[[Generator], dict[str, Answer]]:
        def run(rng: Generator) -> dict[str, Answer]:
            truth, drift = old_misfit(book, rng), (draw or draws[str(rng.choice(list(draws)))])(book, rng)
            result = assess_pair((book, World(truth), World(truth * scaled(book, drift.log_error, size))), claims, rng)
            answers: dict[str, Answer] = {"REFIT": result.verdict == "REFIT"}
            if draw and drift.features:
                first = {result.brief[0].feature, result.brief[0].other_feature} - {None} if result.brief else set()
                answers[_NAMED] = first == drift.features if result.verdict == "REFIT" else None
            return answers

        return run

    def healthy(rng: Generator) -> dict[str, Answer]:
        truth = World(old_misfit(book, rng))
        return {"REFIT": assess_pair((book, truth, truth), claims, rng).verdict == "REFIT"}

    checks = {"no drift": Check(healthy, at_most=0.05)}
    for name, draw in draws.items():
        aims = {"REFIT": Aim(at_least=0.8)} | ({_NAMED: Aim(at_least=0.85)} if name in _MUST_BE_NAMED else {})
        checks[f"{name}, {DRIFT:.0%}"] = Check(drifted(draw, DRIFT), aims=aims if has_aims else {})
    for size in sorted((DRIFT, *OTHER_DRIFTS)):
        aims = {"REFIT": Aim(at_least=0.92)} if has_aims and size >= DRIFT else {}
        checks[f"any shape, {size:.0%}"] = Check(drifted(None, size), aims=aims)
    return checks
