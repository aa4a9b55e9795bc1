"""Reads a rating table's levels and bands, finds each risk's row, and refuses a table that gives a risk two rows."""

import math
import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import pairwise

import numpy as np

from drift_tasks.config.tariff import FactorTable, Tariff
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.table import folded
from drift_tasks.stats.arrays import Categories, FeatureValues, Integers
from drift_tasks.stats.where import spelling

DEFAULT = "Other / Unknown"
MISSING = "(missing)"

_DEFAULT = re.compile(r"\(?(other ?/ ?unknown|other \(lumped\)|default|all others?|any other|otherwise|else|\*)\)?")
_OTHER = re.compile(r"\(?others?\)?")
_MISSING = re.compile(r"\(?(missing|null|blank)\)?")
_NO_NUMBER = re.compile(r"\(?(unknown|not known|n/?a|nan|none)\)?")  # among categories, NA may be North America

_THOUSANDS = r"[1-9]\d{0,2}(?:[, ]\d{3})+(?:\.\d+)?"
_NUMBER = rf"[+-]?(?:{_THOUSANDS}|(?:0|[1-9]\d*)(?:[.,]\d+)?(?:e[+-]?\d+)?|inf(?:inity)?|∞)"
_END = rf"({_NUMBER})?"
# The separator that cannot be part of a number is tried first.
_INTERVALS = [re.compile(rf"([\[(\]]) ?{_END} ?{comma} ?{_END} ?([\])\[])") for comma in (";", ", ", ",")]
_FORMS = [
    (re.compile(pattern.replace("LOW", f"(?P<low>{_NUMBER})").replace("HIGH", f"(?P<high>{_NUMBER})")), low, high)
    for pattern, low, high in (
        # The wording, and whether its lower and its upper end belong to the band.
        ("LOW ?(?:-|to) ?(?:<|under |below )HIGH", True, False),
        ("LOW ?(?:-|to|\\.\\.) ?HIGH", True, True),
        ("(?:<=|≤|up to) ?HIGH", True, True),
        ("HIGH (?:and|or) (?:under|below|less|fewer)", True, True),
        ("(?:<|under|below|less than) ?HIGH", True, False),
        ("(?:>=|≥|from) ?LOW", True, False),
        ("LOW ?(?:\\+|plus|(?:and|or|&) (?:over|above|more))", True, False),
        ("(?:>|over|above|more than) ?LOW", False, False),
    )
]

NO_ROW = -1

_MOST_CELLS = 20_000_000  # of a table with several factors, at four bytes each
_FEW_EDGES = 40  # up to which comparing with each is faster than a binary search
_MOST_NAMED = 5  # faults in one message


@dataclass(frozen=True)
class Band:
    """The numbers from `start` to below `end`. An included upper end is stored as the next float above it."""

    start: float
    end: float
    last: Decimal | None = None  # an included upper end, with the decimals that it was written to
    is_point: bool = False


def is_default(level: str) -> bool:
    return bool(_DEFAULT.fullmatch(folded(level)))


def is_other(level: str) -> bool:
    """A plain "Other" is a default row, unless the data have a category of that name."""
    return bool(_OTHER.fullmatch(folded(level)))


def is_missing(level: str, *, among_numbers: bool) -> bool:
    return bool(_MISSING.fullmatch(folded(level)) or (among_numbers and _NO_NUMBER.fullmatch(folded(level))))


def is_range(level: str) -> bool:
    """Whether the level is a band of more than one number."""
    return bool((band := band_of(level)) and not band.is_point)


def are_bands(levels: list[str]) -> bool:
    """Whether most levels read as bands, which allows for a typo. Single numbers alone count as categories."""
    ordinary = {
        each for each in levels if not (is_default(each) or is_other(each) or is_missing(each, among_numbers=True))
    }
    return 2 * len(list(filter(band_of, ordinary))) > len(ordinary) and any(map(is_range, ordinary))


def band_of(level: str) -> Band | None:
    """
    >>> [(band.start, band.end) for band in map(band_of, ["[18, 25)", "< 18", "£10,000+", "[1,5; 2,5)"])]
    [(18.0, 25.0), (-inf, 18.0), (10000.0, inf), (1.5, 2.5)]
    """
    text = re.sub("[£$€¥]", "", re.sub("[–—−]", "-", folded(level)))
    if re.fullmatch(_NUMBER, text):
        point = _band(text, text, True, True)
        return point and replace(point, is_point=True)
    for interval in _INTERVALS:
        if found := interval.fullmatch(text):
            return _band(found[2], found[3], found[1] == "[", found[4] == "]")
    for form, has_low, has_high in _FORMS:
        if found := form.fullmatch(text):
            return _band(found.groupdict().get("low"), found.groupdict().get("high"), has_low, has_high)
    return None


