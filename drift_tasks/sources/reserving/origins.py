"""The rows of one pattern or triangle in a file, and their accident periods, in months since January 1970."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from drift_tasks.config.development import Development
from drift_tasks.development.days import first_day, to_date
from drift_tasks.development.patterns import ALL
from drift_tasks.errors import InputError, Part, Private, Setting, naming_settings
from drift_tasks.periods import ANY_YEAR, YEAR_FORMS, Form, Label, Period, full_year, read_label
from drift_tasks.sources.files import read_table
from drift_tasks.sources.saved.cells import TOTAL
from drift_tasks.sources.saved.sheets import is_unnamed
from drift_tasks.sources.table import FILE_NOTES, FrameTable, Need, find_columns, folded
from drift_tasks.sources.values import label
from drift_tasks.stats.arrays import Floats, Integers

GROUPING = ("name their column as ", Setting("development.by"), " or ", Setting("development.claim_type"), ".")

_PREFIX = r"^(A[YQM]|C[YQ]|X|_)[-_]?"  # as in AY2024; R and SAS put X and _ before a heading that is a number
_SPLIT_YEAR = re.compile(rf"(?:FY)?{ANY_YEAR}[/–_.-]?(?P<next>(?:19|20|21)?\d\d)")

STEPS = (1, 3, 6, 12)  # months in an accident period, or between two ages

_FISCAL = r"fiscal|financial|\bfy\b"
_BY_INCEPTION = r"underwriting|policy|inception|\buw?y\b|\buw\b|\byoa\b|of account"
_MANY_PERIODS = r"(?i)prior|earlier|before|^<|^pre\b"
_FEBRUARY = 2  # the earliest month in which a fiscal year can start


@dataclass
class Block:
    name: str  # what error messages call the block: its file, and any segment or claim type
    rows: pd.DataFrame
    settings: Development
    notes: list[str] = field(default_factory=list)  # sentences on what was left out

    def named(self, role: str) -> str | None:
        """The column that the user named for `role`, as the file spells it."""
        name = getattr(self.settings.columns, role)
        return name and _spelt(name, self.rows, self.name)

    def matching(self, pattern: str, besides: tuple[str | None, ...] = ()) -> list[str]:
        return [name for name in self.rows.columns if name not in besides and re.search(pattern, words(name))]

    def only(self, role: str, candidates: list[str]) -> str:
        """The one candidate for the role. With none or several, the user must name the column."""
        if len(candidates) == 1:
            return candidates[0]
        problem = "several columns that could be" if candidates else "no column that is plainly"
        raise InputError(
            f"{self.name} has {problem} the {role}",
            Private(f" (among {', '.join(candidates or self.rows.columns)})"),
            ". Name it with ",
            Setting(f"development.columns.{role}"),
            ".",
        )

    def numbers(self, column: str) -> Floats:
        return FrameTable(self.rows, [Need(column, "numeric")], self.name).read(column, "numeric")

    def refusal(self, problem: str, *more: Part) -> InputError:
        return InputError(f"{self.name} {problem}", *more)


def read_blocks(path: Path, settings: Development) -> dict[str, Block]:
    """Reads the file, and splits its rows into a block for each segment or claim type."""
    with naming_settings(lambda key: f"development.file.{key}"):
        rows = read_table(path, None, settings.file)
    if rows.empty:
        raise InputError(f"{path.name} has no rows.")
    notes = rows.attrs.pop(FILE_NOTES, [])
    rows = rows.drop(columns=[name for name in rows.columns if is_unnamed(name) and rows[name].isna().all()])
    by = settings.claim_type or settings.by
    if by is None:
        return {ALL: Block(path.name, rows, settings, notes)}
    column = _spelt(by, rows, path.name)
    # A spreadsheet often names a block on its first row only.
    names = rows[column].ffill().map(label)
    return {
        str(name): Block(f"{path.name} ({name})", block.drop(columns=column), settings, list(notes))
        for name, block in rows.groupby(names)
    }


def words(heading: str) -> str:
    """A heading in lower case, with single spaces between its words however they were joined.

    >>> words("DevelopmentYear"), words("Age.(months)")
    ('development year', 'age months')
    """
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.()-]", " ", heading))


def _spelt(name: str, rows: pd.DataFrame, file: str) -> str:
    [position] = find_columns(list(rows.columns), [Need(name, "numeric")], file).values()
    return rows.columns[position]


def read_labels(values: Iterable[object]) -> list[Label | None]:
    """None for a value that is no period. 2011/12 is a split year if the others are too, and otherwise December.

    >>> [found.form for found in read_labels(["2010/11", "2011/12"]) + read_labels(["2011/11", "2011/12"])]
    ['split year', 'split year', 'month', 'month']
    """
    texts = [re.sub(_PREFIX, "", label(value).upper().replace(" ", "")) for value in values]
    plain = {text: read_label(text) for text in texts}
    split = {text: _split_year(text) for text in plain}
    are_split = all(split[text] for text in plain if plain[text]) and any(split.values())
    return [(split if are_split else plain)[text] for text in texts]


def last_day(month: int) -> date:
    return to_date(int(first_day(month + 1)) - 1)


def _split_year(text: str) -> Label | None:
    found = _SPLIT_YEAR.fullmatch(text)
    if not found or re.fullmatch(r"\d{4}", text):
        return None
    year = full_year(int(found["year"]))
    return Label("split year", text, date(year, 1, 1), 12) if full_year(int(found["next"])) == year + 1 else None


@dataclass(frozen=True)
class Origins:
    """The accident period of each row of a block."""

    labels: list[Label]
    form: Form
    starts: Integers  # each period's first month; if not `is_dated`, the earliest that it can be
    months: int
    is_dated: bool = True  # not so for FY2024, which does not say when it starts

    def name(self, start: int) -> str:
        if not self.is_dated:
            return self.labels[self.starts.tolist().index(start)].text
        first, last = last_day(start), last_day(start + self.months - 1)
        if self.months != 6 and start % self.months == 0:
            return Period.containing(first, self.months)
        return f"{first:%b %Y}–{last:%b %Y}"


def leave_out_summaries(block: Block, column: str) -> None:
    """A row of totals, or of "2015 and prior", is no accident period."""
    texts = block.rows[column].map(label)
    for pattern, holds in ((TOTAL, "totals"), (_MANY_PERIODS, "several periods in one")):
        found = [row for row, text in texts.items() if re.search(pattern, text)]
        if found:
            rows = f"Row {found[0]} holds" if len(found) == 1 else f"{len(found)} rows from row {found[0]} on hold"
            block.notes.append(f"{rows} {holds}, which the pattern leaves out.")
            block.rows = block.rows.drop(index=found)


def periods_in(block: Block, values: pd.Series) -> list[Label]:
    """A column of periods or dates, all written in one way."""
    labels = read_labels(values)
    for row, value, found in zip(values.index, values, labels, strict=True):
        if found is None or labels[0] is None or (found.form, found.months) != (labels[0].form, labels[0].months):
            raise block.refusal(
                f"has no period{' of the same kind as its first' if found else ''} in row {row}",
                Private(f", but {label(value)[:30]!r}"),
                ". Write periods as 2024, 2024/25, 2024Q3, 2024-09 or dates, and keep only the triangle on the sheet.",
            )
    return [found for found in labels if found]


def read_origins(block: Block, column: str) -> Origins:
    if re.search(_BY_INCEPTION, words(column)) and not block.named("origin"):
        raise block.refusal("is by underwriting period, which develops more slowly. Give one by accident period.")
    labels = periods_in(block, block.rows[column])
    named = np.array([found.month for found in labels], np.int64)
    if len(set(named)) < 2:
        raise block.refusal("needs at least two accident periods and two ages.")
    form, months = labels[0].form, _length(block, labels[0], named)
    if form in YEAR_FORMS:
        is_fiscal = form == "year" and re.search(_FISCAL, words(column))
        return _years(labels, "fiscal year" if is_fiscal else form, named, block.settings.year_starts)
    if form == "half or quarter":
        return Origins(labels, form, named, months)
    return Origins(labels, form, _starts(labels, named, months, block.settings.year_starts), months)


def _length(block: Block, first: Label, named: Integers) -> int:
    """The months in an accident period: from a label such as 2024Q3, from the settings, or from the dates' spacing."""
    declared, setting = block.settings.period_months, Setting("development.period_months")
    spacing = int(np.gcd.reduce(np.diff(np.unique(named))))
    months = first.months if first.months > 1 else declared or spacing
    if declared and (declared != months or spacing % declared):
        raise block.refusal(f"has accident periods {spacing} months apart, but ", setting, f" is {declared}.")
    if months not in STEPS:
        raise block.refusal(f"has accident periods {spacing} months apart. Give their length with ", setting, ".")
    return months


def _years(labels: list[Label], form: Form, januaries: Integers, year_starts: int | None) -> Origins:
    if form != "split year" and (year_starts == 1 or (form == "year" and year_starts is None)):
        return Origins(labels, "year", januaries, 12)
    starts = januaries + (year_starts or _FEBRUARY) - 1
    if form == "split year":
        return Origins(labels, form, starts, 12, is_dated=year_starts is not None)
    # FY2024 is named after its end in some countries, and its start in others. The earlier is assumed for now.
    return Origins(labels, "fiscal year", starts - 12, 12, is_dated=False)


def _starts(labels: list[Label], named: Integers, months: int, year_starts: int | None) -> Integers:
    """Each period's first month. A label at a month's end ends a period, one on the 1st usually starts one."""
    if year_starts is None:
        if all(found.day == last_day(found.month) for found in labels):
            return named + 1 - months
        closes_a_calendar_period = (named[0] + 1) % months == 0  # as 2024-03 may stand for 2024Q1
        if all(found.day is None or found.day.day == 1 for found in labels) and not closes_a_calendar_period:
            return named
    return named - (named - ((year_starts or 1) - 1)) % months
