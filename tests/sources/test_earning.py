from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks import render_html
from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.sources.frames import book_windows
from drift_tasks.sources.rows import by_policy
from tests.sources.books import AS_AT, PERIODS, ROLES, book_window, claims, lines, terms

ALWAYS = ("always", date(2020, 1, 1), date(9999, 12, 31), 0.1)  # so that no window is empty
ONE_CLAIM = ("c0", "always", date(2020, 2, 1), date(2020, 2, 1))
DAYS = st.dates(date(2023, 10, 1), date(2025, 2, 1))
TERMS = (
    st.lists(st.tuples(st.sampled_from("abc"), DAYS, DAYS, st.floats(0.1, 1)), max_size=8)
    .map(lambda rows: [(policy, min(one, other), max(one, other), rate) for policy, one, other, rate in rows])
    .filter(lambda rows: len({(row[0], day) for row in rows for day in row[1:3]}) == 2 * len(rows))
)  # no ties
ACCIDENTS = st.lists(st.tuples(st.sampled_from("abcd"), DAYS), max_size=15).map(
    lambda rows: [(number, policy, day, day) for number, (policy, day) in enumerate(rows)]
)


def totals(policies, claimed, period, **settings):
    checked = book_window(terms(ALWAYS, *policies), claims(ONE_CLAIM, *claimed), period, **settings)
    for table in checked.info.reconciliation:
        for figure in ("rows", "exposure", "actual"):
            parts = [getattr(line, figure) or 0 for line in (table.used, *table.left_out)]
            assert sum(parts) == pytest.approx(getattr(table.received, figure) or 0)
    rows = checked.outcomes()
    share = 1 if rows.reported_share is None else rows.reported_share * rows.season
    expected = rows.exposure * rows.predicted * share
    return np.array([rows.exposure.sum(), expected.sum(), rows.actual.sum(), rows.actual @ rows.predicted])


@given(TERMS, ACCIDENTS)
def test_earning_matches_a_count_of_days_in_which_the_latest_term_wins(policies, claimed):
    def rate(policy, day):
        in_force = [term[1:] for term in (ALWAYS, *policies) if term[0] == policy and term[1] <= day < term[2]]
        return max(in_force)[2] if in_force else 0

    days = [date(2024, 1, 1) + timedelta(number) for number in range(366)]
    earned = np.array([rate(policy, day) for policy in ("always", *"abc") for day in days])
    hit = np.array([rate(policy, day) for _, policy, day, _ in claimed if day.year == 2024])
    expected = [np.count_nonzero(earned) / 366, earned.sum() / 366, np.count_nonzero(hit), hit.sum()]
    assert totals(policies, claimed, "2024") == pytest.approx(expected)


@given(TERMS, ACCIDENTS, st.sampled_from([("2024", "2024Q1", "2024Q4"), ("2024Q1", "2024-01", "2024-03")]))
def test_adjacent_periods_add_up(policies, claimed, periods):
    whole, first, last = periods
    parts = [totals(policies, claimed, str(part)) for part in Period.parse(first).through(Period.parse(last))]
    assert np.sum(parts, axis=0) == pytest.approx(totals(policies, claimed, whole))


@given(st.lists(st.lists(DAYS, min_size=2, max_size=6, unique=True), min_size=3, max_size=3), ACCIDENTS)
def test_splitting_terms_changes_nothing(cuts, claimed):
    whole = [(policy, min(days), max(days), 0.3) for policy, days in zip("abc", cuts, strict=True)]
    split = [(p, *span, 0.3) for p, days in zip("abc", cuts, strict=True) for span in pairwise(sorted(days))]
    settings = {"development": [0.2, 0.5, 0.7, 0.9, 1], "seasonal_factors": [1.1, 1, 0.8, 1.1]}
    assert totals(split[::-1], claimed, "2024", **settings) == pytest.approx(totals(whole, claimed, "2024", **settings))


@pytest.mark.parametrize(
    ("end_date", "end", "cancelled", "days"),
    [
        ("exclusive", "2024-03-01", None, 60),
        ("inclusive", "2024-03-01", None, 61),
        ("exclusive", "2025-01-01", "2024-02-01", 31),
        ("inclusive", "2024-12-31", "2024-02-29", 60),
    ],
)
def test_end_dates_cancellations_and_the_leap_day(end_date, end, cancelled, days):
    policies = terms(("a", "2023-06-01", end, 0.1, cancelled), extra=["cancel_date"])
    assert book_window(policies, claims(ONE_CLAIM), end_date=end_date).exposure() == pytest.approx([days / 366])


def test_a_total_is_the_prediction_for_the_whole_term():
    policies = terms(("a", "2024-01-01", "2024-07-02", 0.05))
    outcomes = book_window(policies, claims(ONE_CLAIM), "2024", predicted_is="total").outcomes()
    assert [*outcomes.exposure, *outcomes.predicted] == pytest.approx([0.5, 0.1])


