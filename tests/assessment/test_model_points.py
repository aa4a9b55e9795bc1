"""Model points are a sample of the book, and their sampling noise must not become a loading."""

import numpy as np
import pandas as pd

from drift_tasks import assess


def test_an_error_that_lies_in_no_factor_gets_no_loading():
    """By chance, some levels of any factor hold more of the sample's overpriced risks."""

    def window(seed, rows=120_000):
        rng = np.random.default_rng(seed)
        factors = {f"factor_{at}": rng.integers(0, 190 if at == 0 else 8, rows).astype(str) for at in range(4)}
        return pd.DataFrame(factors | {"predicted": rng.uniform(0.2, 0.8, rows), "claims": rng.poisson(0.5, rows)})

    features = [f"factor_{at}" for at in range(4)]
    result = assess(window(1), window(2), actual="claims", predicted="predicted", features=features, resamples=0)
    assert result.verdict == "REFIT"
    assert [change for change in result.changes if change.where] == []
