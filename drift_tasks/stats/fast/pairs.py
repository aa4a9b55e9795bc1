"""Totals by pair of bins, with few passes over the rows."""

from itertools import combinations
from math import prod

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.parallel import parallel_map

_PACKED_CELLS = 256  # two packs make a table of 65,536 cells, which stays in the processor's cache


def pair_totals(grid: Grid, codes: list[Integers], weights: Floats) -> Floats:
    """Xᵀ diag(weights) X. Axes are packed into bytes, so that one pass over the rows serves several pairs."""
    sizes = [len(axis.labels) for axis in grid.axes[: grid.crossed]]
    packs: list[list[int]] = []
    for axis in sorted(range(len(sizes)), key=lambda axis: -sizes[axis]):
        roomy = [pack for pack in packs if prod(sizes[each] for each in pack) * sizes[axis] <= _PACKED_CELLS]
        if roomy:
            roomy[0].append(axis)
        else:
            packs.append([axis])

    cells, members = [], []  # each row's cell in a pack, and each cell's 0/1 membership of the bins
    for pack in packs:
        shape = [sizes[axis] for axis in pack]
        cell = np.zeros(len(weights), np.uint16)
        for axis in pack:
            cell = cell * np.uint16(sizes[axis]) + codes[axis]
        member = np.zeros((prod(shape), grid.crossed_bins))
        for axis, bins in zip(pack, np.unravel_index(np.arange(prod(shape)), shape), strict=True):
            member[np.arange(prod(shape)), grid.starts[axis] + bins] = 1
        cells.append(cell.astype(np.min_scalar_type(prod(shape) - 1)))
        members.append(member)

    def between(pair: tuple[int, int]) -> Floats:
        (one, other), (height, width) = pair, (len(members[at]) for at in pair)
        cell = cells[one].astype(np.intp)
        cell *= width
        cell += cells[other]
        return members[one].T @ np.bincount(cell, weights, height * width).reshape(height, width) @ members[other]

    across = np.zeros((grid.crossed_bins,) * 2)
    for table in parallel_map(between, combinations(range(len(packs)), 2), rows=len(weights)):
        across += table
    within = sum(
        (member.T * np.bincount(cell, weights, len(member))) @ member
        for cell, member in zip(cells, members, strict=True)
    )
    return across + across.T + within
