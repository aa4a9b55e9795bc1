"""Tables of A/E by the bins of a feature, laid out so that they reveal no amount of only a few claimants.

Bins are joined until no published amount, and no difference between two tables' amounts, is that of a few claimants.

Take two tables of the same claims, such as by region and by postcode. Link each cell of one to each cell of the other
by the claimants that they share. Some cells of one table less some cells of the other then leave just the claimants on
the links between those cells and all the rest. So the tables are safe unless some set of cells is linked to the rest by
only a few claimants.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from drift_tasks.stats.arrays import Flags, Floats, Integers, totals_by_bin
from drift_tasks.stats.cells import Cell, compare, describe, tabulate
from drift_tasks.stats.policies import group_labels, is_thin, shown_with
from drift_tasks.stats.sample import Sample

# About this many claims are sampled from a large cell, which usually shows two tables to be safe.
_SAMPLED_A_CELL = 300

_OF_THE_REFERENCE = dict.fromkeys(("reference_ae", "reference_rebalanced", "change", "change_z", "change_p"))

Codes = tuple[Integers, Integers]  # the bin of each sorted row, in the reference and in the monitor window


class SafeTables:
    """Keeps one window's tables of amounts private. `claimants` is each row's fraction of a claimant."""

    def __init__(self, claimants: Floats) -> None:
        self._rows = np.flatnonzero(claimants)
        self._claimants = claimants.take(self._rows)
        self._shown: list[tuple[Integers, Integers]] = []  # each table's cell for each claim, and a sample of claims

    def add(self, codes: Integers, count: int, *, ordered: bool, remember: bool = True) -> Integers:
        """For each of a new table's bins, the first bin of the group that it may be shown in.

        With `remember`, later tables are kept safe from this one too.

        One claimant of the third postcode lives in the first region, so that postcode is joined with one of the first:

        >>> tables, region = SafeTables(np.ones(31)), np.repeat([0, 1], [21, 10])
        >>> postcode = np.repeat([0, 1, 2], [12, 8, 11])
        >>> tables.add(region, 2, ordered=False).tolist(), tables.add(postcode, 3, ordered=False).tolist()
        ([0, 1], [0, 1, 1])
        """
        bins = codes.take(self._rows)
        group = shown_with(totals_by_bin(self._claimants, bins, count), ordered=ordered)
        cells = group.take(bins)
        own_sample = _sample(cells)
        for other, its_sample in [] if is_thin(self._claimants.sum()) else self._shown:
            while exposed := self._exposed(cells, other, np.concatenate([own_sample, its_sample]), count):
                group = _joined(group, totals_by_bin(self._claimants, cells, count), *exposed, ordered)
                cells = group.take(bins)
        if remember:
            self._shown.append((cells, _sample(cells)))
        return group

    def _exposed(self, cells: Integers, other: Integers, sample: Integers, count: int) -> tuple[Flags, Flags] | None:
        """Finds a set of cells that only a few claimants link to the rest, if there is one.

        Returns the new table's cells in that set, and its cells that lie next to the set.
        """
        size = count + int(other.max(initial=0)) + 1

        def links(claims: Integers | slice) -> Floats:
            pairs = cells[claims] * size + count + other[claims]
            shared = np.bincount(pairs, self._claimants[claims], size * size).reshape(size, size)
            return (shared + shared.T).astype(float)

        # More claims only strengthen the links, so cells that a sample ties firmly into one set are safe.
        if len(sample) < len(cells) and [is_weak for _, is_weak in _sets(links(np.unique(sample)))] == [False]:
            return None
        shared = links(slice(None))
        for members, is_weak in _sets(shared):
            if is_weak:
                is_near = shared @ (members + shared @ members) > 0
                return members[:count], (is_near & ~members)[:count]
        return None


def _sample(cells: Integers) -> Integers:
    """The positions of all the claims of each small cell, and of some of each large one."""
    sizes = np.bincount(cells)
    step = 1 + sizes // _SAMPLED_A_CELL
    kept = np.arange(len(cells)) % step.take(cells) == 0
    is_missed = np.bincount(cells[kept], minlength=len(sizes)) == 0
    return np.flatnonzero(kept | is_missed.take(cells))


def _sets(links: Floats) -> list[tuple[Flags, bool]]:
    """Sets of cells that nothing links to the rest, and last, if there is one, a set that only a few claimants link.

    The flag is True for that last set. This is Nagamochi and Ibaraki's search for a minimum cut: list the cells
    so that each has the strongest links to those before it. It takes at least that many claimants to part a cell from
    its predecessor, so where those are enough, the two are merged.
    """
    used = links.any(axis=1)
    members, links, found = np.eye(len(links), dtype=bool)[used], links[np.ix_(used, used)], []
    while len(links):
        strength = links.sum(axis=1)
        found += [(each, False) for each in members[strength == 0]]
        if is_thin(strength).any():
            return [*found, (members[is_thin(strength).argmax()], True)]
        ties, merged_into = np.where(strength > 0, 0, -np.inf), np.full(len(links), -1)
        number = -1
        for _ in range(np.count_nonzero(strength)):
            at = ties.argmax()
            number += not ties[at] or bool(is_thin(ties[at]))
            merged_into[at], ties[at] = number, -np.inf
            ties += links[at]
        merged = merged_into == np.arange(number + 1)[:, None]
        members, links = merged @ members, merged @ links @ merged.T
        np.fill_diagonal(links, 0)
    return found


def _joined(group: Integers, claimants: Floats, inside: Flags, beside: Flags, ordered: bool) -> Integers:
    """Joins a group `inside` the exposed set with one `beside` it, the smallest pair. Ordered bins must adjoin."""
    if not ordered:
        first, last = sorted(np.where(side, claimants, np.inf).argmin() for side in (inside, beside))
        return np.where(group == last, first, group)
    used = np.flatnonzero(claimants).tolist()
    edges = [[low, high] for low, high in pairwise(used) if inside[low] != inside[high]]
    low, high = min(edges, key=lambda pair: (not beside[pair].any(), claimants[pair].sum()))
    return np.where((group >= low) & (group <= high), low, group)


@dataclass(frozen=True)
class Layout:
    """How a table's bins are shown, so that no amount rests on only a few claimants."""

    labels: list[str]
    group: Integers  # for each bin, the first of those that it is joined with
    is_hidden: Flags  # the groups whose reference figures are withheld, since they would expose a few claimants

    @classmethod
    def plain(cls, labels: list[str]) -> "Layout":
        return cls(labels, np.arange(len(labels)), np.zeros(len(labels), bool))


