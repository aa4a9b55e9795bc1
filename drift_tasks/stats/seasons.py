"""The seasons that whole years of A/E show, and what they explain of other periods."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp
from typing import Self

import numpy as np

from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.pooled_level import LevelTotals, Reading, pooled


@dataclass(frozen=True)
class Seasons:
    """For each period of the year, the log of its A/E over the year's."""

    effects: Floats
    variances: Floats

    @classmethod
    def learned(cls, known: Sequence[LevelTotals]) -> Self | None:
        """From the whole years that are `known`. None without one, or where noise explains all.

        The latest periods are those left over, since a shift that is being tested may have begun in them. With k
        seasons, v the mean variance of a season's log A/E, and s² the variance between them:

        credibility = 1 − (k − 3) / (k − 1) × v / s²
        effect = credibility × the season's log A/E, less the constant that leaves a whole year's total unchanged

        That is James and Stein's rule. Bühlmann's 1 − v / s² takes s² as known, and from four readings gives too
        little.

        >>> from drift_tasks.periods import Span
        >>> year = zip(Span.parse("2024Q1..2024Q4").periods, (1200, 1000, 800, 1000))
        >>> known = [LevelTotals(period=quarter, actual=a, expected=1000, variance=a) for quarter, a in year]
        >>> np.exp(Seasons.learned(known).effects).round(3).tolist()
        [1.197, 1.0, 0.802, 1.0]
        """
        seasons = by_season(known)
        years, count = min(map(len, seasons), default=0), len(seasons)
        if not years or count == 1:
            return None
        readings = [pooled(season[:years]) for season in seasons]
        values, variances = np.array([each.value for each in readings]), np.square([each.se for each in readings])
        spread, noise = values.var(ddof=1), (count - 3) / (count - 1) * variances.mean()
        if not spread > noise:
            return None
        credibility = 1 - noise / spread
        effects = credibility * values
        return cls(effects - np.log(np.exp(effects).mean()), credibility * variances)

    def over(self, periods: Sequence[LevelTotals]) -> Reading:
        """What they add to the pooled log A/E. With w each season's share of the expected outcome, that is

        ln Σ w exp(effect), with the variance Σ (w − 1 / k)² × the effect's variance

        So a whole year gets nothing, and four quarters with two winters among them do.

        >>> from drift_tasks.periods import Period
        >>> seasons = Seasons(np.log([1.2, 1, 0.8, 1]), np.zeros(4))
        >>> quarters = [Period.parse(name) for name in ("2025Q1", "2025Q2")]
        >>> half = [LevelTotals(period=quarter, actual=100, expected=100, variance=100) for quarter in quarters]
        >>> round(exp(seasons.over(half).value), 3)
        1.1
        """
        expected = np.array([sum(each.expected for each in season) for season in by_season(periods)])
        shares = expected / expected.sum()
        variance = np.square(shares - 1 / len(shares)) @ self.variances
        return Reading(float(np.log(shares @ np.exp(self.effects))), float(np.sqrt(variance)))

    def effect_in(self, totals: LevelTotals) -> float:
        return float(self.effects[totals.period.number % len(self.effects)]) if totals.period else 0.0

    def taken_off(self, periods: Sequence[LevelTotals]) -> list[LevelTotals]:
        """Each period with its own season on the expected side, and that season's noise in its variance."""

        def adjusted(totals: LevelTotals) -> LevelTotals:
            season = self.over([totals])
            expected, variance = totals.expected * exp(season.value), totals.variance + (totals.actual * season.se) ** 2
            return totals.model_copy(update={"expected": expected, "variance": variance})

        return [adjusted(totals) for totals in periods]


def by_season(periods: Sequence[LevelTotals]) -> list[list[LevelTotals]]:
    """One list for each period of the year. Totals with no date are left out."""
    dated = [(each.period, each) for each in periods if each.period]
    seasons: list[list[LevelTotals]] = [[] for _ in range(dated[0][0].per_year)] if dated else []
    for period, totals in dated:
        seasons[period.number % len(seasons)].append(totals)
    return seasons


def is_whole_year(periods: Sequence[LevelTotals]) -> bool:
    """Whether each period of the year is among them."""
    seasons = by_season(periods)
    return bool(seasons) and all(seasons)
