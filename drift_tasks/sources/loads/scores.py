"""Detects predictions ("scores") that changed while the book did not, as when a fallback tariff scored the period.

A model's expected Gini is computed from its own predictions, so cruder scores would pass for a change of mix. But
one model gives like risks like scores, whatever the mix. So each window's log predictions are fitted with a main
effect for each feature, and the two fits are compared. A recalibration moves only the intercept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from scipy.special import logit

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.sources.rows import of_rows
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import (
    Categories,
    FeatureValues,
    Flags,
    Floats,
    Integers,
    main_effects,
    screening_sample,
    take,
)
from drift_tasks.stats.matching import rows_in_any
from drift_tasks.stats.policies import Policies

_FEWEST_ROWS = 500  # fewer cannot fit an effect for each bin of several features
_SCREEN_ROWS = 3000  # for a quick screen, which only decides whether all the rows are fitted
_SCREEN_MARGIN = 0.5  # the screen uses this share of each limit
# One prediction is taken for a default value if it has this share of the exposure, and this multiple of the largest
# such share in the reference.
_DEFAULTED_SHARE, _DEFAULTED_MULTIPLE = 0.2, 4
_PATCH_SHARE = 0.03  # this smaller share marks a default value too, if the reference gave such risks varied scores
_ALL_BUT = 0.99  # a prediction with over this share of the exposure is taken to cover the whole book
_FEWEST_TIED = 30  # a tie (rows with one prediction) needs this many rows, so one large policy is not one
_LEAST_VARIANCE = 0.12**2  # a change in log predictions with less variance (12% sd) is too small to hide a drift
_VARIANCE_MULTIPLE = 2.5  # the scores' residual variance must change by this multiple, which a new mix does not reach
_LARGEST_FACTOR = 2.0  # the largest recalibration that is allowed for while it earns through
_MOST_FEATURES = 12  # bounds the cost; a tariff's main factors are seldom more
_CUTS = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98])  # quantiles of a numeric feature
_MOST_CATEGORIES = 40  # a feature's commonest categories get an effect each, and the rest share one
_SWEEPS = 6  # rounds of backfitting over the features
_SHARED_BIN = 0.25  # a window's bin is compared only if the other window has at least this multiple of its share
_NOISE_MULTIPLE = 4.0  # a change's variance must exceed this multiple of the fits' error variance

Bins = tuple[Integers, Integers]  # each row's bin of one feature, in either window


def with_changed_scores(window: Window, reference: Window, spec: ModelSpec) -> Window:
    """Adds a fault to `window` if it was scored unlike the reference. Both must be on-levelled, and of one version."""
    if spec.tariff:  # the same rating table scored both windows
        return window
    sides = [reference, window]
    # Without written dates it is unknown which rows carry a segment's factor as it earns, so that segment is left out.
    recorded = [change for side in sides for change in side.info.recalibrations]
    if mixed := [change.where for change in recorded if change.where and change.assumed and 0 < change.earned < 1]:
        outside = [~rows_in_any(mixed, side.feature, len(side.exposure())) for side in sides]
        sides = [of_rows(side, np.flatnonzero(rows)) for side, rows in zip(sides, outside, strict=True)]
        if min(len(side.exposure()) for side in sides) < _FEWEST_TIED:
            return window
    is_large = max(len(side.exposure()) for side in sides) > _SCREEN_ROWS
    if is_large and not any(_changes([_screened(side) for side in sides], spec, _SCREEN_MARGIN)):
        return window
    return replace(window, info=window.info.with_faults(list(_changes(sides, spec, 1.0))[:1], spec.known_gaps))


def _screened(window: Window) -> Window:
    rows = screening_sample(len(window.exposure()), _SCREEN_ROWS)
    outcomes = replace(window.outcomes().only(rows), policy=None)
    return replace(window, outcomes=lambda: outcomes, feature=lambda name: take(window.feature(name), rows))


def _changes(sides: list[Window], spec: ModelSpec, margin: float) -> Iterator[LoadFault]:
    """Each sign that the second of the `sides` was scored unlike the first, with limits multiplied by `margin`."""
    before, after = (side.outcomes() for side in sides)
    rows = min(len(before.predicted), len(after.predicted))
    (then, _), (now, is_tied) = _largest_tie(before), _largest_tie(after)
    has_jumped = now >= margin * max(_DEFAULTED_SHARE, _DEFAULTED_MULTIPLE * then)
    is_all_one = now > _ALL_BUT and then < 1 / 2
    if (has_jumped or is_all_one) and rows >= _FEWEST_TIED:
        yield LoadFault(kind="flat_predictions", size=round(now, 6), usual=round(then, 6))
    # Without features, a change of scores cannot be told from a change of mix.
    if not spec.features or rows < _FEWEST_ROWS:
        return
    link = logit if spec.traits.is_binary else np.log
    scores = [link(side.predicted) for side in (before, after)]
    bins = _strongest_bins(sides, scores, list(spec.features))
    old, new = (_Fit.of(scores[side], [codes[side] for codes in bins]) for side in (0, 1))
    shared_before, shared = _in_shared_bins(bins, 0), _in_shared_bins(bins, 1)
    if min(shared_before.sum(), shared.sum()) < _FEWEST_ROWS / 2:
        return
    as_before = old.at([codes[1] for codes in bins])
    patch = is_tied & shared
    is_large = now >= margin * max(_PATCH_SHARE, _DEFAULTED_MULTIPLE * then) and patch.sum() >= _FEWEST_TIED
    is_patch = is_large and _stands_alone(after, is_tied, margin)
    # A large cell of the tariff is also a tie, but the reference scored its risks alike too.
    if is_patch and as_before[patch].var() > margin * max(_LEAST_VARIANCE, as_before[shared].var() / 2):
        yield LoadFault(kind="flat_predictions", size=round(now, 6), usual=round(then, 6))
    change = (scores[1] - new.residual - as_before)[shared]
    # A factor F on a share w of the book moves the mean by m = w ln F and adds a variance of m (ln F − m).
    shift = abs(change.mean())
    least = margin * (_LEAST_VARIANCE + max(shift * (np.log(_LARGEST_FACTOR) - shift), 0))

    # The fits' own noise, and the factors that are not monitored, both shift the effects a little.
    noise = old.error + new.error
    unexplained = old.variance(shared_before), new.variance(shared)
    smaller, larger = sorted(unexplained)
    if change.var() - _NOISE_MULTIPLE * margin * noise > max(least, margin * smaller / 2):
        yield LoadFault(kind="relativities_changed", size=round(float(np.sqrt(change.var() - noise)), 3))
    if larger - smaller > least and larger > _VARIANCE_MULTIPLE**margin * smaller:
        usual, size = np.sqrt(unexplained).round(3)
        yield LoadFault(kind="spread_changed", size=size, usual=usual)


@dataclass(frozen=True)
class _Fit:
    """The scores as a main effect for each feature."""

    mean: float
    effects: list[Floats]
    residual: Floats
    parameters: int

    @classmethod
    def of(cls, scores: Floats, bins: list[Integers]) -> Self:
        effects, residual = main_effects(scores - scores.mean(), bins, _SWEEPS, least_bins=_MOST_CATEGORIES + 2)
        parameters = sum(int(np.count_nonzero(np.bincount(codes))) - 1 for codes in bins)
        return cls(scores.mean(), effects, residual, min(parameters, len(scores) - 1))

    def at(self, bins: list[Integers]) -> Floats:
        return self.mean + np.sum([effect[codes] for effect, codes in zip(self.effects, bins, strict=True)], axis=0)

    def variance(self, among: Flags | slice) -> float:
        """The variance of the scores that the features leave unexplained, among these rows."""
        rows = len(self.residual)
        return float(np.mean(self.residual[among] ** 2)) * rows / (rows - self.parameters)

    @property
    def error(self) -> float:
        """The mean square error of the fitted values."""
        return self.variance(slice(None)) * self.parameters / len(self.residual)


def _largest_tie(side: Outcomes) -> tuple[float, Flags]:
    """The largest share of the exposure that has one and the same prediction, and the rows that have it."""
    # Rates computed as total / exposure differ in their last digits, so they are rounded to 32 bits to compare equal.
    tie = np.unique(side.predicted.astype(np.float32), return_inverse=True)[1]
    shares = np.bincount(tie, side.exposure) / side.exposure.sum()
    shares[np.bincount(tie) < _FEWEST_TIED] = 0
    is_tied = (tie == shares.argmax()) & shares.any()
    if side.policy is not None and not Policies(side.policy).enough(np.flatnonzero(is_tied)):
        shares[:] = 0  # a fleet has one rate
    return max(float(shares.max()), 1 / len(tie)), is_tied


def _stands_alone(side: Outcomes, is_tied: Flags, margin: float) -> bool:
    """Whether the tie is neither a floor, nor a ceiling, nor one of the many that rounding makes."""
    rest = replace(side, policy=None).only(~is_tied)
    if not rest.predicted.min(initial=np.inf) < side.predicted[is_tied][0] < rest.predicted.max(initial=0):
        return False
    next_largest = _largest_tie(rest)[0] * rest.exposure.sum()
    return bool(side.exposure[is_tied].sum() > margin * _DEFAULTED_MULTIPLE * next_largest)


def _strongest_bins(sides: list[Window], scores: list[Floats], features: Sequence[str]) -> list[Bins]:
    """The bins of the features that explain the most of either window's scores."""
    centred = [side - side.mean() for side in scores]
    binned = [_bins(*(side.feature(name) for side in sides)) for name in sorted(features)]
    return sorted(binned, key=lambda bins: -max(map(_explained, centred, bins)))[:_MOST_FEATURES]


