from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest

from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import first_day, month_of
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.simulation import immature
from drift_tasks.simulation.immature import AS_AT, FAST, IMMATURE, PERIODS, SLOW, Reporting, assess_tables
from drift_tasks.sources.frames import book_windows
from tests.sources.books import COLUMNS, scored, window
from tests.support.needs import real_book, shared_file

FEATURES = {"region": "categorical", "driver_age": "numeric"}


@cache
def tables(reporting, slow_region=None, claims=10_000):
    rng = np.random.default_rng(0)
    return immature.simulate_tables(rng, reporting, reported_claims=claims, slow_region=slow_region)


def monitor(policies, claims, as_at=AS_AT, **settings):
    spec = ModelSpec.model_validate({"family": "poisson", "features": FEATURES, **settings})
    return book_windows(policies, claims, spec, periods=PERIODS, as_at=as_at, end_date="exclusive").monitor


def truly_reported(claims, as_at=AS_AT, weight=None):
    claims = claims[claims.accident_date.between("2025-07-01", "2025-09-30")]
    return np.average(claims.report_date <= pd.Timestamp(as_at), weights=weight and claims[weight])


def share_where(checked, rows):
    outcomes = checked.outcomes()
    return np.average(outcomes.reported_share[rows], weights=(outcomes.exposure * outcomes.predicted)[rows])


def in_slow_region(checked):
    region = checked.feature("region")
    return region.codes == region.names.index("R03")


def australian_reporting():
    """The real lags in months, from the accident months that have had longest to develop."""
    claims = real_book("australia_injury_claims").loc[lambda rows: rows.accident_date < date(1995, 7, 1)]
    accident, report = (np.array(claims[c].tolist(), "datetime64[M]").astype(int) for c in claims.columns[:2])

    def delays(rng, days):
        month = month_of(days) + rng.choice(report - accident, len(days))
        return rng.integers(np.maximum(first_day(month), days), first_day(month + 1)) - days

    return Reporting(delays, share=0.56)


@pytest.mark.slow
def test_immature_books_balance_once_developed_and_nine_verdicts_in_ten_are_right():
    reporting = australian_reporting()
    australian = "OK", lambda rng: assess_tables(*immature.simulate_tables(rng, reporting))
    right = []
    for number, (verdict, run) in enumerate([*IMMATURE.values(), australian]):
        results = [run(np.random.default_rng([number, seed])) for seed in range(12)]
        level = 1 if verdict == "OK" else 1.15
        assert np.mean([result.ae.ratio for result in results]) == pytest.approx(level, rel=0.02)
        assert np.mean([result.development.raw_ae for result in results]) < 0.95 * level
        right += [result.verdict == verdict for result in results]
    assert np.mean(right) >= 0.9


@pytest.mark.parametrize("reporting", [SLOW, FAST], ids=["slow", "fast"])
@pytest.mark.parametrize("days_after", [-20, 0, 1, 2, 15, 30])
def test_the_share_is_right_on_any_day_of_the_month(reporting, days_after):
    policies, claims = tables(reporting)
    as_at = date(2025, 9, 30) + timedelta(days_after)
    share = monitor(policies, claims, as_at).info.maturity.reported_share
    assert share == pytest.approx(truly_reported(claims, as_at), abs=0.012)  # about three standard errors


def test_a_young_window_gets_no_verdict_and_the_date_when_it_will_do():
    policies, claims = tables(SLOW)
    result = assess_tables(policies, claims, date(2025, 9, 20))
    again = result.windows["monitor"].maturity.look_again
    assert result.verdict == "NO_VERDICT"
    assert truly_reported(claims, again) == pytest.approx(0.4, abs=0.015)


@pytest.mark.parametrize(("reporting", "is_short"), [(SLOW, True), (FAST, False)], ids=["slow", "fast"])
def test_a_history_is_short_if_claims_are_still_arriving_at_its_end(reporting, is_short):
    policies, claims = tables(reporting)
    maturity = monitor(policies, claims[claims.accident_date >= "2024-07-01"]).info.maturity
    assert (maturity.short_history, maturity.look_again is not None) == (is_short, is_short)


