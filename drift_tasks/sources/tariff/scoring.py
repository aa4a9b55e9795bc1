"""Scores rows with a rating table."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.config.tariff import Tariff
from drift_tasks.errors import InputError, Part, Private
from drift_tasks.sources.table import Need, Rows, Table
from drift_tasks.sources.tariff.lookup import DEFAULT, MISSING, NO_ROW, Lookup, lookups
from drift_tasks.sources.values import label, without_float32_noise
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, Integers, take
from drift_tasks.stats.policies import FEWEST_POLICIES

_MOST_NAMED = 5  # an error message names at most this many values that the rating table lacks
_HINT = " The rating table has bands of it. If the column holds the bands' names, make it a categorical feature."


@dataclass(frozen=True)
class Scores:
    rate: Floats  # or a probability
    notes: list[str]  # sentences for the report


def prediction_needs(column: str, tariff: Tariff | None) -> list[Need]:
    """The columns to read: the stored predictions or, if a rating table computes them, its rating factors."""
    if tariff is None:
        return [Need(column, "numeric")]
    need = partial(Need, named_by=tariff.file.name)
    return [
        need(name, "numeric", hint=_HINT) if name in tariff.banded else need(name, "categorical")
        for name in tariff.table.factors
    ]


def rough_predictions(spec: ModelSpec, column: str, table: Table, rows: Rows = None) -> Floats:
    """Each row's prediction, unchecked and NaN where there is none, for use before faulty rows are left out."""
    if spec.tariff is None:
        return table.read(column, "numeric", rows)
    return score(spec.tariff, spec, table, rows, refuse=False).rate


def score(tariff: Tariff, spec: ModelSpec, table: Table, rows: Rows, *, refuse: bool = True) -> Scores:
    """Each row's rate under the rating table. A row that it has no relativity for is refused, or else gets NaN."""

    def factor(name: str) -> FeatureValues:
        if name in tariff.banded:
            return without_float32_noise(table.read(name, "numeric", rows))
        return table.read(name, "categorical", rows)

    def policies(among: Integers) -> int:
        column = (spec.columns and spec.columns.policy_id) or "policy_id"
        return len(np.unique(table.read(column, "key", rows)[among])) if table.has(column, "key") else len(among)

    rate, notes = np.full(table.rows if rows is None else len(rows), tariff.table.base), []
    faults: list[Part] = []
    for lookup in lookups(tariff):
        values = [factor(name) for name in lookup.table.factors]
        found, defaulted = lookup.rows(values)
        if refuse and found.min(initial=0) == NO_ROW:
            faults += _lacking(lookup, values, np.flatnonzero(found == NO_ROW), policies)
        rate *= np.append(lookup.relativities, np.nan).take(found)
        if defaulted:
            notes.append(
                f"{tariff.file.name} gives its default relativity of {lookup.table.name} to {_rows(defaulted)}."
            )
    if faults:
        raise InputError(
            f"{tariff.file.name} cannot score every row of {table.name}.",
            *faults,
            f" Correct the data, or give the table those levels: {MISSING} is for an empty value, "
            f"and {DEFAULT} for any.",
        )
    return Scores(rate / (1 + rate) if spec.traits.is_binary else rate, notes)


def _lacking(
    lookup: Lookup, values: list[FeatureValues], unrated: Integers, policies: Callable[[Integers], int]
) -> list[Part]:
    """The message on values that the table lacks. A value that few policies have is marked as private."""

    def names(column: FeatureValues) -> list[str]:
        if isinstance(column, Categories):
            return [column.names[code] if code >= 0 else MISSING for code in column.codes.tolist()]
        distinct, place = np.unique(column, return_inverse=True)
        return np.array([label(value) or MISSING for value in distinct.tolist()])[place].tolist()

    keys = [" × ".join(each) for each in zip(*(names(take(column, unrated)) for column in values), strict=True)]
    counts, as_array = Counter(keys), np.array(keys)
    many = "1 value" if len(counts) == 1 else f"{len(counts):,} values"
    parts: list[Part] = [f" It lacks {many} of {lookup.table.name}, in {_rows(len(unrated))}"]
    for key, count in counts.most_common(_MOST_NAMED):
        words = f"; {key!r} in {count:,}"
        parts.append(words if policies(unrated[as_array == key]) >= FEWEST_POLICIES else Private(words))
    return [*parts, "."]


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
