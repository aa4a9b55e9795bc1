"""Claims with their dates, and their amounts over time: the one form that development, load checks and events read."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from drift_tasks.development.days import month_of
from drift_tasks.stats.arrays import Categories, Flags, Floats, Integers, take
from drift_tasks.stats.hashing import groups, mixed

_ROUNDING = 1e-6  # a net amount under this share of a claim's gross movements is float32 rounding, and so nil
_BUSY = 0.05  # amounts count as booked on a day with at least this share of a typical month's busiest day's rows
_STRAYS = 4  # so many rows at either end of a history are ignored, since they may be misdated
_MOST_STRAYS = 0.01  # caps _STRAYS as a share of the rows, so that a small history is used whole
_FEWEST_AT_RISK = 5  # a floor on the claims at risk, so that one long delay cannot halve every earlier share

Measure = Literal["reports", "claims with a cost", "amounts"]


@dataclass(frozen=True)
class Valuations:
    """Claims' amounts over time, sorted by claim and day. Each amount holds until the claim's next valuation."""

    claim: Integers  # positions in `DatedClaims`
    day: Integers
    amount: Floats
    booked: Integers  # see `booking_days`; the claims are valued as at the last
    of_movements: bool = False

    @classmethod
    def of(cls, claim: Integers, day: Integers, amount: Floats) -> Self:
        """From rows in any order. Of one claim's valuations on one day, the largest stands."""
        rows = cls(claim, day, amount, booking_days(day))
        return rows.only(np.lexsort((amount, day, claim))).up_to_last_booking()

    def only(self, rows: Flags | Integers) -> Self:
        return replace(self, claim=self.claim[rows], day=self.day[rows], amount=self.amount[rows])

    def up_to_last_booking(self) -> Self:
        return self.only(self.day <= self.booked[-1])

    def summed(self) -> Self:
        """Reads the amounts as movements: a claim stands at the sum of those so far.

        >>> Valuations.of(np.zeros(3, int), np.array([9, 1, 5]), np.array([-0.3, 0.1, 0.2])).summed().amount.round(9)
        array([0.1, 0.3, 0. ])
        """
        sums = pd.DataFrame({"net": self.amount, "gross": np.abs(self.amount)}).groupby(self.claim).cumsum()
        amount = np.where(sums["net"].abs() > _ROUNDING * sums["gross"], sums["net"], 0.0)
        return replace(self, amount=amount, of_movements=True)

    def latest(self, claims: int) -> Floats:
        """What each of the `claims` stands at. One with no valuation stands at 0."""
        is_latest = np.diff(self.claim, append=-1) != 0
        amounts = np.zeros(claims)
        amounts[self.claim[is_latest]] = self.amount[is_latest]
        return amounts

    def changes(self, values: Floats) -> Floats:
        """Each row's change in `values` since its claim's previous valuation. A first valuation changes from 0."""
        is_first = np.diff(self.claim, prepend=-1) != 0
        return np.where(is_first, values, np.diff(values, prepend=0))


