"""What a window says before its claims are in: how the new mix moves the expected outcome, priced or not."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.assessment.gains import Relativity, priced_axes
from drift_tasks.config.spec import ModelSpec
from drift_tasks.frozen import Frozen
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.gain import TrialRefit
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.tails import Z_95

_UNDERPRICED = 1.05  # an indicated relativity that a pricing team would act on
_LEAST_RISE, _LEAST_GROWTH = 0.01, 1.1  # of a segment's share: more than a book's ordinary churn


class Unpriced(Frozen):
    """What the new mix adds to the A/E, with its 95% interval: 0.02 is 2%."""

    size: float
    low: float
    high: float


class Growing(Frozen):
    feature: str
    label: str
    indicated: float
    reference: float  # its share of the expected outcome
    monitor: float


class Outlook(Frozen):
    reference_rate: float  # predicted, per unit of exposure
    monitor_rate: float
    mix: float
    unpriced: Unpriced | None = None  # None if no earlier window says where the model is wrong
    growing: list[Growing] = []  # clearly underpriced; the costliest first


@dataclass(frozen=True)
class KnownErrors:
    """The trial correction of the windows whose claims are in."""

    grid: Grid
    trial: TrialRefit
    relativities: list[Relativity]


def outlook(
    spec: ModelSpec, reference: Window, monitor: Window, known: KnownErrors | None, *, complement: bool
) -> Outlook:
    before, after = _mean_rate(reference), _mean_rate(monitor)
    rates = {"reference_rate": before, "monitor_rate": after, "mix": after / before - 1}
    if known is None:
        return Outlook(**rates)
    grid, trial = known.grid, known.trial
    was, now = (_shares(spec, grid, window, complement)[: len(trial.relativities)] for window in (reference, monitor))
    moved = now - was
    size, margin = moved @ (trial.relativities - 1), Z_95 * np.sqrt(max(float(moved @ trial.covariance @ moved), 0))

    bins = [(axis.feature, label) for axis in grid.axes for label in axis.labels]
    growing = []
    for each in known.relativities:
        at = bins.index((each.feature, each.label))
        has_grown = moved[at] >= _LEAST_RISE and now[at] >= _LEAST_GROWTH * was[at]
        if has_grown and each.low > 1 and each.indicated >= _UNDERPRICED:
            growing.append(
                Growing(
                    feature=each.feature, label=each.label, indicated=each.indicated, reference=was[at], monitor=now[at]
                )
            )
    growing.sort(key=lambda each: (each.reference - each.monitor) * (each.indicated - 1))
    return Outlook(**rates, unpriced=Unpriced(size=size, low=size - margin, high=size + margin), growing=growing)


def _mean_rate(window: Window) -> float:
    rows = window.outcomes()
    return float(np.average(rows.predicted, weights=rows.exposure))


def _shares(spec: ModelSpec, grid: Grid, window: Window, complement: bool) -> Floats:
    """Each bin's share of the expected outcome; 0 for a feature with no relativities."""
    rows, shares = window.outcomes(), np.zeros(grid.starts[-1])
    expected = rows.exposure * (1 - rows.predicted if complement else rows.predicted)
    for at in priced_axes(spec, grid):
        axis = grid.axes[at]
        codes = axis.codes(window.feature(str(axis.feature)))
        shares[grid.bins_of(at)] = np.bincount(codes, expected, len(axis.labels)) / expected.sum()
    return shares
