"""A book to simulate from, modelled on a window of the user's own data."""

from datetime import date
from tempfile import TemporaryDirectory

import numpy as np
from upath import UPath

from drift_tasks.assessment.preparation import choose_conventions, prepare
from drift_tasks.config.project import REFERENCE_WORDS, ModelConfig
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.simulation.books import POPULATION, Book
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.tariff.reading import with_tariffs
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import take


def configured_book(model: ModelConfig, period: str | None, as_at: date | None) -> tuple[Book, float]:
    """The book, and how many claims its window has."""
    settings = with_tariffs(model)
    if not period and settings.reference in REFERENCE_WORDS:
        raise InputError("The model has no fixed reference. Choose the window to extract with --period.")
    window = Span.parse(period or settings.reference)
    with TemporaryDirectory() as folder:
        extract_windows(settings, {"reference": window, "monitor": window}, as_at or date.today(), UPath(folder))
        return own_book(settings, open_windows(UPath(folder)).reference)


def own_book(spec: ModelSpec, window: Window) -> tuple[Book, float]:
    """Keeps the window's rating factors, predictions, dispersion and claim sizes, and the model's thresholds."""
    prepared = prepare(spec, window, choose_conventions(spec, window))
    sample = prepared.measurable
    if not sample or prepared.claims < spec.thresholds.min_claims:
        raise InputError(f"{window.info.label} has too few claims to model a book on. Choose a larger window.")
    if not spec.features:
        raise InputError("The scenarios plant drift in a rating factor, so the model needs at least one feature.")
    kept = np.random.default_rng(0).permutation(len(sample.actual))[:POPULATION]
    amounts = sample.actual / sample.exposure if spec.traits.per_claim else sample.actual
    sizes = (amounts / sample.predicted ** (sample.family.power - 1))[sample.claim_rows]
    expected_claims = prepared.claims if spec.traits.has_amounts else float(sample.expected.sum())
    book = Book(
        spec=ModelSpec(**{key: getattr(spec, key) for key in ("family", "tweedie_power", "features", "thresholds")}),
        exposure=sample.exposure[kept],
        predicted=sample.predicted[kept],
        features={name: take(window.feature(name), prepared.positions[kept]) for name in spec.features},
        claims_per_row=expected_claims / len(sample.actual),
        dispersion=1.0 if spec.traits.has_amounts else sample.dispersion,
        claim_sizes=sizes / sizes.mean(),
    )
    return book, expected_claims
