"""Before a period's claims are in, estimates how its new mix of business moves the expected outcome and the A/E."""

import numpy as np

from drift_tasks.assessment.gains import indicated_relativities, priced_axes
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import Blocker
from drift_tasks.decision.misfit import trial_refit
from drift_tasks.decision.timeline import Timeline
from drift_tasks.frozen import Frozen
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.tails import Z_95

_UNDERPRICED = 1.05  # an indicated relativity that a pricing team would act on
# A segment has grown if its share rose by 1 point and by 10%, which is more than ordinary churn.
_LEAST_RISE, _LEAST_GROWTH = 0.01, 1.1
# Reasons for no verdict that concern the claims alone, and so leave the mix of business to be trusted.
_CLAIMS_NOT_IN = {"unlabelled", "unknown_amounts", "immature", "short_history", "uncertain_pattern", "thin"}


class Unpriced(Frozen):
    """What the new mix adds to the A/E, with its 95% interval: 0.02 is 2%."""

    size: float
    low: float
    high: float


class Growing(Frozen):
    feature: str
    label: str
    indicated: float
    reference: float  # the bin's share of the expected outcome in the reference
    monitor: float


class Outlook(Frozen):
    reference_rate: float  # the mean prediction per unit of exposure
    monitor_rate: float
    mix: float  # monitor_rate / reference_rate − 1
    unpriced: Unpriced | None = None  # None if no earlier window says where the model is wrong
    growing: list[Growing] = []  # growing segments that are clearly underpriced, the costliest first


def outlook(
    spec: ModelSpec, reference: Window, monitor: Window, timeline: Timeline, stops: list[Blocker]
) -> Outlook | None:
    """The outlook, if only immature, few or missing claims prevent a verdict. An implausible A/E is ignored."""
    causes = {stop.cause for stop in stops} - {"implausible"}
    if not (causes and causes <= _CLAIMS_NOT_IN) or monitor.info.is_own_reference:
        return None
    before, after = _mean_rate(reference), _mean_rate(monitor)
    rates = {"reference_rate": before, "monitor_rate": after, "mix": after / before - 1}
    if not timeline.after_reference and timeline.reference:
        timeline = timeline.model_copy(update={"reference": None, "periods": [timeline.reference]})
    grid, trial, complement = timeline.grid, trial_refit(timeline), bool(timeline.complement)
    if trial is None:
        return Outlook(**rates)
    was, now = (_shares(spec, grid, window, complement)[: len(trial.relativities)] for window in (reference, monitor))
    moved = now - was
    size, margin = moved @ (trial.relativities - 1), Z_95 * np.sqrt(max(float(moved @ trial.covariance @ moved), 0))

    bins = [(axis.feature, label) for axis in grid.axes for label in axis.labels]
    growing = []
    for each in indicated_relativities(spec, timeline, trial):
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
