"""Estimates the errors that interim loadings correct until a refit is live, and the whole-book factor then needed.

A "move" is a tested change in A/E since the reference. The "periods at fault" are those since the drift began.
"""

from collections.abc import Callable, Iterator
from functools import reduce
from math import exp, log, prod
from operator import add
from statistics import median

import numpy as np

from drift_tasks.decision.changes import Change
from drift_tasks.decision.findings import strongest
from drift_tasks.decision.level import judge_level
from drift_tasks.decision.moves import Move
from drift_tasks.decision.rule import Judgement
from drift_tasks.decision.seasons import SameSeasons
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.error_surface import Block, ErrorSurface, ModelPoints, Table
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.gain import correlation
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.search import contrasts
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.totals import Pool

_MOST_CELLS = 400  # If two features crossed have more cells than this, each is split only where the finding splits it.
_CLEAR_SEASONS = 0.001  # The significance level for seasons. It is strict, since allowing for false ones adds noise.


def error_surface(judged: Judgement, points: Callable[[list[int]], ModelPoints]) -> ErrorSurface:
    """Estimates each risk's error. `points` groups the latest period's risks by their bins on the given axes."""
    grid, noise = judged.timeline.grid, judged.trial.noise if judged.trial else 1.0

    def pooled(windows: list[WindowTotals]) -> Pool:
        return reduce(
            add, (Pool.of(each.totals, grid).undamped(each.response, noise) for each in windows if each.totals)
        )

    earlier, later = judged.periods_at_fault
    since, tables = pooled(later), [Table.of(grid, axis) for axis in range(len(grid.axes))]
    # A loading is charged all year, so it must not hold an error that the reference had in the same seasons only.
    if judged.onsets and (reference := judged.timeline.reference):
        seasons = SameSeasons.of([reference], later, judged.onsets[0].comparison)
        if seasons and seasons.differ(_CLEAR_SEASONS):
            since = seasons.taken_out_of(since, reference.response, noise)
    # Any model can be too steep or too flat, so linear and quadratic terms in the log prediction are always fitted.
    tilts = [each.weights for each in contrasts(grid, since.expected) if each.axis == 0 and each.form != "step"]
    main = [(tables[0], np.array(tilts).reshape(-1, len(grid.axes[0].labels)).T)] if tilts else []
    main += [(tables[axis], _smooth(grid.axes[axis])) for axis in range(1, grid.crossed)]
    blocks = [Block(table, terms, is_old) for table, terms in main for is_old in (True, False)]

    # Each cause gets its own terms, or its bin would widen the prior of its whole feature. Other two-feature moves
    # are left out as side effects if the first cause is a feature. They are included if there is no cause, or if the
    # first is the bands of the prediction, since they may be what moved the bands.
    named = [cause.move for cause in judged.causes]
    if not named or named[0].shape == "bands":
        pairs = (move for move in strongest(judged.moves) if move.shape in ("pocket", "interaction"))
        named += [move for move in pairs if move.finding.escalates]
    for move in named:
        blocks += _blocks_of(move, grid, tables)
    axes = sorted({axis for block in blocks for axis in block.table.axes})
    return ErrorSurface(grid, points(axes), blocks, pooled(earlier) if earlier else None, since)


def _smooth(axis: Axis) -> Floats:
    """Regression terms for an axis's bins, under whose prior a numeric feature's neighbouring bins are correlated."""
    return np.linalg.cholesky(correlation(axis)).astype(float)


