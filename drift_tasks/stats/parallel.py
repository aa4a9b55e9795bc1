"""Spreads independent NumPy work over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

# Each thread holds a few columns, so their number bounds the memory.
THREADS = min(os.cpu_count() or 1, 4)
_ROWS_WORTH_A_THREAD = 20_000  # fewer are done before a thread has started


def parallel_map(work: Callable[[Item], Answer], items: Iterable[Item], *, rows: int) -> list[Answer]:
    """Answers come in the order of `items`, so they do not depend on the number of threads."""
    if rows < _ROWS_WORTH_A_THREAD or THREADS == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))