def test_a_table_that_starts_at_a_report_date_does_not_bias_the_pattern():
    policies, claims = tables(SLOW)
    maturity = monitor(policies, claims[claims.report_date >= "2023-01-01"]).info.maturity
    assert maturity.reported_share == pytest.approx(truly_reported(claims), rel=0.03)


def test_an_overdue_load_is_not_read_as_fewer_claims():
    policies, claims = tables(FAST)
    loaded = claims[claims.report_date <= "2025-10-05"]
    checked = monitor(policies, loaded, date(2026, 3, 1))
    assert checked.info.maturity.reported_share == pytest.approx(truly_reported(claims, date(2025, 10, 5)), abs=0.012)
    assert "Reports stop on 2025-10-05" in checked.info.notes[0]


@pytest.mark.parametrize(("stretch", "change"), [(1, None), (2, "slower"), (0.4, "faster")])
def test_a_change_of_speed_is_flagged_and_is_no_reason_to_recalibrate(stretch, change):
    policies, claims = tables(SLOW)
    delay = (claims.report_date - claims.accident_date).dt.days
    delay = np.where(claims.accident_date >= "2025-05-01", delay * stretch, delay).astype(int)
    result = assess_tables(policies, claims.assign(report_date=claims.accident_date + pd.to_timedelta(delay, "D")))
    assert result.windows["monitor"].maturity.speed_change == change
    assert result.verdict == ("NO_VERDICT" if change else "OK")
    assert [blocker.cause for blocker in result.blockers] == (["uncertain_pattern"] if change else [])


@pytest.mark.parametrize("development", [{"by": "region"}, {"claim_type": "kind"}], ids=str)
def test_a_slow_segment_has_its_own_share(development):
    policies, claims = tables(FAST, slow_region=SLOW)
    region = policies.region[claims.policy_id].to_numpy()
    claims = claims.assign(region=region, kind=np.where(region == "R03", "injury", "damage"))
    checked = monitor(policies, claims, development=development)
    slow = in_slow_region(checked)
    assert share_where(checked, slow) == pytest.approx(truly_reported(claims[region == "R03"]), abs=0.04)
    assert share_where(checked, ~slow) == pytest.approx(truly_reported(claims[region != "R03"]), abs=0.012)


def test_a_slow_segment_is_found_unasked():
    errors = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        policies, claims = immature.simulate_tables(rng, FAST, reported_claims=10_000, slow_region=SLOW)
        checked = monitor(policies, claims)
        assert "different speeds by region" in checked.info.notes[0]
        slow_claims = claims[policies.region[claims.policy_id].to_numpy() == "R03"]
        errors.append(share_where(checked, in_slow_region(checked)) - truly_reported(slow_claims))
    # Only the windows' claims have a segment, so one book's error is about 0.027. One pattern for all is off by 0.33.
    assert abs(np.mean(errors)) < 0.03


def test_a_pattern_is_not_named_after_a_few_policies():
    policies, claims = tables(FAST)
    kind = np.where(claims.index < 9, "yacht", "damage")
    claims = claims.assign(kind=kind, policy_id=claims.policy_id.mask(kind == "yacht", claims.policy_id.iloc[0]))
    shown = monitor(policies, claims, development={"claim_type": "kind"}).info.maturity.patterns
    assert list(shown) == ["All claims", "damage"]


def test_slow_segments_of_a_number_are_not_cut_at_a_policys_own_value():
    policies, claims = tables(FAST, slow_region=SLOW)
    value = np.random.default_rng(0).uniform(1e4, 9e4, len(policies)).round(2) + 1e6 * (policies.region == "R03")
    shown = monitor(policies.assign(value=value), claims, features={"value": "numeric"}).info.maturity.patterns
    edges = {float(word) for name in shown for word in name.split() if word[0].isdigit()}
    assert edges
    assert edges.isdisjoint(value[claims.policy_id])


