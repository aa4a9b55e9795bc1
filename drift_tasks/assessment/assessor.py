"""Runs the statistics on the monitor window (the period under review) and the reference window (its baseline).

The DAG's tasks, the command line and `assess` all come through here. A timeline holds the earlier periods' totals.
"""

import logging
from collections.abc import Callable
from functools import cached_property, partial
from operator import call
from typing import Any, Protocol, TypeVar, get_type_hints

import numpy as np

from drift_tasks.assessment.challenger import window_contest
from drift_tasks.assessment.conclusion import conclude
from drift_tasks.assessment.measured import Measured, Psi, psi_between
from drift_tasks.assessment.preparation import choose_conventions
from drift_tasks.assessment.privacy import shown_excess_share
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo, TooYoung
from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.assessment.totalling import new_grid
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import can_be_pooled, window_blockers
from drift_tasks.decision.events import with_event_load
from drift_tasks.decision.evidence import CalibrationEvidence, Evidence, GiniEvidence, GiniResult, MurphyEvidence
from drift_tasks.decision.replay import with_open_calls, without_one_offs
from drift_tasks.decision.timeline import Recorded, Timeline, WindowTotals
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.sources.model_history.factors import times
from drift_tasks.sources.window import RecordedFactor, WindowInfo, Windows
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.autocalibration import autocalibration, cut_bands
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.gini import adjusted_gini_test, gini_test
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.level import correction
from drift_tasks.stats.murphy import Murphy, murphy
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.psi import FeatureDrift
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.segments import Codes, Layout, Layouts, segments

log = logging.getLogger(__name__)

_DAYS_TO_DEPLOY = 15  # from a review until a change that it calls for could be in the prices

Part = TypeVar("Part", bound=Frozen)
Answer = TypeVar("Answer")


class Keep(Protocol):
    """Computes or fetches a named part of the evidence. In the DAG each part is stored for later tasks to reuse."""

    def __call__(self, name: str, kind: type[Part], compute: Callable[[], Part]) -> Part: ...


def _computed(name: str, kind: type[Part], compute: Callable[[], Part]) -> Part:
    return compute()


def _settings(spec: ModelSpec, monitor: WindowInfo, young: TooYoung | None) -> dict[str, Any]:
    """The timeline's fields that come from this run's settings. Loadings on segments count as part of the model."""
    now = monitor.period.last if monitor.period else None
    days_waited = (young.period.end - now.end).days if young and now else 0
    changes = [change for change in monitor.recalibrations if not change.where]

    def recorded(change: RecordedFactor) -> Recorded:
        period = min(Period.containing(change.start, now.months), now) if now else None
        return Recorded(
            period=period,
            start=change.start,
            factor=change.factor,
            trend=change.trend or 0,
            at_once=change.reach == "at_once",
            is_pending=change.reach == "not_yet",
        )

    return {
        "applied": [recorded(change) for change in changes if change.reach != "never"],
        "unapplied": [recorded(change) for change in changes if change.reach == "never"],
        "period": now,
        "seasons_configured": spec.seasonal_factors is not None,
        "days_to_change": days_waited + spec.days_to_review + _DAYS_TO_DEPLOY,
        "cover_years": 0.0 if spec.traits.is_binary else 1.0,
        "unpriced": frozenset(name for name, feature in spec.features.items() if not feature.priced),
    }


