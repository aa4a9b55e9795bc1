"""The settings of one monitored feature."""

import unicodedata
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from drift_tasks.config.fields import Text
from drift_tasks.frozen import Frozen
from drift_tasks.stats.where import spelling

MAX_BANDS = 100  # more than any tariff has, and few enough for a row's band to fit in a byte

FeatureType = Literal["numeric", "categorical"]
# A category is normalised as those in the data are, so that the two match.
_Category = Annotated[Text, AfterValidator(lambda text: unicodedata.normalize("NFKC", text).strip())]


class Feature(Frozen):
    type: FeatureType
    title: Text | None = None  # shown on pages and in mail; the workbook's figures and the JSON keep the column's name
    important: bool = False
    priced: bool = True  # False for a feature that is monitored but may not be used as a rating factor
    # For a numeric feature, the value at which each band starts. For a categorical one, each group's categories.
    bands: list[StrictFloat] | dict[_Category, Annotated[list[_Category], Field(min_length=1)]] | None = None

    @field_validator("bands", mode="wrap")
    @classmethod
    def _bands_suit_the_type(cls, given: object, parse: Any, info: ValidationInfo) -> object:
        """Gives one error for the feature's type, where Pydantic would give one for a list and one for a dict."""
        is_numeric = info.data.get("type") != "categorical"
        with suppress(ValidationError):
            if (bands := parse(given)) is None or (bands and isinstance(bands, list if is_numeric else dict)):
                return bands
        if is_numeric:
            raise ValueError("for a numeric feature, list the numbers at which they start, such as [25, 30, 60]")
        raise ValueError(
            "for a categorical feature, give each group's categories, such as {north: [A, B]}. "
            "Put quotes round a category that YAML would not read as text, such as 'NO' or '1.10'"
        )

    @model_validator(mode="after")
    def _bands_do_not_overlap(self) -> Self:
        if len(self.bands or ()) > MAX_BANDS:
            raise ValueError(f"there can be at most {MAX_BANDS} bands")
        if isinstance(self.bands, list) and any(low >= high for low, high in pairwise(self.bands)):
            raise ValueError("bands must rise: each starts above the one before")
        if isinstance(self.bands, dict):
            group_of: dict[str, str] = {}
            for group, categories in self.bands.items():
                for category in categories:
                    if (other := group_of.setdefault(spelling(category), group)) != group:
                        raise ValueError(f"{category!r} is in two bands, {other!r} and {group!r}")
        return self
