"""The traits of each distribution family. Other code tests a trait, and never compares a family's name.

The formulas that follow from `power` and `is_binary` are in stats/distribution.py, since this file is read while
Airflow parses the DAG, without NumPy.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import AfterValidator

from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen

DEFAULT_TWEEDIE_POWER = 1.5


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    power: float  # the variance of an outcome is in proportion to its mean to this power
    exposed_to: Literal["time", "claims", "trials"]  # what a row's exposure counts
    outcomes: str  # the plural noun for what is counted or paid, unless the model sets its own `outcome`
    rate: str | None  # the name of what the model predicts; None means "rate of" followed by `outcomes`
    exposure: str  # the heading of a column of exposure
    counted: str | None = None  # the noun for what the `min_claims` threshold counts, if that is not `outcomes`

    @property
    def is_binary(self) -> bool:
        """Each trial has the outcome or not, so a prediction is a probability and its link is the logit."""
        return self.exposed_to == "trials"

    @property
    def has_amounts(self) -> bool:
        return self.power > 1

    @property
    def per_claim(self) -> bool:
        """A severity: its rows are claims, and its outcomes are above zero."""
        return self.exposed_to == "claims"

    @property
    def per_year(self) -> bool:
        """Exposure is time on cover. The allowances for late reports and seasons then scale the exposure."""
        return self.exposed_to == "time"

    @property
    def is_compound(self) -> bool:
        """A burning cost: the sum of a random number of amounts. Its power is a setting."""
        return self.per_year and self.has_amounts


FAMILIES = {
    family.name: family
    for family in (
        Family("poisson", "Poisson", 1, "time", "claims", None, "Exposure"),
        Family("gamma", "gamma", 2, "claims", "claims", "average claim cost", "Claims"),
        Family("tweedie", "Tweedie", DEFAULT_TWEEDIE_POWER, "time", "claims", "burning cost", "Exposure", "losses"),
        Family("bernoulli", "Bernoulli", 1, "trials", "events", None, "Cases"),
    )
}
FAMILY_CHOICES = " or ".join(", ".join(FAMILIES).rsplit(", ", 1))


def family_named(name: str, tweedie_power: float | None = None) -> Family:
    if name not in FAMILIES:
        raise InputError(f"The family {name!r} is unknown. Use {FAMILY_CHOICES}.")
    family = FAMILIES[name]
    return replace(family, power=tweedie_power) if tweedie_power and family.is_compound else family


FamilyName = Annotated[str, AfterValidator(lambda name: family_named(name).name)]


class WithFamily(Frozen):
    """Settings or a result that name a model's family."""

    family: FamilyName
    tweedie_power: float | None

    @property
    def traits(self) -> Family:
        return family_named(self.family, self.tweedie_power)
