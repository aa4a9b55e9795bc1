"""Tables of A/E by the bins of a feature, laid out so that they reveal no amount of only a few claimants."""

from dataclasses import dataclass

import numpy as np

from drift_tasks.stats.arrays import Flags, Integers
from drift_tasks.stats.cells import Cell, compare, describe, tabulate
from drift_tasks.stats.disclosure import SafeTables
from drift_tasks.stats.policies import group_labels
from drift_tasks.stats.sample import Sample

_OF_THE_REFERENCE = dict.fromkeys(("reference_ae", "reference_rebalanced", "change", "change_z", "change_p"))

Codes = tuple[Integers, Integers]  # the bin of each sorted row, in the reference and in the monitor window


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
        self._tables = [SafeTables(each.actual, each.policies) for each in samples]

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
