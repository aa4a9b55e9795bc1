"""A REFIT's loadings, judged by the prices that result, and their effect on customers, counted on the rows."""

import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import expit, logit

from drift_tasks import Result, render_html
from drift_tasks.reporting.workbook import render_workbook
from drift_tasks.simulation.books import synthetic_book
from drift_tasks.simulation.validate import validate
from tests.decision.test_rule import exact, series
from tests.support.frames import judge

FEATURES = {"age": "numeric", "region": "categorical", "channel": "categorical"}


def window(seed, truth=lambda book: 1.0, family="poisson", rows=40_000, rate=0.25):
    rng = np.random.default_rng(seed)
    book = pd.DataFrame({"age": rng.integers(18, 78, rows), "region": rng.choice(list("ABCDEF"), rows)})
    book["channel"] = rng.choice(["web", "broker", "phone"], rows, p=[0.55, 0.33, 0.12])
    book = book.assign(exposure=1.0, predicted=rate * np.exp(-0.004 * (book.age - 18) + rng.normal(0, 0.03, rows)))
    book["premium"] = (2000 * book.predicted).round(2)
    if family == "bernoulli":
        return book.assign(claims=rng.binomial(1, expit(logit(book.predicted) + np.log(truth(book)))))
    mean = book.predicted * truth(book)
    draws = {
        "poisson": rng.poisson(mean),
        "gamma": rng.gamma(0.5, 2 * mean),
        "tweedie": rng.gamma(2 * rng.poisson(mean), 0.5),
    }
    return book.assign(claims=draws[family])


def judged(truth, family="poisson", rate=0.25, **settings):
    monitor = window(1, truth, family, rate=rate)
    return judge(
        window(0, family=family, rate=rate), monitor, **{"features": FEATURES, "family": family} | settings
    ), monitor


def rows_in(book, where):
    inside = np.ones(len(book), bool)
    for name, part in (where or {}).items():
        if isinstance(part, dict):
            inside &= (book[name] >= part.get("from", -np.inf)) & (book[name] < part.get("below", np.inf))
        else:
            inside &= book[name].isin(part) | (book[name].isna() & (None in part))
    return np.asarray(inside)


def multiple(result, book):
    """As a team would load the JSON."""
    total = np.ones(len(book))
    for change in result.to_dict()["changes"]:
        total[rows_in(book, change["where"])] *= change["factor"]
    return total


def typical(error, book):
    return np.sqrt(np.average((error - 1) ** 2, weights=book.predicted))


def wheres(result):
    return [change["where"] for change in result.to_dict()["changes"]]


def phone(book):
    return np.where(book.channel == "phone", 1.6, 1)


@pytest.mark.parametrize(
    ("family", "rate"), [("poisson", 0.25), ("gamma", 900), ("tweedie", 0.5), ("bernoulli", 0.3), ("bernoulli", 0.8)]
)
def test_one_segment_is_loaded_and_the_rest_is_left(family, rate):
    result, _ = judged(phone, family, rate)
    assert (result.verdict, wheres(result)) == ("REFIT", [{"channel": ["phone"]}])
    [loading] = result.changes
    assert loading.low < 1.6 < loading.high
    assert loading.factor == pytest.approx(1.6, rel=0.08)
    assert Result.model_validate(json.loads(json.dumps(result.to_dict()))) == result


@pytest.mark.parametrize(
    ("truth", "most", "left"),
    [
        (lambda book: np.where((book.age < 36) & (book.channel == "broker"), 1.7, 1), 2, 0.05),
        (lambda book: np.where(book.region.isin(["B", "E"]), 0.7, 1), 1, 0.02),
        (lambda book: np.exp(0.012 * (book.age - 45)), 4, 0.075),
        (lambda book: np.where((book.age < 46) == (book.channel == "web"), 1.2, 0.8), 4, 0.06),
        (lambda book: 1.15 * phone(book), 1, 0.03),
        (lambda book: 0.93 * phone(book), 1, 0.03),
    ],
)
def test_a_few_changes_bring_prices_near_the_truth_and_say_how_near(truth, most, left):
    result, book = judged(truth, features=FEATURES | {"age": {"type": "numeric", "bands": list(range(21, 76, 5))}})
    loaded, true = multiple(result, book), truth(book)
    assert 1 <= sum(map(bool, wheres(result))) <= most
    assert typical(true / loaded, book) < left

    def after_rebalancing(prices):
        return typical(true / prices * (book.predicted @ prices) / (book.predicted @ true), book)

    before = after_rebalancing(np.ones(len(book)))
    assert result.interim.before == pytest.approx(before, abs=0.03)
    # These books are otherwise exact, which no data can show, so only the low end is put to the test here.
    assert 0.3 < result.interim.low < 1 - after_rebalancing(loaded) / before


