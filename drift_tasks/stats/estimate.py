"""A figure and its standard error. It stands alone so that the record can be read without importing NumPy."""

from dataclasses import dataclass
from math import hypot


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of two independent estimates, whose variances add."""
        return Estimate(self.value - other.value, hypot(self.se, other.se))
