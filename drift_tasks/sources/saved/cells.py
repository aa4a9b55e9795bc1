"""Reads a sheet's cells as numbers, dates or text, and refuses what could be read in two ways."""

import calendar
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from string import ascii_lowercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from drift_tasks.config.files import FileOptions
from drift_tasks.errors import InputError, Part, Private, Setting
from drift_tasks.periods import full_year
from drift_tasks.sources.saved.sheets import Sheet
from drift_tasks.sources.table import FILE_NOTES, FILE_ROW, folded
from drift_tasks.sources.values import Unreadable, check_no_error_cells

# Words that mean a missing value in a column of numbers, in lower case. In text, NA may be North America.
GAP_WORDS = ("na", "n/a", "nan", "null", "none", "<na>", "\\n", ".", "-", "–")
_SAS_GAPS = tuple(f".{letter}" for letter in "_" + ascii_lowercase)
_MISSING = pa.array(GAP_WORDS + _SAS_GAPS)
_NO_VALUE = pa.array(["", "NULL", "\\N"])  # these mean a missing value in a column of text too
TOTAL = r"(?i)^(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale)( general)?:?$"
NAME_THE_DECIMAL_MARK = (" Say which is the decimal mark with ", Setting("decimal"), ": '.' or ','.")
_SPACES = " \u00a0\u202f\u2009'’"
_PLAIN = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$"
_INFINITE = r"^-?[Ii]nf$"
_CURRENCY = r"^([+-]?)[£$€¥][ \x{a0}]?|[ \x{a0}]?[£$€¥]$"

_TIME = r"(?:[ T:]\d\d?:\d\d.*)?"  # SAS writes 30SEP2025:14:30:00
_MONTHS = {name.lower(): n for names in (calendar.month_abbr, calendar.month_name) for n, name in enumerate(names) if n}
_NUMERIC = rf"(\d\d?)[./-](\d\d?)[./-](\d{{4}}|\d\d){_TIME}"
# Each form of a date, with the order of its day, month and year. None stands for the file's own order.
_DATE_FORMS = {
    _NUMERIC: None,
    rf"(\d{{4}})[./](\d\d?)[./](\d\d?){_TIME}": "ymd",
    rf"(\d\d?)[ -]?([A-Za-z]{{3,9}})[ -]?(\d{{4}}|\d\d){_TIME}": "dmy",
    rf"([A-Za-z]{{3,9}}) (\d\d?),? (\d{{4}}){_TIME}": "mdy",
    # A month with no day stands for its first: Excel's Sep-25, and SAS's SEP2025 and 2025M09.
    rf"((?i:{'|'.join(_MONTHS)}))(?:[ -]?(\d{{4}})|-?(\d\d))": "my",
    r"(\d{4})M(\d\d)": "ym",
}
_MOSTLY = 0.5  # a column holds dates if more than this share of its cells do
_ROWS_TRIED = 1000


def _number(point: str, group: str) -> str:
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}((\{group}\d{{2,3}})*\{group}\d{{3}}|([{_SPACES}]\d{{3}})+))"
    return rf"^[+-]?({whole}(\{point}\d*)?|\{point}\d+)([eE][+-]?\d+)?[ \x{{a0}}]?%?$"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}


def typed_frame(sheet: Sheet, options: FileOptions, labels: Collection[str] = ()) -> pd.DataFrame:
    """The columns in `labels` stay as they were written, since version 1.10 is not version 1.1."""
    columns = {name: stripped(cells) for name, cells in sheet.columns.items()}
    rows = _data_rows(columns)
    row_numbers = pd.Index(sheet.first_row + np.flatnonzero(rows.to_numpy(zero_copy_only=False)), name=FILE_ROW)
    columns = {name: cells.filter(rows) for name, cells in columns.items()}
    parsed = {name: cells for name, cells in columns.items() if name not in labels}
    typed = {name: flags.filter(rows) for name, flags in sheet.numbers.items()}
    plain, _ = plain_numbers(parsed, typed, options, sheet.name, is_comma_separated=sheet.delimiter == ",")
    # One file writes its dates in one way, so 31/12/2024 in one column settles 01/10/2024 in another.
    dated = [cells for cells in parsed.values() if _share_of_dates(cells[:_ROWS_TRIED]) > _MOSTLY]
    order = options.date_order or _order([text for cells in dated for text in cells.unique().drop_null().to_pylist()])
    options = options.model_copy(update={"date_order": order})
    plain = {name: iso_dates(cells, options, f"Column {name!r} of {sheet.name}") for name, cells in plain.items()}
    frame = pd.DataFrame({name: _typed(cells) for name, cells in plain.items()})
    if _ends_in_total(frame, stripped(sheet.margin).filter(rows)):
        frame = pd.DataFrame({name: _typed(cells[:-1]) for name, cells in plain.items()})
        frame.attrs[FILE_NOTES] = [f"Row {row_numbers[-1]} of {sheet.name} holds totals, and was left out."]
    for name in labels:
        frame[name] = columns[name][: len(frame)].to_pandas()
    frame.index = row_numbers[: len(frame)]
    for name, cells in columns.items():
        try:
            check_no_error_cells(cells[: len(frame)])
        except Unreadable as problem:
            place = f" It is in row {frame.index[problem.row or 0]}."
            raise InputError(f"Column {name!r} of {sheet.name} ", *problem.args, place) from None
    return frame


