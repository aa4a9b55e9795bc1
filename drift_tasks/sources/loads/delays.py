"""How many days claims take to be reported."""

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers

_FEWEST_AT_RISK = 5  # claims: below this, one long delay would halve every share before it


def reported_within(accident: Integers, report: Integers, last: int, days: int) -> Floats:
    """The share reported with a delay of 0, 1, ... days, among claims reported within `days`.

    Young accidents show only their short delays, so this is the product-limit estimate for truncated data
    (Lynden-Bell): F(k − 1) / F(k) = 1 − n(delay = k) / n(delay ≤ k ≤ age).
    """
    delay = report - accident
    seen = delay < days
    arrivals = np.bincount(delay[seen], minlength=days)
    aged_out = np.bincount(np.minimum(last - accident[seen] + 1, days), minlength=days + 1)[:days]
    at_risk = np.cumsum(arrivals) - np.cumsum(aged_out)
    is_first = np.cumsum(arrivals) == arrivals
    steps = 1 - arrivals / np.where(is_first, np.maximum(at_risk, 1), np.maximum(at_risk, _FEWEST_AT_RISK))
    return np.append(np.cumprod(steps[:0:-1])[::-1], 1.0)


def share_known(within: Floats, accident_days: Integers, last: int) -> Floats:
    """For each accident day, the share of its claims that are reported by `last`."""
    age = last - accident_days
    return np.where(age < 0, 0.0, within[age.clip(0, len(within) - 1)])