def test_every_fault_is_reconciled_and_past_the_tolerance_stops_the_run():
    policies = terms(
        (1, "2024-01-01", "2025-01-01", 0.1),
        (1, "2024-01-01", "2025-01-01", 0.1),
        (2, "2024-01-01", "2025-01-01", 0.1),
        (2, "2024-02-01", "2025-01-01", 0.2),
        (3, "2024-03-01", "2024-02-01", 0.1),
        (4, "2024-01-01", None, 0.1),
        (5, "2024-01-01", "2024-02-01", 0.1),
        (6, "2019-01-01", "2020-01-01", np.nan),
    )
    claimed = claims(
        ("a", "1", "2024-02-01", "2024-02-02"),
        ("a", "1", "2024-02-01", "2024-02-02"),
        ("b", "2", "2024-02-01", "2024-01-20"),
        ("c", "9", "2024-02-01", "2024-02-02"),
        ("d", "5", "2024-02-01", "2024-02-02"),
        ("e", "1", "2024-02-01", None),
    )
    policy_lines, claim_lines = book_window(policies, claimed).info.reconciliation
    assert lines(policy_lines.left_out) == {
        "No end date": 1,
        "Ends before it starts": 1,
        "Duplicate term": 1,
        "Replaced by a later term": 0,
    }
    assert policy_lines.left_out[-1].exposure == pytest.approx(60 / 366)
    assert lines(claim_lines.left_out) == {
        "A further row of the same claim": 1,
        "No accident or report date": 1,
        "Orphan: its policy has no cover in the period": 1,
        "No term in force on the accident date": 1,
    }
    assert lines(claim_lines.noted) == {"Reported before its accident": 1}
    with pytest.raises(InputError, match=r"3 of the 7 policy terms.*duplicate term: 1.*tolerance is 1%"):
        book_window(policies, claimed, tolerance=0.01)
    with pytest.raises(InputError, match=r"4 of the 6 claims.*orphan"):
        book_window(policies, claimed, tolerance=0.6)


def test_a_misdeclared_end_date_is_named():
    def renewals(end):
        spans = (("2023-02-01", end), ("2024-02-01", "2025-01-31"))
        return terms(*((policy, *span, 0.1) for policy in range(20) for span in spans))

    overlapping = book_window(renewals("2024-02-01"), claims(ONE_CLAIM), end_date="inclusive", tolerance=0.01)
    assert "probably exclusive" in overlapping.info.notes[0]
    assert overlapping.exposure().sum() == pytest.approx(20 * 91 / 366)
    assert "probably inclusive" in book_window(renewals("2024-01-31"), claims(ONE_CLAIM)).info.notes[0]


def test_later_reports_leave_a_past_run_as_it_was():
    known = [(1, "always", "2024-02-01", "2025-04-30")]
    later = [(2, "always", "2024-02-01", "2025-05-01"), (3, "nobody", "2024-02-01", "2025-06-01")]
    then, now = (book_window(terms(ALWAYS), claims(*rows)) for rows in (known, known + later))
    assert then.info == now.info
    assert now.outcomes().actual.tolist() == [1]


def test_amounts_are_capped_claim_by_claim():
    amounts = [300, 1500, 1200, 0]
    claimed = claims(*((n, "always", "2024-02-01", "2024-02-01", x) for n, x in enumerate(amounts)), extra=["amount"])
    cap = {"cap": 1000, "predictions": "capped"}
    cost, severity = (book_window(terms(ALWAYS), claimed, family=f, large_losses=cap) for f in ("tweedie", "gamma"))
    rows = cost.outcomes()
    assert (rows.actual.tolist(), rows.above_cap.tolist(), rows.claim_count.tolist()) == ([3000], [700], [3])
    rows = severity.outcomes()
    assert (rows.actual.tolist(), rows.above_cap.tolist()) == ([300, 1200, 1500], [0, 200, 500])
    assert rows.policy.tolist() == [0, 0, 0]
    assert lines(severity.info.reconciliation[1].left_out) == {"Nil claim": 1}
    with pytest.raises(InputError, match=r"'amount'.*missing"):
        book_window(terms(ALWAYS), claimed.replace({"amount": {0: np.nan}}), family="gamma")


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        (terms(("a", "2020-01-01", "2021-01-01", 0.1)), "No policy has cover in 2024Q1"),
        (terms(("a", "01/02/2024", "2025-01-01", 0.1)), "'start_date'.*not a date"),
        (terms(("secret-id", "2024-01-01", "2025-01-01", 0)), "'predicted'"),
    ],
)
def test_unusable_terms_are_refused(policies, message):
    with pytest.raises(InputError, match=message) as refusal:
        book_window(policies, claims(ONE_CLAIM))
    assert "secret-id" not in str(refusal.value)


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3), max_size=40))
def test_policies_are_ranked_as_numpy_ranks_them_whatever_the_range_of_their_keys(values):
    keys = np.array(values, np.int64)
    order, distinct, rank = by_policy(keys)
    assert sorted(order) == list(range(len(keys)))
    assert distinct.tolist() == np.unique(keys).tolist()
    assert distinct[rank].tolist() == keys[order].tolist()


@pytest.mark.parametrize("development", ["mature", "estimated"])
@pytest.mark.parametrize("empty", [("monitor",), ("reference",), ("monitor", "reference")])
def test_a_severity_window_with_no_claims_gets_no_verdict(empty, development):
    policies = terms(*((n, *ALWAYS[1:3], 900.0 + n, "ab"[n % 2]) for n in range(50)), extra=["cover"])
    days = [date(2022, 1, 1) + timedelta(n // 3) for n in range(3600)]
    days = [day for day in days if not any(ROLES[role].start <= day < ROLES[role].end for role in empty)]
    claimed = claims(*((n, n % 50, day, day, 600.0 + n % 700) for n, day in enumerate(days)), extra=["amount"])
    settings = {"development": development, "large_losses": {"cap": 1200, "predictions": "uncapped"}}
    spec = ModelSpec.model_validate({"family": "gamma", "features": {"cover": "categorical"}, **settings})
    windows = book_windows(policies, claimed, spec, periods=PERIODS, as_at=AS_AT, end_date="exclusive")
    result = Assessor(spec, windows, RunInfo(as_at=AS_AT)).run()
    assert result.verdict == "NO_VERDICT"
    assert [blocker.window for blocker in result.blockers if blocker.cause == "unlabelled"] == list(empty)
    assert f"no claim with an amount in {ROLES[empty[0]]}" in render_html(result)
