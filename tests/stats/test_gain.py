import numpy as np
import pytest
from sklearn.metrics import mean_poisson_deviance

from drift_tasks.stats.binning import Bins
from drift_tasks.stats.gain import Design, FoldTotals, refit_gain
from drift_tasks.stats.grid import Axis
from drift_tasks.stats.totals import Totals

ROWS, FOLDS = 3000, 5


def factor(name, bins, ordered=False):
    return Axis(feature=name, bins=Bins(labels=list(map(str, range(bins)))), ordered=ordered)


FACTORS = [factor("age", 8, ordered=True), factor("power", 6, ordered=True), factor("area", 4)]


@pytest.fixture(scope="module")
def design():
    """Three correlated factors, one-hot and side by side. Every fold has the same risks."""
    rng, risks = np.random.default_rng(0), ROWS // FOLDS
    shared = rng.normal(size=risks)
    ranks = [(shared + rng.normal(size=risks)).argsort().argsort().repeat(FOLDS) for _ in FACTORS]
    sizes = [len(each.labels) for each in FACTORS]
    return np.hstack([np.eye(size)[rank * size // risks] for size, rank in zip(sizes, ranks, strict=True)])


def totals(design, claims, factors=FACTORS, unpriced=()):
    by_fold, expected = np.eye(FOLDS)[np.arange(ROWS) % FOLDS].T, claims.mean()
    found = Totals.model_construct(
        pair_actual=design.T * claims @ design,
        pair_expected=expected * design.T @ design,
        actual=by_fold * claims @ design,
        expected=expected * by_fold @ design,
    )
    return FoldTotals.of(found, Design(factors, unpriced), response=1)


def truth(design, claims, errors):
    relativities = np.ones(design.shape[1])
    relativities[list(errors)] = list(errors.values())
    rates = np.exp(design @ np.log(relativities))
    return rates * claims / rates.sum()


def true_gain(design, rates, relativities):
    corrected = np.exp(design @ np.log(relativities))
    before, after = (mean_poisson_deviance(rates, mu * rates.mean() / mu.mean()) for mu in (np.ones(ROWS), corrected))
    return np.sqrt(max(before - after, 0) / rates.mean())


@pytest.mark.parametrize("errors", [{0: 0.44}, {7: 2.0}, {0: 0.44, 8: 0.6, 13: 1.5, 17: 1.4}])
def test_large_errors_are_scored_as_the_rows_would_score_them(design, errors):
    rates = truth(design, 1e7, errors)
    trial = refit_gain([totals(design, rates)], None)
    assert trial.gain.size == pytest.approx(true_gain(design, rates, trial.relativities), abs=0.003)
    best = np.sqrt(mean_poisson_deviance(rates, np.full(ROWS, rates.mean())) / rates.mean())
    assert trial.gain.size == pytest.approx(best, rel=0.02)


def test_a_relativity_is_shrunk_by_its_credibility(design):
    indicated = [
        refit_gain([totals(design, truth(design, claims, {14: 1.3}))], None).relativities
        for claims in (500, 5_000, 5_000_000)
    ]
    ratios = [each[14] / each[15] for each in indicated]
    assert 1 < ratios[0] < ratios[1] < ratios[2] == pytest.approx(1.3, abs=0.001)


@pytest.mark.parametrize("frailty", [0, 2])
def test_the_interval_covers_the_true_gain_although_a_policys_claims_recur(design, frailty):
    rng, rates, covered = np.random.default_rng(1), truth(design, 1500, {0: 0.7, 1: 0.8, 17: 1.2}), []
    for _ in range(100):
        own = rates * (rng.gamma(1 / frailty, frailty, ROWS) if frailty else 1)
        reference, *periods = (totals(design, rng.poisson(own)) for _ in range(4))
        trial = refit_gain(periods, reference)
        covered.append(trial.gain.low <= true_gain(design, rates, trial.relativities) <= trial.gain.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(("before", "share"), [(1.0, 0), (1.2, 0.5), (1.4, 1)])
def test_new_misfit_is_not_diluted_by_the_reference_whose_part_is_given(design, before, share):
    now, then = (totals(design, truth(design, 50_000, {17: error})) for error in (1.4, before))
    trial = refit_gain([then, then, now], then)
    assert trial.gain.size == pytest.approx(refit_gain([now], None).gain.size, abs=0.003)
    assert (trial.in_reference / trial.gain.size, trial.periods_scored) == (pytest.approx(share, abs=0.03), 1)


def test_misfit_that_has_gone_earns_nothing(design):
    now, then = (totals(design, truth(design, 50_000, {17: error})) for error in (1, 1.4))
    assert refit_gain([now], then).gain.size < 0.005


def test_a_factor_that_may_not_be_priced_on_earns_nothing_itself(design):
    rates = truth(design, 50_000, {15: 1.4})
    trial = refit_gain([totals(design, rates, unpriced=["area"])], None)
    assert trial.gain.size < 0.03 < 0.12 < refit_gain([totals(design, rates)], None).gain.size
    assert list(trial.relativities[14:]) == [1] * 4
    assert refit_gain([totals(design, rates, unpriced=["age", "power", "area"])], None) is None


def test_empty_bins_and_a_handful_of_claims_give_finite_figures(design):
    claims = (np.arange(ROWS) == 7).astype(float)
    padded = np.hstack([design, np.zeros((ROWS, 1)), np.ones((ROWS, 1))])
    factors = [*FACTORS[:2], factor("area", 5), factor("constant", 1)]
    trial = refit_gain([totals(padded, claims, factors)], totals(padded, 0 * claims, factors))
    assert trial.gain.low == 0
    assert np.isfinite([*trial.relativities, *trial.covariance.ravel()]).all()
    assert refit_gain([totals(design, 0 * claims)], None) is None
