"""A window's outcomes added up by bin, and compared with another's. A bin is a prediction band or a segment.

An outcome divided by its bin's variance-to-mean ratio has a variance equal to its mean, as a Poisson count has. These
are the bin's "effective claims", and with them one Poisson likelihood serves every family.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import gammaincinv, xlogy

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import TINY, Flags, Floats, Integers, divide, totals_by_bin
from drift_tasks.stats.binning import could_have_become, has_appeared
from drift_tasks.stats.fast import squared_residuals
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import two_sided

_RENAMED_ERROR = 0.5  # A new bin counts as renamed only if a vanished bin had this share of the new bin's error.
_HALF_A_CLAIM = 0.5  # A reference bin with no claims is given this many, so that its change is finite.
_INTERVAL = (0.025, 0.975)  # the ends of a 95% interval
WHOLE_BOOK = 1e-6  # If the other bins hold no more than this share, a bin has nothing to be compared with.


class Cell(Frozen):
    """One band or segment in the monitor window. `rebalanced` figures are what a recalibration would leave."""

    label: str
    exposure: float
    exposure_share: float
    actual: float
    expected: float
    ae: float
    low: float  # the 95% interval of `ae`
    high: float
    rebalanced: float
    rebalanced_low: float
    rebalanced_high: float
    excess: float  # actual less rebalanced expected
    z: float  # the z-score for `rebalanced` differing from 1
    p: float
    reference_ae: float | None
    reference_rebalanced: float | None
    is_new: bool
    change: float | None  # the change in A/E since the reference, net of the whole book's: 0.1 is 10% higher
    change_z: float | None
    change_p: float | None


@dataclass(frozen=True)
class Cells:
    """One window's totals, a value for each bin."""

    exposure: Floats
    actual: Floats
    expected: Floats
    balanced: Floats  # expected, rebalanced so that the window's overall A/E is 1
    variance_to_mean: Floats  # Var(actual) / E(actual), which is the outcome that counts as one effective claim

    @cached_property
    def z(self) -> Floats:
        """Each bin's distance from balance: ±sqrt(deviance / (1 − the bin's share of the balanced total)).

        The deviance is of effective claims. The divisor is there because rebalancing takes up part of a large bin's
        error: this is a GLM's standardised deviance residual.

        With 120 against 100 in half of the book, it is sqrt(2 (120 ln 1.2 − 20) / ½):

        >>> due = np.full(2, 100.0)
        >>> Cells(due, np.array([120.0, 80]), due, due, np.ones(2)).z.round(2).tolist()
        [2.74, -2.93]
        """
        deviance = poisson_deviance(self.actual, self.balanced) / self.variance_to_mean
        return _standardised(np.sign(self.actual - self.balanced) * np.sqrt(deviance), self.balanced)


@dataclass(frozen=True)
class Shift:
    """How each bin's A/E has moved since the reference, beyond the move that all bins share."""

    common: float  # the shared move, as a ratio of rebalanced A/Es
    compared: Flags
    is_new: Flags
    change: Floats
    residual: Floats  # the signed root of the deviance
    weight: Floats  # 1 / the variance of the log change

    @cached_property
    def z(self) -> Floats:
        """residual / sqrt(1 − the bin's share of the weight), since a large bin's move is partly in `common`."""
        return _standardised(self.residual, self.weight)


