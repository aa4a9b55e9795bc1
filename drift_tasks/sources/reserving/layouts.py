"""Finds a triangle's cells and their ages, whether the file has a column for each age or a row for each cell.

A cell is a row of a frame with the columns `row` (its place among the origins), `when` and `value`. An age is in months
from the start of the accident period.
"""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from drift_tasks.errors import InputError, Private, Setting, naming_settings
from drift_tasks.periods import YEAR_FORMS, Label
from drift_tasks.sources.reserving.origins import (
    STEPS,
    Block,
    Origins,
    last_day,
    leave_out_summaries,
    periods_in,
    read_labels,
    read_origins,
    words,
)
from drift_tasks.sources.saved.cells import iso_dates
from drift_tasks.sources.saved.sheets import is_unnamed
from drift_tasks.stats.arrays import Flags, Floats, Integers

_PERIOD = r"(date|year|yr|quarter|qtr|month|period)"
_ORIGIN = (
    rf"^origin|^(accident|acc|loss|occurrence|incident|fiscal|financial|underwriting|uw|policy) ?{_PERIOD}"
    r"|^(accident|ay|aq|am|fy|uy|uwy)$"
)
_WHEN = (
    rf"^(valu(ation|ed)|val {_PERIOD}|eval|calendar|as (at|of)|(age|lag|dev|delay|maturity)\b|development|dev{_PERIOD})"
)
# The headings of premium and exposure columns, which often stand beside a triangle and must not be read as claims.
_VOLUME_HEADINGS = r"premium|\bprem\b|exposure|policies|\b(gwp|gep|nep)\b"
_SUMMARY = r"^(grand )?total$|^latest"
_NUMBERED = re.compile(r"(\D*)(\d+)(?:\.0+)?(?:st|nd|rd|th)?(\D*?)s?")
_LEAST_YEAR = 1900  # any smaller number is an age

YEAR_STARTS = Setting("development.year_starts")

_UNITS = {r"month|\b(m|mo|mos|mths?)\b": 1, r"quarter|\b(q|dq|qtrs?)\b": 3, r"half": 6, r"year|\b(y|dy|yrs?)\b": 12}
_EARLIEST_CLOSE = 26  # books are closed on a month's last working day, which is never before this


def read_cells(block: Block) -> tuple[pd.DataFrame, Origins]:
    """The cells that hold a value, as `start`, `age` and `value`."""
    is_long = any(map(block.named, ("valuation", "age", "value")))
    headings, unit = ({}, None) if is_long else _headings(block)
    cells, origins, unit = _wide(block, headings, unit) if len(headings) > 1 else _long(block)
    cells = cells[cells.value.notna()]
    if not np.isfinite(cells.value).all():
        raise block.refusal("holds an infinite value.")
    if cells.when[cells.value != 0].nunique() < 2:
        raise block.refusal("needs at least two accident periods and two ages.")
    if isinstance(cells.when.iloc[0], Label):
        ages, origins = dated_ages(block, cells, origins)
    else:
        ages = counted_ages(block, cells, origins, unit)
    return pd.DataFrame({"start": origins.starts[cells.row], "age": ages, "value": cells.value.to_numpy()}), origins


def _headings(block: Block) -> tuple[dict[str, Label] | dict[str, int], int | None]:
    """The columns headed by valuation dates, or else the largest set of like-numbered ones, and their unit of age."""
    names = [name for name in block.rows.columns if not is_unnamed(name)]
    with naming_settings(lambda key: f"development.file.{key}"):
        written = iso_dates(pa.array(names, pa.string()), block.settings.file, f"The header of {block.name}", least=0)
    dated = {name: found for name, found in zip(names, read_labels(written.to_pylist()), strict=True) if found}
    if len(dated) > 1 and len({found.form for found in dated.values()}) == 1:
        return dated, None
    alike: dict[str, dict[str, int]] = defaultdict(dict)
    for name in names:
        if found := _NUMBERED.fullmatch(name):
            alike[f"{found[1]} {found[3]}"][name] = int(found[2])
    wording = max(alike, key=lambda wording: len(alike[wording]), default="")
    numbered = alike[wording]
    if min(numbered.values(), default=0) > _LEAST_YEAR:
        years = zip(numbered, read_labels(numbered.values()), strict=True)
        return {name: found for name, found in years if found}, None
    return numbered, months_in_unit(wording)


