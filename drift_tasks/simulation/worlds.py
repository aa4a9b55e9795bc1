"""The ways in which a book's truth or mix can differ from its model, and windows that are drawn from such a truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec, Resamples
from drift_tasks.development.facts import Maturity
from drift_tasks.periods import Span
from drift_tasks.simulation.books import Book
from drift_tasks.sources.window import Outcomes, Window, WindowInfo, Windows
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers, take
from drift_tasks.stats.gini import gini
from drift_tasks.stats.sample import Sample

MOST_LIKELY = 0.999  # the cap on a true probability
_LOGNORMAL_SIGMA = 1.3
_PARETO_SHAPES = {"pareto": 2.5, "wild": 1.5}  # a shape of 1.5 gives an infinite variance
NEW_FEATURE, NEW_SEGMENT = "simulated_channel", "new"
_NEW_SHARE, _NEW_LOADING = 0.06, 1.5
_TARIFF_CLASSES = 6
_DERIVED_FEATURES = 4
_CHANCE_OF_A_FORM = (0.1, 0.1, 0.2, 0.45, 0.1, 0.05)  # in the order of `forms` in `with_dependent_features`


@dataclass(frozen=True)
class World:
    """The truth in one window: each risk's real rate, and its weight in the mix."""

    rate: Floats
    mix: Floats | None = None
    size: float = 1.0
    dispersion: float = 1.0


def draw_window(book: Book, worlds: Sequence[World], claims: float, rng: Generator, span: Span | None = None) -> Window:
    """Samples a period from each world. `claims` is the number that the model expects a period at its own mix."""
    periods = [_draw_period(book, world, claims, rng) for world in worlds]
    rows, exposure, actual, counts = map(np.concatenate, zip(*periods, strict=True))
    part = np.repeat(np.arange(len(periods)), [len(drawn) for drawn, *_ in periods]) if len(periods) > 1 else None
    claim_count = counts if book.family.is_compound else None
    outcomes = Outcomes(actual, exposure, book.predicted[rows], claim_count=claim_count, part=part)
    info = WindowInfo(label="simulated", period=span, reconciliation=[], maturity=Maturity(basis="declared_mature"))
    return Window(info, lambda: exposure, lambda: outcomes, cache(lambda name: take(book.features[name], rows)))


def assess_pair(book: Book, before: World, after: World, claims: float, rng: Generator) -> Result:
    """A single review, of a reference window that is drawn from `before` and a monitor window from `after`."""
    windows = Windows(draw_window(book, [before], claims, rng), draw_window(book, [after], claims, rng))
    return Assessor(without_bootstrap(book.spec), windows, RunInfo(synthetic=True)).run()


def without_bootstrap(spec: ModelSpec) -> ModelSpec:
    """Turns off the bootstrap, which is slow and does not affect the verdict."""
    return spec.model_copy(update={"resamples": Resamples(routine=0)})


def _draw_period(book: Book, world: World, claims: float, rng: Generator) -> tuple[Integers, Floats, Floats, Floats]:
    """The positions of the risks that are drawn, their exposure, their outcomes and their numbers of claims."""
    mix, family = np.ones(len(book.exposure)) if world.mix is None else world.mix, book.family
    copies = rng.poisson(mix * (world.size * claims / book.claims_per_row / mix.sum()))
    rows = np.flatnonzero(copies)
    if family.per_claim:
        rows = np.repeat(rows, copies[rows])
        exposure = book.exposure[rows]
        counts = np.maximum(np.rint(exposure), 1)
        return rows, exposure, _amounts(book, counts, rng) * world.rate[rows] * exposure / counts, counts
    # A risk drawn several times is one row with their exposure: the same outcomes, from far fewer rows.
    rate, exposure = world.rate[rows], book.exposure[rows] * copies[rows]
    if family.is_binary:
        counts = rng.binomial(exposure.astype(int), np.minimum(rate, MOST_LIKELY)).astype(float)
        return rows, exposure, counts, counts
    mean = rate * exposure
    if family.is_compound:
        # With Tweedie power p, the claim count is proportional to rate^(2 − p), and the claim size to rate^(p − 1).
        exponent = 2 - book.spec.tweedie_power
        mean = exposure * rate**exponent * book.claims_per_row / (book.exposure * book.predicted**exponent).mean()
    extra = max(world.dispersion, book.dispersion) - 1
    counts = rng.poisson(rng.gamma(mean / extra, extra) if extra > 1e-9 else mean).astype(float)
    actual = counts if book.is_frequency else _amounts(book, counts, rng) * rate * exposure / mean
    return rows, exposure, actual, counts


