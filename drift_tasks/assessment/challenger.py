"""Compares a challenger with the champion (the model in use), with the same allowances for development and caps."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from drift_tasks.assessment.preparation import Conventions, expected_side
from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.challenger import Rivals, duel, ruling
from drift_tasks.stats.contest import Contest, Contestant, Feature, double_lift, price_moves, segments
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.policies import Policies, is_thin
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE


def window_contest(
    spec: ModelSpec, window: Window, conventions: Conventions, bins: Mapping[str, Bins], groups: Mapping[str, Integers]
) -> Contest | None:
    """Compares the two models in one window. None if there is no challenger, or its rows' outcomes are all 0 or all 1.

    `groups` says which of each feature's bins the champion's published tables merge for privacy, if any.
    """
    rows = window.outcomes()
    if rows.challenger is None or not (spec.columns and spec.columns.challenger):
        return None
    labelled = ~np.isnan(rows.actual)
    is_scored, rate = labelled & ~np.isnan(rows.challenger), rows.challenger
    if not is_scored.any():
        return None
    claimants = np.zeros(len(rate))
    if spec.traits.has_amounts:
        claimants = Policies(rows.policy).claimant_shares(np.where(is_scored, 0, rows.actual))
    is_compared = is_scored
    if is_thin(claimants.sum()):
        # Few claimants are unscored, so leaving them out would reveal their amounts by subtraction from the total. So
        # they stay in, with the champion's predictions scaled to the challenger's level, which favours neither.
        level = (rows.exposure * rate)[is_scored].sum() / (rows.exposure * rows.predicted)[is_scored].sum()
        is_compared, rate = labelled, np.where(is_scored, rate, level * rows.predicted)
        claimants[:] = 0
    kept = np.flatnonzero(is_compared)
    actual = rows.capped_actual[kept]
    exposure, champion = (values[kept] for values in expected_side(spec, rows, conventions))
    challenger = expected_side(spec, replace(rows, predicted=rate), conventions)[1][kept]
    if not actual.any() or (spec.traits.is_binary and (actual == exposure).all()):
        return None
    policy = None if rows.policy is None else rows.policy[kept]
    counts = None if rows.claim_count is None else rows.claim_count[kept]
    policies = Policies.of(actual, rows.exposure[kept], policy, has_ids=spec.has_policy_ids, claim_count=counts)
    given = Rivals(Distribution.of(spec.traits), actual, exposure, champion, challenger, policies)
    uncapped, tested, alpha = given.at_best_levels(), given.rebalanced(), spec.thresholds.alpha

    def is_plausible(outcomes: Floats) -> bool:
        totals = np.array([outcomes.sum(), exposure @ champion, exposure @ challenger])
        observed, *expected = exposure.sum() - totals if conventions.complement else totals
        return all(spec.thresholds.min_ae <= observed / each <= spec.thresholds.max_ae for each in expected)

    def feature(name: str) -> Feature:
        codes = bins[name].codes(window.feature(name))
        left_out = totals_by_bin(claimants, codes, len(bins[name].labels))
        return Feature(name, bins[name], codes[kept], left_out, groups.get(name))

    evidence = duel(tested, spec.columns.challenger, uncapped.scale)
    # An A/E that is plausible once extreme policies are capped passes too: a few huge losses do not show that the
    # predictions are on the wrong scale.
    evidence = evidence.model_copy(update={"is_plausible": is_plausible(actual) or is_plausible(tested.actual)})
    is_enough = evidence.claimants >= FEWEST_FOR_A_VARIANCE
    return Contest(
        **dict(ruling([evidence], alpha)),
        champion=Contestant.of(given, spec.columns.predicted, champion, uncapped.champion),
        challenger=Contestant.of(given, spec.columns.challenger, challenger, uncapped.challenger),
        scored_share=rows.exposure[is_scored].sum() / rows.exposure[labelled].sum(),
        capped=tested.capped,
        level_move=(exposure @ challenger) / (exposure @ champion) - 1,
        typical_move=np.sqrt(np.average(uncapped.move**2, weights=exposure)),
        moves=price_moves(uncapped),
        double_lift=double_lift(uncapped, tested) if is_enough else [],
        segments=segments(uncapped, tested, map(feature, bins), alpha) if is_enough else [],
        duel=evidence,
    )
