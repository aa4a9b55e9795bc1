"""Options for reading a CSV or Excel file, for what cannot be detected from its contents."""

from typing import Literal

from pydantic import Field

from drift_tasks.config.fields import Text
from drift_tasks.frozen import Frozen


class FileOptions(Frozen):
    decimal: Literal[".", ","] | None = None
    delimiter: str | None = Field(None, min_length=1, max_length=1)
    encoding: Text = "utf-8"
    sheet: Text | None = None
    date_order: Literal["dmy", "mdy"] | None = None
