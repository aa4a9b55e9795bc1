"""A book's claims development patterns: the curve of one accident month, and each segment's blend of such curves."""

from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

import numpy as np
from scipy.interpolate import PchipInterpolator

from drift_tasks.development.days import day_number, month_of, months_at_close
from drift_tasks.development.facts import PatternPoint, Triangle
from drift_tasks.development.history import ClaimHistory
from drift_tasks.errors import InputError, Private
from drift_tasks.stats.arrays import Categories, Flags, Floats
from drift_tasks.stats.binning import MISSING
from drift_tasks.stats.where import spelling

_POINTS_A_MONTH = 8  # about every fourth day, between which a straight line will do
_CORRECTIONS = 20  # rounds of fitting, after which the monthly curve reproduces the pattern within 0.003
_NEARLY_ALL = 1 - 1e-4  # stands for a share of 1, whose hazard is infinite

ALL = "All claims"
MAX_GROUPS = 50  # segments or claim types; with more, each pattern would rest on too few claims
LEAST_CLAIMS = 50  # for a development factor, a mix of claim types or a test of reporting speed; 1 / √50 is 14%
LEAST_TO_GROSS_UP = 0.01  # the floor on a developed share, so that no claim is grossed up over 100 times

Mix = dict[str, float]  # the weight of each curve in a segment's ultimate outcome

UNKNOWN = -2  # the segment code of a claim whose policy was not read

_LEAST_FOR_A_MIX = 0.2  # a month counts towards the mix of claim types only once every type is this developed


