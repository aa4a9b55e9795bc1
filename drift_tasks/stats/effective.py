"""Puts the outcomes of any family on one scale, effective claims, on which they vary as Poisson counts do.

With y the outcome, μ the rebalanced prediction, V the family's variance function and φ the dispersion, a row counts

    actual = y · μ / V(μ) / φ        expected = exposure · μ · μ / V(μ) / φ

so that Var(actual) = expected. Their difference is the row's term in the score of a GLM with a log link, which is the
most efficient way to add up errors. Each policy's difference is capped first, so that no policyholder and no large loss
decides a test.
"""

from dataclasses import dataclass

import numpy as np

from drift_tasks.stats.arrays import TINY, Floats
from drift_tasks.stats.sample import MANY_POLICIES, Sample, dispersion

_CAPPED_POLICIES = 5  # This many policies are capped, so that an error resting on fewer cannot decide a test.
_FLEET_CLAIMS = 5  # A policy with claims in more rows than this is taken for a fleet.
_MOST_CLAIMS = 1e8  # Fixed benefits may not vary at all. With more effective claims, rounding would swamp the noise.
_MOST_LIKELY = 0.8  # above this probability, 1 / (1 − p) would let a few rows outweigh the rest


@dataclass(frozen=True)
class EffectiveClaims:
    """Actual and expected effective claims for each of a sample's sorted rows. Both have the same total."""

    actual: Floats
    expected: Floats
    response: float  # the share of a true A/E error that still shows after the largest policies are capped


def effective_claims(sample: Sample) -> EffectiveClaims:
    """Converts a sample to effective claims. Claim counts with no overdispersion or outliers are unchanged.

    >>> claims = effective_claims(Sample.of([1, 3], [0.5, 1.5]))
    >>> claims.actual.tolist(), claims.expected.tolist()
    ([1.0, 3.0], [1.0, 3.0])
    """
    family = sample.family
    uncapped, expected = weighted(sample)
    actual, expected = _capped(sample, uncapped, expected)
    # A capped claim does not grow when claims get dearer, so it hides the part of an error that lies in claim size.
    # Claim size accounts for the share (Tweedie power − 1) of an error.
    # A fleet's claims are scaled down together, so the errors among them still show.
    in_fleet = np.zeros(len(actual), bool)
    if sample.policy is not None:
        in_fleet = (sample.by_policy(np.sign(actual)) > _FLEET_CLAIMS).take(sample.policy)
    response = 1 - (family.power - 1) * actual[(actual < uncapped) & ~in_fleet].sum() / actual.sum()
    expected *= actual.sum() / expected.sum()

    one_claim = _dispersion(sample, sample.by_policy(actual - expected), sample.by_policy(expected))
    if in_fleet.any():  # A fleet's errors add noise to the bins row by row, though they cancel in its total.
        one_claim = max(one_claim, _dispersion(sample, actual - expected, expected))
    return EffectiveClaims(actual / one_claim, expected / one_claim, float(response))


def _dispersion(sample: Sample, errors: Floats, expected: Floats) -> float:
    """φ = Σ errors² / Σ expected, where no expected counts for more than the largest error² / φ.

    Capping and rebalancing take away most of a very large policy's error. Counted in full, it would make all the
    others seem steadier than they are.
    """
    has_amounts, total = sample.family.has_amounts, expected.sum()
    most = max(np.square(errors).max() / dispersion(errors, total, has_amounts=has_amounts), TINY)
    return max(dispersion(errors, np.minimum(expected, most).sum(), has_amounts=has_amounts), total / _MOST_CLAIMS)


def weighted(sample: Sample) -> tuple[Floats, Floats]:
    """Actual and expected, each times μ / V(μ), and with the same total."""
    family, rate = sample.family, sample.balanced / sample.exposure
    weight = 1 / (1 - np.minimum(rate, _MOST_LIKELY)) if family.is_binary else family.score_weight(rate)
    actual, expected = sample.actual * weight, sample.balanced * weight
    expected *= actual.sum() / expected.sum()
    return actual, expected


def _capped(sample: Sample, actual: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Caps each policy's |actual − expected| at the fifth largest or, for amounts of n claimants, the √n-th.

    With √n of them capped, what is left has a nearly normal sum even where the claims themselves have no variance.

    >>> actual, ones = np.append(np.ones(195), [3, 4, 5, 6, 90]), np.ones(200)
    >>> _capped(Sample.of(actual, ones), actual, ones)[0][-6:].round(9).tolist()
    [1.0, 3.0, 3.0, 3.0, 3.0, 3.0]
    """
    errors = sample.by_policy(actual - expected)
    has_many = len(errors) >= MANY_POLICIES
    # A few rows may be the totals of cells, which must not be capped. A severity's rows say how many claims they hold.
    if not (has_many or (sample.family.per_claim and np.median(sample.by_policy(sample.exposure)) <= 1)):
        return actual, expected
    count = _CAPPED_POLICIES if has_many else 1
    if sample.family.has_amounts:
        count = max(count, round(np.sqrt(np.count_nonzero(sample.by_policy(actual)))))
    cap = np.partition(np.abs(errors), -count)[-count]
    beyond = errors - np.clip(errors, -cap, cap)
    del errors

    def scaled_down(values: Floats, cut: Floats) -> Floats:
        kept = 1 - cut / np.maximum(sample.by_policy(values), TINY)
        return values * (kept if sample.policy is None else kept[sample.policy])

    return scaled_down(actual, np.maximum(beyond, 0)), scaled_down(expected, np.maximum(-beyond, 0))
