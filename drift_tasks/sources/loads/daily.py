"""The table of claims by accident day and reporting delay, and the counts expected in it.

The expected count of a cell is the accidents of its day × the share of claims with its delay. The checks for holes,
thin months and missing reports read this one table: by row for accident days, and by diagonal for report days. A
segment has a table of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from drift_tasks.development.claims import DatedClaims
from drift_tasks.sources.loads.gaps import WEEK, by_day, last_day_dated, storm_weights, within_months
from drift_tasks.stats.arrays import Flags, Floats, Integers

_LONGEST_DELAY = 1096  # days; the table's width
_LOCAL_DAYS = 9 * WEEK  # the span of the running level: it follows a season, and passes over a hole of a month
# The level over three weeks replaces the running level where it is under 75% of it.
_NEARBY_DAYS, _STEEP_FALL = 3 * WEEK, 0.75
_LEAST_WEEK = 0.2  # of the best-reported week's expected claims: a week with fewer says little of the level
_MEASURED = 0.1  # a delay's share is fitted again only if this share of its reports lies in the cells that are kept
_REFITS = 3  # rounds of fitting accidents and delays in turn


def share_known(within: Floats, accident_days: Integers, last: int) -> Floats:
    """For each accident day, the share of its claims that are reported by `last`."""
    age = last - accident_days
    return np.where(age < 0, 0.0, within[age.clip(0, len(within) - 1)])


@dataclass(frozen=True)
class DailyTable:
    """Claims, with dates that name a month spread over it and storms weighted down, and what is expected of them."""

    claims: DatedClaims
    shape: Floats  # in proportion to the accidents expected on each day
    delays: Floats  # the share of claims with each delay
    due: Floats  # `shape` × the share of each day's claims that is reported by now
    counted: Floats  # the claims by accident day, with storms in full
    observed: Floats  # and with storms weighted down

    @classmethod
    def of(cls, claims: DatedClaims, shape: Floats) -> Self:
        within, due = np.ones(1), shape
        if claims.has_reports and len(claims.accident):
            claims = _spread_over_months(claims, len(shape) - 1)
            within = claims.reported_within(min(claims.last + 1, _LONGEST_DELAY))
            due = shape * share_known(within, np.arange(len(shape)), claims.last)
        counted = by_day(claims.accident, 0, len(shape), claims.weight)
        calm = storm_weights(counted, due)
        claims = replace(claims, weight=claims.weight * calm[claims.accident])
        return cls(claims, shape, np.diff(within, prepend=0), due, counted, counted * calm)

    @property
    def days(self) -> Integers:
        """The day number of each row."""
        return self.claims.first + np.arange(len(self.shape))

    def ae(self, days: Flags) -> float:
        """The claims of these accident days over those `due`; 0 if none were due."""
        due = self.due[days].sum()
        return float(self.observed[days].sum() / due) if due else 0.0

    @cached_property
    def reported(self) -> Floats:
        """The claims by report day."""
        days = min(self.claims.last + 1, len(self.shape) + len(self.delays) - 1)
        return by_day(self.claims.report, 0, days, self.claims.weight)

    @cached_property
    def accidents(self) -> Floats:
        """The accidents expected on each day."""
        return self._levelled(self.observed, self.due, _LOCAL_DAYS)

    def arrivals(self, accidents: Floats, delays: Floats) -> Floats:
        """The claims expected by report day, before any allowance for weekdays."""
        return np.convolve(accidents, delays)[: len(self.reported)]

    def fitted_without(self, accident: Integers, delay: Integers, is_held: Flags) -> tuple[Floats, Floats, Flags]:
        """The accidents and delays that fit the table without some cells, and which delays the other cells measure.

        Each of those cells has an `accident` day and a `delay`, and `is_held` flags the claims that lie in them.
        """
        claims, accidents, days, width = self.claims, self.accidents, len(self.shape), len(self.delays)
        by_accident = by_day(claims.accident, 0, days, claims.weight * ~is_held)
        by_delay = by_day(claims.report - claims.accident, 0, width, claims.weight * ~is_held)
        for _ in range(_REFITS):
            # These are the accidents that are old enough to show each delay, and those among them in the other cells.
            aged = np.cumsum(accidents).take(claims.last - np.arange(width), mode="clip")
            exposed = aged - by_day(delay, 0, width, accidents[accident])
            is_measured = exposed > _MEASURED * aged
            delays = np.divide(by_delay, exposed, out=self.delays.copy(), where=is_measured)
            known = share_known(np.cumsum(delays), np.arange(days), claims.last)
            due = self.shape * (known - by_day(accident, 0, days, delays[delay]))
            # During a short real fall in accidents, a holiday's backlog is small too, so the nearby level is used.
            running, nearby = (self._levelled(by_accident, due, span) for span in (_LOCAL_DAYS, _NEARBY_DAYS))
            accidents = np.where(nearby < _STEEP_FALL * running, nearby, running)
        return accidents, delays, is_measured

    def _levelled(self, observed: Floats, due: Floats, span: int) -> Floats:
        """`shape` × the median A/E of the weeks within a `span` around each day."""
        observed, due = (uniform_filter1d(values, WEEK, mode="constant") for values in (observed, due))
        informative = np.flatnonzero(due > max(_LEAST_WEEK * due.max(), 0))
        if not len(informative):
            return np.zeros(len(due))
        level = median_filter((observed[informative] / due[informative]).clip(0), span, mode="reflect")
        return self.shape * np.interp(np.arange(len(due)), informative, level)


def _spread_over_months(claims: DatedClaims, last_accident: int) -> DatedClaims:
    """Dates that only name a month are scattered over its days."""
    first = claims.first
    last = last_day_dated(first + claims.report, first + claims.last)
    accident = within_months(first + claims.accident, claims.policy, min(first + last_accident, last)) - first
    report = within_months(first + claims.report, claims.policy, last) - first
    return replace(claims, accident=accident, report=np.maximum(report, accident), last=last - first)
