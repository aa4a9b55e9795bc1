"""Books of a real but unusual shape get the verdicts and loadings that an ordinary book would."""

import numpy as np
import pytest

from tests.support.frames import judge, motor_book

ROWS = 2000


def severity(seed, truth=1.0, sigma=0.8):
    rng = np.random.default_rng([seed, 1])
    book = motor_book(seed, ROWS, rate=3000).assign(exposure=1.0, policy=np.arange(ROWS))
    multiple = truth(book) if callable(truth) else truth
    return book.assign(claims=book.predicted * multiple * rng.lognormal(-(sigma**2) / 2, sigma, ROWS))


def with_a_fleet(book, share):
    return book.assign(policy=np.where(book.index < share * len(book), -1, book.policy))


def in_c(factor):
    return lambda book: np.where(book.region == "C", factor, 1)


def verdicts(reference, monitor, **options):
    return [judge(reference(seed), monitor(100 + seed), **options).verdict for seed in range(12)]


def test_a_healthy_book_that_is_mostly_one_fleet_is_not_refitted():
    def book(seed):
        return with_a_fleet(severity(seed), 0.8)

    assert verdicts(book, book, family="gamma", policy_id="policy").count("REFIT") <= 2


def test_a_large_fleet_does_not_inflate_a_loading():
    for seed in range(6):
        monitor = severity(100 + seed, lambda book: in_c(2)(book) * np.where(book.index < ROWS / 2, 1.1, 1))
        books = with_a_fleet(severity(seed), 0.5), with_a_fleet(monitor, 0.5)
        changes = judge(*books, family="gamma", policy_id="policy").changes
        assert next(each.factor for each in changes if each.where) == pytest.approx(2, rel=0.2)


def test_a_new_fleet_in_one_row_of_burning_cost_is_neither_drift_nor_a_lost_feed():
    def book(seed):
        rng, book = np.random.default_rng([seed, 1]), motor_book(seed, 8000, rate=0.3)
        book.loc[0, "exposure"] = 3 * book.exposure.sum()
        counts = rng.poisson(book.exposure * book.predicted)
        return book.assign(claims=rng.gamma(counts, 1000), predicted=1000 * book.predicted)

    assert verdicts(book, book, family="tweedie").count("OK") >= 10


@pytest.mark.parametrize("grouped", [False, True], ids=["fleets", "totals by group"])
def test_totals_of_very_uneven_size_are_no_heavy_tail_that_hides_a_rise(grouped):
    sizes = np.random.default_rng(0).lognormal(0, 1.5, 80)

    def book(seed, level=1.0):
        book = severity(seed, level).assign(policy=np.random.default_rng(seed).choice(80, ROWS, p=sizes / sizes.sum()))
        if grouped:
            totals = book.groupby("policy", as_index=False)[["claims", "exposure", "predicted"]].sum()
            return totals.eval("predicted = predicted / exposure")
        return book

    options = {"family": "gamma", "policy_id": "policy", "features": []}
    assert verdicts(book, lambda seed: book(seed, 1.2), **options).count("RECALIBRATE") >= 10
    assert verdicts(book, book, **options).count("OK") >= 10


@pytest.mark.parametrize(("truth", "factors"), [(1.0, []), (1.2, [1.2]), (in_c(1.6), [1.6])])
def test_benefits_that_are_exactly_as_predicted_are_judged(truth, factors):
    for seed in range(6):
        books = severity(seed, sigma=0), severity(100 + seed, truth, sigma=0)
        result = judge(*(book.round({"claims": 9}) for book in books), family="gamma")
        assert [change.factor for change in result.changes] == pytest.approx(factors, rel=0.03)


def test_a_number_that_is_mostly_missing_can_drift_where_it_is_known():
    def book(seed, factor):
        book = motor_book(seed, truth=lambda b: b.predicted * np.where(b.index % 20, 1, in_c(factor)(b)))
        return book.assign(age=book.age.where(book.index % 20 == 0))

    assert judge(book(1, 1), book(2, 4)).verdict == "REFIT"


def test_a_reference_without_a_huge_loss_does_not_make_capped_amounts_seem_cheap():
    def book(seed, level=1.0):
        sizes = 0.3 * np.random.default_rng([seed, 2]).pareto(1.3, ROWS)  # Their mean is 1.
        return severity(seed).assign(claims=lambda book: level * book.predicted * sizes)

    options = {"family": "gamma", "large_losses": {"cap": 15_000, "predictions": "uncapped"}}
    assert verdicts(book, book, **options).count("OK") >= 11
    options["large_losses"]["excess_share"] = float(np.mean((1 + 15_000 / (0.3 * book(0).predicted)) ** -0.3))
    assert verdicts(book, lambda seed: book(seed, 0.7), **options).count("OK") == 0
