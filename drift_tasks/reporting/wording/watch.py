"""The watch list, and how each segment's error should be read."""

from dataclasses import dataclass

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.reporting.wording import findings, names, reasons, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.cells import Cell

_WORST_SEGMENTS = 5
_ERRORS_NAMED = 3
CLEARLY_OFF, WORSENING, MAY_BE_CHANCE = "Clearly off", "Worsening", "May be chance"

Key = tuple[str | None, str | None]  # a feature and one of its segments


@dataclass(frozen=True)
class Segment:
    feature: str
    cell: Cell
    reading: str


def lines(result: Result, *, with_p: bool = True) -> list[str]:
    """Errors in the outcomes come before cautions about the data."""
    found = watched(result)
    tested = [_line(each, result, with_p) for each in found if each.p is not None]
    cautions = [_line(each, result, with_p) for each in found if each.p is None]
    return [*filter(None, [_large_errors(result)]), *tested, *cautions]


def watched(result: Result) -> list[Finding]:
    """The rule's list, without what the verdict, its factor or another line already accounts for."""
    kinds, causes = {each.kind for each in result.watch}, reasons.causes(result)

    def is_told(finding: Finding) -> bool:
        if finding.kind == Kind.LEVEL:
            return result.verdict in ("RECALIBRATE", "REFIT") or Kind.SEASON in kinds
        if finding.kind == Kind.SEASON:
            return result.level_is_off
        if finding.kind == Kind.NOT_APPLIED:
            return bool(result.windows["monitor"].unapplied)
        if finding.kind in (Kind.BANDS_MOVED, Kind.GINI_DROP):
            return bool(causes)
        is_spread = any(item.finding and item.finding.kind == Kind.SPREAD for item in causes)
        is_a_mirror = _mirrors_a_cause(finding.feature, finding.size or 0, result)
        return finding.kind == Kind.SEGMENT and (is_spread or is_a_mirror)

    return [finding for finding in result.watch if not is_told(finding)]


def segments(result: Result) -> list[Segment]:
    """Every segment that says something, with its reading. Those that the rule named come first, then the clearest."""
    named = _named(result)
    rank, tests = {key: at for at, key in enumerate(named)}, sum(map(len, result.segments.values()))

    def reading(feature: str, cell: Cell) -> str:
        if known := named.get((feature, cell.label)):
            return known
        is_clear, is_worsening = cell.p * tests < result.thresholds.alpha, _is_large_and_worse(cell, result)
        if (is_clear or is_worsening) and _mirrors_a_cause(feature, cell.rebalanced - 1, result):
            return "Knock-on"
        return WORSENING if is_worsening else CLEARLY_OFF if is_clear else MAY_BE_CHANCE

    read = [
        Segment(name, cell, reading(name, cell))
        for name, table in result.segments.items()
        for cell in table
        if cell in telling(table) or (name, cell.label) in named
    ]
    return sorted(read, key=lambda each: (rank.get((each.feature, each.cell.label), len(rank)), -abs(each.cell.z)))


def marks(result: Result) -> dict[Key, str]:
    """For the tables of segments. Unfit data get none."""
    read = [] if result.blockers else segments(result)
    return {(each.feature, each.cell.label): each.reading for each in read if each.reading != MAY_BE_CHANCE}


def worst_segments(result: Result) -> list[Segment]:
    return [] if result.blockers and not result.escalate else segments(result)[:_WORST_SEGMENTS]


def large_errors(result: Result) -> list[Segment]:
    """This period's that no finding names, the largest first. A refit will mend them, so beside one only the gross."""
    least = result.thresholds.gross_error if result.verdict == "REFIT" else result.thresholds.segment_error
    unnamed = [each for each in segments(result) if each.reading in (CLEARLY_OFF, WORSENING) and not result.blockers]
    large = [each for each in unnamed if abs(each.cell.rebalanced - 1) >= least]
    return sorted(large, key=lambda each: -abs(each.cell.rebalanced - 1))


def telling(cells: list[Cell]) -> list[Cell]:
    """After rebalancing, a lone segment is always right, and the larger of two only mirrors the smaller."""
    return cells if len(cells) > 2 else sorted(cells, key=lambda cell: cell.exposure)[:-1]


def _named(result: Result) -> dict[Key, str]:
    def keys(found: list[Finding]) -> list[Key]:
        return [(each.feature, each.segment) for each in found if each.kind == Kind.SEGMENT]

    brief = [item for item in result.brief if result.verdict == "REFIT"]
    cells = [(item, (item.feature, item.cell.label)) for item in brief if item.cell and item.feature]
    standing, likely = keys(result.standing), reasons.causes(result)
    named: dict[Key, str] = {}
    for reading, those in (
        ("Likely cause", [key for item, key in cells if item in likely]),
        ("Possible cause", [key for item, key in cells if item.role == "cause"]),
        ("Knock-on", [key for item, key in cells if item.role == "knock_on" and key not in standing]),
        ("Gone wrong", keys([found for question in result.questions for found in question.findings])),
        ("On watch", keys(watched(result))),
        ("Standing", standing),
    ):
        named |= {key: reading for key in those if key not in named}
    return named


def _mirrors_a_cause(feature: str | None, error: float, result: Result) -> bool:
    """Rebalancing pushes the other segments of a cause's feature the other way, by less than a gross error."""
    if abs(error) >= result.thresholds.gross_error:
        return False
    return any(item.feature == feature and item.excess * error < 0 for item in reasons.causes(result) if item.cell)


def _is_large_and_worse(cell: Cell, result: Result) -> bool:
    """Gross, with an interval clear of any immaterial error, and materially further off than in the reference."""
    limits, error = result.thresholds, cell.rebalanced - 1
    if not terms.has_reference(result) or abs(error) < limits.gross_error:
        return False
    least = cell.rebalanced_low - 1 if error > 0 else 1 - cell.rebalanced_high
    before = ((cell.reference_rebalanced or 1) - 1) * (1 if error > 0 else -1)
    return least >= limits.segment_error and abs(error) - before >= limits.segment_error


def _large_errors(result: Result) -> str | None:
    large, named = large_errors(result), names.of(result)
    if not large:
        return None

    def told(each: Segment) -> str:
        sizes, before = fmt.percent(each.cell.rebalanced - 1, signed=True), each.cell.reference_rebalanced
        if before is not None and terms.has_reference(result):
            sizes += f", from {fmt.percent(before - 1, signed=True)}"
        return f"{named.segment(each.feature, each.cell.label)} ({sizes})"

    listed = fmt.listed([told(each) for each in large], _ERRORS_NAMED)
    return f"{terms.when(result)}, these were far from expected, though no drift is proven: {listed}."


def _line(finding: Finding, result: Result, with_p: bool) -> str:
    """Adds why a tested finding decided nothing."""
    reason = None
    if finding.p is not None and not finding.escalates and finding.kind != Kind.SEASON:
        what = "error" if finding.kind in (Kind.LEVEL, Kind.GROSS_MISFIT, Kind.LOCAL_MISFIT) else "move"
        reason = f"The {what} may still be chance." if finding.material else f"The {what} is too small to act on."
    return fmt.sentences(findings.describe(finding, result, with_p=with_p), reason)
