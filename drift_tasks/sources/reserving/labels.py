"""Years, quarters, months and days as a triangle labels them. A month is its number since January 1970."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Literal

from drift_tasks.development.days import first_day, to_date
from drift_tasks.sources.saved.dates import full_year
from drift_tasks.sources.values import label

Form = Literal["year", "split year", "fiscal year", "half or quarter", "month", "day"]
YEAR_FORMS = ("year", "split year", "fiscal year")

_PREFIX = r"^(A[YQM]|C[YQ]|X|_)[-_]?"  # as in AY2024; R and SAS put X and _ before a heading that is a number
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
_ANY_YEAR = r"'?(?P<year>(?:19|20|21)?\d\d)"
_PART = r"(?:(?P<quarter>Q)[1-4]|[HS][12])"
_SPLIT_YEAR = re.compile(rf"(?:FY)?{_ANY_YEAR}[/–_.-]?(?P<next>(?:19|20|21)?\d\d)")
_FORMS: list[tuple[Form, str]] = [
    ("year", _YEAR),
    ("fiscal year", rf"FY{_ANY_YEAR}"),
    ("half or quarter", rf"{_YEAR}[\W_]?(?P<part>{_PART})"),
    ("half or quarter", rf"(?P<part>{_PART})[\W_]?{_ANY_YEAR}"),
    ("half or quarter", rf"(?P<part>[1-4](?P<quarter>Q))[\W_]?{_ANY_YEAR}"),
    ("month", rf"{_YEAR}[\W_]?(?P<month>\d\d)"),
    ("month", rf"(?P<month>\d\d?)[/-]{_YEAR}"),
    ("day", rf"{_YEAR}[-.]?(?P<month>\d\d)[-.]?(?P<day>\d\d)(?:T?\d\d:.*)?"),
]


@dataclass(frozen=True)
class Label:
    form: Form
    text: str
    month: int  # its first; for any kind of year, January of the first year that it names
    months: int = 1
    day: date | None = None


def read_labels(values: Iterable[object]) -> list[Label | None]:
    """None for a value that is no period. 2011/12 is a split year if the others are too, and otherwise December.

    >>> [found.form for found in read_labels(["2010/11", "2011/12"]) + read_labels(["2011/11", "2011/12"])]
    ['split year', 'split year', 'month', 'month']
    """
    texts = [re.sub(_PREFIX, "", label(value).upper().replace(" ", "")) for value in values]
    plain = {text: _label(text) for text in texts}
    split = {text: _split_year(text) for text in plain}
    are_split = all(split[text] for text in plain if plain[text]) and any(split.values())
    return [(split if are_split else plain)[text] for text in texts]


def last_day(month: int) -> date:
    return to_date(int(first_day(month + 1)) - 1)


def _month(year: int, month: int = 1) -> int:
    return 12 * (year - 1970) + month - 1


def _split_year(text: str) -> Label | None:
    found = _SPLIT_YEAR.fullmatch(text)
    if not found or re.fullmatch(r"\d{4}", text):
        return None
    year = full_year(int(found["year"]))
    return Label("split year", text, _month(year), 12) if full_year(int(found["next"])) == year + 1 else None


def _label(text: str) -> Label | None:
    for form, pattern in _FORMS:
        if not (found := re.fullmatch(pattern, text)):
            continue
        year = full_year(int(found["year"]))
        if form in YEAR_FORMS:
            return Label(form, text, _month(year), 12)
        if form == "half or quarter":
            months = 3 if found["quarter"] else 6
            return Label(form, text, _month(year) + months * (int(found["part"].strip("QHS")) - 1), months)
        try:
            day = date(year, int(found["month"]), int(found["day"]) if form == "day" else 1)
        except ValueError:
            return None
        return Label(form, text, _month(year, day.month), 1, day if form == "day" else None)
    return None
