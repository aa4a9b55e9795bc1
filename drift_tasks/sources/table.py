"""Named columns of rows, read one at a time so that memory holds only those in use."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.sources import values
from drift_tasks.stats.arrays import Categories, FeatureValues, Integers

MAX_ROWS = 50_000_000
FILE_ROW = "row of the file"  # the index name of a frame read from a file; its values are the file's row numbers
FILE_NOTES = "notes on the file"  # a key in that frame's attrs, for sentences on what the reader left out
_BLOCK_ROWS = 65_536

Kind = Literal["numeric", "categorical", "day", "key"]
Rows = Integers | None  # positions in a table; None for all its rows


class ArrowStream(Protocol):
    """A table of Arrow, Polars, DuckDB or any other library that offers Arrow's stream."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame = pd.DataFrame | ArrowStream


class NoRows(InputError):
    """A period has no rows, or none that were scored by the model version being monitored."""


@dataclass(frozen=True)
class Need:
    """A column, and how to read it."""

    column: str
    kind: Kind
    optional: bool = False
    hint: str = field(default="", compare=False)  # ends the message about a value that cannot be read
    named_by: str = field(default="", compare=False)  # the rating table that has it as a factor, if any


class Table(ABC):
    name: str  # as a message speaks of it: "the monitor data"
    rows: int
    found: dict[Need, int]  # where each needed column stands among the source's own
    notes: Sequence[str] = ()  # sentences for the report

    def has(self, column: str, kind: Kind) -> bool:
        return any((need.column, need.kind) == (column, kind) for need in self.found)

    def read(self, column: str, kind: Kind, rows: Rows = None) -> Any:
        need = next(need for need in self.found if (need.column, need.kind) == (column, kind))
        with self.naming(need):
            whole = self._read(need)
        if rows is None:
            return whole
        if kind == "categorical":
            return categories_in_use(replace(whole, codes=whole.codes.take(rows)))
        return whole.take(rows)

    def place(self, row: int) -> str | None:
        """Where a user would look for the row at this position, if the source numbers its rows."""
        return None

    @contextmanager
    def naming(self, need: Need) -> Iterator[None]:
        try:
            yield
        except values.Unreadable as problem:
            place = None if problem.row is None else self.place(problem.row)
            where = f" It is in {place}." if place else ""
            raise InputError(f"Column {need.column!r} of {self.name} ", *problem.args, where, need.hint) from None

    @abstractmethod
    def _read(self, need: Need) -> Any: ...


class FrameTable(Table):
    def __init__(self, frame: Frame, needs: Iterable[Need], name: str) -> None:
        frame = as_pandas(frame, name)
        self.name, self.rows, self._frame = name, len(frame), frame
        self.notes = frame.attrs.get(FILE_NOTES, ())
        check_size(self.rows, name)
        self.found = find_columns([str(column) for column in frame.columns], needs, name)
        self._categories = cache(self._coded)  # a rating table and the statistics read the same columns

    def place(self, row: int) -> str | None:
        # Any other index may hold policy ids.
        return f"row {self._frame.index[row]}" if self._frame.index.name == FILE_ROW else None

    def _read(self, need: Need) -> Any:
        series = self._frame.iloc[:, self.found[need]]
        is_exact = isinstance(series.dtype, np.dtype) and (series.dtype == np.float64 or series.dtype.kind in "iub")
        if need.kind == "numeric" and is_exact:
            return series.to_numpy(np.float64)
        if need.kind == "categorical":
            return self._categories(self.found[need])
        return convert(values.from_objects(series), need.kind)

    def _coded(self, position: int) -> Categories:
        series = self._frame.iloc[:, position]
        column = values.from_objects(series)
        categories = values.categories(column)
        if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
            categories = replace(categories, order=tuple(map(values.label, series.dtype.categories)))
        return categories_in_use(categories) if pa.types.is_dictionary(column.type) else categories


def as_pandas(frame: Frame, name: str) -> pd.DataFrame:
    if isinstance(frame, pd.DataFrame):
        return frame
    try:
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (TypeError, pa.ArrowInvalid):
        raise InputError(
            f"Give {name} as a table of pandas, Arrow, Polars or DuckDB, not as a {type(frame).__name__}."
        ) from None
    # Whole numbers with gaps stay whole, or long identifiers would lose digits.
    has_gaps = any(column.null_count for column in table.columns if column.type == pa.int64())
    return table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get if has_gaps else None, ignore_metadata=True)


def convert(column: pa.Array, kind: Kind, timezone: str | None = None) -> Any:
    if kind == "day":
        return values.days(column, timezone)
    return values.keys(column) if kind == "key" else values.numbers(column)


def find_columns(names: Sequence[str], needs: Iterable[Need], table: str) -> dict[Need, int]:
    """Each needed column's position. An exact name wins; otherwise letter case and spacing are ignored."""
    found = {}
    for need in needs:
        matches = [place for place, name in enumerate(names) if name == need.column]
        matches = matches or [place for place, name in enumerate(names) if folded(name) == folded(need.column)]
        if len(matches) > 1:
            raise InputError(f"There are {len(matches)} columns named {need.column!r} in {table}. Keep one.")
        if matches:
            found[need] = matches[0]
        elif not need.optional:
            why = f", but {need.named_by} has a factor of that name" if need.named_by else ""
            raise InputError(f"There is no column {need.column!r} in {table}{why}. {_alternatives(need.column, names)}")
    return found


def folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def check_size(rows: int, table: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"There are more than {MAX_ROWS:,} rows in {table}. Use a shorter period, or sample policies.")


def feature_needs(spec: ModelSpec, policy_id: str | None) -> list[Need]:
    if policy_id and folded(policy_id) in map(folded, spec.features):
        raise InputError(
            f"{policy_id!r} identifies policies, and a report must not list them. Take it out of features."
        )
    return [Need(name, feature.type) for name, feature in spec.features.items()]


def read_feature(table: Table, spec: ModelSpec, name: str, rows: Rows) -> FeatureValues:
    feature = table.read(name, spec.features[name].type, rows)
    if isinstance(feature, Categories):
        return feature
    if np.isinf(feature).any():
        raise InputError(f"Column {name!r} of {table.name} holds infinite values. Cap them, or make them missing.")
    return values.without_float32_noise(feature)


def categories_in_use(feature: Categories) -> Categories:
    used = np.zeros(len(feature.names) + 1, bool)
    for first in range(0, len(feature.codes), _BLOCK_ROWS):
        used[feature.codes[first : first + _BLOCK_ROWS]] = True
        if used[:-1].all():
            return feature
    position = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
    names = [feature.names[code] for code in np.flatnonzero(used[:-1])]
    return replace(feature, codes=position.take(feature.codes), names=names)


def _alternatives(column: str, names: Sequence[str]) -> str:
    similar = difflib.get_close_matches(folded(column), [folded(name) for name in names], n=1)
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return (f"Did you mean {similar[0]!r}? " if similar else "") + f"Its columns are: {listed or 'none'}."
