"""A price's error, by peril and split into frequency and severity, from the totals of its models."""

from collections.abc import Mapping
from dataclasses import dataclass

from drift_tasks.config.prices import Peril, Price
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period


class Experience(Frozen):
    """One model's totals for one period."""

    actual: float
    ae: float
    raw_ae: float  # against the expected outcome in full, before any allowance for development

    @property
    def expected_in_full(self) -> float:
        return self.actual / self.raw_ae


@dataclass(frozen=True)
class PerilError:
    """In money, fully developed. A burning-cost model cannot tell frequency from severity."""

    expected: float
    from_frequency: float = 0.0
    from_severity: float = 0.0
    unsplit: float = 0.0

    @property
    def error(self) -> float:
        return self.from_frequency + self.from_severity + self.unsplit

    @property
    def ae(self) -> float:
        return 1 + self.error / self.expected


@dataclass(frozen=True)
class PriceError:
    period: Period
    perils: dict[str, PerilError]

    @property
    def whole(self) -> PerilError:
        perils = self.perils.values()
        return PerilError(
            expected=sum(peril.expected for peril in perils),
            from_frequency=sum(peril.from_frequency for peril in perils),
            from_severity=sum(peril.from_severity for peril in perils),
            unsplit=sum(peril.unsplit for peril in perils),
        )


def price_error(price: Price, experience: Mapping[str, Mapping[Period, Experience]]) -> PriceError | None:
    """In the latest period in which every peril's models reached a verdict. `experience` is by model."""
    shared = set.intersection(*(set(experience[model]) for model, role in price.roles if role != "total"))
    if not shared:
        return None
    period = max(shared)
    totals = {model: periods[period] for model, periods in experience.items() if period in periods}
    return PriceError(period, {name: peril_error(peril, totals) for name, peril in price.perils.items()})


def peril_error(peril: Peril, totals: Mapping[str, Experience]) -> PerilError:
    """With f and s the A/Es of frequency and severity, the error E (f s − 1) is E (f − 1) + E f (s − 1).

    So frequency is valued at the expected cost of a claim, and severity on the claims that happened.
    """
    models = {role: totals[model] for role, model in peril.models.items()}
    if cost := models.get("burning_cost"):
        return PerilError(cost.expected_in_full, unsplit=cost.expected_in_full * (cost.ae - 1))
    frequency, severity = models["frequency"], models["severity"]
    # A severity model expects a cost for the claims reported so far. This scales it to all the claims expected.
    expected = severity.expected_in_full / frequency.raw_ae
    return PerilError(expected, expected * (frequency.ae - 1), expected * frequency.ae * (severity.ae - 1))
