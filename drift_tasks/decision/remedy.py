"""Builds the brief, a list of where the model is wrong, and splits the change in the outcome rate into its sources.

A move is a change in A/E since the reference. A pocket is the risks in a range or category of each of two features.
Rebalancing scales the predictions to an overall A/E of 1. Excess is actual less rebalanced expected.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from drift_tasks.decision.causes import Cause
from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.findings import Finding, Kind, Point
from drift_tasks.decision.moves import Move
from drift_tasks.decision.places import locate, picture
from drift_tasks.decision.rule import Judgement
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.arrays import Flags
from drift_tasks.stats.cells import Cell

# Gives this period's figures "inside" and "outside" some parts of the book. It gives neither if one has too few
# claimants.
CellOf = Callable[[list[dict[int, Flags]]], dict[str, Cell]]
_MAX_OF_A_ROLE = 5  # The brief lists at most this many items of each role, so that it fits on a page.
_LEAST_REST = 0.25  # At least this share of exposure must lie outside the faulty parts to measure the level there.

BriefRole = Literal[
    "cause",  # a part of the book that has moved, and that no other move explains
    "knock_on",  # off, but no longer so once `explained_by` is corrected
    "band",  # a band of the prediction that is off
    "other",  # off now, with no clear move since the reference
]


def quoted(judged: Judgement, evidence: Evidence, cell_of: CellOf) -> list[Move]:
    """The moves, with each finding about a part of the book put into the outcome's own units.

    The tests use effective claims: outcomes that are capped, and rescaled to vary as Poisson counts do. Those do not
    show a segment's share of the cost, or a sum of money, so these figures are taken from the rows.
    """
    pockets = {move.position: move.bins for move in judged.moves if move.shape == "pocket"}
    pocket_cells = {position: cell_of([bins]).get("inside") for position, bins in pockets.items()}

    def with_cell(move: Move) -> Move:
        cell = None
        if move.shape == "segment":
            cell = evidence.cell(move.finding.feature, move.finding.segment)
        elif move.shape == "pocket":
            cell = pocket_cells[move.position]
        if not (cell and move.shape and evidence.monitor.level):
            return move
        share = (cell.actual - cell.excess) / evidence.monitor.level.actual
        if move.finding.periods == 1:
            errors = {"size": cell.rebalanced - 1, "low": cell.rebalanced_low - 1, "high": cell.rebalanced_high - 1}
            figures = errors | {"share": share, "excess": cell.excess}
        else:
            # Convert the pooled figures at the latest period's ratio of outcome share to effective-claim share.
            effective_share = locate(judged.onsets[-1].comparison, move.shape, move.position).share
            worth = share / effective_share if effective_share else 1
            figures = {name: worth * getattr(move.finding, name) for name in ("share", "excess")}
        return replace(move, finding=move.finding.model_copy(update=figures), cell=cell)

    return [with_cell(move) for move in judged.moves]


class BriefItem(Frozen):
    """One line of the brief. A cause's `finding` covers the pooled periods, and `cell` only the latest period."""

    role: BriefRole
    feature: str | None = None  # None for drift in the prediction's bands, or spread thinly over all features
    other_feature: str | None = None  # the second feature of a pocket or an interaction
    cell: Cell | None = None
    tilt: float | None = None  # the change in the A/E's slope across the bands; below 0, the model is too steep
    excess: float  # 0 for drift that runs across the whole book, such as a slope
    explained_by: int | None = None  # for a knock-on effect, the position of its cause in the brief
    against: Span | None = None
    finding: Finding | None = None
    picture: list[Point] = []


class RateChange(Frozen):
    """The outcome per unit of exposure, and its relative change in three parts that multiply to the total."""

    reference: float
    monitor: float
    total: float
    mix: float  # what the model itself expects from the change of book
    level: float  # the change in A/E that all risks share
    rest: float  # due to the brief's causes, or to a shift of mix towards or away from risks already mispriced


def brief(causes: list[Cause], evidence: Evidence, limits: Thresholds) -> list[BriefItem]:
    """The causes, clearest first. Then their knock-on effects, the bands and other errors, each ranked by excess."""
    cells = {(name, cell.label): cell for name, table in evidence.segments.items() for cell in table}
    bands = evidence.autocalibration.bands if evidence.autocalibration else []

    def item(role: BriefRole, feature: str | None, cell: Cell, explained_by: int | None = None) -> BriefItem:
        against = evidence.reference.period
        return BriefItem(
            role=role, feature=feature, cell=cell, excess=cell.excess, explained_by=explained_by, against=against
        )

    def is_off(cell: Cell, tests: int = 1) -> bool:
        return cell.p * tests < limits.alpha and abs(cell.rebalanced - 1) >= limits.local_error

    def ranked(items: list[BriefItem]) -> list[BriefItem]:
        return sorted(items, key=lambda item: -abs(item.excess))[:_MAX_OF_A_ROLE]

    named = [_cause(cause) for cause in causes]
    for each in named:
        if each.feature and each.cell:
            del cells[each.feature, each.cell.label]
    knock_ons = [
        item("knock_on", key[0], cell, position)
        for position, cause in enumerate(causes)
        for key in cause.knock_ons
        if (cell := cells.pop(key, None)) and is_off(cell)
    ]
    return [
        *named,
        *ranked(knock_ons),
        *ranked([item("band", None, band) for band in bands if is_off(band)]),
        *ranked([item("other", name, cell) for (name, _), cell in cells.items() if is_off(cell, len(cells))]),
    ]


def _cause(cause: Cause) -> BriefItem:
    move, finding, cell = cause.move, cause.move.finding, cause.move.cell
    points = picture(move.since_onset.comparison, move.shape, move.position) if move.shape else []
    if cell and finding.periods == 1:  # The finding quotes this period's rows, so its chart point must too.
        own = {"ratio": cell.rebalanced, "low": cell.rebalanced_low, "high": cell.rebalanced_high}
        place = finding.segment, finding.other_segment
        points = [point.model_copy(update=own) if (point.label, point.series) == place else point for point in points]
    return BriefItem(
        role="cause",
        feature=finding.feature,
        other_feature=finding.other_feature,
        cell=cell if finding.kind == Kind.SEGMENT else None,
        tilt=finding.change if finding.kind == Kind.BANDS_MOVED and finding.form == "line" else None,
        excess=finding.excess or 0,
        against=finding.against,
        finding=finding,
        picture=points,
    )


def rate_change(evidence: Evidence, parts: list[dict[int, Flags]], cell_of: CellOf) -> RateChange | None:
    """Splits the change in the outcome rate into mix, level and the rest.

    The level is measured on the risks outside the `parts` that are at fault, if enough are left.
    """
    before, after, bands = evidence.reference.level, evidence.monitor.level, evidence.autocalibration
    if not (before and after and bands) or evidence.monitor.is_own_reference:
        return None
    rates = before.actual / before.exposure, after.actual / after.exposure
    mix = after.expected / after.exposure / (before.expected / before.exposure)
    level, rest = bands.movement.common, cell_of(parts).get("outside") if parts else None
    if rest and rest.reference_ae and rest.ae and rest.exposure_share >= _LEAST_REST:
        level = rest.ae / rest.reference_ae
    total = rates[1] / rates[0]
    return RateChange(
        reference=rates[0],
        monitor=rates[1],
        total=total - 1,
        mix=mix - 1,
        level=level - 1,
        rest=total / mix / level - 1,
    )
