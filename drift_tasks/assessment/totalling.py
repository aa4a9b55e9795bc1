"""Reduces a window to the totals that the rule pools."""

from collections.abc import Callable

import numpy as np

from drift_tasks.assessment.preparation import Prepared
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.events import Events
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.periods import Period
from drift_tasks.sources.window import Outcomes, Window, WindowInfo
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.cells import log_rates
from drift_tasks.stats.effective import effective_claims
from drift_tasks.stats.folds import folds_of_rows
from drift_tasks.stats.gini import Ranking
from drift_tasks.stats.grid import MOST_CROSSED_FEATURES, Axis, Grid
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.pooled_level import LevelTotals, level_totals
from drift_tasks.stats.ranges import band_bins
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.totals import Totals, add_up

Coder = Callable[[Axis], Integers]  # gives the bin of each of a sample's sorted rows
_ROWS_TO_RANK_FEATURES = 20_000


def new_grid(spec: ModelSpec, sample: Sample, bins: dict[str, Bins], codes: Coder, factor_in_force: float) -> Grid:
    """Important features come first, then those that may be priced on, then those that move the prediction most."""
    bands = Axis(feature=None, bins=band_bins(sample), ordered=True)
    band, count = bands.codes(sample.predicted), len(bands.labels)
    expected, exposure = (np.bincount(band, each, count).astype(float) for each in (sample.expected, sample.exposure))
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
            # The sum of squares between its bins, less what as many bins would explain by chance.
            rows = np.bincount(bin_)
            explained = (np.square(np.bincount(bin_, rate)) / rows.clip(1)).sum() - np.count_nonzero(rows) * rate.var()
        return not spec.features[name].important, not spec.features[name].priced, -explained

    return Grid.of(bands, [axes[name] for name in sorted(axes, key=priority)], band_rates, factor_in_force)


def window_totals(
    window: Window, prepared: Prepared, grid: Grid, codes: Coder, *, ranking: Ranking | None, expected_se: float
) -> WindowTotals | None:
    """The window's totals on the grid, or None if it has no labelled rows."""
    sample, info = prepared.tested, window.info
    if not sample:
        return None
    rows, totals, response = window.outcomes(), None, 1.0
    part, fold = (None if column is None else column.take(prepared.positions) for column in (rows.part, rows.fold))
    is_complement = sample is not prepared.given
    levels = _levels(
        info, sample, part, _other_prices(rows, prepared.positions, is_complement), expected_se, is_complement
    )
    del rows
    if sample.is_measurable:
        claims = effective_claims(sample)
        bands = grid.axes[0].codes(sample.predicted * (grid.factor_in_force / info.factor_in_force))
        crossed = [bands, *map(codes, grid.axes[1 : grid.crossed])]
        response = claims.response
        folds = folds_of_rows(sample, crossed) if fold is None else fold
        claimants = Policies.of_sample(sample).claimant_shares(sample.actual)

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
        for at, period in enumerate(info.period.periods if info.period and len(levels) > 1 else []):
            own = np.flatnonzero(part == at)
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
        event_load=events.load,
        settled=info.maturity.is_settled,
    )


def _other_prices(rows: Outcomes, positions: Integers, is_complement: bool) -> dict[str, Floats]:
    """What the base and the charged predictions multiply each tested row's on-levelled expected outcome by."""

    def multiples(other: Floats) -> Floats:
        return ((1 - other) / (1 - rows.predicted) if is_complement else other / rows.predicted).take(positions)

    return {
        name: multiples(each) for name, each in (("base", rows.base), ("charged", rows.charged)) if each is not None
    }


def _levels(
    info: WindowInfo,
    sample: Sample,
    part: Integers | None,
    other_prices: dict[str, Floats],
    expected_se: float,
    is_complement: bool,
) -> list[LevelTotals]:
    def totals(of: Sample, period: Period | None, rows: Integers | slice) -> LevelTotals:
        expected = sample.expected[rows]
        more = {name: float(expected @ multiples[rows]) for name, multiples in other_prices.items()}
        if sample.family.is_binary:
            response = float(expected @ (1 - sample.predicted[rows]) / expected.sum())
            more["response"] = -response if is_complement else response
        return level_totals(of, period, expected_se).model_copy(update=more)

    periods = info.period.periods if info.period else []
    if part is None or len(periods) < 2:
        return [totals(sample, periods[0] if len(periods) == 1 else None, slice(None))]
    levels = []
    for at in np.unique(part):
        own = np.flatnonzero(part == at)
        policy = None if sample.policy is None else sample.policy[own]
        one = Sample.of(
            sample.actual[own],
            sample.predicted[own],
            exposure=sample.exposure[own],
            family=sample.family,
            policy=policy,
        )
        levels.append(totals(one, periods[at], own))
    return levels