def tabulate(sample: Sample, codes: Integers, count: int) -> Cells:
    """Totals by bin. `codes` gives the bin of each of the sample's sorted rows.

    A bin's variance-to-mean ratio is the larger of two estimates, since the first is too small for a bin that caught a
    huge claim, and the second for one that missed them all:

    pooled = the window's dispersion × Σ model variance / Σ balanced
    own    = Σ (a policy's actual − its mean)² / the larger of Σ actual and Σ mean

    For counts a policy's mean is its balanced expected × the bin's A/E. For amounts it is the balanced expected
    itself, because a bin that is one huge claim has no spread about its own A/E.

    >>> sample = Sample.of([0, 1, 0, 5], [1, 1, 2, 2])
    >>> cells = tabulate(sample, np.array([0, 0, 1, 1]), 2)
    >>> cells.actual, cells.balanced, cells.variance_to_mean
    (array([1., 5.]), array([2., 4.]), array([1. , 2.5]))
    """
    add = partial(totals_by_bin, codes=codes, bins=count)
    claims = sample.claim_rows
    actual = totals_by_bin(sample.actual.take(claims), codes.take(claims), count)
    balanced = add(sample.balanced)
    expected = add(sample.expected) if sample.family.is_binary else balanced / np.exp(sample.shift)
    variance_is_the_mean = not (sample.family.is_binary or sample.family.has_amounts)
    modelled = balanced if variance_is_the_mean else add(sample.model_variance())
    pooled = sample.dispersion * divide(modelled, balanced, 1)
    ratio = np.ones(count) if sample.family.has_amounts else divide(actual, balanced)
    own = divide(squared_residuals(sample, codes, ratio), np.maximum(actual, ratio * balanced))
    return Cells(add(sample.exposure), actual, expected, balanced, np.maximum(np.maximum(pooled, own), 1e-12))


def compare(reference: Cells, monitor: Cells) -> Shift:
    """Tests each bin for its own move in A/E, from a₀ / e₀ (reference) to a₁ / e₁ (monitor), in effective claims.

    common = Σ a₁ e₀ / (e₀ + e₁)  /  Σ a₀ e₁ / (e₀ + e₁)
    change = (a₁ / e₁) / (a₀ / e₀) / common − 1

    The common ratio is that of Mantel and Haenszel (1959, Journal of the National Cancer Institute 22). Unlike the
    ratio of the totals, it stays at 1 when business merely shifts towards bins that were always mispriced.
    `residual` is the signed root of the Poisson deviance of a₀ and a₁, if both have one A/E on e₀ and common × e₁.

    >>> due, ones = np.full(3, 100.0), np.ones(3)
    >>> before, after = (Cells(due, np.array(a), due, due, ones) for a in ([100.0, 100, 100], [90.0, 90, 120]))
    >>> shift = compare(before, after)
    >>> shift.common, shift.change.round(2), shift.z.round(1)
    (1.0, array([-0.1, -0.1,  0.2]), array([-0.9, -0.9,  1.7]))
    """
    shares = [cells.exposure / cells.exposure.sum() for cells in (reference, monitor)]
    appeared = has_appeared(*shares)
    compared = (shares[1] > 0) & ~appeared & (reference.actual + monitor.actual > 0)

    def effective(cells: Cells, totals: Floats) -> Floats:
        return np.where(compared, totals / cells.variance_to_mean, 0)

    before, was_due = effective(reference, reference.actual), effective(reference, reference.balanced)
    after, due = effective(monitor, monitor.actual), effective(monitor, monitor.balanced)
    now, then = divide(after * was_due, due + was_due).sum(), divide(before * due, due + was_due).sum()
    common = float(now / then) if now > 0 and then > 0 else 1.0
    due = due * common
    joint_ae = divide(before + after, was_due + due)
    deviance = deviance_between((before, was_due), (after, due))
    return Shift(
        common=common,
        compared=compared,
        is_new=appeared & ~_renamed(reference, monitor, shares, appeared),
        change=divide(after * was_due, np.where(before > 0, before, _HALF_A_CLAIM) * due, 1) - 1,
        residual=np.sign(after - joint_ae * due) * np.sqrt(deviance),
        weight=joint_ae * divide(due * was_due, due + was_due),
    )


def _renamed(reference: Cells, monitor: Cells, shares: list[Floats], appeared: Flags) -> Flags:
    """Flags each new bin that may be an old one renamed: a vanished bin had a similar size and A/E error."""
    renamed = np.zeros_like(appeared)
    for new in np.flatnonzero(appeared):
        old = could_have_become(int(new), *shares)
        old_errors = reference.actual[old] / reference.balanced[old] - 1
        error = monitor.actual[new] / monitor.balanced[new] - 1
        renamed[new] = np.any(old_errors * np.sign(error) >= _RENAMED_ERROR * abs(error))
    return renamed


