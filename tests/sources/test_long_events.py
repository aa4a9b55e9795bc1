"""Rises that last a week or two, such as a freeze or a flood."""

import numpy as np
import pandas as pd
import pytest

from tests.sources.test_events import DAYS, accidents, found, judged


def spell(first, last, multiple):
    return accidents(level=np.where((first <= DAYS) & (last >= DAYS), multiple, 1))


@pytest.mark.parametrize(("last", "multiple"), [("2025-08-10", 2.2), ("2025-08-13", 2.2), ("2025-08-17", 3)])
def test_a_freeze_is_found_and_calls_for_no_price_rise(last, multiple):
    claims = spell("2025-08-04", last, multiple)
    ((first_found, last_found, _),) = found(claims)
    assert abs(pd.to_datetime([first_found, last_found]) - pd.to_datetime(["2025-08-04", last])).max().days <= 1
    assert judged(claims).verdict == "OK"


def test_two_freezes_that_fill_over_a_quarter_of_some_weekdays_are_both_found():
    spells = [("2025-07-14", "2025-07-24"), ("2025-08-25", "2025-09-04")]
    is_frozen = np.any([(first <= DAYS) & (last >= DAYS) for first, last in spells], axis=0)
    claims = accidents(level=np.where(is_frozen, 3, 1))
    for (*ends, _), true_ends in zip(found(claims), spells, strict=True):
        assert abs(pd.to_datetime(ends) - pd.to_datetime(list(true_ends))).max().days <= 1
    assert judged(claims).verdict == "OK"


def test_a_flood_in_one_region_is_found():
    flood = [(day, 15, "C") for day in pd.date_range("2025-08-04", "2025-08-12")]
    assert found(accidents(flood)) == [("2025-08-04", "2025-08-12", {"region": ["C"]})]


@pytest.mark.parametrize(("first", "last"), [("2025-09-20", "2025-12-31"), ("2025-01-01", "2025-07-11")])
def test_a_step_near_the_windows_edge_is_no_event(first, last):
    assert found(spell(first, last, 2.5)) == []
