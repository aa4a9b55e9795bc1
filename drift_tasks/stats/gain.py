"""The gain from a recalibration or a refit, as the typical mispricing that it would remove: 0.12 is 12%.

A refit's gain is that of a trial correction on policies that it has not seen: sqrt(deviance saved / claims), after
rebalancing to an overall A/E of 1. Only main effects are fitted, since nearly any tariff misses some interaction.

The trial correction has one relativity for each bin of each factor, with the model as offset. It is a ridge regression
whose penalties are Bühlmann's credibility (Bühlmann and Gisler 2005, A Course in Credibility Theory). It needs only
totals by bin, which add across periods. They are in effective claims, whose variance equals their mean, so one Poisson
likelihood serves every family.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import block_diag

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.grid import Axis
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.totals import Totals, undamped

_LEAST_SPREAD = 0.03  # The least sd of a factor's true errors. No tariff is exact, so each gets some credibility.
_BIN_DAMPING = 2  # effective claims, so that a claim or two where a fraction was expected do not swell χ²
_SPREAD_DAMPING = 25  # effective claims, so that chance in a rare category does not pass for a wide spread
_NEIGHBOUR_CORRELATION = 0.7  # between the errors of adjacent bins of a numeric factor
_LOWEST_RELATIVITY = 0.1  # a linear fit can overshoot zero in a bin with no claims
_STEADY_BIN = 10  # Only bins with at least this many effective claims are used to measure the dispersion between folds.
_NO_CLAIMS = 1e-12  # stands in for none, so that a quotient is finite

_ENOUGH_TO_SCORE = 10_000  # This many effective claims measure a gain to about ±2%, so no older periods are added.


class Design:
    """The bins of the rating factors. An axis is a binned feature or prediction; only priced features are kept."""

    def __init__(self, axes: Sequence[Axis], unpriced: Collection[str] = ()) -> None:
        names = {axis.feature for axis in axes} - {None, *unpriced}
        priced = [axis for axis in axes if axis.feature in names]
        self.all_bins = sum(len(axis.labels) for axis in axes)
        self.kept: Integers = np.flatnonzero([axis.feature in names for axis in axes for _ in axis.labels])
        self.factor_of = np.array([at for at, axis in enumerate(priced) for _ in axis.labels], int)
        self.members = np.eye(len(priced))[self.factor_of]  # bins × factors
        self.same_factor = self.members @ self.members.T
        self.correlation = block_diag(*map(correlation, priced))

    def log_relativities(self, errors: Floats, shares: Floats) -> Floats:
        """Each factor's relativities average 1, so that the level is left to a recalibration."""
        centred = errors - (errors * shares) @ self.same_factor
        return np.log(np.maximum(1 + centred, _LOWEST_RELATIVITY))


def correlation(axis: Axis) -> Floats:
    """The correlation between the true errors of a factor's bins. Only neighbouring ranges of a number have any."""
    between, ranges = np.eye(len(axis.labels)), np.arange(len(axis.labels) - 1)
    if axis.ordered:  # the last bin is for missing values, which have no neighbours
        between[:-1, :-1] = _NEIGHBOUR_CORRELATION ** np.abs(ranges[:, None] - ranges)
    return between


