"""What the checks of a data load compare: the claims loaded, by day and segment, and the claims expected."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.days import DayRanges
from drift_tasks.sources.loads.daily import DailyTable
from drift_tasks.sources.loads.gaps import MONTH, is_dated_by_quarter
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags, Floats, Integers, screening_sample, take
from drift_tasks.stats.matching import rows_where

_SCREEN_ROWS = 8192  # the rows sampled to screen segments, enough to see one that has 1% of the rows
_MOST_CODES = 30  # a numeric feature with no more values than this may be a code for a region or a channel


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

    @cached_property
    def table(self) -> DailyTable | None:
        """None if the rows have no dates, or if a claims table names only the quarter of each accident."""
        claims = self.claims
        is_coarse = claims.has_reports and self.days > MONTH and is_dated_by_quarter(claims.first + claims.accident)
        return None if self.spans is None or is_coarse else DailyTable.of(claims, self.shape)

    @property
    def count(self) -> float:
        return float(self.claims.weight.sum())

    def rows_of(self, name: str, level: str | None) -> Flags:
        return rows_where({name: [level]}, self.feature, len(self.expected))

    def only(self, rows: Flags) -> Self:
        """The load of some rows. The others stay in place, but neither expect nor have claims."""
        return replace(self, expected=self.expected * rows, claims=self.claims.only(rows[self.claims.row]))

    def against_rest(self, rows: Flags) -> tuple[float, float]:
        """The claims of these rows, and the number that they would have at the level of the other rows."""
        seen, others = float(self.claims.weight[rows[self.claims.row]].sum()), self.expected[~rows].sum()
        return seen, (self.count - seen) * self.expected[rows].sum() / others if others else 0.0


Other = Callable[[], Load | None]  # another window of the book, built only if it is needed to explain a gap


def segments(values: FeatureValues, weight: Floats, marked: Integers) -> Iterator[tuple[str | None, float, Flags]]:
    """A quick screen of a feature's levels: each with its rough share of `weight`, and which `marked` rows it has.

    A level with too little of both to matter is skipped. None stands for missing. A continuous feature has no levels.
    """
    screened = screening_sample(len(weight), _SCREEN_ROWS)
    chosen = take(values, np.append(screened, marked))
    if not isinstance(chosen, Categories):
        sample = chosen[: len(screened)]
        if len(numbers := np.unique(sample[~np.isnan(sample)])) > _MOST_CODES:
            return
        codes = np.where(np.isin(chosen, numbers), np.searchsorted(numbers, chosen), -1)
        chosen = Categories(codes, [np.format_float_positional(number, trim="-") for number in numbers])
    levels = [None, *chosen.names]
    of_screened, of_marked = np.split(chosen.codes + 1, [len(screened)])
    share = np.bincount(of_screened, weight[screened], len(levels)) / (weight[screened].sum() or 1)
    of_all_marked = np.bincount(of_marked, minlength=len(levels)) / max(len(marked), 1)
    for code in np.flatnonzero(np.maximum(share, of_all_marked) > MATERIAL_SHARE / 2):
        yield levels[code], share[code], of_marked == code