@dataclass(frozen=True)
class Curve:
    """The share of one accident month's outcome by its age, in months from its start.

    Each row of `errors` and `method_errors` is an independent error of one standard deviation, so a weighted sum of
    shares has the standard error `norm(errors @ weights)`. `errors` come from sampling. `method_errors` come from the
    tail, the interpolation and changes of speed, so the curves of one book share them, row by row.
    """

    ages: Floats
    shares: Floats
    errors: Floats
    method_errors: Floats

    def at(self, ages: Floats) -> Floats:
        return self._interpolate(self.shares, ages)

    def uncertainty(self, ages: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The sampling errors and the method errors of the weighted sum of the shares at `ages`."""
        errors, method_errors = (
            [self._interpolate(row, ages) @ weights for row in m] for m in (self.errors, self.method_errors)
        )
        return np.array(errors), np.array(method_errors)

    def _interpolate(self, values: Floats, ages: Floats) -> Floats:
        return np.interp(ages, np.append(0, self.ages), np.append(0, values))


def monthly_curve(ages: Floats, shares: Floats, period_months: int, errors: Floats | None = None) -> Curve:
    """The curve c of one accident month, from a pattern p of accident periods of n = `period_months` months.

    It solves p(age) = (c(age) + c(age − 1) + ... + c(age − n + 1)) / n at the pattern's ages. Between them it is
    a monotone cubic (SciPy's PCHIP), drawn once through the shares and once through their hazards, −ln(1 − share).
    Half the difference is carried as a method error, since a coarse pattern says little about the first months.

    >>> curve = monthly_curve(np.array([3.0, 6, 9]), np.array([0.5, 0.9, 1]), 3)
    >>> round(float(curve.at(np.array([1.0, 2, 3])).mean()), 3)
    0.5
    """
    grid = np.arange(1, _POINTS_A_MONTH * (ages[-1] + 1) + 1) / _POINTS_A_MONTH
    direct = _spread_over_months(ages, shares, period_months, grid, on_hazard=False)
    best = _spread_over_months(ages, shares, period_months, grid, on_hazard=bool(shares.max() <= 1))
    # The pattern's relative error at each age is assigned to the middle accident month of the period.
    middle = ages - (np.minimum(ages, period_months) - 1) / 2
    relative = np.zeros((0, len(ages))) if errors is None else errors / np.where(shares > 0, shares, 1)
    sampling = np.array([best * np.interp(grid, middle, row) for row in relative])
    return Curve(grid, best, sampling, np.array([(best - direct) / 2]))


def _spread_over_months(ages: Floats, shares: Floats, period_months: int, grid: Floats, on_hazard: bool) -> Floats:
    """The monthly curve on `grid`, interpolated over the claims' mean age and corrected to reproduce `shares`.

    With `on_hazard` it interpolates −ln(1 − share), which is nearly linear in that age but needs shares of at most 1.
    """
    begun = np.minimum(ages / period_months, 1)
    knots = np.append(0, ages - begun * period_months / 2)
    month_ages = (ages[:, None] - np.arange(period_months)).clip(0)
    rising = bool(np.all(np.diff(shares) >= 0))

    def curve(values: Floats, month_age: Floats) -> Floats:
        elapsed = np.minimum(month_age, 1)
        at, values = np.minimum(month_age - elapsed / 2, knots[-1]), np.append(0, values)
        if on_hazard:
            return -elapsed * np.expm1(PchipInterpolator(knots, np.log1p(-values.clip(0, _NEARLY_ALL)))(at))
        return elapsed * PchipInterpolator(knots, values)(at)

    values = shares.copy()
    for _ in range(_CORRECTIONS):
        values[:-1] += ((shares - curve(values, month_ages).mean(axis=1)) / begun)[:-1]
        if rising:
            values = np.minimum(np.maximum.accumulate(values), shares[-1])
    return np.where(grid - 0.5 >= knots[-1], shares[-1], curve(values, grid).clip(0))


@dataclass(frozen=True)
class Patterns:
    basis: Literal["estimated", "pattern", "triangle"]
    valued: date  # the last day whose reports and amounts are known
    curves: dict[str, Curve]  # by segment or claim type
    shown: dict[str, list[PatternPoint]]
    mixes: dict[str, Mix] = field(default_factory=dict)  # by segment; without one, a segment has the curve of its name
    counts: "Patterns | None" = None  # of non-nil claim counts; a severity's share is the amounts' share over this one
    uncapped: "Patterns | None" = None  # of the uncapped amounts, where `curves` are of capped ones
    follows_amounts: bool = False  # estimated from the history of the amounts, and not from report dates alone
    enough_history_on: date | None = None  # set if the history is too short to see the tail
    speed_change: Literal["faster", "slower"] | None = None
    triangles: dict[str, Triangle] = field(default_factory=dict)  # the user's triangles, by curve name
    cautions: list[str] = field(default_factory=list)  # whole sentences for the report

    def mix(self, segment: str) -> Mix:
        # Patterns may come from another table or file, which writes the segment in its own way.
        respelt = [name for name in self.mixes or self.curves if spelling(name) == spelling(segment)]
        for name in (segment, *respelt, ALL):
            if name in self.mixes:
                return self.mixes[name]
            if name in self.curves and not self.mixes:
                return {name: 1.0}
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
        errors, method_errors = zip(
            *(self.curves[name].uncertainty(ages, row) for name, row in weights.items()), strict=True
        )
        variance = np.sum(np.concatenate(errors) ** 2) + np.sum(np.sum(method_errors, axis=0) ** 2)
        return float(np.sqrt(variance) / reported) if reported else 0.0


def points(ages: Floats, shares: Floats, errors: Floats | None) -> list[PatternPoint]:
    ses = [None] * len(ages) if errors is None else np.linalg.norm(errors, axis=0).round(9).tolist()
    return [
        PatternPoint(age_months=round(age, 3), share=round(share, 9), se=se)
        for age, share, se in zip(ages.tolist(), shares.tolist(), ses, strict=True)
    ]


def groups(column: Categories, setting: str) -> dict[str, Flags]:
    codes = np.unique(column.codes[column.codes != UNKNOWN])
    if len(codes) > MAX_GROUPS:
        raise InputError(f"{setting} has more than {MAX_GROUPS} values. Name a column that groups them.")
    return {column.names[code] if code >= 0 else MISSING: column.codes == code for code in codes}


def with_mixes(patterns: Patterns, history: ClaimHistory, weights: Floats | None) -> Patterns:
    """Gives each segment its own blend of the claim types' curves.

    A type's weight is its share of the segment's ultimate outcome: Σ a claim's weight / its curve at its age.
    """
    if history.claim_type is None:
        return patterns
    types = groups(history.claim_type, "development.claim_type")
    ages = months_at_close(day_number(patterns.valued)) - month_of(history.accident)
    developed, is_old_enough = np.ones(len(ages)), np.ones(len(ages), bool)
    curves = {name: next(iter(patterns.mix(name))) for name in types}
    for name, members in types.items():
        shares = patterns.curves[curves[name]].at(ages)
        developed[members] = shares[members]
        is_old_enough &= shares >= _LEAST_FOR_A_MIX
    ultimate = (1.0 if weights is None else weights) / developed.clip(LEAST_TO_GROSS_UP)
    if is_old_enough.any():
        ultimate = np.where(is_old_enough, ultimate, 0.0)
    if not ultimate.any():
        return replace(patterns, mixes={ALL: {next(iter(patterns.curves)): 1.0}})

    def mix(claims: Flags) -> Mix:
        blend = dict.fromkeys(curves.values(), 0.0)
        for name, members in types.items():
            blend[curves[name]] += ultimate[members & claims].sum() / ultimate[claims].sum()
        return blend

    mixes = {ALL: mix(np.ones(len(ages), bool))}
    for name, claims in (groups(history.segment, "development.by") if history.segment else {}).items():
        if np.count_nonzero(ultimate[claims]) >= LEAST_CLAIMS:
            mixes[name] = mix(claims)
    return replace(patterns, mixes=mixes)
