"""Periods as people type them into a form."""

import re

from drift_tasks.periods import Period

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_SHORTEST_MONTH_NAME = 3
_QUARTER = re.compile(r"q(?:uarter)?([1-4])|([1-4])q")


def typed_period(text: str) -> Period:
    """
    >>> [typed_period(text) for text in ("Q3 2025", "2025 q3 ", "Sept 2025", "9/2025", "2025")]
    ['2025Q3', '2025Q3', '2025-09', '2025-09', '2025']
    """
    return Period.parse(_usual_form(text))


def typed_reference(text: str) -> str:
    """A period, a span or a keyword. What is none of them is left for the planning to refuse.

    >>> typed_reference("Q1 2024 to Q4 2024"), typed_reference("Previous period")
    ('2024Q1..2024Q4', 'previous_period')
    """
    if not re.search(r"\d", text):
        return "_".join(text.lower().split())
    return "..".join(map(_usual_form, re.split(r"\.\.|\bto\b", text)))


def _usual_form(text: str) -> str:
    """The text itself if it is not clearly one period, so that the refusal quotes what was typed."""
    text = text.strip()
    words = re.findall(r"[^\s,./_–-]+", text.lower())
    years = [word for word in words if re.fullmatch(r"\d{4}", word)]
    numbers = [word for word in words if word.isdigit()]
    # Joined up, a day such as 1/2/2025 would read as December, and 09/25 as a year.
    if len(numbers) > 2 or (len(numbers) == 2 and not years):
        return text
    if len(years) == 1:
        year, part = years[0], "".join(word for word in words if word != years[0])
    elif found := re.fullmatch(r"(\d{4})(q\d|\d\d)|(q\d|\dq|[a-z]+)(\d{4})", "".join(words)):
        year, part = found[1] or found[4], found[2] or found[3]
    else:
        return text
    if quarter := _QUARTER.fullmatch(part):
        return f"{year}Q{quarter[1] or quarter[2]}"
    if month := _month(part):
        return f"{year}-{month:02}"
    return text


def _month(word: str) -> int | None:
    for number, name in enumerate(_MONTHS, start=1):
        if word in (str(number), f"{number:02}") or (len(word) >= _SHORTEST_MONTH_NAME and name.startswith(word)):
            return number
    return None
