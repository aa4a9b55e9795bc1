"""The non-parametric bootstrap of a window's Gini (Efron 1979, Annals of Statistics 7)."""

import numpy as np

from drift_tasks.stats.fast.resampling import Resampler
from drift_tasks.stats.lorenz import area_gini, share_below
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.sample import Sample


def bootstrap_variance(sample: Sample, resamples: int, seed: tuple[int, ...]) -> float:
    """Σ (G* − mean G*)² / (resamples − 1), where G* is the Gini of a resample.

    A resample takes each policy an independent Poisson(1) number of times. Given their total those counts are the
    classical multinomial, and the Gini does not depend on that total.

    >>> sample = Sample.of(np.arange(400) % 2, np.arange(1, 401))
    >>> round(bootstrap_variance(sample, 500, seed=(0,)) ** 0.5, 2)  # about sqrt(1 / (3 × 400))
    0.03
    """
    resampler = Resampler(sample)

    def ginis(first: int) -> list[float]:
        totals = resampler.totals(np.random.SFC64([*seed, first]), min(resampler.batch, resamples - first))
        return [
            area_gini(actual, share_below(exposure)) if actual.any() else 0.0
            for actual, exposure in zip(*totals, strict=True)
        ]

    # Resamples are most of a large run's time and little of its memory.
    batches = parallel_map(ginis, range(0, resamples, resampler.batch), rows=resampler.policies, most_rows=np.inf)
    return float(np.var(np.concatenate(batches), ddof=1))
