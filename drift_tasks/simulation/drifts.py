"""Plants drift of a random shape in random factors, and measures how often a run detects, names and corrects it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import Period
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Aim, Answers, Check
from drift_tasks.simulation.worlds import World, assess_pair, draw_window, rebalanced, without_bootstrap
from drift_tasks.sources.window import Windows
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.distribution import Distribution, is_the_commoner
from drift_tasks.stats.matching import rows_where

_POCKET_SHARES = (0.03, 0.2)  # the range of the book's share in a pocket, where segments of two features meet
_WIDEST_SD = 3  # feature values are capped at this many standard deviations, as a tariff would cap them
_LEAST_CATEGORY = 0.1  # the share of rows that a category needs to be used in a drift on two features
_MOST_DRAWS = 1000
_OLD_MISFIT = 0.05  # on the same scale as `DRIFT`
DRIFT = 0.12  # the size of each planted drift: the root mean square of true / predicted − 1
OTHER_DRIFTS = (0.06, 0.09, 0.18, 0.27)  # further sizes of drift, at which power is measured over all shapes together
_BOUGHT_SHARE = 0.2
_NAMED = "its factors come first in the brief"
_LEFT, _COVERED = "mispricing left", "its interval covers"
_MUST_BE_NAMED = ("a slope", "a bend", "a pocket")


@dataclass(frozen=True)
class Drift:
    log_error: Floats  # the log of true over predicted for each risk, before `scaled` sets its size
    features: set[str]  # the drifted features, which the result should rank first; empty if all drift


def scaled(book: Book, log_error: Floats, size: float) -> Floats:
    """Each risk's true over predicted rate, scaled so that after rebalancing its RMS distance from 1 is `size`."""
    log_error = log_error - np.average(log_error, weights=book.expected)
    spread = np.sqrt(np.average(log_error**2, weights=book.expected))

    def ratios(scale: float) -> Floats:
        return rebalanced(book, book.predicted * np.exp(scale / spread * log_error)) / book.predicted

    def excess(scale: float) -> float:
        return float(np.sqrt(np.average((ratios(scale) - 1) ** 2, weights=book.expected))) - size

    # Lowering a small pocket's claims, even to zero, may not reach `size`. The sign is then flipped to raise them.
    limit = 20 * size if excess(20 * size) > 0 else -20 * size
    return ratios(brentq(excess, 0, limit, xtol=1e-4))


def old_misfit(book: Book, rng: Generator) -> Floats:
    """True rates for a model as it was approved: a little wrong in every factor."""
    return book.predicted * scaled(book, everywhere(book, rng).log_error, _OLD_MISFIT)


def slope(book: Book, rng: Generator) -> Drift:
    name = _pick(book, rng, numeric=True)
    return Drift(_scale(book, name, rng), {name})


def bend(book: Book, rng: Generator) -> Drift:
    name = _pick(book, rng, numeric=True)
    return Drift(rng.choice([-1, 1]) * _standard(book.ranks[name]) ** 2, {name})


def everywhere(book: Book, rng: Generator) -> Drift:
    """Drift in every factor: each category gets its own error, and each numeric feature a slope and a bend."""
    total = np.zeros(len(book.exposure))
    for name, values in book.features.items():
        if isinstance(values, Categories):
            total += rng.normal(size=len(values.names) + 1)[values.codes]
        else:
            line = _standard(book.ranks[name])
            total += (rng.normal() * line + rng.normal() * _standard(line**2)) / np.sqrt(2)
    return Drift(total, set())


def pocket(book: Book, rng: Generator) -> Drift:
    for _ in range(_MOST_DRAWS):
        one, other = _two(book, rng)
        inside = _side(book, one, rng, rng.uniform(0.15, 0.45)) & _side(book, other, rng, rng.uniform(0.15, 0.45))
        if _POCKET_SHARES[0] <= np.average(inside, weights=book.expected) <= _POCKET_SHARES[1]:
            break
    return Drift(rng.choice([-1.0, 1.0]) * inside, {one, other})


def crossing(book: Book, rng: Generator) -> Drift:
    """Two factors crossed, so that each one's own A/E stays nearly level."""
    one, other = _two(book, rng)
    return Drift(_half(book, one, rng) * _half(book, other, rng), {one, other})