def test_the_level_shared_by_all_risks_leaves_out_a_pocket_among_the_dearest():
    result, _ = judged(lambda book: np.where((book.age < 30) & (book.channel == "web"), 1.8, 1))
    assert abs(result.rate_change.level) < 0.03


def test_loadings_use_the_teams_bands_and_groups():
    features = {
        "age": {"type": "numeric", "bands": [21, 27, 40, 65]},
        "region": {"type": "categorical", "bands": {"north": ["A", "B"], "south": ["C", "D", "E", "F"]}},
    }
    result, _ = judged(
        lambda book: np.where(book.age < 27, 1.5, 1) * np.where(book.region < "C", 1.3, 1), features=features
    )
    assert sorted(map(str, filter(None, wheres(result)))) == ["{'age': {'below': 27.0}}", "{'region': ['A', 'B']}"]


def test_a_feature_that_may_not_be_priced_on_is_not_loaded_nor_is_its_proxy():
    books = [window(seed, phone if seed else lambda book: 1) for seed in (0, 1)]
    rng = np.random.default_rng(0)
    books = [book.assign(paper=(book.channel == "phone") ^ (rng.random(len(book)) < 0.1)) for book in books]
    result = judge(*books, features={"channel": {"type": "categorical", "priced": False}, "paper": "categorical"})
    assert (result.verdict, any(wheres(result)), result.interim) == ("REFIT", False, None)


@pytest.mark.parametrize("name", ["age", "region"])
def test_missing_values_can_be_loaded(name):
    books = [window(seed, lambda book, worse=1 + 0.7 * seed: np.where(book.index % 8, 1, worse)) for seed in (0, 1)]
    books = [book.assign(**{name: book[name].where(book.index % 8 > 0)}) for book in books]
    assert wheres(judge(*books, features=FEATURES)) == [{name: [None]}]


def test_no_loading_rests_on_fewer_than_five_claimants():
    books = [window(seed, phone if seed else lambda book: 1).assign(policy=np.arange(40_000)) for seed in (0, 1)]
    for book in books:
        book.loc[:399, ["region", "claims"]] = "G", 0
    books[0].loc[:399:4, "claims"] = 1
    books[1].loc[:3, "claims"] = 1
    result = judge(*books, features=FEATURES, policy_id="policy")
    assert {"channel": ["phone"]} in wheres(result)
    assert {"region": ["G"]} not in wheres(result)


def test_the_order_of_the_rows_does_not_matter():
    result, book = judged(lambda book: np.exp(0.012 * (book.age - 45)))
    shuffled = judge(window(0), book.sample(frac=1, random_state=0), features=FEATURES)
    assert np.array_equal(multiple(shuffled, book), multiple(result, book))


def test_loadings_rest_on_the_periods_since_the_onset():
    last = series([*[exact(3000)] * 5, *[exact(3000, region=1.5, level=1.05)] * 3])[-1]
    assert wheres(last) == [{"region": ["C"]}]
    assert last.changes[0].factor == pytest.approx(1.5, abs=0.04)


def test_a_trend_in_all_risks_is_kept_beside_a_loading():
    books = [exact(7000, region=1.5 if at > 7 else 1, level=1.02**at) for at in range(10)]
    loading, level = series(books)[-1].changes
    assert (loading.where, loading.trend, level.where) == ({"region": ["C"]}, None, None)
    assert level.trend == pytest.approx(1.02**4 - 1, abs=0.03)


