"""Holes and repeats in policy and claim tables, and the real events that must not pass for them."""

from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import poisson

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.claims import DatedClaims
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.simulation.loads import from_tables
from drift_tasks.simulation.uneven import UnevenBook
from drift_tasks.sources.frames import book_windows
from drift_tasks.sources.loads.gaps import Gap, find_gaps

PERIODS = Period.parse("2024Q3"), Period.parse("2025Q3")


def days(count):
    return pd.to_timedelta(count, "D")


@cache
def steady(mean_delay=12):
    """33 claims a day since 2022, on annual terms that all renew."""
    rng, policies = np.random.default_rng(0), 8000
    risks = pd.DataFrame(
        {
            "policy_id": np.arange(policies),
            "age": rng.integers(18, 80, policies),
            "region": rng.choice(list("ABCDE"), policies),
            "channel": rng.choice(["web", "broker", "phone"], policies, p=[0.6, 0.3, 0.1]),
            "predicted": 1.5,
        }
    )
    start = pd.Timestamp("2021-01-01") + days(rng.integers(0, 365, policies))
    terms = pd.concat(
        risks.assign(start_date=start + days(365 * k), end_date=start + days(365 * k + 365)) for k in range(6)
    )
    count = 33 * 1461
    accident = pd.Timestamp("2022-01-01") + days(rng.integers(0, 1461, count))
    claims = risks.iloc[rng.integers(0, policies, count)].reset_index(drop=True)
    claims = claims.assign(
        claim_id=claims.index,
        accident_date=accident,
        report_date=accident + days(rng.exponential(mean_delay, count).astype(int)),
        amount=rng.gamma(2, 500, count).round(2),
    )
    return UnevenBook(terms.reset_index(drop=True), claims, PERIODS, date(2025, 10, 31))


def loaded(change, book=None, **settings):
    book = book or steady()
    return from_tables(replace(book, claims=change(book.claims)), **settings)


def faults(change, book=None, **settings):
    windows = loaded(change, book, **settings)
    return windows.reference.info.faults + windows.monitor.info.faults


def without(column, first, last, channel=None):
    return lambda c: c[~(c[column].between(first, last) & ((c.channel == channel) if channel else True))]


def share_lost(change):
    def known(c):
        return (c.accident_date.between("2025-07-01", "2025-09-30") & (c.report_date <= "2025-10-31")).sum()

    return 1 - known(change(steady().claims)) / known(steady().claims)


def twice(first, last):
    return lambda c: pd.concat([c, c[c.report_date.between(first, last)].assign(claim_id=lambda d: d.claim_id + 10**7)])


def shut(first, last, clearing):
    def change(c):
        reopens = pd.Timestamp(last) + days(1 + c.claim_id % clearing)
        return c.assign(report_date=c.report_date.mask(c.report_date.between(first, last), reopens))

    return change


def by_month(column):
    return column.dt.to_period("M").dt.start_time


def storm(c):
    hit = c[(c.region == "A") & (c.accident_date < "2023-01-01")][:1500]
    day = pd.Timestamp("2025-08-20")
    new = hit.assign(
        claim_id=-1 - hit.claim_id, accident_date=day, report_date=day + (hit.report_date - hit.accident_date)
    )
    return pd.concat([c, new])


def second_claims(c):
    second = c[c.claim_id % 6 == 0]
    return pd.concat([c, second.assign(claim_id=-1 - second.claim_id, amount=second.amount + 1)])


def broker_batches(c):
    batch = c.report_date + pd.offsets.MonthEnd(0)
    return c.assign(report_date=c.report_date.mask(c.channel == "broker", batch))


