"""Plants drift of a random shape in random factors, and measures how often a run detects, names and corrects it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.stats import rankdata

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import Period
from drift_tasks.simulation import worlds
from drift_tasks.simulation.books import Book
from drift_tasks.simulation.checks import Aim, Answer, Check, assess_pair
from drift_tasks.simulation.worlds import World, draw_window, rebalanced, without_bootstrap
from drift_tasks.sources.window import Windows
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.distribution import Distribution, is_the_commoner
from drift_tasks.stats.matching import rows_where

_POCKET_SHARES = (0.03, 0.2)  # the range of the book's share in a pocket, where segments of two features meet
_WIDEST_SD = 3  # feature values are capped at this many standard deviations, as a tariff would cap them
_LEAST_CATEGORY = 0.1  # the share of rows that a category needs to be used in a drift on two features
_MOST_DRAWS = 1000
DRIFT = 0.12  # the size of each planted drift: the root mean square of true / predicted − 1
OTHER_DRIFTS = (0.06, 0.09, 0.18, 0.27)  # further sizes of drift, at which power is measured over all shapes together
_BOUGHT_SHARE, _BOUGHT_LOADING = 0.2, 1.25
_NAMED = "its factors come first in the brief"
_LEFT, _COVERED = "mispricing left", "its interval covers"
_MUST_BE_NAMED = ("a slope", "a bend", "a pocket")


@dataclass(frozen=True)
class Drift:
    log_error: Floats  # the log of true over predicted for each risk, before `scaled` sets its size
    features: frozenset[str]  # the drifted features, which the result should rank first; empty if all drift


def scaled(book: Book, log_error: Floats, size: float) -> Floats:
    """Each risk's true over predicted rate, scaled so that after rebalancing its RMS distance from 1 is `size`."""
    weights = book.exposure * book.predicted
    log_error = log_error - np.average(log_error, weights=weights)
    spread = np.sqrt(np.average(log_error**2, weights=weights))

    def ratios(scale: float) -> Floats:
        return rebalanced(book, book.predicted * np.exp(scale / spread * log_error)) / book.predicted

    def excess(scale: float) -> float:
        return float(np.sqrt(np.average((ratios(scale) - 1) ** 2, weights=weights))) - size

    # Lowering a small pocket's claims, even to zero, may not reach `size`. The sign is then flipped to raise them.
    limit = 20 * size if excess(20 * size) > 0 else -20 * size
    return ratios(brentq(excess, 0, limit, xtol=1e-4))


def old_misfit(book: Book, rng: Generator, size: float = 0.05) -> Floats:
    """True rates for a model as it was approved: a little wrong in every factor."""
    return book.predicted * scaled(book, everywhere(book, rng).log_error, size)


def slope(book: Book, rng: Generator) -> Drift:
    name = _pick(book, rng, numeric=True)
    return Drift(_scale(book, name, rng), frozenset({name}))


def bend(book: Book, rng: Generator) -> Drift:
    name = _pick(book, rng, numeric=True)
    return Drift(rng.choice([-1, 1]) * _standard(_ranks(book, name)) ** 2, frozenset({name}))


def everywhere(book: Book, rng: Generator) -> Drift:
    """Drift in every factor: each category gets its own error, and each numeric feature a slope and a bend."""
    total = np.zeros(len(book.exposure))
    for name, values in book.features.items():
        if isinstance(values, Categories):
            total += rng.normal(size=len(values.names) + 1)[values.codes]
        else:
            line = _standard(_ranks(book, name))
            total += (rng.normal() * line + rng.normal() * _standard(line**2)) / np.sqrt(2)
    return Drift(total, frozenset())


def pocket(book: Book, rng: Generator) -> Drift:
    weights = book.exposure * book.predicted
    for _ in range(_MOST_DRAWS):
        one, other = _two(book, rng)
        inside = _side(book, one, rng, rng.uniform(0.15, 0.45)) & _side(book, other, rng, rng.uniform(0.15, 0.45))
        if _POCKET_SHARES[0] <= np.average(inside, weights=weights) <= _POCKET_SHARES[1]:
            break
    return Drift(rng.choice([-1.0, 1.0]) * inside, frozenset({one, other}))


def crossing(book: Book, rng: Generator) -> Drift:
    """Two factors crossed, so that each one's own A/E stays nearly level."""
    one, other = _two(book, rng)
    return Drift(
        _standard(_side(book, one, rng, 0.5)) * _standard(_side(book, other, rng, 0.5)), frozenset({one, other})
    )


def changing_slope(book: Book, rng: Generator) -> Drift:
    one = _pick(book, rng, numeric=True)
    other = _pick(book, rng, but=one)
    by = (
        _standard(_side(book, other, rng, 0.5))
        if isinstance(book.features[other], Categories)
        else _scale(book, other, rng)
    )
    return Drift(_scale(book, one, rng) * by, frozenset({one, other}))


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
    ranks = _ranks(book, name) / len(values)
    ranks = ranks if rng.random() < 0.5 else 1 - ranks
    return ranks <= max(share, ranks.min())