def joined_up(bands: dict[str, Band]) -> dict[str, Band]:
    """Where 18-24 is followed by 25-29, or 0-9.99 by 10-19.99, the first band runs up to the start of the second.

    >>> joined_up({level: band_of(level) for level in ("18-24", "25-29")})["18-24"].end
    25.0
    """
    if all(band.is_point for band in bands.values()):
        return bands
    starts = {band.start for band in bands.values()}

    def extended(band: Band) -> Band:
        if band.last is None:
            return band
        following = float(band.last + Decimal(1).scaleb(min(int(band.last.as_tuple().exponent), 0)))
        has_start_between = any(band.end <= start < following for start in starts)
        return replace(band, end=following) if following in starts and not has_start_between else band

    return {level: extended(band) for level, band in bands.items()}


def gaps(bands: dict[str, Band]) -> list[tuple[str, str]]:
    """The neighbouring bands that leave numbers between them. A code such as -1 may stand apart."""
    ordered = sorted(bands, key=lambda level: (bands[level].start, bands[level].end))
    ranges = [at for at, level in enumerate(ordered) if not bands[level].is_point]
    found, reached = [], -math.inf
    for lower, upper in pairwise(ordered[ranges[0] : ranges[-1] + 1] if ranges else []):
        reached = max(reached, bands[lower].end)
        if reached < bands[upper].start:
            found.append((lower, upper))
    return found


def band_text(start: float, end: float) -> str:
    """
    >>> band_text(18, 25), band_text(math.nextafter(0.5, 1), math.nextafter(2, 3)), band_text(60, math.inf)
    ('[18, 25)', '(0.5, 2]', '[60, inf)')
    """

    def written(edge: float) -> tuple[str, bool]:
        """The edge, and whether it lies just above the number that is written."""
        at, below = (repr(float(each)).removesuffix(".0") for each in (edge, math.nextafter(edge, -math.inf)))
        return (below, True) if len(below) < len(at) else (at, False)

    (low, excluded), (high, included) = written(start), written(end)
    return f"{'(' if excluded or start == -math.inf else '['}{low}, {high}{']' if included else ')'}"


def _band(low: str | None, high: str | None, has_low: bool, has_high: bool) -> Band | None:
    first, last = _number(low or "-inf"), _number(high or "inf")
    has_high = has_high and last.is_finite()
    start = float(first) if has_low or first.is_infinite() else math.nextafter(float(first), math.inf)
    end = math.nextafter(float(last), math.inf) if has_high else float(last)
    return Band(start, end, last if has_high else None) if start < end else None


def _number(text: str) -> Decimal:
    is_grouped = re.fullmatch(f"[+-]?{_THOUSANDS}", text)
    return Decimal(re.sub("[, ]", "", text) if is_grouped else text.replace(",", ".").replace("∞", "inf"))


class Axis:
    """Sorts a factor's values into cells, which are so fine that each level is a run of whole cells.

    The last two cells are for a category that no level names, and for a missing value.
    """

    def __init__(self, factor: str, levels: Sequence[str], is_numeric: bool, file: str) -> None:
        self.factor, self.is_numeric = factor, is_numeric
        levels = list(dict.fromkeys(levels))
        self.missing = {level for level in levels if is_missing(level, among_numbers=is_numeric)}
        self.defaults = {level for level in levels if is_default(level) or (is_numeric and is_other(level))}
        self.named = [level for level in levels if level not in self.defaults and level not in self.missing]
        self.other = None if self.defaults else next(filter(is_other, self.named), None)
        bands = {level: band_of(level) for level in self.named} if is_numeric else {}
        if unread := [level for level, band in bands.items() if band is None]:
            raise InputError(
                f"In {file}, {unread[0]!r} is no band of {factor}. Write bands as [18, 25), "
                "or give it as categorical in ",
                Setting("features"),
                " if the data hold the levels' names.",
            )
        self.bands = joined_up({level: band for level, band in bands.items() if band})
        self.edges = sorted({edge for band in self.bands.values() for edge in (band.start, band.end)})
        spellings = [] if is_numeric else dict.fromkeys(map(spelling, self.named))
        self._categories = {category: cell for cell, category in enumerate(spellings)}
        # A spreadsheet saves 01 as 1, so codes also match by their value, unless two levels have the same value.
        codes = {_code(category): cell for category, cell in self._categories.items()}
        self._codes = codes if len(codes) == len(self._categories) else {}
        self.size = (len(self.edges) + 1 if is_numeric else len(self._categories)) + 2

    def cells_of_level(self, level: str) -> slice:
        if level in self.defaults:
            return slice(0, self.size)
        if level in self.missing:
            return slice(self.size - 1, self.size)
        if self.is_numeric:
            band = self.bands[level]
            return slice(bisect(self.edges, band.start), bisect(self.edges, band.end))
        cell = self._categories[spelling(level)]
        return slice(cell, cell + 1)

    def cells(self, values: FeatureValues) -> Integers:
        if isinstance(values, Categories):
            return np.array([*map(self._cell_of_category, values.names), self.size - 1], np.intp).take(values.codes)
        if len(self.edges) > _FEW_EDGES:
            return np.where(np.isnan(values), self.size - 1, np.searchsorted(self.edges, values, side="right"))
        cells = np.isnan(values).view(np.uint8) * np.uint8(self.size - 1)
        for edge in self.edges:
            cells += (values >= edge).view(np.uint8)
        return cells

    def names(self, category: str) -> bool:
        return self._cell_of_category(category) != self.size - 2

    def _cell_of_category(self, category: str) -> int:
        if (cell := self._categories.get(spelling(category))) is not None:
            return cell
        if is_missing(category, among_numbers=False) and self.missing:
            return self.size - 1
        return self._codes.get(_code(category), self.size - 2)


