"""Spreads independent NumPy work over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Each thread holds a few columns, so their number bounds the memory.
THREADS = min(os.cpu_count() or 1, 4)
_ROWS_WORTH_A_THREAD = 20_000  # With fewer rows, starting a thread takes longer than the work.
_MOST_ROWS = 4_000_000  # above this, working on several columns at once would cost too much memory


def parallel_map(
    work: Callable[[Item], Answer], items: Iterable[Item], *, rows: int, most_rows: float = _MOST_ROWS
) -> list[Answer]:
    """Answers come in the order of `items`, so they do not depend on the number of threads."""
    if THREADS == 1 or not _ROWS_WORTH_A_THREAD <= rows <= most_rows:
        return list(map(work, items))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))
