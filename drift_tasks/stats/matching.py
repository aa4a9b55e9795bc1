"""Which rows lie in a part of the book."""

from collections.abc import Callable

import numpy as np

from drift_tasks.errors import InputError
from drift_tasks.stats.arrays import Categories, FeatureValues, Flags
from drift_tasks.stats.where import Condition, Range, Where, spelling


def rows_where(where: Where | None, feature: Callable[[str], FeatureValues], rows: int) -> Flags:
    """Flags the rows that meet `where`. Case is ignored unless the exact spelling exists. Ranges exclude missing.

    >>> columns = {"age": np.array([17, 18, 25, np.nan]), "region": Categories(np.array([0, 0, 1, -1]), ["A", "B"])}
    >>> rows_where({"age": Range(start=18), "region": ["a"]}, columns.get, 4).tolist()
    [False, True, False, False]
    """
    inside = np.ones(rows, bool)
    for name, condition in (where or {}).items():
        inside &= _meets(name, condition, feature(name))
    return inside


def rows_in_any(parts: list[Where], feature: Callable[[str], FeatureValues], rows: int) -> Flags:
    inside = np.zeros(rows, bool)
    for where in parts:
        inside |= rows_where(where, feature, rows)
    return inside


def _meets(name: str, condition: Condition, values: FeatureValues) -> Flags:
    if isinstance(values, Categories):
        if isinstance(condition, Range):
            raise InputError(f"{name!r} is categorical, so `where` takes a list of its categories, and not a range.")
        loose = {spelling(level) for level in condition if level is not None and level not in values.names}
        named = [category in condition or spelling(category) in loose for category in values.names]
        return np.array([*named, None in condition]).take(values.codes)
    if isinstance(condition, Range):
        start = -np.inf if condition.start is None else condition.start
        return (values >= start) & (values < (np.inf if condition.below is None else condition.below))
    try:
        numbers = [float(spelling(level)) for level in condition if level is not None]
    except ValueError:
        raise InputError(f"{name!r} is numeric, so `where` takes a range, such as {{from: 18, below: 25}}.") from None
    return np.isin(values, numbers) | (np.isnan(values) & (None in condition))