class Lookup:
    def __init__(self, table: FactorTable, banded: Sequence[str], file: str) -> None:
        self.table, self._file = table, file
        self.axes = [
            Axis(factor, [levels[at] for levels, _ in table.rows], factor in banded, file)
            for at, factor in enumerate(table.factors)
        ]
        self.relativities = np.array([relativity for _, relativity in table.rows])
        self._defaulted = [
            tuple(level in axis.defaults for axis, level in zip(self.axes, levels, strict=True))
            for levels, _ in table.rows
        ]
        if math.prod(axis.size for axis in self.axes) > _MOST_CELLS:
            raise InputError(f"The table of {table.name} in {file} has too many cells. Group its levels.")
        self._row_of_cell = self._filled()
        self._refuse_gaps()

    def rows(self, values: Sequence[FeatureValues], *, other_is_default: bool = False) -> tuple[Integers, int]:
        """Each risk's row of the table, or NO_ROW; and how many risks have a default row."""
        cells: Integers = np.zeros(0, np.intp)
        as_other = 0
        for axis, column in zip(self.axes, values, strict=True):
            own = axis.cells(column)
            categories = column.names if isinstance(column, Categories) else []
            if axis.other and (other_is_default or not any(map(is_other, categories))):
                unnamed = np.flatnonzero(own == axis.size - 2 if axis.missing else own >= axis.size - 2)
                own[unnamed], as_other = axis.cells_of_level(axis.other).start, max(as_other, len(unnamed))
            cells = own if axis is self.axes[0] else np.multiply(cells, axis.size, dtype=np.intp) + own
        rows = self._row_of_cell.take(cells)
        is_default_row = np.array([*map(any, self._defaulted), False])
        return rows, as_other + (int(np.count_nonzero(is_default_row.take(rows))) if is_default_row.any() else 0)

    def _filled(self) -> Integers:
        """Each cell's row. A named level overrides a default, and the first factor's level overrides the second's."""
        shape = [axis.size for axis in self.axes]
        filled, clashes = np.full(shape, NO_ROW, np.int32), []
        for defaulted in sorted(set(self._defaulted), key=lambda flags: (sum(flags), flags), reverse=True):
            layer = np.full(shape, NO_ROW, np.int32)
            for row in (row for row, flags in enumerate(self._defaulted) if flags == defaulted):
                levels = self.table.rows[row][0]
                cells = tuple(axis.cells_of_level(level) for axis, level in zip(self.axes, levels, strict=True))
                if (earlier := int(layer[cells].max())) != NO_ROW:
                    clashes.append((self.table.rows[earlier][0], levels))
                layer[cells] = row
            filled = np.where(layer == NO_ROW, filled, layer)
        if clashes:
            raise InputError(
                f"In {self._file}, {self.table.name} has {_listed(list(self._described(clashes)))}. Give each risk one "
                "relativity. A band such as [18, 25) holds 18 but not 25, and 18-25 holds both."
            )
        return filled.ravel()

    def _described(self, clashes: list[tuple[tuple[str, ...], tuple[str, ...]]]) -> Iterator[str]:
        written = [spelling(" × ".join(levels)) for levels, _ in self.table.rows]
        for first, second in dict.fromkeys((" × ".join(one), " × ".join(other)) for one, other in clashes):
            if spelling(first) == spelling(second):
                yield f"the level {first!r} repeated, {written.count(spelling(first))} times in all"
            else:
                yield f"an overlap of {first!r} and {second!r}"

    def _refuse_gaps(self) -> None:
        """Refuses gaps between bands, except in a table of several factors, where a default row may fill them."""
        for axis in self.axes:
            if (len(self.axes) == 1 or not axis.defaults) and (found := gaps(axis.bands)):
                between = _listed([f"between {lower!r} and {upper!r}" for lower, upper in found])
                many = "a gap" if len(found) == 1 else f"{len(found)} gaps"
                raise InputError(
                    f"In {self._file}, the bands of {axis.factor} have {many}: {between}. "
                    f"Make each band start where the last ends; a row {DEFAULT} does not fill a gap."
                )


def lookups(tariff: Tariff) -> list[Lookup]:
    return [Lookup(table, tariff.banded, tariff.file.name) for table in tariff.table.tables]


def _listed(faults: list[str]) -> str:
    more = f"; and {len(faults) - _MOST_NAMED:,} more" if len(faults) > _MOST_NAMED else ""
    return "; ".join(faults[:_MOST_NAMED]) + more


def _code(category: str) -> str:
    return repr(float(category.replace(",", "."))) if re.fullmatch(r"\d{1,15}([.,]\d+)?", category) else category
