"""Amounts that still move. The oracle is the simulation's own final costs, which the code never sees."""

import json
from dataclasses import replace
from datetime import date
from functools import cache

import numpy as np
import pandas as pd
import pytest

from drift_tasks import assess
from drift_tasks.config.loading import load_config
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.reporting.wording import assumptions, blockers
from drift_tasks.simulation.amounts import Handling, movements
from drift_tasks.simulation.immature import (
    AMOUNTS,
    AS_AT,
    PAYMENTS,
    PERIODS,
    RESERVES,
    assess_tables,
    simulate_amounts,
)
from drift_tasks.sources.frames import book_windows
from tests.sources.books import claims as claim_rows
from tests.sources.books import lines, terms

OVER_RESERVED = Handling(opens_at=1.4)


@cache
def book(family="gamma", handling=RESERVES, column="incurred", claims=3000):
    policies, claimed, moved = simulate_amounts(np.random.default_rng(0), family, handling, claims=claims)
    moved = moved[moved[column] != 0].rename(columns={column: "movement"})
    return policies, claimed, moved[["claim_id", "movement_date", "movement"]]


def monitor(policies, claims, amounts, as_at=AS_AT, periods=PERIODS, tolerance=0.01, **settings):
    spec = ModelSpec.model_validate({"family": "gamma", **settings})
    return book_windows(
        policies, claims, spec, periods=periods, as_at=as_at, end_date="exclusive", amounts=amounts, tolerance=tolerance
    ).monitor


def developed_over_final(window, claims, family="gamma", cap=None):
    """What the window's amounts are taken to develop to, over what they truly do."""
    rows = window.outcomes()
    final = claims.amount[claims.accident_date.between("2025-07-01", "2025-09-30")].clip(upper=cap)
    known = (rows.actual - (0 if cap is None else rows.above_cap)).sum()
    known /= np.average(rows.reported_share, weights=rows.exposure * rows.predicted)
    return known / final.sum() if family == "tweedie" else known / len(rows.actual) / final[final > 0].mean()


def snapshots(moved, days):
    """Each claim as it stood on each of the days, if it had moved since the one before."""
    taken = moved.assign(valuation_date=days[days.searchsorted(moved.movement_date).clip(max=len(days) - 1)])
    sums = taken[moved.movement_date <= days[-1]].groupby(["claim_id", "valuation_date"]).movement.sum()
    return sums.groupby("claim_id").cumsum().round(2).rename("amount").reset_index()


def as_it_stands(claims, moved, as_at=AS_AT):
    totals = moved[moved.movement_date <= pd.Timestamp(as_at)].groupby("claim_id").movement.sum()
    return claims.assign(amount=claims.claim_id.map(totals).fillna(0).round(2))


def small(*rows, columns=("claim_id", "movement_date", "movement"), **settings):
    policies = terms((1, "2024-01-01", "2025-01-01", 1000.0))
    claims = claim_rows(*((name, 1, "2024-02-01", "2024-02-10") for name in "abcde"))
    amounts = pd.DataFrame(rows, columns=list(columns))
    quarter = (Period.parse("2024Q1"),) * 2
    return monitor(policies, claims, amounts, date(2024, 6, 30), quarter, development="mature", **settings)


def test_each_claim_is_valued_as_at_the_day():
    window = small(
        *(("a", "2024-02-10", 800), ("a", "2024-06-30", 400), ("a", "2024-07-01", 9000)),
        *(("b", "2024-02-10", 0.1), ("b", "2024-03-01", 0.2), ("b", "2024-04-01", -0.3)),  # closed at nil
        *(("c", "2024-02-01", 500), ("c", "2024-05-01", -700)),  # more recovered than paid
        *(("d", "2024-03-01", 3000), ("d", "2024-05-01", -1000)),
        ("e", None, None),  # nothing paid yet
        ("of another book", "2024-03-01", 5),
        large_losses={"cap": 1500, "predictions": "capped"},
    )
    assert (window.outcomes().actual.tolist(), window.outcomes().above_cap.tolist()) == ([1200, 2000], [0, 500])
    assert list(lines(window.info.reconciliation[1].left_out).values()) == [3]


def test_a_valuation_stands_until_the_next():
    rows = [("a", "2024-02-29", 800), ("b", "2024-02-29", 50), ("a", "2024-03-31", 700), ("a", "2024-07-31", 9)]
    window = small(*rows, rows[2], columns=("claim_id", "valuation_date", "amount"))
    assert window.outcomes().actual.tolist() == [50, 700]