class Layouts:
    """Lays out the tables of two windows in turn, each safe against subtraction from those before it."""

    def __init__(self, *samples: Sample) -> None:
        """Takes the reference and the monitor window of a model of amounts, or neither: counts are not private."""
        self._tables = [SafeTables(each.policies.claimant_shares(each.actual)) for each in samples]

    def of(self, labels: list[str], codes: Codes, *, ordered: bool = False, remember: bool = True) -> Layout:
        """Joins bins until the table is safe to publish. With `remember`, later tables are checked against it."""
        if not self._tables:
            return Layout.plain(labels)
        (reference, monitor), count = self._tables, len(labels)
        group = monitor.add(codes[1], count, ordered=ordered, remember=remember)
        earlier = reference.add(group.take(codes[0]), count, ordered=ordered, remember=remember)
        is_hidden = np.bincount(earlier, minlength=count)[earlier] > 1
        return Layout(group_labels(labels, group, ordered=ordered), group, is_hidden)


def segments(reference: Sample, monitor: Sample, codes: Codes, layout: Layout) -> list[Cell]:
    """A/E = Σ actual / Σ expected in each of the layout's groups of bins, with the tests of cells.py.

    >>> sample, codes = Sample.of([10, 30], [10, 20]), (np.array([0, 1]),) * 2
    >>> [(cell.label, cell.ae) for cell in segments(sample, sample, codes, Layout.plain(["town", "country"]))]
    [('town', 1.0), ('country', 1.5)]
    """
    (was, now), count = codes, len(layout.labels)
    if (layout.group != np.arange(count)).any():
        was, now = layout.group.take(was), layout.group.take(now)
    before, after = tabulate(reference, was, count), tabulate(monitor, now, count)
    cells = describe(layout.labels, before, after, compare(before, after))
    return [
        cell.model_copy(update=_OF_THE_REFERENCE) if hidden else cell
        for cell, hidden in zip(cells, layout.is_hidden[np.flatnonzero(after.exposure)], strict=True)
    ]