def test_old_misfit_that_pays_for_a_refit_is_loaded_too():
    books = [window(seed, phone) for seed in (0, 1)]
    result = judge(*books, features=FEATURES)
    assert (result.step, wheres(result)) == ("2c", [{"channel": ["phone"]}])


def test_a_healthy_model_is_asked_for_nothing_and_a_level_for_one_factor():
    healthy, dearer = (judged(lambda book, level=level: level)[0] for level in (1, 1.15))
    assert (healthy.changes, healthy.interim, healthy.impact) == ([], None, None)
    assert (wheres(dearer), dearer.interim) == ([None], None)


def two_faults(book):
    return phone(book) * np.where(book.age >= 60, 0.75, 1)


def test_the_impact_is_that_on_each_policy():
    books = [
        window(seed, two_faults if seed else lambda book: 1).assign(policy=np.arange(40_000) // 2) for seed in (0, 1)
    ]
    result = judge(*books, features=FEATURES, policy_id="policy", premium="premium", periods=("2024Q1", "2025Q1"))
    book = books[1].assign(multiple=multiple(result, books[1]))
    book = book.assign(loaded=book.predicted * book.multiple, more=4 * book.premium * (book.multiple - 1))
    policies = book.groupby("policy")[["predicted", "loaded", "more", "premium"]].sum()
    move, found = policies.loaded / policies.predicted - 1, result.impact.changes
    assert (result.impact.policies, found.rising, found.falling) == (20_000, sum(move > 0.005), sum(move < -0.005))
    assert (found.paid_more, -found.paid_less) == pytest.approx(
        (policies.more.clip(lower=0).sum(), policies.more.clip(upper=0).sum())
    )
    for band in found.bands:
        inside = (move > (band.above or -1)) & (move <= (band.up_to or np.inf))
        assert (band.policies, band.premium) == (inside.sum(), pytest.approx(4 * policies.premium[inside].sum()))
    indicated = result.impact.indicated
    assert sum(band.policies for band in indicated.bands) == 20_000
    assert indicated.overall == pytest.approx(found.overall, abs=1e-4)
    assert indicated.rising + indicated.falling > found.rising + found.falling


@pytest.mark.parametrize("truth", [two_faults, lambda book: 1.1 * phone(book), lambda book: 1.3])
def test_a_cap_holds_every_policy_within_it_and_says_what_that_costs(truth):
    (free, book), (held, _) = (judged(truth, premium="premium", max_move=limit) for limit in (None, 0.2))
    wanted, within, cap = multiple(free, book), multiple(held, book), held.impact.cap
    assert np.abs(within - 1).max() == pytest.approx(0.2, abs=1e-6)
    assert (free.impact.cap, cap.uncapped) == (None, free.changes)
    assert (cap.policies, cap.money) == (sum(abs(wanted - 1) > 0.2), pytest.approx(book.premium @ (wanted - within)))
    if free.interim:
        assert held.interim.share < held.interim.uncapped_share == free.interim.share
    assert "The cap of 20%" in render_html(held)
    assert judged(truth, max_move=0.9)[0].changes == free.changes


@pytest.mark.parametrize("family", ["poisson", "bernoulli"])
def test_the_few_who_carry_two_loadings_do_not_hold_either_back_under_a_cap(family):
    def truth(book):
        return phone(book) * np.where(book.age < 30, 1.5, 1)

    result, book = judged(truth, family, max_move=0.15)
    within, is_wrong = multiple(result, book), truth(book) > 1
    assert within.max() == pytest.approx(1.15)
    assert within[is_wrong].mean() > 1.14
    assert within[~is_wrong].mean() < 1.01
    assert 0.15 < result.interim.share < result.interim.uncapped_share


def test_a_loading_that_the_cap_leaves_no_room_for_is_not_asked_for():
    result, _ = judged(lambda book: 1.25 * phone(book), max_move=0.15)
    assert [(change.factor, change.where) for change in result.changes] == [(pytest.approx(1.15), None)]
    assert "by 1.000" not in render_html(result)


def test_the_page_and_the_workbook_give_the_loadings():
    result, _ = judged(phone, premium="premium")
    page, sheets = render_html(result), openpyxl.load_workbook(io.BytesIO(render_workbook(result)))
    assert f"for channel phone by {result.changes[0].factor:.3f}, and leave the rest" in page
    assert "multiply every prediction" not in page
    assert f"{result.interim.share:.0%}" in page
    assert [cell.value for cell in sheets["Changes"][2]][:2] == ["channel phone", result.changes[0].factor]
    assert sheets["Customer impact"].max_row == 1 + len(result.impact.changes.bands) + len(
        result.impact.indicated.bands
    )


@pytest.mark.slow
def test_over_drifts_of_random_shape_little_is_left_and_the_stated_share_holds():
    measured = validate("changes", synthetic_book(), runs=60, only=["any shape, 12%"])
    rows = {row.check.partition(": ")[2]: row for row in measured.checks}
    assert rows["mispricing before"].mean > 0.12
    assert rows["mispricing left"].mean <= 0.085
    assert rows["its interval covers"].rate.high >= 0.9


@pytest.mark.parametrize("fault", ["pocket", "uncrossed", "no other feature"])
def test_books_with_many_bins_or_features_are_loaded_where_they_are_wrong(fault):
    def wide(seed):
        rng, book = np.random.default_rng(seed), window(seed)
        book["make"] = np.where(rng.random(len(book)) < 0.3, "common", rng.integers(0, 60, len(book)).astype(str))
        book = book.assign(**{f"flag_{at}": np.where(rng.random(len(book)) < 0.3, "y", "n") for at in range(18)})
        inside = {"pocket": (book.make == "common") & (book.age < 33), "uncrossed": book.flag_17 == "y"}.get(
            fault, book.make == "7"
        )
        return book.assign(truth=np.where(inside, 1.8, 1), claims=lambda b: rng.poisson(b.predicted * b.truth**seed))

    features = {"make": "categorical"} if fault == "no other feature" else {"make": "categorical", "age": "numeric"}
    if fault == "uncrossed":
        features = {f"flag_{at}": {"type": "categorical", "important": at < 17} for at in range(18)}
    book = wide(1)
    result = judge(wide(0), book, features=features)
    assert typical(book.truth / multiple(result, book), book) < 0.5 * typical(book.truth, book)


def test_two_large_faults_are_named_and_not_called_a_little_drift_in_many_factors():
    result, _ = judged(two_faults)
    assert [item.feature for item in result.brief if item.finding][:2] == ["channel", "age"]


@pytest.mark.parametrize(
    "truth",
    [
        lambda book: np.where(book.age.between(18, 41) & ~book.age.between(27, 32), 3, 1),
        lambda book: np.where((book.age < 42) & (book.channel != "broker") & ~book.age.between(24, 29), 3, 1),
        lambda book: np.where(book.region.isin(["A", "B"]) & ~book.age.between(36, 47), 3, 1),
    ],
)
def test_no_discount_undoes_a_loading_on_the_same_risks(truth):
    result, book = judged(truth, features=FEATURES | {"age": {"type": "numeric", "bands": list(range(21, 76, 3))}})
    parts = [(change["where"], change["factor"]) for change in result.to_dict()["changes"] if change["where"]]
    for up, down in ((up, down) for up, rise in parts for down, fall in parts if rise > 1 > fall):
        one, other = rows_in(book, up), rows_in(book, down)
        assert not (one & other).any() or (not up.keys() & down.keys() and np.corrcoef(one, other)[0, 1] < 0.1)
    assert typical(truth(book) / multiple(result, book), book) < typical(truth(book) / truth(book).mean(), book) / 2


def test_an_error_shared_with_a_feature_that_may_not_be_priced_on_is_loaded_on_the_other():
    def young_in_a(book):
        return np.where((book.region == "A") & (book.age < 48), 2.5, 1)

    result, book = judged(young_in_a, features=FEATURES | {"age": {"type": "numeric", "priced": False}})
    assert [where for where in wheres(result) if where] == [{"region": ["A"]}]
    prices, in_a = multiple(result, book), book.region == "A"
    needed = np.average(young_in_a(book)[in_a], weights=book.predicted[in_a])
    assert (prices[in_a].mean(), prices[~in_a].mean()) == pytest.approx((needed, 1), rel=0.06)
