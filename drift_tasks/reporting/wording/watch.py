"""Words for the watch list, which holds the findings that call for no action yet, and for each segment's status."""

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.watch import Key, Status, informative
from drift_tasks.reporting.wording import findings, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.cells import Cell

_WORST_SEGMENTS, _ERRORS_NAMED = 5, 3
_READINGS: dict[Status, str] = {
    "likely_cause": "Likely cause",
    "possible_cause": "Possible cause",
    "knock_on": "Knock-on",
    "gone_wrong": "Gone wrong",
    "on_watch": "On watch",
    "standing": "Standing",
    "worsening": "Worsening",
    "clearly_off": "Clearly off",
}


def lines(result: Result, *, with_p: bool = True) -> list[str]:
    """The watch list's sentences: large segment errors, then tested findings, then cautions that have no p-value."""
    found = sorted(result.watch_list.findings, key=lambda each: each.p is None)
    said = [fmt.sentences(findings.describe(each, result, with_p=with_p), why_not_called(each)) for each in found]
    return [*filter(None, [_large_errors(result)]), *said]


def marks(result: Result) -> dict[Key, str]:
    """Each marked segment's status, such as "Likely cause", for the tables. A period with failed checks gets none."""
    marked = [] if result.blockers else result.watch_list.segments
    return {(each.feature, each.label): _READINGS[each.status] for each in marked}


def worst_segments(result: Result) -> list[tuple[str, Cell]]:
    """The worst few (feature, segment) pairs: the marked segments in order, then the others by absolute z-score."""
    if result.blockers and not result.escalate:
        return []
    place = {key: at for at, key in enumerate(marks(result))}
    cells = [
        (feature, cell)
        for feature, table in result.segments.items()
        for cell in table
        if (feature, cell.label) in place or cell in informative(table)
    ]
    cells.sort(key=lambda each: (place.get((each[0], each[1].label), len(place)), -abs(each[1].z)))
    return cells[:_WORST_SEGMENTS]


def large_errors(result: Result) -> list[tuple[str, Cell]]:
    """The (feature, segment) pairs that the watch list marks as large errors, the largest first."""
    marked = [each for each in result.watch_list.segments if each.is_large]
    large = [(each.feature, cell) for each in marked if (cell := result.cell(each.feature, each.label))]
    return sorted(large, key=lambda each: -abs(each[1].rebalanced - 1))


def _large_errors(result: Result) -> str | None:
    large, named = large_errors(result), terms.names(result)
    if not large:
        return None

    def told(feature: str, cell: Cell) -> str:
        sizes, before = fmt.percent(cell.rebalanced - 1, signed=True), cell.reference_rebalanced
        if before is not None and terms.has_reference(result):
            sizes += f", from {fmt.percent(before - 1, signed=True)}"
        return f"{named.segment(feature, cell.label)} ({sizes})"

    listed = fmt.listed([told(*each) for each in large], _ERRORS_NAMED)
    return f"{terms.when(result)}, these were far from expected, though no drift is proven: {listed}."


def why_not_called(finding: Finding) -> str | None:
    """Says why a tested finding led to no action. A seasonal finding gets None, as its own sentence says why."""
    if finding.p is None or finding.escalates or finding.kind == Kind.SEASON:
        return None
    if finding.is_accepted:
        return "The committee has accepted this error, and is asked again only if it grows."
    return "The evidence is not yet firm enough to act on." if finding.material else "It is too small to act on."
