"""The claims that had happened before a day but were reported from that day on, against the chain ladder's forecast.

Of the accidents j days before the day, R(j) claims were reported before it and W(j) in the days that are followed.
On the same weekday of earlier weeks, the share q(j) of R(j) + W(j) was waiting. So W(j) should be R(j) q / (1 − q),
however many accidents there were. Each j is weighted by 1 − q(j), as in Mantel and Haenszel's odds ratio:

    came = Σ W(j) (1 − q(j))        due = Σ R(j) q(j)        variance of (due − came) = Σ (R(j) + W(j)) q(j) (1 − q(j))
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drift_tasks.sources.loads.reports import Reports
from drift_tasks.sources.loads.rhythm import WEEK
from drift_tasks.stats.arrays import Floats

FOLLOWED_DAYS = 16 * WEEK  # at most: a quarter and its backlog
_AGES = 8 * WEEK  # days: older accidents add few reports, and ones whose pace drifts
_EARLIER_WEEKS = 52  # so that every season and holiday is among them
_FEWEST_WEEKS = 12  # with claims, from which the usual scatter can be told


@dataclass(frozen=True)
class Waiting:
    came: float
    due: float
    variance: float

    @property
    def ratio(self) -> float:
        return self.came / self.due

    @property
    def z(self) -> float:
        return float((self.due - self.came) / np.sqrt(self.variance))


@dataclass(frozen=True)
class Triangle:
    """By accident day, the claims reported in under 0, 1, 2, ... days."""

    cumulative: Floats
    last: int

    @classmethod
    def of(cls, claims: Reports) -> Self:
        days, width = claims.last + 1, _AGES + FOLLOWED_DAYS + 1
        column = claims.report - claims.accident + 1
        kept = column < width
        cells = np.bincount((claims.accident * width + column)[kept], claims.weight[kept], days * width)
        return cls(cells.reshape(days, width).cumsum(axis=1), claims.last)

    def waiting(self, day: int, followed: int, ages: int = _AGES) -> Waiting | None:
        """For the accidents of the `ages` days before `day`. None if the earlier weeks are too few to compare with."""
        followed = min(followed, FOLLOWED_DAYS, self.last + 1 - day)
        age = np.arange(1, min(ages, _AGES) + 1)
        # The first row is the day itself. The others are followed for as long, and end before it.
        earlier = day - WEEK * (-(-followed // WEEK) + np.arange(_EARLIER_WEEKS))
        accident = np.append(day, earlier[earlier >= len(age)])[:, None] - age
        reported, total = self.cumulative[accident, age], self.cumulative[accident, age + followed]
        usual = total[1:].sum(axis=0)
        if np.count_nonzero(total[1:].sum(axis=1)) < _FEWEST_WEEKS:
            return None
        q = np.divide((total - reported)[1:].sum(axis=0), usual, out=np.zeros(len(age)), where=usual > 0)
        weight = np.where(usual > 0, 1 - q, 0)
        came, due, variance = (total - reported) @ weight, reported @ q, total @ (q * weight)
        if not (due[0] > 0 and variance[0] > 0):
            return None
        # Batches and changes of pace scatter more than chance. Holidays only add to the waiting, so they are left out.
        short = (due > came)[1:] & (variance[1:] > 0)
        dispersion = max(np.mean((due - came)[1:][short] ** 2 / variance[1:][short]), 1) if short.any() else 1
        error_in_q = total[0].sum() / usual.sum()
        return Waiting(float(came[0]), float(due[0]), float(variance[0] * dispersion * (1 + error_in_q)))
