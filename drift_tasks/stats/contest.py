"""Compares a challenger with the current model (the champion): which wins, where they differ, and which is right."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.binning import BIN_COUNT, Bins
from drift_tasks.stats.challenger import Duel, Rivals, Ruling, Winner, ruling
from drift_tasks.stats.disclosure import SafeTables
from drift_tasks.stats.fast import squares_by_bin
from drift_tasks.stats.gini import gini
from drift_tasks.stats.policies import group_labels, shown_edges, shown_with
from drift_tasks.stats.tails import critical_z

_MOVE_EDGES = (-0.2, -0.1, -0.05, 0.05, 0.1, 0.2)  # the bands of a usual dislocation table


class Feature(NamedTuple):
    name: str
    bins: Bins
    codes: Integers  # each row's bin
    left_out: Floats  # for a model of amounts, each bin's claimants on rows that the challenger has not scored
    group: Integers | None = None  # each bin's group in the champion's own table, which joins bins for privacy


class Patch(Frozen):
    """Totals for one part of the book. `champion` and `challenger` are expected outcomes, after rebalancing."""

    exposure: float
    exposure_share: float
    actual: float
    champion: float
    challenger: float
    z: float  # the deviance that the challenger saves here, divided by its standard error


class Segment(Patch):
    feature: str
    label: str
    winner: Winner | None  # None unless z is significant after Bonferroni's correction for the segments tested


class MoveBand(Frozen):
    """The share of exposure whose prediction would move by this much. An open end is None."""

    above: float | None
    up_to: float | None
    share: float


def double_lift(rivals: Rivals, tested: Rivals) -> list[Patch]:
    """Tenths of the exposure, from where the challenger is cheapest against the champion to where it is dearest.

    It is the double lift chart of Goldburd et al., Generalized Linear Models for Insurance Rating (CAS Monograph 5).

    >>> from drift_tasks.stats.distribution import Distribution
    >>> challenger, ones = np.repeat([0.75, 1.25], 40), np.ones(80)
    >>> rivals = Rivals(Distribution.of("poisson"), challenger, ones, ones, challenger)
    >>> [(tenth.actual, tenth.champion, tenth.challenger) for tenth in double_lift(rivals, rivals)]
    [(30.0, 40.0, 30.0), (50.0, 40.0, 50.0)]
    """
    ratio = (1 + rivals.move).round(9)  # so that rounding does not split a tariff's cell
    tenths = np.arange(1, BIN_COUNT) / BIN_COUNT
    edges = np.quantile(ratio, tenths, weights=rivals.exposure, method="inverted_cdf").tolist()
    bands = np.searchsorted(shown_edges(edges, ratio, rivals.policy_shares), ratio)
    return list(_patches(rivals, tested, _safe_tables(rivals).add(bands, BIN_COUNT, ordered=True)[bands]).values())


def price_moves(rivals: Rivals) -> list[MoveBand]:
    """The share of the exposure in each band of challenger / champion − 1.

    >>> from drift_tasks.stats.distribution import Distribution
    >>> challenger, ones = np.repeat([0.75, 1.25], 40), np.ones(80)
    >>> rivals = Rivals(Distribution.of("poisson"), challenger, ones, ones, challenger)
    >>> [(band.above, band.up_to, band.share) for band in price_moves(rivals) if band.share]
    [(None, -0.2, 0.5), (0.2, None, 0.5)]
    """
    edges = shown_edges(_MOVE_EDGES, rivals.move, rivals.policy_shares)
    shares = totals_by_bin(rivals.exposure, np.searchsorted(edges, rivals.move), len(edges) + 1) / rivals.exposure.sum()
    bands = zip(pairwise([None, *edges, None]), shares, strict=True)
    return [MoveBand(above=low, up_to=high, share=share) for (low, high), share in bands]


def segments(rivals: Rivals, tested: Rivals, features: Iterable[Feature], alpha: float) -> list[Segment]:
    """In each bin, z = Σ deviance saved / its standard error, tested with Bonferroni's correction.

    Each of 40 policies claims once. The challenger says 1 and the champion ½, so it saves 40 (2 ln 2 − 1) against
    the least standard error, sqrt(4 × 40 × ½² / ¾):

    >>> from drift_tasks.stats.distribution import Distribution
    >>> ones = np.ones(40)
    >>> rivals = Rivals(Distribution.of("poisson"), ones, ones, ones / 2, ones)
    >>> area = Feature("area", Bins(labels=["town", "(missing)"]), np.zeros(40, int), np.zeros(2))
    >>> [town] = segments(rivals, rivals, [area], 0.05)
    >>> round(town.z, 2), town.winner
    (2.12, 'challenger')
    """
    found, tables = [], _safe_tables(rivals)
    for name, bins, codes, left_out, shown in features:
        codes = bins.without_thin(codes, rivals.policies)
        group = np.arange(len(bins.labels)) if shown is None else shown
        group = tables.add(group[codes], len(group), ordered=bool(bins.cuts))[group]
        # The champion's own table less this one reveals the unscored rows' amounts, so these need enough claimants too.
        group = shown_with(np.bincount(group, left_out).astype(float), ordered=bool(bins.cuts))[group]
        labels = group_labels(bins.labels, group, ordered=bool(bins.cuts))
        found += [(name, labels[code], patch) for code, patch in _patches(rivals, tested, group[codes]).items()]
    bar = critical_z(alpha / 2 / max(len(found), 1))

    def winner(z: float) -> Winner | None:
        if abs(z) <= bar:
            return None
        return "challenger" if z > 0 else "champion"

    return [Segment(feature=name, label=label, winner=winner(p.z), **dict(p)) for name, label, p in found]


def _safe_tables(rivals: Rivals) -> SafeTables:
    """Joins bins so that no table reveals a few claimants' amounts. A model of counts has no amounts to protect."""
    return SafeTables(rivals.actual * rivals.family.has_amounts, rivals.policies)


