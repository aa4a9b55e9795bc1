"""The watch list that a reader sees, and how each segment's error should be read. None of it changes the verdict."""

from dataclasses import dataclass
from typing import Literal

from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.remedy import BriefItem
from drift_tasks.decision.rule import Decision
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.stats.cells import Cell

Status = Literal[
    "likely_cause", "possible_cause", "knock_on", "gone_wrong", "on_watch", "standing", "worsening", "clearly_off"
]
Key = tuple[str | None, str | None]  # a feature and one of its segments


class MarkedSegment(Frozen):
    feature: str
    label: str
    status: Status
    is_large: bool = False  # no finding names it, but it is far enough off in this period to be listed


class WatchList(Frozen):
    findings: list[Finding] = []  # the rule's watch list, less what the verdict or another finding explains
    # Segments that the rule named come first. The error of an unlisted segment may be chance.
    segments: list[MarkedSegment] = []

    def __bool__(self) -> bool:
        return bool(self.findings) or any(segment.is_large for segment in self.segments)


def watch_list(decision: Decision, evidence: Evidence, brief: list[BriefItem], limits: Thresholds) -> WatchList:
    watcher = _Watcher(decision, evidence, brief, limits)
    return WatchList(findings=watcher.findings(), segments=watcher.segments())


def likely_causes(decision: Decision, brief: list[BriefItem]) -> list[BriefItem]:
    """Of the causes in `brief`, which lists where the model is wrong, those that alone would call for the REFIT."""
    named = [item for item in brief if item.role == "cause" and decision.verdict == "REFIT"]
    return [item for item in named if item.finding is None or item.finding.escalates]


def informative(cells: list[Cell]) -> list[Cell]:
    """The segments worth showing.

    After rebalancing, a feature's only segment has an A/E of 1, and the larger of two mirrors the smaller.
    """
    return cells if len(cells) > 2 else sorted(cells, key=lambda cell: cell.exposure)[:-1]


@dataclass(frozen=True)
class _Watcher:
    decision: Decision
    evidence: Evidence
    brief: list[BriefItem]
    limits: Thresholds

    @property
    def causes(self) -> list[BriefItem]:
        return likely_causes(self.decision, self.brief)

    def findings(self) -> list[Finding]:
        return [finding for finding in self.decision.watch if not self._is_accounted_for(finding)]

    def segments(self) -> list[MarkedSegment]:
        named, tables = self._named(), self.evidence.segments
        tests, rank = sum(map(len, tables.values())), {key: at for at, key in enumerate(named)}
        # A refit will fix the smaller errors anyway, so with a REFIT only gross errors are listed.
        least = self.limits.gross_error if self.decision.verdict == "REFIT" else self.limits.segment_error
        cells = [
            (feature, cell)
            for feature, table in tables.items()
            for cell in table
            if cell in informative(table) or (feature, cell.label) in named
        ]
        marked = []
        for feature, cell in sorted(
            cells, key=lambda each: (rank.get((each[0], each[1].label), len(rank)), -abs(each[1].z))
        ):
            if status := named.get((feature, cell.label)) or self._status(feature, cell, tests):
                is_large = status in ("clearly_off", "worsening") and abs(cell.rebalanced - 1) >= least
                is_large = is_large and not self.decision.blockers
                marked.append(MarkedSegment(feature=feature, label=cell.label, status=status, is_large=is_large))
        return marked

    def _is_accounted_for(self, finding: Finding) -> bool:
        decision = self.decision
        if finding.kind == Kind.LEVEL:
            is_seasonal = any(each.kind == Kind.SEASON for each in decision.watch)
            return decision.verdict in ("RECALIBRATE", "REFIT") or is_seasonal
        if finding.kind == Kind.SEASON:
            return decision.level_is_off
        if finding.kind == Kind.NOT_APPLIED:
            return True  # a factor that was never applied is reported as a follow-up task instead
        if finding.kind in (Kind.BANDS_MOVED, Kind.GINI_DROP):
            return bool(self.causes)
        is_spread = any(item.finding and item.finding.kind == Kind.SPREAD for item in self.causes)
        return finding.kind == Kind.SEGMENT and (is_spread or self._mirrors_a_cause(finding.feature, finding.size or 0))

    def _named(self) -> dict[Key, Status]:
        def keys(found: list[Finding]) -> list[Key]:
            return [(each.feature, each.segment) for each in found if each.kind == Kind.SEGMENT]

        brief = self.brief if self.decision.verdict == "REFIT" else []
        cells: list[tuple[BriefItem, Key]] = [
            (item, (item.feature, item.cell.label)) for item in brief if item.cell and item.feature
        ]
        standing = keys(self.decision.standing)
        by_precedence: dict[Status, list[Key]] = {
            "likely_cause": [key for item, key in cells if item in self.causes],
            "possible_cause": [key for item, key in cells if item.role == "cause"],
            "knock_on": [key for item, key in cells if item.role == "knock_on" and key not in standing],
            "gone_wrong": keys([found for question in self.decision.questions for found in question.findings]),
            "on_watch": keys(self.findings()),
            "standing": standing,
        }
        named: dict[Key, Status] = {}
        for status, those in by_precedence.items():
            named |= {key: status for key in those if key not in named}
        return named

    def _status(self, feature: str, cell: Cell, tests: int) -> Status | None:
        is_clear, is_worsening = cell.p * tests < self.limits.alpha, self._is_gross_and_worse(cell)
        if (is_clear or is_worsening) and self._mirrors_a_cause(feature, cell.rebalanced - 1):
            return "knock_on"
        return "worsening" if is_worsening else "clearly_off" if is_clear else None

    def _mirrors_a_cause(self, feature: str | None, error: float) -> bool:
        """Whether rebalancing may explain an error: it is not gross, and is opposite to a cause in its feature."""
        if abs(error) >= self.limits.gross_error:
            return False
        return any(item.feature == feature and item.excess * error < 0 for item in self.causes if item.cell)

    def _is_gross_and_worse(self, cell: Cell) -> bool:
        """Whether a segment's error is gross, surely material, and materially larger than in the reference."""
        limits, error = self.limits, cell.rebalanced - 1
        if self.evidence.monitor.is_own_reference or abs(error) < limits.gross_error:
            return False
        least = cell.rebalanced_low - 1 if error > 0 else 1 - cell.rebalanced_high
        before = ((cell.reference_rebalanced or 1) - 1) * (1 if error > 0 else -1)
        return least >= limits.segment_error and abs(error) - before >= limits.segment_error