def _wide(
    block: Block, headings: dict[str, Label] | dict[str, int], unit: int | None
) -> tuple[pd.DataFrame, Origins, int | None]:
    others = [name for name in block.rows.columns if name not in headings]
    labelled = [name for name in others if any(read_labels(block.rows[name]))] or others[:1]
    origin = block.named("origin") or block.only("origin", block.matching(_ORIGIN, tuple(headings)) or labelled[:1])
    leave_out_summaries(block, origin)
    origins = read_origins(block, origin)
    unread = [name for name in others if name != origin and not _numbers_the_rows(block, name)]
    for name in unread:
        has_numbers = pd.to_numeric(block.rows[name], errors="coerce").notna().any()
        if has_numbers and not re.search(f"{_VOLUME_HEADINGS}|{_SUMMARY}", words(name)):
            raise block.refusal(
                "has a column of numbers",
                Private(f", {name!r},"),
                " that is not headed like its other ages. If it is an age, head every column with its age in months "
                "from the start of the accident period. If not, remove it.",
            )
    _note_unread(block, unread)
    rows = np.arange(len(block.rows))
    columns = [
        pd.DataFrame({"row": rows, "when": [when] * len(rows), "value": block.numbers(name)})
        for name, when in headings.items()
    ]
    return pd.concat(columns), origins, unit


def _long(block: Block) -> tuple[pd.DataFrame, Origins, int | None]:
    taken = tuple(map(block.named, ("valuation", "age", "value")))
    if not block.named("origin") and not any(taken) and not block.matching(f"{_ORIGIN}|{_WHEN}"):
        raise block.refusal(
            "is not laid out as a triangle. Give it the accident period and then a column for each age, or the "
            "columns origin, valuation (or age_months) and value. Name any that are called otherwise, starting with ",
            Setting("development.columns.origin"),
            ".",
        )
    origin = block.named("origin") or block.only("origin", block.matching(_ORIGIN, taken))
    leave_out_summaries(block, origin)
    block.rows = block.rows.assign(**{origin: block.rows[origin].ffill()})  # a pivot table names each period once
    origins = read_origins(block, origin)
    timings = block.matching(_WHEN, (origin, block.named("value")))
    when = block.named("valuation") or block.named("age") or _timing(block, timings)
    others = [name for name in block.rows.columns if name not in (origin, when) and not _numbers_the_rows(block, name)]
    value = block.named("value") or _value(block, [name for name in others if name not in timings], origin)
    _note_unread(block, [name for name in others if name != value])
    is_dated = block.named("valuation") or _is_dated(block, when)
    times = periods_in(block, block.rows[when]) if is_dated else block.numbers(when)
    cells = pd.DataFrame({"row": np.arange(len(block.rows)), "when": times, "value": block.numbers(value)})
    return cells, origins, months_in_unit(when)


def _timing(block: Block, timings: list[str]) -> str:
    """Chooses the column that dates the cells: an age in months, or else a valuation date, or else any other age."""
    dated = [name for name in timings if _is_dated(block, name)]
    in_months = [name for name in timings if name not in dated and months_in_unit(name) == 1]
    return block.only("valuation" if dated and not in_months else "age", in_months or dated or timings)


def _is_dated(block: Block, column: str) -> bool:
    return any(read_labels(block.rows[column].unique()))


def _value(block: Block, others: list[str], origin: str) -> str:
    """A premium, or anything else that stays the same as a period ages, is not what develops."""
    developing = [name for name in others if (block.rows.groupby(origin)[name].nunique() > 1).any()]
    candidates = [name for name in developing if not re.search(_VOLUME_HEADINGS, words(name))]
    return block.only("value", [name for name in others if words(name) == "value"] or candidates or others)


def _numbers_the_rows(block: Block, column: str) -> bool:
    """R and pandas save their row numbers in a first column with no heading."""
    is_first = column == block.rows.columns[0] and is_unnamed(column)
    return is_first and block.rows[column].is_unique


def _note_unread(block: Block, columns: list[str]) -> None:
    if columns:
        block.notes.append(f"Columns not read: {', '.join(columns)}.")


def months_in_unit(heading: str) -> int | None:
    """
    >>> months_in_unit("Development quarter"), months_in_unit("lag")
    (3, None)
    """
    return next((months for pattern, months in _UNITS.items() if re.search(pattern, words(heading))), None)


