"""One χ² test for a move in many terms at once, such as all the bands.

It is Rao's score test (1948, Proceedings of the Cambridge Philosophical Society 44), with credibility.py's old misfit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtri

from drift_tasks.stats.arrays import TINY, Floats, divide
from drift_tasks.stats.credibility import ROUNDING, Moves
from drift_tasks.stats.pool import Pool

_DAMPING = 5  # effective claims added to each variance of a χ², so that a tiny bin or a duplicate feature adds nothing
_LEAST_DEGREES = 0.5  # with no more than this, there is nothing to test


@dataclass(frozen=True)
class ChiSquared:
    """Several tests, side by side. Damping makes their degrees of freedom fractions."""

    statistic: Floats
    degrees: Floats

    @property
    def z(self) -> Floats:
        """The normal deviate with the same two-sided p.

        >>> ChiSquared(np.array([9.0]), np.array([1.0])).z.round(3).tolist()
        [3.0]
        """
        tail = chdtrc(np.maximum(self.degrees, _LEAST_DEGREES), np.maximum(self.statistic, 0))
        p = np.where(self.degrees > _LEAST_DEGREES, tail, 1)
        return -ndtri(np.maximum(p, TINY) / 2)


def joint_move(before: Pool, since: Pool, terms: Floats, old_misfit: Floats) -> Moves:
    """`terms` has a row for each crossed bin and a column for each term. `old_misfit` is τ for each bin.

    With s the terms' scores and G their information, and the old misfit N(0, τ² I):

    P  = (G_before + I / τ²)⁻¹            what is still in doubt of the old misfit
    r  = s_since − G_since P s_before     the score that it does not explain
    χ² = rᵀ (G_since + G_since P G_since)⁻¹ r

    Two bands that were right now run 10% high and 10% low:

    >>> due = np.full(2, 5000.0)
    >>> before, since = (Pool(a, due, 0 * due, np.diag(a), np.diag(due), 10_000) for a in (due, due * [1.1, 0.9]))
    >>> move = joint_move(before, since, np.eye(2), np.full(2, 0.05))
    >>> move.change.round(2).tolist(), move.z.round(1).tolist()
    ([0.1], [7.2])
    """
    old_score, old_information = before.scores(terms)
    score, information = since.scores(terms)
    # A term takes the τ of the best-known bin that it touches.
    precision = np.where(terms != 0, old_misfit[: len(terms), None] ** -2.0, 0).max(axis=0)
    # One claim moves a term by up to its largest weight, and the totals' rounding grows with the same.
    one_claim = np.square(terms).max(axis=0)
    doubt = np.linalg.inv(old_information + np.diag(precision + ROUNDING * before.claims * one_claim))
    surprise = score - information @ doubt @ old_score
    variance = information + information @ doubt @ information
    damping = np.diag(max(_DAMPING, ROUNDING * since.claims) * one_claim)
    weight, weight_now = np.linalg.inv(variance + damping), np.linalg.inv(information + damping)
    one = np.atleast_1d
    return as_moves(
        moved=ChiSquared(one(surprise @ weight @ surprise), one(np.sum(weight * variance))),
        off=ChiSquared(one(score @ weight_now @ score), one(np.sum(weight_now * information))),
        mean_square_change=one(surprise @ weight_now @ surprise / since.claims),
        information=one(since.claims),
        agreement=one(surprise @ weight_now @ score),
    )


def as_moves(
    *, moved: ChiSquared, off: ChiSquared, mean_square_change: Floats, information: Floats, agreement: Floats
) -> Moves:
    """Puts a χ² on the footing of the other tests. `moved` tests the change, and `off` the errors as they now are.

    error  = sqrt((off's statistic − its degrees) / information)
    change = sqrt(mean square change × (1 − moved's degrees / its statistic))

    So both are net of noise. The change is below 0 where `agreement`, the sum of changes times errors, is: there the
    errors have moved towards being right.

    >>> test, one = ChiSquared(np.array([25.0]), np.array([9.0])), np.ones(1)
    >>> move = as_moves(moved=test, off=test, mean_square_change=one / 64, information=1600 * one, agreement=-one)
    >>> move.error.round(3).tolist(), move.change.round(3).tolist()
    ([0.1], [-0.1])
    """
    direction, z = np.where(agreement > 0, 1, -1), moved.z
    change = np.sqrt(np.maximum(mean_square_change * (1 - divide(moved.degrees, moved.statistic, 1)), 0))
    error = np.sqrt(divide(np.maximum(off.statistic - off.degrees, 0), information))
    # The size that one standard deviation of χ² stands for. It is the se of a size that is lost in the noise.
    faintest = np.sqrt(np.sqrt(2 * np.maximum(off.degrees, 1)) / information)
    se = np.minimum(np.where(error > 0, divide(error, off.z, np.inf), np.inf), faintest)
    return Moves(error, se, direction * change, divide(change, z, 1), direction * z)
