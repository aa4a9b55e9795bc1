import numpy as np
import pytest

from drift_tasks import InputError
from tests.sources.books import COLUMNS, book_window, claims, scored, terms, window

EXTRAS = {"challenger": "new", "premium": "premium"}
CLAIM = claims((1, "A", "2024-02-01", "2024-02-02", 900.0), extra=["amount"])


def test_scored_rows_keep_their_own_challenger_and_premium():
    frame = scored().assign(new=lambda f: (f.predicted * 2).mask(f.index == 5), premium=lambda f: f.index * 1.0)
    frame.loc[2, ["exposure", "claims", "premium"]] = 0, 0, np.nan
    rows, kept = window(frame, columns=COLUMNS | EXTRAS).outcomes(), frame.drop(2)
    np.testing.assert_array_equal([rows.challenger, rows.premium], [kept.new, kept.premium])


@pytest.mark.parametrize(("predicted_is", "rate"), [("rate", 0.4), ("total", 0.2)])
def test_a_terms_premium_is_earned_by_the_day(predicted_is, rate):
    policies = terms(("A", "2023-03-01", "2025-03-01", 0.1, 0.4, 1000.0), extra=["new", "premium"])
    rows = book_window(policies, CLAIM, columns=EXTRAS, predicted_is=predicted_is).outcomes()
    assert (*rows.challenger, *rows.premium) == pytest.approx((rate, 1000 * 91 / 731), rel=0.002)


def test_a_severity_models_claims_get_a_challenger_but_no_premium():
    policies = terms(("A", "2024-01-01", "2025-01-01", 800.0, 950.0, 1000.0), extra=["new", "premium"])
    rows = book_window(policies, CLAIM, columns=EXTRAS, family="gamma").outcomes()
    assert (list(rows.challenger), rows.premium) == ([950], None)


def test_a_missing_premium_is_refused():
    frame = scored().assign(premium=lambda f: f.exposure.mask(f.index == 5))
    with pytest.raises(InputError, match="'premium' of the reference data is missing or infinite in 1 row"):
        window(frame, columns=COLUMNS | {"premium": "premium"})
