"""Finds significant misfit that the reference period had too. It is reported, but does not change the verdict."""

from collections.abc import Iterator

from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.thresholds import Thresholds

_HAD_IT_TOO = 0.5  # the least part of the present error that the reference must have had


def standing_weaknesses(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Yields any misfit across bands of the prediction, and then segments, largest |actual − expected| first."""
    if evidence.monitor.is_own_reference:
        return
    bands, murphy, before = evidence.autocalibration, evidence.murphy, evidence.reference_murphy
    if bands and murphy and before and before.lmcb_p < limits.alpha:
        # The isotonic fit sees finer detail, and the bands have less noise. The smaller p is doubled (Bonferroni).
        size, p = max(murphy.mispricing, bands.misfit), min(2 * min(murphy.lmcb_p, bands.rebalanced_p), 1)
        if p < limits.alpha and size >= limits.local_error:
            yield Finding(kind=Kind.LOCAL_MISFIT, size=size, p=p, significant=True, material=True)
    cells = [(feature, cell) for feature, table in evidence.segments.items() for cell in table]
    for feature, cell in sorted(cells, key=lambda named: -abs(named[1].excess)):
        error, earlier, p = cell.rebalanced - 1, (cell.reference_rebalanced or 1) - 1, cell.p * len(cells)
        is_clear = p < limits.alpha and abs(error) >= limits.segment_error
        if is_clear and not cell.is_new and earlier * error >= _HAD_IT_TOO * error**2:
            yield Finding(
                kind=Kind.SEGMENT,
                size=error,
                p=p,
                significant=True,
                material=True,
                feature=feature,
                segment=cell.label,
                excess=cell.excess,
            )
