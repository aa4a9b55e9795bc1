"""Step 2c of the decision rule: finds mispricing that is worth a refit, whether or not it is new."""

from collections.abc import Iterator

import numpy as np

from drift_tasks.decision.findings import REFIT_SHARES, Finding, Kind
from drift_tasks.decision.onsets import Budget, SinceOnset
from drift_tasks.decision.seasons import latest_year
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.stats.cells import poisson_deviance, size_beyond_noise
from drift_tasks.stats.gain import Design, FoldTotals, Saving, TrialRefit, refit_gain
from drift_tasks.stats.tails import chi_squared_tail


def trial_refit(timeline: Timeline, periods: list[WindowTotals] | None = None) -> TrialRefit | None:
    """Estimates a refit's gain, by fitting relativities for the priced features that are also totalled in pairs."""
    design = Design(timeline.grid.axes[: timeline.grid.crossed], timeline.unpriced)

    def of(*windows: WindowTotals | None) -> list[FoldTotals]:
        return [FoldTotals.of(each.totals, design, each.response) for each in windows if each and each.totals]

    return refit_gain(of(*(periods or timeline.after_reference)), next(iter(of(timeline.reference)), None))


def misfit_findings(
    trial: TrialRefit | None, onsets: list[SinceOnset], timeline: Timeline, limits: Thresholds
) -> list[Finding]:
    """Where parts of the book have seasons of their own, a misfit counts only if the latest whole year has it too."""
    found = [*_paying_refit(trial, timeline, limits), *_gross_misfit(timeline, limits)]
    if found and any(each.seasons and each.seasons.differ(limits.alpha) for each in onsets):
        year = latest_year(timeline)
        lasting = {finding.kind for finding in misfit_findings(trial_refit(year), [], year, limits)}
        return [finding for finding in found if finding.kind in lasting]
    return found


def _paying_refit(trial: TrialRefit | None, timeline: Timeline, limits: Thresholds) -> Iterator[Finding]:
    """A finding if even the low end of a refit's gain is material, and it has clearly outgrown any accepted gain."""
    if not trial or trial.gain.low < limits.refit_gain:
        return
    gain = trial.gain
    if not all(_has_grown(gain, accepted, limits) for accepted in _accepted_gains(timeline)):
        return
    scored = timeline.after_reference[-trial.periods_scored].span
    yield Finding(
        kind=Kind.REFIT_PAYS,
        size=gain.size,
        low=gain.low,
        high=gain.high,
        significant=True,
        material=True,
        since=scored.first if scored and timeline.repeated else None,
        periods=trial.periods_scored,
    )


def _accepted_gains(timeline: Timeline) -> list[Saving]:
    """The gain that the committee accepted, measured both on the periods pooled then and on the last of them alone.

    Pooling dilutes fresh drift, so by the first measure alone an unchanged error would seem to grow for years.
    """
    then = [
        each for each in timeline.after_reference if timeline.accepted and each.span and each.span <= timeline.accepted
    ]
    if not then:
        return []
    alone = timeline.model_copy(update={"reference": None})
    return [trial.gain for trial in (trial_refit(timeline, then), trial_refit(alone, then[-1:])) if trial]


def _has_grown(gain: Saving, accepted: Saving, limits: Thresholds) -> bool:
    return gain.low > accepted.high and gain.size >= accepted.size + limits.local_error


def _gross_misfit(timeline: Timeline, limits: Thresholds) -> Iterator[Finding]:
    """Tests for gross misfit across the prediction's bands. After an overridden REFIT, only growth counts (step 2a).

    size = sqrt((Poisson deviance of the bands − its degrees of freedom) / Σ expected), with outcomes on a Poisson scale
    """
    windows = timeline.after_reference
    if timeline.accepted or not windows:
        return
    bands = timeline.grid.bins_of(0)
    totals = [window.totals for window in windows if window.totals]
    actual = np.sum([each.actual[:, bands] for each in totals], axis=(0, 1))  # over the periods and the folds
    expected = np.sum([each.expected[:, bands] for each in totals], axis=(0, 1))
    deviance, degrees = float(poisson_deviance(actual, expected).sum()), int(np.count_nonzero(expected)) - 1
    size, p = size_beyond_noise(deviance, degrees, expected.sum()), chi_squared_tail(deviance, degrees)
    bar = Budget.of(windows[-1].span, len(windows), timeline, limits).from_start * REFIT_SHARES[Kind.GROSS_MISFIT]
    if size >= limits.gross_error and p < limits.alpha:
        since = windows[0].span.first if windows[0].span and timeline.repeated else None
        yield Finding(
            kind=Kind.GROSS_MISFIT,
            size=size,
            p=p,
            significant=p < bar,
            material=True,
            since=since,
            periods=len(windows),
        )
