"""Finds the table in a saved file: its delimiter or sheet, and its header under any title rows."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from lzma import LZMAError
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pyarrow as pa
from pandas.io.common import get_handle  # type: ignore[import-not-found]
from pyarrow import csv as arrow_csv
from python_calamine import CalamineError, CalamineWorkbook, CellError

from drift_tasks.config.files import FileOptions
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.table import Need, check_size, find_columns, folded
from drift_tasks.sources.values import label

_DELIMITERS = ",;\t|"
_UNNAMED = "(column "  # followed by the column's number, this names a column whose heading is empty
_FULL_HEADER = 0.75  # a header has over this share of the widest row's cells; a title has fewer
_TOP_ROWS = 60  # The header is looked for only in this many rows at the top.
_R_TABLE_HEADER = re.compile(r'"[^"]*"( "[^"]*")+\s*')  # write.table puts spaces between quoted names

Grid = list[list[Any]]  # all the cells of a sheet, by row; a workbook's numbers and dates keep their types


@dataclass(frozen=True)
class Sheet:
    """The cells under the header, as text."""

    name: str
    columns: dict[str, pa.Array]
    margin: pa.Array  # the first column, where a total is labelled
    first_row: int  # the number of the row under the header, as a spreadsheet shows it
    delimiter: str | None = None
    numbers: dict[str, pa.Array] = field(default_factory=dict)  # the cells that a workbook holds as numbers


def read_csv(path: Path, wanted: list[str] | None, options: FileOptions) -> Sheet:
    delimiter, header, above, body = _open_csv(path, wanted, options)
    lines = len(above)
    found = _find(header, wanted, path.name)
    quotes_text = all(f'"{name}"' in above[-1] for name in header if name)
    cells = _csv_cells(body, delimiter, len(header), {0, *found.values()}, path.name, lines, quotes_text)
    check_size(cells.num_rows, path.name)
    columns = {name: cells[str(position)].combine_chunks() for name, position in found.items()}
    return Sheet(path.name, columns, cells["0"].combine_chunks(), lines + 1, delimiter)


def csv_grid(path: Path, headings: list[str], options: FileOptions) -> Grid:
    """Every cell of a CSV file. Its delimiter is found by the `headings`, which are words that it may hold."""
    delimiter, _, above, body = _open_csv(path, headings, options)
    return [row for _, row in _csv_rows("".join(above) + body.decode(), delimiter, path.name, 0, strict=False)]


def _csv_rows(
    text: str, delimiter: str, name: str, lines_above: int, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line in the file, and its cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        yield from ((lines_above + reader.line_num, row) for row in reader)
    except csv.Error:
        line = lines_above + reader.line_num
        raise InputError(f"A quotation mark is out of place at or before line {line} of {name}.") from None


def _source(path: Path) -> Path | io.BytesIO:
    """The file itself, or the one that a zip archive holds. A Mac adds a hidden folder to each archive."""
    if path.suffix.lower() != ".zip":
        return path.absolute()
    with ZipFile(path) as archive:
        (member,) = (
            each for each in archive.infolist() if not (each.is_dir() or each.filename.startswith("__MACOSX/"))
        )
        return io.BytesIO(archive.read(member))


def _open_csv(path: Path, wanted: list[str] | None, options: FileOptions) -> tuple[str, list[str], list[str], bytes]:
    """The delimiter, the header's cells, the lines up to the header's end, and the rest."""
    try:
        # As in pandas' own readers, a name that ends in .gz, .bz2 or .xz says how the file is compressed.
        with get_handle(_source(path), "r", encoding=options.encoding, compression="infer") as opened:
            file = opened.handle
            top = [line.lstrip("\ufeff") for line in islice(file, _TOP_ROWS)]
            if any("\0" in line for line in top):
                raise UnicodeError
            delimiter, header, lines = _csv_header(top, wanted, options, path.name)
            body = ("".join(top[lines:]) + file.read()).encode()
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {options.encoding} text. Save it as CSV UTF-8, or name its encoding with ",
            Setting("encoding"),
            ", such as cp1252 or utf-16.",
        ) from None
    except LookupError:
        raise InputError(f"{options.encoding!r} is not an encoding. Try utf-8, cp1252 or utf-16.") from None
    except csv.Error:
        raise InputError(f"{path.name} is not a CSV file, or a quotation mark in it is never closed.") from None
    except InputError:
        raise
    except (EOFError, ValueError, ImportError, BadZipFile, LZMAError, zlib.error):
        raise InputError(f"{path.name} must be one whole CSV file, compressed with gzip, zip, bzip2 or xz.") from None
    return delimiter, header, top[:lines], body


def excel_grids(path: Path, options: FileOptions) -> dict[str, Grid]:
    """Every cell of a workbook, by sheet. Empty rows at the top are kept, so that messages give true row numbers."""
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if options.sheet and options.sheet not in book.sheet_names:
            raise InputError(f"{path.name} has no sheet {options.sheet!r}, only: {', '.join(book.sheet_names)}.")
        grids: dict[str, Grid] = {}
        for name in [options.sheet] if options.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            grids[name] = [[]] * (sheet.start[0] if sheet.start else 0)
            for row in sheet.to_python(preserve_errors=True):
                grids[name].append([cell.value if isinstance(cell, CellError) else cell for cell in row])
        return grids
    except CalamineError:
        raise InputError(f"{path.name} is not a readable workbook. Save it again, without a password.") from None


def read_excel(path: Path, wanted: list[str] | None, options: FileOptions) -> Sheet:
    grids = excel_grids(path, options)
    sheets = {name: list(filter(None, rows)) for name, rows in grids.items() if any(rows)}
    if not sheets:
        raise InputError(f"{path.name} is empty.")
    tops = {name: [_texts(row) for row in rows[:_TOP_ROWS]] for name, rows in sheets.items()}
    headers = {name: _header_row(top, wanted) for name, top in tops.items()}
    if wanted:
        rivals = [name for name, ((named, _), _) in headers.items() if named == len(wanted)]
    else:
        rivals = [name for name in headers if _holds_figures(sheets[name][:_TOP_ROWS])]
    if len(rivals) > 1:
        problem = f"{path.name} has a table on each of {', '.join(rivals)}."
        raise InputError(problem, " Choose one with ", Setting("sheet"), ".")
    best = max(rivals or headers, key=lambda name: headers[name][0])
    _, row = headers[best]
    body = sheets[best][row + 1 :]
    columns = {name: [cells[at] for cells in body] for name, at in _find(tops[best][row], wanted, path.name).items()}
    return Sheet(
        path.name,
        {name: pa.array(_texts(cells), pa.string()) for name, cells in columns.items()},
        pa.array(_texts(cells[0] for cells in body), pa.string()),
        first_row=len(grids[best]) - len(body) + 1,
        numbers={name: pa.array(map(is_number, cells), pa.bool_()) for name, cells in columns.items()},
    )


def is_number(cell: Any) -> bool:
    """Whether the cell is held as a number, so that no decimal mark has to be known."""
    return isinstance(cell, int | float)


def _holds_figures(rows: Grid) -> bool:
    """Whether several rows hold numbers, which tells a table from a sheet of notes."""
    return sum(any(map(is_number, row)) for row in rows) > 1


def _texts(cells: Iterable[Any]) -> list[str]:
    return [cell if isinstance(cell, str) else label(cell) for cell in cells]


def _header_row(rows: Sequence[Sequence[str]], wanted: list[str] | None) -> tuple[tuple[int, int], int]:
    """The header's score and position: the row with the most `wanted` names, or else the first nearly full row."""
    names = {folded(name) for name in wanted or ()}
    scores = [(len(names & {folded(cell) for cell in row}), sum(bool(cell.strip()) for cell in row)) for row in rows]
    best = max(scores, default=(0, 0))
    if best[0]:
        return best, scores.index(best)
    # A header may leave its corner empty, as over the labels of a triangle's rows, and a few other cells too.
    filled = [
        cells + (not row[0].strip()) * (cells > 1) if row else 0 for row, (_, cells) in zip(rows, scores, strict=True)
    ]
    return best, next((row for row, cells in enumerate(filled) if cells > _FULL_HEADER * max(filled)), 0)


