"""How settings and results name categories and parts of the book. It imports no NumPy, since settings use it."""

import unicodedata
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_serializer, model_validator

from drift_tasks.frozen import Frozen

TRUTH_DIGITS = {"true": "1", "false": "0"}  # some databases have no booleans but 1 and 0


class Range(Frozen):
    """The numbers from one end, which is included, to below the other. An end that is left out is open."""

    model_config = ConfigDict(serialize_by_alias=True)

    start: float | None = Field(None, alias="from")
    below: float | None = None

    @model_validator(mode="after")
    def _holds_some_numbers(self) -> Self:
        if self.start is None and self.below is None:
            raise ValueError("give from, below or both, such as {from: 18, below: 25}")
        if self.start is not None and self.below is not None and self.start >= self.below:
            raise ValueError("from must be less than below")
        return self

    @model_serializer
    def _without_open_ends(self) -> dict[str, float]:
        return {key: end for key, end in (("from", self.start), ("below", self.below)) if end is not None}


def _as_categories(given: Any) -> list[Any]:
    def name(value: Any) -> Any:
        if isinstance(value, float):
            raise ValueError("put a category such as '1.10' in quotes, and write a range as {from: 1.1, below: 2}")
        return unicodedata.normalize("NFKC", str(value)).strip() if isinstance(value, str | int) else value

    return [name(value) for value in (given if isinstance(given, list | tuple) else [given])]


# None stands for the rows in which the feature is missing.
Levels = Annotated[list[str | None], BeforeValidator(_as_categories), Field(min_length=1)]
Condition = Annotated[
    Annotated[Levels, Tag("[list]")] | Annotated[Range, Tag("[range]")],
    Discriminator(lambda given: "[range]" if isinstance(given, dict | Range) else "[list]"),
]
# A row must meet the condition on every feature, so an empty one is the whole book.
Where = dict[str, Condition]


def describe(where: Where) -> str:
    """
    >>> describe({"region": ["A", "B"], "age": Range(start=18, below=25)})
    'region A or B and age from 18 to under 25'
    """

    def words(condition: Condition) -> str:
        if not isinstance(condition, Range):
            return " or ".join(", ".join(level or "missing" for level in condition).rsplit(", ", 1))
        if condition.below is None:
            return f"{condition.start:.10g} or more"
        under = f"under {condition.below:.10g}"
        return under if condition.start is None else f"from {condition.start:.10g} to {under}"

    return " and ".join(f"{name} {words(condition)}" for name, condition in where.items()) or "the whole book"


def spelling(category: str) -> str:
    """Normalises a category for matching: letter case is ignored, and true and false become 1 and 0.

    >>> spelling("North") == spelling("NORTH"), spelling("true") == spelling("1")
    (True, True)
    """
    folded = category.casefold()
    return TRUTH_DIGITS.get(folded, folded)
