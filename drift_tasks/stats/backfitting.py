"""Least squares on main effects, by backfitting."""

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers


def main_effects(values: Floats, bins: list[Integers], sweeps: int, least_bins: int = 0) -> tuple[list[Floats], Floats]:
    """The effect of each bin of each feature, and the residuals. In a sweep, each feature takes out its bins' means.

    >>> effects, residual = main_effects(np.array([1.0, 2, 3, 4]), [np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])], 1)
    >>> [effect.tolist() for effect in effects], residual.tolist()
    ([[1.5, 3.5], [-0.5, 0.5]], [0.0, 0.0, 0.0, 0.0])
    """
    residual = values.copy()
    counts = [np.bincount(codes, minlength=least_bins) for codes in bins]
    effects = [np.zeros(len(count)) for count in counts]
    for _ in range(sweeps):
        for codes, count, effect in zip(bins, counts, effects, strict=True):
            means = np.bincount(codes, residual, len(count)) / count.clip(1)
            effect += means
            residual -= means[codes]
    return effects, residual
