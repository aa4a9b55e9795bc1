"""Reconciliations: every row that comes in is used, or is left out for a stated reason."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from drift_tasks.sources.window import Reconciliation, Tally
from drift_tasks.stats.arrays import Flags, Floats, Integers
from drift_tasks.stats.policies import count_distinct, is_thin


def tally(
    label: str, rows: int, exposure: Floats | None = None, actual: Floats | None = None, policy: Integers | None = None
) -> Tally:
    """A reconciliation line, flagged if it covers few policies. Without `policy`, each row counts as a policy."""
    few = is_thin(rows if policy is None else count_distinct(policy))
    claimed = np.flatnonzero(np.abs(actual) > 0) if actual is not None else np.zeros(0, int)
    return Tally(
        label=label,
        rows=rows,
        exposure=rounded_total(exposure),
        actual=rounded_total(actual),
        few_policies=bool(few),
        few_claimants=bool(is_thin(len(claimed) if policy is None else count_distinct(policy[claimed]))),
    )


@dataclass
class Ledger:
    """Tracks which rows of a table are still in use."""

    table: str
    received: str
    exposure: Floats | None
    actual: Floats | None
    policy: Integers | None

    def __post_init__(self) -> None:
        self.kept = np.ones(len(cast(Floats, self.actual if self.exposure is None else self.exposure)), bool)
        self.left_out: list[Tally] = []
        self.noted: list[Tally] = []

    def leave_out(self, label: str, rows: Flags) -> int:
        """Leaves out the `rows` still in use, and counts them. A row is thus counted only under its first reason."""
        places = np.flatnonzero(rows & self.kept)
        if len(places):
            self.left_out.append(self._tally(label, places))
            self.kept[places] = False
        return len(places)

    def note(self, label: str, rows: Flags) -> int:
        places = np.flatnonzero(rows & self.kept)
        if len(places):
            self.noted.append(self._tally(label, places))
        return len(places)

    def close(self, used: Tally | None = None) -> Reconciliation:
        return Reconciliation(
            table=self.table,
            received=tally(self.received, len(self.kept), self.exposure, self.actual),
            used=used or self._tally("Used", np.flatnonzero(self.kept)),
            left_out=self.left_out,
            noted=self.noted,
        )

    def _tally(self, label: str, places: Integers) -> Tally:
        columns: tuple[Any, ...] = (self.exposure, self.actual, self.policy)
        return tally(label, len(places), *(c if c is None else c[places] for c in columns))


def rounded_total(column: Floats | None) -> float | None:
    """The sum to twelve digits, since the last ones depend on the order of the rows."""
    if column is None:
        return None
    total = column.sum()
    return float(f"{np.nansum(column) if np.isnan(total) else total:.12g}")
