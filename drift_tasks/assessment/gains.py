"""Estimates the mispricing that a recalibration or a refit would remove, its value in money, and the relativities."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.context import Pooling
from drift_tasks.decision.fitted_level import Interval
from drift_tasks.decision.rule import Judgement
from drift_tasks.decision.timeline import Timeline
from drift_tasks.frozen import Frozen
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.gain import Saving, TrialRefit, level_gain
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.level import Correction
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.totals import Pool


class ActionGain(Saving):
    # For a recalibration, the book's shortfall or surplus; for a refit, how much more undercharged policies would pay.
    money: float | None = None


class RefitGain(ActionGain):
    # Measured by a trial refit: a cross-validated relativity for each bin, with the model as the offset.
    in_reference: float | None  # the part of the mispricing (`size`) that was already there in the reference
    periods: int  # how many of the latest periods the trial refit was scored on


class Money(Frozen):
    """The whole book's claims cost or premium, against which a refit's gain in money can be compared."""

    basis: Literal["amounts", "mean_claim_cost", "premium"]
    amount: float
    per_year: bool  # if False, the amount is for the window, whose length is not known


class LossRatio(Frozen):
    premium: float
    expected: float
    actual: float
    # Set only with `target_loss_ratio`. `projected` is the loss ratio of new business at the rates on record.
    target: float | None = None
    projected: float | None = None
    indicated_change: Interval | None = None


class Relativity(Frozen):
    """What the model's predictions in one bin would be multiplied by."""

    feature: str
    label: str
    share: float  # the bin's share of the expected outcome
    indicated: float
    low: float
    high: float


class Gain(Frozen):
    recalibrate: ActionGain | None
    refit: RefitGain | None
    money: Money | None
    loss_ratio: LossRatio | None
    relativities: list[Relativity]
    not_priced: list[str]  # monitored features that got no relativities


def gains(
    spec: ModelSpec, monitor: Window, judged: Judgement, ae: float, correction: Correction | None, pooled: Pooling
) -> Gain:
    """Values a recalibration by `correction`'s factor, and a refit. `ae` is the monitor window's A/E."""
    timeline, trial = judged.timeline, judged.trial
    rows, period = monitor.outcomes(), monitor.info.period
    cost, premium = _claims_cost(spec, rows), 0.0 if rows.premium is None else float(rows.premium.sum())
    years, family = period.months / 12 if period else 1.0, Distribution.of(spec.traits)

    # Each row's value in money, as priced and after rebalancing.
    as_priced = rebalanced = None
    if cost is not None:
        as_priced, rebalanced = cost, cost * ae
    elif rows.premium is not None and premium > 0:
        as_priced = rebalanced = rows.premium
        if family.is_binary:  # the premium that is at stake, weighted by the chance of the outcome
            rate = family.balanced(ae * (rows.exposure @ rows.predicted), rows.exposure, rows.predicted)
            as_priced, rebalanced = (
                rows.premium * rows.predicted,
                rows.premium * (1 - rate if timeline.complement else rate),
            )

    recalibrate = refit = money = loss_ratio = None
    if correction:
        change = family.shifted(rows.predicted, np.log(correction.to_apply)) / rows.predicted - 1
        shortfall = None if as_priced is None else abs(float(as_priced @ change)) / years
        saving = level_gain(correction.factor, correction.low, correction.high)
        recalibrate = ActionGain(**dict(saving), money=shortfall)
    if trial:
        moved = None
        if rebalanced is not None:
            moved = _paid_more(rebalanced, indicated_multiples(spec, timeline.grid, trial, monitor)) / years
        refit = RefitGain(
            **dict(trial.gain), money=moved, in_reference=trial.in_reference, periods=trial.periods_scored
        )
    if rebalanced is not None:
        basis = "premium" if cost is None else "amounts" if spec.traits.has_amounts else "mean_claim_cost"
        money = Money(basis=basis, amount=rebalanced.sum() / years, per_year=period is not None)
    if cost is not None and premium > 0:
        indication = _indication(spec, rows, premium, pooled.level.needed) if pooled.level else {}
        loss_ratio = LossRatio(
            premium=premium, expected=cost.sum() / premium, actual=cost.sum() * ae / premium, **indication
        )
    return Gain(
        recalibrate=recalibrate,
        refit=refit,
        money=money,
        loss_ratio=loss_ratio,
        relativities=indicated_relativities(spec, timeline, trial) if trial else [],
        not_priced=[name for name, feature in spec.features.items() if not feature.priced],
    )


