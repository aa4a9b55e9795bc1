"""All that is said of a challenger against the champion."""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.challenger import Duel, Ruling, duel, ruling
from drift_tasks.stats.double_lift import Feature, MoveBand, Patch, Segment, double_lift, price_moves, segments
from drift_tasks.stats.gini import gini
from drift_tasks.stats.rivals import Rivals
from drift_tasks.stats.sample import FEWEST_FOR_A_VARIANCE


class Contestant(Frozen):
    """One model in this window. Deviances are per unit of exposure."""

    column: str
    ae: float
    gini: float
    deviance: float
    rebalanced_deviance: float


class Contest(Ruling):
    """The ruling rests on all the periods so far, and the rest on this window alone."""

    champion: Contestant
    challenger: Contestant
    scored_share: float  # of the exposure with known outcomes
    capped: bool  # a freak policy was capped for the tests
    level_move: float  # of the mean prediction, had the challenger been used as it stands
    typical_move: float  # after rebalancing: the root mean square, by exposure
    moves: list[MoveBand]
    double_lift: list[Patch]
    segments: list[Segment]
    duel: Duel

    def pooled(self, earlier: Iterable[Duel], alpha: float) -> Self:
        comparable = [each for each in earlier if each.challenger == self.duel.challenger and each.is_plausible]
        return self.model_copy(update=dict(ruling([*comparable, self.duel], alpha)))


def contest(
    given: Rivals,
    columns: Sequence[str],
    features: Iterable[Feature],
    *,
    alpha: float,
    scored_share: float,
    is_plausible: bool,
) -> Contest:
    """`given` holds the predictions as they were made, and `columns` names the champion's and the challenger's."""
    rivals, uncapped, exposure = given.rebalanced(), given.at_best_levels(), given.exposure
    evidence = duel(rivals, columns[1]).model_copy(update={"is_plausible": is_plausible})
    if rivals.capped:
        evidence = evidence.on_the_scale(uncapped.scale)
    is_enough = evidence.claimants >= FEWEST_FOR_A_VARIANCE
    return Contest(
        **dict(ruling([evidence], alpha)),
        champion=_contestant(given, columns[0], given.champion, uncapped.champion),
        challenger=_contestant(given, columns[1], given.challenger, uncapped.challenger),
        scored_share=scored_share,
        capped=rivals.capped,
        level_move=(exposure @ given.challenger) / (exposure @ given.champion) - 1,
        typical_move=np.sqrt(np.average(uncapped.move**2, weights=exposure)),
        moves=price_moves(uncapped),
        double_lift=double_lift(uncapped, rivals) if is_enough else [],
        segments=segments(uncapped, rivals, features, alpha) if is_enough else [],
        duel=evidence,
    )


def _contestant(given: Rivals, column: str, rate: Floats, rebalanced: Floats) -> Contestant:
    exposure = given.exposure
    return Contestant(
        column=column,
        ae=given.actual.sum() / (exposure @ rate),
        gini=gini(given.sample(rate)),
        deviance=given.deviance_of(rate).sum() / exposure.sum(),
        rebalanced_deviance=given.deviance_of(rebalanced).sum() / exposure.sum(),
    )