class Assessor:
    """Assesses one run. Each window is sorted once, when first needed, so a process should reuse one Assessor."""

    def __init__(self, spec: ModelSpec, windows: Windows, info: RunInfo, keep: Keep | None = None) -> None:
        self._spec, self._info, self._keep = spec, info, keep or _computed
        self._conventions = choose_conventions(spec, windows.reference, info.complement)
        self._reference, self._monitor = (
            Measured(spec, each, self._conventions) for each in (windows.reference, windows.monitor)
        )

    def run(self, earlier: Timeline | None = None) -> Result:
        """Computes the result. With an `earlier` timeline, even an empty one, the run is one of a series of reviews."""
        return self.result_on(self.extend_timeline(earlier))

    def result_on(self, extended: Timeline) -> Result:
        """Computes the result from what `extend_timeline` gave, for a caller that also keeps that timeline."""
        timeline = with_event_load(without_one_offs(extended, self._spec.thresholds))
        cell_of = partial(self._cell_of, timeline.grid)
        result = conclude(self._spec, self._info, self._reference, self._monitor, self.evidence, timeline, cell_of)
        return result.model_copy(update={"challenger": self._contest(result, timeline)})

    def _contest(self, result: Result, timeline: Timeline) -> Contest | None:
        """Tests the challenger, but only in a period after the reference, since an earlier one may be training data."""
        spec, in_sample = self._spec, any(stop.cause == "not_after_reference" for stop in result.blockers)
        if in_sample or not (spec.columns and spec.columns.challenger and can_be_pooled(result.facts, spec.thresholds)):
            return None
        groups = {name: layout.group for name, layout in self._layouts[1].items()}
        found = window_contest(spec, self._monitor.window, self._conventions, self._bins, groups)
        return found and found.pooled(timeline.duels, spec.thresholds.alpha)

    @cached_property
    def evidence(self) -> Evidence:
        features = self.features
        # Autocalibration goes first, so that its PSI of the predictions is done before the sorted windows fill memory.
        statistics = {key: value for name in reversed(STATISTICS) for key, value in self.statistic(name)}
        return Evidence(features=features, **statistics)

    def extend_timeline(self, earlier: Timeline | None) -> Timeline:
        """The `earlier` timeline, extended with this run's totals, settings and recorded changes."""
        now = self._monitor.window.info
        settings = _settings(self._spec, now, self._info.too_young)
        timeline = (earlier or Timeline(repeated=False)).model_copy(update=settings)
        # The evidence is read first, since computing it sorts both windows in parallel.
        stops = window_blockers(self.evidence.facts, self._spec.thresholds)
        is_faulty = any(stop.window == "reference" and stop.cause != "thin" for stop in stops)
        has_reference = not (is_faulty or now.is_own_reference)
        timeline = timeline.on(self.grown_grid(timeline))
        grid = timeline.grid
        own, compared_with = parallel_map(
            call,
            [
                lambda: self.monitor_totals(grid),
                lambda: self._reference.totals(grid) if grid.axes and has_reference else None,
            ],
            rows=self._rows,
        )
        periods = [each for each in timeline.periods if each.span and now.period and each.span < now.period]
        periods += [own] if own else []
        # The timeline keeps the model version's first reference, even if this run's reference is a later period.
        first, span = timeline.reference, self._reference.window.info.period
        is_another = first.span != span if first else any(each.span and span and each.span < span for each in periods)
        totals = {
            "reference": first if is_another else compared_with,
            "periods": periods,
            "complement": self.complement,
        }
        timeline = timeline.model_copy(update=totals | {"other_levels": compared_with.levels if compared_with else []})
        return with_open_calls(timeline, self._spec.thresholds) if timeline.repeated else timeline

    @property
    def complement(self) -> bool | None:
        return self._conventions.complement if self._spec.traits.is_binary else None

    def grown_grid(self, timeline: Timeline) -> Grid:
        """The timeline's grid (its bins of predictions and features), with any bins that this period adds."""
        if timeline.grid.axes:
            return timeline.grid.grown(self._bins, timeline.used_bins)
        for measured in (self._monitor, self._reference):
            if sample := measured.prepared().tested:
                return new_grid(self._spec, sample, self._bins, measured.codes, measured.window.info.factor_in_force)
        return timeline.grid

    def monitor_totals(self, grid: Grid) -> WindowTotals | None:
        """The monitor window's totals on the grid, or None if the period fails the data checks."""
        facts = self._monitor.facts()  # only the monitor's own checks decide whether it is pooled
        passes = grid.axes and can_be_pooled({"reference": facts, "monitor": facts}, self._spec.thresholds)
        return self._monitor.totals(grid) if passes else None

    def statistic(self, name: str) -> Frozen:
        compute = getattr(self, name)
        return self._keep(name, get_type_hints(compute)["return"], compute)

    @cached_property
    def features(self) -> dict[str, FeatureDrift]:
        names, compute = list(self._spec.features), partial(self.feature_drift, psi=self._psi())
        drifts = zip(names, parallel_map(compute, names, rows=self._rows), strict=True)
        return dict(sorted(drifts, key=lambda named: (-named[1].psi, named[0])))

    def feature_drift(self, name: str, psi: Psi | None = None) -> FeatureDrift:
        def compute() -> FeatureDrift:
            before, after = self._reference.window.feature(name), self._monitor.window.feature(name)
            drift, codes = (psi or self._psi())(before, after, bands=self._spec.features[name].bands)
            for measured, own in zip((self._reference, self._monitor), codes, strict=True):
                measured.offer_codes(name, drift.bins, own)
            return drift

        return self._keep(f"PSI of {name}", FeatureDrift, compute)

    def gini(self) -> GiniEvidence:
        earlier, later = self._both(Measured.ranking)
        before, after = (prepared.given for prepared in self._both(Measured.prepared))
        if not (before and after and earlier and later):
            return GiniEvidence(gini=None)
        resamples = getattr(self._spec.resamples, self._info.mode)
        log.debug("Bootstrapping the Gini with %d resamples", resamples)
        known = None if self._conventions.complement else (earlier, later)
        return GiniEvidence(
            gini=GiniResult(
                **dict(gini_test(before, after, resamples=resamples, seed=self._spec.seed, rankings=known)),
                adjusted=adjusted_gini_test(earlier, later),
                reference_ranking=earlier,
                monitor_ranking=later,
            )
        )

    def murphy(self) -> MurphyEvidence:
        def split(measured: Measured) -> Murphy | None:
            sample = measured.prepared().measurable
            return murphy(sample, seed=self._spec.seed, expected_se=measured.expected_se) if sample else None

        before, after = self._both(split)
        return MurphyEvidence(reference_murphy=before, murphy=after)

    def autocalibration(self) -> CalibrationEvidence:
        prediction = self._psi()(*self._both(self._rates_today))[0]
        reference, monitor = self._both(Measured.facts)
        given, samples = self._monitor.prepared().given, self._samples()
        return CalibrationEvidence(
            facts={"reference": reference, "monitor": monitor},
            complement=self._conventions.complement,
            prediction=prediction,
            recalibration=correction(given, monitor.ae) if given and monitor.ae else None,
            excess_share=shown_excess_share(self._conventions.excess_share, self._spec, reference.excess),
            autocalibration=autocalibration(*samples, ae=monitor.level) if samples else None,
            segments=self._segments(*samples) if samples else {},
        )

    def _rates_today(self, measured: Measured) -> Floats:
        """A window's predictions at the monitor's level of prices, so that a recorded trend is no shift in the book."""
        rise = self._monitor.window.info.factor_in_force / measured.window.info.factor_in_force
        rates = times(measured.window.outcomes().predicted, rise, odds=self._spec.traits.is_binary)
        # Rates that were divided or multiplied differ in their last bits. Rounding makes a tariff's equal again.
        return rates.astype(np.float32).astype(float)

    def _segments(self, before: Sample, after: Sample) -> dict[str, list[Cell]]:
        bins, layouts = self._bins, self._layouts[1]

        def table(name: str) -> list[Cell]:
            return segments(before, after, self._codes(name), layouts.get(name) or Layout.plain(bins[name].labels))

        return dict(zip(bins, parallel_map(table, bins, rows=self._rows), strict=True))

    @cached_property
    def _layouts(self) -> tuple[Layouts, dict[str, Layout]]:
        """How tables of amounts merge bins that have too few claimants to show. Features with fewer bins go first."""
        if not (self._spec.traits.has_amounts and (samples := self._samples())):
            return Layouts(), {}
        layouts = Layouts(*samples)
        layouts.of(*cut_bands(*samples), ordered=True)
        return layouts, {
            name: layouts.of(drift.bins.labels, self._codes(name), ordered=drift.type == "numeric")
            for name, drift in sorted(self.features.items(), key=lambda named: (len(named[1].bins.labels), named[0]))
        }

    def _codes(self, name: str) -> Codes:
        axis = Axis(feature=name, bins=self.features[name].bins, ordered=self.features[name].type == "numeric")
        return self._reference.codes(axis), self._monitor.codes(axis)

    def _cell_of(self, grid: Grid, parts: list[dict[int, Flags]]) -> dict[str, Cell]:
        def codes(measured: Measured) -> Integers:
            inside = [[bins.take(measured.codes(grid.axes[at])) for at, bins in part.items()] for part in parts]
            return np.any([np.all(sides, axis=0) for sides in inside], axis=0).astype(np.uint8)

        if not (samples := self._samples()):
            return {}
        sides = codes(self._reference), codes(self._monitor)
        layout = self._layouts[0].of(["outside", "inside"], sides, remember=False)
        return {cell.label: cell for cell in segments(*samples, sides, layout)}

    def _samples(self) -> tuple[Sample, Sample] | None:
        """The tested rows of the reference and of the monitor window, or None if either has no outcomes to test."""
        before, after = (prepared.measurable for prepared in self._both(Measured.prepared))
        return (before, after) if before and after else None

    def _psi(self) -> Psi:
        return psi_between(self._spec, self._reference.window, self._monitor.window)

    @property
    def _bins(self) -> dict[str, Bins]:
        return {name: drift.bins for name, drift in self.features.items()}

    def _both(self, work: Callable[[Measured], Answer]) -> list[Answer]:
        """Does the `work` on the reference and on the monitor window, and returns the answers in that order."""
        return parallel_map(work, (self._reference, self._monitor), rows=self._rows)

    @cached_property
    def _rows(self) -> int:
        return max(len(each.window.exposure()) for each in (self._reference, self._monitor))
