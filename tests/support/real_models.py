"""The real books, each with the arguments that `assess` needs for it."""

import numpy as np

from drift_tasks import assess
from tests.support.needs import real_book

_FREQUENCY = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"}
_BELGIAN = ["driver_age", "bonus_malus", "power", "vehicle_age", "coverage", "fuel", "use", "fleet", "region"]
_FRENCH = ["driver_age", "bonus_malus", "power", "vehicle_age", "brand", "fuel", "density", "region"]
_LAPSE = ["age", "policy_age", "bonus_change", "payment", "region", "price_change", "price_to_market"]


def _belgium(**settings):
    book = real_book("belgium_motor").eval("predicted_cost = predicted_freq * predicted_severity")
    return book, settings | {"features": _BELGIAN}


MODELS = {
    "belgium": lambda: _belgium(**_FREQUENCY),
    "belgium_severity": lambda: _belgium(
        actual="amount", predicted="predicted_severity", exposure="claims", family="gamma"
    ),
    "belgium_burning_cost": lambda: _belgium(
        actual="amount", predicted="predicted_cost", exposure="exposure", family="tweedie"
    ),
    "france": lambda: (real_book("france_motor"), _FREQUENCY | {"features": _FRENCH}),
    "france_panel": lambda: (real_book("france_panel"), _FREQUENCY | {"features": ["usage", "vehicle_type", "power"]}),
    "lapse": lambda: (
        real_book("lapse"),
        {"actual": "lapsed", "predicted": "predicted_lapse", "family": "bernoulli", "features": _LAPSE},
    ),
}


def resplit_verdicts(model, rng, runs):
    """Halves the out-of-sample rows at random, so there is no drift."""
    book, settings = MODELS[model]()
    book = book[book.split != "train"]
    for _ in range(runs):
        first = rng.permutation(np.arange(len(book)) % 2 == 0)
        yield assess(book[first], book[~first], **settings, resamples=0).verdict
