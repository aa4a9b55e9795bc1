"""One window's A/E by the bins of a feature, beside another's."""

from drift_tasks.stats.arrays import Integers
from drift_tasks.stats.cells import Cell, compare, describe, tabulate
from drift_tasks.stats.sample import Sample


def segments(reference: Sample, monitor: Sample, labels: list[str], codes: tuple[Integers, Integers]) -> list[Cell]:
    """A/E = Σ actual / Σ expected in each bin, with the tests of cells.py. `codes` bins each sample's sorted rows.

    >>> import numpy as np
    >>> sample, codes = Sample.of([10, 30], [10, 20]), np.array([0, 1])
    >>> [(cell.label, cell.ae) for cell in segments(sample, sample, ["town", "country"], (codes, codes))]
    [('town', 1.0), ('country', 1.5)]
    """
    before, after = tabulate(reference, codes[0], len(labels)), tabulate(monitor, codes[1], len(labels))
    return describe(labels, before, after, compare(before, after))
