"""Reduces a window to its totals of actual and expected by bin, which the decision rule pools over periods."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from drift_tasks.assessment.preparation import Conventions, Prepared, expected_side
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.effects import EffectTotals, Entry, Experience
from drift_tasks.decision.events import Events
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.development.days import day_number
from drift_tasks.periods import Period
from drift_tasks.sources.model_history.factors import times
from drift_tasks.sources.rows import taken
from drift_tasks.sources.window import Outcomes, RecordedFactor, Window, WindowInfo
from drift_tasks.stats.arrays import Flags, Floats, Integers, totals_by_bin
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.cells import log_rates
from drift_tasks.stats.effective import effective_claims
from drift_tasks.stats.gini import Ranking
from drift_tasks.stats.grid import MOST_CROSSED_FEATURES, Axis, Grid
from drift_tasks.stats.level import LevelTotals, level, level_totals
from drift_tasks.stats.matching import rows_where
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.ranges import band_bins
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.totals import Totals, add_up, folds_of_rows

Coder = Callable[[Axis], Integers]  # gives the bin of each of a sample's sorted rows
_ROWS_TO_RANK_FEATURES = 20_000


def new_grid(spec: ModelSpec, sample: Sample, bins: dict[str, Bins], codes: Coder, factor_in_force: float) -> Grid:
    """Builds the bins. Only the first features are totalled in pairs, so important and rating factors come first."""
    bands = Axis(feature=None, bins=band_bins(sample), ordered=True)
    band, count = bands.codes(sample.predicted), len(bands.labels)
    expected, exposure = (totals_by_bin(each, band, count) for each in (sample.expected, sample.exposure))
    band_rates = log_rates(expected, exposure).tolist()
    axes = {
        name: Axis(feature=name, bins=bins[name], ordered=each.type == "numeric")
        for name, each in spec.features.items()
    }
    some = slice(None, None, 1 + len(band) // _ROWS_TO_RANK_FEATURES)

    def priority(name: str) -> tuple[bool, bool, float]:
        explained = 0.0
        if len(axes) > MOST_CROSSED_FEATURES:
            bin_, rate = codes(axes[name])[some], np.log(sample.predicted[some])
            rate -= rate.mean()
            # The log rate's sum of squares between the feature's bins, less what as many bins would explain by chance.
            rows = np.bincount(bin_)
            explained = (np.square(np.bincount(bin_, rate)) / rows.clip(1)).sum() - np.count_nonzero(rows) * rate.var()
        return not spec.features[name].important, not spec.features[name].priced, -explained

    return Grid.of(bands, [axes[name] for name in sorted(axes, key=priority)], band_rates, factor_in_force)


def window_totals(
    window: Window, prepared: Prepared, grid: Grid, codes: Coder, *, ranking: Ranking | None, expected_se: float
) -> WindowTotals | None:
    """The window's totals on the grid, or None if no row has an outcome."""
    sample, info = prepared.tested, window.info
    if not sample:
        return None
    rows, totals, response = window.outcomes(), None, 1.0
    part, fold = (None if column is None else column.take(prepared.positions) for column in (rows.part, rows.fold))
    levels = _levels(rows, info, prepared, part, expected_se)
    del rows
    if sample.is_measurable:
        claims = effective_claims(sample)
        bands = grid.axes[0].codes(sample.predicted * (grid.factor_in_force / info.factor_in_force))
        crossed = [bands, *map(codes, grid.axes[1 : grid.crossed])]
        response = claims.response
        folds = folds_of_rows(sample, crossed) if fold is None else fold
        claimants = sample.policies.claimant_shares(sample.actual)

        def totals_of(own: Integers | slice, expected: Floats) -> Totals:
            return add_up(
                grid,
                lambda axis: (crossed[axis] if axis < grid.crossed else codes(grid.axes[axis]))[own],
                claims.actual[own],
                expected,
                folds[own],
                has_amounts=sample.family.has_amounts,
                claimants=claimants[own],
            )

        by_period = {}
        for period, own in _rows_by_period(info, part) if len(levels) > 1 else ():
            if (actual := claims.actual[own].sum()) > 0:
                by_period[period] = totals_of(own, claims.expected[own] * (actual / claims.expected[own].sum()))
        totals = totals_of(slice(None), claims.expected).model_copy(update={"by_period": by_period})
    events = info.events if info.events and not sample.family.is_binary else Events()
    return WindowTotals(
        span=info.period,
        claims=prepared.claims,
        levels=levels,
        totals=totals,
        ranking=ranking,
        response=response,
        event_cost=events.cost,
        struck=[event.where for event in events.left_out if event.where],
        event_load=events.load,
        settled=info.maturity.is_settled,
    )


