"""Chooses the few loadings (factors on parts of the book) that best match each risk's estimated error.

The search is over the error surface (each risk's estimated log error), not the claims. The surface is already shrunk
by credibility, so its largest errors are not mere noise. Its posterior gives each loading's interval. The share of the
mispricing that the loadings remove is also discounted for chance, since they are sought only where drift seems large.
An axis is one feature's bins; axis 0 is the bands of the prediction.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations_with_replacement

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Flags, Floats, divide
from drift_tasks.stats.error_surface import ErrorSurface, Table
from drift_tasks.stats.policies import FEWEST_POLICIES
from drift_tasks.stats.tails import Z_95

MOST_LOADINGS = 6  # A team can apply this many, and a committee can read them, in an afternoon.
_LEAST_GAIN = 0.025  # the typical mispricing that each loading after the first must remove by itself
# The part of the mean square error that any loading must remove. Less can be the sampling noise of the model points.
_LEAST_PART = 0.02
# A loading covers at most this share of the book. A larger one equals a level change plus the opposite on the rest.
_LARGEST_SHARE = 0.6
_TIE = 1e-6  # This tiny penalty on size breaks a tie between equivalent loadings in favour of fewer risks.
_SECOND_FEATURE = 0.9  # The gain of a loading on two features is scaled by this, to favour simpler ones.
_NEW_SHARE = 1e-4  # A loading must set at least this share of the book apart from those already chosen.
_MOSTLY_WITHIN = 0.5  # Two parts count as nested once their covariance is this share of the largest possible.
_DRAWS = 400  # This many draws from the posterior give the ends of an interval to about a percentage point.
_LARGEST_LOG_ERROR = 20  # Draws are clipped to this, so that their squares stay finite even with very few rows.
_ROUNDING = 1e-12  # the least mean square error, so that a share of it is defined
# The posterior alone gives intervals that are too narrow, for the three reasons below. `drift validate --suite changes`
# measures their coverage.
_LUCK = 3.0  # This much of the surface's z² is put down to chance, as the drift was the strongest of many tests.
# Each draw's noise is scaled by a lognormal with this σ, since the prior's sds were only estimated.
_DOUBT_OF_SPREAD = 0.35
# Errors that vary within a bin cannot be seen. They raise the mean square error by at most this share.
_MOST_WITHIN_BINS = 0.15


@dataclass(frozen=True)
class Part:
    """The risks that lie in the chosen bins of each of one or two axes."""

    bins: dict[int, Flags]
    cells: Floats  # 1 for each cell of the error surface that lies in this part


class Interim(Frozen):
    """The typical mispricing before and after the loadings that serve until a refit, ignoring the overall level."""

    before: float
    after: float  # the mispricing left, which only a refit would remove
    share: float  # the share of the mispricing removed: 1 − after / before
    low: float  # its 95% interval
    high: float
    uncapped_share: float | None = None  # `share` without the `max_move` limit, if that limit holds a loading back


class Loadings:
    """Chooses the loadings. `loadable` marks the bins that a tariff can name, on each axis that may be priced on."""

    def __init__(self, surface: ErrorSurface, loadable: dict[int, Flags], least_factor: float) -> None:
        self.surface, self._loadable = surface, loadable
        # An error in a feature that may not be priced on must not be loaded through others that stand in for it.
        # It is averaged over the whole book's mix of that feature, which leaves only what a priced one has of its own.
        # A tariff cannot name a band of the prediction, but an error across the bands can be loaded on its factors.
        is_priced = np.array([at in loadable or at == 0 for at in range(len(surface.grid.axes))])
        self._target, self._deviations = surface.averaged(is_priced)
        self.parts = self._chosen(np.log1p(least_factor))

    def fit(self, parts: Sequence[Part]) -> tuple[Floats, Floats]:
        """The log factors that come nearest by weighted least squares, and their standard errors."""
        cells = self._columns(parts)
        moments = cells.T @ self.surface.overlap
        projection = np.linalg.solve(moments @ cells, moments)
        return projection @ self._target, np.linalg.norm(projection @ self._deviations, axis=1)

    def inside(self) -> Floats:
        """A matrix of model points by loadings, with a 1 where the loading applies to the point."""
        return self.surface.members @ self._columns(self.parts)

    def removed(self, log_multiples: Floats) -> Interim:
        """The mispricing that is removed by multiplying each model point's prediction by exp(its `log_multiples`)."""
        surface, rng = self.surface, np.random.default_rng(0)
        scale = rng.lognormal(-(_DOUBT_OF_SPREAD**2), _DOUBT_OF_SPREAD, _DRAWS)  # its mean square is 1
        luck = _LUCK / max(surface.z_squared, 2 * _LUCK)  # the share of the estimate that is chance: at most half
        draws = np.outer(surface.mean, rng.normal(1 - luck, luck, _DRAWS))
        draws += surface.deviations @ rng.normal(size=(surface.deviations.shape[1], _DRAWS)) * scale
        weight, loaded = surface.points.weight, np.exp(log_multiples)
        truth = surface.members @ draws  # a row for each model point, worked on in place since it is large
        np.exp(truth.clip(-_LARGEST_LOG_ERROR, _LARGEST_LOG_ERROR, out=truth), out=truth)

        # With true (t) and loaded (m) multiples scaled to mean 1, the mean of (t / m − 1)² weighted by w m is
        # Σ w t² / m − 1, where w is the points' weight.
        totals = weight @ truth
        squares = np.square(truth, out=truth)
        before, after = (
            np.maximum(weight / multiple @ squares * (weight @ multiple) / totals**2 - 1, _ROUNDING)
            for multiple in (np.ones(len(weight)), loaded)
        )
        within_bins = before * _MOST_WITHIN_BINS * rng.random(_DRAWS) ** 3
        before, after = np.sqrt(before + within_bins), np.sqrt(after + within_bins)
        low, high = np.quantile(1 - after / before, [0.025, 0.975])
        before, after = np.median(before), np.median(after)
        return Interim(before=before, after=after, share=1 - after / before, low=low, high=high)

    def _chosen(self, least_log_factor: float) -> list[Part]:
        """Adds the best loading and reselects each earlier one given the others, until one gains too little."""
        parts: list[Part] = []
        left = self._left([])
        least_part = _LEAST_PART * left
        while len(parts) < MOST_LOADINGS and (best := self._best_beside(parts)):
            more = [*parts, best]
            for at in range(len(parts)):
                more[at] = self._best_beside(more[:at] + more[at + 1 :]) or more[at]
            sizes, errors = self.fit(more)
            is_credible = (np.abs(sizes) >= np.maximum(Z_95 * errors, least_log_factor)).all()
            cancel = any(self._undoes(part, size, more, sizes) for part, size in zip(more, sizes, strict=True))
            least_gain = max(least_part, _LEAST_GAIN**2 if parts else 0)
            if cancel or not is_credible or left - self._left(more) < least_gain:
                break
            parts, left = more, self._left(more)
        gains = np.square(self.fit(parts)[0]) * (self.surface.shares @ self._columns(parts))
        return [parts[at] for at in np.argsort(-gains, kind="stable")]

    def _undoes(self, part: Part, size: float, others: Sequence[Part], sizes: Floats) -> bool:
        columns, shares = self._columns(others), self.surface.shares
        covariance, share = part.cells @ self.surface.overlap @ columns, part.cells @ shares
        is_related = np.array([bool(part.bins.keys() & other.bins.keys()) for other in others])
        return bool(_cancels(size * sizes < 0, is_related, covariance, share, shares @ columns).any())

    def _residual(self, parts: Sequence[Part]) -> Floats:
        return self._target - self._columns(parts) @ self.fit(parts)[0]

    def _left(self, parts: Sequence[Part]) -> float:
        residual = self._residual(parts)
        return float(residual @ self.surface.overlap @ residual)

    def _best_beside(self, parts: Sequence[Part]) -> Part | None:
        """The further loading that cuts the mean square error most: (covariance with the residual)² / its variance."""
        surface, chosen = self.surface, self._columns(parts)
        excess, moments = surface.overlap @ self._residual(parts), surface.overlap @ chosen
        explained = moments @ np.linalg.inv(chosen.T @ moments)
        best, most, sizes = None, 0.0, self.fit(parts)[0]
        for table in surface.tables:
            own = surface.cells_of[table]
            sides = list(self._candidates(table, excess[own], surface.shares[own]))
            if not sides:
                continue
            cells = np.array([reduce(np.multiply.outer, each).ravel() for each in sides], float)
            share = cells @ surface.shares[own]
            variance = share * (1 - share) - np.sum((cells @ explained[own]) * (cells @ moments[own]), axis=1)
            is_sound = (variance > _NEW_SHARE) & (share <= _LARGEST_SHARE)
            is_sound &= cells @ surface.claimants[own] >= FEWEST_POLICIES
            is_opposite = np.outer(cells @ excess[own], sizes) < 0
            is_related = np.array([bool(part.bins.keys() & set(table.axes)) for part in parts], bool)
            cancels = _cancels(is_opposite, is_related, cells @ moments[own], share[:, None], surface.shares @ chosen)
            is_sound &= ~cancels.any(axis=1)
            gains = np.where(is_sound, divide(np.square(cells @ excess[own]), variance), 0)
            gains *= (1 - _TIE * share) * (_SECOND_FEATURE if len(table.axes) > 1 else 1)
            if gains[at := gains.argmax()] > most:
                bins = {
                    axis: groups @ side > 0
                    for axis, groups, side in zip(table.axes, table.groups, sides[at], strict=True)
                }
                best, most = Part(bins, np.zeros(len(excess))), gains[at]
                best.cells[own] = cells[at]
        return best

    def _candidates(self, table: Table, excess: Floats, shares: Floats) -> Iterator[tuple[Flags, ...]]:
        """For each axis of the table, the groups that a loading would hold."""
        if not all(axis in self._loadable for axis in table.axes):
            return
        if len(table.axes) == 1:
            yield from ((side,) for side in self._sides(table, 0, excess, shares))
            return
        excess, shares = excess.reshape(table.shape), shares.reshape(table.shape)
        for first, (by_pair, weights) in enumerate([(excess, shares), (excess.T, shares.T)]):
            for one in self._sides(table, first, None, weights.sum(axis=1)):
                for other in self._sides(table, 1 - first, one @ by_pair, one @ weights):
                    yield (other, one) if first else (one, other)

    def _sides(self, table: Table, at: int, excess: Floats | None, shares: Floats) -> list[Flags]:
        """The candidate sets of bins on one axis: numeric ranges, single categories, or the worst or best few."""
        axis, groups, codes = table.axes[at], table.groups[at], np.arange(table.shape[at])
        usable = np.flatnonzero((~self._loadable[axis] @ groups == 0) & (shares > 0))
        if self.surface.grid.axes[axis].ordered:
            missing = codes[-1]
            known = usable[usable < missing]
            # A range that reaches the last bin with any business is left open, so that it holds any later value too.
            starts, ends = np.append(0, known[1:]), np.append(known[1:] - 1, missing - 1)
            pairs = combinations_with_replacement(range(len(known)), 2)
            spans = [(i, j) for i, j in pairs if len(table.axes) == 1 or i == 0 or j == len(known) - 1]
            ranges = [(codes >= starts[i]) & (codes <= ends[j]) for i, j in spans if j - i < len(known) - 1]
            return ranges + [codes == missing] * int(missing in usable)
        sides = [codes == code for code in usable]
        if excess is not None:
            place = np.full(len(codes), np.nan)
            place[usable[np.argsort(excess[usable] / shares[usable], kind="stable")]] = np.arange(len(usable))
            sides += [side for count in range(2, len(usable)) for side in (place < count, place >= len(usable) - count)]
        return sides

    def _columns(self, parts: Sequence[Part]) -> Floats:
        return np.array([part.cells for part in parts]).reshape(len(parts), len(self._target)).T


def _cancels(is_opposite: Flags, is_related: Flags, covariance: Floats, share: Floats, other: Floats) -> Flags:
    """Whether a loading and a discount would undo each other, given their parts' shares of the book and covariance.

    They do if they overlap and name the same feature (`is_related`), or if one lies mostly within the other. Otherwise
    they overlap only as any two factors of a tariff do. The covariance of two parts, one wholly within the other, is
    the smaller share × (1 − the larger).
    """
    overlap = covariance + share * other > _NEW_SHARE
    is_nested = covariance > _MOSTLY_WITHIN * np.minimum(share, other) * (1 - np.maximum(share, other))
    return is_opposite & overlap & (is_related | is_nested)
