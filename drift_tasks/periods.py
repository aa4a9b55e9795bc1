"""Ranges of calendar months. A Period is one month, quarter or year, and a Span is one or more Periods in a row."""

import re
from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache
from typing import Any, Literal

from pydantic_core import core_schema

from drift_tasks.errors import InputError

Frequency = Literal["monthly", "quarterly", "yearly"]
DAYS_A_YEAR = 365.25  # on average
MONTHS_IN: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}

Form = Literal["year", "split year", "fiscal year", "half or quarter", "month", "day"]
YEAR_FORMS = ("year", "split year", "fiscal year")

_THROUGH = ".."
_LAST_SHORT_YEAR = 68  # as in POSIX: 68 is 2068, and 69 is 1969
_YEAR = r"(?P<year>(?:19|20|21)\d\d)"
ANY_YEAR = r"'?(?P<year>(?:19|20|21)?\d\d)"
_PART = r"(?:(?P<quarter>Q)[1-4]|[HS][12])"
_FORMS: list[tuple[Form, str]] = [
    ("year", _YEAR),
    ("fiscal year", rf"FY{ANY_YEAR}"),
    ("half or quarter", rf"{_YEAR}[\W_]?(?P<part>{_PART})"),
    ("half or quarter", rf"(?P<part>{_PART})[\W_]?{ANY_YEAR}"),
    ("half or quarter", rf"(?P<part>[1-4](?P<quarter>Q))[\W_]?{ANY_YEAR}"),
    ("half or quarter", rf"{_YEAR}[\W_]?(?P<part>[1-4](?P<quarter>Q))"),
    ("month", rf"{_YEAR}[\W_]?(?P<month>\d\d)"),
    ("month", rf"(?P<month>\d\d?)[/-]{_YEAR}"),
    ("day", rf"{_YEAR}[-.]?(?P<month>\d\d)[-.]?(?P<day>\d\d)(?:T?\d\d:.*)?"),
]


class Span(str):
    """One or more neighbouring periods of one length, such as 2024Q1..2024Q4.

    A span is a string that holds its own name, so it goes into JSON, SQL and paths as it is. It sorts by date.
    """

    start: date
    months: int
    first: "Period"
    last: "Period"

    @classmethod
    def parse(cls, text: str) -> "Span":
        first, through, last = text.partition(_THROUGH)
        periods = Period.parse(first).through(Period.parse(last if through else first))
        return Span.between(periods[0], periods[-1])

    @staticmethod
    def between(first: "Period", last: "Period") -> "Span":
        """The span from the start of `first` to the end of `last`, in periods as long as the shorter of the two."""
        months = min(first.months, last.months)
        first, last = Period.containing(first.start, months), Period.containing(last.end, months).shifted(-1)
        if first == last:
            return first
        span = Span(f"{first}{_THROUGH}{last}")
        span.start, span.months = first.start, len(first.through(last)) * first.months
        span.first, span.last = first, last
        return span

    @cached_property
    def end(self) -> date:
        """The first day after the span."""
        return _first_day(_month_number(self.start) + self.months)

    @property
    def periods(self) -> list["Period"]:
        return self.first.through(self.last)

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def __lt__(self, other: Any) -> bool:
        return (self.start, self.months) < (other.start, other.months)

    def __gt__(self, other: Any) -> bool:
        return (self.start, self.months) > (other.start, other.months)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __reduce__(self) -> tuple[Any, ...]:
        return Span.parse, (str(self),)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        as_text = core_schema.plain_serializer_function_ser_schema(str)
        text = core_schema.str_schema(coerce_numbers_to_str=True)  # YAML reads a year as a number
        return core_schema.no_info_after_validator_function(cls.parse, text, serialization=as_text)


class Period(Span):
    """A calendar quarter, month or year: 2025Q3, 2025-09 or 2025."""

    @classmethod
    @lru_cache(maxsize=4096)  # a model's record names each of its periods many times
    def parse(cls, text: str) -> "Period":
        """Accepts only the standard names, such as 2025Q3, since the name is also the period's key in the history."""
        name = text.strip().upper().replace("-Q", "Q", 1)
        if not ((found := read_label(name)) and (period := found.period) and period == name):
            raise InputError(f"{text!r} is not a period. Write a quarter (2025Q3), a month (2025-09) or a year (2025).")
        return period

    @staticmethod
    def containing(day: date, months: int) -> "Period":
        return _period(_month_number(day) // months, months)

    @property
    def per_year(self) -> int:
        return 12 // self.months

    @property
    def number(self) -> int:
        """The period's serial number among periods of its length, so that neighbours differ by one."""
        return _month_number(self.start) // self.months

    def shifted(self, periods: int) -> "Period":
        return _period(self.number + periods, self.months)

    def through(self, last: "Period") -> list["Period"]:
        if last.months != self.months or last < self:
            raise InputError(f"{self} to {last} is not a range. Give two periods of one length, the earlier first.")
        return [self.shifted(step) for step in range(last.number - self.number + 1)]


@cache
def _period(number: int, months: int) -> Period:
    day = _first_day(number * months)
    names = {1: f"{day.year}-{day.month:02}", 3: f"{day.year}Q{(day.month + 2) // 3}", 12: str(day.year)}
    period = Period(names[months])
    period.start, period.months = day, months
    period.first = period.last = period
    return period


@dataclass(frozen=True)
class Label:
    """A year, half-year, quarter, month or day, as it is written in a setting, a form or a claims triangle."""

    form: Form
    text: str
    start: date  # for a split or fiscal year too, this is 1 January of the first year in the label
    months: int = 1

    @property
    def month(self) -> int:
        """The month of its start, counted from January 1970."""
        return _month_number(self.start) - 12 * 1970

    @property
    def day(self) -> date | None:
        return self.start if self.form == "day" else None

    @property
    def period(self) -> Period | None:
        """The calendar year, quarter or month that it names, if it names one."""
        is_calendar = self.form in ("year", "month") or self.months == 3
        return Period.containing(self.start, self.months) if is_calendar else None


def read_label(text: str) -> Label | None:
    """Parses a label, or returns None if the form is unknown. `text` must be in upper case, with no spaces.

    >>> [read_label(text).period for text in ("2025Q3", "3Q25", "09/2025", "2025H1")]
    ['2025Q3', '2025Q3', '2025-09', None]
    """
    for form, pattern in _FORMS:
        if not (found := re.fullmatch(pattern, text)):
            continue
        year = full_year(int(found["year"]))
        if form in YEAR_FORMS:
            return Label(form, text, date(year, 1, 1), 12)
        if form == "half or quarter":
            months = 3 if found["quarter"] else 6
            return Label(form, text, date(year, months * (int(found["part"].strip("QHS")) - 1) + 1, 1), months)
        try:
            return Label(form, text, date(year, int(found["month"]), int(found["day"]) if form == "day" else 1))
        except ValueError:
            return None
    return None


def full_year(year: int) -> int:
    if year >= 100:
        return year
    return year + (2000 if year <= _LAST_SHORT_YEAR else 1900)


def _month_number(day: date) -> int:
    return day.year * 12 + day.month - 1


def _first_day(month_number: int) -> date:
    year, month = divmod(month_number, 12)
    return date(year, month + 1, 1)
