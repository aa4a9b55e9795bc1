"""The level over several periods: its test, its seasons, and the factor that a team should apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot, log, sqrt

import numpy as np
from scipy.special import logsumexp

from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.large_losses import unseen_tail
from drift_tasks.stats.level import level
from drift_tasks.stats.sample import Sample

_USUAL_SHIFT = 0.08  # the mean size of a change of level, on the log scale: a year or two of unpriced claims inflation
_TRIMMED_SHARE = 0.02  # of the losses: what is left is nearly normal, even where they have no variance
# Hill's estimate is lowest in just those windows that look cheap for want of a large loss, so it is taken thrice.
_UNSEEN_ALLOWANCE = 3
_CLEARLY_CHEAPER = 2.6  # standard errors, which chance gives once in 200 looks
_SHIFTS = np.linspace(-1.2, 1.2, 2401)  # wider than any plausible log A/E, in steps finer than a factor is quoted


class LevelTotals(Frozen):
    """One period's part in a pooled A/E, in the outcome's own units."""

    period: Period | None
    actual: float
    expected: float
    variance: float  # of `actual`
    expected_se: float = 0.0  # relative; it comes from a pattern, which all the periods share
    one_policy_over: float = 0.0  # how far the policy most above expected stands out from the next
    one_policy_under: float = 0.0
    unseen: float = 0.0  # what losses too rare to have been seen would add, on average
    trimmed: float = 0.0  # for amounts, the total without the largest losses
    trimmed_variance: float = 0.0


@dataclass(frozen=True)
class Reading:
    """A log A/E and its standard error."""

    value: float
    se: float


def level_totals(sample: Sample, period: Period | None, expected_se: float = 0.0) -> LevelTotals:
    own = level(sample)
    errors = sample.by_unit(sample.actual - sample.expected * own.ratio)
    over = under = 0.0
    if len(errors) > 2:
        lowest, second, *_ = np.partition(errors, 1)[:2]
        next_highest, highest = np.partition(errors, -2)[-2:]
        over, under = highest - next_highest, second - lowest
    trimmed, trimmed_variance = _trimmed(sample) if sample.family.has_amounts else (0.0, 0.0)
    return LevelTotals(
        period=period,
        trimmed=trimmed,
        trimmed_variance=trimmed_variance,
        actual=own.actual,
        expected=own.expected,
        variance=((own.se or 0) * own.actual) ** 2,
        expected_se=expected_se,
        one_policy_over=over,
        one_policy_under=under,
        unseen=unseen_tail(sample) if sample.family.has_amounts else 0.0,
    )


def _trimmed(sample: Sample) -> tuple[float, float]:
    """A trimmed total has the variance of the winsorised one."""
    amounts = sample.by_unit(sample.actual)
    losses = np.sort(amounts[amounts > 0])
    if not len(losses):
        return 0.0, 0.0
    dropped = _TRIMMED_SHARE * len(losses)
    cap = losses[-1 - int(dropped)]
    capped, expected = np.minimum(amounts, cap), sample.by_unit(sample.expected)
    return capped.sum() - dropped * cap, np.square(capped - expected * capped.sum() / expected.sum()).sum()


def pooled(periods: Sequence[LevelTotals]) -> Reading:
    """log(Σ actual / Σ expected). The periods' own variances add, and so do the errors of their shared pattern.

    >>> quarter = LevelTotals(period=None, actual=100, expected=100, variance=100)
    >>> pooled([quarter] * 4)
    Reading(value=0.0, se=0.05)
    """
    actual, expected = sum(each.actual for each in periods), sum(each.expected for each in periods)
    if actual <= 0:
        return Reading(0.0, np.inf)
    shared = sum(each.expected * each.expected_se for each in periods) / expected
    own = sqrt(sum(each.variance for each in periods)) / actual
    return Reading(log(actual / expected), max(hypot(own, shared), 1e-9))


def one_policy(periods: Sequence[LevelTotals]) -> tuple[float, float]:
    """How much of a high log A/E, and of a low one, is explained by one policy in each period."""
    actual = sum(each.actual for each in periods) or 1
    over, under = sum(each.one_policy_over for each in periods), sum(each.one_policy_under for each in periods)
    return -log(max(1 - over / actual, 1e-9)), log(1 + under / actual)


def unseen_losses(before: Sequence[LevelTotals], periods: Sequence[LevelTotals]) -> float:
    """How much of a low log A/E may be only the lack of a rare, huge loss.

    With a heavy tail most windows run below their mean. None is allowed where the ordinary losses have clearly grown
    cheaper than `before` as well, since no want of luck at the top explains that.
    """

    def ordinary(some: Sequence[LevelTotals]) -> Reading:
        return pooled(
            [each.model_copy(update={"actual": each.trimmed, "variance": each.trimmed_variance}) for each in some]
        )

    unseen = hypot(*(each.unseen for each in periods))
    if not unseen:
        return 0.0
    then, now = ordinary(before), ordinary(periods)
    if then.value - now.value > _CLEARLY_CHEAPER * hypot(then.se, now.se):
        return 0.0
    return log(1 + _UNSEEN_ALLOWANCE * unseen / sum(each.actual for each in periods))


def season_of(wanted: Sequence[Period], known: Sequence[LevelTotals]) -> Reading | None:
    """How far the seasons of the `wanted` periods stood from their year, in the latest whole years that are `known`.

    It is shrunk by its credibility, from how much more the seasons differ than noise would make them. None without a
    whole year.
    """
    per_year = wanted[0].per_year
    seasons = [
        [each for each in known if each.period and each.period.number % per_year == season]
        for season in range(per_year)
    ]
    years = min(map(len, seasons))
    if not years:
        return None
    readings = [pooled(season[-years:]) for season in seasons]
    values, variances = np.array([each.value for each in readings]), np.square([each.se for each in readings])
    between = values.var(ddof=1) - variances.mean()
    if not between > 0:
        return None
    chosen = [period.number % per_year for period in wanted]
    credibility = between / (between + variances.mean())
    variance = variances[chosen].mean() / len(chosen) * (1 - len(chosen) / per_year)
    return Reading(float(credibility * (values[chosen].mean() - values.mean())), float(np.sqrt(credibility * variance)))


def present_level(periods: Sequence[LevelTotals], earliest: int = 0) -> tuple[float, float, float, int]:
    """The log A/E that holds now: its posterior mean and 95% interval, and the position of its likeliest onset.

    The level is taken to have been constant since an onset, which is as likely to be the first period as any later one.
    What came before it may have had onsets of its own, such as a storm's. A level has a Laplace prior, which takes back
    the luck of a reading that only just raised an alarm, and leaves a large or well-measured shift nearly whole. A
    posterior is not biased by when one chose to stop and look at it. No onset before `earliest` is considered.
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
