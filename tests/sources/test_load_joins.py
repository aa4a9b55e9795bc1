"""Joins that leave the wrong mix of outcomes, faulty amounts and copied terms, and real events like them."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest

from drift_tasks.config.spec import ModelSpec
from drift_tasks.simulation.loads import from_tables
from drift_tasks.sources.frames import book_windows
from tests.sources import test_load_rows as scored
from tests.sources import test_load_tables as tables

PLACES = {
    "September": (lambda f: f.day >= "2025-09-01", {"first": date(2025, 9, 1), "last": date(2025, 9, 30)}),
    "brokers": (lambda f: f.channel == "broker", {"feature": "channel", "segment": "broker"}),
}


def only(faults, kind):
    assert [fault.kind for fault in faults] == [kind]
    return faults[0]


@pytest.mark.parametrize("place", PLACES)
def test_an_inner_join_drops_the_rows_without_claims(place):
    chosen, where = PLACES[place]
    fault = only(scored.faults(lambda f: f[~chosen(f) | (f.claims > 0)]), "nil_rows_missing")
    assert fault.model_dump(include=set(where)) == where
    assert 0.18 < fault.size < 0.33  # a third of the claims, less what their own rows were due


@pytest.mark.parametrize("place", PLACES)
def test_a_sum_over_a_join_doubles_the_claims(place):
    chosen, where = PLACES[place]
    fault = only(scored.faults(lambda f: f.assign(claims=f.claims * (1 + chosen(f)))), "outcomes_multiplied")
    assert fault.model_dump(include=set(where)) == where
    assert fault.size == pytest.approx(0.24, abs=0.04)  # 0.32 / 1.32


@pytest.mark.parametrize("place", PLACES)
def test_a_real_trebling_is_neither(place):
    def treble(f):
        rate = f.predicted * np.where(PLACES[place][0](f), 3, 1)
        return f.assign(claims=np.random.default_rng(0).poisson(f.exposure * rate))

    assert not scored.faults(treble)


def test_only_the_rows_with_a_claim_may_have_a_true_date():
    assert not scored.faults(both=lambda f: f.assign(day=f.day.where(f.claims > 0, scored.dated_by("M")(f).day)))


def test_exposure_is_copied_but_not_its_claims():
    fault = only(scored.faults(lambda f: pd.concat([f, f[f.channel == "broker"].assign(claims=0)])), "rows_repeated")
    assert fault.size == pytest.approx(0.3 / 1.3, abs=0.02)


def test_a_row_may_be_split_in_two_with_its_claims_on_one_half():
    def split(f):
        halved = f.assign(exposure=f.exposure / (1 + (f.channel == "broker")))
        return pd.concat([halved, halved[f.channel == "broker"].assign(claims=0)])

    assert not scored.faults(split)


def test_a_default_score_for_a_week_is_a_fault_and_a_minimum_rate_or_a_fleet_is_not():
    fault = only(
        scored.faults(lambda f: f.assign(predicted=f.predicted.mask(f.day > "2025-09-22", 0.25))), "flat_predictions"
    )
    assert fault.size == pytest.approx(8 / 92, abs=0.01)
    assert not scored.faults(lambda f: f.assign(predicted=f.predicted.clip(f.predicted.quantile(0.1))))

    def fleet(f):
        own = f.day > "2025-09-22"
        return f.assign(predicted=f.predicted.mask(own, 0.251), policy_id=f.policy_id.mask(own, -1))

    assert not scored.faults(fleet)


@pytest.mark.parametrize(
    ("family", "amount", "is_fault"),
    [("tweedie", 0, True), ("gamma", 1, True), ("gamma", 0, False), ("gamma", 900, False)],
)
def test_claims_that_were_loaded_without_their_amounts(family, amount, is_fault):
    def unvalued(c):
        return c.assign(amount=c.amount.mask(c.report_date.between("2025-08-04", "2025-08-17"), amount))

    found = tables.faults(unvalued, family=family, development={"amounts": "settled"})
    assert [(f.kind, f.first, f.last) for f in found] == [
        ("amounts_missing", date(2025, 8, 4), date(2025, 8, 17))
    ] * is_fault


def test_renewals_loaded_twice_under_new_ids():
    book = tables.steady()
    book = replace(book, policies=book.policies.assign(predicted=1 + book.policies.age / 100))
    copies = book.policies[book.policies.start_date.between("2025-03-01", "2025-04-30")]
    windows = from_tables(
        replace(book, policies=pd.concat([book.policies, copies.assign(policy_id=-1 - copies.policy_id)]))
    )
    fault = only(windows.monitor.info.faults, "terms_repeated")
    assert fault.size == pytest.approx(61 / (365 + 61), abs=0.02)


def in_august(moves):
    return moves.movement_date.between("2025-08-04", "2025-08-17")


def later(moves, days):
    return moves.assign(movement_date=moves.movement_date + tables.days(days))


MOVEMENTS = {
    "whole": (lambda m: m, []),
    "lost": (lambda m: m[~in_august(m)], ["amounts_missing"]),
    "a holiday": (lambda m: m[~m.movement_date.between("2025-08-14", "2025-08-18")], []),
    "held up": (lambda m: m.assign(movement_date=m.movement_date.mask(in_august(m), pd.Timestamp("2025-08-19"))), []),
    "loaded again": (lambda m: pd.concat([m, later(m[in_august(m)], 1)]), ["amounts_repeated"]),
    "two instalments": (lambda m: pd.concat([m, later(m[m.claim_id % 3 == 0], 30)]), []),
    "by quarter": (lambda m: m.assign(movement_date=m.movement_date + pd.offsets.QuarterEnd(0)), []),
}


@pytest.mark.parametrize("load", MOVEMENTS)
def test_movements(load):
    change, kinds = MOVEMENTS[load]
    book = tables.steady()
    claims = book.claims[book.claims.accident_date >= "2024-01-01"]
    opened = claims[["claim_id"]].assign(movement_date=claims.report_date, movement=0.7 * claims.amount)
    delay = np.random.default_rng(0).exponential(60, len(claims)).astype(int)
    moves = pd.concat([opened, later(opened, 1 + delay).assign(movement=0.3 * claims.amount)], ignore_index=True)
    spec = ModelSpec.model_validate({"family": "gamma"})
    windows = book_windows(
        book.policies, claims, spec, periods=book.periods, as_at=book.as_at, end_date="exclusive", amounts=change(moves)
    )
    assert [fault.kind for fault in windows.reference.info.faults + windows.monitor.info.faults] == kinds


def test_a_window_says_where_its_claims_stop():
    assert tables.loaded(lambda c: c[c.report_date <= "2025-10-20"]).monitor.info.known_to == date(2025, 10, 20)
