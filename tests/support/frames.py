"""Small synthetic books as DataFrames, written apart from the product's own simulation."""

import numpy as np
import pandas as pd

from drift_tasks import assess

COLUMNS = {"actual": "claims", "predicted": "predicted", "exposure": "exposure"}


def motor_book(seed, rows=60_000, truth=None, rate=0.12):
    """`truth` turns the frame into each row's real rate; by default the model is right."""
    rng = np.random.default_rng(seed)
    book = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "region": rng.choice(list("ABCDEFGHIJ"), rows),
            "exposure": rng.uniform(0.2, 1, rows),
        }
    )
    book["predicted"] = rate * np.exp(0.012 * (48 - book.age) + rng.normal(-0.06, 0.3, rows))
    book["claims"] = rng.poisson(book.exposure * (truth(book) if truth else book.predicted))
    return book


def power_of(power, level=1.0):
    def truth(book):
        rate = book.predicted**power
        return rate * level * (book.predicted * book.exposure).sum() / (rate * book.exposure).sum()

    return truth


def judge(reference, monitor, **options):
    return assess(reference, monitor, **{**COLUMNS, "features": ["age", "region"], "resamples": 0, **options})