def _csv_header(
    top: list[str], wanted: list[str] | None, options: FileOptions, name: str
) -> tuple[str, list[str], int]:
    """The delimiter, the header's cells, and how many lines reach to the header's end."""
    candidates = []
    delimiters = _DELIMITERS + " " if any(map(_R_TABLE_HEADER.fullmatch, top)) else _DELIMITERS
    for delimiter in options.delimiter or delimiters:
        reader = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        rows = [(row, reader.line_num) for row in reader]
        if not any(cell.strip() for row, _ in rows for cell in row):
            raise InputError(f"{name} is empty.")
        if _lacks_corner([row for row, _ in rows], top):
            rows[0][0].insert(0, "")
        (named, _), position = _header_row([row for row, _ in rows], wanted)
        header, lines = rows[position]
        # Decimal commas split rows too, but not the header, and not evenly.
        widths = Counter(len(row) for row, _ in rows[position:] if row)
        evenness = widths[len(header)] if len(header) > 1 else 0
        candidates.append(((named, evenness, delimiter != ","), delimiter, header, lines))
    return max(candidates)[1:]


def _lacks_corner(rows: list[list[str]], lines: list[str]) -> bool:
    """R's write.table starts each row with its name, and gives that column no cell in the header."""
    header, *body = rows
    if len(header) < 2 or not body or any(len(row) != len(header) + 1 for row in body):
        return False
    is_quoted = all(line.startswith('"') for line in lines)
    is_numbered = len(body) > 2 and all(row[0] == str(number) for number, row in enumerate(body, 1))
    return (is_quoted or is_numbered) and any(row[-1].strip() for row in body)


