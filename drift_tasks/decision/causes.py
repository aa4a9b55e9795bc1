"""Finds the root causes among the moves (changes) in A/E, by correcting for the clearest and testing the rest again.

A move's shape is its pattern over the book. A "pocket" is the risks in a range or category of each of two features.
"""

from dataclasses import dataclass, replace

import numpy as np

from drift_tasks.decision.moves import Move
from drift_tasks.decision.places import locate
from drift_tasks.stats.arrays import Floats, divide
from drift_tasks.stats.credibility import Moves
from drift_tasks.stats.shapes import Comparison
from drift_tasks.stats.tails import Z_95, critical_z

_MOST_CAUSES = 5  # The brief, the report's list of where the model is wrong, has room for this many.
_THINLY_SPREAD = 0.5  # Drift spread over all features ranks below any other move that explains over this share as much.
_LOWEST_FACTOR = 0.1  # Correction factors are floored here, since a fitted line can go negative in a sparse bin.
_NEARLY_ZERO = 1e-9  # keeps a divisor above zero


@dataclass(frozen=True)
class Cause:
    move: Move
    knock_ons: list[tuple[str, str]]  # the feature and label of segments that are no longer off once this is corrected


def find_causes(moves: list[Move], alpha: float) -> list[Cause]:
    """The first cause is the move that explains most. The others are tested on the periods since that move began.

    Only a segment, or a slope along a feature or the prediction, is retested. Any other shape can only come first.
    """
    shaped = [move for move in moves if move.shape and (move.finding.significant or (move.finding.p or 0) < alpha)]
    shaped.sort(key=lambda move: (move.finding.escalates, _merit(move)), reverse=True)
    if not shaped:
        return []
    compared = shaped[0].since_onset.comparison
    causes: list[Cause] = []
    suspects = _suspects(compared)
    for move in shaped:
        if causes and not _still_stands(compared, move, alpha):
            continue
        compared = _corrected(compared, move)
        left = _suspects(compared)
        places = [locate(compared, "segment", at) for at in sorted(suspects - left)]
        own = (move.finding.feature, move.finding.segment) if move.shape == "segment" else None
        named = [(place.feature or "", place.segment or "") for place in places]
        causes.append(Cause(move, [name for name in named if name != own]))
        suspects &= left
        if len(causes) == _MOST_CAUSES or move.shape == "spread":
            break
    return causes


def _merit(move: Move) -> float:
    """Ranks a move as a cause.

    The "spread" shape includes every main effect, so it is marked down, or it would outrank each of two large faults.
    """
    return move.explains * (_THINLY_SPREAD if move.shape == "spread" else 1)


def _suspects(compared: Comparison) -> set[int]:
    """The segments whose change or present error is significant at 5%, with no correction for multiple tests."""
    segments = compared.segments()
    has_moved = np.abs(segments.z) > Z_95
    is_off = np.abs(segments.error) > Z_95 * np.maximum(segments.se, _NEARLY_ZERO)
    return set(np.flatnonzero(has_moved | is_off).tolist())


def _still_stands(compared: Comparison, move: Move, alpha: float) -> bool:
    """Whether the move is still significant, in the same direction, once the earlier causes are corrected."""
    moves, least_z = _retested(compared, move), critical_z(alpha / 2 / (len(compared.search.segments) + 1))
    return bool(moves and np.sign(move.z) * moves.z[move.position] > least_z)


def _retested(compared: Comparison, move: Move) -> Moves | None:
    """The tests of the move's shape on these totals. None unless it is one term on one axis."""
    if len(move.terms) != 1:
        return None
    if move.shape == "segment":
        return compared.segments()
    return compared.along(compared.search.slopes if move.shape == "slope" else compared.search.tilts)


def _corrected(compared: Comparison, move: Move) -> Comparison:
    """The comparison with each bin's expected outcome corrected for the move, by the share of the bin it touches."""
    search, since = compared.search, compared.since
    if move.shape == "pocket":
        touched = _in_pocket(compared, move.position)
        inside = float(touched[search.grid.bins_of(0)] @ since.expected[search.grid.bins_of(0)]) / since.claims
        factors = 1 + (_against_the_rest(move.since_onset.moves["pocket"].change[move.position], inside) - 1) * touched
    elif move.shape in ("segment", "slope", "bands"):
        axis = move.terms[0].axis if move.terms else 0
        bins, crossed = search.grid.bins_of(axis), slice(search.grid.crossed_bins)
        factors = np.ones(len(since.expected))
        factors[bins] = by_bin = _on_one_axis(compared, move, bins)
        if axis < search.grid.crossed:
            factors[crossed] = divide(
                since.pair_expected[:, bins] @ by_bin, since.pair_expected[:, bins].sum(axis=1), 1
            )
    else:
        return compared
    expected = since.expected * factors
    expected *= (since.claims / search.by_axis(expected))[search.axis_of_bin]
    return Comparison(search, compared.before, replace(since, expected=expected), compared.old_misfit)


def _on_one_axis(compared: Comparison, move: Move, bins: slice) -> Floats:
    """The factor for each of the `bins` that corrects a move along their axis."""
    since, moves = compared.since, _retested(compared, move)
    if moves is None:  # the joint test of the bands
        return np.maximum(divide(since.actual[bins], since.expected[bins], 1), _LOWEST_FACTOR)
    change, weights = moves.change[move.position], move.terms[0].weights
    if move.shape == "segment":
        return np.where(weights > 0, _against_the_rest(change, float(since.shares[bins] @ weights)), 1)
    return np.maximum(1 + change * weights, _LOWEST_FACTOR)


def _in_pocket(compared: Comparison, at: int) -> Floats:
    """The share of each bin that lies in the pocket, from its two sides' shares, scaled to the pocket's true size."""
    search, pairs = compared.search, compared.since.pair_expected
    one, other = (search.members[:, side[at]] for side in search.pockets)
    size = pairs.diagonal()
    both = np.zeros(len(compared.since.expected))
    both[: len(size)] = divide(pairs @ one, size) * divide(pairs @ other, size)
    scale = divide(np.full(len(search.grid.axes), one @ pairs @ other), search.by_axis(both * compared.since.expected))
    return np.minimum(both * scale[search.axis_of_bin], 1)


def _against_the_rest(change: float, share: float) -> float:
    """The factor that moves a `share` of the book by `change`, once the whole book is scaled back to its old total."""
    return max(1 + change, _LOWEST_FACTOR) / max(1 - change * share / max(1 - share, _NEARLY_ZERO), _LOWEST_FACTOR)
