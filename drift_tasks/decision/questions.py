"""The evidence for each step of the rule: how large, whether significant, whether material."""

from collections.abc import Iterator

from drift_tasks.decision.evidence import Comparison, Evidence
from drift_tasks.decision.findings import Baseline, Finding, Kind
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.stats.cells import Cell

# How the routes to REFIT divide the escalation level.
ALPHA_SHARES = {"gini": 0.3, "tilt": 0.2, "bands": 0.1, "segments": 0.3, "gross": 0.1}


def refit_alpha(evidence: Evidence, limits: Thresholds) -> float:
    """With an anchor every test runs twice, so each gets half."""
    return limits.alpha / (2 if evidence.to_anchor else 1)


def comparisons(evidence: Evidence) -> list[tuple[Baseline, Comparison]]:
    both: dict[Baseline, Comparison | None] = {"reference": evidence.to_reference, "anchor": evidence.to_anchor}
    return [(against, comparison) for against, comparison in both.items() if comparison]


def gini_drops(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Step 1. A rise never counts."""
    if not evidence.gini:
        return
    for against, test in (("reference", evidence.gini.adjusted), ("anchor", evidence.gini.adjusted_to_anchor)):
        if test and test.change < 0:
            yield Finding(
                kind=Kind.GINI_DROP,
                size=test.change,
                p=test.p,
                significant=test.p < refit_alpha(evidence, limits) * ALPHA_SHARES["gini"],
                material=-test.change >= limits.gini_drop,
                against=against,
            )


def local_misfit(evidence: Evidence, limits: Thresholds) -> Finding | None:
    """What is left after rebalancing. The isotonic fit sees finer detail; the bands have less noise."""
    if not (evidence.murphy and evidence.to_reference):
        return None
    bands = evidence.to_reference.autocalibration
    size = max(evidence.murphy.mispricing, bands.misfit)
    p = min(2 * min(evidence.murphy.lmcb_p, bands.rebalanced_p), 1)
    return Finding(
        kind=Kind.LOCAL_MISFIT, size=size, p=p, significant=p < limits.alpha, material=size >= limits.local_error
    )


def band_moves(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Step 2a. Bands that moved towards being right are no fault."""
    misfit = local_misfit(evidence, limits)
    share = ALPHA_SHARES["tilt"] + ALPHA_SHARES["bands"]
    for against, comparison in comparisons(evidence):
        move, bands = comparison.autocalibration.movement, comparison.autocalibration.bands
        if not misfit or sum(_worsening(band) for band in bands) <= 0:
            continue
        p = min(move.tilt_p / ALPHA_SHARES["tilt"], move.p / ALPHA_SHARES["bands"], 1 / share) * share
        size = max(move.size, abs(move.tilt))
        yield Finding(
            kind=Kind.BANDS_MOVED,
            size=size,
            p=p,
            significant=misfit.significant and p < refit_alpha(evidence, limits) * share,
            material=misfit.material and size >= limits.moved,
            against=against,
        )


def segment_moves(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Step 2b: off now, and new or moved in that same direction."""
    for against, comparison in comparisons(evidence):
        count = sum(map(len, comparison.segments.values()))
        for feature, cells in comparison.segments.items():
            for cell in cells:
                if cell.p >= limits.alpha or not (cell.is_new or _worsening(cell) > 0):
                    continue
                p = min((cell.p if cell.change_p is None else cell.change_p) * count, 1)
                moved = cell.is_new or abs(cell.change or 0) >= limits.moved
                matters = abs(cell.excess) >= limits.segment_excess * sum(each.actual for each in cells)
                yield _segment(feature, cell, p).model_copy(
                    update={
                        "significant": p < refit_alpha(evidence, limits) * ALPHA_SHARES["segments"],
                        "material": moved and matters and abs(cell.rebalanced - 1) >= limits.segment_error,
                        "against": against,
                    }
                )


def gross_misfit(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Step 2c. Significance rests on the bands, whose variances a few huge claims cannot fool."""
    misfit = local_misfit(evidence, limits)
    if misfit and evidence.to_reference and (misfit.size or 0) >= limits.gross_error:
        p = evidence.to_reference.autocalibration.rebalanced_p
        significant = p < limits.alpha * ALPHA_SHARES["gross"]
        yield Finding(kind=Kind.GROSS_MISFIT, size=misfit.size, p=p, significant=significant, material=True)


def level_error(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Step 3."""
    ae = evidence.monitor.level
    if ae and ae.p is not None:
        yield Finding(
            kind=Kind.LEVEL,
            size=ae.ratio - 1,
            p=ae.p,
            significant=ae.p < limits.alpha,
            material=abs(ae.ratio - 1) >= limits.level_error,
            excess=ae.actual - ae.expected,
        )


def standing_weaknesses(evidence: Evidence, limits: Thresholds) -> Iterator[Finding]:
    """Misfit that is clear now, and that the reference had too."""
    if not evidence.to_reference:
        return
    misfit, before = local_misfit(evidence, limits), evidence.reference_murphy
    if misfit and misfit.escalates and before and before.lmcb_p < limits.alpha:
        yield misfit
    segments = evidence.to_reference.segments
    count = sum(map(len, segments.values()))
    for feature, cells in segments.items():
        for cell in cells:
            error, earlier = cell.rebalanced - 1, (cell.reference_rebalanced or 1) - 1
            clear = cell.p * count < limits.alpha and abs(error) >= limits.segment_error
            if clear and not cell.is_new and earlier / error >= 0.5:
                yield _segment(feature, cell, cell.p * count)


def _worsening(cell: Cell) -> float:
    """Above 0 where the cell has moved towards its present error, rather than away from an older one."""
    return cell.z * (cell.change_z or 0)


def _segment(feature: str, cell: Cell, p: float) -> Finding:
    return Finding(
        kind=Kind.SEGMENT,
        size=cell.rebalanced - 1,
        p=p,
        significant=True,
        material=True,
        feature=feature,
        segment=cell.label,
        is_new=cell.is_new,
        excess=cell.excess,
    )
