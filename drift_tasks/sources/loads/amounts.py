"""Faults in the amounts of claims that are themselves all there."""

from dataclasses import replace

import numpy as np

from drift_tasks.decision.load_faults import LoadFault
from drift_tasks.development.valuations import Valuations
from drift_tasks.sources.loads.dated_claims import DatedClaims
from drift_tasks.sources.loads.gaps import Gap, as_faults, material, runs_without
from drift_tasks.sources.loads.holes import find_holes
from drift_tasks.sources.loads.reports import LONGEST_CLOSURE
from drift_tasks.sources.loads.rhythm import WEEK, at_year_end
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.hashing import groups, mixed

_VARIED = 0.5  # the least share of distinct values among amounts that are not from a scale of fixed benefits
_PLACEHOLDER = 0.25  # a token amount is under this share of the others' mean; a standard reserve is larger


def unvalued_claims(amount: Floats, day: Integers, *, nil_counts: bool) -> list[LoadFault]:
    """Days whose claims nearly all stand at one token amount, or at nothing if that `nil_counts` against the model."""
    amount = np.nan_to_num(amount)
    if not nil_counts:
        amount, day = amount[amount > 0], day[amount > 0]
    values, counts = np.unique(amount, return_counts=True)
    if len(values) < 2:
        return []
    token = values[counts.argmax()]
    is_valued = amount != token
    if len(values) < _VARIED * is_valued.sum() or token > _PLACEHOLDER * amount[is_valued].mean():
        return []
    sizes = {run: float(np.mean(run.holds(day) & ~is_valued)) for run in runs_without(day, is_valued)}
    return material("amounts_missing", sizes)


def missing_movements(
    history: Valuations, booked: Integers, accident: Integers, first: int, shape: Floats
) -> list[LoadFault]:
    """Days with no bookings and no backlog. `accident` is each row's; the window starts on `first`."""
    # Bookings are tested as reports are, which works only if amounts are booked at least weekly.
    if len(booked) < 2 or np.median(np.diff(booked)) > WEEK:
        return []
    rows = DatedClaims(accident, history.day, history.claim, np.ones(len(accident)), last=int(booked[-1]))
    events = rows.between(first, first + len(shape)).counted_from(first)
    holes = [
        replace(hole, kind="amounts_missing")
        for hole in find_holes(events, shape)
        if hole.kind == "reports_missing"
        and not _may_be_a_holiday(hole, first)
        and np.count_nonzero(hole.holds(history.day - first)) <= hole.lost
    ]
    return as_faults(holes, first, len(events.accident))


def _may_be_a_holiday(gap: Gap, first: int) -> bool:
    """Reserves are reviewed when someone has time, so a holiday need leave no backlog."""
    return gap.length < WEEK or (gap.length <= LONGEST_CLOSURE and at_year_end(first + gap.start, gap.length).any())


def net_repeats(movement: Floats, *keys: Integers) -> Floats:
    """How often each movement occurs among the rows with the same `keys`, less its reversals.

    >>> net_repeats(np.array([5.0, -5, 5, 8, 8]), np.zeros(5, int)).tolist()
    [1.0, -1.0, 1.0, 2.0, 2.0]
    """
    group, sign = groups(mixed(*keys, np.abs(movement)))[0], np.sign(movement)
    return sign * np.bincount(group, sign).astype(float)[group]


def repeated_movements(history: Valuations, in_window: Flags) -> list[LoadFault]:
    """Days on which nearly every movement equals one other of its claim, far more often than on other days."""
    moved = history.changes(history.amount).round(2)
    mine = in_window & (moved != 0)
    moved, day = moved[mine], history.day[mine]
    if not len(day):
        return []
    twin, sizes = groups(mixed(history.claim[mine], moved))
    # Equal instalments can fill a payment day too, but a claim seldom has exactly two of them.
    is_paired = (sizes[twin] == 2) & (net_repeats(moved, history.claim[mine]) == 2)
    faults = []
    for run in runs_without(day, ~is_paired):
        rows = np.flatnonzero(run.holds(day) & is_paired)
        once = rows[np.unique(twin[rows], return_index=True)[1]]
        faults += material("amounts_repeated", {run: np.abs(moved[once]).sum() / np.abs(moved).sum()})
    return faults
