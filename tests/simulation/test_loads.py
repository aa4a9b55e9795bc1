import numpy as np
import pytest

from drift_tasks.simulation.loads import FAULT_SHARE, SPOILS, load_checks
from drift_tasks.simulation.uneven import scored_rows, uneven_book


def test_an_uneven_book_has_about_the_claims_asked_for_in_both_shapes():
    book = uneven_book(np.random.default_rng(0), 3000)
    claims = book.of_window(book.periods[1]).sum()
    assert claims == pytest.approx(3000, rel=0.25)
    assert scored_rows(book, book.periods[1]).claims.sum() == claims


@pytest.mark.parametrize("name", [name for name in SPOILS if name.startswith(("days", "claims"))])
def test_a_fault_is_of_the_stated_size(name):
    rng = np.random.default_rng(0)
    book = uneven_book(rng, 3000)
    period, spoilt = book.periods[1], SPOILS[name](book, rng)
    left = spoilt.accident_date.between(str(period.start), str(period.end), inclusive="left").sum()
    assert FAULT_SHARE <= abs(left / book.of_window(period).sum() - 1) < 2 * FAULT_SHARE


@pytest.mark.slow
def test_whole_windows_pass_and_faulty_ones_do_not():
    checks, rng = load_checks(3000), np.random.default_rng(0)
    assert not any(stopped for _ in range(5) for stopped in checks["whole, 700 claims:"].run(rng).values())
    assert np.mean([caught for _ in range(2) for caught in checks["caught:"].run(rng).values()]) >= 0.85