def plain_numbers(
    columns: dict[str, pa.Array], typed: dict[str, pa.Array], options: FileOptions, file: str, is_comma_separated: bool
) -> tuple[dict[str, pa.Array], str]:
    """The columns with every number written as Python writes it, and the decimal mark that the file used.

    `typed` flags the cells that a workbook holds as numbers. They are left alone, and say nothing of the mark.
    """
    written = {
        name: _without_currency(pc.if_else(typed[name], None, cells) if typed else cells)
        for name, cells in columns.items()
    }
    decimal = options.decimal or _decimal_mark(written, file, is_comma_separated)
    numbers = {name: _with_point(cells, decimal, f"Column {name!r} of {file}") for name, cells in written.items()}
    return {name: pc.coalesce(numbers[name], cells) for name, cells in columns.items()}, decimal


def stripped(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    if pc.any(pc.ends_with(cells, '"')).as_py():  # ="00042" keeps a code's zeros in Excel
        cells = pc.replace_substring_regex(cells, r'^=?"([^"]*)"$', r"\1")
    return pc.if_else(pc.is_in(cells, _NO_VALUE), None, cells)


def _data_rows(columns: dict[str, pa.Array]) -> pa.Array:
    """Leaves out empty rows, and the header where it is repeated."""
    filled = np.any([cells.is_valid().to_numpy(zero_copy_only=False) for cells in columns.values()], axis=0)
    repeats = np.flatnonzero(filled)
    for name, cells in columns.items():
        same = pc.equal(pc.utf8_lower(cells.take(repeats)), folded(name)).fill_null(False)
        repeats = repeats[same.to_numpy(zero_copy_only=False)]
    filled[repeats] = False
    return pa.array(filled)


def _without_currency(cells: pa.Array) -> pa.Array:
    """Without a currency sign, and with a plain minus for an accountant's brackets."""
    if not pc.any(pc.match_substring_regex(cells, "[(−£$€¥]")).as_py():
        return cells
    cells = pc.replace_substring_regex(cells, r"^\( *(.+)\)$|^−(.+)$", r"-\1\2")
    return pc.replace_substring_regex(cells, _CURRENCY, r"\1")


def _decimal_mark(columns: dict[str, pa.Array], file: str, is_comma_separated: bool) -> str:
    """The file's decimal mark, as shown by any number that can be read in one way only."""
    proof: dict[str, tuple[Part, ...]] = {}
    doubt = None
    for name, cells in columns.items():
        marked = cells.filter(pc.match_substring_regex(cells, "[.,]"))
        point, comma = (pc.match_substring_regex(marked, _NUMBER[mark]) for mark in ".,")
        if not len(marked) or pc.mean(pc.or_(point, comma).cast(pa.int8())).as_py() < 0.5:
            continue
        for mark, only in ((".", pc.and_not(point, comma)), (",", pc.and_not(comma, point))):
            if pc.any(only).as_py():
                proof.setdefault(mark, _example(marked.filter(only), name))
        both = marked.filter(pc.and_(point, comma))
        # In a comma-separated file, 1.234 is taken to have a decimal point.
        both = both.filter(pc.match_substring(both, ",")) if is_comma_separated else both
        doubt = doubt or (_example(both, name) if len(both) else None)
    if len(proof) > 1:
        problem = f"{file} has both decimal points", *proof["."], " and commas", *proof[","], "."
        raise InputError(*problem, *NAME_THE_DECIMAL_MARK)
    if doubt and not proof:
        raise InputError(
            f"In {file}, the numbers", *doubt, " could have decimals or thousands.", *NAME_THE_DECIMAL_MARK
        )
    return next(iter(proof), ".")


def _example(cells: pa.Array, column: str) -> tuple[Part, ...]:
    return f" in column {column!r}", Private(f" (such as {cells[0].as_py()!r})")


def _with_point(cells: pa.Array, decimal: str, subject: str) -> pa.Array:
    """Rewrites numbers with a decimal point and no thousands separators or % sign. Other cells become null."""
    is_number = pc.match_substring_regex(cells, _NUMBER[decimal])
    if decimal == "," and len(stray := cells.filter(pc.and_not(pc.match_substring_regex(cells, _PLAIN), is_number))):
        example = Private(f" (such as {stray[0].as_py()!r})")
        raise InputError(f"{subject} has decimal points", example, ", but ", Setting("decimal"), " says commas.")
    cells = pc.if_else(is_number, cells, None)
    if decimal == "." and pc.all(pc.match_substring_regex(cells, _PLAIN)).as_py() is not False:
        return cells
    cells = pc.replace_substring_regex(cells, f"[{',' if decimal == '.' else '.'}{_SPACES}]|^\\+", "")
    cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "%", "e-2")
    return pc.replace_substring_regex(pc.replace_substring_regex(cells, r"^(-?)\.", r"\10."), r"\.($|e)", r"\1")