@dataclass(frozen=True)
class FoldTotals:
    """The totals of one or more periods, for each cross-validation fold of policies."""

    design: Design
    pairs: Floats  # bins × bins: the expected claims that two bins share
    actual: Floats  # folds × bins
    expected: Floats

    @classmethod
    def of(cls, totals: Totals, design: Design, response: float) -> Self:
        """Keeps the bins of the rating factors, and undoes the cap on large claims."""
        kept, (_, pairs) = design.kept, undamped(totals.pair_actual, totals.pair_expected, response)
        return cls(design, pairs[kept][:, kept], *undamped(totals.actual[:, kept], totals.expected[:, kept], response))

    def __add__(self, other: "FoldTotals") -> "FoldTotals":
        return FoldTotals(
            self.design, self.pairs + other.pairs, self.actual + other.actual, self.expected + other.expected
        )

    @cached_property
    def fold_claims(self) -> Floats:
        return self.actual @ self.design.members[:, 0]

    @cached_property
    def claims(self) -> float:
        return float(self.fold_claims.sum())

    @cached_property
    def shares(self) -> Floats:
        return np.diag(self.pairs) / max(self.claims, _NO_CLAIMS)

    @cached_property
    def balanced(self) -> Floats:
        """The expected claims after rebalancing each fold by itself, so that no fold's noise affects another."""
        due = self.expected @ self.design.members[:, 0]
        return self.expected * (self.fold_claims / np.maximum(due, _NO_CLAIMS))[:, None]

    @cached_property
    def residuals(self) -> Floats:
        return self.actual - self.balanced

    @cached_property
    def information(self) -> Floats:
        """The covariance of the bins' residuals for Poisson claims, after rebalancing to an overall A/E of 1."""
        return self.pairs - self.claims * np.outer(self.shares, self.shares)

    @cached_property
    def noise(self) -> float:
        """Pearson's dispersion between folds. It is above 1 where a policy's claims recur from period to period."""
        ratio = self.actual.sum(axis=0) / np.maximum(self.balanced.sum(axis=0), _NO_CLAIMS)
        fitted = self.balanced * ratio
        steady = fitted.sum(axis=0) >= _STEADY_BIN
        statistic = np.sum(np.square(self.actual - fitted)[:, steady] / np.maximum(fitted[:, steady], _NO_CLAIMS))
        free_folds = np.count_nonzero(fitted[:, steady], axis=0) - 1
        degrees = free_folds @ (1 - self.shares[steady])
        return max(float(statistic / degrees), 1.0) if degrees >= 1 else 1.0

    def squared(self, errors: Floats) -> float:
        """The deviance that these errors δ cost: δ'Hδ, where H is `information`."""
        return max(float(errors @ self.information @ errors), 0.0)

    def deviance_saved(self, log_relativities: Floats) -> float:
        """Σ over folds of 2 (Σ actual × b − claims × log mean exp b), where b is the fold's row of log relativities.

        The mean over policies of a product of relativities is built from single factors and pairs of them. That is
        exact for two factors and for independent ones, and otherwise errs only in the third order.

        Two bins expect 100 each, and have 110 and 90. Their own relativities save 2 (110 ln 1.1 + 90 ln 0.9):

        >>> from drift_tasks.stats.binning import Bins
        >>> area, due = Axis(feature="area", bins=Bins(labels=["A", "B"]), ordered=False), np.full((1, 2), 100.0)
        >>> totals = FoldTotals(Design([area]), np.diag(due[0]), due * [1.1, 0.9], due)
        >>> round(totals.deviance_saved(np.log([[1.1, 0.9]])), 3)
        2.003
        """
        members, shares = self.design.members, self.shares
        relativities = np.exp(log_relativities)
        means = (relativities * shares) @ members
        by_factor = relativities[:, :, None] * members / means[:, None, :]
        pair_means = by_factor.transpose(0, 2, 1) @ (self.pairs / self.claims) @ by_factor
        log_mean = np.log(means).sum(axis=1) + np.triu(np.log(pair_means), 1).sum(axis=(1, 2))
        curvature = log_mean - log_relativities @ shares
        return float(2 * (np.sum(self.residuals * log_relativities) - self.fold_claims @ curvature))


