"""Tests whether a model's error (A/E − 1) has changed, when the estimate of its earlier error is itself noisy.

Every real model has some misfit from the day it is fitted. Take that old misfit to be N(0, τ²). An earlier estimate r
of it, with variance v, then earns the credibility Z = τ² / (τ² + v) (Bühlmann 1967, ASTIN Bulletin 4), and the old
misfit is Z r with variance Z v. So little of a small reference's error is allowed for, and it adds little noise. A
large reference is taken at face value. Claims here are the effective claims of effective.py.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers, divide
from drift_tasks.stats.cells import deviance_between

# This is the smallest τ allowed, since a small reference cannot show that a model had no misfit.
LEAST_OLD_MISFIT = 0.05
FEWEST_CLAIMS = 5  # A cell is tested and named only if its actual or expected effective claims reach this number.
ROUNDING = 1e-6  # Totals are stored to seven digits, so a difference below this share of all claims is rounding.
_LEAST_CORNER = 2  # A contrast (see `Scores`) needs this many claims in its smaller group to be near normal.
_NO_EVIDENCE = 1e-9  # It stands in for zero effective claims, so that a standard error is finite.


@dataclass(frozen=True)
class Moves:
    """A value for each of several tests. An error of 0.1 is an A/E of 1.1, or a slope of 10% per sd of a feature."""

    error: Floats  # A/E − 1 in the periods since the onset, which is when the drift may have begun
    se: Floats
    change: Floats  # the part of the error that the old misfit does not explain
    change_se: Floats
    z: Floats  # the z-score of `change`

    def scaled(self, by: Floats) -> "Moves":
        return Moves(self.error * by, self.se * by, self.change * by, self.change_se * by, self.z)

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class Scores:
    """For each contrast x (weights on bins): Σ x (actual − expected), and its variance. Their ratio is the slope."""

    score: Floats
    information: Floats

    def where_testable(self, span: Floats, claims: float) -> "Scores":
        """Zeroes each contrast that rests on almost no claims. `span` is its largest weight less its smallest.

        For two groups, information / span² = 1 / Σ (1 / expected), which is a little under the smaller group's claims.
        The information is about 0 if a feature is constant, or is fixed by another, as years licensed may be by age.

        >>> Scores(np.array([1e-4, 30.0]), np.array([1e-5, 400.0])).where_testable(np.full(2, 2.0), 400).score.tolist()
        [0.0, 30.0]
        """
        is_testable = self.information >= np.square(span) * max(_LEAST_CORNER, ROUNDING * claims)
        return Scores(np.where(is_testable, self.score, 0), np.where(is_testable, self.information, 0))


def contrast_moves(before: Scores, since: Scores, old_misfit: Floats | float) -> Moves:
    """z = (error now − Z r) / sqrt(variance now + Z v), or 0 where there is no information now.

    A reference with v = τ² earns a credibility of ½:

    >>> before, since = (Scores(np.array([score]), np.array([400.0])) for score in (40.0, 80.0))
    >>> contrast_moves(before, since, 0.05).change.round(3).tolist()
    [0.15]
    """
    # Rounding can take the information of a contrast that has none to just below 0.
    precision = np.maximum(before.information, 0) + 1 / np.square(old_misfit)  # 1 / (Z v)
    information = np.maximum(since.information, _NO_EVIDENCE)
    error = divide(since.score, since.information)
    change = np.where(since.information > 0, error - before.score / precision, 0)
    change_se = np.sqrt(1 / information + 1 / precision)
    return Moves(error, information**-0.5, change, change_se, change / change_se)


def cell_moves(before: tuple[Floats, Floats], since: tuple[Floats, Floats], rest: Floats, old_misfit: Floats) -> Moves:
    """As `contrast_moves`, but for cells given as (actual, expected). A likelihood ratio suits small cells.

    Credibility is applied by adding 1 / τ² claims at an A/E of 1 to `before`. `rest` is the share of the book
    outside the cell, and so the share of the cell's error and variance that is left after rebalancing.

    change = (a₁ / e₁) / ((a₀ + 1 / τ²) / (e₀ + 1 / τ²)) − 1,   z = ±sqrt(deviance from one common A/E / rest)

    An A/E of 1.2 on 400 claims earns a credibility of ½, so a later 1.32 is a move of 20% from 1.1:

    >>> before, since = ((np.array([actual]), np.array([400.0])) for actual in (480.0, 528.0))
    >>> cell_moves(before, since, np.array([0.9]), np.array([0.05])).change.round(3).tolist()
    [0.2]
    """
    prior = 1 / np.square(old_misfit)
    was, was_due = (values + prior for values in before)
    actual, due = since
    deviance = deviance_between((was, was_due), since)
    ratio = divide(actual, due, 1)
    change = ratio * was_due / was - 1
    z = np.sign(change) * np.sqrt(divide(deviance, rest))
    variance = rest / np.maximum(due, _NO_EVIDENCE)
    return Moves(ratio - 1, np.sqrt(variance), change, np.sqrt(variance + rest / was), z)


def old_misfit_sizes(actual: Floats, expected: Floats, axis_of_bin: Integers) -> Floats:
    """τ for each axis, by the method of moments: χ² exceeds its degrees of freedom by τ² Σ expected × (1 − Σ shares²).

    An axis (a feature, or the prediction's bands) has too few bins to measure τ well. It takes the τ of all axes,
    unless its own is larger even after one standard error is taken off χ². This is Bühlmann and Straub's estimator.

    >>> old_misfit_sizes(np.array([1100.0, 900]), np.full(2, 1000.0), np.zeros(2, int)).round(3).tolist()  # χ² is 20
    [0.138]
    """

    def by_axis(values: Floats) -> Floats:
        return np.bincount(axis_of_bin, values).astype(float)

    chi_squared = by_axis(divide(np.square(actual - expected), expected))
    degrees = by_axis(np.where(expected > 0, 1.0, 0.0)) - 1
    weight = by_axis(expected) - divide(by_axis(np.square(expected)), by_axis(expected))
    book = (chi_squared - degrees).sum() / max(weight.sum(), _NO_EVIDENCE)
    own = divide(chi_squared - degrees - np.sqrt(2 * np.maximum(degrees, 0)), weight)
    return np.sqrt(np.maximum(own, max(book, LEAST_OLD_MISFIT**2)))