def _typed(cells: pa.Array) -> pd.Series:
    """The column as numbers if every cell is one, and otherwise as text. A code with a leading zero is text."""
    numbers = pc.if_else(pc.is_in(pc.utf8_lower(cells), _MISSING), None, cells)
    is_number = pc.match_substring_regex(numbers, f"{_PLAIN}|{_INFINITE}")
    if pc.all(is_number).as_py() is False or pc.any(pc.match_substring_regex(numbers, r"^\d{16,}$")).as_py():
        # Where most cells are numbers, words such as NA become gaps, so that a refusal quotes the real stray text.
        return (numbers if pc.mean(is_number.cast(pa.int8())).as_py() > 0.5 else cells).to_pandas()
    return numbers.cast(pa.float64()).to_pandas()


def _ends_in_total(frame: pd.DataFrame, margin: pa.Array) -> bool:
    """Whether the last row holds totals: it is labelled so, sums two columns, or sums one and has an empty cell."""
    if len(frame) < 3:
        return False
    labelled = pc.match_substring_regex(margin, TOTAL).fill_null(False)
    if labelled[-1].as_py() and pc.sum(labelled).as_py() == 1:
        return True
    numbers = frame.select_dtypes("number")
    above, last = numbers.iloc[:-1], numbers.iloc[-1]
    sums = np.isclose(above.sum(), last, rtol=1e-3) & ((above > 0).sum() > 3)
    return bool(sums.sum() > 1 or (sums.any() and (frame.iloc[-1].isna().any() or not margin[-1].is_valid)))


def iso_dates(cells: pa.Array, options: FileOptions, subject: str, least: float = _MOSTLY) -> pa.Array:
    """Rewrites dates in the form 2025-09-30, if more than the `least` share of the cells are dates."""
    if _share_of_dates(cells) <= least:
        return cells
    encoded = cells.dictionary_encode()
    written = encoded.dictionary.to_pylist()
    order = options.date_order or _order(written)
    if not order and (doubtful := next((text for text in written if _iso(text, "dmy") != _iso(text, "mdy")), None)):
        raise InputError(
            f"{subject} has dates",
            Private(f" such as {doubtful!r}"),
            " that could have the day or the month first. Say which with ",
            Setting("date_order"),
            ": dmy or mdy.",
        )
    return pa.array([_iso(text, order or "dmy") for text in written], pa.string()).take(encoded.indices)


def _share_of_dates(cells: pa.Array) -> float:
    return pc.mean(pc.match_substring_regex(cells, f"^(?:{'|'.join(_DATE_FORMS)})$").cast(pa.int8())).as_py() or 0


def _order(written: list[str]) -> str | None:
    """Whether the day or the month comes first, if a number over 12 shows which is the day."""
    dates = [found for text in written if (found := re.fullmatch(_NUMERIC, text))]
    orders = [order for place, order in ((1, "dmy"), (2, "mdy")) if any(int(found[place]) > 12 for found in dates)]
    return orders[0] if len(orders) == 1 else None


def _iso(text: str, order: str) -> str:
    """The date as 2025-09-30, or the text as it is if it is no date."""
    for form, fields in _DATE_FORMS.items():
        if match := re.fullmatch(form, text):
            part = {"d": "1"} | dict(zip(fields or order, filter(None, match.groups()), strict=True))
            with suppress(ValueError):
                month = _MONTHS.get(part["m"].lower()) or int(part["m"])
                return date(full_year(int(part["y"])), month, int(part["d"])).isoformat()
    return text