def _rows_by_period(info: WindowInfo, part: Integers | None) -> Iterator[tuple[Period, Integers]]:
    """The rows of each period of a window that has several, if it is known which `part` each row is in."""
    if info.period and len(info.period.periods) > 1 and part is not None:
        for at in np.unique(part):
            yield info.period.periods[at], np.flatnonzero(part == at)


def _levels(
    rows: Outcomes, info: WindowInfo, prepared: Prepared, part: Integers | None, expected_se: float
) -> list[LevelTotals]:
    """Actual and expected for each period, or for the whole window if its periods cannot be told apart."""
    sample, is_complement = cast(Sample, prepared.tested), prepared.tested is not prepared.given
    # Each tested row's base (before whole-book changes) and charged predictions, as ratios to its on-levelled one.
    ratios = {
        name: ((1 - other) / (1 - rows.predicted) if is_complement else other / rows.predicted).take(prepared.positions)
        for name, other in (("base", rows.base), ("charged", rows.charged))
        if other is not None
    }

    def totals(of: Sample, period: Period | None, own: Integers | slice) -> LevelTotals:
        expected = sample.expected[own]
        more = {name: float(expected @ ratio[own]) for name, ratio in ratios.items()}
        if sample.family.is_binary:
            response = float(expected @ (1 - sample.predicted[own]) / expected.sum())
            more["response"] = -response if is_complement else response
        found = level_totals(of, period, expected_se)
        # A reference that lacked a rare, huge loss puts too little above the cap, so capped amounts seem cheap.
        more["unseen"] = found.unseen + prepared.unseen_share * found.actual
        return found.model_copy(update=more)

    def sample_of(own: Integers) -> Sample:
        actual, predicted, exposure = sample.actual[own], sample.predicted[own], sample.exposure[own]
        return Sample.of(actual, predicted, exposure=exposure, family=sample.family, policy=taken(sample.policy, own))

    only_period = info.period.first if info.period and len(info.period.periods) == 1 else None
    by_period = [totals(sample_of(own), period, own) for period, own in _rows_by_period(info, part)]
    return by_period or [totals(sample, only_period, slice(None))]


def entries_in_force(info: WindowInfo) -> list[Entry]:
    return [_entry(change) for change in info.recalibrations if change.is_in_force]


def effect_totals(spec: ModelSpec, window: Window, conventions: Conventions, expected_se: float) -> list[EffectTotals]:
    """For each recorded rate change, totals the policy terms that carry it and, separately, those that do not.

    Without written dates, every row from the change's first period on is taken to carry it.
    """
    changes, span = [change for change in window.info.recalibrations if change.is_in_force], window.info.period
    followed = [change for change in changes if not span or span.last.shifted(1).end > change.start]
    if not followed:
        return []
    rows = window.outcomes()
    actual = rows.capped_actual
    parts = [(change, rows_where(change.where, window.feature, len(actual)) & ~np.isnan(actual)) for change in changes]
    policies = Policies.of(rows.actual, rows.exposure, rows.policy, has_ids=spec.has_policy_ids)

    def rate(predicted: Floats) -> Floats:
        return expected_side(spec, replace(rows, predicted=predicted), conventions)[1]

    exposure, on_levelled = expected_side(spec, rows, conventions)
    charged = on_levelled if rows.charged is None else rate(rows.charged)

    def experience(terms: Flags, rates: Floats) -> Experience | None:
        if not terms.any():
            return None
        policy = None if rows.policy is None else rows.policy[terms]
        own = level(Sample.of(actual[terms], rates[terms], exposure=exposure[terms], family=spec.traits, policy=policy))
        return Experience(
            actual=own.actual,
            expected=own.expected,
            charged=exposure[terms] @ charged[terms],
            variance=own.variance,
            expected_se=expected_se,
            claimants=policies.among(np.flatnonzero(terms & (actual > 0))),
        )

    def rate_up_to(change: RecordedFactor) -> Floats:
        """The predicted rates with this change and the earlier ones, but no later one."""
        multiple = np.ones(len(actual))
        for other, part in parts:
            in_full = other.factor if other.where and not other.earned else other.multiple or other.factor
            wanted = in_full if other.start <= change.start else 1
            multiple[part] *= wanted / (other.multiple or 1)
        return rate(times(rows.predicted, multiple, odds=spec.traits.is_binary))

    def totals(change: RecordedFactor, part: Flags) -> EffectTotals:
        carries = np.full(len(actual), change.earned > 0)
        if change.reach == "at_renewal" and rows.written is not None:
            carries = rows.written >= day_number(change.start)
        return EffectTotals(
            entry=_entry(change),
            before=experience(part & ~carries, rate_up_to(change)),
            since=experience(part & carries, on_levelled),
            is_overtaken=any(span and other.start >= span.end and (part & its).any() for other, its in parts),
        )

    return [totals(change, part) for change, part in parts if change in followed]


def _entry(change: RecordedFactor) -> Entry:
    return Entry(start=change.start, factor=change.factor, where=change.where)
