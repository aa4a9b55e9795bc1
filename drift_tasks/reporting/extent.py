"""How much of a result the report shows, so that it stays readable at any number of features or categories."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from drift_tasks.assessment.result import METHOD_VERSION, Result
from drift_tasks.reporting.plotting import Axis
from drift_tasks.reporting.wording import findings
from drift_tasks.stats.cells import Cell
from drift_tasks.stats.psi import BinShare, FeatureDrift

Row = TypeVar("Row", Cell, BinShare)
Item = TypeVar("Item")

_SHARES_A_PANEL, _SEGMENTS_A_PANEL = 14, 22
_TREND_POINTS = 3
_REACHES = (0.1, 0.2, 0.3, 0.5, 1.0)


@dataclass(frozen=True)
class Extent:
    """Chooses the rows and charts that the report shows. The workbook holds whatever is left out."""

    result: Result
    full: bool

    @property
    def psi_rows(self) -> int:
        return 40 if self.full else 10

    @property
    def is_of_this_method(self) -> bool:
        return self.result.method_version == METHOD_VERSION

    @property
    def is_too_thin(self) -> bool:
        thin = any(blocker.cause == "thin" and blocker.window == "monitor" for blocker in self.result.blockers)
        return thin and not self.result.escalate

    @property
    def shows_tests(self) -> bool:
        """Tests on data that failed a check appear only if the run escalates, or in a full report with enough data."""
        if self.is_too_thin:
            return False
        return bool(self.result.autocalibration) and (self.full or self.result.escalate or not self.result.blockers)

    @property
    def shows_trends(self) -> bool:
        return sum(past.figures is not None for past in self.result.trend.periods) >= _TREND_POINTS

    @cached_property
    def distributions(self) -> list[tuple[str | None, FeatureDrift]]:
        """The distributions to chart: the features that shifted most, and then the prediction, whose name is None."""
        features = list(self.result.features.items())
        shifted = sum(drift.band != "stable" for _, drift in features)
        return [*features[: 11 if self.full else 3 if shifted > 1 else 1], (None, self.result.prediction)]

    @cached_property
    def factors(self) -> list[str]:
        """The rating factors to chart: those named in a likely cause, then those with the largest segment z-scores."""
        segments = self.result.segments
        causes = {name for item in findings.causes(self.result) for name in (item.feature, item.other_feature)}
        ranked = sorted(segments, key=lambda name: (name not in causes, -max(abs(c.z) for c in segments[name])))
        return ranked[: 12 if self.full else 2]

    def shares(self, drift: FeatureDrift) -> list[BinShare]:
        return weightiest(in_order(drift.shares, drift), lambda share: share.psi, _SHARES_A_PANEL)

    def cells(self, feature: str) -> list[Cell]:
        cells = in_order(self.result.segments[feature], self.result.features[feature])
        return weightiest(cells, lambda cell: abs(cell.z), _SEGMENTS_A_PANEL)

    def scale(self, cells: Iterable[Cell]) -> Axis:
        """An A/E axis sized for segments with 2% or more of the exposure, since smaller ones are too noisy."""
        errors = [
            max(cell.rebalanced_high - 1, 1 - cell.rebalanced_low) if cell.exposure_share >= 0.02 else 0
            for cell in cells
        ]
        reach = next((reach for reach in _REACHES if reach >= max(errors, default=0)), _REACHES[-1])
        return Axis(1 - reach, 1 + reach)


def in_order(rows: Sequence[Row], drift: FeatureDrift) -> Sequence[Row]:
    """In the order of the feature's bins, which leaves pooled and missing categories last."""
    place = {label: at for at, label in enumerate(drift.bins.labels)}
    return sorted(rows, key=lambda row: place.get(row.label, len(place)))


def weightiest(rows: Sequence[Item], weight: Callable[[Item], Any], limit: int) -> list[Item]:
    """The `limit` rows of greatest weight, kept in their original order."""
    kept = sorted(range(len(rows)), key=lambda at: weight(rows[at]), reverse=True)[:limit]
    return [rows[at] for at in sorted(kept)]