def _amounts(book: Book, counts: Floats, rng: Generator) -> Floats:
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


def rebalanced(book: Book, rate: Floats) -> Floats:
    """The same relativities, with the total that the model expects."""
    return rate * book.expected.sum() / (book.exposure * rate).sum()


def to_the_power(book: Book, power: float) -> Floats:
    return rebalanced(book, book.predicted**power)


def with_gini_drop(book: Book, drop: float) -> Floats:
    """True rates that are flatter than the predictions, by just enough to take `drop` off the model's Gini."""

    def ranked(power: float) -> float:
        return gini(Sample.of(book.exposure * book.predicted**power, book.predicted, exposure=book.exposure))

    target = ranked(1) - drop
    return to_the_power(book, brentq(lambda power: ranked(power) - target, -5, 1.001, xtol=1e-4))


def regional_misfit(book: Book, rng: Generator) -> Floats:
    """True rates for the designed scenarios' old misfit: a little flatter than the model, and off by region."""
    errors = rng.normal(0, 0.06, int(book.region.codes.max()) + 1)
    return rebalanced(book, book.predicted**0.94 * np.exp(errors[book.region.codes]))


def one_region_up(book: Book) -> Floats:
    return rebalanced(book, book.predicted * np.where(book.region.codes == book.region.planted, 1.4, 1))


def narrower(book: Book) -> Floats:
    return np.exp(-0.25 * book.z**2)


def younger(book: Book) -> Floats:
    return np.where(book.young, 3.0, 1.0)


def coarse_tariff(book: Book) -> Book:
    """A model with a few prices, each right on average for its class."""
    edges = np.quantile(book.predicted, np.arange(1, _TARIFF_CLASSES) / _TARIFF_CLASSES)
    tariff = np.searchsorted(edges, book.predicted)
    expected, exposure = np.bincount(tariff, book.expected), np.bincount(tariff, book.exposure)
    return replace(book, predicted=expected[tariff] / exposure[tariff])


def new_segment(
    book: Book, rng: Generator, share: float = _NEW_SHARE, loading: float = _NEW_LOADING
) -> tuple[Book, World, World]:
    """A sales channel that the reference lacks. By default it is 6% of the book, and runs 50% above prediction."""
    is_new = rng.random(len(book.exposure)) < share
    book = book.with_feature(NEW_FEATURE, Categories(is_new.astype(np.int8), ["existing", NEW_SEGMENT]))
    before = World(book.predicted, mix=np.where(is_new, 0.0, 1.0))
    return book, before, World(book.predicted * np.where(is_new, loading, 1))


def with_dependent_features(book: Book, rng: Generator) -> Book:
    """Adds features that are derived at random from the book's own, as a warehouse's derived columns are."""
    own = list(book.features.values())
    for number in range(_DERIVED_FEATURES):
        if number % 2 == 0:  # each source gives two features, so that those two also depend on each other
            source = own[rng.integers(len(own))]
        values = source.codes.astype(float) if isinstance(source, Categories) else np.nan_to_num(source)
        blurred = values + values.std() * rng.choice([0, 0.01, 0.2]) * rng.normal(size=len(values))
        bands = np.searchsorted(np.quantile(blurred, np.sort(rng.random(rng.integers(1, 8)))), blurred)
        forms: list[FeatureValues] = [
            source,
            blurred,
            bands.astype(float),
            Categories(bands, [f"band {band}" for band in range(bands.max() + 1)]),
            Categories((blurred > np.quantile(blurred, 0.995)).astype(int), ["usual", "rare"]),
            np.ones(len(values)),
        ]
        book = book.with_feature(f"derived_{number}", forms[rng.choice(len(forms), p=_CHANCE_OF_A_FORM)])
    return book
