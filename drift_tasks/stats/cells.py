"""A window's outcomes added up by bin, and compared with another's. Bands and segments both rest on this.

Each bin's variance is expressed as a count of "effective claims", so one Poisson likelihood serves every family.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import coo_array
from scipy.special import gammaincinv, xlogy

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import two_sided

_NEW_SHARE = 0.05  # a bin is new if the reference's share of it is below this fraction of the monitor's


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
    z: float  # of `rebalanced` against 1
    p: float
    reference_ae: float | None
    reference_rebalanced: float | None
    is_new: bool
    change: float | None  # of A/E since the reference, beyond the whole book's: 0.1 is 10% higher
    change_z: float | None
    change_p: float | None


@dataclass(frozen=True)
class Cells:
    exposure: Floats
    actual: Floats
    expected: Floats
    balanced: Floats
    claim_size: Floats  # variance / mean: the outcome that is worth one effective claim

    @cached_property
    def z(self) -> Floats:
        """Each bin's distance from balance. Rebalancing has already taken up part of a large bin's error."""
        rest = np.maximum(1 - self.balanced / self.balanced.sum(), 1e-9)
        deviance = poisson_deviance(self.actual, self.balanced) / self.claim_size
        return np.sign(self.actual - self.balanced) * np.sqrt(np.where(rest > 1e-6, deviance / rest, 0))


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
        rest = 1 - self.weight / max(self.weight.sum(), 1e-300)
        return np.where(rest > 1e-6, self.residual / np.sqrt(np.maximum(rest, 1e-6)), 0)


def tabulate(sample: Sample, codes: Integers, count: int) -> Cells:
    """`codes` gives the bin of each of the sample's sorted rows."""
    codes = codes.astype(np.intp)

    def add(values: Floats, bins: Integers = codes) -> Floats:
        return np.bincount(bins, values, count).astype(float, copy=False)

    claim_codes, claims = codes.take(sample.claim_rows), sample.actual.take(sample.claim_rows)
    actual, expected = add(claims, claim_codes), add(sample.expected)
    balanced = add(sample.balanced) if sample.family.is_binary else expected * np.exp(sample.shift)
    modelled = balanced if sample.model_variance() is sample.balanced else add(sample.model_variance())
    # Amounts are measured against the model: a bin that is one huge claim has no spread about its own mean.
    ratio = np.ones(count) if sample.family.has_amounts else divide(actual, balanced)
    if sample.unit is None:
        # Σ (actual − ratio × balanced)², multiplied out so that most of it needs only the rows with claims.
        cross = claims * (claims - 2 * ratio.take(claim_codes) * sample.balanced.take(sample.claim_rows))
        squares = add(cross, claim_codes) + ratio**2 * add(np.square(sample.balanced))
    else:
        residual = sample.actual - ratio.take(codes) * sample.balanced
        squares = coo_array((residual, (sample.unit, codes)), (sample.unit.max() + 1, count)).tocsr().power(2).sum(0)
    # The pooled variance is too small for a bin that caught a huge claim, and its own for one that missed them all.
    claim_size = np.maximum(
        sample.dispersion * divide(modelled, balanced, 1), divide(squares, np.maximum(actual, ratio * balanced))
    )
    return Cells(add(sample.exposure), actual, expected, balanced, np.maximum(claim_size, 1e-12))


def compare(reference: Cells, monitor: Cells) -> Shift:
    shares = [cells.exposure / cells.exposure.sum() for cells in (reference, monitor)]
    is_new = shares[0] < _NEW_SHARE * shares[1]
    compared = (shares[1] > 0) & ~is_new & (reference.actual + monitor.actual > 0)
    is_new &= ~_renamed(reference, monitor, shares, is_new)
    before, was_due, after, due = (
        np.where(compared, values / cells.claim_size, 0)
        for cells in (reference, monitor)
        for values in (cells.actual, cells.balanced)
    )
    # Mantel and Haenszel's common ratio: a mix that moves towards old misfit does not move it.
    ours, theirs = divide(after * was_due, due + was_due).sum(), divide(before * due, due + was_due).sum()
    common = float(ours / theirs) if ours > 0 and theirs > 0 else 1.0
    due = due * common
    pooled = divide(before + after, was_due + due)
    deviance = poisson_deviance(after, pooled * due) + poisson_deviance(before, pooled * was_due)
    change = divide(after * was_due, np.where(before > 0, before, 0.5) * due, 1) - 1
    residual = np.sign(after - pooled * due) * np.sqrt(deviance)
    return Shift(common, compared, is_new, change, residual, pooled * divide(due * was_due, due + was_due))


def _renamed(reference: Cells, monitor: Cells, shares: list[Floats], is_new: Flags) -> Flags:
    """New bins that may be a vanished one renamed: one of about the size, which had at least half the error."""
    renamed, vanished = np.zeros_like(is_new), shares[1] < _NEW_SHARE * shares[0]
    old_errors = reference.actual[vanished] / reference.balanced[vanished] - 1
    for at in np.flatnonzero(is_new):
        size, error = shares[0][vanished] / shares[1][at], monitor.actual[at] / monitor.balanced[at] - 1
        renamed[at] = np.any((size > 0.5) & (size < 2) & (old_errors * error >= error**2 / 2))
    return renamed


def describe(labels: list[str], reference: Cells, monitor: Cells, shift: Shift) -> list[Cell]:
    """A row for each bin that the monitor window has."""
    claims = monitor.actual / monitor.claim_size
    low, high = (gammaincinv(claims + 0.5, tail) * monitor.claim_size for tail in (0.025, 0.975))  # Jeffreys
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
    return np.maximum(2 * (xlogy(actual, divide(actual, expected, 1)) - actual + expected), 0)


def divide(top: Floats, bottom: Floats, empty: float = 0.0) -> Floats:
    return np.divide(top, bottom, out=np.zeros(len(top)) + empty, where=bottom > 0)