class TrialCorrection:
    """The fitted errors: one row without each fold in turn, and a last row with all the folds."""

    def __init__(self, recent: FoldTotals, earlier: FoldTotals) -> None:
        design, folds = recent.design, len(recent.actual)
        self._design, self._noise = design, (recent + earlier).noise
        trains_on = np.vstack([1 - np.eye(folds), np.ones(folds)])
        now, then = ((trains_on @ pool.residuals, trains_on @ pool.balanced) for pool in (recent, earlier))
        weight = self._weight_of_the_past(*now, *then)
        residuals, expected = (new + weight[:, None] * old for new, old in zip(now, then, strict=True))
        part_now, part_then = (
            trains_on @ pool.fold_claims / max(pool.claims, _NO_CLAIMS) for pool in (recent, earlier)
        )
        information = np.multiply.outer(part_now, recent.information)
        information += np.multiply.outer(part_then * weight, earlier.information)

        # Ridge as credibility: δ = K (HK + φI)⁻¹ residuals, for prior covariance K, information H and dispersion φ.
        prior = self._spread(residuals, expected)[:, design.factor_of, None] * design.correlation
        system = information @ prior + self._noise * np.eye(len(design.kept))
        self.errors: Floats = (prior @ np.linalg.solve(system, residuals[:, :, None]))[:, :, 0]
        weighed = np.diag(prior[-1]) * expected[-1]
        self.credibility: Floats = weighed / (weighed + self._noise)  # Bühlmann's Z, of each bin taken by itself
        self.smoother: Floats = prior[-1] @ np.linalg.inv(system[-1])

    def covariance(self, shares: Floats) -> Floats:
        """The posterior covariance of the errors, φ K (HK + φI)⁻¹, each taken about its factor's mean."""
        centring = np.eye(len(shares)) - self._design.same_factor * shares
        return self._noise * centring @ self.smoother @ centring.T

    def _weight_of_the_past(self, residuals: Floats, due: Floats, old_residuals: Floats, was_due: Floats) -> Floats:
        """The credibility of earlier periods: 1 if their errors differ from the recent ones by no more than noise."""
        both = np.maximum(due + was_due, _NO_CLAIMS)
        variance = due * was_due / both
        moved = (residuals * was_due - old_residuals * due) / both
        statistic = np.sum(np.square(moved) / np.maximum(variance, _NO_CLAIMS), axis=1) / self._noise
        degrees = np.maximum(np.count_nonzero(variance, axis=1) - self._design.members.shape[1], 1)
        beyond_noise = np.maximum(statistic / degrees - 1, 0)
        return 1 / (1 + beyond_noise * both.sum(axis=1) / np.maximum(due.sum(axis=1), _NO_CLAIMS))

    def _spread(self, residuals: Floats, expected: Floats) -> Floats:
        """The variance of each factor's true errors, by Bühlmann and Straub: its chi-squared beyond the noise."""
        design = self._design
        statistic = (np.square(residuals) / (expected + _BIN_DAMPING)) @ design.members
        degrees = np.maximum(expected / (expected + _BIN_DAMPING) @ design.members - 1, 0)
        claims = np.maximum(expected @ design.members, _NO_CLAIMS)
        per_variance = claims - (expected * (expected @ design.correlation)) @ design.members / claims
        return np.maximum((statistic - self._noise * degrees) / (per_variance + _SPREAD_DAMPING), _LEAST_SPREAD**2)


class Saving(Frozen):
    """A typical mispricing that an action would remove, with its 95% interval."""

    size: float
    low: float
    high: float


@dataclass(frozen=True)
class TrialRefit:
    gain: Saving
    in_reference: float | None  # the part of `gain.size` that the reference had already
    periods_scored: int  # how many of the latest periods the gain was measured on
    relativities: Floats  # for each bin; 1 in a factor that is not priced on
    covariance: Floats  # the posterior covariance of the true relativities about `relativities`
    noise: float  # the dispersion of the scored periods' totals
    credibility: Floats  # for each bin; 0 in a factor that is not priced on


def level_gain(factor: float, low: float, high: float) -> Saving:
    """The mispricing that a recalibration factor removes, |factor − 1|, with an interval from the factor's own.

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
