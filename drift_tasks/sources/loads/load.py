"""What the checks of a data load compare: the claims loaded, by day and segment, and the claims expected."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import DayRanges
from drift_tasks.sources.loads.gaps import last_day_dated, within_months
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers
from drift_tasks.stats.binning import MISSING

SCREEN_ROWS = 8192  # the rows sampled to screen segments, enough to see one that has 1% of the rows
_MOST_CODES = 30  # a numeric feature with no more values than this may be a code for a region or a channel
_LATE_DAYS = 366  # reports are followed for this many days after the window


def spread_over_months(claims: DatedClaims, last_accident: int) -> DatedClaims:
    """Dates that only name a month are scattered over its days."""
    first = claims.first
    accident = within_months(first + claims.accident, claims.policy, first + min(last_accident, claims.last)) - first
    report = within_months(first + claims.report, claims.policy, first + claims.last) - first
    return replace(claims, accident=accident, report=np.maximum(report, accident))


def with_delays(claims: DatedClaims, days: int) -> tuple[DatedClaims, Floats, Floats]:
    """The claims with month-only dates spread out, and the shares reported by delay and by accident day."""
    last = last_day_dated(claims.first + claims.report, claims.first + claims.last) - claims.first
    claims = spread_over_months(replace(claims, last=last), days - 1)
    within = claims.reported_within(min(last + 1, days + _LATE_DAYS))
    return claims, within, share_known(within, np.arange(days), last)


def share_known(within: Floats, accident_days: Integers, last: int) -> Floats:
    """For each accident day, the share of its claims that are reported by `last`."""
    age = last - accident_days
    return np.where(age < 0, 0.0, within[age.clip(0, len(within) - 1)])


@dataclass(frozen=True)
class Load:
    """A window's rows, and the claims that were loaded for them."""

    expected: Floats  # each row's expected claims, up to a constant factor
    feature: Callable[[str], FeatureValues]
    policy: Integers | None
    spans: DayRanges | None  # each row's days, counted from the window's first; None if rows have no dates
    days: int
    claims: DatedClaims
    season: Floats | float = 1.0  # the seasonal factor by day, unless `expected` includes it
    all_reports: Floats | None = None  # the number of reports by day, for accidents of any period

    @cached_property
    def shape(self) -> Floats:
        """The expected claims by accident day."""
        if self.spans is None:
            return np.array([self.expected.sum()])
        shape = self.spans.spread(self.expected, self.days)
        # The running sum leaves rounding errors on days with no rows.
        return np.where(shape > 1e-9 * shape.max(), shape, 0) * self.season

    @property
    def count(self) -> float:
        return float(self.claims.weight.sum())

    def only(self, rows: Flags) -> Self:
        """The load of some rows. The others stay in place, but neither expect nor have claims."""
        return replace(self, expected=self.expected * rows, claims=self.claims.only(rows[self.claims.row]))

    def against_rest(self, rows: Flags) -> tuple[float, float]:
        """The claims of these rows, and the number that they would have at the level of the other rows."""
        seen, others = float(self.claims.weight[rows[self.claims.row]].sum()), self.expected[~rows].sum()
        return seen, (self.count - seen) * self.expected[rows].sum() / others if others else 0.0


Other = Callable[[], Load | None]  # another window of the book, built only if it is needed to explain a gap


@dataclass(frozen=True)
class Segment:
    feature: str
    value: str | float | None  # None where it is missing

    @property
    def label(self) -> str:
        if self.value is None:
            return MISSING
        return self.value if isinstance(self.value, str) else f"{self.value:.10g}"

    def members(self, values: FeatureValues) -> Flags:
        if not isinstance(values, Categories):
            return np.isnan(values) if self.value is None else values == self.value
        if self.value is None:
            return values.codes < 0
        codes = [code for code, category in enumerate(values.names) if category.casefold() == self.label.casefold()]
        return np.isin(values.codes, codes)


def numbered_levels(
    values: FeatureValues, screened: Integers, rows: Integers
) -> tuple[list[str | float | None], Integers, Integers]:
    """A feature's segments, and the segment numbers of `screened` and of `rows`. A continuous feature has none."""
    if isinstance(values, Categories):
        return [None, *values.names], values.codes.take(screened) + 1, values.codes.take(rows) + 1
    seen = values.take(screened)
    codes = np.unique(seen[~np.isnan(seen)])
    if len(codes) > _MOST_CODES:
        return [], screened[:0], rows[:0]
    return [None, *codes.tolist()], _numbered(seen, codes), _numbered(values.take(rows), codes)


def _numbered(values: Floats, codes: Floats) -> Integers:
    return np.where(np.isnan(values), 0, np.searchsorted(codes, values).clip(max=len(codes) - 1) + 1)
