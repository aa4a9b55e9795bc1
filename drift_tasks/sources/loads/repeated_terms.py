"""Terms that were loaded twice under new ids, which doubles their exposure but not their claims."""

import numpy as np

from drift_tasks.decision.load_faults import MATERIAL_SHARE, LoadFault
from drift_tasks.sources.loads.row_groups import groups
from drift_tasks.sources.loads.runs import runs_without
from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.hashing import mixed

_ENOUGH_TERMS = 50_000  # a larger window is sampled down to these, by content, so that copies stay together


def repeated_terms(start: Integers, end: Integers, expected: Floats) -> list[LoadFault]:
    """Start days whose terms all come in pairs. Identical risks come in odd numbers at least as often."""
    alike = mixed(start, end, expected)
    chosen = alike <= np.uint64(min(int(_ENOUGH_TERMS / len(alike) * 2**64), 2**64 - 1))
    group, sizes = groups(alike[chosen])
    day = np.zeros(len(sizes), np.int64)
    day[group] = start[chosen]
    weight, is_odd = np.bincount(group, expected[chosen], len(sizes)), sizes % 2 == 1
    if not weight.any():
        return []
    runs = runs_without(day, is_odd)
    shares = [weight[run.rows & ~is_odd].sum() / 2 / weight.sum() for run in runs]
    if sum(shares) <= MATERIAL_SHARE:
        return []
    return [
        LoadFault(kind="terms_repeated", size=round(share, 3), first=run.first, last=run.last)
        for run, share in zip(runs, shares, strict=True)
    ]
