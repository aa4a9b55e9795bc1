"""Which models make up a price."""

from collections import Counter
from typing import Self

from pydantic import Field, model_validator

from drift_tasks.config.fields import Text
from drift_tasks.families import Family
from drift_tasks.frozen import Frozen


class Peril(Frozen):
    frequency: Text | None = None
    severity: Text | None = None
    burning_cost: Text | None = None

    @property
    def models(self) -> dict[str, str]:
        """The name of the model in each role that the peril fills."""
        return self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _is_a_whole_cost(self) -> Self:
        if set(self.models) not in ({"frequency", "severity"}, {"burning_cost"}):
            raise ValueError("a peril needs a frequency and a severity model, or else a burning_cost model")
        return self


class Price(Frozen):
    title: Text | None = None
    perils: dict[Text, Peril] = Field(min_length=1)
    total: Text | None = None  # the risk premium that is built from the perils' models, if it is monitored too

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each model with its role. Several perils may share a frequency model."""
        parts = [(model, role) for peril in self.perils.values() for role, model in peril.models.items()]
        return [*parts, (self.total, "total")] if self.total else parts

    @model_validator(mode="after")
    def _counts_each_cost_once(self) -> Self:
        uses = Counter(model for model, role in self.roles if role != "frequency")
        uses.update({model for model, role in self.roles if role == "frequency"})
        if repeated := [model for model, times in uses.items() if times > 1]:
            raise ValueError(f"{repeated[0]} is named twice, so its claims would be counted twice")
        return self


def suits(role: str, family: Family) -> bool:
    if role == "frequency":
        return not family.has_amounts
    return family.per_claim if role == "severity" else family.is_compound