def test_a_pattern_for_true_is_that_of_a_segment_written_as_1():
    development = {"pattern": {"true": [0.5, 0.5, 0.5, 1], "false": [1]}, "by": "fleet"}
    periods = (Period.parse("2025Q3"),) * 2
    checked = window(scored(2).assign(fleet=[1, 0]), periods=periods, as_at=date(2025, 9, 30), development=development)
    assert checked.outcomes().reported_share == pytest.approx([0.5, 1])


def test_given_patterns_by_claim_type_are_blended_by_each_segments_claims():
    policies, claims = tables(FAST)
    injury = (policies.region[claims.policy_id] == "R03").to_numpy()
    patterns = {"injury": [0.2, 0.5, 0.5, 0.5, 1], "damage": [1]}
    development = {"pattern": patterns, "claim_type": "kind", "by": "region"}
    checked = monitor(policies, claims.assign(kind=np.where(injury, "injury", "damage")), development=development)
    slow = in_slow_region(checked)
    assert (share_where(checked, slow), share_where(checked, ~slow)) == pytest.approx((0.5, 1), abs=0.005)


def test_late_claims_that_cost_more_lower_the_expected_amounts():
    policies, claims = tables(SLOW)
    claims = claims.assign(amount=np.where((claims.report_date - claims.accident_date).dt.days > 90, 3000.0, 1000.0))
    by_amount, by_count = truly_reported(claims, weight="amount"), truly_reported(claims)
    cost, severity = (monitor(policies, claims, family=family) for family in ("tweedie", "gamma"))
    assert cost.info.maturity.reported_share == pytest.approx(by_amount, abs=0.015)
    assert severity.outcomes().reported_share.mean() == pytest.approx(by_amount / by_count, abs=0.015)


def test_a_monthly_pattern_applies_by_each_rows_month():
    frame = scored(3).assign(day=["2025-07-04", "2025-08-31", "2025-09-01"])
    settings = {"development": [0.2, 0.6, 1.1, 1], "as_at": date(2025, 9, 30)}
    dated = window(frame, columns=COLUMNS | {"date": "day"}, **settings)
    assert dated.outcomes().reported_share == pytest.approx([1.1, 0.6, 0.2])
    whole = window(frame, periods=PERIODS, **settings)
    assert whole.info.maturity.reported_share == pytest.approx((31 * 1.1 + 31 * 0.6 + 30 * 0.2) / 92)


def test_a_triangle_develops_a_ready_extract_unless_it_is_too_short(tmp_path):
    year = (Period.parse("2025"),) * 2
    settings = {"family": "tweedie", "periods": year, "as_at": date(2027, 12, 31)}
    maturity = window(scored(), development={"triangle": shared_file("triangle_raa.parquet")}, **settings).info.maturity
    assert maturity.reported_share == pytest.approx(1 / 1.8318, abs=0.002)  # the published factor from the third year
    assert maturity.relative_se == pytest.approx(0.09, abs=0.02)
    (tmp_path / "short.csv").write_text("origin,12,24\n2023,50,100\n2024,60,\n")
    with pytest.raises(InputError, match="too short to show the tail"):
        window(scored(), development={"triangle": tmp_path / "short.csv"}, **settings)


def test_reported_shares_need_no_dates():
    checked = window(scored(), development={"reported": {"monitor": 0.6}})
    assert (checked.info.maturity.reported_share, set(checked.outcomes().reported_share)) == (0.6, {0.6})


@pytest.mark.parametrize(
    ("development", "message"),
    [
        ([44, 81, 100], "ends at 100"),
        ([0.5, 0.3, 0.2], "ends at 0.2"),
        ([2.3, 1.4, 1.0], "2.3 times the ultimate"),
        ("estimated", "need policy and claim tables"),
        ({"pattern": {"A": [1]}, "by": "region"}, "has no development pattern. These do: A"),
    ],
)
def test_unusable_patterns_are_refused(development, message):
    with pytest.raises(InputError, match=message):
        window(scored().assign(region="B"), periods=PERIODS, as_at=AS_AT, development=development)
