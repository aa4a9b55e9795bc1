"""Turns a column, however its source typed it, into numbers, days, keys or categories."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from drift_tasks.errors import Part, Private
from drift_tasks.stats.arrays import Categories, Floats, Integers
from drift_tasks.stats.where import TRUTH_DIGITS

MAX_CATEGORIES = 100_000
NO_DAY = np.iinfo(np.int32).min
NO_KEY = np.iinfo(np.int64).min

_WHOLE = r"^(0|-?[1-9][0-9]{0,17})(\.0*)?$"
_POINT_ZERO = re.compile(r"(0|-?[1-9][0-9]*)\.0+")
_ZONED = r"[T ][0-9:.]+ ?(Z|[+-][0-9:]{2,5})$"
_SERIAL = r"^([1-6][0-9]{4}|2958465)(\.[0-9]*)?$"  # Excel's day numbers; 2958465 is 9999-12-31
_SERIAL_OF_1970 = 25_569
_FIRST_SERIAL = 32_874  # 1990 in Excel. A smaller number may count days from 1960, as in SAS, or from 1970, as in R.
_FEWEST_TIMES = 10  # the fewest rows from which a UTC offset is inferred; fewer may share a time by chance
# #DIV/0! and #N/A in any language, LibreOffice's Err:502, and the ##### of a column that is too narrow.
_ERROR_CELL = r"^(#[¡¿]?\p{Lu}[\p{Lu}/_.0 ]*[!?]|#N/[ABD]|#NV|#GETTING_DATA|#{3,}|Err:\d{3})$"


class Unreadable(Exception):
    """Its parts complete a sentence that begins with the column's name."""

    def __init__(self, *parts: Part, row: int | None = None) -> None:
        super().__init__(*parts)
        self.row = row


def from_objects(values: Sequence[Any] | pd.Series) -> pa.Array:
    """Values of mixed types, which SQLite and pandas allow, are read as text."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        # As text, the bands of pd.cut keep their names.
        names = [_as_text(each) for each in values.dtype.categories]
        codes = values.cat.codes.to_numpy()
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), pa.array(names, pa.string()))
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        array = None
    # Arrow would move each time to the zone of the first, and so to another day.
    holds_objects = getattr(values, "dtype", object) == np.dtype(object)
    if array is None or (types.is_timestamp(array.type) and holds_objects) or isinstance(array, pa.ExtensionArray):
        array = pa.array([_as_text(value) for value in values], pa.string())
    return array


def numbers(column: pa.Array) -> Floats:
    """NaN where missing."""
    column = _plain(column)
    if _is_text(column.type):
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64()).to_numpy(zero_copy_only=False)
        column = _trimmed(column)
        check_no_error_cells(column)
        for word, digit in TRUTH_DIGITS.items():
            column = pc.if_else(pc.equal(pc.utf8_lower(column), word), digit, column)
        column = _cast(column, pa.float64(), "a number")
    elif not any(test(column.type) for test in (types.is_floating, types.is_integer, types.is_boolean)):
        raise Unreadable(f"holds values of type {column.type}, where numbers are needed.")
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def without_float32_noise(values: Floats) -> Floats:
    """A driver hands over a float32 1.2 as 1.2000000476837158, which would fall on the other side of a bin's edge.

    Whole numbers and eighths are exact in either width, and are left alone.
    """
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
        eighths = narrow * np.float32(8)
    widened = (narrow == values) & (eighths != np.floor(eighths))
    if not widened.any():
        return values
    values = values.copy()
    values[widened] = numbers(pa.array(narrow[widened]))
    return values


def check_no_error_cells(text: pa.Array) -> None:
    """A spreadsheet's failed formula stands for a value that nobody knows: it is neither a gap nor a category."""
    if not any(pc.any(pc.starts_with(text, start)).as_py() for start in ("#", "Err:")):
        return
    errors = pc.indices_nonzero(pc.match_substring_regex(text, _ERROR_CELL))
    if len(errors):
        first = errors[0].as_py()
        raise Unreadable(
            "holds a spreadsheet's error",
            Private(f", {text[first].as_py()}"),
            ". Fix the formula, or empty the cell if its value is truly missing.",
            row=first,
        )


def days(column: pa.Array, timezone: str | None = None) -> Integers:
    """Days since 1970, NO_DAY where missing. A time with a zone falls on the day it shows, or shows in `timezone`."""
    column = _plain(column)
    if types.is_timestamp(column.type):
        is_local = bool(timezone and column.type.tz)
        column = _shown_times(column, timezone)
        if not is_local:
            column = _at_local_midnight(column.cast(pa.date32()), column.cast(pa.time64("ns")))
    elif not types.is_date(column.type):
        column = _written_dates(_trimmed(column.cast(pa.string())), timezone)
    return column.cast(pa.date32()).cast(pa.int32()).fill_null(NO_DAY).to_numpy()