@dataclass(frozen=True)
class DatedClaims:
    """Claims, or whatever a model counts. Their days, and `last`, are counted from the day number `first`."""

    accident: Integers
    report: Integers  # never before the accident
    policy: Integers
    weight: Floats  # how many claims each counts as
    row: Integers = field(kw_only=True)  # of the window that each belongs to, or else of the claims table
    first: int = 0
    last: int = 0  # the last day whose reports and amounts are known
    amount: np.ndarray | None = None  # the checks for repeats may take any stand-in that is equal where the amounts are
    has_reports: bool = True  # scored rows have none, so `report` only repeats `accident`
    above_cap: Floats | None = None  # the part of `amount` above the large-loss cap
    history: Valuations | None = None  # without one, each amount has stood unchanged since its report
    segment: Categories | None = None
    claim_type: Categories | None = None

    @property
    def outcome(self) -> Floats:
        """What each claim adds to the actual outcome: its amount, or else its count."""
        return self.weight if self.amount is None else self.amount

    def only(self, chosen: Flags | Integers) -> Self:
        """The chosen claims. Where they have a history, they must stay in order."""
        kept = np.arange(len(self.accident))[chosen]
        columns = {
            name: take(each, kept) for name, each in vars(self).items() if isinstance(each, np.ndarray | Categories)
        }
        history = self.history
        if history:
            history = history.only(np.isin(history.claim, kept))
            history = replace(history, claim=np.searchsorted(kept, history.claim))
        return replace(self, history=history, **columns)  # type: ignore[arg-type]

    def between(self, start: int, end: int) -> Self:
        """The claims with an accident day from `start` up to but not `end`."""
        return self.only((self.accident >= start) & (self.accident < end))

    def counted_from(self, first: int) -> Self:
        by = self.first - first
        return replace(self, accident=self.accident + by, report=self.report + by, first=first, last=self.last + by)

    def capped(self, cap: float | None) -> Self:
        """Clips every amount, now and in the past, to between 0 and the cap, as the drift tests do."""
        if self.amount is None:
            return self
        history = self.history and replace(self.history, amount=self.history.amount.clip(0, cap))
        return replace(self, amount=self.amount.clip(0, cap), history=history)

    def movements(self, measure: Measure) -> tuple[Integers, Integers, Floats]:
        """The claim, the day and the size of each change in the measure."""
        if self.history and measure != "reports":
            history = self.history
            return history.claim, history.day, history.changes(_measured(history.amount, measure))
        return np.arange(len(self.report)), self.report, self.latest(measure)

    def latest(self, measure: Measure) -> Floats:
        """Each claim's measure as it now stands."""
        return self.weight if measure == "reports" or self.amount is None else _measured(self.amount, measure)

    def reported_within(self, days: int) -> Floats:
        """The share reported with a delay of 0, 1, ... days, among claims reported within `days`.

        Young accidents show only their short delays, so this is the product-limit estimate for truncated data
        (Lynden-Bell): F(k − 1) / F(k) = 1 − n(delay = k) / n(delay ≤ k ≤ age). F is the share, and n counts claims.
        """
        delay = self.report - self.accident
        seen = delay < days
        arrivals = np.bincount(delay[seen], minlength=days)
        aged_out = np.bincount(np.minimum(self.last - self.accident[seen] + 1, days), minlength=days + 1)[:days]
        at_risk = np.cumsum(arrivals) - np.cumsum(aged_out)
        is_first = np.cumsum(arrivals) == arrivals
        steps = 1 - arrivals / np.where(is_first, np.maximum(at_risk, 1), np.maximum(at_risk, _FEWEST_AT_RISK))
        return np.append(np.cumprod(steps[:0:-1])[::-1], 1.0)


def _measured(amount: Floats, measure: Measure) -> Floats:
    return amount if measure == "amounts" else (amount > 0).astype(float)


def net_repeats(movement: Floats, *keys: Integers) -> Floats:
    """How often each movement occurs among the rows with the same `keys`, less its reversals.

    >>> net_repeats(np.array([5.0, -5, 5, 8, 8]), np.zeros(5, int)).tolist()
    [1.0, -1.0, 1.0, 2.0, 2.0]
    """
    group, sign = groups(mixed(*keys, np.abs(movement)))[0], np.sign(movement)
    return sign * np.bincount(group, sign).astype(float)[group]


def booking_days(days: Integers) -> Integers:
    """The days on which the books were brought up to date: every working day, say, or each quarter's last.

    >>> booking_days(np.repeat([30, 58, 70], [200, 200, 1]))
    array([30, 58])
    """
    distinct, rows = np.unique(days, return_counts=True)
    typical = pd.Series(rows).groupby(month_of(distinct)).max().median()
    up_to, from_on = np.cumsum(rows), np.cumsum(rows[::-1])[::-1]
    inside = np.minimum(up_to, from_on) > min(_STRAYS, _MOST_STRAYS * len(days))
    busy = inside & (rows >= _BUSY * typical)
    return distinct[busy if busy.any() else inside]