def _scale(book: Book, name: str, rng: Generator) -> Floats:
    """A numeric feature on a standardised scale. Whether that is its value or its rank, and the sign, are random."""
    values = np.asarray(book.features[name])
    raw = np.clip(_standard(np.nan_to_num(values, nan=float(np.nanmedian(values)))), -_WIDEST_SD, _WIDEST_SD)
    return rng.choice([-1, 1]) * (raw if rng.random() < 0.5 else _standard(_ranks(book, name)))


def _ranks(book: Book, name: str) -> Floats:
    if name not in book.ranks:
        values = np.asarray(book.features[name])
        book.ranks[name] = rankdata(np.nan_to_num(values, nan=float(np.nanmedian(values))))
    return book.ranks[name]


def _standard(values: Floats | Flags) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def shape_checks(book: Book, claims: float) -> dict[str, Check]:
    """Checks of false and true REFITs. The aims for power apply only to a frequency book of 7,000 claims or more."""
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

    def dependent(rng: Generator) -> dict[str, Answer]:
        truth, larger = World(old_misfit(book, rng)), worlds.with_dependent_features(book, rng)
        return {"REFIT": assess_pair((larger, truth, truth), claims, rng).verdict == "REFIT"}

    def bought(loading: float) -> Callable[[Generator], dict[str, Answer]]:
        """Adds a new segment. It is judged as a first scheduled run, whose tests are stricter than a one-off's."""

        def run(rng: Generator) -> dict[str, Answer]:
            misfit, first = old_misfit(book, rng) / book.predicted, Period.parse("2020Q1")
            larger, *pair = worlds.new_segment(book, rng, _BOUGHT_SHARE, loading)
            before, after = (
                draw_window(larger, replace(world, rate=world.rate * misfit), claims, rng, first.shifted(at))
                for at, world in enumerate(pair)
            )
            assessor = Assessor(without_bootstrap(larger.spec), Windows(before, after), RunInfo(synthetic=True))
            result = assessor.run(Timeline())
            named = [item.finding.segment for item in result.brief if item.finding][:1] == [worlds.NEW_SEGMENT]
            is_refit = result.verdict == "REFIT"
            return {"REFIT": is_refit} if loading == 1 else {"REFIT, and named first": is_refit and named}

        return run

    checks = {
        "no drift": Check(healthy, at_most=0.05),
        "no drift, dependent features": Check(dependent, at_most=0.05),
        "a new fifth, priced correctly": Check(bought(1), at_most=0.05),
        f"a new fifth, {_BOUGHT_LOADING - 1:.0%} off": Check(
            bought(_BOUGHT_LOADING), at_least=0.9 if has_aims else None
        ),
    }
    for name, draw in draws.items():
        aims = {"REFIT": Aim(at_least=0.8)} | ({_NAMED: Aim(at_least=0.85)} if name in _MUST_BE_NAMED else {})
        checks[f"{name}, {DRIFT:.0%}"] = Check(drifted(draw, DRIFT), aims=aims if has_aims else {})
    for size in sorted((DRIFT, *OTHER_DRIFTS)):
        aims = {"REFIT": Aim(at_least=0.92)} if has_aims and size >= DRIFT else {}
        checks[f"any shape, {size:.0%}"] = Check(drifted(None, size), aims=aims)
    return checks


def change_checks(book: Book, claims: float) -> dict[str, Check]:
    """Measures the true mispricing that is left once a run's changes have been applied, whatever its verdict."""
    draws, family = shapes(book), Distribution.of(book.family)
    is_complement = family.is_binary and is_the_commoner(book.predicted, book.exposure)

    def mispricing(truth: Floats, rates: Floats, *, rebalanced: bool) -> float:
        if rebalanced:
            rates = family.shifted(rates, family.balancing_shift(book.exposure @ truth, book.exposure, rates))
        truth, rates = (1 - truth, 1 - rates) if is_complement else (truth, rates)
        return float(np.sqrt(np.average((truth / rates - 1) ** 2, weights=book.exposure * rates)))

    def drifted(names: list[str], size: float) -> Callable[[Generator], dict[str, Answer]]:
        def run(rng: Generator) -> dict[str, Answer]:
            old, drift = old_misfit(book, rng), draws[str(rng.choice(names))](book, rng)
            truth = old * scaled(book, drift.log_error, size)
            result = assess_pair((book, World(old), World(truth)), claims, rng)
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

        return run

    aims = {_COVERED: Aim(at_least=0.9)}
    left = {_LEFT: Aim(at_most=0.085)} if book.is_frequency and claims >= 7000 else {}
    return {
        f"any shape, {DRIFT:.0%}": Check(drifted(list(draws), DRIFT), aims=left | aims),
        f"any shape, {OTHER_DRIFTS[-1]:.0%}": Check(drifted(list(draws), OTHER_DRIFTS[-1]), aims=aims),
        **{f"{name}, {DRIFT:.0%}": Check(drifted([name], DRIFT)) for name in draws},
    }
