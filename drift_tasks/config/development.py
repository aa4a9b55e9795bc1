"""Where the pattern of claims development comes from."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from drift_tasks.config.fields import FilePath, Text
from drift_tasks.config.files import FileOptions
from drift_tasks.frozen import Frozen

Shares = Annotated[list[Annotated[float, Field(ge=0, lt=math.inf)]], Field(min_length=1)]
Pattern = Annotated[
    Annotated[Shares, Tag("[list]")]
    | Annotated[dict[Text, Shares], Tag("[dict]")]
    | Annotated[FilePath, Tag("[file]")],
    Discriminator(lambda value: "[dict]" if isinstance(value, dict) else "[file]" if _is_path(value) else "[list]"),
]


def _is_path(value: object) -> bool:
    return isinstance(value, str | Path)


class ReportedShares(Frozen):
    reference: float = Field(1.0, gt=0, le=2)
    monitor: float = Field(gt=0, le=2)


class DevelopmentColumns(Frozen):
    """Names the columns of a triangle or pattern file, for when they cannot be recognised from their headings."""

    origin: Text | None = None  # the accident period
    valuation: Text | None = None
    age: Text | None = None
    value: Text | None = None

    @model_validator(mode="after")
    def _one_timing(self) -> Self:
        if self.valuation and self.age:
            raise ValueError("name the valuation or the age, not both")
        return self


class Development(Frozen):
    """Without a pattern, a triangle or reported shares, the pattern is estimated from the claims table."""

    pattern: Pattern | None = None  # cumulative shares of the ultimate outcome
    period_months: Literal[1, 3, 12] | None = None  # the length of the pattern's accident periods
    triangle: FilePath | None = None
    incremental: bool = False  # the triangle is not cumulative
    year_starts: int | None = Field(None, ge=1, le=12)  # the first month of the triangle's years
    columns: DevelopmentColumns = DevelopmentColumns()
    file: FileOptions = FileOptions()
    reported: ReportedShares | None = None  # the share reported in each of the two windows, for undated data
    by: Text | None = None  # a column whose segments of the book have their own patterns
    claim_type: Text | None = None  # a column of the claims whose types have their own patterns
    amounts: Literal["settled"] | None = None  # declares that a claim's amount does not change once it is reported
    history_months: int = Field(120, ge=6, le=360)
    recent_months: int = Field(24, ge=3)  # how many of the latest accident months each development factor uses

    @property
    def is_estimated(self) -> bool:
        return self.pattern is None and self.triangle is None and self.reported is None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        if value == "estimated":
            return {}
        if isinstance(value, list | tuple) or (_is_path(value) and Path(value).suffix):
            return {"pattern": value}
        if isinstance(value, str):
            raise ValueError("write mature, estimated, a list of cumulative shares, or the name of a pattern file")
        return value

    @model_validator(mode="after")
    def _one_basis(self) -> Self:
        if sum(basis is not None for basis in (self.pattern, self.triangle, self.reported)) > 1:
            raise ValueError("give only one of pattern, triangle and reported")
        grouped = self.by or self.claim_type
        if isinstance(self.pattern, dict) and not grouped:
            raise ValueError("named patterns need by or claim_type: the column that holds those names")
        if grouped and (self.reported or isinstance(self.pattern, list)):
            raise ValueError("by and claim_type need a pattern for each name, such as {injury: [0.4, 1], other: [1]}")
        return self
