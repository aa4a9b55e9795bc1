from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.errors import InputError
from drift_tasks.periods import Period

days = st.dates(date(1950, 1, 1), date(2150, 1, 1))
lengths = st.sampled_from([1, 3, 12])


@pytest.mark.parametrize(
    ("text", "name", "start", "end"),
    [
        ("2025Q3", "2025Q3", date(2025, 7, 1), date(2025, 10, 1)),
        (" 2025-q4 ", "2025Q4", date(2025, 10, 1), date(2026, 1, 1)),
        ("2024-02", "2024-02", date(2024, 2, 1), date(2024, 3, 1)),
        ("2025", "2025", date(2025, 1, 1), date(2026, 1, 1)),
    ],
)
def test_each_form(text, name, start, end):
    period = Period.parse(text)
    assert (str(period), period.start, period.end) == (name, start, end)


@pytest.mark.parametrize("text", ["", "2025Q0", "2025Q5", "2025-13", "2025-9", "25Q1", "Q3 2025", "2025-09-30", "٢٠٢٥"])
def test_anything_else_is_refused_with_the_forms(text):
    with pytest.raises(InputError, match=r"not a period.*2025Q3.*2025-09"):
        Period.parse(text)


@given(days, lengths, st.integers(-40, 40))
def test_shifts_agree_with_pandas(day, months, steps):
    ours = Period.containing(day, months).shifted(steps)
    theirs = pd.Period(day, {1: "M", 3: "Q", 12: "Y"}[months]) + steps
    assert (str(ours), ours.start) == (str(theirs), theirs.start_time.date())
    assert ours.end - timedelta(days=1) == theirs.end_time.date()
    assert Period.parse(str(ours)) == ours


def test_a_range_includes_both_ends():
    assert [str(p) for p in Period.parse("2024Q4").through(Period.parse("2025Q2"))] == ["2024Q4", "2025Q1", "2025Q2"]


@pytest.mark.parametrize(("first", "last"), [("2025Q2", "2025Q1"), ("2025Q1", "2025-09")])
def test_a_backward_or_mixed_range_is_refused(first, last):
    with pytest.raises(InputError, match="not a range"):
        Period.parse(first).through(Period.parse(last))


def test_neighbours_do_not_overlap_but_a_year_holds_its_months():
    assert not Period.parse("2025Q1").overlaps(Period.parse("2025-04"))
    assert Period.parse("2025").overlaps(Period.parse("2025-12"))
