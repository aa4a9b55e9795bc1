"""How a claim's amount gets from its report to its final cost, as a claims system would book it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from drift_tasks.stats.arrays import Floats

_RESERVE_NOISE = 0.3  # the log standard deviation of a first reserve about its mean
_RECOVERED = 0.1  # the share of claims that stand above their final cost until a third party repays part
_BEFORE_RECOVERY = 1.25
_RECOVERY_DAYS = 90
_LONGEST = 5  # the longest time to settle, as a multiple of the mean


@dataclass(frozen=True)
class Handling:
    """A first reserve on the day of the report; a review and an interim payment; settlement; perhaps a recovery."""

    opens_at: float = 0.8  # the mean first reserve, as a share of the final cost
    days_to_settle: float = 120  # on average
    size_effect: float = 0.0  # the time to settle is in proportion to the cost to this power


def movements(rng: Generator, claims: pd.DataFrame, cost: Floats, handling: Handling) -> pd.DataFrame:
    """Rows of `claim_id`, `movement_date`, `paid` and `incurred`. Either of the last two adds up to a claim's `cost`.

    A claim that costs nothing is reserved as a typical one would be, and then closed.
    """
    count, report = len(claims), claims["report_date"].to_numpy("datetime64[D]")
    typical_cost = float(cost[cost > 0].mean())
    apparent = np.where(cost > 0, cost, typical_cost)
    gross = np.where(rng.random(count) < _RECOVERED, _BEFORE_RECOVERY * cost, cost)
    mean_days = handling.days_to_settle * (apparent / typical_cost) ** handling.size_effect
    settled = mean_days * (rng.exponential(1, count) % _LONGEST)
    waits = [np.zeros(count), settled * rng.random(count), settled, settled + rng.uniform(0, _RECOVERY_DAYS, count)]

    first = apparent * handling.opens_at * rng.lognormal(-(_RESERVE_NOISE**2) / 2, _RESERVE_NOISE, count)
    incurred = [first, (first + gross) / 2, gross, cost]
    paid = [np.zeros(count), gross * rng.uniform(0.2, 0.8, count), gross, cost]
    rows = pd.DataFrame(
        {
            "claim_id": np.tile(claims["claim_id"], len(waits)),
            "movement_date": (report + np.array(waits).astype(int)).ravel(),
            "paid": np.diff(np.round(paid, 2), axis=0, prepend=0).ravel(),
            "incurred": np.diff(np.round(incurred, 2), axis=0, prepend=0).ravel(),
        }
    )
    by_day = rows.groupby(["claim_id", "movement_date"]).sum().round(2).reset_index()
    return by_day[(by_day["paid"] != 0) | (by_day["incurred"] != 0)]
