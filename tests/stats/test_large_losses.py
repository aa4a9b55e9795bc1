import numpy as np
import pandas as pd
import pytest
from scipy import stats

from drift_tasks.stats.large_losses import AboveCapCurve, concentration, excess_share, unseen_tail
from drift_tasks.stats.sample import Sample


def severities(amounts, policy=None):
    return Sample.of(amounts, np.full(len(amounts), 2.0), family="gamma", policy=policy)


def test_concentration_is_of_the_largest_policies_not_rows():
    rng = np.random.default_rng(0)
    amounts, policy = pd.Series(rng.lognormal(0, 1, 300)), rng.integers(0, 60, 300)
    largest = amounts.groupby(policy).sum().nlargest(5).sum()
    found = concentration(severities(amounts, policy))
    assert (found.share, found.ae_without) == pytest.approx((largest / amounts.sum(), (amounts.sum() - largest) / 600))


@pytest.mark.parametrize("index", [2, 3])
def test_the_unseen_tail_is_what_a_pareto_has_beyond_its_once_a_window_claim(index):
    claims, pareto = 40_000, stats.pareto(index)
    limit = pareto.isf(1 / claims)
    beyond = pareto.expect(lambda amount: amount - limit, lb=limit, conditional=True)
    typical = pareto.isf((np.arange(claims) + 0.5) / claims)
    assert unseen_tail(severities(typical)) == pytest.approx(beyond, rel=0.02)


def test_the_above_cap_curve_is_the_lognormals_share_above_the_cap():
    sizes = stats.lognorm(1, scale=np.exp(-0.5)).ppf((np.arange(100_000) + 0.5) / 100_000)
    curve = AboveCapCurve(700 * sizes, np.ones(len(sizes)), np.full(len(sizes), 700.0), cap=3000)
    predicted = np.array([1000.0, 3000, 9000])
    d = np.log(predicted / 3000) + 0.5
    expected = stats.norm.cdf(d) - 3000 / predicted * stats.norm.cdf(d - 1)
    assert curve.share(predicted) == pytest.approx(expected, rel=0.002)


def test_the_error_of_the_excess_share_is_the_jackknifes():
    amounts = np.random.default_rng(1).lognormal(0, 1.2, 80)
    left_out = np.log([rest.clip(max=4).sum() / rest.sum() for rest in (np.delete(amounts, at) for at in range(80))])
    error = np.sqrt(79 / 80 * np.square(left_out - left_out.mean()).sum())
    with_nils = np.append(amounts, np.zeros(20))
    found = excess_share(with_nils, (with_nils - 4).clip(0))
    assert found == pytest.approx((1 - amounts.clip(max=4).sum() / amounts.sum(), error))
