"""Whether actual equals expected in each band of the prediction, and whether that has changed since the reference.

A model is autocalibrated if E[actual rate | prediction] = prediction (Denuit, Charpentier and Trufin,
arXiv:2103.03635). The tests of movement and tilt are this project's own. Rebalancing scales the predictions to an
overall A/E of 1. Effective claims are outcomes rescaled to vary as Poisson counts do (cells.py).
"""

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import TINY, standardise
from drift_tasks.stats.cells import (
    Cell,
    Cells,
    Shift,
    compare,
    describe,
    log_rates,
    poisson_deviance,
    size_beyond_noise,
    tabulate,
)
from drift_tasks.stats.level import Level, level
from drift_tasks.stats.ranges import band_bins
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.segments import Codes, Layouts, segments
from drift_tasks.stats.tails import chi_squared_tail, two_sided


class BandMovement(Frozen):
    """Sizes are typical relative changes in the bands' A/E, net of noise."""

    size: float
    p: float
    tilt: float  # the change in A/E per standard deviation of the log prediction; below 0, the model is too steep
    tilt_z: float
    tilt_p: float
    common: float  # the change that all bands share, as a ratio of A/Es


class Autocalibration(Frozen):
    p: float  # tests that every band's A/E is 1, without rebalancing
    rebalanced_p: float
    misfit: float  # the bands' typical relative error after rebalancing, net of noise
    bands: list[Cell]
    worst_band: str
    movement: BandMovement


def cut_bands(reference: Sample, monitor: Sample) -> tuple[list[str], Codes]:
    """The labels of the tenths of the monitor window's exposure, and each row's tenth, in both windows."""
    bins = band_bins(monitor, reference)
    before, after = (bins.without_thin(bins.codes(each.predicted), each.policies) for each in (reference, monitor))
    return bins.labels, (before, after)


def autocalibration(reference: Sample, monitor: Sample, *, ae: Level | None = None) -> Autocalibration:
    """Likelihood-ratio tests on ten bands of the prediction, with ties kept together and overdispersion allowed for.

    D = Σ Poisson deviance of the bands' effective claims from their rebalanced expected. For a right shape it is χ²
    with bands − 1 degrees of freedom, which gives `rebalanced_p`. `p` adds the overall A/E's z² and one degree.
    misfit = sqrt((D − degrees) / Σ expected effective claims), since a relative error e adds e² per claim to D.

    >>> sample = Sample.of([10, 30], [0.1, 0.2], exposure=[100, 100])
    >>> [round(band.ae, 2) for band in autocalibration(sample, sample).bands]
    [1.0, 1.5]
    """
    labels, codes = cut_bands(reference, monitor)
    before, after = tabulate(reference, codes[0], len(labels)), tabulate(monitor, codes[1], len(labels))
    shift = compare(before, after)
    bands = describe(labels, before, after, shift)
    claims, due = after.actual / after.variance_to_mean, after.balanced / after.variance_to_mean
    statistic = float(poisson_deviance(claims, due * claims.sum() / due.sum()).sum())
    degrees = len(bands) - 1
    if monitor.family.has_amounts:  # For privacy, the published table joins bands with few claimants. The tests do not.
        bands = segments(reference, monitor, codes, Layouts(reference, monitor).of(labels, codes, ordered=True))
    level_change = after.actual.sum() / after.expected.sum() * before.expected.sum() / before.actual.sum()
    level_z = (ae or level(monitor)).z or 0
    return Autocalibration(
        p=chi_squared_tail(statistic + level_z**2, degrees + 1),
        rebalanced_p=chi_squared_tail(statistic, degrees),
        misfit=size_beyond_noise(statistic, degrees, due.sum()),
        bands=bands,
        worst_band=max(bands, key=lambda band: abs(band.z)).label,
        movement=movement(after, shift, level_change),
    )


def movement(monitor: Cells, shift: Shift, level_change: float = 1.0) -> BandMovement:
    """Tests the bands' A/Es for any uneven move, and for a tilt. r and w are `shift`'s residual and weight.

    size = sqrt((Σ r² − degrees) / Σ w), and Σ r² is χ² with bands − 1 degrees of freedom if nothing has moved.

    The tilt is the weighted least-squares slope of a band's log change in A/E, which is about r / √w, on x, its log
    predicted rate standardised to mean 0 and variance 1 under w:

    tilt = Σ x √w r / Σ w, with the standard error 1 / sqrt(Σ w)

    Here the cheap band's A/E rises by a tenth and the dear one's falls by a tenth, at x = −1 and 1:

    >>> exposure, due, ones = np.array([2000.0, 1000]), np.full(2, 100.0), np.ones(2)
    >>> before, after = (Cells(exposure, actual, due, due, ones) for actual in (due, np.array([110.0, 90])))
    >>> round(movement(after, compare(before, after)).tilt, 2)
    -0.1
    """
    statistic, degrees = float(np.square(shift.residual).sum()), int(shift.compared.sum()) - 1
    line = standardise(log_rates(monitor.expected, monitor.exposure), shift.weight)
    information = max(shift.weight.sum(), TINY)
    z = float((line * np.sqrt(shift.weight) * shift.residual).sum() / np.sqrt(information))
    return BandMovement(
        size=size_beyond_noise(statistic, degrees, shift.weight.sum()),
        p=chi_squared_tail(statistic, degrees),
        tilt=z / np.sqrt(information),
        tilt_z=z,
        tilt_p=two_sided(z),
        common=shift.common * level_change,
    )
