"""Reads a sheet's cells as numbers, dates or text, and refuses what could be read in two ways."""

import calendar
import re
from collections.abc import Collection, Iterable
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
_SPACES = " \u00a0\u202f\u2009'’"
_PLAIN = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$"
_INFINITE = r"^-?[Ii]nf$"
_CURRENCY = r"^([+-]?)[£$€¥][ \x{a0}]?|[ \x{a0}]?[£$€¥]$"

_TIME = r"(?:[ T:]\d\d?:\d\d.*)?"  # SAS writes 30SEP2025:14:30:00
_NUMERIC = rf"(\d\d?)[./-](\d\d?)[./-](\d{{4}}|\d\d){_TIME}"
_YEAR_FIRST = rf"(\d{{4}})[./](\d\d?)[./](\d\d?){_TIME}"
_DAY_AND_NAME = rf"(\d\d?)[ -]?([A-Za-z]{{3,9}})[ -]?(\d{{4}}|\d\d){_TIME}"
_NAME_AND_DAY = rf"([A-Za-z]{{3,9}}) (\d\d?),? (\d{{4}}){_TIME}"
_MONTHS = {name.lower(): n for names in (calendar.month_abbr, calendar.month_name) for n, name in enumerate(names) if n}
# A month with no day stands for its first: Excel's Sep-25, and SAS's SEP2025 and 2025M09.
_NAME_AND_YEAR = rf"((?i:{'|'.join(_MONTHS)}))(?:[ -]?(\d{{4}})|-?(\d\d))"
_YEAR_AND_MONTH = r"(\d{4})M(\d\d)"
_ANY = f"^(?:{_NUMERIC}|{_YEAR_FIRST}|{_DAY_AND_NAME}|{_NAME_AND_DAY}|{_NAME_AND_YEAR}|{_YEAR_AND_MONTH})$"
_MOSTLY = 0.5  # a column holds dates if more than this share of its cells do
_ROWS_TRIED = 1000


def _number(point: str, group: str) -> str:
    whole = rf"(0|[1-9]\d*|[1-9]\d{{0,2}}((\{group}\d{{2,3}})*\{group}\d{{3}}|([{_SPACES}]\d{{3}})+))"
    return rf"^[+-]?({whole}(\{point}\d*)?|\{point}\d+)([eE][+-]?\d+)?[ \x{{a0}}]?%?$"


_NUMBER = {".": _number(".", ","), ",": _number(",", ".")}


def typed_frame(sheet: Sheet, options: FileOptions, labels: Collection[str] = ()) -> pd.DataFrame:
    """The columns in `labels` stay as they were written, since version 1.10 is not version 1.1."""
    columns = {name: _stripped(cells) for name, cells in sheet.columns.items()}
    rows = _data_rows(columns)
    columns = {name: cells.filter(rows) for name, cells in columns.items()}
    as_written = {name: columns.pop(name) for name in labels}
    typed = {name: flags.filter(rows) for name, flags in sheet.numbers.items()}
    # Only cells that a workbook holds as text can show the file's decimal mark.
    written = {
        name: _without_currency(pc.if_else(typed[name], None, cells) if typed else cells)
        for name, cells in columns.items()
    }
    decimal = options.decimal or _decimal_mark(written, sheet)
    options = with_date_order(columns.values(), options)
    plain = {}
    for name, cells in columns.items():
        subject = f"Column {name!r} of {sheet.name}"
        plain[name] = iso_dates(pc.coalesce(_plain_numbers(written[name], decimal, subject), cells), options, subject)
    frame = pd.DataFrame({name: _typed(cells) for name, cells in plain.items()})
    row_numbers = sheet.first_row + np.flatnonzero(rows.to_numpy(zero_copy_only=False))
    if _ends_in_total(frame, _stripped(sheet.margin).filter(rows)):
        frame = pd.DataFrame({name: _typed(cells[:-1]) for name, cells in plain.items()})
        frame.attrs[FILE_NOTES] = [f"Row {row_numbers[-1]} of {sheet.name} holds totals, and was left out."]
    for name, cells in as_written.items():
        frame[name] = cells[: len(frame)].to_pandas()
    frame.index = pd.Index(row_numbers[: len(frame)], name=FILE_ROW)
    for name, cells in (columns | as_written).items():
        try:
            check_no_error_cells(cells[: len(frame)])
        except Unreadable as problem:
            place = f" It is in row {frame.index[problem.row or 0]}."
            raise InputError(f"Column {name!r} of {sheet.name} ", *problem.args, place) from None
    return frame


