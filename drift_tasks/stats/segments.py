"""A/E by the bins of each feature, and which of the segments that moved explain the others."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drift_tasks.frozen import Frozen
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.autocalibration import Bands, log_rates, movement, standardise
from drift_tasks.stats.cells import Cell, Cells, Shift, compare, describe, tabulate
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.tails import critical_z

_MAX_CAUSES = 5
_WIDEST_TILT = 3  # on the log scale; the line is not to be trusted far out, in a band with almost no claims
_MAX_SUSPECT_FEATURES = 30


class Cause(Frozen):
    """A segment that moved. With no feature and label, it is the steepness of the relativities as a whole."""

    feature: str | None
    label: str | None
    gain: float  # the outcome that its move, against the rest of the book, adds to the monitor window
    knock_ons: list[tuple[str, str]]  # (feature, label) of segments that look right once this one is corrected


@dataclass(frozen=True)
class SegmentTable:
    labels: list[str]
    reference: Cells
    monitor: Cells

    @cached_property
    def shift(self) -> Shift:
        return compare(self.reference, self.monitor)

    @cached_property
    def evidence(self) -> Floats:
        """Each segment's z for having moved, or for being off if it is new."""
        return np.abs(np.where(self.shift.is_new, self.monitor.z, self.shift.z))

    def rows(self) -> list[Cell]:
        return describe(self.labels, self.reference, self.monitor, self.shift)

    def expecting(self, codes: Integers, expected: Floats) -> "SegmentTable":
        balanced = np.bincount(codes, expected, len(self.labels)).astype(float, copy=False)
        return replace(self, monitor=replace(self.monitor, balanced=balanced))


def segment_table(
    reference: Sample, monitor: Sample, labels: list[str], codes: tuple[Integers, Integers]
) -> SegmentTable:
    """`codes` gives the bin of each sample's sorted rows."""
    return SegmentTable(labels, tabulate(reference, codes[0], len(labels)), tabulate(monitor, codes[1], len(labels)))


def find_causes(
    monitor: Sample,
    banded: Bands,
    tables: dict[str, SegmentTable],
    monitor_codes: Callable[[str], Integers],
    *,
    alpha: float,
) -> list[Cause]:
    """Corrects the expected side for the clearest move, sees which other moves vanish with it, and repeats."""
    count = sum(int(np.count_nonzero(table.monitor.exposure)) for table in tables.values())
    bar, plain = critical_z(alpha / 2 / (count + 1)), critical_z(alpha / 2)
    strongest = {name: table.evidence.max() for name, table in tables.items()}
    ranked = sorted(tables, key=lambda name: -strongest[name])[:_MAX_SUSPECT_FEATURES]
    tables = {name: tables[name] for name in ranked if strongest[name] > plain}
    suspects = _beyond(plain, {name: table.evidence for name, table in tables.items()})
    off = _beyond(plain, {name: table.monitor.z for name, table in tables.items()}) - suspects

    bands = SegmentTable(banded.labels, banded.reference, banded.monitor)
    causes: list[Cause] = []
    codes: dict[str, Integers] = {}
    expected = monitor.balanced
    while len(causes) < _MAX_CAUSES:
        tilt = movement(bands.monitor, bands.shift)
        tilt_z = 0 if any(cause.feature is None for cause in causes) else abs(tilt.tilt_z)
        z, feature, at = _clearest(tables, suspects)
        if max(z, tilt_z) <= bar:
            break
        if tilt_z > z:
            change = tilt.tilt * standardise(log_rates(bands.monitor), bands.shift.weight)
            factors = np.exp(np.clip(change, -_WIDEST_TILT, _WIDEST_TILT))[banded.codes]
            cause = Cause(feature=None, label=None, gain=0, knock_ons=[])
        else:
            factor = _move_against_the_rest(tables[feature], at)
            factors = np.where(monitor_codes(feature) == at, factor, 1)
            gain = tables[feature].monitor.actual[at] * (1 - 1 / factor)
            cause = Cause(feature=feature, label=tables[feature].labels[at], gain=gain, knock_ons=[])
            suspects.remove((feature, at))
        expected = expected * factors
        expected *= monitor.total / expected.sum()
        codes = codes or {name: monitor_codes(name) for name in tables}
        tables = {name: table.expecting(codes[name], expected) for name, table in tables.items()}
        bands = bands.expecting(banded.codes, expected)
        still_moved = _beyond(plain, {name: table.evidence for name, table in tables.items()})
        still_off = _beyond(plain, {name: table.monitor.z for name, table in tables.items()})
        explained = sorted((suspects - still_moved) | (off - still_off))
        suspects, off = suspects & still_moved, off & still_off
        causes.append(cause.model_copy(update={"knock_ons": [(f, tables[f].labels[at]) for f, at in explained]}))
    return causes


def _beyond(limit: float, scores: dict[str, Floats]) -> set[tuple[str, int]]:
    return {(name, int(at)) for name, z in scores.items() for at in np.flatnonzero(np.abs(z) > limit)}


def _clearest(tables: dict[str, SegmentTable], suspects: set[tuple[str, int]]) -> tuple[float, str, int]:
    # Of two segments that are each other's complement, the smaller is the one that moved.
    scored = [
        (tables[name].evidence[at], name, at)
        for name, at in suspects
        if tables[name].monitor.exposure[at] <= tables[name].monitor.exposure.sum() / 2
        or np.count_nonzero(tables[name].monitor.exposure) > 2
    ]
    return max(scored, default=(0.0, "", 0))


def _move_against_the_rest(table: SegmentTable, at: int) -> float:
    def against_the_rest(cells: Cells) -> float:
        half_a_claim = cells.variance_to_mean[at] / 2
        inside = max(cells.actual[at], half_a_claim) / cells.balanced[at]
        outside = max(cells.actual.sum() - cells.actual[at], half_a_claim)
        return inside * max(cells.balanced.sum() - cells.balanced[at], half_a_claim) / outside

    return against_the_rest(table.monitor) / (1 if table.shift.is_new[at] else against_the_rest(table.reference))
