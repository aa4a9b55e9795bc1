"""Totals by pair of bins, with few passes over the rows."""

from itertools import combinations_with_replacement
from math import prod
from typing import NamedTuple

import numpy as np

from drift_tasks.stats.arrays import Floats, Integers, totals_by_bin
from drift_tasks.stats.grid import Grid
from drift_tasks.stats.parallel import parallel_map

_PACKED_CELLS = 255  # two packs make a table of under 65,536 cells, which stays in the processor's cache


class _Pack(NamedTuple):
    """A few axes, taken as one whose cells are all the combinations of their bins."""

    cell: Integers  # of each row
    members: Floats  # a row for each cell, with a 1 at each of its bins
    bins: Integers  # the places of those bins in the grid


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

    def packed(pack: list[int]) -> _Pack:
        shape = [sizes[axis] for axis in pack]
        cell = np.zeros(len(weights), np.min_scalar_type(prod(shape)))
        for axis in pack:
            cell *= sizes[axis]
            np.add(cell, codes[axis], out=cell, casting="unsafe")
        bins_of_cells = np.unravel_index(np.arange(prod(shape)), shape)
        members = np.hstack([np.eye(size)[bins] for size, bins in zip(shape, bins_of_cells, strict=True)])
        return _Pack(cell, members, np.concatenate([grid.starts[axis] + np.arange(sizes[axis]) for axis in pack]))

    totals = np.zeros((grid.crossed_bins,) * 2)

    def fill_in(pair: tuple[_Pack, _Pack]) -> None:
        (one, other), (height, width) = pair, (len(pack.members) for pack in pair)
        cell = np.multiply(one.cell, width, dtype=np.min_scalar_type(height * width))
        cell += other.cell
        table = one.members.T @ totals_by_bin(weights, cell, height * width).reshape(height, width) @ other.members
        totals[one.bins[:, None], other.bins] = totals[other.bins, one.bins[:, None]] = table

    parallel_map(fill_in, combinations_with_replacement(map(packed, packs), 2), rows=len(weights))
    return totals