REAL = {
    "nothing": lambda c: c,
    "shut for a week": shut("2025-08-11", "2025-08-17", 1),
    "shut for two weeks, and slow to catch up": shut("2025-08-04", "2025-08-17", 21),
    "shut at the as-at date": shut("2025-10-22", "2025-11-02", 1),
    "a storm in one region": storm,
    "a lockdown that takes two thirds": lambda c: c[(c.accident_date < "2025-08-01") | (c.claim_id % 3 == 0)],
    "a channel that falls to a third": lambda c: c[(c.channel != "phone") | (c.claim_id % 3 == 0)],
    "dated by month": lambda c: c.assign(accident_date=by_month(c.accident_date), report_date=by_month(c.report_date)),
    "keyed on Fridays": lambda c: c.assign(report_date=c.report_date + days((4 - c.report_date.dt.day_of_week) % 7)),
    "keyed every other week": lambda c: c.assign(
        report_date=c.report_date + days((pd.Timestamp("2030-01-01") - c.report_date).dt.days % 14)
    ),
    "dated by the month's end": lambda c: c.assign(
        accident_date=c.accident_date + pd.offsets.MonthEnd(0), report_date=c.report_date + pd.offsets.MonthEnd(0)
    ),
    "dated by quarter": lambda c: c.assign(accident_date=c.accident_date.dt.to_period("Q").dt.start_time),
    "a broker that reports monthly": broker_batches,
    "a channel that reports two months late": lambda c: c.assign(
        report_date=c.report_date + days(60 * (c.channel == "phone"))
    ),
    "a channel that is laid up each September": lambda c: c[
        (c.channel != "broker") | (c.accident_date.dt.month != 9) | (c.claim_id % 15 == 0)
    ],
    "accidents with two claims": second_claims,
    "the same, with standard reserves": lambda c: second_claims(c).assign(amount=1000.0),
    "only the two windows' accidents": lambda c: c[(c.accident_date.dt.quarter == 3) & (c.accident_date > "2024")],
    "a harmless hole in the history": without("report_date", "2023-03-01", "2023-03-31"),
}


@pytest.mark.parametrize("event", REAL)
def test_real_events_are_not_faults(event):
    assert faults(REAL[event]) == []


@pytest.mark.parametrize("event", ["a broker that reports monthly", "shut for two weeks, and slow to catch up"])
def test_nor_are_they_where_claims_are_reported_at_once(event):
    assert faults(REAL[event], steady(1)) == []


def test_a_month_that_is_not_over_has_no_reports_dated_at_its_end():
    assert faults(REAL["dated by the month's end"], replace(steady(), as_at=date(2025, 10, 25))) == []


def test_single_days_add_up():
    lost = pd.date_range("2025-07-15", "2025-09-30", freq="9D")
    found = faults(lambda c: c[~c.report_date.isin(lost)])
    assert len(found) >= 3
    assert {fault.first for fault in found} <= set(lost.date)


@pytest.mark.parametrize(
    ("kind", "column", "first", "last", "channel"),
    [
        ("reports_missing", "report_date", "2025-08-11", "2025-08-17", None),
        ("reports_missing", "report_date", "2025-10-01", "2025-10-12", None),
        ("outcomes_missing", "accident_date", "2025-08-01", "2025-08-31", None),
        ("outcomes_missing", "accident_date", "2025-07-01", "2025-07-05", None),
        ("outcomes_missing", "accident_date", "2025-08-15", "2025-09-30", "phone"),
        ("reports_missing", "report_date", "2025-08-11", "2025-08-27", "broker"),
    ],
)
def test_a_hole_is_placed_and_sized(kind, column, first, last, channel):
    change = without(column, first, last, channel)
    (fault,) = faults(change)
    assert (fault.kind, fault.segment) == (kind, channel)
    assert (str(fault.first), str(fault.last)) == (first, last)
    assert fault.size == pytest.approx(share_lost(change), rel=0.2)


def test_the_reference_is_checked_too():
    windows = loaded(without("report_date", "2024-08-12", "2024-08-18"))
    assert ([fault.kind for fault in windows.reference.info.faults], windows.monitor.info.faults) == (
        ["reports_missing"],
        [],
    )


@pytest.mark.parametrize("settings", [{}, {"family": "gamma"}, {"family": "tweedie"}, {"development": "mature"}])
def test_a_lost_feed_is_named_in_every_family(settings):
    (fault,) = faults(without("report_date", "2025-07-01", "2026-12-31", "phone"), **settings)
    assert (fault.feature, fault.segment, fault.first) == ("channel", "phone", None)
    assert fault.size == pytest.approx(0.1, abs=0.02)