def changing_slope(book: Book, rng: Generator) -> Drift:
    one = _pick(book, rng, numeric=True)
    other = _pick(book, rng, but=one)
    by = _scale(book, other, rng) if other in book.numbers else _half(book, other, rng)
    return Drift(_scale(book, one, rng) * by, {one, other})


def shapes(book: Book) -> dict[str, Callable[[Book, Generator], Drift]]:
    """The shapes of drift that can be planted in this book, given the number and types of its features."""
    has_number, has_two = bool(_names(book, numeric=True)), len(_names(book)) > 1
    offered = {
        "a slope": (slope, has_number),
        "a bend": (bend, has_number),
        "a little in every factor": (everywhere, True),
        "a pocket": (pocket, has_two),
        "two factors crossed": (crossing, has_two),
        "a slope that changes with another factor": (changing_slope, has_number and has_two),
    }
    return {name: draw for name, (draw, is_possible) in offered.items() if is_possible}


def _names(book: Book, *, numeric: bool = False) -> list[str]:
    """The features that can carry drift: numeric with over 3 values, or with a category of 10% to 90% of the rows."""

    def varies(name: str) -> bool:
        values = book.features[name]
        if isinstance(values, Categories):
            return not numeric and bool(len(_common(values)))
        return len(np.unique(values[:1000])) > 3

    return [name for name in book.features if varies(name)]


def _pick(book: Book, rng: Generator, *, numeric: bool = False, but: str | None = None) -> str:
    return str(rng.choice([name for name in _names(book, numeric=numeric) if name != but]))


def _two(book: Book, rng: Generator) -> tuple[str, str]:
    one = _pick(book, rng)
    return one, _pick(book, rng, but=one)


def _common(values: Categories) -> Integers:
    shares = np.bincount(values.codes + 1)[1:] / len(values.codes)
    return np.flatnonzero((shares >= _LEAST_CATEGORY) & (shares <= 1 - _LEAST_CATEGORY))


def _side(book: Book, name: str, rng: Generator, share: float) -> Flags:
    """Flags the risks in one common category, or about `share` of the risks at one end of a numeric feature."""
    values = book.features[name]
    if isinstance(values, Categories):
        return values.codes == rng.choice(_common(values))
    ranks = book.ranks[name] / len(values)
    ranks = ranks if rng.random() < 0.5 else 1 - ranks
    return ranks <= max(share, ranks.min())


def _scale(book: Book, name: str, rng: Generator) -> Floats:
    """A numeric feature on a standardised scale. Whether that is its value or its rank, and the sign, are random."""
    raw = np.clip(_standard(book.numbers[name]), -_WIDEST_SD, _WIDEST_SD)
    return rng.choice([-1, 1]) * (raw if rng.random() < 0.5 else _standard(book.ranks[name]))


def _half(book: Book, name: str, rng: Generator) -> Floats:
    return _standard(_side(book, name, rng, 0.5))


def _standard(values: Floats | Flags) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _drifted(book: Book, names: list[str], size: float, claims: float, rng: Generator) -> tuple[Drift, Floats, Result]:
    """Adds drift of one of the shapes in `names` to an old misfit. Returns the drift, the true rates and the result."""
    old, drift = old_misfit(book, rng), shapes(book)[str(rng.choice(names))](book, rng)
    truth = old * scaled(book, drift.log_error, size)
    return drift, truth, assess_pair(book, World(old), World(truth), claims, rng)


