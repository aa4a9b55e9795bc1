"""The rows of a span of several periods, and the period that each belongs to."""

from typing import Any

import numpy as np

from drift_tasks.development.days import period_bounds
from drift_tasks.periods import Span
from drift_tasks.sources.table import Need, Table, check_size
from drift_tasks.stats.arrays import Categories, Integers


class StackedTable(Table):
    """One query's results for each period of a span, end to end."""

    def __init__(self, tables: list[Table], name: str) -> None:
        self.name, self.rows, self.found = name, sum(table.rows for table in tables), tables[0].found
        check_size(self.rows, name)
        self._tables = tables

    @property
    def part(self) -> Integers:
        return np.repeat(np.arange(len(self._tables), dtype=np.int8), [table.rows for table in self._tables])

    def _read(self, need: Need) -> Any:
        pieces = [table.read(need.column, need.kind) for table in self._tables]
        return joined(pieces) if need.kind == "categorical" else np.concatenate(pieces)


def part_of(days: Integers, span: Span) -> Integers | None:
    """Each day's position in the span's periods; None if there is only one."""
    later_starts = period_bounds(span)[1:-1]
    return np.searchsorted(later_starts, days, side="right").astype(np.int8) if len(later_starts) else None


def joined(parts: list[Categories]) -> Categories:
    categories = sorted({category for part in parts for category in part.names})
    return Categories(np.concatenate([part.coded_as(categories).codes for part in parts]), categories)
