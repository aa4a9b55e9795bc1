"""Turns the drift that was found into loadings: factors on segments of the tariff, fitted on the latest period."""

from dataclasses import dataclass, field
from math import exp, log

import numpy as np
from scipy.special import logit

from drift_tasks.assessment.impact import Impact, Terms, capped, impact
from drift_tasks.assessment.measured import Measured
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.changes import Change
from drift_tasks.decision.interim import error_surface, level_left, trend_remains, without_trend
from drift_tasks.decision.rule import Judgement
from drift_tasks.decision.timeline import Timeline
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Flags, Floats
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.level import pooled
from drift_tasks.stats.loadings import Interim, Loadings
from drift_tasks.stats.ranges import round_between
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.where import Condition, Range, Where

_MOST_LIKELY = 0.99  # the highest probability that a loading may give a risk
_FACTOR_DIGITS = 3  # the decimals of a factor, as a team would type it into a tariff
_ROWS_MOVED = 0.001  # the share of rows that may move to another band when a band's edge is rounded


@dataclass(frozen=True)
class Targeted:
    changes: list[Change]
    interim: Interim | None = None
    impact: Impact | None = None
    parts: list[dict[int, Flags]] = field(default_factory=list)  # each loading's bins, by the feature's grid index


def targeted(spec: ModelSpec, monitor: Measured, judged: Judgement, whole_book: Change | None) -> Targeted:
    """The price changes to ask for, limited by `max_move`. Only a REFIT can add loadings to the `whole_book` factor."""
    timeline = judged.timeline
    changes, grid, loadings = [whole_book] if whole_book else [], timeline.grid, None
    is_refit, loadable = judged.verdict == "REFIT", _loadable_bins(grid, timeline.unpriced)
    if not (changes or is_refit):
        return Targeted([])
    terms = Terms(spec, monitor.window)
    has_terms = grid.crossed > 1 or any(cause.move.bins for cause in judged.causes)
    if is_refit and loadable and has_terms and monitor.prepared().measurable:
        surface = error_surface(judged, lambda axes: monitor.model_points(grid, axes))
        loadings = Loadings(surface, loadable, spec.thresholds.local_error)
    if loadings and loadings.parts:
        sizes, errors = loadings.fit(loadings.parts)
        link = _on_the_odds(loadings, sizes, timeline) / sizes if spec.traits.is_binary else np.ones(len(sizes))
        changes = [
            Change(
                factor=_as_typed(exp(size)),
                low=exp(size - Z_95 * error),
                high=exp(size + Z_95 * error),
                where=_where_of(spec, grid, part.bins, monitor.window),
            )
            for part, size, error in zip(loadings.parts, link * sizes, np.abs(link) * errors, strict=True)
        ]
        seen = _level_seen(spec, monitor, judged)
        mean = terms.mean_factor(changes)
        if whole_book and whole_book.trend and not trend_remains(judged, mean, spec.thresholds):
            whole_book = without_trend(whole_book, judged)
        level = level_left(whole_book, mean, seen, spec.thresholds)
        changes += [level.model_copy(update={"factor": _as_typed(level.factor)})] if level else []

    held, interim = capped(changes, terms, spec.max_move), None
    if loadings and loadings.parts:
        wanted, within = (_by_model_point(each, changes, loadings.inside(), link) for each in (changes, held))
        uncapped_share = loadings.removed(wanted).share if held != changes else None
        interim = loadings.removed(within).model_copy(update={"uncapped_share": uncapped_share})
    moves = impact(terms, changes, held, judged)
    return Targeted(held, interim, moves, [part.bins for part in loadings.parts] if loadings else [])


def _as_typed(factor: float) -> float:
    """Rounds a factor to `_FACTOR_DIGITS` decimals, but never down to zero."""
    return max(round(factor, _FACTOR_DIGITS), 1 / 10.0**_FACTOR_DIGITS)


def _by_model_point(entries: list[Change], uncapped: list[Change], inside: Floats, link: Floats) -> Floats:
    """The log of each sample risk's total loading. An entry covers one `uncapped` segment, or the overlap of two."""
    parts, logs = [change.where for change in uncapped if change.where], np.zeros(len(inside))
    for entry in entries:
        if entry.where:
            own = [part.items() <= entry.where.items() for part in parts]
            logs += inside[:, own].prod(axis=1) * log(entry.factor) / link[own].mean()
    return logs


