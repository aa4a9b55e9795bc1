"""Drift of a shape that is drawn at random, in factors that are drawn at random, and scaled to a typical mispricing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.stats import rankdata

from drift_tasks.simulation.books import Book
from drift_tasks.simulation.worlds import rebalanced
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers

_POCKET_SHARES = (0.03, 0.2)  # of the expected outcome
_WIDEST_SD = 3  # a raw value further out than this is taken as this far, as a tariff would cap it
_LEAST_CATEGORY = 0.1  # of the rows, for a category to be one side of a pocket or a crossing
_MOST_DRAWS = 1000


@dataclass(frozen=True)
class Drift:
    log_error: Floats  # for each risk, up to a scale
    features: frozenset[str]  # those that a brief should name first; none where it is in all


def scaled(book: Book, log_error: Floats, size: float) -> Floats:
    """True over predicted, with this root mean square distance from 1 after rebalancing."""
    weights = book.exposure * book.predicted
    log_error = log_error - np.average(log_error, weights=weights)
    spread = np.sqrt(np.average(log_error**2, weights=weights))

    def ratios(scale: float) -> Floats:
        return rebalanced(book, book.predicted * np.exp(scale / spread * log_error)) / book.predicted

    def excess(scale: float) -> float:
        return float(np.sqrt(np.average((ratios(scale) - 1) ** 2, weights=weights))) - size

    # A small pocket cannot misprice a book by much through having fewer claims, so then it has more.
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
    """Each category gets an error of its own, and each number a slope and a bend."""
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
    """Those that the book has the features for."""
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
    """A number needs a few values to have a shape, and a category one that is neither rare nor nearly all."""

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
    """One common category, or about `share` of the risks from one end of a number."""
    values = book.features[name]
    if isinstance(values, Categories):
        return values.codes == rng.choice(_common(values))
    ranks = _ranks(book, name) / len(values)
    ranks = ranks if rng.random() < 0.5 else 1 - ranks
    return ranks <= max(share, ranks.min())


def _scale(book: Book, name: str, rng: Generator) -> Floats:
    """The raw value or the rank, rising or falling."""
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
