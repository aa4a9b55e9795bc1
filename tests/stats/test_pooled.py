"""The pooled statistics, against crosstabs, matrix algebra and numerical integration."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from drift_tasks.stats.binning import Bins
from drift_tasks.stats.effective import effective_claims
from drift_tasks.stats.grid import Axis, Grid
from drift_tasks.stats.level import LevelTotals, pooled
from drift_tasks.stats.sample import Sample
from drift_tasks.stats.search import Search
from drift_tasks.stats.shapes import Comparison
from drift_tasks.stats.totals import FOLDS, Pool, Totals, add_up

SIZES = {"band": 5, "age": 10, "power": 8, "region": 30}  # too many cells for one pack
NO_CREDIBILITY, FULL_CREDIBILITY = 1e-6, 1e4  # sizes of old misfit


def axis(name):
    bins = Bins(labels=[*map(str, range(SIZES[name])), "missing"])
    return Axis(feature=None if name == "band" else name, bins=bins, ordered=name != "region")


GRID = Grid.of(axis("band"), [axis(name) for name in list(SIZES)[1:]], [*np.linspace(-1, 1, 5), 0])


def window(seed, rows=6000):
    rng = np.random.default_rng(seed)
    book = pd.DataFrame({name: rng.integers(size, size=rows) for name, size in (SIZES | {"fold": FOLDS}).items()})
    book["expected"] = rng.uniform(0.2, 1, rows)
    book["actual"] = rng.poisson(book.expected * np.exp(0.03 * seed * book.age)).astype(float)
    return book.assign(expected=book.expected * book.actual.sum() / book.expected.sum())


def totals(book):
    def codes(at):
        return book[list(SIZES)[at]].to_numpy(np.uint8)

    return add_up(GRID, codes, *(book[name].to_numpy() for name in ("actual", "expected", "fold")), has_amounts=True)


def compared(before, since, old_misfit):
    pools = [Pool.of(totals(book), GRID) for book in (before, since)]
    return Comparison(Search(GRID, pools[1].expected), *pools, np.full(len(SIZES), old_misfit))


def test_totals_are_crosstabs_also_after_storage():
    book = window(1)
    found = Totals.model_validate_json(totals(book).model_dump_json())
    bins = {name: slice(start, start + SIZES[name]) for name, start in zip(SIZES, GRID.starts, strict=False)}
    for column, one, other in product(("actual", "expected"), SIZES, (*SIZES, "fold")):
        crosstab = pd.crosstab(book[other].to_numpy(), book[one], book[column], aggfunc="sum").fillna(0)
        table = getattr(found, column) if other == "fold" else getattr(found, f"pair_{column}")[bins[other]]
        np.testing.assert_allclose(table[:, bins[one]], crosstab, rtol=1e-6)
    squares = np.square(book.actual - book.expected).groupby(book.age).sum()
    np.testing.assert_allclose(found.squares[bins["age"]], squares, rtol=1e-6)


def slope(book, x):
    """One scoring step of a Poisson GLM with an intercept, from the model as its offset."""
    design = np.column_stack([np.ones(len(book)), x])
    covariance = np.linalg.inv(design.T * book.expected.to_numpy() @ design)
    return (covariance @ design.T @ (book.actual - book.expected))[1], covariance[1, 1]


def test_a_slope_is_a_glms_score_test_less_what_the_reference_makes_credible():
    before, since = window(1), window(2)
    share = since.groupby("age").expected.sum() / since.expected.sum()
    rank = share.cumsum() - share / 2
    (was, was_variance), (now, variance) = (slope(book, book.age.map(rank)) for book in (before, since))
    alone, against = (
        compared(before, since, size).moves()["slope"].z[0] for size in (NO_CREDIBILITY, FULL_CREDIBILITY)
    )
    assert alone == pytest.approx(now / np.sqrt(variance), rel=1e-4)
    assert against == pytest.approx((now - was) / np.sqrt(variance + was_variance), rel=1e-4)


def test_a_segment_is_the_likelihood_ratio_test_of_it_against_the_rest():
    since = window(2)
    cells = since.groupby(since.age == 9)[["actual", "expected"]].sum()
    oracle = stats.power_divergence(cells.actual, cells.expected, lambda_="log-likelihood").statistic
    moves = compared(window(0), since, NO_CREDIBILITY).segments()
    assert moves.error[9] == pytest.approx(cells.actual[True] / cells.expected[True] - 1, rel=1e-4)
    assert moves.z[9] == pytest.approx(np.sqrt(oracle), rel=0.01)


@pytest.mark.parametrize("family", ["poisson", "gamma", "bernoulli"])
def test_effective_claims_give_a_healthy_segment_a_poisson_variance(family):
    rng, predicted, scores = np.random.default_rng(0), np.linspace(0.05, 0.6, 3000), []
    draw = {
        "poisson": lambda: 2 * rng.poisson(predicted / 2),
        "gamma": lambda: rng.gamma(0.7, predicted / 0.7),
        "bernoulli": lambda: rng.binomial(1, predicted),
    }[family]
    for _ in range(300):
        claims = effective_claims(Sample.of(draw(), predicted, family=family))
        actual, expected, total = claims.actual[2000:].sum(), claims.expected[2000:].sum(), claims.expected.sum()
        scores.append((actual - expected) / np.sqrt(expected * (1 - expected / total)))
    assert (np.mean(scores), np.std(scores)) == (pytest.approx(0, abs=0.2), pytest.approx(1, abs=0.12))


def test_a_severity_that_is_totalled_by_cell_is_not_capped():
    claims = effective_claims(Sample.of([80.0, 50, 50, 50], np.ones(4), exposure=np.full(4, 50.0), family="gamma"))
    assert claims.actual.max() / claims.actual.min() == pytest.approx(80 / 50)


def quarter(actual, expected=200, **more):
    return LevelTotals(period=None, actual=actual, expected=expected, variance=actual, **more)


def test_pooling_shrinks_the_claims_error_but_not_the_patterns():
    reading = pooled([quarter(240, expected_se=0.03), quarter(160, 100, expected_se=0.03)])
    assert (np.exp(reading.value), reading.se**2) == pytest.approx((4 / 3, 1 / 400 + 0.03**2))