def _on_the_odds(loadings: Loadings, log_factors: Floats, timeline: Timeline) -> Floats:
    """Converts log factors on the probability of a 1 (or of a 0, with `complement`) to factors on the odds of a 1.

    They are fitted by least squares, and returned as logs.
    """
    points, inside = loadings.surface.points, loadings.inside()
    multiples = np.exp(inside @ log_factors)
    loaded = np.minimum(points.rate * multiples / (points.weight @ multiples), _MOST_LIKELY)
    root = np.sqrt(points.weight) * (1 - points.rate)  # a risk's information on the logit scale is its p (1 − p)
    design = np.column_stack([np.ones(len(root)), inside])
    fitted = np.linalg.lstsq(design * root[:, None], (logit(loaded) - logit(points.rate)) * root)[0][1:]
    return -fitted if timeline.complement else fitted


def _level_seen(spec: ModelSpec, monitor: Measured, judged: Judgement) -> Estimate:
    """The log factor that makes A/E 1 in the periods that led to the REFIT, net of recalibrations already recorded."""
    timeline, windows, since = judged.timeline, judged.periods_at_fault[1], judged.timeline.recalibrated
    levels = [
        each for window in windows for each in window.levels if not (since and each.period and each.period < since)
    ]
    seen, scale = pooled(levels or windows[-1].levels), 1.0
    if spec.traits.is_binary and (sample := monitor.prepared().measurable):
        # Shifting the log odds by d shifts the log total by d × Σ p (1 − p) / Σ p, where p is a row's probability.
        scale = sample.total / sample.model_variance().sum()
    value = scale * seen.value * (-1 if timeline.complement else 1)
    return Estimate(value - log(timeline.pending_factor), scale * seen.se)


def _loadable_bins(grid: Grid, unpriced: frozenset[str]) -> dict[int, Flags]:
    """Flags the bins of each priced feature that may get a loading: all but the pools of unnamed rare categories."""
    loadable = {}
    for at, axis in enumerate(grid.axes):
        if axis.feature and axis.feature not in unpriced:
            loadable[at] = np.ones(len(axis.labels), bool)
            loadable[at][len(axis.bins.levels) : len(axis.bins.levels) + len(axis.bins.pool_starts)] = False
    return loadable


def _where_of(spec: ModelSpec, grid: Grid, bins: dict[int, Flags], window: Window) -> Where:
    """Turns bins into conditions on features. A numeric feature's bins must be adjacent, or only its missing bin."""
    axes = {str(grid.axes[at].feature): (grid.axes[at], np.flatnonzero(chosen).tolist()) for at, chosen in bins.items()}
    return {name: _condition(spec, name, axis, codes, window) for name, (axis, codes) in axes.items()}


def _condition(spec: ModelSpec, name: str, axis: Axis, codes: list[int], window: Window) -> Condition:
    missing, cuts, groups = len(axis.bins.labels) - 1, axis.bins.cuts, spec.features[name].bands
    if not axis.ordered or codes == [missing]:
        members = groups if isinstance(groups, dict) else {}
        return [
            each
            for code in codes
            for each in ([None] if code == missing else members.get(axis.labels[code], [axis.labels[code]]))
        ]
    values = np.asarray(window.feature(name))
    ends = {"from": codes[0] - 1, "below": codes[-1]}
    return Range(**{end: _plain(cuts[at], values) for end, at in ends.items() if 0 <= at < len(cuts)})


def _plain(cut: float, values: Floats) -> float:
    """Replaces a cut that is stored as the float just above a value with a round one that moves almost no row.

    >>> [_plain(float(np.nextafter(24, 25)), np.array(values)) for values in ([24.0, 27], [24, 24.35], [23.9, 24.1])]
    [25.0, 24.1, 24.0]
    >>> _plain(float(np.nextafter(0.8404341, 1)), np.linspace(0, 2, 10_000))
    0.84
    """
    top = float(np.nextafter(cut, -np.inf))
    if len(repr(top)) >= len(repr(cut)):  # the cut is already round: the team set it, or it equals a value in the data
        return cut
    if top.is_integer() and not np.any(values % 1 > 0):
        return top + 1
    next_value, above = float(values[values > top].min(initial=top + abs(top) + 1)), np.count_nonzero(values > top)
    for edge in (*(float(f"{top:.{digits}g}") for digits in range(2, 6)), round_between(top, next_value)):
        if abs(np.count_nonzero(values >= edge) - above) <= _ROWS_MOVED * len(values):
            return edge
    return cut
