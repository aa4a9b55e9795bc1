"""Holds a query's rows on local disk while they are checked."""

import logging
from collections.abc import Mapping
from threading import Lock
from typing import IO, Any

import numpy as np
import pyarrow as pa

from drift_tasks.sources.table import Need, Table, check_size, convert
from drift_tasks.sources.values import CategoryCoder

log = logging.getLogger(__name__)

_STORED_AS = {"numeric": np.float64, "key": np.int64, "day": np.int32, "categorical": np.int32}
_ROWS_BETWEEN_LOGS = 1_000_000


class Spool(Table):
    """Converts each batch as it arrives, so that a bad value stops the query at once."""

    def __init__(self, file: IO[bytes], found: dict[Need, int], name: str, timezone: str | None) -> None:
        self.name, self.rows, self.found = name, 0, found
        self._file, self._timezone = file, timezone
        self._position = Lock()  # guards the file's position, since several threads read columns
        self._pieces: dict[Need, list[tuple[int, int]]] = {need: [] for need in found}
        self._coders = {need: CategoryCoder() for need in found if need.kind == "categorical"}

    def append(self, batch: Mapping[int, pa.Array]) -> None:
        """`batch` holds the needed columns by their position in the query."""
        before = self.rows
        self.rows += len(next(iter(batch.values())))
        check_size(self.rows, self.name)
        for need, position in self.found.items():
            with self.naming(need):
                if need in self._coders:
                    piece = np.take(*self._coders[need].encode(batch[position]))
                else:
                    piece = convert(batch[position], need.kind, self._timezone)
            self._pieces[need].append((self._file.tell(), len(piece)))
            self._file.write(piece.data)
        if self.rows // _ROWS_BETWEEN_LOGS > before // _ROWS_BETWEEN_LOGS:
            log.info("Read %s rows of %s", f"{self.rows:,}", self.name)

    def _read(self, need: Need) -> Any:
        column = np.empty(self.rows, _STORED_AS[need.kind])
        filled = 0
        for offset, rows in self._pieces[need]:
            with self._position:
                self._file.seek(offset)
                self._file.readinto(column[filled : filled + rows].data)  # type: ignore[attr-defined]
            filled += rows
        return self._coders[need].categories(column) if need in self._coders else column
