"""The Murphy decomposition of the deviance, as in Brauer, Menzel and Wüthrich, arXiv:2510.04556."""

import numpy as np
from scipy.optimize import isotonic_regression

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import TINY, Floats, Integers
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.level import LEAST_SE
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import chi_squared_tail, two_sided

_NULL_DRAWS = 200  # The simulations only estimate LMCB's mean and variance for a correct model, so few are needed.
_CLAIMS_A_CELL = 20  # With this many effective claims, a gamma draw stands in well for a cell's total.
_MIN_CELLS = 10  # There are at least as many cells as bands of the prediction, however few the claims.
_MAX_CELLS = 150  # bounds the cost; an isotonic fit of noisy claims has far fewer steps
_DISPERSION_GROUPS = 10  # few enough that each has the claims to measure its own dispersion
_JUST_INSIDE = 1e-9  # keeps a draw off the bounds at which the deviance is infinite


class Murphy(Frozen):
    """deviance = unc − dsc + mcb: uncertainty less discrimination plus miscalibration.

    mcb = gmcb + lmcb: the global part, which a new intercept removes, and the local part, which it leaves.
    """

    deviance: float
    unc: float
    dsc: float
    mcb: float
    gmcb: float
    lmcb: float
    gmcb_p: float
    lmcb_p: float
    lmcb_floor: float  # the mean of lmcb under a correct model
    mispricing: float  # lmcb net of its floor, as the typical relative error left after rebalancing


def murphy(sample: Sample, *, seed: int = 0, expected_se: float = 0.0) -> Murphy:
    """Splits D, the exposure-weighted mean deviance of a set of rates.

    UNC  = D(the window's mean rate)
    DSC  = UNC − D(isotonic fit)
    GMCB = D(model) − D(model with its best intercept)
    LMCB = D(model with its best intercept) − D(isotonic fit)

    mispricing = sqrt((LMCB − its floor) × V(mean rate)) / mean rate, with V the family's variance function, since a
    small relative error e adds e² × rate² / V(rate) to the deviance.

    >>> parts = murphy(Sample.of([0, 1, 0, 3], [0.2, 0.4, 0.6, 0.8]))
    >>> round(parts.unc - parts.dsc + parts.gmcb + parts.lmcb - parts.deviance, 12) == 0
    True
    """
    family, weight = sample.family, sample.total_exposure
    actual, exposure, rate = sample.by_tie(sample.actual), sample.by_tie(sample.exposure), sample.distinct_rates
    mean = np.array([sample.total / weight])
    shift = float(family.best_shift(actual, exposure, rate)) if family.has_amounts else sample.shift

    def loss(fitted: Floats) -> float:
        return float(family.loss(actual, exposure, fitted)) / weight

    saturated = float(family.loss(sample.actual, sample.exposure, sample.actual / sample.exposure)) / weight
    model, flat, best = loss(rate), loss(mean), loss(_isotonic_fit(actual, exposure))
    # Only rounding could put the loss at the best intercept outside these bounds, making GMCB or LMCB negative.
    levelled = min(max(loss(family.shifted(rate, shift)), best), model)
    lmcb = max(levelled - best, 0)
    beyond_noise, lmcb_p = _against_noise(sample, seed)
    return Murphy(
        deviance=model - saturated,
        unc=flat - saturated,
        dsc=flat - best,
        mcb=model - levelled + lmcb,
        gmcb=model - levelled,
        lmcb=lmcb,
        gmcb_p=two_sided(shift / max(np.hypot(_shift_se(sample, shift), expected_se), LEAST_SE)),
        lmcb_p=lmcb_p,
        lmcb_floor=max(lmcb - beyond_noise, 0),
        mispricing=np.sqrt(np.clip(beyond_noise, 0, lmcb) * family.variance(mean)[0]) / mean[0],
    )


def _isotonic_fit(actual: Floats, exposure: Floats) -> Floats:
    """The rates that rise with the prediction and have the least deviance, in every family."""
    return isotonic_regression(actual / exposure, weights=exposure).x


