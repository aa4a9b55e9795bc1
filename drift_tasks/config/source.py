"""Where a model's data come from."""

import re
from datetime import date
from typing import Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import Field, field_validator, model_validator

from drift_tasks.config.fields import FilePath
from drift_tasks.config.services import Database

TOLERANCE = 0.01
DATE_PARAMETERS = ("period_start", "period_end", "as_at")
PARAMETER_NAME = re.compile(r"[A-Za-z_]\w*")


class Source(Database):
    """Either one `query` whose rows hold both predictions and outcomes, or queries of `policies` and `claims`."""

    # Passed to the database driver, and never stored with a run.
    connect_args: dict[str, Any] = Field({}, repr=False, exclude=True)
    query: FilePath | None = None
    policies: FilePath | None = None
    claims: FilePath | None = None
    amounts: FilePath | None = None  # the history of the claims' amounts
    parameters: dict[str, Any] = {}  # values bound into the SQL, so that several models can share one query
    end_date: Literal["exclusive", "inclusive"] | None = None
    timezone: str | None = None  # the zone in which timestamps become dates; by default, the database's
    timeout_seconds: int = Field(3600, ge=1, le=86_400)
    # The share of a window's policy terms, or claims, that may be faulty.
    tolerance: float = Field(TOLERANCE, ge=0, le=1)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        if name is not None and name not in available_timezones():
            raise ValueError("give a time zone by its name, such as Europe/London")
        return name

    @field_validator("parameters")
    @classmethod
    def _bindable(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        for name, value in parameters.items():
            if name in DATE_PARAMETERS or not PARAMETER_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a parameter: write one word, and not one that a run sets")
            items = value if isinstance(value, list) and value else [value]
            if not all(item is None or isinstance(item, str | int | float | date) for item in items):
                raise ValueError(f"give {name} as text, a number, a date, or a list of one or more of those")
        return parameters

    @model_validator(mode="after")
    def _arguments_go_with_a_url(self) -> Self:
        if self.connect_args and self.connection:
            raise ValueError("connect_args goes with a url. Put an Airflow connection's arguments in its Extra")
        return self

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        tables = (self.policies, self.claims, self.end_date)
        if any(tables) if self.query else not all(tables):
            raise ValueError("give either query, or policies, claims and end_date (exclusive or inclusive)")
        if self.query and self.amounts:
            raise ValueError(
                "amounts goes with policies and claims; for a query, give development a pattern of amounts"
            )
        return self
