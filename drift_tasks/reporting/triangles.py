"""The reserving team's triangles as they were read, so that a misreading would be plain to them."""

import numpy as np

from drift_tasks.assessment.result import Result
from drift_tasks.development.facts import TriangleAsRead
from drift_tasks.development.patterns import ALL
from drift_tasks.reporting.tables import AMOUNT, SETTING, TEXT, Exhibit, Style
from drift_tasks.reporting.wording import formats as fmt

# The page shows the latest accident periods at their earliest ages, which matter most. The workbook has every cell.
_PERIODS_SHOWN, _TRIANGLES_SHOWN = 12, 4
_CHARACTERS_ACROSS = 84  # how many characters of figures and gaps fit across a printed page
_LENGTHS = {1: "months", 3: "quarters", 6: "half-years", 12: "years"}
_SMALL = 100  # values below this, such as claims in thousands, keep their decimals


def shown(result: Result) -> list[tuple[Exhibit, str]]:
    """Each triangle's latest periods at their earliest ages, with a note on how its file was read."""
    maturity = result.windows["monitor"].maturity
    count = len(maturity.triangles)
    return [
        (_corner(name, triangle, [each.share for each in maturity.patterns[name]]), _reading(triangle, count))
        for name, triangle in list(maturity.triangles.items())[:_TRIANGLES_SHOWN]
    ]


def every_cell(result: Result) -> Exhibit:
    rows = [
        (name, period, age, value)
        for name, triangle in result.windows["monitor"].maturity.triangles.items()
        for period, values in zip(triangle.periods, triangle.cumulative, strict=True)
        for age, value in zip(triangle.ages_months, values, strict=True)
        if value is not None
    ]
    columns = {"Pattern": TEXT, "Accident period": TEXT, "Age in months": SETTING, "Cumulative": AMOUNT}
    return Exhibit("Triangle", columns, rows)


def _reading(triangle: TriangleAsRead, triangles: int) -> str:
    periods, ages = triangle.periods, triangle.ages_months
    valued = f", last valued on {fmt.day(triangle.valued)}" if triangle.valued else ""
    is_cut = len(periods) > _PERIODS_SHOWN or len(ages) > _ages_shown(triangle) or triangles > _TRIANGLES_SHOWN
    return fmt.sentences(
        f"{triangle.file} gives {len(periods)} accident {_LENGTHS[triangle.period_months]}, from {periods[0]} to "
        f"{periods[-1]}{valued}. Values are shown cumulated, and the age of {ages[-1]} months is taken as final.",
        *triangle.notes,
        "The workbook has every cell." if is_cut else None,
    )


def _ages_shown(triangle: TriangleAsRead) -> int:
    widest = max(len(fmt.count(np.nanmax(triangle.values))), len("99.9%"))
    return _CHARACTERS_ACROSS // (widest + 2)


def _corner(name: str, triangle: TriangleAsRead, shares: list[float]) -> Exhibit:
    known = [value for row in triangle.cumulative for value in row if value is not None]
    show = fmt.significant if max(known) < _SMALL and any(value % 1 for value in known) else fmt.count
    ages = triangle.ages_months[: _ages_shown(triangle)]
    rows = [
        (period, *("" if value is None else show(value) for value in values[: len(ages)]))
        for period, values in list(zip(triangle.periods, triangle.cumulative, strict=True))[-_PERIODS_SHOWN:]
    ]
    title = "The triangle as it was read" + ("" if name == ALL else f": {fmt.name(name)}")
    columns = {"Age in months": TEXT} | {str(age): Style(str, "General") for age in ages}
    return Exhibit(title, columns, [*rows, ("Share of ultimate", *map(fmt.percent, shares[: len(ages)]))])