def _blocks_of(move: Move, grid: Grid, tables: list[Table]) -> Iterator[Block]:
    """The regression terms for a move. With two features, the error may also vary along each, to find its extent."""
    terms = {
        term.axis: _smooth(grid.axes[term.axis]) if term.form == "each" else term.weights[:, None]
        for term in move.terms
        if term.axis  # the tilts across the bands are always fitted
    }
    if len(terms) == 1:
        yield from (Block(tables[axis], own) for axis, own in terms.items())
    elif terms and prod(len(own) for own in terms.values()) <= _MOST_CELLS:
        table = Table.of(grid, *terms)
        (one, other), (by_one, by_other) = terms.values(), (_smooth(grid.axes[axis]) for axis in terms)
        crossed = [(one, other), (one, by_other), (by_one, other)] if one.shape[1] == 1 else [(one, other)]
        yield from (Block(table, np.kron(*pair).astype(float)) for pair in crossed)
    elif terms:
        groups = [_split(grid.axes[axis], own) for axis, own in terms.items()]
        table = Table(tuple(terms), tuple(groups))
        yield Block(table, np.eye(prod(table.shape)))


def _split(axis: Axis, terms: Floats) -> Floats:
    """Groups an axis's bins by the sign of a single term, with missing apart. With several terms, none are grouped."""
    if terms.shape[1] > 1:
        return np.eye(len(terms))
    is_high = terms[:, 0] > 0
    group = (is_high != is_high[0]).astype(int)
    if axis.ordered:
        group[-1] = 2
    return np.eye(3)[group]


def trend_remains(judged: Judgement, mean_loading: float, limits: Thresholds) -> bool:
    """Whether the overall A/E still has its trend once the mean loading is divided out of the periods at fault.

    A step in one segment lifts the whole book's A/E, which the level's model may take for the start of a trend.
    """
    timeline, at_fault, gap = judged.timeline, judged.periods_at_fault[1], judged.level.gap
    if not (gap and gap.trend):
        return False
    # Nothing has moved, so no segment's step can explain the trend.
    if not any(move.finding.escalates for move in judged.moves):
        return True

    def net(window: WindowTotals) -> WindowTotals:
        if not any(window is each for each in at_fault):
            return window
        levels = [
            each.model_copy(update={"actual": each.actual / mean_loading**each.response}) for each in window.levels
        ]
        return window.model_copy(update={"levels": levels})

    left = judge_level(timeline.model_copy(update={"periods": [*map(net, timeline.periods)]}), limits).gap
    return bool(left and left.trend and left.trend.quantile(0.5) * gap.trend.quantile(0.5) > 0)


def without_trend(whole_book: Change, judged: Judgement) -> Change:
    """The change for the whole book, taken back to today's level with no trend projected."""
    gap, response = judged.level.gap, judged.timeline.periods[-1].levels[-1].response
    if not (gap and whole_book.low and whole_book.high):
        return whole_book
    back = exp((gap.now.quantile(0.5) - gap.size.quantile(0.5)) / response)
    return Change(factor=whole_book.factor * back, low=whole_book.low * back, high=whole_book.high * back)


def level_left(whole_book: Change | None, mean_loading: float, seen: Estimate, limits: Thresholds) -> Change | None:
    """The factor for every risk, once loadings that average `mean_loading` are applied. `seen` is the log A/E.

    `whole_book` is the factor that the test of the overall A/E asks for. It is divided by the mean loading. Unless that
    has a trend or is clearly needed, the answer is the median of it, 1, and the A/E left after the loadings.

    >>> level_left(Change(factor=1.07, low=1.04, high=1.1), 1.07, Estimate(log(1.08), 0.01), Thresholds())
    >>> round(level_left(None, 1.1, Estimate(0.0, 0.01), Thresholds()).factor, 3)
    0.909
    """
    asked = whole_book.factor / mean_loading if whole_book else 1 / mean_loading
    if whole_book and whole_book.low and whole_book.high:
        low, high = whole_book.low / mean_loading, whole_book.high / mean_loading
        if whole_book.trend or (abs(asked - 1) >= limits.level_error and not low <= 1 <= high):
            return whole_book.model_copy(update={"factor": asked, "low": low, "high": high})
    left = median([0, seen.value - log(mean_loading), log(asked)])
    if abs(left) < max(log(1 + limits.local_error), seen.se):
        return None
    return Change(factor=exp(left), low=exp(left - Z_95 * seen.se), high=exp(left + Z_95 * seen.se))