def counted_ages(block: Block, cells: pd.DataFrame, origins: Origins, unit: int | None) -> Floats:
    """Ages in months, from numbers that count months (12, 24) or steps (1, 2). Either may count from 0."""
    counts, filled = cells.when.to_numpy(np.float64), _filled(cells)
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise block.refusal("has a value whose age is missing or negative.")
    step = np.diff(np.unique(counts)).min()
    if counts.min() == 0:
        if filled[counts == 0].any():  # nothing is reported at a true age of 0, so this is the first step
            counts = counts + step
        elif step == 1:
            raise _unclear(block, "has no claims at age 0, so that age may or may not be its first step")
    if unit is None:
        unit = 1 if step > 1 else _unit_of_steps(block, origins.starts[cells.row][filled], counts[filled], origins)
    return counts * unit


def dated_ages(block: Block, cells: pd.DataFrame, origins: Origins) -> tuple[Floats, Origins]:
    """Ages in months, from valuation dates. The dates may also settle which year a fiscal year's label means."""
    labels: list[Label] = cells.when.tolist()
    named, filled = np.array([found.month for found in labels]), _filled(cells)
    is_calendar = origins.is_dated and not (origins.starts % origins.months).any()
    if labels[0].form in YEAR_FORMS and not (labels[0].form == "year" and is_calendar):
        if labels[0].form != origins.labels[0].form:
            raise _unclear(block, "is valued at years that are not of the same kind as its accident periods")
        return named + 12.0 - np.array([origins.labels[row].month for row in cells.row]), origins
    if not origins.is_dated and block.settings.year_starts is None:
        raise block.refusal("has fiscal years. Give the month in which they start with ", YEAR_STARTS, ", such as 7.")

    starts = origins.starts[cells.row]
    if all(found.day and found.day.day == 1 for found in labels):
        ends = named + _months_after_first_day(block, named[filled], starts[filled])
    else:
        ends = np.array([_end(found) for found in labels])
    if (ends[filled & (ends < ends[filled].max())] % 1).any():
        raise _unclear(block, "is valued in the middle of months")
    ages = ends - starts
    if not origins.is_dated:
        later = 12 if ages[filled].min() > 12 else 0
        return ages - later, replace(origins, starts=origins.starts + later, is_dated=True)
    if origins.form == "year" and block.settings.year_starts is None and _is_yearly_off_december(ends[filled]):
        raise block.refusal(
            "is valued once a year, but not in December, so its years may be fiscal. Give the month in which they "
            "start with ",
            YEAR_STARTS,
            ": 1 for calendar years, or 7 for July to June.",
        )
    return ages, origins


def _filled(cells: pd.DataFrame) -> Flags:
    """The cells that are not zero. A zero may only pad the sheet, so nothing is inferred from it."""
    return cells.value.to_numpy() != 0


def _unclear(block: Block, problem: str) -> InputError:
    return block.refusal(
        f"{problem}. Give each valuation as the last day of a month, or each age in months from the start of the "
        "accident period, such as 3, 6, 9 or 12, 24, 36."
    )


def _unit_of_steps(block: Block, starts: Integers, counts: Floats, origins: Origins) -> int:
    """The months in one step of age. Only the true length puts several periods' latest values on one diagonal."""
    units = [months for months in STEPS if origins.months % months == 0]
    if len(units) > 1:
        valued = {months: starts + months * counts for months in units}
        units = [months for months in units if len(set(starts[valued[months] == valued[months].max()])) > 1]
    if len(units) != 1:
        raise _unclear(block, "does not show whether its ages count months, quarters or years")
    return units[0]


def _months_after_first_day(block: Block, named: Integers, starts: Integers) -> int:
    """The months from a valuation that is dated on the first of a month to the true end of its step.

    The date may be the morning after the valuation (0), name its month (1), or name its whole step. Only one of these
    readings makes the first age a whole step.
    """
    gaps = np.diff(np.unique(named)).tolist()
    step = int(np.median(gaps[:-1] if len(gaps) > 1 else gaps))  # the last may be a part of a step
    months = step - int((named - starts)[named < named.max()].min())
    if months not in (0, 1, step):
        raise _unclear(block, "is valued on first days of months, which could open or close a step")
    return months


def _end(valuation: Label) -> float:
    if valuation.day and valuation.day.day < _EARLIEST_CLOSE:
        return valuation.month + valuation.day.day / last_day(valuation.month).day
    return valuation.month + valuation.months


def _is_yearly_off_december(ends: Floats) -> bool:
    """The last diagonal is ignored, since it may cover a part of a year."""
    months = set(np.unique(ends)[:-1] % 12)
    return len(months) == 1 and months != {0}