@pytest.mark.parametrize(
    ("rows", "columns", "message"),
    [
        ([("a", "2024-03-01", 5)], ("movement_date", "amount"), "one pair of columns"),
        ([("z", "2024-03-01", 5)], (), "claim_id in the same form"),
        ([("a", "2024-03-01", 5), ("b", None, 5)], (), "missing beside an amount"),
        ([("a", "2024-03-01", 5), ("b", "2024-03-01", None)], (), "'movement' of the amounts is missing"),
        ([("a", "2024-03-01", np.inf)], (), "infinite"),
        ([("a", "2024-02-10", 5), ("b", "2024-02-01", 5)], (), "no history of the amounts"),
        ([("a", "2024-03-01", 5)] * 2, (), "one movement twice"),
        ([("a", "2024-03-01", 5), ("a", "2024-03-01", 6)], ("valuation_date", "amount"), "two valuations"),
        ([("a", "2024-06-01", 5)], (), "before their history starts"),
    ],
)
def test_a_faulty_history_is_refused(rows, columns, message):
    with pytest.raises(InputError, match=message):
        small(*rows, columns=("claim_id", *(columns or ("movement_date", "movement"))))


@pytest.mark.parametrize("cap", [None, 5000])
@pytest.mark.parametrize("family", ["gamma", "tweedie"])
@pytest.mark.parametrize(
    ("handling", "column"), [(RESERVES, "incurred"), (OVER_RESERVED, "incurred"), (PAYMENTS, "paid")], ids=str
)
def test_amounts_develop_to_their_final_cost(handling, column, family, cap):
    policies, claims, moved = book(family, handling, column)
    large_losses = cap and {"cap": cap, "predictions": "capped"}
    window = monitor(policies, claims, moved, family=family, large_losses=large_losses)
    # What is still to come of 3,000 claims has a standard deviation of 1% to 2% of their cost.
    assert developed_over_final(window, claims, family, cap) == pytest.approx(1, abs=0.04)
    assert (window.info.maturity.amounts, window.info.maturity.is_settled, window.info.notes) == ("followed", False, [])


def test_the_pattern_is_the_chain_ladder_of_the_amounts():
    policies, claims, moved = book("tweedie")
    as_at = date(2025, 9, 30)
    known = moved[moved.movement_date <= pd.Timestamp(as_at)].merge(claims[["claim_id", "accident_date"]])
    origin, booked = (known[name].dt.to_period("M").astype(int) for name in ("accident_date", "movement_date"))
    triangle = known.groupby([origin, booked - origin]).movement.sum().unstack()
    triangle = triangle[list(range(7))].cumsum(axis=1)
    pairs = [triangle[[age, age + 1]].dropna()[-24:].sum() for age in range(6)]
    shares = [
        p.share for p in monitor(policies, claims, moved, as_at, family="tweedie").info.maturity.patterns["All claims"]
    ]
    assert np.divide(shares[1:7], shares[:6]) == pytest.approx(
        [pair.iloc[1] / pair.iloc[0] for pair in pairs], rel=1e-6
    )


def test_later_movements_and_the_order_of_the_rows_leave_no_trace():
    policies, claims, moved = book()
    known = moved[moved.movement_date <= pd.Timestamp(AS_AT)].sample(frac=1, random_state=0)
    assert monitor(policies, claims, known).info == monitor(policies, claims, moved).info


@pytest.mark.parametrize("frequency", ["ME", "BME", "MS", "W-FRI", "QE", "BQE"])
def test_snapshots_on_any_calendar_develop_to_the_final_cost(frequency):
    policies, claims, moved = book("tweedie")
    days = pd.date_range("2021-01-01", "2025-12-31", freq=frequency)
    window = monitor(policies, claims, snapshots(moved, days), family="tweedie")
    assert developed_over_final(window, claims, "tweedie") == pytest.approx(1, abs=0.04)


def test_a_window_since_the_last_snapshot_waits_for_the_next():
    policies, claims, moved = book("tweedie")
    yearly = snapshots(moved, pd.date_range("2021-01-01", "2025-12-31", freq="YE"))
    maturity = monitor(policies, claims, yearly, family="tweedie").info.maturity
    assert (round(maturity.reported_share, 3), maturity.look_again) == (0, None)


