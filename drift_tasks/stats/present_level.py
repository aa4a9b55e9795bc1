"""The factor that a team should apply: the level that holds now, if it may have moved in any period.

This is a product partition model (Barry and Hartigan 1992, Annals of Statistics 20), on a grid of levels.
"""

from collections.abc import Sequence
from math import log

import numpy as np
from scipy.special import logsumexp

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.pooled_level import LevelTotals

_USUAL_SHIFT = 0.08  # the mean size of a change of level, on the log scale: a year or two of unpriced claims inflation
_SHIFTS = np.linspace(-1.2, 1.2, 2401)  # wider than any plausible log A/E, in steps finer than a factor is quoted


def present_level(periods: Sequence[LevelTotals], earliest: int = 0) -> tuple[float, float, float, int]:
    """The log A/E that holds now: its posterior mean and 95% interval, and the position of its likeliest onset.

    The level is taken to have been constant since an onset, which is as likely to be the first period as any later one.
    What came before it may have had onsets of its own, such as a storm's. A level has a Laplace prior, which takes back
    the luck of a reading that only just raised an alarm, and leaves a large or well-measured shift nearly whole. A
    posterior is not biased by when one chose to stop and look at it. No onset before `earliest` is considered.

    With a claims against e due since the onset, a log level s has the log likelihood a s − e (exp(s) − 1).

    >>> quarters = [LevelTotals(period=None, actual=a, expected=1000, variance=a) for a in (1000, 1000, 1200, 1200)]
    >>> value, low, high, onset = present_level(quarters)
    >>> round(float(np.exp(value)), 2), onset
    (1.19, 2)
    """
    actual, expected, variance, expected_se = (
        np.array([getattr(each, name) for each in periods])
        for name in ("actual", "expected", "variance", "expected_se")
    )
    one_claim = variance.sum() / actual.sum() + np.square(expected_se) * expected  # turns outcomes into Poisson counts
    claims, due = np.cumsum(actual / one_claim), np.cumsum(expected / one_claim)
    up_to = np.vstack([np.zeros(len(_SHIFTS)), np.outer(claims, _SHIFTS) - np.outer(due, np.expm1(_SHIFTS))])
    prior = -np.abs(_SHIFTS) / _USUAL_SHIFT
    prior -= logsumexp(prior)

    before = _histories(up_to[:-1], prior)
    before[:earliest] = -np.inf
    joint = before[:, None] + (up_to[-1] - up_to[:-1]) + prior
    posterior = np.exp(joint - logsumexp(joint))
    by_shift = posterior.sum(axis=0)
    low, high = np.interp([0.025, 0.975], np.cumsum(by_shift) - by_shift / 2, _SHIFTS)
    return float(by_shift @ _SHIFTS), float(low), float(high), int(posterior.sum(axis=1).argmax())


def _histories(up_to: Floats, prior: Floats) -> Floats:
    """For each onset, the log of its prior weight times the likelihood of the periods before it.

    Those are cut into stretches in every possible way, and each stretch was in balance or, as likely, at another level.
    """
    chance = 1 / max(len(up_to) - 1, 1)  # the odds of an onset in any later period
    weights = np.zeros(len(up_to))
    for onset in range(1, len(up_to)):
        stretches = np.logaddexp(0, logsumexp(up_to[onset] - up_to[:onset] + prior, axis=1)) - log(2)
        weights[onset] = logsumexp(weights[:onset] + stretches) + log(chance)
    # A later onset has more ways to cut its past, which must not make it likelier.
    weights[1:] -= np.arange(len(up_to) - 1) * log(1 + chance)
    return weights
