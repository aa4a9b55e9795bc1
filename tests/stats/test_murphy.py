import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import log_loss, mean_tweedie_deviance

from drift_tasks.families import family_named
from drift_tasks.stats.distribution import Distribution
from drift_tasks.stats.level import correction, level
from drift_tasks.stats.murphy import murphy
from drift_tasks.stats.sample import Sample


def book(family, rng, rows=3000, power=1.0, scale=1.0):
    predicted = np.round(rng.lognormal(-1.6, 0.4, rows), 2).clip(0.02, 0.7)
    truth = (scale * 0.2 * (predicted / 0.2) ** power).clip(max=0.95)
    if family == "bernoulli":
        return (rng.random(rows) < truth).astype(float), predicted, np.ones(rows)
    if family == "gamma":
        counts = rng.integers(1, 4, rows).astype(float)
        return rng.gamma(counts * 2, truth / 2), predicted, counts
    exposure = rng.uniform(0.3, 1, rows)
    if family == "poisson":
        return rng.poisson(truth * exposure).astype(float), predicted, exposure
    return rng.gamma(rng.poisson(exposure * truth**0.5), truth**0.5), predicted, exposure


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie", "bernoulli"])
def test_the_split_matches_scikit_learn(name):
    actual, predicted, exposure = book(name, np.random.default_rng(1), power=0.6, scale=1.2)
    family, observed = Distribution.of(family_named(name, 1.4)), actual / exposure

    def deviance(rate):
        if name == "bernoulli":
            return 2 * log_loss(actual, rate)
        return mean_tweedie_deviance(observed, np.maximum(rate, 1e-100), sample_weight=exposure, power=family.power)

    def shifted(shift):
        return expit(logit(predicted) + shift) if name == "bernoulli" else predicted * np.exp(shift)

    best = deviance(IsotonicRegression().fit_transform(predicted, observed, sample_weight=exposure))
    levelled = minimize_scalar(lambda shift: deviance(shifted(shift)), bounds=(-1, 1), options={"xatol": 1e-9}).fun
    flat = deviance(np.full_like(predicted, actual.sum() / exposure.sum()))
    parts = murphy(Sample.of(actual, predicted, exposure=exposure, family=family))
    assert [parts.deviance, parts.unc, parts.dsc, parts.gmcb, parts.lmcb] == pytest.approx(
        [deviance(predicted), flat, flat - best, deviance(predicted) - levelled, levelled - best], abs=1e-9
    )


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie", "bernoulli"])
def test_under_a_correct_model_the_floor_is_the_mean_and_the_p_values_are_honest(name):
    rng, runs = np.random.default_rng(2), []
    for _ in range(150):
        actual, predicted, exposure = book(name, rng, rows=8000)
        runs.append(murphy(Sample.of(actual, predicted, exposure=exposure, family=name)))
    assert np.mean([run.lmcb_floor for run in runs]) == pytest.approx(np.mean([run.lmcb for run in runs]), rel=0.1)
    for p_values in ([run.lmcb_p for run in runs], [run.gmcb_p for run in runs]):
        assert np.mean(np.array(p_values) < 0.05) < 0.11
        assert 0.38 < np.mean(p_values) < 0.62


def test_mispricing_reads_as_the_typical_error_in_any_currency():
    actual, predicted, exposure = book("gamma", np.random.default_rng(3), rows=100_000, power=0.6)
    pounds, pence = (murphy(Sample.of(actual * k, predicted * k, exposure=exposure, family="gamma")) for k in (1, 100))
    assert pounds.mispricing == pytest.approx(0.4 * np.log(predicted).std(), rel=0.1)
    assert pence.mispricing == pytest.approx(pounds.mispricing)


def test_the_odds_factor_balances_a_book_of_probabilities():
    actual, predicted, _ = book("bernoulli", np.random.default_rng(4), scale=1.3)
    sample = Sample.of(actual, predicted, family="bernoulli")
    remedy = correction(sample, level(sample))
    assert expit(logit(predicted) + np.log(remedy.odds_factor)).sum() == pytest.approx(actual.sum())
    assert remedy.odds_low < remedy.odds_factor < remedy.odds_high
    assert (predicted * remedy.factor).sum() == pytest.approx(actual.sum())


def test_tiny_exposures_do_not_blow_up_the_dispersion():
    actual, predicted, exposure = book("poisson", np.random.default_rng(5), rows=20_000)
    exposure[np.flatnonzero(actual)[:20]] = 1e-4
    assert Sample.of(actual, predicted, exposure=exposure).dispersion < 1.06
