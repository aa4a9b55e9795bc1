"""Runs of calendar months. A Period is the key of a schedule and a history; a Span is what a window covers."""

import re
from datetime import date
from functools import cache
from typing import Any, Literal

from pydantic_core import core_schema

from drift_tasks.errors import InputError

Frequency = Literal["monthly", "quarterly", "yearly"]
MONTHS_IN: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}

_PERIOD = re.compile(r"((?:19|20|21)[0-9]{2})(?:-?Q([1-4])|-(0[1-9]|1[0-2]))?", re.IGNORECASE)
_THROUGH = ".."


class Span(str):
    """One or more neighbouring periods of one length, such as 2024Q1..2024Q4.

    Like a StrEnum, it is its own name, so it goes into JSON, SQL and paths as it is. It sorts by date.
    """

    start: date
    months: int
    first: "Period"
    last: "Period"

    @classmethod
    def parse(cls, text: str) -> "Span":
        first, through, last = text.partition(_THROUGH)
        return Span.between(Period.parse(first), Period.parse(last if through else first))

    @staticmethod
    def between(first: "Period", last: "Period") -> "Span":
        if first == last:
            return first
        span = Span(f"{first}{_THROUGH}{last}")
        span.start, span.months = first.start, len(first.through(last)) * first.months
        span.first, span.last = first, last
        return span

    @property
    def end(self) -> date:
        """The first day after it."""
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
    def parse(cls, text: str) -> "Period":
        match = _PERIOD.fullmatch(text.strip())
        if not match:
            raise InputError(f"{text!r} is not a period. Write a quarter (2025Q3), a month (2025-09) or a year (2025).")
        year, quarter, month = match.groups()
        if quarter:
            return cls.containing(date(int(year), 3 * int(quarter), 1), 3)
        return cls.containing(date(int(year), int(month or 1), 1), 1 if month else 12)

    @staticmethod
    def containing(day: date, months: int) -> "Period":
        return _period(_month_number(day) // months, months)

    @property
    def per_year(self) -> int:
        return 12 // self.months

    @property
    def number(self) -> int:
        """Counts periods of this length, so that neighbours differ by one."""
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


def _month_number(day: date) -> int:
    return day.year * 12 + day.month - 1


def _first_day(month_number: int) -> date:
    year, month = divmod(month_number, 12)
    return date(year, month + 1, 1)
