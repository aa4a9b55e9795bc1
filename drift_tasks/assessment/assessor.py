"""Runs the statistics on a run's windows. The DAG's tasks, the command line and `assess` all come through here."""

import logging
from collections.abc import Callable
from functools import cached_property
from math import hypot
from typing import Protocol, TypeVar, get_type_hints

import numpy as np

from drift_tasks.assessment.conclusion import conclude
from drift_tasks.assessment.preparation import Conventions, Prepared, choose_conventions, prepare
from drift_tasks.assessment.privacy import largest_tie, published, shown_excess_share
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.assessment.statistics import STATISTICS
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.evidence import (
    CalibrationEvidence,
    Comparison,
    Evidence,
    GiniEvidence,
    GiniResult,
    MurphyEvidence,
    Role,
    WindowFacts,
)
from drift_tasks.decision.memory import Memory
from drift_tasks.frozen import Frozen
from drift_tasks.sources.window import Window, Windows
from drift_tasks.stats.arrays import FeatureValues, Floats, Integers
from drift_tasks.stats.autocalibration import autocalibration, cut_bands, shape
from drift_tasks.stats.binning import TariffBands, exactly_summable
from drift_tasks.stats.gini import adjusted_gini_test, gini_test, ranking
from drift_tasks.stats.large_losses import concentration
from drift_tasks.stats.level import correction, level
from drift_tasks.stats.murphy import Murphy, murphy
from drift_tasks.stats.parallel import parallel_map
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.psi import FeatureDrift, feature_drift
from drift_tasks.stats.segments import SegmentTable, find_causes, segment_table

log = logging.getLogger(__name__)

_KEPT_CODES = 100_000_000  # rows × features whose bins are kept between PSI and the segments, at a byte each
_PARALLEL_ROWS = 4_000_000  # above this, two windows or features at once would cost too much memory

Part = TypeVar("Part", bound=Frozen)


class Keep(Protocol):
    """Gives a named part of the evidence. The DAG's stores each part, so that a later task need not compute it."""

    def __call__(self, name: str, kind: type[Part], compute: Callable[[], Part]) -> Part: ...


def _computed(name: str, kind: type[Part], compute: Callable[[], Part]) -> Part:
    return compute()


