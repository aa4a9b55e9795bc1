"""What each action would buy, as the typical mispricing that it would remove: 0.12 is 12%.

A refit's gain is that of a trial correction on policies that it has not seen: sqrt(deviance saved / claims), after
rebalancing. Only main effects count, since a search of interactions finds something to gain in nearly any tariff.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.trial_correction import FoldTotals, TrialCorrection

_ENOUGH_TO_SCORE = 10_000  # effective claims, which measure a gain to about ±2%; more would only bring in older periods


class Saving(Frozen):
    """A typical mispricing that an action would remove, with its 95% interval."""

    size: float
    low: float
    high: float


@dataclass(frozen=True)
class TrialRefit:
    gain: Saving
    in_reference: float | None  # the part of `gain.size` that the reference had already
    periods_scored: int  # the latest ones
    relativities: Floats  # for each bin; 1 in a factor that is not priced on
    covariance: Floats  # of the true relativities about these
    noise: float  # the dispersion of the scored periods' totals
    credibility: Floats  # for each bin; 0 in a factor that is not priced on


def level_gain(factor: float, low: float, high: float) -> Saving:
    """What a factor with this interval removes: its distance from 1.

    >>> level_gain(0.875, 0.75, 1.0625)
    Saving(size=0.125, low=0.0, high=0.25)
    """
    return Saving(size=abs(factor - 1), low=max(low - 1, 1 - high, 0), high=max(high - 1, 1 - low))


def refit_gain(periods: Sequence[FoldTotals], reference: FoldTotals | None) -> TrialRefit | None:
    """Fits on the reference and all `periods` (oldest first), and scores on the latest. None with nothing to fit.

    Each fold of policies is scored by a correction whose relativities and credibility come from the other folds.
    With δ the fitted errors, H the information of the scored periods, M the map from residuals to δ and φ the noise:

    - A correction that lacks a fold falls short of the whole one by (δ_fold − δ)' H (δ_fold − δ), which is added back.
    - The deviance saved has the variance 4 φ δ'Hδ + 8 φ² trace(MHMH). The second term is there because each fold both
      trains and scores, which the usual error of a cross-validation leaves out.

    One rating factor's two bins are 10% off, each way:

    >>> from drift_tasks.stats.binning import Bins
    >>> area, due = Axis(feature="area", bins=Bins(labels=["A", "B"]), ordered=False), np.full((5, 2), 10_000.0)
    >>> trial = refit_gain([FoldTotals(Design([area]), np.diag(due.sum(axis=0)), due * [1.1, 0.9], due)], None)
    >>> round(trial.gain.size, 2), trial.relativities.round(2).tolist()
    (0.1, [1.1, 0.9])
    """
    if not periods or not len(periods[0].design.kept):
        return None
    design, latest = periods[0].design, periods[::-1]
    scored = min(int(np.searchsorted(np.cumsum([each.claims for each in latest]), _ENOUGH_TO_SCORE)) + 1, len(latest))
    recent = sum(latest[1:scored], latest[0])
    if recent.claims <= 0:
        return None
    first = reference or FoldTotals(design, 0 * recent.pairs, 0 * recent.actual, 0 * recent.expected)
    earlier = sum(latest[scored:], first)

    fit = TrialCorrection(recent, earlier)
    errors, held_out = fit.errors[-1], design.log_relativities(fit.errors[:-1], recent.shares)
    shortfall = np.mean([recent.squared(without_fold - errors) for without_fold in fit.errors[:-1]])
    saved = recent.deviance_saved(held_out) + shortfall
    noise, reach = recent.noise, fit.smoother @ recent.information
    margin = Z_95 * np.sqrt(4 * noise * recent.squared(errors) + 8 * noise**2 * np.sum(reach * reach.T))
    low, size, high = np.sqrt(np.maximum([saved - margin, saved, saved + margin], 0) / recent.claims)

    in_reference = None
    if first.claims > 0:
        now, then = (np.sum(held_out * pool.residuals) / pool.claims for pool in (recent, first))
        in_reference = float(size * np.clip(then / now, 0, 1)) if now > 0 else 0.0
    relativities, covariance = np.ones(design.all_bins), np.zeros((design.all_bins,) * 2)
    relativities[design.kept] = np.exp(design.log_relativities(errors, recent.shares))
    covariance[np.ix_(design.kept, design.kept)] = fit.covariance(recent.shares)
    credibility = np.zeros(design.all_bins)
    credibility[design.kept] = fit.credibility
    return TrialRefit(
        Saving(size=size, low=low, high=high), in_reference, scored, relativities, covariance, noise, credibility
    )
