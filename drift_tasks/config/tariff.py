"""A rating table: where its file is and, once that has been read, what it holds."""

import hashlib
import json
from pathlib import Path
from typing import Any, cast

from pydantic import PositiveFloat, model_validator
from pydantic.json_schema import SkipJsonSchema

from drift_tasks.config.fields import FilePath
from drift_tasks.config.files import FileOptions
from drift_tasks.frozen import Frozen


class FactorTable(Frozen):
    """The relativities of one factor or, in a two-way table, of two factors together."""

    factors: tuple[str, ...]
    # Each row holds one level of each factor, as written in the file, and its relativity.
    rows: list[tuple[tuple[str, ...], PositiveFloat]]

    @property
    def name(self) -> str:
        return " × ".join(self.factors)


class RatingTable(Frozen):
    """A row's rate, or its odds, is the base times one relativity from each table."""

    base: PositiveFloat
    tables: list[FactorTable]

    @property
    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for table in self.tables for factor in table.factors))

    def digest(self) -> str:
        """A hash that ignores layout and row order. It uses 12 digits, which survive being saved by a spreadsheet."""
        rows = sorted((table.factors, levels, f"{value:.12g}") for table in self.tables for levels, value in table.rows)
        return hashlib.sha256(json.dumps([f"{self.base:.12g}", rows]).encode()).hexdigest()


class Tariff(FileOptions):
    file: FilePath
    date_order: SkipJsonSchema[None] = None  # a rating table has no dates
    # These are filled in when the file is read, so that a run's stored configuration holds the table that it used.
    sha256: SkipJsonSchema[str | None] = None
    content: SkipJsonSchema[RatingTable | None] = None
    banded: SkipJsonSchema[list[str]] = []  # the rating factors that are numeric; the rest are categorical

    @property
    def table(self) -> RatingTable:
        return cast(RatingTable, self.content)

    @property
    def label(self) -> str:
        """The name shown in place of a prediction column's. It includes the hash, so it changes with the table."""
        return f"{self.file.name} ({cast(str, self.sha256)[:8]})"

    @model_validator(mode="before")
    @classmethod
    def _a_path_will_do(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | Path) else given
