"""Computes the figures of one window (the reference's rows or the monitored rows), each once and only if needed."""

from functools import cached_property, partial
from math import hypot
from typing import cast

from drift_tasks.assessment.preparation import Conventions, Prepared, prepare
from drift_tasks.assessment.privacy import largest_tie
from drift_tasks.assessment.totalling import effect_totals, window_totals
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.evidence import WindowFacts
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.binning import Bins, exactly_summable
from drift_tasks.stats.effective import weighted
from drift_tasks.stats.error_surface import ModelPoints
from drift_tasks.stats.gini import Ranking, ranking
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.large_losses import concentration
from drift_tasks.stats.level import level
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.psi import FeatureDrift, feature_drift
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.segments import Codes

_KEPT_CODES = 50_000_000  # bin codes (a byte each) are cached only up to this many rows × features

Psi = partial[tuple[FeatureDrift, Codes]]


def psi_between(spec: ModelSpec, reference: Window, monitor: Window) -> Psi:
    """`feature_drift` for any column of these windows. It holds their weights, so keep it only while it is needed."""
    windows = reference.outcomes(), monitor.outcomes()
    return partial(
        feature_drift,
        weights=(exactly_summable(windows[0].exposure), exactly_summable(windows[1].exposure)),
        policies=[Policies.of(w.actual, w.exposure, w.policy, has_ids=spec.has_policy_ids) for w in windows],
        moderate=spec.thresholds.psi_moderate,
        substantial=spec.thresholds.psi_substantial,
    )


class Measured:
    def __init__(self, spec: ModelSpec, window: Window, conventions: Conventions) -> None:
        self.window, self._spec, self._conventions = window, spec, conventions
        self._unsorted_codes: dict[str, tuple[Bins, Integers]] = {}
        self._codes: dict[str, tuple[Axis, Integers]] = {}
        self._prepared: Prepared | None = None
        self._ranking: Ranking | None = None

    # `prepared` and `ranking` run in one thread for each window, and cached_property's lock would make those take
    # turns.
    def prepared(self) -> Prepared:
        self._prepared = self._prepared or prepare(self._spec, self.window, self._conventions)
        return self._prepared

    def release_rows(self) -> None:
        """Frees the sorted rows. If they are asked for again, they are sorted again, into the same order."""
        self._prepared = None

    def ranking(self) -> Ranking | None:
        sample = self.prepared().measurable
        self._ranking = self._ranking or (ranking(sample) if sample else None)
        return self._ranking

    @cached_property
    def expected_se(self) -> float:
        info = self.window.info
        return hypot(
            info.maturity.relative_se, self._conventions.above_cap_se, info.events.load_se if info.events else 0
        )

    def facts(self) -> WindowFacts:
        window, info = self.prepared(), self.window.info
        given, tested, measurable = window.given, window.tested, window.measurable
        ae = level(given, expected_se=self.expected_se) if given else None
        tested_ae = level(tested, expected_se=self.expected_se) if tested and tested is not given else ae
        capped = window.above_cap.rows if window.above_cap and window.above_cap.amount is None else 0
        return WindowFacts(
            period=info.period,
            is_own_reference=info.is_own_reference,
            rows=window.rows,
            labelled_rows=len(given.actual) if given else 0,
            by_policy=bool(given and given.policy is not None),
            claims=window.claims,
            ae=ae,
            level=tested_ae,
            raw_ae=window.raw_ae,
            reported_share=info.maturity.reported_share,
            reported_se=info.maturity.relative_se,
            short_history=info.maturity.short_history,
            unknown_amounts=info.maturity.amounts == "unknown",
            look_again=info.maturity.look_again,
            speed_change=info.maturity.speed_change,
            largest_tie=largest_tie(given) if given else 0,
            faults=info.faults,
            is_one_event=bool(info.events and info.events.fills_period),
            excess=window.above_cap,
            concentration=concentration(measurable, capped=capped)
            if measurable and self._spec.traits.has_amounts
            else None,
        )

    def offer_codes(self, feature: str, bins: Bins, codes: Integers) -> None:
        """Keeps the bin codes that PSI has computed, in the window's own order, to save computing them again."""
        if self._has_room_for(codes):
            self._unsorted_codes[feature] = bins, codes

    def codes(self, axis: Axis) -> Integers:
        """Each row's bin of the feature that `axis` describes, in the sorted order of the prepared sample."""
        name = axis.feature or ""
        if name in self._codes and self._codes[name][0] == axis:
            return self._codes[name][1]
        bins, codes = self._unsorted_codes.pop(name, (None, None))
        if codes is None or bins != axis.bins or axis.added:
            codes = axis.codes(self.window.feature(name))
        prepared = self.prepared()
        codes = axis.without_thin(
            codes.take(prepared.positions), prepared.tested.policies if prepared.tested else Policies()
        )
        if self._has_room_for(codes):
            self._codes[name] = axis, codes
        return codes

    def totals(self, grid: Grid) -> WindowTotals | None:
        totals = window_totals(
            self.window, self.prepared(), grid, self.codes, ranking=self.ranking(), expected_se=self.expected_se
        )
        if totals and (effects := effect_totals(self._spec, self.window, self._conventions, self.expected_se)):
            return totals.model_copy(update={"effects": effects})
        return totals

    def model_points(self, grid: Grid, axes: list[int]) -> ModelPoints:
        sample = cast(Sample, self.prepared().measurable)
        bands = grid.axes[0].codes(sample.predicted * (grid.factor_in_force / self.window.info.factor_in_force))
        codes = {axis: self.codes(grid.axes[axis]) if axis else bands for axis in axes}
        return ModelPoints.of(codes, weighted(sample)[1], sample.balanced / sample.exposure)

    def _has_room_for(self, codes: Integers) -> bool:
        return len(codes) * len(self._spec.features) <= _KEPT_CODES