def test_a_missing_snapshot_is_not_read_as_slow_development():
    policies, claims, moved = book("tweedie")
    days = pd.date_range("2021-01-01", "2025-09-30", freq="ME")
    whole, gappy = (
        monitor(policies, claims, snapshots(moved, taken), family="tweedie").info.maturity.reported_share
        for taken in (days, days[days.month % 4 != 0])
    )
    assert gappy == pytest.approx(whole, rel=0.015)


def test_a_feed_that_stopped_but_for_a_stray_row_is_valued_where_it_stopped():
    policies, claims, moved = book("tweedie")
    stray = moved[moved.movement_date == pd.Timestamp(AS_AT)][:1]
    window = monitor(policies, claims, pd.concat([moved[moved.movement_date <= "2025-10-01"], stray]), family="tweedie")
    assert developed_over_final(window, claims, "tweedie") == pytest.approx(1, abs=0.04)
    assert "last booked on 2025-10-01" in window.info.notes[0]


def test_a_history_that_starts_after_the_claims_does_not_bias_the_pattern():
    policies, claims, moved = book("tweedie")
    window = monitor(policies, claims, moved[moved.movement_date >= "2023-06-01"], family="tweedie")
    assert developed_over_final(window, claims, "tweedie") == pytest.approx(1, abs=0.04)


def test_a_history_is_short_if_amounts_still_move_at_its_end():
    policies, claims, moved = book("tweedie", Handling(days_to_settle=900), "paid")
    assert monitor(policies, claims, moved, family="tweedie").info.maturity.short_history


@pytest.mark.parametrize(
    "fault", ["reserves open higher", "a fifth of the feed is lost", "a month of the feed is lost"]
)
def test_a_change_in_the_books_is_no_reason_to_recalibrate(fault):
    policies, claims, moved = book("tweedie")
    recent = claims[claims.report_date >= "2025-07-01"]
    if fault == "reserves open higher":
        new = movements(np.random.default_rng(1), recent, recent.amount.to_numpy(), replace(RESERVES, opens_at=1.1))
        rows = new.rename(columns={"incurred": "movement"})[moved.columns]
        moved = pd.concat([moved[~moved.claim_id.isin(recent.claim_id)], rows])
    elif fault == "a fifth of the feed is lost":
        moved = moved[~moved.claim_id.isin(recent.claim_id[::5])]
    else:
        moved = moved[~moved.movement_date.between("2025-08-01", "2025-08-31")]
    result = assess_tables(policies, claims, amounts=moved, family="tweedie")
    causes = ["hole", "uncertain_pattern"] if fault == "a month of the feed is lost" else ["uncertain_pattern"]
    assert [(blocker.cause, blocker.window) for blocker in result.blockers] == [(cause, "monitor") for cause in causes]
    assert "less certain" in result.windows["monitor"].notes[0]


def test_a_segment_whose_reserves_open_low_has_its_own_pattern():
    policies, claims, moved = book("tweedie", replace(RESERVES, opens_at=1))
    low = book("tweedie", replace(RESERVES, opens_at=0.3))[2]
    slow = claims.claim_id[(policies.region[claims.policy_id] == "R03").to_numpy()]
    moved = pd.concat([moved[~moved.claim_id.isin(slow)], low[low.claim_id.isin(slow)]])
    window = monitor(policies, claims, moved, family="tweedie", features={"region": "categorical"})
    assert "develop at different speeds by region" in window.info.notes[0]
    region, shares = window.feature("region"), window.outcomes().reported_share
    quarter = claims.accident_date.between("2025-07-01", "2025-09-30") & claims.claim_id.isin(slow)
    truly = as_it_stands(claims, moved).amount[quarter].sum() / claims.amount[quarter].sum()
    assert shares[region.codes == region.names.index("R03")].mean() == pytest.approx(truly, abs=0.1)
    assert truly < shares.mean() - 0.25


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_uncapped_predictions_allow_for_an_excess_that_is_paid_late(family):
    policies, claims, moved = book(family, Handling(days_to_settle=70, size_effect=0.6), "paid", 10_000)
    large_losses = {"cap": 4000, "predictions": "uncapped"}
    result = assess_tables(policies, claims, amounts=moved, family=family, large_losses=large_losses)
    final = assess_tables(
        policies, claims, date(2030, 1, 1), family=family, large_losses=large_losses, development="mature"
    )
    assert result.ae.ratio == pytest.approx(final.ae.ratio, abs=0.03)