def keys(column: pa.Array) -> Integers:
    """An integer for each identifier: its own value if it is a whole number, however typed, or else a 64-bit hash."""
    exact_up_to = 2**24 if types.is_float32(column.type) else 2**53
    column = _plain(column)
    if types.is_signed_integer(column.type):
        return column.cast(pa.int64()).fill_null(NO_KEY).to_numpy()
    if types.is_floating(column.type):
        if (pc.max(pc.abs(column)).as_py() or 0) > exact_up_to:
            raise Unreadable("holds identifiers as floating-point numbers, which lose digits. Supply them as text.")
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.equal(pc.floor(column), column)).as_py():
            return keys(column.cast(pa.int64()))
    if types.is_binary(column.type) or types.is_fixed_size_binary(column.type):
        column = pa.array([_as_text(value) for value in column.to_pylist()], pa.string())
    text = _trimmed(column.cast(pa.string()))
    check_no_error_cells(text)
    whole = pc.match_substring_regex(text, _WHOLE)
    digits = pc.replace_substring_regex(pc.if_else(whole, text, None), r"\.0*$", "")
    found = digits.cast(pa.int64()).fill_null(NO_KEY).to_numpy(writable=True, zero_copy_only=False)
    other = pc.invert(whole).fill_null(False)
    names = text.filter(other).to_numpy(zero_copy_only=False)
    found[other.to_numpy(zero_copy_only=False)] = pd.util.hash_array(names, categorize=False).view(np.int64)
    return found


class CategoryCoder:
    """The categories of one column, gathered over its batches. 42, 42.0 and "42" are one category."""

    def __init__(self) -> None:
        self._code_of_label: dict[str, int] = {}
        self._code_of_value: dict[Any, int] = {}

    def encode(self, column: pa.Array) -> tuple[Integers, Integers]:
        """The code of each distinct value, and each row's place among those values."""
        if not types.is_dictionary(column.type):
            column = _plain(column).dictionary_encode()
        column = _whole(column)
        self._check(len(column.dictionary))
        distinct = _plain(column.dictionary)
        if types.is_floating(distinct.type):
            distinct = pa.array(without_float32_noise(numbers(distinct)))
        if _is_text(distinct.type) and pc.any(pc.match_substring_regex(distinct, _ERROR_CELL)).as_py():
            check_no_error_cells(_plain(column))
        codes = np.array([*map(self._code, distinct.to_pylist()), -1], np.int32)
        self._check(len(self._code_of_label))
        return codes, column.indices.cast(pa.int32()).fill_null(-1).to_numpy()

    def categories(self, codes: Integers) -> Categories:
        """The categories of these codes, sorted by name so that they do not depend on the order of the rows."""
        names = list(self._code_of_label)  # in the order of their codes
        # Beside true or false, 1 and 0 are other ways of writing them.
        words = {digit: word for word, digit in TRUTH_DIGITS.items() if word in self._code_of_label}
        names = [words.get(name, name) for name in names]
        return Categories(codes, names).coded_as(sorted(set(names)))

    def _code(self, value: Any) -> int:
        if value not in self._code_of_value:
            text = label(value)
            known = self._code_of_label
            self._code_of_value[value] = known.setdefault(text, len(known)) if text else -1
        return self._code_of_value[value]

    @staticmethod
    def _check(count: int) -> None:
        if count > MAX_CATEGORIES:
            raise Unreadable(f"has more than {MAX_CATEGORIES:,} categories. Group them, or declare the column numeric.")


def categories(column: pa.Array) -> Categories:
    coder = CategoryCoder()
    codes, places = coder.encode(column)
    distinct = coder.categories(codes)
    return Categories(distinct.codes.take(places), distinct.names)


def label(value: Any) -> str:
    """A category's name; empty if the value is missing."""
    text = unicodedata.normalize("NFKC", _as_text(value) or "").strip()
    whole = _POINT_ZERO.fullmatch(text)
    if whole:
        return whole[1]
    return text.lower() if text.lower() in TRUTH_DIGITS else text


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.hex()
    if pd.isna(value) is True:
        return None
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime) else str(value)


