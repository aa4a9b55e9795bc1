"""Bins against NumPy and pandas, and their labels."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.stats.arrays import Categories
from drift_tasks.stats.binning import Bins
from drift_tasks.stats.categories import CategoryTotals, category_bins
from drift_tasks.stats.policies import Policies
from drift_tasks.stats.ranges import Numbers, numeric_bins, round_between


def numbers(values, weights=None, policy=None):
    values = np.asarray(values, float)
    return Numbers.of(values, np.ones(len(values)) if weights is None else weights, Policies(policy))


def categories(values):
    codes, levels = pd.Series(values).factorize(sort=True)
    return Categories(codes, list(levels))


def levels(values):
    return CategoryTotals.of(categories(values), np.ones(len(values)), Policies())


def labels_of(bins, values):
    return [bins.labels[code] for code in bins.codes(values)]


@given(st.integers(0, 999), st.sampled_from([3, 9, 700]), st.sampled_from([8, 300, 30_000]), st.booleans())
def test_policies_are_counted_as_pandas_counts_them(seed, bins, rows, with_ids):
    rng = np.random.default_rng(seed)
    codes = rng.geometric(min(12 / bins, 0.999), rows).clip(max=bins) - 1
    policy = rng.integers(0, 4 if seed % 3 == 0 else rows // 2, rows) if with_ids else np.arange(rows)
    distinct = pd.Series(policy).groupby(codes).nunique().reindex(range(bins), fill_value=0)
    assert Policies(policy if with_ids else None).count(codes, bins).tolist() == distinct.clip(upper=5).tolist()


@pytest.mark.parametrize("decimals", [0, 2, 9])
def test_tenths_hold_the_rows_that_numpys_do_and_no_edge_is_a_rows_own_value(decimals):
    rng = np.random.default_rng(decimals)
    before, after = (rng.lognormal(12, 1, rows).round(decimals) for rows in (900, 700))
    weights = rng.uniform(0.1, 1, 900)
    bins = numeric_bins(numbers(before, weights), numbers(after))
    edges = np.quantile(before, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    for values in (before, after):
        assert bins.codes(values).tolist() == np.searchsorted(edges, values).tolist()
        assert not np.isclose(values[:, None], bins.cuts, rtol=1e-12, atol=0).any()


def test_a_value_of_one_policy_is_no_edge_however_many_rows_it_has():
    values, policy = np.repeat([1.5, 2.5, 731.25], 60), np.append(np.arange(120), np.full(60, 120))
    assert "731" in numeric_bins(numbers(values), numbers(values)).labels
    fleet = numbers(values, policy=policy)
    assert numeric_bins(fleet, fleet).labels[-3:] == ["2.5", "over 2.5", "(missing)"]


def test_neither_end_of_a_range_of_whole_numbers_is_a_policys_own_value():
    values = np.cumsum(np.random.default_rng(0).integers(3, 6, 400))
    labels = numeric_bins(numbers(values), numbers(values)).labels
    ends = [int(word) for label in labels for word in label.split() if word.isdigit()]
    assert len(ends) == 18
    assert not np.isin(ends, values).any()


def test_consecutive_whole_numbers_are_cut_at_round_ones():
    serial = numbers(np.arange(1001, 1124))
    assert {int(cut) % 5 for cut in numeric_bins(serial, serial).cuts} == {0}


@given(st.floats(-1e300, 1e300), st.floats(1e-9, 10))
def test_a_round_number_lies_strictly_between(low, width):
    high = low + width * max(abs(low), 1e-290)
    assert low < round_between(low, high) < high


@pytest.mark.parametrize(
    ("values", "some_labels"),
    [
        ([-0.5, 5.63e-8, 0.5, 1.5], ["0", "over 0 to under 0.5"]),
        ([2e-8, 5.63e-8], ["2e-8", "5.63e-8"]),
        ([-0.0, 1250.5], ["0", "1,250"]),
    ],
)
def test_labels_have_no_rows_of_zeros(values, some_labels):
    window = numbers(np.repeat(values, 9))
    assert set(some_labels) <= set(numeric_bins(window, window).labels)


def test_tariff_bands_are_pandas_cut_and_keep_all_their_digits():
    values, starts = np.random.default_rng(0).uniform(0, 3000, 500).round(1), [999.5, 1234.5, 2000]
    values[:3] = starts
    bins = numeric_bins(numbers(values), numbers(values), starts)
    assert bins.codes(values).tolist() == pd.cut(values, [-np.inf, *starts, np.inf], right=False).codes.tolist()
    assert bins.labels[:-1] == ["under 999.5", "999.5 to under 1,234.5", "1,234.5 to under 2,000", "2,000 and over"]


def test_stored_bins_give_a_later_periods_levels_a_code():
    first = levels(["North"] * 50 + ["true"] * 50 + ["a", "b"] * 20 + ["Sark"])
    bins = Bins.model_validate_json(category_bins(first, first, {"Isles": ["a", "B", "c"]}).model_dump_json())
    later = categories(["NORTH", "1", "b", "c", "Sark", "unseen", None])
    pool = "(rare levels, pooled)"
    assert labels_of(bins, later) == ["North", "true", "Isles", "Isles", pool, pool, "(missing)"]


def test_pools_of_single_policies_postcodes_are_named_by_area():
    postcodes = [f"{area}{number} 1XY" for area in ("AB", "CF", "EH", "NE") for number in range(110)]
    bins = category_bins(levels(postcodes), levels(postcodes))
    assert labels_of(bins, categories(postcodes[::110])) == [
        "(rare: before CF)",
        "(rare: from CF, before EH)",
        "(rare: from EH, before NE)",
        "(rare: from NE on)",
    ]


def test_a_thin_bin_joins_its_neighbour_and_thin_missing_values_the_largest():
    bins = Bins(labels=["a", "b", "c", "d", "(missing)"], cuts=[1, 2, 3])
    codes = np.repeat(range(5), [30, 0, 6, 4, 1])
    assert np.bincount(bins.without_thin(codes, Policies()), minlength=5).tolist() == [31, 0, 10, 0, 0]