def shape_checks(book: Book, claims: float) -> dict[str, Check]:
    """Checks of false and true REFITs. The aims for power apply only to a frequency book of 7,000 claims or more."""
    every_shape, has_aims = list(shapes(book)), book.is_frequency and claims >= 7000

    def drifted(shape: str | None, size: float, rng: Generator) -> Answers:
        drift, _, result = _drifted(book, [shape] if shape else every_shape, size, claims, rng)
        answers: Answers = {"REFIT": result.verdict == "REFIT"}
        if shape and drift.features:
            first = {result.brief[0].feature, result.brief[0].other_feature} - {None} if result.brief else set()
            answers[_NAMED] = first == drift.features if result.verdict == "REFIT" else None
        return answers

    def healthy(rng: Generator, dependent: bool = False) -> Answers:
        truth = World(old_misfit(book, rng))
        judged = worlds.with_dependent_features(book, rng) if dependent else book
        return {"REFIT": assess_pair(judged, truth, truth, claims, rng).verdict == "REFIT"}

    def bought(loading: float, rng: Generator) -> Answers:
        """Adds a new segment. It is judged as a first scheduled run, whose tests are stricter than a one-off's."""
        misfit, first = old_misfit(book, rng) / book.predicted, Period.parse("2020Q1")
        larger, *pair = worlds.new_segment(book, rng, _BOUGHT_SHARE, loading)
        before, after = (
            draw_window(larger, [replace(world, rate=world.rate * misfit)], claims, rng, first.shifted(at))
            for at, world in enumerate(pair)
        )
        assessor = Assessor(without_bootstrap(larger.spec), Windows(before, after), RunInfo(synthetic=True))
        result = assessor.run(Timeline())
        named = [item.finding.segment for item in result.brief if item.finding][:1] == [worlds.NEW_SEGMENT]
        is_refit = result.verdict == "REFIT"
        return {"REFIT": is_refit} if loading == 1 else {"REFIT, and named first": is_refit and named}

    checks = {
        "no drift": Check(healthy, at_most=0.05),
        "no drift, dependent features": Check(partial(healthy, dependent=True), at_most=0.05),
        "a new fifth, priced correctly": Check(partial(bought, 1), at_most=0.05),
        "a new fifth, 25% off": Check(partial(bought, 1.25), at_least=0.9 if has_aims else 0),
    }
    for name in every_shape:
        aims = {"REFIT": Aim(at_least=0.8)} | ({_NAMED: Aim(at_least=0.85)} if name in _MUST_BE_NAMED else {})
        checks[f"{name}, {DRIFT:.0%}"] = Check(partial(drifted, name, DRIFT), aims=aims if has_aims else {})
    for size in sorted((DRIFT, *OTHER_DRIFTS)):
        at_least = 0.92 if has_aims and size >= DRIFT else 0
        checks[f"any shape, {size:.0%}"] = Check(partial(drifted, None, size), at_least)
    return checks


def change_checks(book: Book, claims: float) -> dict[str, Check]:
    """Measures the true mispricing that is left once a run's changes have been applied, whatever its verdict."""
    every_shape, family = list(shapes(book)), Distribution.of(book.family)
    is_complement = family.is_binary and is_the_commoner(book.predicted, book.exposure)

    def mispricing(truth: Floats, rates: Floats, *, rebalanced: bool) -> float:
        if rebalanced:
            rates = family.shifted(rates, family.balancing_shift(book.exposure @ truth, book.exposure, rates))
        truth, rates = (1 - truth, 1 - rates) if is_complement else (truth, rates)
        return float(np.sqrt(np.average((truth / rates - 1) ** 2, weights=book.exposure * rates)))

    def corrected(names: list[str], size: float, rng: Generator) -> Answers:
        _, truth, result = _drifted(book, names, size, claims, rng)
        rates, stated = book.predicted, result.interim
        for change in result.changes:
            inside = rows_where(change.where, book.features.__getitem__, len(rates))
            rates = family.shifted(rates, inside * np.log(change.factor))
        before, after = (mispricing(truth, each, rebalanced=True) for each in (book.predicted, rates))
        truly = 1 - after / before
        return {
            "mispricing before": mispricing(truth, book.predicted, rebalanced=False),
            _LEFT: mispricing(truth, rates, rebalanced=False),
            "has loadings": stated is not None,
            "number of loadings": float(sum(bool(each.where) for each in result.changes)) if stated else None,
            "share removed, as stated": stated.share if stated else None,
            "share removed, truly": truly if stated else None,
            _COVERED: bool(stated.low <= truly <= stated.high) if stated else None,
            "makes it worse": truly < 0 if stated else None,
        }

    aims = {_COVERED: Aim(at_least=0.9)}
    left = {_LEFT: Aim(at_most=0.085)} if book.is_frequency and claims >= 7000 else {}
    return {
        f"any shape, {DRIFT:.0%}": Check(partial(corrected, every_shape, DRIFT), aims=left | aims),
        f"any shape, {OTHER_DRIFTS[-1]:.0%}": Check(partial(corrected, every_shape, OTHER_DRIFTS[-1]), aims=aims),
        **{f"{name}, {DRIFT:.0%}": Check(partial(corrected, [name], DRIFT)) for name in every_shape},
    }