def _shift_se(sample: Sample, shift: float) -> float:
    """The error of the best intercept: a quasi-likelihood's for counts, and a sandwich for amounts."""
    if not sample.family.has_amounts:
        return float(np.sqrt(sample.dispersion / sample.model_variance().sum()))
    weight, fitted = sample.family.score_weight(sample.predicted), sample.expected * np.exp(shift)
    return float(np.sqrt(sample.variance_of((sample.actual - fitted) * weight)) / (fitted * weight).sum())


def _against_noise(sample: Sample, seed: int) -> tuple[float, float]:
    """How far LMCB exceeds that of a correct model, and the p-value.

    Both come from simulating up to 150 cells of neighbouring predictions, at a cost that does not grow with the
    rows. What the isotonic fit gains inside those cells is counted as noise.
    """
    family, variance = sample.family, sample.model_variance() * sample.dispersion
    first_rows = _cells(sample, variance)
    if len(first_rows) < 2:
        return 0.0, 1.0
    actual, exposure, mean, spread = (
        np.add.reduceat(values, first_rows) for values in (sample.actual, sample.exposure, sample.balanced, variance)
    )
    if family.has_amounts:
        spread = spread * _relative_dispersion(sample, first_rows, spread)
    # Each cell's total is drawn from the gamma distribution with its mean and variance.
    scale = np.maximum(spread / mean, 1e-12 * mean)
    draws = np.random.default_rng(seed).gamma(mean / scale, scale, (_NULL_DRAWS, len(first_rows)))
    most = exposure * (1 - _JUST_INSIDE) if family.is_binary else np.inf
    draws = np.clip(draws, _JUST_INSIDE * mean, most)
    observed, *null = _local(family, np.vstack([actual, draws]), exposure, mean / exposure)
    centre, null_variance = np.mean(null), np.var(null, ddof=1)
    if centre <= 0 or null_variance <= 0:
        return 0.0, 1.0
    # A chi-squared with the draws' mean and variance reaches further into the tail than the draws themselves.
    p = chi_squared_tail(2 * centre * observed / null_variance, 2 * centre**2 / null_variance)
    return float(observed - centre) / sample.total_exposure, p


def _cells(sample: Sample, variance: Floats) -> Integers:
    """The first row of each run of predictions. The runs hold equal numbers of effective claims, mean² / variance."""
    claims = np.cumsum(sample.by_tie(np.square(sample.balanced) / np.maximum(variance, TINY)))
    cells = int(np.clip(claims[-1] / _CLAIMS_A_CELL, _MIN_CELLS, _MAX_CELLS))
    is_coarse_tariff = sample.tie_starts is not None and len(claims) <= cells
    if is_coarse_tariff:
        return sample.first_rows(np.arange(len(claims)))
    starts = np.searchsorted(claims, claims[-1] * np.arange(1, cells) / cells)
    return sample.first_rows(np.unique(np.append(0, starts)))


def _relative_dispersion(sample: Sample, first_rows: Integers, modelled: Floats) -> Floats:
    """The observed variance over the modelled one in each tenth of the cells, relative to the whole window's.

    Amounts need not follow the family's variance function: under a cap, dear risks hardly vary.
    """
    squares = np.add.reduceat(np.square(sample.actual - sample.balanced), first_rows)
    tenth = np.arange(len(first_rows)) * min(_DISPERSION_GROUPS, len(first_rows)) // len(first_rows)
    local = np.bincount(tenth, squares) / np.bincount(tenth, modelled)
    return local[tenth] * modelled.sum() / max(squares.sum(), TINY)


def _local(family: Distribution, actual: Floats, exposure: Floats, rate: Floats) -> Floats:
    """LMCB times the total exposure, for each row of `actual`, which holds the observed or simulated outcomes."""
    levelled = family.shifted(rate, family.best_shift(actual, exposure, rate)[:, None])
    best = np.array([_isotonic_fit(outcomes, exposure) for outcomes in actual])
    return family.loss(actual, exposure, levelled) - family.loss(actual, exposure, best)
