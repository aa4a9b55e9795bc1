"""A book's claims development patterns: a curve for each segment or claim type, and each segment's blend of them."""

from dataclasses import dataclass, field, replace

import numpy as np

from drift_tasks.development.claims import DatedClaims, Measure
from drift_tasks.development.curves import Curve
from drift_tasks.development.days import month_of, months_at_close
from drift_tasks.development.facts import Maturity
from drift_tasks.errors import InputError, Private
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers
from drift_tasks.stats.binning import MISSING
from drift_tasks.stats.where import spelling

ALL = "All claims"
MAX_GROUPS = 50  # segments or claim types; with more, each pattern would rest on too few claims
LEAST_CLAIMS = 50  # for a development factor, a mix of claim types or a test of reporting speed; 1 / √50 is 14%
LEAST_TO_GROSS_UP = 0.01  # the floor on a developed share, so that no claim is grossed up over 100 times

Mix = dict[str, float]  # the weight of each curve in a segment's ultimate outcome

UNKNOWN = -2  # the segment code of a claim whose policy was not read

_LEAST_FOR_A_MIX = 0.2  # a month counts towards the mix of claim types only once every type is this developed


@dataclass(frozen=True)
class Patterns:
    valued: int  # the last day whose reports and amounts are known
    curves: dict[str, Curve]  # of one accident month, by segment or claim type
    facts: Maturity  # what a result says of the patterns, whatever the window
    mixes: dict[str, Mix] = field(default_factory=dict)  # by segment; without one, a segment has the curve of its name
    counts: "Patterns | None" = None  # of non-nil claim counts; a severity's share is the amounts' share over this one
    uncapped: "Patterns | None" = None  # of the uncapped amounts, where `curves` are of capped ones
    cautions: list[str] = field(default_factory=list)  # whole sentences for the report

    def ages(self, months: Integers) -> Floats:
        """The age of each accident month when the claims were valued."""
        return months_at_close(self.valued) - months

    def mix(self, segment: str) -> Mix:
        mixes = self.mixes or {name: {name: 1.0} for name in self.curves}
        # Patterns may come from another table or file, which writes the segment in its own way.
        respelt = [name for name in mixes if spelling(name) == spelling(segment)]
        for name in (segment, *respelt, ALL):
            if name in mixes:
                return mixes[name]
        raise InputError(
            "A segment of the data",
            Private(f", {segment!r},"),
            f" has no development pattern. These do: {', '.join(self.curves)}.",
        )

    def shares(self, segment: str, ages: Floats) -> Floats:
        return np.sum([weight * self.curves[name].at(ages) for name, weight in self.mix(segment).items()], axis=0)

    def relative_se(self, segments: list[str], ages: Floats, expected: Floats) -> float:
        """The relative standard error of a window's developed share. `expected` is its ultimate by segment and month.

        √(Σ errors² + Σ (a method error, summed over the curves)²) / the outcome known: see `Curve`.
        """
        weights = {name: np.zeros(len(ages)) for name in self.curves}
        for segment, row in zip(segments, expected, strict=True):
            for name, weight in self.mix(segment).items():
                weights[name] += weight * row
        reported = sum(self.curves[name].at(ages) @ row for name, row in weights.items())
        sampling, method = 0.0, []
        for name, row in weights.items():
            errors, method_errors = self.curves[name].errors_at(ages)
            sampling += np.sum((errors @ row) ** 2)
            method.append(method_errors @ row)
        return float(np.sqrt(sampling + np.sum(np.sum(method, axis=0) ** 2)) / reported) if reported else 0.0


def groups(column: Categories, setting: str) -> dict[str, Flags]:
    codes = np.unique(column.codes[column.codes != UNKNOWN])
    if len(codes) > MAX_GROUPS:
        raise InputError(f"{setting} has more than {MAX_GROUPS} values. Name a column that groups them.")
    return {column.names[code] if code >= 0 else MISSING: column.codes == code for code in codes}


def with_mixes(patterns: Patterns, claims: DatedClaims, measure: Measure) -> Patterns:
    """Gives each segment its own blend of the claim types' curves.

    A type's weight is its share of the segment's ultimate outcome: Σ a claim's measure / its curve at its age.
    """
    if claims.claim_type is None:
        return patterns
    types = groups(claims.claim_type, "development.claim_type")
    ages = patterns.ages(month_of(claims.accident))
    developed, is_old_enough = np.ones(len(ages)), np.ones(len(ages), bool)
    curves = {name: next(iter(patterns.mix(name))) for name in types}
    for name, members in types.items():
        shares = patterns.curves[curves[name]].at(ages)
        developed[members] = shares[members]
        is_old_enough &= shares >= _LEAST_FOR_A_MIX
    ultimate = claims.latest(measure) / developed.clip(LEAST_TO_GROSS_UP)
    if is_old_enough.any():
        ultimate = np.where(is_old_enough, ultimate, 0.0)
    if not ultimate.any():
        return replace(patterns, mixes={ALL: {next(iter(patterns.curves)): 1.0}})

    def mix(segment: Flags) -> Mix:
        blend = dict.fromkeys(curves.values(), 0.0)
        for name, members in types.items():
            blend[curves[name]] += ultimate[members & segment].sum() / ultimate[segment].sum()
        return blend

    mixes = {ALL: mix(np.ones(len(ages), bool))}
    for name, segment in (groups(claims.segment, "development.by") if claims.segment else {}).items():
        if np.count_nonzero(ultimate[segment]) >= LEAST_CLAIMS:
            mixes[name] = mix(segment)
    return replace(patterns, mixes=mixes)
