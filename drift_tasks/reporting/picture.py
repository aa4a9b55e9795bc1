"""The one chart that shows a finding: a bar for each part of the book, by how far it ran from expected.

It is plain data, which the page and the mail each draw in their own way, so users' names stay text.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import expm1
from typing import Self

from drift_tasks.assessment.result import Result
from drift_tasks.decision.findings import Finding, Kind, Point
from drift_tasks.decision.remedy import BriefItem
from drift_tasks.reporting.extent import in_order, weightiest
from drift_tasks.reporting.plotting import Axis
from drift_tasks.reporting.wording import findings, gain, terms
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.tails import Z_95

_MOST_BARS, _MOST_CHANGES = 12, 8
_MOST_PERIODS, _FEWEST_PERIODS = 9, 3
_LEAST_REACH = 0.15  # the axis spans at least ±15%, so that a sound model's small errors look small
_WHISKER_REACH = 1.5  # intervals are cut off at this multiple of the largest error, lest one flatten the rest


@dataclass(frozen=True)
class Bar:
    """Errors are relative: 0.1 is 10% above expected."""

    label: str
    error: float
    low: float
    high: float
    before: float | None = None
    marked: bool = False  # highlighted, because the finding is about this bar
    group: str | None = None

    @classmethod
    def of(cls, label: str, ratio: float, low: float, high: float, before: float | None = None) -> Self:
        """The bar of an A/E. It is marked if its interval excludes 1."""
        return cls(label, ratio - 1, low - 1, high - 1, None if before is None else before - 1, not low <= 1 <= high)


@dataclass(frozen=True)
class Picture:
    title: str
    reading: str  # what a bar measures
    bars: list[Bar]
    before: str | None = None  # the earlier periods, whose errors are drawn as rings on the bars
    pools: str | None = None

    @property
    def key(self) -> str:
        has_rings = self.before and any(bar.before is not None for bar in self.bars)
        return "Lines are 95% intervals" + (f"; rings are {self.before}." if has_rings else ".")

    @cached_property
    def axis(self) -> Axis:
        errors = [value for bar in self.bars for value in (bar.error, bar.before or 0)]
        furthest = max(_WHISKER_REACH * max(map(abs, errors)), _LEAST_REACH)
        low, high = min(bar.low for bar in self.bars), max(bar.high for bar in self.bars)
        left, right = min(max(low, -furthest), *errors, -_LEAST_REACH), max(min(high, furthest), *errors, _LEAST_REACH)
        return Axis(left, right)


def for_page_one(result: Result) -> Picture | None:
    """Data that failed the checks get no picture, unless the run escalates them to the committee as urgent."""
    if result.blockers and not result.escalate:
        return None
    if result.verdict != "REFIT":
        return _whole_book(result)
    if result.step == "2c" and (indicated := _indicated(result)):
        return indicated
    drawn = (of_cause(item, result) for item in (*findings.causes(result), *result.brief) if item.role == "cause")
    return next(filter(None, drawn), None) or _by_band(result)


def of_cause(item: BriefItem, result: Result) -> Picture | None:
    finding, named = item.finding, terms.names(result)
    if item.feature and item.cell and (not finding or finding.periods == 1):
        # A finding of one period quotes that period's own table, so its picture is drawn from the same table.
        cells = in_order(result.segments[item.feature], result.features[item.feature])
        bars = [replace(_cell(named.bin(item.feature, cell.label), cell), marked=cell == item.cell) for cell in cells]
        title = f"By {named.feature(item.feature)}, in {terms.window(result, 'monitor')}"
        before, pools = terms.window(result, "reference"), terms.pools(cell.label for cell in cells)
        return Picture(title, _reading(result, rebalanced=True), _few(bars), before, pools)
    if not (finding and item.picture):
        return None
    by = named.feature(finding.feature) if finding.feature else f"{terms.band(result)}, lowest prediction first"
    if finding.other_feature:
        by += f" and {named.feature(finding.other_feature)}"
    when = terms.when(result, finding.since, finding.periods)
    title = f"{'The clearest segments' if finding.kind == Kind.SPREAD else f'By {by}'}, {when[0].lower()}{when[1:]}"
    bars = [_point(point, finding, named) for point in item.picture]
    before, pools = terms.against(result, finding.against), terms.pools(point.label for point in item.picture)
    return Picture(title, _reading(result, rebalanced=True), _few(bars), before, pools)


def _point(point: Point, finding: Finding, named: terms.Names) -> Bar:
    bar = Bar.of(named.bin(finding.feature, point.label), point.ratio, point.low, point.high, point.before)
    if finding.kind == Kind.SPREAD:
        return replace(bar, label=named.segment(point.series, point.label))
    if point.series:
        side = named.bin(finding.other_feature, point.series)
        label = f"{named.feature(finding.feature)}: {bar.label}"
        bar = replace(bar, label=label, group=f"{named.feature(finding.other_feature)}: {side}")
    if finding.segment is None:
        return bar
    return replace(bar, marked=(point.label, point.series) == (finding.segment, finding.other_segment))


def _cell(label: str, cell: Cell) -> Bar:
    return Bar.of(label, cell.rebalanced, cell.rebalanced_low, cell.rebalanced_high, cell.reference_rebalanced)


def _by_band(result: Result) -> Picture | None:
    if not result.autocalibration:
        return None
    cells, before = result.autocalibration.bands, terms.window(result, "reference")
    labels = ["Lowest predictions", *(f"Band {number}" for number in range(2, len(cells))), "Highest predictions"]
    bars = [_cell(label, cell) for label, cell in zip(labels, cells, strict=False)]
    if not terms.has_reference(result):
        bars = [replace(bar, before=None) for bar in bars]
    title = f"By {terms.band(result)}, in {terms.window(result, 'monitor')}"
    return Picture(title, _reading(result, rebalanced=True), bars, before)


def _whole_book(result: Result) -> Picture | None:
    """A bar for each recent period or, with too few, for each window. The last, which may pool them, is marked."""
    bars, reading, lead = [], _reading(result, rebalanced=False), findings.lead(result)
    for past in result.trend.periods[-_MOST_PERIODS:]:
        if past.figures and (log_ae := past.figures.log_ae):
            error, low, high = (expm1(log_ae.value + z * log_ae.se) for z in (0, -Z_95, Z_95))
            bars.append(Bar(past.figures.period, error, low, high))
    if len(bars) >= _FEWEST_PERIODS and not result.blockers:
        reading += " Earlier periods are as their own runs saw them."
    else:
        bars = [
            Bar(terms.label(result, role), each.ratio - 1, each.low - 1, each.high - 1)
            for role in terms.roles(result)
            if (each := result.facts[role].level) and each.low and each.high
        ]
    if lead and lead.periods > 1 and lead.size is not None and lead.low is not None and lead.high is not None:
        bars.append(Bar(f"Pooled from {lead.since}", lead.size, lead.low, lead.high))
    return Picture("The whole book", reading, [*bars[:-1], replace(bars[-1], marked=True)]) if bars else None


def _indicated(result: Result) -> Picture | None:
    named, least = terms.names(result), result.thresholds.local_error
    changes = [each for each in gain.clear_changes(result) if abs(each.indicated - 1) >= least][:_MOST_CHANGES]
    bars = [
        Bar.of(named.segment(each.feature, each.label), each.indicated, each.low, each.high)
        for each in sorted(changes, key=lambda each: -each.indicated)
    ]
    reading = f"How far a refit would move the predicted {terms.tested(result).rate}. Small segments get less credit."
    pools = terms.pools(each.label for each in changes)
    return Picture("What a refit would change most", reading, bars, pools=pools) if bars else None


def _reading(result: Result, *, rebalanced: bool) -> str:
    apart = f", {terms.REBALANCED}" if rebalanced else ""
    return f"How far the {terms.tested(result).rate} ran above (+) or below (−) expected{apart}."


def _few(bars: list[Bar]) -> list[Bar]:
    return weightiest(bars, lambda bar: (bar.marked, abs(bar.error) / (bar.high - bar.low or 1)), _MOST_BARS)
