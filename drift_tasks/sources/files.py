"""Reads CSV, Excel and Parquet files as actuaries save them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
from pandas.api.types import is_numeric_dtype

from drift_tasks.config.files import FileOptions
from drift_tasks.errors import InputError
from drift_tasks.sources.saved.cells import GAP_WORDS, typed_frame
from drift_tasks.sources.saved.sheets import Grid, csv_grid, excel_grids, read_csv, read_excel
from drift_tasks.sources.table import FILE_ROW, Need, as_pandas, check_size, find_columns

_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET = (".parquet", ".pq")
_AS_SAVED = FileOptions()


def read_table(
    path: str | Path,
    columns: Sequence[str] | None = None,
    options: FileOptions = _AS_SAVED,
    labels: Collection[str] = (),
) -> pd.DataFrame:
    """Reads a table. If `columns` is given, only those are read, and their names are used to find the header row.

    The index holds each row's number in the file, for error messages. Columns in `labels` are never read as numbers.
    """
    path = Path(path)
    wanted = None if columns is None else list(dict.fromkeys(columns))
    with _reading(path):
        if path.suffix.lower() in _PARQUET or path.is_dir():
            return _read_parquet(path, wanted)
        sheet = (read_excel if path.suffix.lower() in _EXCEL else read_csv)(path, wanted, options)
    return typed_frame(sheet, options, labels)


def read_grids(path: Path, headings: list[str], options: FileOptions) -> dict[str, Grid]:
    """For a file that is not one table: every cell, by the name of its sheet or else of the file."""
    with _reading(path):
        if path.suffix.lower() in _EXCEL:
            return excel_grids(path, options)
        if path.suffix.lower() in _PARQUET or path.is_dir():
            return {path.stem: frame_grid(_read_parquet(path, None))}
        return {path.stem: csv_grid(path, headings, options)}


def frame_grid(frame: pd.DataFrame) -> Grid:
    return [list(frame.columns), *frame.astype(object).to_numpy().tolist()]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or 'it is not a readable file'}.") from None


def read_pair(
    reference: str | Path,
    monitor: str | Path,
    columns: Sequence[str],
    options: FileOptions = _AS_SAVED,
    labels: Collection[str] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Reads both files. In a text column, a word such as NA counts as missing if the other file has blanks instead."""
    first, second = (read_table(path, columns, options, labels) for path in (reference, monitor))
    for frame, other in ((first, second), (second, first)):
        for name in frame.columns:
            if other[name].hasnans and not frame[name].hasnans and not is_numeric_dtype(frame[name]):
                words = _gap_words(frame[name])
                if len(words) == 1 and words.isdisjoint(_gap_words(other[name])):
                    frame[name] = frame[name].mask(frame[name].isin(words))
    return first, second


def _gap_words(column: pd.Series) -> set[str]:
    return {value for value in column.unique() if isinstance(value, str) and value.lower() in GAP_WORDS}


def _read_parquet(path: Path, wanted: list[str] | None) -> pd.DataFrame:
    """A file, or a folder of them. Subfolders named as region=north give a column."""
    try:
        files = ds.dataset(path.resolve(strict=True), format="parquet", partitioning="hive" if path.is_dir() else None)
        if not files.files:
            raise InputError(f"There is no Parquet file in the folder {path}.")
        check_size(files.count_rows(), path.name)
        names = files.schema.names
        found = find_columns(names, [Need(name, "numeric") for name in wanted or names], path.name)
        table = files.to_table({need.column: ds.field(names[position]) for need, position in found.items()})
    except pa.ArrowException:
        fault = (
            "must hold only whole Parquet files, with like columns" if path.is_dir() else "is not a whole Parquet file"
        )
        raise InputError(f"{path.name} {fault}. Save it again.") from None
    frame = as_pandas(table, path.name)
    frame.index = pd.RangeIndex(1, len(frame) + 1, name=FILE_ROW)
    return frame