def _indication(spec: ModelSpec, rows: Outcomes, premium: float, needed: Interval) -> dict[str, Any]:
    """The loss ratio method: projected loss ratio / target − 1.

    Premium is assumed to move with the recorded rate changes. So the expected claims as charged, over earned premium,
    are also the expected loss ratio of new business at today's rates. `needed` is the A/E projected for it.
    """
    as_charged = _claims_cost(spec, rows if rows.charged is None else replace(rows, predicted=rows.charged))
    if as_charged is None or not (target := spec.target_loss_ratio):
        return {}
    priced_for = as_charged.sum() / premium
    change = Interval(**{name: priced_for * factor / target - 1 for name, factor in needed})
    return {"target": target, "projected": priced_for * needed.value, "indicated_change": change}


def _paid_more(values: Floats, multiples: Floats) -> float:
    """The extra that rows with an above-average multiple pay: Σ value × max(multiple / mean multiple − 1, 0).

    >>> round(_paid_more(np.array([100.0, 900]), np.array([1.9, 0.9])))
    90
    """
    if values.sum() <= 0:
        return 0.0
    return float(values @ np.maximum(multiples / np.average(multiples, weights=values) - 1, 0))


def indicated_multiples(spec: ModelSpec, grid: Grid, trial: TrialRefit, window: Window) -> Floats:
    """The product of each row's relativities."""
    multiples = np.ones(len(window.exposure()))
    for at in priced_axes(spec, grid):
        axis = grid.axes[at]
        multiples *= trial.relativities[grid.bins_of(at)].take(axis.codes(window.feature(str(axis.feature))))
    return multiples


def indicated_relativities(spec: ModelSpec, timeline: Timeline, trial: TrialRefit) -> list[Relativity]:
    """The trial refit's relativities, for bins with policies in every cross-validation fold and enough claimants."""
    grid, scored = timeline.grid, timeline.after_reference[-trial.periods_scored :]
    expected = np.sum([window.totals.expected for window in scored if window.totals], axis=0)
    pools = [Pool.of(window.totals, grid) for window in scored if window.totals]
    is_private = pools[0].is_private(np.sum([pool.claimants for pool in pools], axis=0))
    margins = Z_95 * np.sqrt(np.maximum(np.diag(trial.covariance), 0))
    listed = []
    for axis in priced_axes(spec, grid):
        total, first = expected[:, grid.bins_of(axis)].sum(), grid.starts[axis]
        listed += [
            Relativity(
                feature=grid.axes[axis].feature,
                label=label,
                share=expected[:, at].sum() / total,
                indicated=trial.relativities[at],
                low=max(trial.relativities[at] - margins[at], 0),
                high=trial.relativities[at] + margins[at],
            )
            for at, label in enumerate(grid.axes[axis].labels, first)
            if expected[:, at].all() and not is_private[at]
        ]
    return listed


def priced_axes(spec: ModelSpec, grid: Grid) -> list[int]:
    priced = {name for name, feature in spec.features.items() if feature.priced}
    return [at for at, axis in enumerate(grid.axes[: grid.crossed]) if axis.feature in priced]


def in_full(rows: Outcomes) -> Floats:
    """Each row's expected outcome at ultimate, with any indexation, in an average season."""
    expected = rows.exposure * rows.predicted
    return expected if rows.index is None else expected * rows.index


def _claims_cost(spec: ModelSpec, rows: Outcomes) -> Floats | None:
    """Each row's expected claims in money, or None for counts with no `mean_claim_cost`."""
    return in_full(rows) * (spec.mean_claim_cost or 1) if spec.traits.has_amounts or spec.mean_claim_cost else None