def is_unnamed(column: str) -> bool:
    return column.startswith(_UNNAMED)


def _find(header: list[str], wanted: list[str] | None, name: str) -> dict[str, int]:
    header = [cell.strip() for cell in header]
    if wanted is None:
        header = [cell or f"{_UNNAMED}{position + 1})" for position, cell in enumerate(header)]
    needs = [Need(column, "numeric") for column in wanted or header]
    return {need.column: position for need, position in find_columns(header, needs, name).items()}


def _csv_cells(
    body: bytes, delimiter: str, width: int, positions: set[int], name: str, lines: int, quotes_text: bool
) -> pa.Table:
    """The chosen columns as text. If the file quotes its text, as R does, an unquoted NA is a missing value."""
    chosen = [str(position) for position in sorted(positions)]
    if not body.strip():
        return pa.table({column: pa.array([], pa.string()) for column in chosen})
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(body),
            arrow_csv.ReadOptions(column_names=[str(position) for position in range(width)]),
            arrow_csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                include_columns=chosen,
                column_types=dict.fromkeys(chosen, pa.string()),
                null_values=["NA"],
                strings_can_be_null=quotes_text,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        rows = _uneven_rows(body.decode(), delimiter, width, name, lines)
        return pa.table({column: pa.array([row[int(column)] for row in rows], pa.string()) for column in chosen})


def _uneven_rows(body: str, delimiter: str, width: int, name: str, lines: int) -> list[list[str]]:
    """Pads short rows and allows extra empty cells. A value beyond the header's last column is refused."""
    rows = []
    for line, row in _csv_rows(body, delimiter, name, lines, strict=True):
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {line} of {name} has {len(row)} cells, but the header has {width}. "
                f"Put values that contain {delimiter!r} in quotation marks."
            )
        rows.append(row + [""] * (width - len(row)))
    return rows
