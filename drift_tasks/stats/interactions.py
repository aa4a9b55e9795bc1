"""Whether the slope of the A/E along one feature has come to differ along another.

Both tests start from the slope within each bin, so a feature's own main effect cannot pass for an interaction. They are
a GLM's score tests (McCullagh and Nelder 1989, Generalized Linear Models), less credibility.py's old misfit.
"""

import numpy as np

from drift_tasks.stats.arrays import TINY, Floats, divide
from drift_tasks.stats.credibility import Moves, Scores, contrast_moves
from drift_tasks.stats.joint import ChiSquared, as_moves
from drift_tasks.stats.pool import Pool
from drift_tasks.stats.search import Search


def interaction_moves(search: Search, before: Pool, since: Pool, old_misfit: float) -> Moves:
    """The search's products, and then its fans."""
    weights = search.weights[: search.grid.crossed_bins]
    earlier, later = slopes_within_bins(before, weights), slopes_within_bins(since, weights)
    first, second = search.products
    span = np.ptp(weights, axis=0)

    was, now = _products(search, earlier), _products(search, later)
    now = now.where_testable(span[first] * span[second], since.claims)
    # Where two features depend on each other, only a part of the book can tell their product from their main effects.
    # An error along the product then misprices the whole book by that much less.
    typical = np.sqrt(np.where(now.information > 0, now.information / since.claims, 1))
    products = contrast_moves(was, now, old_misfit).scaled(typical)
    return Moves.joined(
        products, _fans(search, earlier, later.where_testable(span, since.claims), old_misfit, since.claims)
    )


def slopes_within_bins(pool: Pool, weights: Floats) -> Scores:
    """A row for each crossed bin, and a column for each contrast x. Over the bin's risks, with x̄ their mean:

    score = Σ (x − x̄) (actual − expected),   information = Σ (x − x̄)² expected

    Two features have two bins each. Along the second, the A/E goes from 0.9 to 1.1 in the first's first bin alone:

    >>> members = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]])
    >>> actual, due = np.array([90.0, 110, 100, 100]), np.full(4, 100.0)
    >>> pairs = (members.T * each @ members for each in (actual, due))
    >>> pool = Pool(actual @ members, due @ members, np.zeros(4), *pairs, claims=400)
    >>> within = slopes_within_bins(pool, np.array([[0.0], [0], [-1], [1]]))
    >>> (within.score[:2] / within.information[:2]).tolist()
    [[0.1], [0.0]]
    """
    crossed = slice(len(weights))
    moment = pool.pair_expected @ weights
    mean = moment / np.maximum(pool.expected[crossed], TINY)[:, None]
    score = (pool.pair_actual - pool.pair_expected) @ weights - mean * pool.excess[crossed, None]
    return Scores(score, np.maximum(pool.pair_expected @ np.square(weights) - mean * moment, 0))


def _products(search: Search, within: Scores) -> Scores:
    """Regresses the slopes within the first feature's bins on its own contrast u. With s and I those of each bin:

    score = Σ (u − ū) s,   information = Σ (u − ū)² I,   ū = Σ u I / Σ I
    """
    weights, (first, second) = search.weights[: search.grid.crossed_bins], search.products
    axis = search.axis_of_contrast[first]
    total_score = search.by_axis(within.score)[axis, second]
    total_information = search.by_axis(within.information)[axis, second]
    moment = (weights.T @ within.information)[first, second]
    second_moment = (np.square(weights).T @ within.information)[first, second]
    mean = divide(moment, total_information)
    score = (weights.T @ within.score)[first, second] - mean * total_score
    return Scores(score, np.maximum(second_moment - mean * moment, 0))


def _fans(search: Search, before: Scores, since: Scores, old_misfit: float, claims: float) -> Moves:
    """χ² = Σ z² over a feature's categories, where z tests a move of the category's slope from the feature's."""
    each = contrast_moves(_less_the_common_slope(search, before), _less_the_common_slope(search, since), old_misfit)
    counted, (axes, across) = since.information > 0, search.fans

    def total(by_bin: Floats | float) -> Floats:
        return search.by_axis(np.where(counted, by_bin, 0.0))[axes, across]

    degrees = total(1.0) - 1
    return as_moves(
        moved=ChiSquared(total(each.z**2), degrees),
        off=ChiSquared(total((each.error / each.se) ** 2), degrees),
        mean_square_change=total(each.change**2 * since.information) / claims,
        information=np.full(len(axes), claims),
        agreement=total(each.z * each.error / each.se),
    )


def _less_the_common_slope(search: Search, within: Scores) -> Scores:
    axis = search.axis_of_bin[: search.grid.crossed_bins]
    score, information = search.by_axis(within.score)[axis], search.by_axis(within.information)[axis]
    return Scores(within.score - within.information * score / np.maximum(information, TINY), within.information)