def _stripped(cells: pa.Array) -> pa.Array:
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


def _decimal_mark(columns: dict[str, pa.Array], sheet: Sheet) -> str:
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
        both = both.filter(pc.match_substring(both, ",")) if sheet.delimiter == "," else both
        doubt = doubt or (_example(both, name) if len(both) else None)
    advice = ". Say which is the decimal mark with ", Setting("decimal"), ": '.' or ','."
    if len(proof) > 1:
        raise InputError(f"{sheet.name} has both decimal points", *proof["."], " and commas", *proof[","], *advice)
    if doubt and not proof:
        raise InputError(f"In {sheet.name}, the numbers", *doubt, " could have decimals or thousands", *advice)
    return next(iter(proof), ".")


def _example(cells: pa.Array, column: str) -> tuple[Part, ...]:
    return f" in column {column!r}", Private(f" (such as {cells[0].as_py()!r})")


def _plain_numbers(cells: pa.Array, decimal: str, subject: str) -> pa.Array:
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
    order = options.date_order or _order(written) or _either_order(written, subject)
    return pa.array([_iso(text, order) for text in written], pa.string()).take(encoded.indices)


def with_date_order(columns: Iterable[pa.Array], options: FileOptions) -> FileOptions:
    """One file writes its dates in one way, so 31/12/2024 in one column settles 01/10/2024 in another."""
    dated = [cells for cells in columns if _share_of_dates(cells[:_ROWS_TRIED]) > _MOSTLY]
    written = [text for cells in dated for text in cells.unique().drop_null().to_pylist()]
    return options.model_copy(update={"date_order": options.date_order or _order(written)})


def _share_of_dates(cells: pa.Array) -> float:
    return pc.mean(pc.match_substring_regex(cells, _ANY).cast(pa.int8())).as_py() or 0


def _days_and_months(written: list[str]) -> dict[str, tuple[int, int]]:
    return {text: (int(m[1]), int(m[2])) for text in written if (m := re.fullmatch(_NUMERIC, text))}


def _order(written: list[str]) -> str | None:
    """Whether the day or the month comes first, if a number over 12 shows which is the day."""
    pairs = _days_and_months(written).values()
    day_first, month_first = (any(pair[place] > 12 for pair in pairs) for place in (0, 1))
    if day_first == month_first:
        return None
    return "dmy" if day_first else "mdy"


def _either_order(written: list[str], subject: str) -> str:
    if doubtful := [text for text, (first, second) in _days_and_months(written).items() if first != second]:
        raise InputError(
            f"{subject} has dates",
            Private(f" such as {doubtful[0]!r}"),
            " that could have the day or the month first. Say which with ",
            Setting("date_order"),
            ": dmy or mdy.",
        )
    return "dmy"


def _iso(text: str, order: str) -> str:
    forms = {_NUMERIC: order, _YEAR_FIRST: "ymd", _DAY_AND_NAME: "dmy", _NAME_AND_DAY: "mdy"}
    forms |= {_NAME_AND_YEAR: "my", _YEAR_AND_MONTH: "ym"}
    for form, fields in forms.items():
        if match := re.fullmatch(form, text):
            part = {"d": "1"} | dict(zip(fields, filter(None, match.groups()), strict=True))
            year = full_year(int(part["y"]))
            try:
                return date(year, _MONTHS.get(part["m"].lower()) or int(part["m"]), int(part["d"])).isoformat()
            except ValueError:
                return text
    return text
