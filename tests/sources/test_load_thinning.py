"""Report days that have lost a part of their claims, and the real changes that must not pass for them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from drift_tasks.development.claims import DatedClaims
from drift_tasks.simulation.loads import THINNINGS, from_tables
from drift_tasks.simulation.uneven import uneven_book
from drift_tasks.sources.loads.thinning import daily_triangle, waiting
from tests.sources.test_load_tables import REAL, days, faults, loaded, share_lost, shut, steady


def thinned(column, first, last, lost=0.7):
    return lambda c: c[~(c[column].between(first, last) & (c.claim_id % 10 < 10 * lost))]


def every_other_day(first, last):
    return lambda c: c[~c.report_date.isin(pd.date_range(first, last, freq="2D"))]


def half_staffed(c):
    held = c.report_date.between("2025-08-01", "2025-08-31") & (c.claim_id % 2 == 0)
    return c.assign(report_date=c.report_date.mask(held, pd.Timestamp("2025-09-01") + days(c.claim_id % 21)))


def faster(c):
    sooner = c.accident_date + days((c.report_date - c.accident_date).dt.days // 2)
    return c.assign(report_date=c.report_date.mask(c.accident_date >= "2025-06-15", sooner))


@pytest.mark.parametrize("delay", [4, 12, 60])
@pytest.mark.parametrize(
    ("first", "last"), [("2025-07-01", "2025-07-31"), ("2025-08-01", "2025-08-31"), ("2025-06-01", "2025-10-31")]
)
def test_a_thinned_stretch_is_placed(first, last, delay):
    (fault,) = faults(thinned("report_date", first, last), steady(delay))
    assert fault.kind == "reports_thinned"
    assert abs(pd.Timestamp(fault.first) - pd.Timestamp(first)) <= days(3)
    assert abs(pd.Timestamp(fault.last) - pd.Timestamp(last)) <= days(3)


@pytest.mark.parametrize(
    "change", [thinned("report_date", "2025-10-01", "2025-10-31"), every_other_day("2025-06-01", "2025-10-31")]
)
def test_it_is_sized(change):
    (fault,) = faults(change)
    assert fault.size == pytest.approx(share_lost(change), rel=0.2)


@pytest.mark.parametrize("name", THINNINGS)
def test_it_is_caught_in_an_uneven_book(name):
    rng = np.random.default_rng(0)
    book = uneven_book(rng, 3000)
    assert from_tables(replace(book, claims=THINNINGS[name](book, rng))).monitor.info.faults


def test_one_between_the_windows_costs_them_nothing():
    assert faults(thinned("report_date", "2025-03-01", "2025-03-31")) == []


def test_an_owner_may_declare_it_real():
    declared = [{"period": "2025Q3", "reason": "Small claims were turned away."}]
    info = loaded(thinned("report_date", "2025-08-01", "2025-08-31"), known_gaps=declared).monitor.info
    assert (info.faults, [fault.kind for fault in info.known_gaps]) == ([], ["reports_thinned"])


EVENTS = {"half staffed for a month": half_staffed, "reported twice as fast": faster} | {
    name: REAL[name]
    for name in (
        "nothing",
        "shut for two weeks, and slow to catch up",
        "keyed every other week",
        "a broker that reports monthly",
        "dated by month",
        "only the two windows' accidents",
    )
}


@pytest.mark.parametrize("delay", [2, 12])
@pytest.mark.parametrize("event", EVENTS)
def test_a_real_fall_is_no_fault_however_it_is_reported(event, delay):
    fall = thinned("accident_date", "2025-08-01", "2025-12-31", lost=0.5)
    assert faults(lambda c: EVENTS[event](fall(c)), steady(delay)) == []


def test_nor_is_a_holiday_within_a_short_real_fall():
    fall, holiday = thinned("accident_date", "2025-08-04", "2025-08-28"), shut("2025-08-20", "2025-08-22", 1)
    assert faults(lambda c: holiday(fall(c)), steady(2)) == []


@pytest.mark.parametrize(("column", "ratio"), [("accident", 1.0), ("report", 0.5)])
def test_the_waiting_claims_follow_the_report_date_only(column, ratio):
    rng = np.random.default_rng(0)
    accident = rng.integers(0, 400, 200_000)
    dates = {"accident": accident, "report": accident + rng.geometric(0.1, len(accident)) - 1}
    halved_from = {"accident": 345, "report": 350}[column]
    kept = (dates["report"] < 400) & ((dates[column] < halved_from) | (rng.random(len(accident)) < 0.5))
    claims = DatedClaims(
        accident, dates["report"], np.arange(len(kept)), np.ones(len(kept)), last=399, row=np.arange(len(kept))
    ).only(kept)
    assert waiting(daily_triangle(claims), 350, 28).ratio == pytest.approx(ratio, rel=0.06)


def test_most_of_the_last_months_accidents_missing_is_no_ground_for_a_price_cut():
    change = thinned("accident_date", "2025-09-01", "2025-09-30")
    (fault,) = faults(change)
    assert (fault.kind, str(fault.first), str(fault.last)) == ("outcomes_thinned", "2025-09-01", "2025-09-30")
    assert fault.size == pytest.approx(share_lost(change), rel=0.2)
