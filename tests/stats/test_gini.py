import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from drift_tasks.stats import parallel
from drift_tasks.stats.fast import draw_counts
from drift_tasks.stats.gini import adjusted_gini_test, bootstrap_variance, gini, gini_test, normalised_gini, ranking
from drift_tasks.stats.sample import Sample

rows = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([0.1, 0.2, 0.35, 0.9]), st.floats(0.01, 2)), min_size=2, max_size=30
).filter(lambda table: any(claims for claims, *_ in table))


def sample_of(table):
    actual, predicted, exposure = np.array(table).T
    return Sample.of(actual, predicted, exposure=exposure)


def poisson(rng, count, spread=0.4):
    predicted, exposure = 0.2 * rng.lognormal(0, spread, count), rng.uniform(0.1, 1, count)
    return Sample.of(rng.poisson(predicted * exposure), predicted, exposure=exposure)


@given(rows)
def test_gini_is_the_weighted_concordance_of_all_pairs(table):
    actual, predicted, exposure = np.array(table).T
    pairs = np.sign(predicted[:, None] - predicted) * np.outer(actual, exposure)
    assert gini(sample_of(table)) == pytest.approx(pairs.sum() / actual.sum() / exposure.sum(), abs=1e-12)


@given(rows, st.floats(0.1, 0.9))
def test_splitting_rows_and_scaling_outcomes_leave_the_gini_alone(table, part):
    split = [(7 * y * share, mu, w * share) for y, mu, w in table for share in (part, 1 - part)]
    assert gini(sample_of(split)) == pytest.approx(gini(sample_of(table)), abs=1e-12)


def test_normalised_gini_of_a_flag_is_twice_the_auc_less_one():
    rng = np.random.default_rng(1)
    predicted = rng.integers(1, 30, 2000) / 50
    actual = rng.random(2000) < predicted
    expected = 2 * roc_auc_score(actual, predicted) - 1
    assert normalised_gini(Sample.of(actual, predicted, family="bernoulli")) == pytest.approx(expected)


def test_closed_form_and_bootstrap_errors_match_the_spread_of_repeated_books():
    rng = np.random.default_rng(2)
    true_se = np.std([gini(poisson(rng, 5000)) for _ in range(600)])
    sample = poisson(rng, 5000)
    assert ranking(sample).se == pytest.approx(true_se, rel=0.1)
    assert np.sqrt(bootstrap_variance(sample, 600, (0,))) == pytest.approx(true_se, rel=0.12)


def test_a_resamples_counts_are_poisson():
    counts = draw_counts(np.random.SFC64(3), 70_001, 7)
    assert [np.mean(counts == k) for k in range(5)] == pytest.approx(np.exp(-1) / [1, 1, 2, 6, 24], abs=0.003)
    assert (counts.mean(), counts.var()) == pytest.approx((1, 1), abs=0.01)


@pytest.mark.parametrize("decimals", [1, 3, 12])
def test_the_bootstrap_equals_resampling_and_sorting_with_the_same_counts(decimals):
    plain = poisson(np.random.default_rng(7), 40_000)
    sample = Sample.of(plain.actual, plain.predicted.round(decimals) + 0.01, exposure=plain.exposure)
    columns = np.array([sample.actual, sample.predicted, sample.exposure]).T
    resamples = draw_counts(np.random.SFC64([5, 0]), 40_000, 6).T
    expected = np.var([gini(sample_of(np.repeat(columns, counts, axis=0))) for counts in resamples], ddof=1)
    assert bootstrap_variance(sample, 6, (5,)) == pytest.approx(expected, rel=1e-3)


def test_the_bootstrap_does_not_depend_on_the_number_of_threads(monkeypatch):
    sample, variances = poisson(np.random.default_rng(4), 30_000), set()
    for threads in (1, 3):
        monkeypatch.setattr(parallel, "THREADS", threads)
        variances.add(bootstrap_variance(sample, 25, (0,)))
    assert len(variances) == 1


def test_copies_of_a_policy_count_once():
    once = poisson(np.random.default_rng(5), 4000)
    actual, predicted, exposure = (np.repeat(v, 4) for v in (once.actual / 4, once.predicted, once.exposure / 4))
    split = Sample.of(actual, predicted, exposure=exposure, policy=np.repeat(np.arange(4000), 4))
    assert ranking(split).se == pytest.approx(ranking(once).se)
    assert np.sqrt(bootstrap_variance(split, 400, (0,))) == pytest.approx(ranking(once).se, rel=0.12)


def test_a_narrower_book_trips_the_textbook_test_but_not_the_adjusted_one():
    rng = np.random.default_rng(6)
    wide, narrow = poisson(rng, 80_000, 0.5), poisson(rng, 80_000, 0.3)
    assert gini_test(wide, narrow, resamples=30).z < -6
    assert abs(adjusted_gini_test(ranking(wide), ranking(narrow)).z) < 3


def test_a_flat_tariff_has_no_ranking_to_test():
    flat = Sample.of([0, 1, 2, 0], [0.5] * 4)
    assert gini_test(flat, flat, resamples=10).z is None
    assert adjusted_gini_test(ranking(flat), ranking(flat)) is None