def _standardised(residual: Floats, weight: Floats) -> Floats:
    rest = 1 - weight / max(weight.sum(), TINY)
    return np.where(rest > WHOLE_BOOK, residual / np.sqrt(np.maximum(rest, WHOLE_BOOK)), 0)


def describe(labels: list[str], reference: Cells, monitor: Cells, shift: Shift) -> list[Cell]:
    """A row for each bin that the monitor window has.

    The interval is Jeffreys's for a Poisson mean: the 2.5% and 97.5% points of Gamma(effective claims + ½).

    >>> cells = Cells(np.ones(1), np.array([10.0]), np.array([8.0]), np.array([10.0]), np.ones(1))
    >>> row = describe(["all"], cells, cells, compare(cells, cells))[0]
    >>> row.ae, round(row.low, 2), round(row.high, 2)
    (1.25, 0.64, 2.22)
    """
    claims = monitor.actual / monitor.variance_to_mean
    low, high = (gammaincinv(claims + 0.5, tail) * monitor.variance_to_mean for tail in _INTERVAL)
    low, z, change_z = np.minimum(low, monitor.actual), monitor.z, shift.z
    rows = []
    for at in np.flatnonzero(monitor.exposure):
        actual, expected, balanced = monitor.actual[at], monitor.expected[at], monitor.balanced[at]
        seen, compared = reference.exposure[at] > 0, shift.compared[at]
        rows.append(
            Cell(
                label=labels[at],
                exposure=monitor.exposure[at],
                exposure_share=monitor.exposure[at] / monitor.exposure.sum(),
                actual=actual,
                expected=expected,
                ae=actual / expected,
                low=low[at] / expected,
                high=high[at] / expected,
                rebalanced=actual / balanced,
                rebalanced_low=low[at] / balanced,
                rebalanced_high=high[at] / balanced,
                excess=actual - balanced,
                z=z[at],
                p=two_sided(z[at]),
                reference_ae=reference.actual[at] / reference.expected[at] if seen else None,
                reference_rebalanced=reference.actual[at] / reference.balanced[at] if seen else None,
                is_new=bool(shift.is_new[at]),
                change=shift.change[at] if compared else None,
                change_z=change_z[at] if compared else None,
                change_p=two_sided(change_z[at]) if compared else None,
            )
        )
    return rows


def poisson_deviance(actual: Floats, expected: Floats) -> Floats:
    """2 (a ln(a / e) − a + e) for each bin.

    >>> poisson_deviance(np.array([0.0, 2, 4]), np.full(3, 2.0)).round(3)
    array([4.   , 0.   , 1.545])
    """
    return np.maximum(2 * (xlogy(actual, divide(actual, expected, 1)) - actual + expected), 0)


def deviance_between(before: tuple[Floats, Floats], after: tuple[Floats, Floats]) -> Floats:
    """The likelihood-ratio statistic for a change in each bin's A/E. Each window is (actual, expected).

    It is the two windows' Poisson deviance from their joint A/E. Below, that A/E is 1: 2 (10 ln ½ + 30 ln 1.5).

    >>> due = np.array([20.0])
    >>> deviance_between((np.array([10.0]), due), (np.array([30.0]), due)).round(2).tolist()
    [10.46]
    """
    (was, was_due), (actual, due) = before, after
    joint_ae = divide(was + actual, was_due + due)
    return poisson_deviance(actual, joint_ae * due) + poisson_deviance(was, joint_ae * was_due)


def size_beyond_noise(statistic: float, degrees: int, claims: float) -> float:
    """The typical relative error behind a χ²: sqrt((χ² − degrees) / claims), as an error e adds e² per claim.

    >>> size_beyond_noise(25, degrees=9, claims=1600)
    0.1
    """
    return float(np.sqrt(max(statistic - degrees, 0) / claims)) if degrees > 0 else 0.0


def log_rates(expected: Floats, exposure: Floats) -> Floats:
    """The log of each bin's mean prediction, or 0 for an empty bin.

    >>> log_rates(np.array([10.0, 0]), np.array([100.0, 0])).round(3).tolist()
    [-2.303, 0.0]
    """
    return np.log(divide(expected, exposure, 1))
