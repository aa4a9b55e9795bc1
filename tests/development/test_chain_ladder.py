"""The oracle is the chainladder package, 0.10.1. Its figures were made with

claims = australia_injury_claims, reported by 1997-12-31, with a column n = 1
triangle = cl.Triangle(claims, origin="accident_date", development="report_date", columns=["n", "amount"],
                       cumulative=False).incr_to_cum()
cl.Development(n_periods=-1 or 24).fit(triangle[column])  # ldf_, std_err_ and cdf_
cl.Development(sigma_interpolation="mack").fit(cl.load_sample("raa")).std_err_
"""

from datetime import date

import numpy as np
import pytest

from drift_tasks.config.development import Development
from drift_tasks.development.chain_ladder import chain_ladder
from drift_tasks.development.claims import DatedClaims
from drift_tasks.development.curves import Curve
from drift_tasks.development.days import day_number
from drift_tasks.development.estimation import estimate_patterns
from drift_tasks.development.patterns import ALL
from drift_tasks.development.triangles import Triangle
from drift_tasks.families import family_named
from drift_tasks.sources.reserving.triangles import read_triangles
from tests.support.needs import real_book, shared_file

LAGS = [0, 1, 2, 5, 11, 23, 35]
AUSTRALIAN_FACTORS = {
    ("poisson", 999): [
        2.9739327541,
        1.2776485788,
        1.1097962544,
        1.0313861474,
        1.0075791351,
        1.0026769088,
        1.0035405193,
    ],
    ("poisson", 24): [2.6956834532, 1.2284516636, 1.083649389, 1.0238465526, 1.0035634744, 1.0021153575, 1.0035405193],
    ("tweedie", 999): [
        3.1415182208,
        1.3007240638,
        1.1156544043,
        1.0293904359,
        1.0086262512,
        1.0019697574,
        1.0031935742,
    ],
    ("tweedie", 24): [2.8472260523, 1.2681357617, 1.0757899501, 1.0176391803, 1.0026910595, 1.0010697407, 1.0031935742],
}
RAA_STANDARD_ERRORS = [
    *(1.1302032774, 0.135836119, 0.090498216, 0.0253899274, 0.0353766792),
    *(0.022577813, 0.0048819179, 0.0150558513, 0.0084845282),
]


def ladder_of(values):
    return chain_ladder(Triangle(np.array(values), np.arange(1.0, len(values) + 1)))


def test_the_raa_reserve_and_its_factors_errors():
    triangle = read_triangles(shared_file("triangle_raa.parquet"), Development(), date(1990, 12, 31))[ALL]
    assert (triangle.period_months, triangle.ages_months) == (12, list(range(12, 121, 12)))
    ladder = ladder_of(triangle.values)
    latest = np.diag(triangle.values[::-1])  # by age
    assert round(np.sum(latest / ladder.curve.shares - latest)) == 52_135
    assert ladder.factors * np.sqrt(ladder.variances) == pytest.approx(RAA_STANDARD_ERRORS)


@pytest.mark.parametrize(("family", "recent"), AUSTRALIAN_FACTORS)
def test_factors_agree_with_chainladder_on_the_australian_claims(family, recent):
    valued = date(1997, 12, 31)
    claims = real_book("australia_injury_claims").loc[lambda rows: rows.report_date <= valued]
    accident, report = (np.array(claims[c].tolist(), "datetime64[D]").astype(int) for c in claims.columns[:2])
    rows, amount = np.arange(len(claims)), claims.amount.to_numpy()
    history = DatedClaims(accident, report, rows, np.ones(len(rows)), row=rows, last=day_number(valued), amount=amount)
    shares = estimate_patterns(history, Development(recent_months=recent), family_named(family)).curves[ALL].shares
    assert (shares[1:] / shares[:-1])[LAGS] == pytest.approx(AUSTRALIAN_FACTORS[family, recent], rel=1e-9)


def test_factors_may_be_below_one():
    ladder = ladder_of([[100, 120, 108], [200, 240, np.nan], [50, np.nan, np.nan]])
    assert ladder.curve.shares == pytest.approx([100 / 108, 120 / 108, 1])


def test_nothing_is_reported_before_the_first_age_with_reports():
    assert ladder_of([[0, 5, 10], [0, 7, np.nan], [0, np.nan, np.nan]]).curve.shares.tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("months", [3, 12])
@pytest.mark.parametrize("shares", [[0.35, 0.7, 0.9, 0.97, 1], [0.6, 1.15, 1.05, 1.01, 1]])
def test_a_periods_months_average_back_to_its_pattern(months, shares):
    ages = months * np.arange(1.0, 6)
    curve = Curve(ages, np.array(shares), months).monthly()
    assert [curve.at(age - np.arange(months)).mean() for age in ages] == pytest.approx(shares, abs=0.003)


@pytest.mark.parametrize("mean_delay", [0.7, 2, 5])
def test_a_quarterly_pattern_is_read_between_its_ages(mean_delay):
    def quarter(age):
        return np.mean(-np.expm1(-(age - np.linspace(0.0005, 2.9995, 3000)) / mean_delay))

    ages = 3 * np.arange(1.0, 16)
    curve = Curve(ages, np.array([*map(quarter, ages[:-1]), 1]), 3).monthly()
    assert curve.at(4.0 - np.arange(3)).mean() == pytest.approx(quarter(4), rel=0.01)