def _explained(centred: Floats, codes: Integers) -> float:
    return round(float(np.sum(np.bincount(codes, centred) ** 2 / np.bincount(codes).clip(1))) / len(codes), 9)


def _bins(before: FeatureValues, after: FeatureValues) -> Bins:
    if isinstance(before, Categories) and isinstance(after, Categories):
        counts = np.bincount(before.codes + 1, minlength=len(before.names) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
        code = {before.names[at]: place + 2 for place, at in enumerate(commonest)}
        one, other = (
            np.array([*(code.get(name, 1) for name in side.names), 0], np.uint8)[side.codes] for side in (before, after)
        )
        return one, other
    values = cast(tuple[Floats, Floats], (before, after))
    known = np.sort(values[0][~np.isnan(values[0])])
    # The ends are cut finer, since a tariff is steepest there.
    cuts = np.unique(known[(_CUTS * len(known)).astype(int)]) if len(known) else known
    one, other = (sum((side > cut for cut in cuts), (~np.isnan(side)).view(np.uint8)) for side in values)
    return one, other


def _in_shared_bins(bins: list[Bins], side: int) -> Flags:
    """Flags the rows whose bins are all well represented in the other window. Only those can be compared."""
    shared = np.ones(len(bins[0][side]), bool)
    for codes in bins:
        mine, theirs = (np.bincount(codes[s], minlength=_MOST_CATEGORIES + 2) / len(codes[s]) for s in (side, 1 - side))
        shared &= (theirs >= _SHARED_BIN * mine)[codes[side]]
    return shared
