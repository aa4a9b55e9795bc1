"""Adds to a verdict what could be done about it: each action's gain, the challenger, and a young window's outlook."""

from drift_tasks.assessment.challenger import window_contest
from drift_tasks.assessment.gains import Gain, gains, has_money, indicated_multiples, indicated_relativities
from drift_tasks.assessment.outlook import KnownErrors, Outlook, outlook
from drift_tasks.assessment.preparation import Conventions
from drift_tasks.assessment.proposal import ProposedRow, proposed_table
from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import can_be_pooled
from drift_tasks.decision.misfit import trial_refit
from drift_tasks.decision.timeline import Timeline
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.challenger import Duel
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.gain import TrialRefit

# Reasons for no verdict that concern the claims alone, and so leave the mix of business to be trusted.
_CLAIMS_NOT_IN = {"unlabelled", "unknown_amounts", "immature", "short_history", "uncertain_pattern", "thin"}


def gain_of(
    result: Result, spec: ModelSpec, monitor: Window, timeline: Timeline, trial: TrialRefit | None
) -> Gain | None:
    if result.blockers or not result.ae:
        return None
    level = result.pooled and result.pooled.level
    return gains(
        spec,
        monitor,
        ae=result.ae.ratio,
        correction=result.recalibration,
        needed=level.needed if level else None,
        trial=trial,
        multiples=indicated_multiples(spec, timeline.grid, trial, monitor) if trial and has_money(spec) else None,
        relativities=indicated_relativities(spec, timeline, trial) if trial else [],
        complement=result.complement,
    )


def proposal_of(
    result: Result, spec: ModelSpec, monitor: Window, timeline: Timeline, trial: TrialRefit | None
) -> list[ProposedRow]:
    if result.blockers or not spec.tariff:
        return []
    return proposed_table(
        spec,
        spec.tariff,
        monitor,
        timeline.grid,
        trial,
        changes=result.changes,
        refit=result.verdict == "REFIT",
        complement=result.complement,
    )


def outlook_of(
    result: Result, spec: ModelSpec, reference: Window, monitor: Window, timeline: Timeline
) -> Outlook | None:
    causes = {blocker.cause for blocker in result.blockers}
    # An A/E far from 1 is to be expected of a window whose claims are not in.
    is_waiting = causes & _CLAIMS_NOT_IN and causes <= _CLAIMS_NOT_IN | {"implausible"}
    if not is_waiting or monitor.info.is_own_reference:
        return None
    known = None
    if not timeline.after_reference and timeline.reference:
        timeline = timeline.model_copy(update={"reference": None, "periods": [timeline.reference]})
    if trial := trial_refit(timeline):
        known = KnownErrors(timeline.grid, trial, indicated_relativities(spec, timeline, trial))
    return outlook(spec, reference, monitor, known, complement=result.complement)


def challenger_of(
    result: Result,
    spec: ModelSpec,
    monitor: Window,
    conventions: Conventions,
    earlier: list[Duel],
    groups: dict[str, Integers],
) -> Contest | None:
    """The challenger's contest. It is None unless the period follows the reference, as it might be training data."""
    in_sample = any(blocker.cause == "not_after_reference" for blocker in result.blockers)
    if in_sample or not can_be_pooled(result.facts, spec.thresholds):
        return None
    bins = {name: drift.bins for name, drift in result.features.items()}
    found = window_contest(spec, monitor, conventions, bins, groups)
    return found and found.pooled(earlier, spec.thresholds.alpha)
