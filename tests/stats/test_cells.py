"""Bands and segments against pandas, SciPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_poisson_deviance

from drift_tasks.stats.autocalibration import autocalibration
from drift_tasks.stats.cells import Cells, compare, describe, tabulate
from drift_tasks.stats.sample import Sample
from tests.support.frames import judge, motor_book, power_of


def sample_of(book, **options):
    return Sample.of(book.claims, book.predicted, exposure=book.exposure, **options)


def counts(actual, expected, exposure=None):
    """Pure Poisson bins."""
    actual, expected = np.array(actual, float), np.array(expected, float)
    balanced = expected * actual.sum() / expected.sum()
    return Cells(expected if exposure is None else np.array(exposure), actual, expected, balanced, np.ones(len(actual)))


def totals(book, by):
    return book.eval("expected = predicted * exposure").groupby(by)[["exposure", "claims", "expected"]].sum()


def test_segments_are_the_totals_that_pandas_gives():
    reference, monitor = motor_book(1, 5000), motor_book(2, 4000)
    before, after = totals(reference, "region"), totals(monitor, "region")
    found = pd.DataFrame(map(dict, judge(reference, monitor).segments["region"])).set_index("label")
    assert list(found.index) == list(after.index)
    assert found[["exposure", "actual", "expected"]].to_numpy() == pytest.approx(after.to_numpy())
    assert list(found.reference_ae) == pytest.approx(list(before.claims / before.expected))
    level = after.claims.sum() / after.expected.sum()
    assert list(found.rebalanced) == pytest.approx(list(after.claims / after.expected / level))


def test_bands_are_numpys_weighted_tenths_of_the_monitor_in_both_windows():
    reference, monitor = motor_book(1, 5000), motor_book(2, 4000)
    edges = np.quantile(monitor.predicted, np.arange(1, 10) / 10, weights=monitor.exposure, method="inverted_cdf")
    before, after = (totals(book, np.searchsorted(edges, book.predicted)) for book in (reference, monitor))
    bands = autocalibration(sample_of(reference), sample_of(monitor)).bands
    assert [band.ae for band in bands] == pytest.approx(list(after.claims / after.expected))
    assert [band.reference_ae for band in bands] == pytest.approx(list(before.claims / before.expected))


def test_the_test_of_the_bands_is_scipys_g_test():
    actual, rates, exposure = np.array([95, 230, 280, 420]), np.array([0.1, 0.2, 0.3, 0.4]), np.full(4, 1000)
    sample = Sample.of(actual, rates, exposure=exposure)
    statistic, p = stats.power_divergence(actual, rates / rates.sum() * actual.sum(), lambda_="log-likelihood")
    found = autocalibration(sample, sample)
    assert (found.rebalanced_p, found.misfit) == pytest.approx((p, np.sqrt((statistic - 3) / actual.sum())))


@pytest.mark.parametrize("by_policy", [False, True])
@pytest.mark.parametrize("family", ["poisson", "tweedie"])
def test_a_bins_variance_is_the_larger_of_the_pooled_and_its_own(family, by_policy):
    rng = np.random.default_rng(3)
    book = motor_book(3, 3000).assign(bin=rng.integers(0, 4, 3000))
    book["policy"] = rng.integers(0, 900, 3000) if by_policy else book.index
    book.loc[0, "claims"] = 12
    sample = sample_of(book, family=family, policy=book.policy.to_numpy() if by_policy else None)

    book["due"] = book.predicted * book.exposure * book.claims.sum() / (book.predicted * book.exposure).sum()
    book["variance"] = book.exposure * (book.due / book.exposure) ** (1 if family == "poisson" else 1.5)
    dispersion = ((book.claims - book.due).groupby(book.policy).sum() ** 2).sum() / book.variance.sum()
    bins = book.groupby("bin")[["claims", "due", "variance"]].sum()
    mean = book.due * (book.bin.map(bins.claims / bins.due) if family == "poisson" else 1)
    squares = ((book.claims - mean).groupby([book.bin, book.policy]).sum() ** 2).groupby("bin").sum()
    own = squares / np.maximum(bins.claims, mean.groupby(book.bin).sum())
    pooled = dispersion * bins.variance / bins.due
    assert 0 < (own > pooled).sum() < 4

    found = tabulate(sample, book.bin.to_numpy()[sample.order], 4)
    assert found.variance_to_mean == pytest.approx(np.maximum(own, pooled).to_numpy())


def test_a_bins_interval_and_z():
    cells = counts([0, 30, 70], [5, 20, 75])
    rows = describe(list("abc"), cells, cells, compare(cells, cells))
    assert (rows[1].low * 20, rows[1].high * 20) == pytest.approx(stats.gamma(30.5).interval(0.95))
    assert rows[0].low == 0
    assert rows[1].z == pytest.approx(np.sqrt(mean_poisson_deviance([30], [20]) / (1 - 20 / 100)))


def test_a_bins_move_is_the_g_test_of_its_claims_split_between_the_windows():
    before, after = counts([100, 240, 60], [120, 200, 80]), counts([90, 150, 160], [100, 180, 120])
    shift = compare(before, after)
    for at in range(3):
        claims = np.array([before.actual[at], after.actual[at]])
        due = np.array([before.balanced[at], after.balanced[at] * shift.common])
        statistic, _ = stats.power_divergence(claims, due / due.sum() * claims.sum(), lambda_="log-likelihood")
        assert shift.residual[at] ** 2 == pytest.approx(statistic)
        assert shift.change[at] == pytest.approx((claims / due)[1] / (claims / due)[0] - 1)


def test_a_mix_that_moves_towards_old_misfit_is_no_move():
    shift = compare(counts([150, 900], [100, 900]), counts([900, 400], [600, 400]))
    assert [*shift.change, *shift.z] == pytest.approx([0] * 4, abs=1e-6)


@pytest.mark.parametrize(("claims", "is_new"), [(150, False), (400, True)])
def test_a_renamed_bin_is_new_only_if_its_error_is(claims, is_new):
    shift = compare(counts([150, 0, 900], [100, 0, 900]), counts([0, claims, 900], [0, 100, 900]))
    assert shift.is_new.tolist() == [False, is_new, False]


def test_the_tilt_is_the_slope_of_the_change_in_log_ae():
    def exact(book, rate):
        return sample_of(book.assign(claims=rate * book.exposure))

    book = motor_book(4, 20_000)
    found = autocalibration(exact(book, book.predicted), exact(book, power_of(0.8)(book)))
    logs, claims = np.log([b.expected / b.exposure for b in found.bands]), [b.expected for b in found.bands]
    spread = np.sqrt(np.cov(logs, aweights=claims, ddof=0))
    assert found.movement.tilt == pytest.approx(-0.2 * spread, rel=0.03)
