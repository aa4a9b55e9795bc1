"""Joins the rows of several periods, cuts a window down to some of its rows, and numbers the rows' policies."""

from dataclasses import replace
from typing import Any

import numpy as np

from drift_tasks.development.days import DayRanges, period_bounds
from drift_tasks.periods import Span
from drift_tasks.sources.table import Need, Table, categories_in_use, check_size
from drift_tasks.sources.window import Accidents, Window
from drift_tasks.stats.arrays import Categories, Integers


def of_rows(window: Window, rows: Integers) -> Window:
    """The window with only these `rows`, which must be in ascending order."""
    outcomes = window.outcomes().only(rows)
    if outcomes.policy is not None:
        outcomes = replace(outcomes, policy=number_policies(outcomes.policy))
    return replace(
        window,
        exposure=lambda: outcomes.exposure,
        outcomes=lambda: outcomes,
        feature=lambda name: taken(window.feature(name), rows),
        version=lambda: taken(window.version(), rows),
        written=lambda: taken(window.written(), rows),
        day=lambda: taken(window.day(), rows),
        accidents=lambda: _accidents_of(whole, rows) if (whole := window.accidents()) else None,
    )


def taken(column: Any, rows: Integers) -> Any:
    if isinstance(column, Categories):
        return categories_in_use(replace(column, codes=column.codes[rows]))
    return None if column is None else column[rows]


def _accidents_of(whole: Accidents, rows: Integers) -> Accidents:
    claims = whole.claims.only(np.isin(whole.claims.row, rows))
    return Accidents(
        DayRanges(whole.spans.start[rows], whole.spans.end[rows]),
        replace(claims, row=np.searchsorted(rows, claims.row)),
        weight=lambda some, spans: whole.weight(rows[some], spans),
    )


def by_policy(keys: Integers) -> tuple[Integers, Integers, Integers]:
    """The order that sorts the keys, the distinct keys, and the rank of each sorted row's key among them."""
    order = np.argsort(keys, kind="stable").astype(np.int32)
    ordered, is_new = keys.take(order), np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return order, ordered[is_new], np.cumsum(is_new, dtype=np.int32) - 1


def number_policies(keys: Integers) -> Integers | None:
    """Numbers rows by the rank of their policy's key, whatever their order; None if no policy has two rows."""
    distinct, numbers = np.unique(keys, return_inverse=True)
    return numbers.astype(np.int32) if len(distinct) < len(keys) else None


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
