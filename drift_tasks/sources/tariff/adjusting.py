"""Multiplies a rating table by further factors, so that the product is again a rating table."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np

from drift_tasks.config.tariff import FactorTable, Tariff
from drift_tasks.sources.tariff.lookup import DEFAULT, MISSING, NO_ROW, Axis, Lookup, band_text
from drift_tasks.stats.arrays import Categories, FeatureValues, Floats, take
from drift_tasks.stats.matching import rows_where
from drift_tasks.stats.where import Range, Where, spelling

Feature = Callable[[str], FeatureValues]

UNNAMED = "\0"  # a stand-in for any category that the table does not list, and so prices by its default row


@dataclass(frozen=True)
class Split:
    """The band edges or categories of one feature at which an adjustment's multiplier may change."""

    edges: Sequence[float] = ()
    categories: Sequence[str] = ()
    missing: bool = False  # a missing value may have a multiple of its own


@dataclass(frozen=True)
class Adjustment:
    """A multiple that depends only on the features in `splits`."""

    multiples: Callable[[Feature, int], Floats]  # takes the rows' features, and their number
    splits: dict[str, Split]

    @property
    def features(self) -> frozenset[str]:
        return frozenset(self.splits)

    @classmethod
    def loading(cls, factor: float, where: Where | None, numeric: Sequence[str]) -> Self:
        splits = {}
        for name, condition in (where or {}).items():
            if isinstance(condition, Range):
                splits[name] = Split(edges=[end for end in (condition.start, condition.below) if end is not None])
                continue
            named = [level for level in condition if level is not None]
            points = [float(spelling(level)) for level in named] if name in numeric else []
            edges = [edge for point in points for edge in (point, math.nextafter(point, math.inf))]
            splits[name] = Split(edges, [] if name in numeric else named, None in condition)
        return cls(lambda feature, rows: np.where(rows_where(where, feature, rows), factor, 1.0), splits)


def combined(adjustments: Iterable[Adjustment], feature: Feature, rows: int) -> Floats:
    """For each row, the product of the adjustments."""
    return np.prod([np.ones(rows), *(each.multiples(feature, rows) for each in adjustments)], axis=0)


@dataclass(frozen=True)
class Cells:
    """The rows of one table, cut so finely that each adjustment is the same throughout each row."""

    table: FactorTable  # each row keeps the relativity of the row that it was cut from
    values: dict[str, FeatureValues]  # a typical value of each factor, for each row

    def multiples(self, adjustments: Sequence[Adjustment]) -> Floats:
        """For each row, the product of the `adjustments` that depend on exactly this table's factors."""
        own = (each for each in adjustments if each.features == set(self.table.factors))
        return combined(own, self.values.__getitem__, len(self.table.rows))


def cut_for(tariff: Tariff, adjustments: Sequence[Adjustment], numeric: Sequence[str]) -> list[Cells]:
    """The tariff's tables, and then a table of ones for each further set of features that an adjustment depends on."""
    tables = {frozenset(table.factors): table for table in tariff.table.tables}
    for factors in (tuple(each.splits) for each in adjustments if each.splits):
        tables.setdefault(frozenset(factors), FactorTable(factors=factors, rows=[((DEFAULT,) * len(factors), 1.0)]))
    cut = []
    for features, table in tables.items():
        own = [each for each in adjustments if each.features == features]
        cut.append(_cut(Lookup(table, numeric, tariff.file.name), own) if own else Cells(table, {}))
    return cut


def _cut(lookup: Lookup, adjustments: list[Adjustment]) -> Cells:
    """Crosses the finer levels of each factor, and keeps the combinations that the table has a relativity for."""
    axes = [dict(_levels(axis, [each.splits[axis.factor] for each in adjustments])) for axis in lookup.axes]
    places = np.indices([len(levels) for levels in axes]).reshape(len(axes), -1)
    values = [take(_column(axis, levels), at) for axis, levels, at in zip(lookup.axes, axes, places, strict=True)]
    found, _ = lookup.rows(values, other_is_default=True)
    factors, crossed, kept = lookup.table.factors, list(product(*axes)), np.flatnonzero(found != NO_ROW)
    table = FactorTable(factors=factors, rows=[(crossed[at], lookup.relativities[found[at]]) for at in kept])
    return Cells(table, {name: take(column, kept) for name, column in zip(factors, values, strict=True)})


def _levels(axis: Axis, splits: list[Split]) -> Iterator[tuple[str, str | float | None]]:
    """Each level's name, kept as written unless it was split, and a value inside it. None is a missing value."""
    if axis.is_numeric:
        yield from _bands(axis, [edge for split in splits for edge in split.edges])
    else:
        yield from ((level, level) for level in axis.named)
        further = {spelling(name): name for split in splits for name in split.categories if not axis.names(name)}
        yield from ((name, name) for name in further.values() if axis.defaults or axis.other)
    has_missing = bool(axis.missing) or any(split.missing for split in splits)
    if has_missing:
        yield min(axis.missing, default=MISSING), None
    if axis.defaults and not axis.is_numeric:
        yield min(axis.defaults), UNNAMED
    elif axis.defaults and not has_missing:
        yield min(axis.defaults), None


def _bands(axis: Axis, further: list[float]) -> Iterator[tuple[str, float]]:
    """The bands, cut at the `further` edges, each with a value in it. Numbers under a default row get bands too."""
    written = {(band.start, band.end): level for level, band in axis.bands.items()}
    edges = {*axis.edges, *further, *((-math.inf, math.inf) if axis.defaults else ())}
    for start, end in pairwise(sorted(edges)):
        inside = start if start > -math.inf else math.nextafter(end, start)
        yield written.get((start, end)) or band_text(start, end), inside


def _column(axis: Axis, levels: dict[str, str | float | None]) -> FeatureValues:
    if axis.is_numeric:
        return np.array([np.nan if value is None else value for value in levels.values()], float)
    codes = [-1 if value is None else at for at, value in enumerate(levels.values())]
    return Categories(np.array(codes), [str(value) if value else UNNAMED for value in levels.values()])
