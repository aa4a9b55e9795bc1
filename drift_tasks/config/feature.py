"""The settings of one monitored feature."""

import unicodedata
from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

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
    bands: list[float] | dict[_Category, list[_Category]] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bands_have_the_types_shape(cls, given: object) -> object:
        """Checks that `bands` suits the type. Pydantic would give two errors, one for a list and one for a dict."""
        if not isinstance(given, dict) or (bands := given.get("bands")) is None:
            return given
        if given.get("type") == "numeric" and not _holds_only(bands, (int, float)):
            raise ValueError("bands of a numeric feature lists the numbers at which they start, such as [25, 30, 60]")
        is_grouping = isinstance(bands, dict) and _holds_only(list(bands), (str, int))
        is_grouping = is_grouping and all(_holds_only(categories, (str, int)) for categories in bands.values())
        if given.get("type") == "categorical" and not is_grouping:
            raise ValueError(
                "bands of a categorical feature gives each group's categories, such as {north: [A, B]}. "
                "Put quotes round a category that YAML would not read as text, such as 'NO' or '1.10'"
            )
        return given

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


def _holds_only(values: object, kinds: tuple[type, ...]) -> bool:
    if not isinstance(values, list | tuple) or not values:
        return False
    return all(isinstance(value, kinds) and not isinstance(value, bool) for value in values)
