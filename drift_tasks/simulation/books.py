"""A population of risks with its model's predictions, from which windows with a known truth are drawn."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.stats import rankdata

from drift_tasks.config.feature import Feature
from drift_tasks.config.spec import ModelSpec
from drift_tasks.families import Family, FamilyName, family_named
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers
from drift_tasks.stats.psi import feature_drift

Tail = Literal["lognormal", "pareto", "wild"]

POPULATION = 20_000
_PLANTED_SHARE = 0.1
_YOUNG_AGE = 30
# For each synthetic book: its mean rate, and the spread of its log rates as a multiple of the frequency book's.
_FREQUENCY, _SEVERITY, _BURNING_COST, _LAPSE = (0.1, 1.0), (3000.0, 0.8), (300.0, 1.2), (0.13, 1.2)


@dataclass(frozen=True)
class Region:
    """The feature that plays the part of region. Drift is planted in bin `planted`, about a tenth of the book."""

    feature: str
    codes: Integers
    planted: int
    label: str


@dataclass(frozen=True)
class Book:
    spec: ModelSpec
    exposure: Floats
    predicted: Floats
    features: dict[str, FeatureValues]
    claims_per_row: float
    dispersion: float = 1.0  # the variance of claim counts over their mean
    claim_sizes: Tail | Floats = "lognormal"  # a named distribution, or real claim sizes scaled to a mean of 1

    @property
    def family(self) -> Family:
        return self.spec.traits

    @property
    def is_frequency(self) -> bool:
        return self.family.per_year and not self.family.has_amounts

    @cached_property
    def expected(self) -> Floats:
        return self.exposure * self.predicted

    @cached_property
    def numbers(self) -> dict[str, Floats]:
        """The numeric features, with the median in place of a missing value."""
        numeric = {name: values for name, values in self.features.items() if not isinstance(values, Categories)}
        return {name: np.nan_to_num(values, nan=float(np.nanmedian(values))) for name, values in numeric.items()}

    @cached_property
    def ranks(self) -> dict[str, Floats]:
        return {name: rankdata(values) for name, values in self.numbers.items()}

    @cached_property
    def z(self) -> Floats:
        """The standardised log prediction."""
        logs = np.log(self.predicted)
        return (logs - logs.mean()) / (logs.std() or 1)

    @cached_property
    def young(self) -> Flags:
        """The under-30s or, in a book with no driver's age, the dearest seventh."""
        ages = [values for name, values in self.features.items() if name.lower() in ("age", "driver_age")]
        return ages[0] < _YOUNG_AGE if ages and isinstance(ages[0], np.ndarray) else self.z > np.quantile(self.z, 6 / 7)

    @cached_property
    def region(self) -> Region:
        candidates = []
        for name, values in self.features.items():
            drift, (codes, _) = feature_drift(values, values, weights=(self.exposure, self.exposure))
            expected = np.bincount(codes, self.expected)
            distance = np.abs(expected / expected.sum() - _PLANTED_SHARE)
            planted = int(distance.argmin())
            preference = distance.min() > _PLANTED_SHARE / 2, name.lower() != "region", drift.type == "numeric"
            candidates.append(((*preference, distance.min()), Region(name, codes, planted, drift.bins.labels[planted])))
        return min(candidates, key=lambda candidate: candidate[0])[1]

    def without_features(self) -> Self:
        """The same book with no rating factors, which is quicker to assess when a check does not need segments."""
        return replace(self, spec=self.spec.model_copy(update={"features": {}}), features={})

    def with_feature(self, name: str, values: FeatureValues) -> Self:
        spec = self.spec.model_copy(update={"features": self.spec.features | {name: _described(values)}})
        return replace(self, spec=spec, features=self.features | {name: values})


def _described(values: FeatureValues) -> Feature:
    return Feature(type="categorical" if isinstance(values, Categories) else "numeric")


def synthetic_book(family: FamilyName = "poisson", claim_sizes: Tail = "lognormal") -> Book:
    """A motor book with correlated rating factors. Its frequency model has a Gini of about 0.2."""
    rng = np.random.default_rng(0)
    region = rng.integers(0, 10, POPULATION)
    age = np.clip(np.rint(18 + rng.gamma(3.2, 8.5, POPULATION)), 18, 90)
    density = np.rint(np.exp(4.6 + 0.3 * region + rng.normal(0, 0.9, POPULATION)))
    bonus = np.clip(np.rint((age - 18) * rng.beta(2, 4, POPULATION)), 0, 15)
    vehicle_age = np.minimum(rng.poisson(rng.gamma(2.5, 2.8, POPULATION)), 25).astype(float)
    diesel = rng.random(POPULATION) < 0.55 - 0.03 * region
    risk = 0.75 * np.exp(-(age - 18) / 9) + 0.035 * region + 0.09 * np.log(density) - 0.045 * bonus
    risk += 0.12 * diesel - 0.018 * vehicle_age
    traits = family_named(family)
    if traits.has_amounts:
        mean, spread = _SEVERITY if traits.per_claim else _BURNING_COST
    else:
        mean, spread = _LAPSE if traits.is_binary else _FREQUENCY
    predicted = np.exp(spread * risk)
    predicted *= mean / predicted.mean()
    exposure = np.where(rng.random(POPULATION) < 0.6, 1, rng.uniform(0.02, 1, POPULATION))
    if not traits.per_year:
        exposure = 1.0 + rng.poisson(0.08 if traits.per_claim else 0, POPULATION)
    features: dict[str, FeatureValues] = {
        "driver_age": age,
        "no_claims_years": bonus,
        "vehicle_age": vehicle_age,
        "density": density,
        "region": Categories(region, [f"R{number:02}" for number in range(1, 11)]),
        "fuel": Categories(diesel.astype(np.int8), ["petrol", "diesel"]),
    }
    frequency = {"claims": 1.0, "trials": mean, "time": _FREQUENCY[0]}[traits.exposed_to]
    spec = ModelSpec(family=family, features={name: _described(values) for name, values in features.items()})
    return Book(spec, exposure, predicted, features, frequency * exposure.mean(), claim_sizes=claim_sizes)