class Assessor:
    """Sorts each window once, when first needed, so keep one for all the steps that share a process."""

    def __init__(self, spec: ModelSpec, windows: Windows, info: RunInfo, keep: Keep | None = None) -> None:
        self._spec, self._info, self._keep = spec, info, keep or _computed
        self._windows: dict[Role, Window] = {"reference": windows.reference, "monitor": windows.monitor}
        if windows.anchor:
            self._windows["anchor"] = windows.anchor
        self._codes: dict[tuple[str, Role], Integers] = {}

    def run(self, memory: Memory | None = None) -> Result:
        features = self.features
        figures = {key: value for name in STATISTICS for key, value in self.statistic(name)}
        windows = {role: published(each.info, figures["facts"][role].excess) for role, each in self._windows.items()}
        return conclude(self._spec, self._info, windows, Evidence(features=features, **figures), memory or Memory())

    def statistic(self, name: str) -> Frozen:
        compute = getattr(self, name)
        return self._keep(name, get_type_hints(compute)["return"], compute)

    @cached_property
    def features(self) -> dict[str, FeatureDrift]:
        names = list(self._spec.features)
        drifts = zip(names, parallel_map(self.feature_drift, names, rows=self._parallel_rows), strict=True)
        return dict(sorted(drifts, key=lambda named: (-named[1].psi, named[0])))

    def feature_drift(self, name: str) -> FeatureDrift:
        def compute() -> FeatureDrift:
            before, after = self._windows["reference"].feature(name), self._windows["monitor"].feature(name)
            drift, codes = self._drift(before, after, self._spec.features[name].bands)
            if (len(codes[0]) + len(codes[1])) * len(self._spec.features) <= _KEPT_CODES:
                self._codes[name, "reference"], self._codes[name, "monitor"] = codes
            return drift

        return self._keep(f"PSI of {name}", FeatureDrift, compute)

    def gini(self) -> GiniEvidence:
        samples = {role: window.measurable for role, window in self._prepared.items() if window.measurable}
        before, after = self._prepared["reference"].given, self._prepared["monitor"].given
        if not (before and after and samples.keys() >= {"reference", "monitor"}):
            return GiniEvidence(gini=None)
        ranks = dict(zip(samples, parallel_map(ranking, samples.values(), rows=self._parallel_rows), strict=True))
        resamples = getattr(self._spec.resamples, self._info.mode)
        log.debug("Bootstrapping the Gini with %d resamples", resamples)
        known = None if self._conventions.complement else (ranks["reference"], ranks["monitor"])
        return GiniEvidence(
            gini=GiniResult(
                **dict(gini_test(before, after, resamples=resamples, seed=self._spec.seed, rankings=known)),
                adjusted=adjusted_gini_test(ranks["reference"], ranks["monitor"]),
                adjusted_to_anchor=adjusted_gini_test(ranks["anchor"], ranks["monitor"]) if "anchor" in ranks else None,
                reference_ranking=ranks["reference"],
                monitor_ranking=ranks["monitor"],
            )
        )

    def murphy(self) -> MurphyEvidence:
        prepared = self._prepared

        def split(role: Role) -> Murphy | None:
            sample = prepared[role].measurable
            return murphy(sample, seed=self._spec.seed, expected_se=self._expected_se(role)) if sample else None

        roles: list[Role] = ["reference", "monitor"]
        before, after = parallel_map(split, roles, rows=self._parallel_rows)
        return MurphyEvidence(reference_murphy=before, murphy=after)

    def autocalibration(self) -> CalibrationEvidence:
        # Rounding keeps the ties of a tariff whose rates were worked out from totals.
        before, after = (
            self._windows[role].outcomes().predicted.astype(np.float32).astype(float)
            for role in ("reference", "monitor")
        )
        prediction = self._drift(before, after)[0]
        del before, after
        prepared = self._prepared
        facts = dict(zip(prepared, parallel_map(self._facts, prepared, rows=self._parallel_rows), strict=True))
        monitor, ae = prepared["monitor"].given, facts["monitor"].ae
        anchor, features = facts.get("anchor"), self.features
        compared = self._comparison("reference", features, facts["monitor"])
        return CalibrationEvidence(
            facts=facts,
            complement=self._conventions.complement,
            prediction=prediction,
            recalibration=correction(monitor, ae) if monitor and ae else None,
            excess_share=shown_excess_share(self._conventions.excess_share, self._spec, facts["reference"].excess),
            autocalibration=compared and compared.autocalibration,
            segments={name: compared.segments[name] for name in features} if compared else {},
            causes=compared.causes if compared else [],
            to_anchor=anchor and self._comparison("anchor", features, facts["monitor"]),
        )

    @cached_property
    def _conventions(self) -> Conventions:
        return choose_conventions(self._spec, self._windows["reference"])

    @cached_property
    def _prepared(self) -> dict[Role, Prepared]:
        conventions, windows = self._conventions, self._windows
        done = parallel_map(
            lambda each: prepare(self._spec, each, conventions), windows.values(), rows=self._parallel_rows
        )
        return dict(zip(windows, done, strict=True))

    @cached_property
    def _weights(self) -> tuple[Floats, Floats]:
        before, after = (exactly_summable(self._windows[role].exposure()) for role in ("reference", "monitor"))
        return before, after

    @cached_property
    def _policies(self) -> list[Policies]:
        windows = (self._windows[role].outcomes() for role in ("reference", "monitor"))
        return [Policies.of(w.actual, w.exposure, w.unit, has_ids=self._spec.has_policy_ids) for w in windows]

    @cached_property
    def _parallel_rows(self) -> int:
        rows = max(map(len, self._weights))
        return rows if rows <= _PARALLEL_ROWS else 0

    def _drift(
        self, before: FeatureValues, after: FeatureValues, bands: TariffBands | None = None
    ) -> tuple[FeatureDrift, tuple[Integers, Integers]]:
        limits = self._spec.thresholds
        return feature_drift(
            before,
            after,
            weights=self._weights,
            policies=self._policies,
            bands=bands,
            moderate=limits.psi_moderate,
            substantial=limits.psi_substantial,
        )

    def _expected_se(self, role: Role) -> float:
        return hypot(self._windows[role].info.maturity.relative_se, self._conventions.excess_se)

    def _facts(self, role: Role) -> WindowFacts:
        window, info = self._prepared[role], self._windows[role].info
        given, tested, measurable = window.given, window.tested, window.measurable
        ae = given and level(given, expected_se=self._expected_se(role))
        capped = window.excess.rows if window.excess and window.excess.amount is None else 0
        return WindowFacts(
            period=info.period,
            rows=window.rows,
            labelled_rows=len(given.actual) if given else 0,
            by_policy=bool(given and given.unit is not None),
            claims=window.claims,
            ae=ae,
            level=ae if tested is given else tested and level(tested, expected_se=self._expected_se(role)),
            raw_ae=window.raw_ae,
            reported_share=info.maturity.reported_share,
            reported_se=info.maturity.relative_se,
            short_history=info.maturity.short_history,
            look_again=info.maturity.look_again,
            speed_change=info.maturity.speed_change,
            largest_tie=largest_tie(given) if given else 0,
            shape=measurable and shape(measurable),
            excess=window.excess,
            concentration=concentration(measurable, capped=capped)
            if measurable and self._spec.traits.has_amounts
            else None,
        )

    def _comparison(self, role: Role, features: dict[str, FeatureDrift], facts: WindowFacts) -> Comparison | None:
        before, after = self._prepared[role].measurable, self._prepared["monitor"].measurable
        if not (before and after):
            return None

        policies = {role: Policies.of_sample(before), "monitor": Policies.of_sample(after)}

        def codes(name: str, of: Role) -> Integers:
            kept, bins = self._codes.get((name, of)), features[name].bins
            in_window = bins.codes(self._windows[of].feature(name)) if kept is None else kept
            return bins.without_thin(in_window.take(self._prepared[of].positions), policies[of])

        def table(name: str) -> SegmentTable:
            return segment_table(before, after, features[name].bins.labels, (codes(name, role), codes(name, "monitor")))

        names = list(self._spec.features)
        tables = dict(zip(names, parallel_map(table, names, rows=self._parallel_rows), strict=True))
        alpha, bands = self._spec.thresholds.alpha, cut_bands(before, after)
        return Comparison(
            autocalibration=autocalibration(before, after, ae=facts.level, banded=bands),
            segments={name: table.rows() for name, table in tables.items()},
            causes=find_causes(after, bands, tables, lambda name: codes(name, "monitor"), alpha=alpha),
        )
