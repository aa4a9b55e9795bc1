"""A recorded change for a part of the book is on-levelled, followed up, and not asked for again."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from drift_tasks import InputError, assess, render_html
from drift_tasks.config.loading import load_config
from drift_tasks.config.spec import ModelSpec
from drift_tasks.periods import Period
from drift_tasks.sources.frames import frame_windows
from drift_tasks.steps import audit, tasks
from tests.steps.helpers import run_period
from tests.support.projects import MODEL, change_book
from tests.tariff.books import COLUMNS, TABLE, book, project

FEATURES = {"age": "numeric", "region": "categorical", "channel": "categorical"}
PHONE = {"written_from": "2024-04-01", "factor": 1.7, "where": {"channel": ["phone"]}}
YOUNG = {"written_from": "2024-07-01", "factor": 0.8, "where": {"age": {"below": 40}, "region": ["north", "east"]}}
EVERYONE = {"written_from": "2024-04-01", "factor": 1.2}
DATED = {"written_date": "written"}


def inside(rows, change):
    if change is YOUNG:
        return (rows.age < 40) & rows.region.isin(["north", "east"])
    return (rows.channel == "phone") | ("where" not in change)


def priced(rows, *changes, odds=False):
    """`predicted` is what production stored, and `today` what it would give now."""
    stored, today = (
        np.prod(
            [
                np.where(inside(rows, each) & (rows.written >= (day or each["written_from"])), each["factor"], 1)
                for each in changes
            ],
            axis=0,
        )
        for day in (None, "0")
    )
    if odds:
        return rows.assign(
            predicted=expit(logit(rows.rate) + np.log(stored)), today=expit(logit(rows.rate) + np.log(today))
        )
    return rows.assign(predicted=rows.rate * stored, today=rows.rate * today)


def windows(reference, monitor, changes, period="2024Q4", columns=DATED, **settings):
    named = COLUMNS | {"predicted": "predicted"} | columns
    spec = {"family": "poisson", "columns": named, "features": FEATURES, "recalibrations": changes}
    periods = Period.parse("2024Q1"), Period.parse(period)
    return frame_windows(reference, monitor, ModelSpec.model_validate(spec | settings), periods=periods)


def phone_is(multiple):
    return lambda rows: np.where(rows.channel == "phone", multiple, 1)


@pytest.mark.parametrize("odds", [False, True])
def test_overlapping_loadings_and_a_factor_are_in_every_row_of_every_window(odds):
    frames = [priced(book(period), PHONE, YOUNG, EVERYONE, odds=odds) for period in ("2024Q1", "2024Q4")]
    frames = [each.assign(claims=each.claims.clip(upper=1), exposure=1) for each in frames] if odds else frames
    found = windows(*frames, [YOUNG, PHONE, EVERYONE], family="bernoulli" if odds else "poisson")
    for window, frame in zip((found.reference, found.monitor), frames, strict=True):
        assert window.outcomes().predicted == pytest.approx(frame.today.to_numpy())
        assert (window.info.factor_in_force, window.info.faults) == (1.2, [])
    phone = frames[1].query("channel == 'phone'")
    earned = np.average(phone.written >= "2024-04-01", weights=phone.exposure)
    assert found.monitor.info.recalibrations[0].earned == pytest.approx(earned)


def test_without_written_dates_a_part_holds_what_evenly_written_terms_would():
    monitor, rng = book("2024Q3", rows=200_000), np.random.default_rng(0)
    days = rng.integers(0, 92, len(monitor)) - rng.integers(0, 365, len(monitor))
    monitor["written"] = (pd.Timestamp("2024-07-01") + pd.to_timedelta(days, "D")).strftime("%Y-%m-%d")
    monitor = priced(monitor, PHONE, EVERYONE)
    found = windows(priced(book(), PHONE, EVERYONE), monitor, [PHONE, EVERYONE], "2024Q3", columns={}).monitor
    ratio = pd.Series(found.outcomes().predicted / monitor.today).groupby(monitor.channel).mean()
    assert ratio.to_numpy() == pytest.approx(1, abs=0.006)
    assert not found.info.faults


def test_a_large_loading_is_no_change_of_scores_once_it_is_recorded():
    tripled = {"period": "2024Q4", "factor": 4, "where": {"channel": ["phone", "broker"]}}
    reference, monitor = book().eval("predicted = rate"), book("2024Q4")
    monitor["predicted"] = monitor.rate * np.where(monitor.channel == "web", 1, 4)
    assert windows(reference, monitor, []).monitor.info.faults
    assert not windows(reference, monitor, [tripled]).monitor.info.faults


@pytest.mark.parametrize("columns", [DATED, {}])
def test_a_loading_that_never_arrived_is_told_from_the_factor_that_did(columns):
    frames = [priced(book(period), EVERYONE) for period in ("2024Q1", "2024Q4")]
    info = windows(*frames, [PHONE, EVERYONE], columns=columns).monitor.info
    assert [change.reach for change in info.recalibrations] == ["never", "at_renewal"]


def test_a_small_factor_is_missing_with_the_loadings_that_were_recorded_with_it():
    rebalancing = EVERYONE | {"factor": 0.97}
    frames = [book(period).eval("predicted = rate") for period in ("2024Q1", "2024Q4")]
    alone, together = (
        [change.reach for change in windows(*frames, changes, columns={}).monitor.info.recalibrations]
        for changes in ([rebalancing], [PHONE, rebalancing])
    )
    assert (alone, together) == (["at_renewal"], ["never", "never"])


def test_a_loading_must_name_a_feature_and_one_that_matches_no_row_is_not_believed():
    frames = [priced(book(period), PHONE) for period in ("2024Q1", "2024Q4")]
    with pytest.raises(InputError, match=r"'chanel'.*features"):
        windows(*frames, [PHONE | {"where": {"chanel": ["phone"]}}])
    info = windows(*frames, [PHONE | {"where": {"channel": ["telephone"]}}]).monitor.info
    assert (info.unapplied, info.recalibrations[0].has_rows) == ([date(2024, 4, 1)], False)


@pytest.mark.parametrize(("truth", "outcome"), [(1.7, "worked"), (2.4, "too_low"), (1.2, "too_high")])
@pytest.mark.parametrize("scored_by", ["column", "table"])
def test_the_ae_before_and_since_is_that_of_the_terms_that_carry_it(tmp_path, truth, outcome, scored_by):
    reference, monitor = priced(book(), PHONE), priced(book("2024Q3", phone_is(truth), 40_000), PHONE)
    (tmp_path / "tariff.csv").write_text(TABLE)
    model = {"predicted": "predicted"} if scored_by == "column" else {"tariff": tmp_path / "tariff.csv"}
    settings = {"features": FEATURES, "periods": ("2024Q1", "2024Q3"), "recalibrations": [PHONE], "resamples": 0}
    result = assess(reference, monitor, **COLUMNS, **DATED, **model, **settings)

    phone = monitor.query("channel == 'phone'").eval("expected = predicted * exposure")
    totals = phone.groupby(phone.written >= "2024-04-01")[["claims", "expected"]].sum()
    before, since = totals.claims / totals.expected
    (effect,) = result.effects
    assert (effect.before, effect.forecast, effect.since) == pytest.approx((before, before / 1.7, since))
    assert effect.outcome == outcome
    assert outcome != "worked" or (result.verdict, result.changes) == ("OK", [])


@pytest.mark.slow
def test_what_a_later_loading_has_corrected_is_not_held_against_an_earlier_factor(tmp_path):
    frames = [book(each, lambda rows: 1.2 * phone_is(2.5)(rows)) for each in ("2024Q3", "2024Q4")]
    loading = PHONE | {"written_from": "2024-10-01", "factor": 2.5}
    project(tmp_path, book(), *frames)
    outcomes = []
    for period, recorded in (("2024Q3", [EVERYONE]), ("2024Q4", [EVERYONE, loading])):
        path = project(tmp_path, features=FEATURES, columns=COLUMNS | DATED, recalibrations=recorded)
        outcomes.append([each.outcome for each in tasks.load_result(run_period(path, period).folder).effects])
    assert outcomes == [["too_low"], ["worked", "worked"]]


@pytest.mark.slow
def test_a_later_drift_in_one_segment_is_not_held_against_a_factor_that_was_right(tmp_path):
    right, drifted = book("2024Q3", lambda rows: 1.2), book("2024Q4", lambda rows: 1.2 * phone_is(2.5)(rows))
    frames = book(), book("2024Q2", lambda rows: 1.2), right, drifted
    path = project(tmp_path, *frames, features=FEATURES, columns=COLUMNS | DATED, recalibrations=[EVERYONE])
    result = tasks.load_result(run_period(path, "2024Q4").folder)
    assert (result.verdict, [each.outcome for each in result.effects]) == ("REFIT", ["worked"])


@pytest.mark.slow
def test_the_sound_periods_before_a_fault_do_not_ask_for_its_loading_to_be_undone(tmp_path):
    quarters = [str(each) for each in pd.period_range("2024Q1", "2025Q2", freq="Q")]
    path = project(
        tmp_path, *(book(each, phone_is(2.5 if each >= "2025Q1" else 1), 8000) for each in quarters), features=FEATURES
    )
    assert [run_period(path, period).verdict for period in quarters[1:5]] == ["OK", "OK", "OK", "REFIT"]
    loading = {"period": "2025Q2", "factor": 2.5, "where": {"channel": ["phone"]}}
    result = tasks.load_result(
        run_period(project(tmp_path, features=FEATURES, recalibrations=[loading]), "2025Q2").folder
    )
    assert (result.verdict, result.changes, result.gain.refit.low) == ("OK", [], 0)
    assert all(row.proposed == row.current for row in result.proposed_tariff)
    assert result.effects[0].forecast == pytest.approx(result.effects[0].before / 2.5)


@pytest.mark.parametrize("start", [{"written_from": "2025-01-01"}, {"period": "2025Q1"}])
@pytest.mark.slow
def test_a_loading_that_works_is_not_asked_for_again_and_the_committee_closes_the_refit(tmp_path, start):
    quarters = [str(each) for each in pd.period_range("2024Q1", "2025Q3", freq="Q")]
    frames = [book(each, phone_is(1.7 if each >= "2024Q4" else 1), 8000) for each in quarters]
    path = project(tmp_path, *frames, features=FEATURES, columns=COLUMNS | DATED)

    def run(period):
        as_at = (pd.Period(period).end_time + pd.Timedelta(days=20)).date()
        return tasks.load_result(run_period(path, period, as_at=as_at).folder)

    assert [run(period).verdict for period in quarters[1:4]] == ["OK", "OK", "REFIT"]
    loading = {"factor": 1.7, "where": {"channel": ["phone"]}, **start}
    project(tmp_path, features=FEATURES, columns=COLUMNS | DATED, recalibrations=[loading])
    change_book(
        tmp_path, "update scored set claims = claims + 1 where period_start = '2024-10-01' and rowid % 2000 = 0"
    )
    later = [run(period) for period in quarters[4:6]]
    assert [(each.verdict, each.changes, each.advice.recalibration) for each in later] == [("OK", [], None)] * 2
    assert (later[1].effects[0].outcome, later[1].advice.refit.conditions) == ("worked", ["misfit_gone"])
    page = render_html(later[1])
    assert "the refit may no longer be needed" in page and "against a forecast of" in page

    audit.sign_off(
        load_config(path), MODEL, "2025Q2", by="Committee", decision="override", verdict="OK", reason="Loaded"
    )
    assert run("2025Q3").advice.actions == []
