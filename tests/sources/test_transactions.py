"""Policy and claim tables with a row for each transaction, and dates as systems store them."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import day_number
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.sources import values
from drift_tasks.sources.frames import book_windows
from tests.sources.books import AS_AT, COLUMNS, book_window, claims, lines, scored, terms, window

NEW_YEAR = pd.Timestamp("2024-01-01")
POLICIES = 40


def day(number):
    return None if number is None else NEW_YEAR + pd.Timedelta(days=number)


def table(*rows, inclusive=False):
    """Every policy has these rows of start, end, cancellation and prediction, in days from the window's first."""

    def last(number):
        return None if number is None else day(number - inclusive)

    made = [(n, day(a), last(b), rate, last(c)) for n in range(POLICIES) for a, b, c, rate in rows]
    return terms(*made, ("other", day(-9), day(400), 1e-9, None), extra=["cancel_date"]).sample(frac=1, random_state=0)


def accidents(number, **columns):
    return claims(*((n, n, day(number), day(number)) for n in range(POLICIES))).assign(**columns)


OLD = claims((-1, "other", day(-5), day(-5)))
TERM = (-100, 265, None, 1)
ONE_MEANING = {  # the rows, and a policy's predictions summed over its days of cover in the window's 91
    "endorsement": ([TERM, (30, 265, None, 2)], 30 + 2 * 61),
    "a blank cancellation stored as 1900": ([(-100, 265, (pd.Timestamp("1899-12-30") - NEW_YEAR).days, 1)], 91),
    "SQL Server's empty date": ([(-100, 265, (pd.Timestamp("1900-01-01") - NEW_YEAR).days, 1)], 91),
    "two endorsements": ([TERM, (-20, 265, None, 3), (30, 265, None, 2)], 3 * 30 + 2 * 61),
    "temporary change": ([TERM, (30, 40, None, 2)], 81 + 2 * 10),
    "early renewal": ([(-300, 65, None, 1), (20, 385, None, 2)], 20 + 2 * 71),
    "cancellation from its day": ([TERM, (30, 265, 30, 1)], 30),
    "cancellation with no prediction": ([TERM, (30, 265, 30, None)], 30),
    "cancellation before the window": ([TERM, (-30, 265, -30, 1)], 0),
    "backdated cancellation": ([TERM, (120, 265, 30, 1)], 30),
    "copy of the term, cancelled": ([TERM, (-100, 265, 30, 1)], 30),
    "copy of the term, with a refund": ([TERM, (-100, 265, 30, -1)], 30),
    "endorsed row cancelled": ([TERM, (10, 265, 30, 2)], 10 + 2 * 20),
    "first row cancelled after an endorsement": ([(-100, 265, 30, 1), (10, 265, None, 2)], 10 + 2 * 20),
    "reinstatement": ([TERM, (30, 265, 30, 1), (50, 265, None, 2)], 30 + 2 * 41),
    "reinstatement with no gap": ([TERM, (30, 265, 30, 1), (30, 265, None, 1)], 91),
    "cancelled twice": ([TERM, (30, 265, 30, 1), (50, 265, None, 1), (60, 265, 60, 1)], 40),
    "renewal not taken up": ([(-335, 30, None, 1), (30, 395, None, 2), (30, 395, 30, 2)], 30),
    "cancelled and rewritten": ([(30, 395, 30, 1), (30, 395, None, 2)], 2 * 61),
    "replaced before it was cancelled": ([(-100, 265, 30, 1), (25, 390, None, 2)], 25 + 2 * 66),
    "replaced on its first day": ([(-100, 30, None, 1), (30, 30, None, 5), (30, 265, None, 2)], 30 + 2 * 61),
    "short cancellation row, unfiltered": ([(-465, -100, None, 1), TERM, (30, 30, 30, 1)], 30),
}


@pytest.mark.parametrize("name", ONE_MEANING)
def test_transactions_with_one_meaning_are_earned_exactly_and_are_no_faults(name):
    rows, expected = ONE_MEANING[name]
    checked = book_window(table(*rows), OLD, tolerance=0)
    outcomes, ledger = checked.outcomes(), checked.info.reconciliation[0]
    assert outcomes.exposure @ outcomes.predicted * 366 / POLICIES == pytest.approx(expected, abs=1e-6)
    assert ledger.used.rows + sum(lines(ledger.left_out).values()) == ledger.received.rows


@pytest.mark.parametrize("name", ["endorsement", "cancellation from its day", "reinstatement", "renewal not taken up"])
def test_inclusive_dates_give_the_same_cover(name):
    rows, expected = ONE_MEANING[name]
    outcomes = book_window(table(*rows, inclusive=True), OLD, end_date="inclusive", tolerance=0).outcomes()
    assert outcomes.exposure @ outcomes.predicted * 366 / POLICIES == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("tolerance", [0.01, 1])
@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        ([TERM, (-100, 265, None, 2)], "a policy's cars"),
        ([TERM, (-100, 30, None, 1)], "versions of one term"),
        ([(-335, 30, None, 1), (30, 395, None, 1), (-100, 265, None, 2)], "a policy's cars"),
        ([TERM, (30, 30, None, 1)], "the day in cancel_date"),
        ([TERM, (30, 265, None, -1)], "the day in cancel_date"),
        ([TERM, (30, 30, 30, 1)], "its term's end_date"),  # a filter on end_date would drop earlier ones
    ],
)
def test_rows_with_two_meanings_are_refused_at_any_tolerance(rows, advice, tolerance):
    with pytest.raises(InputError, match=advice) as refusal:
        book_window(table(*rows), OLD, tolerance=tolerance)
    assert "raise" not in str(refusal.value)


