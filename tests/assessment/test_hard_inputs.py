"""Inputs that other monitoring tools get wrong."""

import json
from decimal import Decimal
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from drift_tasks import InputError, assess
from drift_tasks.reporting.pack import render_html
from drift_tasks.stats.murphy import murphy
from drift_tasks.stats.sample import Sample
from tests.support.frames import judge, motor_book, power_of

ROWS = 10_000
REFERENCE, MONITOR = motor_book(1), motor_book(2)


def feature(before, after, kind=None):
    frames = [motor_book(0, len(values)).assign(x=values, exposure=1.0) for values in (before, after)]
    return judge(*frames, features={"x": kind} if kind else ["x"]).features["x"]


def ages(seed):
    return np.random.default_rng(seed).normal(45, 12, ROWS)


def test_a_flag_that_goes_from_3_to_60_percent():
    assert feature(np.arange(ROWS) < 300, np.arange(ROWS) < 6000).psi == pytest.approx(2.21, abs=0.005)
    assert feature((np.arange(ROWS) < 300) * 1, (np.arange(ROWS) < 6000) * 1).psi == pytest.approx(2.21, abs=0.005)


def test_one_nan_in_the_reference_does_not_hide_a_shift():
    assert feature(np.append(ages(1)[1:], np.nan), ages(2) + 20).band == "substantial"


def test_half_of_a_feature_goes_missing():
    drift = feature(ages(1), np.where(np.arange(ROWS) % 2, ages(2), np.nan))
    assert (drift.band, drift.missingness, drift.missing_monitor) == ("substantial", True, 0.5)


def test_one_sentinel_leaves_the_psi_about_unchanged():
    clean = feature(ages(1), ages(2) + 10).psi
    assert clean > 0.5
    assert feature(np.append(ages(1)[1:], 99999), ages(2) + 10).psi == pytest.approx(clean, rel=0.01)
    assert feature(ages(1), np.append(ages(2)[1:] + 10, 99999)).psi == pytest.approx(clean, rel=0.01)


def test_zero_is_a_bin_of_a_feature_that_is_mostly_zeros():
    drift = feature(*(np.where(np.arange(ROWS) < 500, abs(ages(seed)), 0) for seed in (1, 2)))
    assert (drift.shares[0].label, drift.shares[0].reference, drift.band) == ("0", 0.95, "stable")


def test_a_constant_feature():
    assert feature(np.full(ROWS, 7.0), np.full(ROWS, 7.0)).psi == 0


def test_a_bin_that_empties():
    assert 1 < feature(ages(1), ages(2).clip(min=40)).psi < 20


def test_categories_are_matched_by_name():
    drift = feature(["A", "B"] * 500, ["A", "C"] * 500)
    assert (drift.band, drift.vanished.largest, drift.new.largest) == ("substantial", ["B"], ["C"])


def test_the_declared_type_wins_for_postcodes_stored_as_numbers():
    drift = feature([1000, 2000, 3000] * 400, [1000.0, 2001.0, 3000.0] * 400, "categorical")
    assert (drift.type, drift.vanished.largest, drift.new.largest) == ("categorical", ["2000"], ["2001"])


def test_the_gini_is_weighted_by_exposure():
    two = pd.DataFrame({"claims": [0, 1], "exposure": [3, 1], "predicted": [0.1, 0.2]})
    assert judge(two, two, features=[]).gini.monitor == pytest.approx(0.75)


def test_the_isotonic_fit_pools_ties_in_any_order():
    actual, predicted = np.array([0, 0, 1, 0, 1]), np.array([0, 1, 1, 2, 3]) + 1
    for order in map(list, permutations(range(5))):
        parts = murphy(Sample.of(actual[order], predicted[order]))
        assert parts.unc - parts.dsc == pytest.approx(2 * np.log(3) / 5)  # the deviance of the fit 0, ⅓, ⅓, ⅓, 1


def test_the_cheapest_policies_have_no_claims():
    monitor = MONITOR.assign(claims=MONITOR.claims.where(MONITOR.predicted > MONITOR.predicted.quantile(0.02), 0))
    assert 0 < judge(REFERENCE, monitor).murphy.lmcb < 0.1


@pytest.mark.parametrize(("value", "shown"), [(np.nan, "NaN|missing|NULL"), (0.0, "0"), (-0.25, r"-0\.25")])
def test_one_bad_prediction_is_refused(value, shown):
    monitor = MONITOR.assign(predicted=MONITOR.predicted.mask(MONITOR.index == 7, value))
    with pytest.raises(InputError, match=shown) as refusal:
        judge(REFERENCE, monitor)
    assert "'predicted'" in str(refusal.value)
    assert " 1 " in str(refusal.value)


