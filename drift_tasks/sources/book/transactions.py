"""Reads a policy's rows together, for tables with a row for each endorsement, cancellation and reinstatement."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drift_tasks.sources.values import NO_DAY, NO_KEY
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import Hashes, mixed


@dataclass(frozen=True)
class Transactions:
    """Rows of a policies table. Days are NO_DAY where missing."""

    policy: Integers
    start: Integers
    end: Integers  # the day after the last that was written
    cancel: Integers  # as the table gives it
    inclusive: bool  # the table's end and cancel dates are days of cover


def apply_cancellations(
    rows: Transactions, predicted: Callable[[], Floats], first: int
) -> tuple[Integers, Flags, Flags]:
    """A cancel date ends every row of its term that began before it. A row that begins later is a reinstatement.

    The answers are each row's end, the rows that only record another's cancellation, and those whose meaning is
    unclear. `first` is the window's first day.
    """
    end = np.where(rows.cancel == NO_DAY, rows.end, np.minimum(rows.end, rows.cancel + rows.inclusive))
    is_record, is_unclear = np.zeros(len(end), bool), np.zeros(len(end), bool)
    is_dated = rows.cancel != NO_DAY
    has_no_length = ~is_dated & (rows.start != NO_DAY) & (rows.end == rows.start + rows.inclusive)
    notice, term = _pairs(rows.policy, is_dated | has_no_length, (rows.start != NO_DAY) & (rows.end > first))
    day = np.where(is_dated, rows.cancel, rows.start)[notice]
    in_force = (rows.start[term] <= day + rows.inclusive) & (day + rows.inclusive < rows.end[term])
    notice, term, day = notice[in_force], term[in_force], day[in_force]
    if not len(notice):
        return end, is_record, is_unclear

    # A row of no length may be a cancellation or a fee. If a term starts on its day, it was simply replaced.
    began_before = rows.start[term] < day
    is_unclear[notice[has_no_length[notice]]] = True
    is_unclear[notice[~began_before]] = False

    # A row with the term's own start and another prediction is a second risk, or the term that replaced it.
    rate, same_start = predicted(), rows.start[notice] == rows.start[term]
    is_copy = same_start & ~is_dated[term] & ((rate[notice] == rate[term]) | ~(rate[notice] > 0))
    is_later = (rows.start[notice] > rows.start[term]) | (rows.start[notice] == NO_DAY)
    is_endorsed = (rows.start[notice] < rows.start[term]) & (rows.end[term] <= rows.end[notice])
    cancels = is_dated[notice] & began_before & (is_copy | is_later | is_endorsed)
    # On the day that it begins, a term is cancelled only if no earlier one is. Otherwise it is the reinstatement.
    cancels |= is_dated[notice] & is_copy & ~np.isin(notice, notice[cancels])
    notice, term, day, is_copy = notice[cancels], term[cancels], day[cancels], is_copy[cancels]
    np.minimum.at(end, term, day + rows.inclusive)
    is_record[notice[is_copy | (rows.start[notice] >= day) | (rows.start[notice] == NO_DAY)]] = True

    # A query that filters on end_date keeps a term, but drops an earlier cancellation that ends on its own day.
    if not ((rows.end != NO_DAY) & (rows.end < first)).any():
        is_unclear[notice[is_record[notice] & (rows.end[notice] < rows.end[term]) & (rows.start[term] < first)]] = True
    return end, is_record, is_unclear


def concurrent(policy: Integers, start: Integers, end: Integers, risk: Callable[[Integers], Hashes]) -> Flags:
    """Rows that run beside the next, and are not replaced by it. They are in order of policy, start and end.

    `risk` gives the rows at some positions numbers that are equal where the prediction and all features are.
    """
    overlaps = (policy[1:] == policy[:-1]) & (start[1:] < end[:-1])
    together = np.flatnonzero(overlaps & (start[1:] == start[:-1]))
    # A term that has been replaced is not renewed. If it is, both risks are still covered.
    found = overlaps & (end[1:] > end[:-1]) & np.isin(mixed(policy, end), mixed(policy, start))[:-1]
    if len(together):
        one, other = risk(np.append(together, together + 1)).reshape(2, -1)
        found[together] = (one != other) | (end[together] != end[together + 1])
    return np.append(found, False)


def _pairs(policy: Integers, one: Flags, other: Flags) -> tuple[Integers, Integers]:
    """Every pair of different rows of a policy, of which the first is among `one` and the second among `other`."""
    left = np.flatnonzero(one & (policy != NO_KEY))
    if not len(left):
        return left, left
    right = np.flatnonzero(other & pd.Index(policy).isin(policy[left]))
    pairs = pd.DataFrame({"policy": policy[left], "one": left}).merge(
        pd.DataFrame({"policy": policy[right], "other": right}), on="policy"
    )
    pairs = pairs[pairs["one"] != pairs["other"]]
    return pairs["one"].to_numpy(), pairs["other"].to_numpy()
