"""Tells a part of the book that has seasons of its own, such as a region with a hard winter, from one that has drifted.

The drift tests compare the periods since an onset (a possible start of drift) with all earlier ones, so one winter is
set against whole years. If earlier winters had the same error, that winter must be compared with them alone.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Self

import numpy as np

from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.periods import Period, Span
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.cells import divide
from drift_tasks.stats.credibility import Moves
from drift_tasks.stats.search import Search, Shape
from drift_tasks.stats.shapes import Comparison
from drift_tasks.stats.tails import Z_95, critical_z
from drift_tasks.stats.totals import Pool, Totals


@dataclass(frozen=True)
class SameSeasons:
    """The earlier periods, split into those of the same seasons as the periods since an onset, and the others."""

    search: Search
    same: Pool
    others: Pool
    since: Pool

    @classmethod
    def of(cls, earlier: list[WindowTotals], later: list[WindowTotals], compared: Comparison) -> Self | None:
        """None if the earlier periods lack one of the later ones' seasons, or already have them in the same mix."""
        known = _by_period(earlier)
        then, now = (Counter(map(_season, periods)) for periods in (known, _by_period(later)))
        if not now or now.keys() - then.keys():
            return None
        # Each earlier season is weighted so that together they have the later periods' mix. The heaviest weight is 1.
        wanted = {season: now[season] / count for season, count in then.items()}
        weights = [wanted[_season(period)] / max(wanted.values()) for period in known]
        if min(weights) == 1:
            return None
        pools = [Pool.of(totals, compared.search.grid) for totals in known.values()]
        same = reduce(add, (pool.weighted(weight) for pool, weight in zip(pools, weights, strict=True)))
        others = reduce(add, (pool.weighted(1 - weight) for pool, weight in zip(pools, weights, strict=True)))
        return cls(compared.search, same, others, compared.since)

    @cached_property
    def pattern(self) -> dict[Shape, Moves]:
        """How the later periods' seasons differed from the other seasons, measured in the earlier years."""
        return Comparison.at_face_value(self.search, self.others, self.same).moves()

    @cached_property
    def like_for_like(self) -> dict[Shape, Moves]:
        """What has moved since the same seasons of the earlier years."""
        return Comparison.at_face_value(self.search, self.same, self.since).moves()

    def explain(self, shape: Shape, at: int, direction: float, least_z: float, least_change: float) -> bool:
        """Whether a move was clearly there in the same seasons before, and has not grown by the given amounts since."""
        if direction * self.pattern[shape].z[at] < Z_95:
            return False
        moves = self.like_for_like[shape]
        return bool(direction * moves.z[at] < least_z or direction * moves.change[at] < least_change)

    def differ(self, alpha: float) -> bool:
        """Whether any part of the book has seasons of its own, after Bonferroni's correction."""
        share = alpha / 2 / len(self.pattern)
        return any(np.abs(moves.z).max() > critical_z(share / len(moves.z)) for moves in self.pattern.values())

    def taken_out_of(self, pool: Pool, response: float, noise: float) -> Pool:
        """Removes the seasons from `pool`, the later periods' totals with the cap on large claims undone.

        Each cell's actual is multiplied by its earlier A/E in all seasons over that in the same seasons. One claim is
        added to each actual, which makes the ratio unbiased. The claims are then scaled down for that ratio's noise.
        """
        same, year = (each.undamped(response, noise) for each in (self.same, self.same + self.others))

        def ratio(of_year: Floats, due_in_year: Floats, of_same: Floats, due_in_same: Floats) -> Floats:
            share = divide(due_in_same, due_in_year, 1)
            return np.where(share > 0, share * (of_year.clip(0) + 1) / (of_same.clip(0) + 1), 1)

        actual = pool.actual * ratio(year.actual, year.expected, same.actual, same.expected)
        pair_actual = pool.pair_actual * ratio(
            year.pair_actual, year.pair_expected, same.pair_actual, same.pair_expected
        )
        balance = pool.claims / actual[self.search.grid.bins_of(0)].sum()
        adjusted = replace(pool, actual=balance * actual, pair_actual=balance * pair_actual)
        return adjusted.weighted(1 / (1 + pool.claims * (1 / same.claims - 1 / year.claims)))


def latest_year(timeline: Timeline) -> Timeline:
    """A timeline whose one window is the latest year of periods, which may include some of the reference's."""
    known = _by_period([window for window in (timeline.reference, *timeline.after_reference) if window])
    end = list(known)[-1].end
    latest = [period for period in known if period.start >= end.replace(year=end.year - 1)]
    totals = reduce(add, (known[period] for period in latest))
    span = Span.between(latest[0], latest[-1])
    year = timeline.after_reference[-1].model_copy(update={"span": span, "totals": totals})
    return timeline.model_copy(update={"reference": None, "periods": [year], "reviews": []})


def _by_period(windows: list[WindowTotals]) -> dict[Period, Totals]:
    """Each period's totals, oldest first. A window of several periods is skipped unless it has totals for each."""
    known: dict[Period, Totals] = {}
    for window in windows:
        if window.span and window.totals:
            known |= {window.span.last: window.totals} if len(window.span.periods) == 1 else window.totals.by_period
    return known


def _season(period: Period) -> tuple[int, int]:
    return period.start.month, period.months