def _patches(rivals: Rivals, tested: Rivals, codes: Integers) -> dict[int, Patch]:
    """The totals of each bin, keyed by its code. z uses `tested`, the same rows with outlying policies capped."""
    add = partial(totals_by_bin, codes=codes, bins=int(codes.max()) + 1)
    exposure, actual, saved = add(rivals.exposure), add(rivals.actual), add(tested.saved)
    champion, challenger = add(rivals.exposure * rivals.champion), add(rivals.exposure * rivals.challenger)
    variance = np.maximum(squares_by_bin(tested.saved, rivals.policy, codes, len(saved)), add(tested.least_variance))
    z = saved / np.sqrt(np.where(variance > 0, variance, np.inf))
    return {
        int(at): Patch(
            exposure=exposure[at],
            exposure_share=exposure[at] / exposure.sum(),
            actual=actual[at],
            champion=champion[at],
            challenger=challenger[at],
            z=z[at],
        )
        for at in np.flatnonzero(exposure)
    }


class Contestant(Frozen):
    """One model in this window. Deviances are per unit of exposure."""

    column: str
    ae: float
    gini: float
    deviance: float
    rebalanced_deviance: float

    @classmethod
    def of(cls, given: Rivals, column: str, rate: Floats, rebalanced: Floats) -> Self:
        return cls(
            column=column,
            ae=given.actual.sum() / (given.exposure @ rate),
            gini=gini(given.sample(rate)),
            deviance=given.deviance_of(rate).sum() / given.exposure.sum(),
            rebalanced_deviance=given.deviance_of(rebalanced).sum() / given.exposure.sum(),
        )


class Contest(Ruling):
    """The fields inherited from `Ruling` pool all the periods so far. Those below describe this window alone."""

    champion: Contestant
    challenger: Contestant
    scored_share: float  # the share of the exposure with known outcomes that the challenger has scored
    capped: bool  # an outlying policy was capped for the tests
    level_move: float  # the relative change in the mean prediction from champion to challenger, unrebalanced
    typical_move: float  # the exposure-weighted root mean square of the relative price changes, after rebalancing
    moves: list[MoveBand]
    double_lift: list[Patch]
    segments: list[Segment]
    duel: Duel

    def pooled(self, earlier: Iterable[Duel], alpha: float) -> Self:
        comparable = [each for each in earlier if each.challenger == self.duel.challenger and each.is_plausible]
        return self.model_copy(update=dict(ruling([*comparable, self.duel], alpha)))
