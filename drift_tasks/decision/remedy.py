"""Where the model is wrong, and what has moved the outcome rate."""

from typing import Literal

from drift_tasks.decision.evidence import Comparison, Evidence
from drift_tasks.decision.findings import Baseline
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.stats.cells import Cell

_MAX_OF_A_ROLE = 5

BriefRole = Literal[
    "cause",  # moved, and not explained by another
    "knock_on",  # off, but looks right once `explained_by` is corrected
    "band",  # a band of the prediction that is off
    "other",  # off now, with no clear move since the reference
]


class BriefItem(Frozen):
    """With no cell, the item is the steepness of the relativities as a whole, and `tilt` is set."""

    role: BriefRole
    feature: str | None = None  # None for a band, and for the steepness
    cell: Cell | None = None
    tilt: float | None = None  # below 0: the model's relativities are now too steep
    excess: float  # after rebalancing; for the steepness, that of all the bands that run above expected
    explained_by: int | None = None  # a position in the brief
    against: Baseline = "reference"


class RateChange(Frozen):
    """The outcome per unit of exposure, and its relative change in three parts that multiply to the total."""

    reference: float
    monitor: float
    total: float
    mix: float  # what the model itself expects from the change of book
    level: float  # shared by all risks
    rest: float  # the brief's causes, and a mix that moved towards or away from old misfit


def brief(comparison: Comparison, against: Baseline, limits: Thresholds) -> list[BriefItem]:
    """Causes, knock-on effects, bands and other errors, each ranked by excess."""
    cells = {(name, cell.label): cell for name, table in comparison.segments.items() for cell in table}
    bands = comparison.autocalibration.bands

    def item(role: BriefRole, feature: str | None, cell: Cell, explained_by: int | None = None) -> BriefItem:
        return BriefItem(
            role=role, feature=feature, cell=cell, excess=cell.excess, explained_by=explained_by, against=against
        )

    def is_off(cell: Cell, tests: int = 1) -> bool:
        return cell.p * tests < limits.alpha and abs(cell.rebalanced - 1) >= limits.local_error

    def ranked(items: list[BriefItem]) -> list[BriefItem]:
        return sorted(items, key=lambda item: -abs(item.excess))[:_MAX_OF_A_ROLE]

    caused = []
    for cause in comparison.causes:
        if cause.feature is None or cause.label is None:
            tilt, excess = comparison.autocalibration.movement.tilt, sum(max(band.excess, 0) for band in bands)
            caused.append((BriefItem(role="cause", tilt=tilt, excess=excess, against=against), cause))
        elif is_off(cell := cells.pop((cause.feature, cause.label))):
            caused.append((item("cause", cause.feature, cell), cause))
    caused.sort(key=lambda pair: -abs(pair[0].excess))
    knock_ons = [
        item("knock_on", key[0], cell, position)
        for position, (_, cause) in enumerate(caused)
        for key in cause.knock_ons
        if is_off(cell := cells.pop(key))
    ]
    return [
        *(found for found, _ in caused),
        *ranked(knock_ons),
        *ranked([item("band", None, band) for band in bands if is_off(band)]),
        *ranked([item("other", name, cell) for (name, _), cell in cells.items() if is_off(cell, len(cells))]),
    ]


def rate_change(evidence: Evidence) -> RateChange | None:
    before, after, comparison = evidence.reference.level, evidence.monitor.level, evidence.to_reference
    if not (before and after and comparison):
        return None
    rates = before.actual / before.exposure, after.actual / after.exposure
    mix = after.expected / after.exposure / (before.expected / before.exposure)
    without_causes = max(1 - sum(cause.gain for cause in comparison.causes) / after.actual, 0.01)
    level = comparison.autocalibration.movement.common * without_causes
    total = rates[1] / rates[0]
    return RateChange(
        reference=rates[0],
        monitor=rates[1],
        total=total - 1,
        mix=mix - 1,
        level=level - 1,
        rest=total / mix / level - 1,
    )
