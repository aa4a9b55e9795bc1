"""Checks that the interval of a refit's gain covers the true gain, and how often a challenger is misjudged."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from drift_tasks.assessment.result import Result
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Check
from drift_tasks.simulation.worlds import MOST_LIKELY, World, assess_pair, draw_window
from drift_tasks.stats.arrays import Categories, Floats
from drift_tasks.stats.challenger import Duel, Rivals, duel, ruling
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.policies import Policies

# The typical mispricing in the reference, and in the monitor window.
_MISFITS = {"old 5%": (0.05, 0.05), "old 12%": (0.12, 0.12), "new 12%": (0.0, 0.12), "new 30%": (0.0, 0.3)}
_MODEL_ERROR = 0.12  # the typical mispricing of a rival model
_LEVEL_GAP = 1.2  # the ratio of two rival models' levels, which should not affect which one wins
_REVIEWS = 12


def gain_checks(book: Book, claims: float) -> dict[str, Check]:
    def is_covered(before: float, after: float, rng: Generator) -> bool:
        errors = _errors_in_some_factors(book, rng)
        then, now = _off_by(book, before * errors), _off_by(book, after * errors)
        result = assess_pair(book, World(then), World(now), claims, rng)
        if not (result.gain and result.gain.refit):
            return False
        true_gain = np.sqrt(max(_saved(book, now, book.predicted, _corrected(book, result)), 0))
        return bool(result.gain.refit.low <= true_gain <= result.gain.refit.high)

    def told_apart(rng: Generator, errors: Sequence[Floats] = ()) -> dict[str, bool]:
        models = _equally_good(book, *errors or [_errors_in_some_factors(book, rng) for _ in range(2)])
        duels = [_duel(book, models, claims, rng) for _ in range(_REVIEWS)]
        winners = [ruling(duels[: review + 1]).winner for review in range(_REVIEWS)]
        return {"at one review": winners[0] is not None, f"in {_REVIEWS} reviews": any(winners)}

    def wins(rng: Generator) -> dict[str, bool]:
        right, wrong = book.predicted / _LEVEL_GAP, _off_by(book, 2 * _MODEL_ERROR * _errors_in_some_factors(book, rng))
        seats = {"champion": (right, wrong), "challenger": (wrong, right)}
        return {f"as {seat}": ruling([_duel(book, pair, claims, rng)]).winner == seat for seat, pair in seats.items()}

    covered, steep_and_flat = "refit's gain is covered, misfit", partial(told_apart, errors=(book.z, -book.z))
    return {
        **{f"{covered} {name}": Check(partial(is_covered, *sizes), at_least=0.9) for name, sizes in _MISFITS.items()},
        "equal models are told apart": Check(told_apart, at_most=0.05),
        "equal models, one steep and one flat, are told apart": Check(steep_and_flat, at_most=0.05),
        f"a right model beats one {2 * _MODEL_ERROR:.0%} off": Check(wins, at_least=0.8),
    }


def _errors_in_some_factors(book: Book, rng: Generator) -> Floats:
    """Log errors with a standard deviation of 1, in random factors: a slope if numeric, else an error by category."""
    errors = np.zeros(len(book.predicted))
    for name in rng.choice(list(book.features), rng.integers(1, len(book.features) + 1), replace=False):
        values = book.features[name]
        if isinstance(values, Categories):
            errors += rng.normal(size=len(values.names) + 1)[values.codes]
        else:
            errors += rng.normal() * np.sqrt(12) * np.searchsorted(np.sort(values), values) / len(values)
    errors -= np.average(errors, weights=book.expected)
    return errors / (np.sqrt(np.average(errors**2, weights=book.expected)) or 1)


def _off_by(book: Book, errors: Floats) -> Floats:
    rate = book.predicted * np.exp(errors)
    return np.minimum(rate, MOST_LIKELY) if book.family.is_binary else rate


def _corrected(book: Book, result: Result) -> Floats:
    """The model's predictions with the indicated relativities, as a user would apply them."""
    indicated = {(each.feature, each.label): each.indicated for each in result.gain.relativities} if result.gain else {}
    factor = np.ones(len(book.predicted))
    for name, drift in result.features.items():
        by_bin = np.array([indicated.get((name, label), 1.0) for label in drift.bins.labels])
        factor *= by_bin[drift.bins.codes(book.features[name])]
    if result.complement:
        return 1 - np.minimum((1 - book.predicted) * factor, MOST_LIKELY)
    return _off_by(book, np.log(factor))


def _saved(book: Book, truth: Floats, champion: Floats, challenger: Floats) -> float:
    """The expected deviance that the challenger saves, scaled so that its square root is a typical mispricing."""
    family, mean = Distribution.of(book.family), book.exposure * truth
    rivals = Rivals(family, mean, book.exposure, champion, challenger, Policies()).at_best_levels()
    return float(rivals.saved.sum() / rivals.scale)


def _equally_good(book: Book, errors: Floats, other_errors: Floats) -> tuple[Floats, Floats]:
    """Two wrong models with the same expected deviance, on a book whose own predictions are the truth."""
    champion = _off_by(book, _MODEL_ERROR * errors)

    def challenger(size: float) -> Floats:
        return _off_by(book, size * other_errors) / _LEVEL_GAP

    size = brentq(lambda size: _saved(book, book.predicted, champion, challenger(size)), 0, 1, xtol=1e-5)
    return champion, challenger(size)


def _duel(book: Book, models: tuple[Floats, Floats], claims: float, rng: Generator) -> Duel:
    scored = replace(book, features={"champion": models[0], "challenger": models[1]})
    window = draw_window(scored, [World(book.predicted)], claims, rng)
    rows, (champion, challenger) = window.outcomes(), (np.asarray(window.feature(name)) for name in scored.features)
    rivals = Rivals(Distribution.of(book.family), rows.actual, rows.exposure, champion, challenger, Policies())
    return duel(rivals.rebalanced(), "challenger")
