"""A query's result as batches of Arrow columns, whether its driver gives Arrow or rows."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from drift_tasks.sources.values import from_objects

Batch = dict[int, pa.Array]  # the wanted columns, by their position in the query

_VALUES_IN_ROWS = 500_000  # each is a Python object of some 50 bytes
_VALUES_IN_ARROW = 2_000_000  # each takes about 8 bytes


class Result(Protocol):
    names: list[str]

    def batches(self, positions: list[int], limit: int | None) -> Iterator[Batch]:
        """No batch is empty. With a `limit`, they stop after that many rows."""
        ...


@dataclass
class ArrowResult:
    names: list[str]
    tables: Callable[[int], Iterable[pa.Table | pa.RecordBatch]]  # takes the preferred rows in each table

    def batches(self, positions: list[int], limit: int | None) -> Iterator[Batch]:
        rows = 0
        for table in self.tables(limit or _VALUES_IN_ARROW // len(self.names)):
            table = table.slice(0, limit - rows) if limit else table
            if table.num_rows:
                yield {position: table.column(position) for position in positions}
            rows += table.num_rows
            if rows == limit:
                return


@dataclass
class RowResult:
    names: list[str]
    fetchmany: Callable[[int], Sequence[Sequence[Any]]]

    def batches(self, positions: list[int], limit: int | None) -> Iterator[Batch]:
        while batch := self._next_batch(positions, limit or _VALUES_IN_ROWS // len(self.names)):
            yield batch
            if limit:
                return

    def _next_batch(self, positions: list[int], rows: int) -> Batch | None:
        # Rows hold no cycles, yet so many new objects set off full garbage collections, which cost as much as reading.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            columns = list(zip(*self.fetchmany(rows), strict=True))
            return {position: from_objects(columns[position]) for position in positions} if columns else None
        finally:
            if was_collecting:
                gc.enable()
