"""Calendar months, quarters and years."""

import re
from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from drift_tasks.errors import InputError

Frequency = Literal["monthly", "quarterly", "yearly"]
MONTHS_IN: dict[Frequency, int] = {"monthly": 1, "quarterly": 3, "yearly": 12}

_PERIOD = re.compile(r"((?:19|20|21)[0-9]{2})(?:-?Q([1-4])|-(0[1-9]|1[0-2]))?", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class Period:
    """`months` calendar months from `start`. Its text form is 2025Q3, 2025-09 or 2025."""

    start: date
    months: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _PERIOD.fullmatch(text.strip())
        if not match:
            raise InputError(f"{text!r} is not a period. Write a quarter (2025Q3), a month (2025-09) or a year (2025).")
        year, quarter, month = match.groups()
        if quarter:
            return cls(date(int(year), 3 * int(quarter) - 2, 1), 3)
        return cls(date(int(year), int(month or 1), 1), 1 if month else 12)

    @classmethod
    def containing(cls, day: date, months: int) -> Self:
        return cls(date(day.year, (day.month - 1) // months * months + 1, 1), months)

    @property
    def end(self) -> date:
        """The first day after the period."""
        return self.shifted(1).start

    @property
    def per_year(self) -> int:
        return 12 // self.months

    @property
    def index(self) -> int:
        """Counts periods of this length, so that neighbours differ by one."""
        return (self.start.year * 12 + self.start.month - 1) // self.months

    def shifted(self, periods: int) -> Self:
        year, month = divmod((self.index + periods) * self.months, 12)
        return type(self)(date(year, month + 1, 1), self.months)

    def through(self, last: "Period") -> list[Self]:
        if last.months != self.months or last < self:
            raise InputError(f"{self} to {last} is not a range. Give two periods of one length, the earlier first.")
        return [self.shifted(step) for step in range(last.index - self.index + 1)]

    def overlaps(self, other: "Period") -> bool:
        return self.start < other.end and other.start < self.end

    def __str__(self) -> str:
        if self.months == 3:
            return f"{self.start.year}Q{(self.start.month + 2) // 3}"
        return f"{self.start:%Y-%m}" if self.months == 1 else str(self.start.year)