@pytest.mark.parametrize("family", ["gamma", "tweedie"])
def test_a_young_window_with_nothing_to_go_on_names_the_three_mends(family):
    policies, claims, moved = book(family, claims=1000)
    result = assess_tables(policies, as_it_stands(claims, moved), family=family)
    assert (result.verdict, {blocker.cause for blocker in result.blockers}) == ("NO_VERDICT", {"unknown_amounts"})
    assert all(mend in blockers.action(result) for mend in ("source.amounts", "triangle of amounts", "settled"))
    assert "How far the amounts have developed is not known." in assumptions.maturity(result)
    assert "% developed" not in assumptions.maturity(result)


@pytest.mark.parametrize(
    ("development", "as_at", "amounts", "is_settled"),
    [
        (None, date(2027, 9, 29), "unknown", False),
        (None, date(2027, 9, 30), "assumed_settled", True),
        ({"amounts": "settled"}, AS_AT, "declared_settled", False),
        ("mature", AS_AT, "declared_settled", True),
        ([0.8, 0.9, 0.95, 1], AS_AT, "given", False),
        ([1, 1, 1, 1, 1.2, 1], AS_AT, "given", False),  # at 1 for now, but not for good
    ],
)
def test_what_is_known_of_the_amounts(development, as_at, amounts, is_settled):
    policies, claims, _ = book(claims=1000)
    maturity = monitor(policies, claims, None, as_at, development=development).info.maturity
    assert (maturity.amounts, maturity.is_settled) == (amounts, is_settled)


@pytest.mark.parametrize(
    ("dates", "is_judged"),
    [
        ({}, True),
        ({"periods": ("2024Q3", "2025Q3"), "as_at": AS_AT}, False),
        ({"date": "day", "as_at": AS_AT}, False),
        ({"date": "day", "as_at": "2028-01-01"}, True),
        ({"date": "day", "as_at": AS_AT, "development": "mature"}, True),
    ],
)
def test_scored_amounts_that_are_known_to_be_young_need_a_basis(dates, is_judged):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"predicted": rng.uniform(500, 2000, 500), "day": "2025-09-01"})
    rows["cost"] = rows.predicted * rng.gamma(2, 0.5, 500)
    result = assess(rows, rows, actual="cost", predicted="predicted", family="gamma", resamples=0, **dates)
    assert ("unknown_amounts" not in [blocker.cause for blocker in result.blockers]) == is_judged


def test_a_frequency_models_pattern_is_not_taken_for_one_of_amounts(tmp_path):
    def load(family, development):
        source = {"url": "sqlite://", "policies": "a.sql", "claims": "a.sql", "end_date": "exclusive"}
        counts = {"family": "poisson", "reference": "2024Q3", "source": source, "development": [0.5, 0.9, 1]}
        models = {"counts": counts, "cost": counts | {"family": family, "development": development}}
        (tmp_path / "a.sql").write_text("select 1")
        (tmp_path / "drift.yaml").write_text(json.dumps({"models": models}))
        load_config(tmp_path / "drift.yaml", "counts")
        return load_config(tmp_path / "drift.yaml", "cost")

    with pytest.raises(InputError, match="cost predicts amounts but has the development of counts"):
        load("tweedie", {"pattern": [0.5, 0.9, 1]})
    with pytest.raises(InputError, match="cannot also be settled"):
        load("gamma", {"pattern": [0.5, 0.9, 1], "amounts": "settled"})
    assert load("tweedie", {"pattern": [0.5, 0.9, 1], "amounts": "settled"})
    assert load("tweedie", [0.3, 0.8, 1])


@pytest.mark.slow
def test_developed_amounts_balance_and_most_verdicts_are_right():
    ratios, right = [], []
    for number, (verdict, run) in enumerate(AMOUNTS.values()):
        results = [run(np.random.default_rng([number, seed])) for seed in range(5)]
        ratios += [result.ae.ratio / (1 if verdict == "OK" else 1.15) for result in results]
        right += [result.verdict == verdict for result in results]
    assert np.mean(ratios) == pytest.approx(1, abs=0.015)  # three standard errors
    assert np.mean(right) >= 0.85