def test_a_missing_month_shows_in_claims_dated_by_month():
    (fault,) = faults(lambda c: REAL["dated by month"](without("accident_date", "2025-08-01", "2025-08-31")(c)))
    assert (fault.first, fault.last) == (date(2025, 8, 1), date(2025, 8, 31))


def test_a_few_policies_are_never_named():
    book = steady()
    few = book.policies.policy_id < 4
    policies = book.policies.assign(region=book.policies.region.mask(few, "Island"), predicted=np.where(few, 300, 1.5))
    assert faults(lambda c: c, replace(book, policies=policies)) == []


@pytest.mark.parametrize("development", [None, "mature"])
def test_a_stray_row_does_not_hide_a_stopped_load(development):
    def stopped(c):
        return pd.concat([c[c.report_date <= "2025-09-15"], c[c.report_date == "2025-10-30"][:1]])

    (fault,) = faults(stopped, development=development)
    assert (fault.kind, fault.first) == ("load_stopped", date(2025, 9, 16))
    assert fault.size == pytest.approx(share_lost(stopped), rel=0.05)


def test_a_stop_long_after_the_window_costs_it_nothing():
    assert faults(lambda c: c[c.report_date < "2025-12-20"], replace(steady(), as_at=date(2026, 3, 31))) == []


def test_a_hole_in_the_history_counts_if_it_moves_the_pattern():
    whole = loaded(REAL["nothing"], steady(90)).monitor.info
    holed = loaded(without("report_date", "2023-01-01", "2023-12-31"), steady(90)).monitor.info
    (fault,) = holed.faults
    assert (fault.kind, fault.first, fault.last) == ("history_missing", date(2023, 1, 1), date(2023, 12, 31))
    assert fault.size == pytest.approx(1 - holed.maturity.reported_share / whole.maturity.reported_share, abs=0.02)


def test_renewals_that_are_missing_with_their_claims():
    book = steady()
    lost = book.policies.start_date.between("2025-07-15", "2025-08-31")
    gone = book.claims.accident_date >= book.claims.policy_id.map(book.policies[lost].set_index("policy_id").start_date)
    (fault,) = faults(lambda c: c[~gone], replace(book, policies=book.policies[~lost]))
    assert (fault.kind, fault.first, fault.last) == ("renewals_missing", date(2025, 7, 15), date(2025, 8, 31))
    assert fault.size == pytest.approx(48 / 365 * 54.5 / 92, rel=0.1)


@pytest.mark.parametrize("amounts", [True, False])
@pytest.mark.parametrize("before", [lambda c: c, second_claims])
def test_claims_loaded_twice_under_new_ids(amounts, before):
    change = twice("2025-08-04", "2025-08-17")
    (fault,) = faults(lambda c: change(before(c)).drop(columns=[] if amounts else "amount"))
    assert fault.kind == "claims_repeated"
    assert fault.size == pytest.approx(1 - 1 / (1 - share_lost(change)), rel=0.3)


@pytest.mark.parametrize(("every", "columns"), [(1, ["amount"]), (15, [])])
def test_copies_throughout_the_history_are_no_rhythm(every, columns):
    def change(c):
        return pd.concat([c, c[::every].assign(claim_id=lambda d: -1 - d.claim_id)]).drop(columns=columns)

    assert [fault.kind for fault in faults(change)] == ["claims_repeated"] * 2


@pytest.mark.parametrize(
    ("declared", "is_accepted"),
    [
        ({"period": "2025Q3"}, True),
        ({"period": "2025-08"}, True),
        ({"period": "2025-07"}, False),
        ({"period": "2025Q2"}, False),
        ({"period": "2025Q3", "kind": "repeats"}, False),
    ],
)
def test_an_owner_declares_a_gap_real_for_its_period_only(declared, is_accepted):
    change = without("accident_date", "2025-08-04", "2025-08-24")
    info = loaded(change, known_gaps=[declared | {"reason": "The plant was shut."}]).monitor.info
    assert [fault.reason for fault in info.known_gaps] == ["The plant was shut."] * is_accepted
    assert bool(info.faults) != is_accepted