def _whole(column: pa.Array) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def _plain(column: pa.Array) -> pa.Array:
    column = _whole(column)
    if types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if types.is_nested(column.type):
        raise Unreadable(f"holds values of type {column.type}, where one plain value a row is needed.")
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.array([_as_text(value) for value in column.to_pylist()], pa.string())
    if types.is_float32(column.type):
        # Its shortest text is the decimal that was meant: 1.2, not 1.2000000476837158.
        return column.cast(pa.string()).cast(pa.float64())
    if types.is_decimal(column.type):
        # Through text, a decimal becomes the nearest float, as it does when it comes from a file.
        # With seven places or more, as BigQuery's NUMERIC has, Arrow writes zero as 0E-9.
        return pc.replace_substring_regex(column.cast(pa.string()), r"(\.\d*[1-9])0+$|\.0+$|^(0)E-\d+$", r"\1\2")
    return column.cast(pa.string()) if types.is_null(column.type) or types.is_string_view(column.type) else column


def _is_text(kind: pa.DataType) -> bool:
    return types.is_string(kind) or types.is_large_string(kind)


def _is_compact(text: pa.Array) -> bool:
    return pc.min(pc.binary_length(text)).as_py() == len("20250930")


def _trimmed(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.equal(text, ""), None, text)


def _written_dates(text: pa.Array, timezone: str | None) -> pa.Array:
    iso = pc.replace_substring_regex(text, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3") if _is_compact(text) else text
    shortest, longest = (length.as_py() or 0 for length in pc.min_max(pc.binary_length(text)).values())
    if longest in (len("202509"), len("2025-09")):  # a month is its first day
        iso = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)-?(\d\d)$", r"\1-\2-01")
    if not shortest == longest == len("2025-09-30"):
        iso = pc.coalesce(_excel_dates(text), pc.if_else(pc.equal(iso, "infinity"), "9999-12-31", iso))
    dates = _cast(pc.utf8_slice_codeunits(iso, 0, 10), pa.date32(), "a date written as 2025-09-30")
    if longest <= len("2025-09-30"):
        return dates
    if timezone and pc.any(zoned := pc.match_substring_regex(text, _ZONED)).as_py():
        times = pc.replace_substring_regex(pc.if_else(zoned, text, None), r" ([Z+-])", r"\1")
        local = _shown_times(_cast(times, pa.timestamp("us", "UTC"), "a time"), timezone)
        return pc.if_else(zoned, local.cast(pa.date32()), dates)
    clock = pc.strptime(pc.utf8_slice_codeunits(iso, 11, 16), "%H:%M", "s", error_is_null=True)
    return _at_local_midnight(dates, clock.cast(pa.time64("ns")))


def _excel_dates(text: pa.Array) -> pa.Array:
    """Excel's serial numbers as ISO text, and null for any other value."""
    is_serial = pc.match_substring_regex(text, _SERIAL)
    if not pc.any(is_serial).as_py():
        return pa.nulls(len(text), pa.string())
    serial = pc.floor(pc.if_else(is_serial, text, None).cast(pa.float64())).cast(pa.int32())
    if (early := pc.index(pc.less(serial, _FIRST_SERIAL), True).as_py()) >= 0:
        raise Unreadable(
            "holds a number",
            Private(f", {text[early].as_py()},"),
            " that counts days from an unknown start: 1900 in Excel, 1960 in SAS, or 1970 in R. Save it as a date.",
            row=early,
        )
    return pc.subtract(serial, pa.scalar(_SERIAL_OF_1970, pa.int32())).cast(pa.date32()).cast(pa.string())


def _at_local_midnight(dates: pa.Array, clock: pa.Array) -> pa.Array:
    """East of Greenwich, a local midnight stored as UTC shows the evening before. Such dates are moved a day on.

    They are known by their times: all the same, or an hour apart between summer and winter.
    """
    minutes = clock.cast(pa.int64()).fill_null(0).to_numpy() // (60 * 10**9)
    times = pd.unique(minutes[minutes > 0])
    if len(dates) < _FEWEST_TIMES or not 0 < len(times) <= 2:
        return dates
    if times.min() <= 12 * 60 or (times % 30).any() or np.ptp(times) not in (0, 60):
        return dates
    return pc.add(dates.cast(pa.int32()), pa.array((minutes > 0).astype(np.int32))).cast(pa.date32())


def _shown_times(times: pa.Array, timezone: str | None) -> pa.Array:
    if not times.type.tz:
        return times
    return pc.local_timestamp(times.cast(pa.timestamp(times.type.unit, timezone or times.type.tz)))


def _cast(text: pa.Array, kind: pa.DataType, meaning: str) -> pa.Array:
    try:
        return text.cast(kind)
    except pa.ArrowInvalid:
        first, end = 0, len(text)
    while end - first > 1:
        middle = (first + end) // 2
        try:
            text[first:middle].cast(kind)
            first = middle
        except pa.ArrowInvalid:
            end = middle
    raise Unreadable(
        "holds a value", Private(f", {text[first].as_py()[:30]!r},"), f" that is not {meaning}.", row=first
    )