def test_zero_exposure_rows_are_dropped_and_their_claims_reported():
    idle = MONITOR.head(15).assign(exposure=0.0, claims=[0, 0, 1, 0, 2] * 3)
    result = judge(REFERENCE, pd.concat([MONITOR, idle]))
    left_out = result.windows["monitor"].reconciliation[0].left_out
    assert (sum(tally.rows for tally in left_out), sum(tally.actual for tally in left_out)) == (15, 9)
    assert "Rows with no exposure hold 9 claims, which the tests leave out." in result.windows["monitor"].notes
    assert result.ae == judge(REFERENCE, MONITOR).ae


def test_null_claims_are_refused_unless_configured():
    monitor = MONITOR.assign(claims=MONITOR.claims.mask(MONITOR.claims == 0))
    with pytest.raises(InputError, match="missing_actual"):
        judge(REFERENCE, monitor)
    assert judge(REFERENCE, monitor, missing_actual="zero").ae == judge(REFERENCE, MONITOR).ae
    half = MONITOR.assign(claims=MONITOR.claims.mask(MONITOR.index % 2 == 0))
    assert judge(REFERENCE, half, missing_actual="unlabelled").ae == judge(REFERENCE, MONITOR.iloc[1::2]).ae


def test_predictions_that_already_include_exposure():
    totals = [book.assign(predicted=book.predicted * book.exposure) for book in (REFERENCE, MONITOR)]
    assert judge(*totals, predicted_is="total").ae.ratio == pytest.approx(judge(REFERENCE, MONITOR).ae.ratio)
    with pytest.raises(InputError, match="exposure"):
        judge(*totals)


@pytest.mark.parametrize("level", [1.1, 1.15, 1.2])
def test_a_cheap_model_is_recalibrated(level):
    result = judge(REFERENCE, motor_book(2, truth=power_of(1, level)))
    assert result.verdict == "RECALIBRATE"
    assert result.recalibration.factor == pytest.approx(level, abs=0.05)


def test_a_new_category_that_runs_above_prediction():
    new = motor_book(3, 9000, truth=power_of(1, 1.5)).assign(region="new")
    result = judge(motor_book(1, 150_000), pd.concat([motor_book(2, 141_000), new]))
    assert (result.verdict, result.step) == ("REFIT", "2b")
    assert (result.brief[0].role, result.brief[0].cell.label, result.brief[0].cell.is_new) == ("cause", "new", True)


def test_a_gini_that_rises_is_no_reason_to_refit():
    result = judge(motor_book(1, truth=power_of(0.5)), MONITOR)
    assert min(result.gini.z, result.gini.adjusted.z) > 4
    assert result.verdict == "OK"


def test_decimal_columns_and_upper_cased_names():
    books = [book.head(5000).round(6) for book in (REFERENCE, MONITOR)]
    stored = [
        book.assign(**{name: [Decimal(str(v)) for v in book[name]] for name in ("predicted", "exposure", "age")})
        for book in books
    ]
    assert judge(*(book.rename(columns=str.upper) for book in stored)).to_dict() == judge(*books).to_dict()


def test_the_size_of_the_report_does_not_depend_on_the_rows():
    small, large = (judge(motor_book(1, rows), motor_book(2, rows)) for rows in (20_000, 1_000_000))
    assert len(render_html(large)) < 1.2 * len(render_html(small))
    assert len(json.dumps(large.to_dict())) < 1.2 * len(json.dumps(small.to_dict()))


@pytest.mark.parametrize("rows", [110, 170, 400])
def test_one_large_loss_is_no_refit_however_few_the_claims(rows):
    rng = np.random.default_rng(0)
    reference, monitor = (
        pd.DataFrame({"cost": rng.lognormal(size=rows), "age": rng.uniform(size=rows), "power": rng.uniform(size=rows)})
        for _ in range(2)
    )
    monitor.loc[0] = rows, 1, 1  # it adds 60% to the total, which leaves the A/E plausible
    frames = (frame.assign(predicted=np.exp(0.5)) for frame in (reference, monitor))
    result = assess(*frames, actual="cost", predicted="predicted", family="gamma", features=["age", "power"])
    assert result.verdict == "OK"
