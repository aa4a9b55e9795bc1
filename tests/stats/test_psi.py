import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, ks_2samp

from drift_tasks.stats.psi import psi


@pytest.mark.parametrize("shape", ["normal", "lognormal", "standard_cauchy"])
def test_psi_matches_weighted_deciles_worked_out_by_numpy(shape):
    rng = np.random.default_rng(1)
    before, after = getattr(rng, shape)(size=20_000) ** 3, getattr(rng, shape)(size=9000) ** 3 + 0.3
    weights = rng.uniform(0.01, 1, 20_000) * (1 + (before > 1)), rng.uniform(0.01, 1, 9000)
    edges = np.quantile(before, np.arange(1, 10) / 10, weights=weights[0], method="inverted_cdf")
    r, m = (
        np.bincount(np.searchsorted(edges, v), w, 10) / w.sum() for v, w in zip((before, after), weights, strict=True)
    )
    r, m = np.maximum([r, m], 1e-6)
    assert psi(before, after, exposures=weights).psi == pytest.approx(((m - r) * np.log(m / r)).sum())


@given(st.integers(0, 10_000), st.integers(1, 3000), st.integers(1, 3000), st.sampled_from([0, 1, 8]))
def test_the_ks_distance_is_exact(seed, first, second, decimals):
    rng = np.random.default_rng(seed)
    before, after = rng.normal(size=first).round(decimals), rng.normal(0.02, size=second).round(decimals)
    points = np.append(before, after)[:, None]
    widest = np.abs((before <= points).mean(axis=1) - (after <= points).mean(axis=1)).max()
    assert psi(before, after).statistic == pytest.approx(widest, abs=1e-12)


def test_p_values_match_scipy():
    rng = np.random.default_rng(2)
    before, after = rng.normal(size=30_000), rng.normal(0.02, size=20_000)
    assert psi(before, after).p == pytest.approx(ks_2samp(before, after).pvalue, rel=0.03)
    before, after = rng.choice(list("abcd"), 3000), rng.choice(list("abcd"), 2000, p=[0.27, 0.23, 0.25, 0.25])
    table = [np.unique(values, return_counts=True)[1] for values in (before, after)]
    assert psi(before, after).p == pytest.approx(chi2_contingency(table).pvalue)


@given(st.lists(st.floats(-1e9, 1e9) | st.just(np.nan) | st.integers(0, 3), min_size=1, max_size=60))
def test_any_column_is_stable_against_itself_and_its_bins_have_distinct_names(values):
    result = psi(values, values[::-1])
    assert result.psi == 0
    assert sum(share.monitor for share in result.shares) == pytest.approx(1)
    assert len({share.label for share in result.shares}) == len(result.shares)


def test_thousands_of_postcodes_are_no_drift_but_a_move_between_areas_is():
    rng = np.random.default_rng(3)
    postcodes = np.array([f"P{number:04}" for number in range(4000)])
    before = rng.choice(postcodes, 5000)
    assert psi(before, rng.choice(postcodes, 3000)).band == "stable"
    assert psi(before, rng.choice(postcodes[:2000], 3000)).band == "substantial"


def test_a_constant_that_changes_is_drift():
    assert psi([5] * 50, [6] * 50).band == psi([5] * 50, [4] * 50).band == "substantial"


def test_whole_numbers_are_labelled_as_ranges():
    labels = [share.label for share in psi(np.arange(1, 101), np.arange(1, 101)).shares]
    assert (labels[0], labels[1], labels[-1]) == ("up to 10", "11 to 20", "91 and over")