def test_a_hole_in_a_span_of_periods():
    book = replace(steady(), periods=(Span.parse("2024Q1..2024Q4"), PERIODS[1]))
    (fault,) = faults(without("accident_date", "2024-02-01", "2024-02-29"), book)
    assert fault.size == pytest.approx(29 / 366, rel=0.1)


def test_the_order_of_the_claims_plays_no_part():
    change = without("report_date", "2025-08-11", "2025-08-27", "broker")
    assert faults(change) == faults(lambda c: change(c).sample(frac=1, random_state=0))


def test_the_strongest_gap_is_the_best_of_all_stretches():
    rng = np.random.default_rng(0)
    expected = rng.uniform(5, 15, 60)
    observed = rng.poisson(expected * np.where((np.arange(60) // 9) == 3, 0.05, 1))
    gain = poisson.logpmf(observed, 0.02 * expected) - poisson.logpmf(observed, 0.4 * expected)
    best = max(((a, b) for b in range(61) for a in range(b)), key=lambda ends: gain[ends[0] : ends[1]].sum())
    assert find_gaps(observed, expected) == [Gap(*best)]


def test_delays_are_recovered_from_truncated_claims():
    rng = np.random.default_rng(0)
    accident = rng.integers(0, 120, 100_000)
    report = accident + rng.geometric(0.03, len(accident)) - 1
    known = report < 120
    truly = 1 - 0.97 ** np.arange(1, 91)
    claims = DatedClaims(
        accident, report, np.arange(len(known)), np.ones(len(known)), last=119, row=np.arange(len(known))
    ).only(known)
    assert claims.reported_within(90) == pytest.approx(truly / truly[-1], abs=0.01)


@pytest.mark.parametrize("on_one_day", [False, True])
def test_a_table_of_transactions_passes_the_checks_and_keeps_its_ae(on_one_day):
    book = steady()
    terms, claims = book.policies, book.claims
    endorsed = terms[terms.policy_id % 2 == 0]
    day = pd.Timestamp("2025-08-01") if on_one_day else endorsed.start_date + days(1 + endorsed.policy_id % 300)
    endorsed = endorsed[(endorsed.start_date < day) & (day < endorsed.end_date)].assign(start_date=day)
    cancelled = terms[terms.policy_id % 10 == 1].assign(cancel_date=lambda t: t.start_date + days(100))
    rows = pd.concat([terms, endorsed, cancelled.assign(start_date=cancelled.cancel_date)])
    lost = claims.merge(cancelled, on="policy_id").query("cancel_date <= accident_date < end_date").claim_id
    windows = from_tables(replace(book, policies=rows, claims=claims[~claims.claim_id.isin(lost)]))
    assert windows.reference.info.faults == windows.monitor.info.faults == []
    earned = windows.reference.outcomes()
    assert earned.actual.sum() / (earned.exposure @ earned.predicted) == pytest.approx(1, abs=0.05)


def with_mid_term_rows(share, added, *, renewed=False):
    """A `share` of the policies get a further row in each term of 2024 and 2025. It is a second car in `added`."""
    book = steady()
    terms, claims = book.policies, book.claims
    rows = terms[(terms.policy_id % 100 < 100 * share) & (terms.end_date > "2025-07-01")]
    rows = rows[rows.start_date < "2025-07-01"].assign(start_date=lambda f: f.start_date + days(20), age=17)
    cars = rows[rows.policy_id % 100 < 100 * added]
    if renewed:
        rows = pd.concat([rows, cars.assign(start_date=cars.end_date, end_date=cars.end_date + days(365))])
    theirs = claims[claims.policy_id.isin(cars.policy_id + 50)].assign(policy_id=lambda c: c.policy_id - 50)
    theirs = theirs.merge(cars[["policy_id", "start_date", "end_date"]]).query("start_date <= accident_date < end_date")
    claims = pd.concat([claims, theirs[claims.columns].assign(claim_id=-1 - theirs.claim_id)])
    return replace(book, policies=pd.concat([terms, rows]), claims=claims), cars


@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_cars_added_in_mid_term_are_told_from_endorsements_by_their_claims(family):
    assert faults(lambda c: c, with_mid_term_rows(0.1, 0)[0], family=family) == []
    book, cars = with_mid_term_rows(0.1, 0.1)
    (fault,) = faults(lambda c: c, book, family=family)
    first, after = pd.Timestamp("2025-07-01"), pd.Timestamp("2025-10-01")
    lost = (cars.end_date.clip(first, after) - cars.start_date.clip(first, after)).dt.days.sum()
    assert (fault.kind, fault.size) == ("risks_missing", pytest.approx(lost / (lost + 8000 * 92), abs=0.015))


def test_a_car_that_is_replaced_after_its_claim_is_no_added_car():
    book = steady()
    written_off = book.claims[book.claims.claim_id % 4 == 0][["policy_id", "accident_date"]].merge(book.policies)
    written_off = written_off.query("start_date <= accident_date < end_date")
    written_off = written_off.drop_duplicates(["policy_id", "end_date"])
    replaced = written_off.assign(start_date=written_off.accident_date + days(14)).query("start_date < end_date")
    assert len(replaced) > 100
    terms = pd.concat([book.policies, replaced[book.policies.columns]])
    assert faults(lambda c: c, replace(book, policies=terms)) == []


def test_a_few_added_cars_among_many_endorsements_show_at_their_renewals():
    book, _ = with_mid_term_rows(0.3, 0.03, renewed=True)
    spec = ModelSpec.model_validate({"family": "poisson", "features": {"age": "numeric"}})
    options = {"periods": PERIODS, "as_at": book.as_at, "end_date": "exclusive"}
    with pytest.raises(InputError, match="a policy's cars"):
        book_windows(book.policies, book.claims, spec, **options)


def test_a_weekday_whose_accidents_are_lost_is_found_unless_they_moved_or_never_came():
    def on_sundays(c, since="2025-07-01"):
        return (c.accident_date.dt.day_of_week == 6) & (c.accident_date >= since)

    def small(c):
        return c[c.claim_id % 3 == 0]  # no single day then expects enough claims to show

    found = faults(lambda c: small(c[~on_sundays(c)]))
    assert {fault.first for fault in found} == set(pd.date_range("2025-07-01", "2025-09-30", freq="W-SUN").date)
    assert sum(fault.size for fault in found) == pytest.approx(1 / 7, abs=0.03)
    assert faults(lambda c: small(c[~on_sundays(c, "2000")])) == []
    assert faults(lambda c: small(c.assign(accident_date=c.accident_date - days(1 * on_sundays(c))))) == []


@pytest.mark.parametrize("year", ["2024-01..2024-12", "2024Q1..2024Q4"])
def test_a_reference_of_several_periods_counts_each_term_once(year):
    book = replace(steady(), periods=(Span.parse(year), Period.parse("2025-09" if "-" in year else "2025Q3")))
    assert faults(lambda c: c, book) == []

    lost = book.policies.start_date.between("2024-03-01", "2024-04-30")
    (fault,) = from_tables(
        replace(book, policies=book.policies[~lost], claims=outside(book, lost))
    ).reference.info.faults
    assert (fault.kind, fault.first, fault.last) == ("renewals_missing", date(2024, 3, 1), date(2024, 4, 30))
    assert fault.size == pytest.approx(61 / 365 * 275.5 / 366, rel=0.1)


def outside(book, terms):
    """The claims that did not happen in the flagged terms."""
    start = book.claims.policy_id.map(book.policies[terms].set_index("policy_id").start_date)
    return book.claims[~book.claims.accident_date.between(start, start + days(364))]


@pytest.mark.parametrize("every", [1, 2])
@pytest.mark.parametrize("value", [np.nan, 0.0, -1.0, np.inf])
def test_unusable_predictions_get_their_own_message_though_the_load_is_checked_first(value, every):
    terms = steady().policies
    terms = terms.assign(predicted=np.where(terms.policy_id % every == 0, value, terms.predicted))
    with pytest.raises(InputError, match="'predicted'"):
        from_tables(replace(steady(), policies=terms))
