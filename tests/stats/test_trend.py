import numpy as np
import pytest

from drift_tasks.stats.tails import two_sided
from drift_tasks.stats.trend import slope_test


def look(values, errors=0.01, seasonal=False, per_year=4):
    count = len(values)
    return slope_test(np.arange(count), np.array(values), np.full(count, errors), per_year=per_year, seasonal=seasonal)


def test_the_slope_is_the_weighted_least_squares_one():
    rng = np.random.default_rng(1)
    periods, errors = np.array([0, 1, 2, 4, 5, 8]), rng.uniform(0.01, 0.02, 6)
    values = 0.004 * periods + rng.normal(0, 0.003, 6)
    (slope, intercept), covariance = np.polyfit(periods, values, 1, w=1 / errors, cov="unscaled")
    found = slope_test(periods, values, errors, per_year=4, seasonal=False)
    assert (found.change, found.now) == pytest.approx((8 * slope, intercept + 8 * slope))
    assert found.z == pytest.approx(slope / np.sqrt(covariance[0, 0]))


@pytest.mark.parametrize("per_year", [1, 4, 12])
def test_the_looks_never_spend_more_than_the_budget(per_year):
    looks = [look(np.zeros(count), per_year=per_year) for count in range(1, 300)]
    assert 0.9 < sum(each.alpha_share for each in looks if each) <= 1


def test_forty_looks_at_noise_keep_to_the_level():
    def alarms(series):
        looks = (look(series[:count]) for count in range(4, 41))
        return any(two_sided(each.z) < 0.2 * each.alpha_share for each in looks)

    assert np.mean([alarms(series) for series in np.random.default_rng(2).normal(0, 0.01, (100, 40))]) <= 0.2


def test_seasons_are_no_slope_and_need_more_than_a_year():
    seasons = [0.08, 0, -0.08, 0] * 2
    assert look(seasons[:4], seasonal=True) is None
    assert look(seasons[:7], seasonal=True).z == pytest.approx(0, abs=1e-9)


def test_the_onset_is_where_the_slide_begins():
    assert look([0] * 6 + [0.02, 0.04, 0.06, 0.08]).onset == 6


def test_periods_that_scatter_beyond_their_errors_widen_the_test():
    weather = np.random.default_rng(3).normal(0, 0.05, (300, 10))
    assert np.mean([abs(look(series, errors=0.005).z) > 3 for series in weather]) < 0.05
