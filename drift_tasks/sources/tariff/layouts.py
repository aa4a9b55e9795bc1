"""Finds the base and the relativities in a sheet, in any of the layouts in which rating tables are saved.

| Layout | Is known by |
| --- | --- |
| Long | The headings factor, level and relativity |
| One factor's block | A heading relativity, with the levels, or from and to, on its left |
| A two-way grid | A title, a corner or a sheet's name such as "region × fuel" |

A factor that was passed over would misprice every row, so figures that belong to none of these are refused.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Any

from drift_tasks.errors import InputError
from drift_tasks.sources.saved.cells import TOTAL
from drift_tasks.sources.saved.sheets import Grid
from drift_tasks.sources.table import folded
from drift_tasks.sources.tariff.lookup import DEFAULT, are_bands, band_of
from drift_tasks.sources.values import label

RELATIVITY = ("relativity", "relativities", "multiplier")
_FACTOR = re.compile(r"(?:rating )?(?:factor|variable|feature)(?: name)? ?(\d*)")
_LEVEL = re.compile(r"(?:level|band|category|label|value)s? ?(\d*)")
_FROM = re.compile(r"(?:from|lower|min)(?: bound)?( [ab]| ?\d)?")
_TO = re.compile(r"(?:to|upper|max)(?: bound)?( [ab]| ?\d)?")
_BASE = re.compile(r"base(?: (?:rate|value|level|premium|frequency|severity|odds|relativity))?:?")
_BESIDE = re.compile(r"weight|exposure|fitted|coef(ficient)?|claims|policies|count|description|notes?|comments?")
_CURVES = ("slope", "log relativity")
_CROSS = re.compile(r" ?[×:*\\] ?| x | by ")
_ABOUT = re.compile(
    r"(model )?summary|index|contents|cover|notes?|read ?me|about|change ?log|coefficients|discretization impact"
)
_UNNAMED_SHEET = re.compile(r"(sheet|tabelle|feuil|blad|hoja|foglio) ?\d*|rating tables?")
_FIGURE = re.compile(r"[£$€¥]? ?[+-]?[\d.,][\d.,' ]*(e[+-]?\d+)? ?[%£$€¥]?", re.IGNORECASE)
_TITLE_ROWS = 3  # above a block's headings, in which its factor may be named


@dataclass(frozen=True)
class Line:
    """One relativity, as it was written. The base has no factors."""

    factors: tuple[str, ...]
    levels: tuple[str, ...]
    cell: Any
    place: str


def lines_of(sheets: dict[str, Grid], file: str) -> list[Line]:
    if "Pair stages" in sheets:
        raise InputError(f"{file} has pair stages, which cannot be read. Give them as two-way tables of relativities.")
    # A sheet's name is cut to 31 characters, and an index may give it in full.
    index = sheets.get("Index", [[]])
    names = {str(row[0]): str(row[1]) for row in index[1:]} if index and index[0][:2] == ["sheet", "variable"] else {}
    found: dict[str, list[Line]] = {}
    for name, grid in sheets.items():
        found[name] = _Sheet(grid, names.get(name, name), f"{name!r} in {file}" if len(sheets) > 1 else file).lines()
    for name in [name for name in found if name.endswith(" (matrix)")]:
        # The grid repeats another sheet. If it has been edited since, its levels are refused as repeated.
        factors = {line.factors for line in found[name]}
        twin = [line for other in found if other != name for line in found[other] if line.factors in factors]
        if sorted(label(line.cell) for line in twin) == sorted(label(line.cell) for line in found[name]):
            del found[name]
    return [line for lines in found.values() for line in lines]


class _Sheet:
    def __init__(self, grid: Grid, name: str, called: str) -> None:
        self._grid, self._name, self._called = grid, name, called
        self._text = {(row, at): label(cell) for row, cells in enumerate(grid) for at, cell in enumerate(cells)}
        self._width = max(map(len, grid), default=0)
        self._used: set[tuple[int, int]] = set()

    def lines(self) -> list[Line]:
        headings = [(row, column) for row, column in self._cells() if self._heads_relativities(row, column)]
        lines: list[Line] = []
        for row, column in headings:
            if (row, column) not in self._used:
                lines += self._long(row, column) or self._block(row, column, is_alone=len(headings) == 1)
        is_about = bool(_ABOUT.fullmatch(folded(self._name)))
        if not is_about:
            lines += self._grids()
        lines += self._bases()
        stray = [row for row, at in self._cells() if self._is_figure(row, at) and self._is_figure(row + 1, at)]
        # One figure by itself is a year or a version in a title.
        if stray and not is_about:
            raise InputError(
                f"The figures from {self._place(stray[0])} are not laid out as relativities. Head their column "
                "relativity, with the levels on its left; or move them to a sheet named Notes."
            )
        return lines

    def _long(self, top: int, column: int) -> list[Line]:
        factors, levels = self._headed(top, _FACTOR), self._headed(top, _LEVEL)
        starts, ends = self._headed(top, _FROM), self._headed(top, _TO)
        factors = {key: at for key, at in sorted(factors.items()) if at != column and (key in levels or key in starts)}
        if not factors:
            return []
        self._refuse_curves(top, range(self._width))
        self._used |= {(row, at) for row in range(top, len(self._grid)) for at in range(self._width)}
        first, *others = factors.values()
        groups: dict[tuple[tuple[str, str], ...], list[int]] = {}
        factor = ""
        for row in range(top + 1, len(self._grid)):
            filled = [at for at in (*levels.values(), *starts.values(), column) if self._at(row, at)]
            is_total = re.match(TOTAL, self._at(row, first))
            if self._word(row, column) == self._word(top, column) or is_total:
                continue
            # Merged cells name a factor only on its first row. A row with no level or relativity is a note: skip it.
            factor = self._at(row, first) or factor
            if filled:
                names = [factor, *(self._at(row, at) for at in others)]
                named = tuple((key, name) for key, name in zip(factors, names, strict=True) if name not in ("", "NA"))
                groups.setdefault(named, []).append(row)
        lines = []
        for named, rows in groups.items():
            if not named:
                raise InputError(f"No factor is named in {self._place(rows[0])}.")
            if _BASE.fullmatch(_plain(named[0][1])):
                lines += [self._line((), (), row, column) for row in rows]
                continue
            axes = [self._levels(rows, levels.get(key), starts.get(key), ends.get(key)) for key, _ in named]
            names = [name for _, name in named]
            lines += [self._line(tuple(names), tuple(at), row, column) for row, *at in zip(rows, *axes, strict=True)]
        return lines

    def _block(self, top: int, column: int, *, is_alone: bool) -> list[Line]:
        def is_own(at: int) -> bool:
            return bool(self._at(top, at)) and (top, at) not in self._used and not self._heads_relativities(top, at)

        left = sorted(takewhile(is_own, range(column - 1, -1, -1)))
        right = list(takewhile(is_own, count(column + 1)))
        if self._heads_relativities(top, column + len(right) + 1):
            right = right[:-1]  # the next block follows with no gap, and this column holds its levels
        self._refuse_curves(top, right)
        on_left, on_right = (
            [at for at in side if not _BESIDE.fullmatch(self._word(top, at))] for side in (left, right)
        )
        if is_alone and (self._headed(top, _FROM, right) or self._headed(top, _TO, right) or not column):
            left, on_left = left + right, on_left + on_right
        # The levels' column may have no heading, or one such as "weight" that usually marks a column to ignore.
        keys = on_left or left[-1:] or [column - 1]
        left, rows = left or keys, self._rows_under(top, keys, column)
        if not rows:
            raise InputError(f"There are no relativities under the headings in {self._place(top)}.")
        self._used |= {(row, at) for row in range(top, rows[-1] + 1) for at in (*left, column, *right)}
        bases = [row for row in rows if self._is_base_row(row, keys[0], rows)]
        rows = [row for row in rows if row not in bases]
        starts, ends = (self._headed(top, heading, left) for heading in (_FROM, _TO))
        if starts:
            named = next(iter(self._headed(top, _LEVEL, left).values()), None) if len(starts) == 1 else None
            axes = [self._levels(rows, named, at, ends.get(key)) for key, at in starts.items()]
            title = self._title(top, left[0], is_alone)
            factors = tuple(_CROSS.split(title)) if len(starts) > 1 else (title,)
        else:
            axes = [self._levels(rows, at) for at in keys]
            is_unnamed = not self._at(top, keys[0]) or _LEVEL.fullmatch(self._word(top, keys[0]))
            title = self._title(top, keys[0], is_alone) if len(keys) == 1 and is_unnamed else ""
            factors = (title,) if title else tuple(self._at(top, at) for at in keys)
        if len(factors) != len(axes) or not all(factors):
            raise InputError(f"Nothing names the factor of the table in {self._place(top)}. Write its name above it.")
        if self._word(top, column + 1) == "weight" and len(axes) == 1 and are_bands(axes[0]):
            # The superglm package writes a "weight" column, and its last band includes the largest value seen.
            axes[0][-1] = re.sub(r"\)$", "]", axes[0][-1])
        lines = [self._line(factors, tuple(at), row, column) for row, *at in zip(rows, *axes, strict=True)]
        return [*lines, *(self._line((), (), row, column) for row in bases)]

    def _rows_under(self, top: int, keys: list[int], column: int) -> list[int]:
        """An empty row ends a block, unless more relativities follow it."""
        rows, after_gap = [], False
        for row in range(top + 1, len(self._grid)):
            if not any(self._at(row, at) for at in (*keys, column)):
                after_gap = True
            elif re.match(TOTAL, self._at(row, keys[0])) or (after_gap and not self._is_figure(row, column)):
                break
            else:
                rows.append(row)
                after_gap = False
        return rows

    def _is_base_row(self, row: int, key: int, rows: list[int]) -> bool:
        """Whether the row gives the base rate. A plain "base" among other rows is a level, such as a level of cover."""
        word = self._word(row, key)
        return bool(_BASE.fullmatch(word)) and (word != "base" or len(rows) == 1)

    def _grids(self) -> Iterator[Line]:
        for row, column in self._cells():
            title = re.sub(r" \((rows|columns)\)| [—-] relativity$", "", self._at(row, column))
            if (row, column) not in self._used and len(factors := _CROSS.split(title)) == 2 and all(factors):
                yield from self._two_way(factors, range(row, row + _TITLE_ROWS), column)
        if len(factors := _CROSS.split(self._name)) == 2 and (first := next(self._cells(), None)):
            column = min(at for _, at in self._cells())
            yield from self._two_way(factors, range(first[0], first[0] + _TITLE_ROWS + 1), column)

    def _two_way(self, factors: list[str], tops: range, corner: int) -> Iterator[Line]:
        top = next((row for row in tops if self._at(row, corner + 1) and self._is_figure(row + 1, corner + 1)), None)
        if top is None:
            return
        columns = list(takewhile(lambda at: self._at(top, at), count(corner + 1)))
        rows = list(takewhile(lambda row: self._at(row, corner), count(top + 1)))
        self._used |= {(row, at) for row in (top, *rows) for at in (corner, *columns)}
        if not re.search(r"\b(exposure|weight)s?$", folded(factors[1]).partition(" ")[2]):  # skips a grid of weights
            for row in rows:
                for at in columns:
                    yield self._line(tuple(factors), (self._at(row, corner), self._at(top, at)), row, at)

    def _bases(self) -> Iterator[Line]:
        for row, column in self._cells():
            if _BASE.fullmatch(self._word(row, column)):
                beside = next((at for at in range(column + 1, self._width) if self._at(row, at)), column + 1)
                if places := [each for each in ((row, beside), (row + 1, column)) if self._is_figure(*each)]:
                    self._used.add(places[0])
                    yield self._line((), (), *places[0])

    def _levels(
        self, rows: list[int], level: int | None, start: int | None = None, end: int | None = None
    ) -> list[str]:
        """Each row's level as text. A band includes its "to" value, unless some band starts where another ends."""
        if start is not None and end is None:
            raise InputError(f"The bands from {self._place(rows[0])} have a column from, but no column to.")
        ends = [
            ("", "") if start is None or end is None else (self._at(row, start), self._at(row, end)) for row in rows
        ]
        has_ends = any(low or high for low, high in ends)
        is_half_open = not {low for low, _ in ends if low}.isdisjoint(high for low, high in ends if low != high)

        def text(row: int, low: str, high: str) -> str:
            written = "" if level is None else self._at(row, level)
            if written == "per_unit":
                raise self._curve(row)
            if not (low or high or written or has_ends):
                raise InputError(f"There is no level in {self._place(row)}. For a default row, write {DEFAULT}.")
            if not (low or high):
                return written or DEFAULT
            if low == high or (low and not high and not band_of(low)):
                return low
            comma = ";" if "," in low + high else ","
            return f"{'[' + low if low else '(-inf'}{comma} {high or 'inf'}{']' if high and not is_half_open else ')'}"

        return [text(row, *pair) for row, pair in zip(rows, ends, strict=True)]

    def _title(self, top: int, column: int, is_alone: bool) -> str:
        """The sheet's name if it has one block, or else the text above the block."""
        if is_alone and not _UNNAMED_SHEET.fullmatch(folded(self._name)):
            return self._name
        above = (
            self._at(row, column)
            for row in range(top - 1, top - 1 - _TITLE_ROWS, -1)
            if (row, column) not in self._used
        )
        return next(filter(None, above), "")

    def _refuse_curves(self, top: int, columns: range | list[int]) -> None:
        headings = [self._word(top, at) for at in columns]
        if any(word in _CURVES for word in headings) or {"a", "b", "c", "d"} <= set(headings):
            raise self._curve(top)

    def _curve(self, row: int) -> InputError:
        return InputError(
            f"The table in {self._place(row)} has a slope or a curve, and only bands and levels can be scored. "
            "Export that factor in bands."
        )

    def _heads_relativities(self, row: int, column: int) -> bool:
        """Whether the cell heads relativities. "Factor" does so only above figures, in a row with no "relativity"."""
        word = self._word(row, column)
        if word in ("factor", "rating factor"):
            is_only_one = not any(self._word(row, at) in RELATIVITY for at in range(self._width))
            return is_only_one and self._is_figure(row + 1, column)
        return word in RELATIVITY and bool(column or self._at(row, 1))  # alone in the first column, it is a title

    def _headed(self, row: int, heading: re.Pattern[str], columns: list[int] | None = None) -> dict[str, int]:
        """Maps the suffix of each matching heading ("2" for "factor 2", "1" if none) to its first column."""
        found: dict[str, int] = {}
        for at in range(self._width) if columns is None else columns:
            if match := heading.fullmatch(self._word(row, at)):
                found.setdefault((match[1] or "").strip() or "1", at)
        return found

    def _cells(self) -> Iterator[tuple[int, int]]:
        """The row and column of each cell that is filled, and that no table has taken yet."""
        return (cell for cell, text in self._text.items() if text and cell not in self._used)

    def _at(self, row: int, column: int) -> str:
        return self._text.get((row, column), "")

    def _word(self, row: int, column: int) -> str:
        return _plain(self._at(row, column))

    def _is_figure(self, row: int, column: int) -> bool:
        return (row, column) not in self._used and bool(_FIGURE.fullmatch(self._at(row, column)))

    def _line(self, factors: tuple[str, ...], levels: tuple[str, ...], row: int, column: int) -> Line:
        return Line(factors, levels, self._grid[row][column] if self._at(row, column) else "", self._place(row))

    def _place(self, row: int) -> str:
        return f"row {row + 1} of {self._called}"


def _plain(heading: str) -> str:
    return folded(heading.replace("_", " "))
