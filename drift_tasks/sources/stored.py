"""Stores the reference and monitor windows in a folder: a Parquet file for each column, and last a manifest."""

import zlib
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError
from upath import UPath

from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.sources import values
from drift_tasks.sources.window import Outcomes, Window, WindowInfo, Windows
from drift_tasks.stats.arrays import Categories, FeatureValues, Integers
from drift_tasks.storage import make_private, storage_errors, write_whole

MANIFEST = "windows.json"
_DICTIONARY_BYTES = 2**15
_STORED_AS = {"policy": "unit", "above_cap": "excess"}  # any other field of Outcomes is stored under its own name
_FIELD_OF = {stored: field for field, stored in _STORED_AS.items()}


class StoredColumn(Frozen):
    file: str
    crc32: int  # so that files of two attempts, whose rows may differ in order, are never read together


class StoredWindow(Frozen):
    info: WindowInfo
    outcomes: dict[str, StoredColumn]
    features: dict[str, StoredColumn]


class Manifest(Frozen):
    format_version: Literal[1] = 1
    windows: dict[str, StoredWindow]


def clear(folder: UPath) -> None:
    """Makes the folder private, and removes what an earlier attempt left, the manifest first."""
    make_private(folder)
    folder.fs.invalidate_cache()
    patterns = (MANIFEST, "reference-*.parquet", "monitor-*.parquet", "*.partial")
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        path.unlink(missing_ok=True)


def store_window(folder: UPath, role: str, window: Window, features: Iterable[str]) -> StoredWindow:
    def store(file: str, name: str, column: FeatureValues | Integers) -> StoredColumn:
        content = _encode(name, column)
        write_whole(folder / file, content, mode=0o600)
        return StoredColumn(file=file, crc32=zlib.crc32(content))

    fields = vars(window.outcomes())
    outcomes = {_STORED_AS.get(name, name): column for name, column in fields.items() if column is not None}
    return StoredWindow(
        info=window.info,
        outcomes={name: store(f"{role}-{name}.parquet", name, column) for name, column in outcomes.items()},
        features={
            name: store(f"{role}-feature-{number:03}.parquet", name, window.feature(name))
            for number, name in enumerate(features, 1)
        },
    )


def finish(folder: UPath, windows: dict[str, StoredWindow]) -> None:
    write_whole(folder / MANIFEST, Manifest(windows=windows).model_dump_json(indent=1).encode(), mode=0o600)


def open_windows(folder: UPath) -> Windows:
    try:
        manifest = Manifest.model_validate_json(_read(folder / MANIFEST))
    except ValidationError:
        raise InputError(f"{folder / MANIFEST} is damaged, or was written by a later release.") from None
    return Windows(open_window(folder, manifest.windows["reference"]), open_window(folder, manifest.windows["monitor"]))


def open_window(folder: UPath, stored: StoredWindow) -> Window:
    def load(column: StoredColumn) -> Any:
        content = _read(folder / column.file)
        if zlib.crc32(content) != column.crc32:
            raise InputError(f"{folder / column.file} has changed since it was extracted. Extract the data again.")
        decoded = _decode(content)
        pa.default_memory_pool().release_unused()  # Arrow would keep what it used, and NumPy cannot reuse that
        return decoded

    return Window(
        stored.info,
        exposure=lambda: load(stored.outcomes["exposure"]),
        outcomes=lambda: Outcomes(**{_FIELD_OF.get(name, name): load(each) for name, each in stored.outcomes.items()}),
        feature=lambda name: load(stored.features[name]),
    )


def _encode(name: str, column: FeatureValues | Integers) -> memoryview:
    if isinstance(column, Categories):
        codes = pa.array(column.codes, mask=column.codes < 0)
        column = pa.DictionaryArray.from_arrays(codes, pa.array(column.names, pa.string()))
    content = pa.BufferOutputStream()
    # Parquet gives up dictionary encoding at this size. With the default size, trying it on numbers dominates the time.
    limit = {} if isinstance(column, pa.DictionaryArray) else {"dictionary_pagesize_limit": _DICTIONARY_BYTES}
    pq.write_table(pa.table({name: column}), content, compression="lz4", write_statistics=False, **limit)
    return memoryview(content.getvalue())


def _decode(content: bytes) -> FeatureValues | Integers:
    column = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).column(0)
    if pa.types.is_dictionary(column.type):
        return values.categories(column)
    return np.concatenate([chunk.to_numpy() for chunk in column.chunks])


def _read(path: UPath) -> bytes:
    with storage_errors(path):
        try:
            return path.read_bytes()
        except FileNotFoundError:
            raise InputError(f"{path} is missing: the extract has expired, or was never finished.") from None
