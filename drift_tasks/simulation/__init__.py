"""Synthetic books with known drift, for the demo, `drift validate` and the tests."""

from typing import NamedTuple


class Suite(NamedTuple):
    """A suite's defaults. They stand here so that the command can list the suites without importing NumPy."""

    runs: int
    claims: int = 0  # expected in a window; 0 for a suite with sizes of its own


SUITES = {
    "verdicts": Suite(runs=100, claims=7000),
    "intervals": Suite(runs=200, claims=7000),
    "immature": Suite(runs=30),
    "trend": Suite(runs=20, claims=3500),
    "life": Suite(runs=10),
    "prices": Suite(runs=10, claims=3000),
    "shapes": Suite(runs=30, claims=7000),
    "changes": Suite(runs=30, claims=7000),
    "gain": Suite(runs=30, claims=7000),
    "loads": Suite(runs=20, claims=3000),
}