def test_a_rare_policy_with_two_cars_is_left_out_with_its_claims():
    policies = table(TERM).assign(car="van")
    second = policies[policies.policy_id == 0].assign(car="coupe")
    checked = book_window(pd.concat([policies, second]), accidents(5), tolerance=0.05, features={"car": "categorical"})
    assert (len(checked.exposure()), checked.outcomes().actual.sum()) == (POLICIES, POLICIES - 1)


def test_a_null_end_date_is_named():
    with pytest.raises(InputError, match=r"no end date: 40.*still in force.*COALESCE"):
        book_window(table((-100, None, None, 1)), OLD, tolerance=0.01)


@pytest.mark.parametrize("rows", [[(-100, 265, 30, 1)], [TERM, (30, 265, 30, 1)]])
def test_a_total_loss_belongs_to_the_term_that_it_ends(rows):
    assert book_window(table(*rows), accidents(30), tolerance=0).outcomes().actual.sum() == POLICIES


@pytest.mark.parametrize("row", [(30, 30, None, 1), (-100, 265, -50, 1), (-100, 20, None, 1)])
def test_claims_without_exposure_stop_the_run_at_any_tolerance(row):
    with pytest.raises(InputError, match=r"no term in force.*whatever the tolerance"):
        book_window(table(row), accidents(30), tolerance=1)


def test_a_claims_perils_count_once_but_their_amounts_are_not_guessed():
    perils = pd.concat([accidents(5, amount=600.0), accidents(5, amount=400.0)])
    assert book_window(table(TERM), perils, tolerance=0).outcomes().actual.sum() == POLICIES
    with pytest.raises(InputError, match="add up its perils"):
        book_window(table(TERM), perils, family="gamma", tolerance=1)
    one_has_cost = book_window(table(TERM), perils.replace({"amount": {400: 0}}), family="gamma", tolerance=0)
    assert one_has_cost.outcomes().actual.tolist() == [600] * POLICIES


def test_claim_ids_that_restart_for_each_policy_are_refused():
    with pytest.raises(InputError, match="make claim_id unique"):
        book_window(table(TERM), accidents(5, claim_id=1), tolerance=1)


def valued(*payments):
    rows = [(n, day(when), sign * (100.0 + n)) for n in range(POLICIES) for when, sign in payments]
    amounts = pd.DataFrame(rows, columns=["claim_id", "movement_date", "movement"])
    spec, periods = ModelSpec(family="gamma", development="mature"), (Period.parse("2024Q1"),) * 2
    options = {"periods": periods, "as_at": AS_AT, "end_date": "exclusive", "amounts": amounts}
    return book_windows(table(TERM), accidents(5), spec, **options).monitor


@pytest.mark.parametrize("days", [(9, 9, 9), (9, 12, 12), (9, 12, 15), (9, 12, 9)])
def test_a_payment_that_is_reversed_and_reissued_counts_once(days):
    checked = valued((6, 2), *zip(days, (1, -1, 1), strict=True))
    assert sorted(checked.outcomes().actual) == [3 * (100 + n) for n in range(POLICIES)]
    assert "amounts_repeated" not in [fault.kind for fault in checked.info.faults]


def test_a_payment_that_is_reissued_twice_is_still_a_double():
    with pytest.raises(InputError, match="one movement twice"):
        valued((9, 1), (9, -1), (9, 1), (9, 1))


def test_balances_that_are_called_movements_are_refused():
    with pytest.raises(InputError, match="so they are balances"):
        valued((30, 1), (60, 2), (90, 2), (120, 2), (150, 2))
    assert valued((30, 1), (60, 1), (90, 3)).outcomes().actual.min() == 5 * 100


YEAR = pd.date_range("2024-01-01", "2024-12-31")
NUMBERS = [day_number(each.date()) for each in YEAR]


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Zurich", "Asia/Kolkata", "Australia/Sydney", "US/Pacific"])
def test_local_midnights_stored_as_utc_keep_their_day(zone):
    utc = YEAR.tz_localize(zone).tz_convert("UTC")
    for stored in (utc, utc.tz_localize(None), utc.astype(str), utc.strftime("%Y-%m-%dT%H:%M:%S.000Z")):
        assert values.days(pa.array(stored)).tolist() == NUMBERS
    assert values.days(pa.array(utc), zone).tolist() == NUMBERS


@pytest.mark.parametrize("hours", [12, 24 - 1 / 3600, np.arange(366) % 24])
def test_true_times_of_day_stay_on_their_day(hours):
    times = (YEAR + pd.to_timedelta(hours, "h")).round("s")
    assert values.days(pa.array(times)).tolist() == values.days(pa.array(times.astype(str))).tolist() == NUMBERS


def test_a_filter_in_another_time_zone_is_borne_for_daily_rows_and_named_for_monthly_ones():
    settings = {"periods": (Period.parse("2024Q1"),) * 2, "columns": COLUMNS | {"date": "day"}}
    daily = scored(910).assign(day=np.tile(YEAR[1:92], 10))
    assert window(daily, **settings).day().max() == day_number(date(2024, 3, 31))
    with pytest.raises(InputError, match="local midnights stored as UTC"):
        window(scored(900).assign(day=np.tile(["2023-12-31", "2024-01-31", "2024-02-29"], 300)), **settings)


def test_excel_serial_numbers_are_dates():
    expected = [day_number(date(2025, 9, 30)), day_number(date(9999, 12, 31)), values.NO_DAY]
    for stored in ([45930, 2958465, None], [45930.75, 2958465.0, None], ["45930", "9999-12-31", ""]):
        assert values.days(pa.array(stored)).tolist() == expected
    with pytest.raises(values.Unreadable, match="1960 in SAS"):
        values.days(pa.array([24014]))
