"""Draws a window of a book, with outcomes from a known truth, and hands it to the product's own assessment."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec, Resamples
from drift_tasks.development.facts import Maturity
from drift_tasks.periods import Span
from drift_tasks.simulation.books import Book
from drift_tasks.sources.window import Outcomes, Window, WindowInfo, Windows
from drift_tasks.stats.arrays import Floats, Integers, take

_LOGNORMAL_SIGMA = 1.3
_PARETO_SHAPES = {"pareto": 2.5, "wild": 1.5}  # the second has no variance


@dataclass(frozen=True)
class World:
    """The truth in one window: each risk's real rate, and its weight in the mix."""

    rate: Floats
    mix: Floats | None = None
    size: float = 1.0
    dispersion: float = 1.0


def draw_window(
    book: Book, world: World, claims: float, rng: np.random.Generator, period: Span | None = None
) -> Window:
    """`claims` is what the model expects of a window with the book's own mix."""
    mix = np.ones(len(book.exposure)) if world.mix is None else world.mix
    copies = rng.poisson(mix * (world.size * claims / book.claims_per_row / mix.sum()))
    rows = np.flatnonzero(copies)
    if book.family.per_claim:
        rows = np.repeat(rows, copies[rows])
        exposure = book.exposure[rows]
    else:
        # A risk drawn several times is one row with their exposure: the same outcomes, from far fewer rows.
        exposure = book.exposure[rows] * copies[rows]
    actual, counts = _outcomes(book, world, rows, exposure, rng)
    outcomes = Outcomes(actual, exposure, book.predicted[rows], claim_count=counts)
    info = WindowInfo(label="simulated", period=period, reconciliation=[], maturity=Maturity(basis="declared_mature"))
    return Window(info, lambda: exposure, lambda: outcomes, cache(lambda name: take(book.features[name], rows)))


def judge(book: Book, windows: Windows) -> Result:
    return Assessor(without_bootstrap(book.spec), windows, RunInfo(synthetic=True)).run()


def without_bootstrap(spec: ModelSpec) -> ModelSpec:
    """The verdict does not depend on it."""
    return spec.model_copy(update={"resamples": Resamples(routine=0)})


def _outcomes(
    book: Book, world: World, rows: Integers, exposure: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats | None]:
    rate, family = world.rate[rows], book.family
    if family.is_binary:
        trials = np.floor(exposure)
        return rng.binomial(trials.astype(int), np.minimum(rate, 0.999)).astype(float), None
    if family.per_claim:
        counts = np.maximum(np.rint(exposure), 1)
        return _amounts(book, counts, rng) * rate * exposure / counts, None
    mean = rate * exposure
    if family.is_compound:
        # A Tweedie outcome has claims in proportion to rate^(2 − p), and the rest of its rate in their size.
        exponent = 2 - book.spec.tweedie_power
        mean = exposure * rate**exponent * book.claims_per_row / (book.exposure * book.predicted**exponent).mean()
    extra = max(world.dispersion, book.dispersion) - 1
    counts = rng.poisson(rng.gamma(mean / extra, extra) if extra > 1e-9 else mean).astype(float)
    return (counts, None) if book.is_frequency else (_amounts(book, counts, rng) * rate * exposure / mean, counts)


def _amounts(book: Book, counts: Floats, rng: np.random.Generator) -> Floats:
    """Each row's total over `counts` claims of mean size 1."""
    owners = np.repeat(np.arange(len(counts)), counts.astype(int))
    if not isinstance(book.claim_sizes, str):
        sizes = rng.choice(book.claim_sizes, len(owners))
    elif book.claim_sizes == "lognormal":
        sizes = rng.lognormal(-(_LOGNORMAL_SIGMA**2) / 2, _LOGNORMAL_SIGMA, len(owners))
    else:
        shape = _PARETO_SHAPES[book.claim_sizes]
        sizes = rng.pareto(shape, len(owners)) * (shape - 1)
    return np.bincount(owners, sizes, len(counts)).astype(float, copy=False)
