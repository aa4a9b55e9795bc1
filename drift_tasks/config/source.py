"""Where a model's data come from."""

from typing import Literal, Self

from pydantic import Field, model_validator

from drift_tasks.config.fields import FilePath
from drift_tasks.config.services import Database


class Source(Database):
    """Either one `query` that returns scored rows, or `policies` and `claims`."""

    query: FilePath | None = None
    policies: FilePath | None = None
    claims: FilePath | None = None
    end_date: Literal["exclusive", "inclusive"] | None = None
    timeout_seconds: int = Field(3600, ge=1)
    tolerance: float = Field(0.01, ge=0, le=1)

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        tables = (self.policies, self.claims, self.end_date)
        if any(tables) if self.query else not all(tables):
            raise ValueError("give either query, or policies, claims and end_date (exclusive or inclusive)")
        return self
