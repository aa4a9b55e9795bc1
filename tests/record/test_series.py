from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drift_tasks.config.spec import Recalibration
from drift_tasks.periods import Period
from drift_tasks.record import series
from tests.record.entries import figures, rolling, run, settled


def memory(entries, period="2025Q1", version="1"):
    return series.decided_before(settled(entries), Period.parse(period), version, run(period).checks)


def past(entries, **options):
    return [(point.period, point.verdict) for point in memory(entries, **options).reviews]


def actions(entries, recalibrations=(), **options):
    advice = memory(entries, **options).advice
    still_open = advice.with_recorded([each.start for each in recalibrations]).actions if advice else []
    return [action.period for action in still_open if not action.interim]


def test_a_timeline_holds_only_earlier_periods_that_were_no_trials():
    entries = [
        run("2025Q2", "REFIT"),
        run("2025Q1", "REFIT"),
        run("2024Q2"),
        run("2024-11", "REFIT", other_length=True),
    ]
    assert past(entries) == [("2023Q1", None), ("2024Q2", "OK")]
    assert memory(entries).last.period == "2024Q2"
    assert actions(entries) == []


@given(st.permutations([("2024Q1", "OK"), ("2024Q2", "REFIT"), ("2024Q3", "RECALIBRATE"), ("2025Q2", "OK")]))
def test_the_order_in_which_periods_were_run_does_not_matter(shuffled):
    assert memory([rolling(*pair) for pair in shuffled]) == memory([rolling(*pair) for pair in sorted(shuffled)])


def test_a_reference_keeps_its_figures_when_a_later_run_on_levels_it():
    restated = figures("2023Q1").model_copy(update={"ae": 1 / 1.2})
    entries = settled([run("2023Q2"), run("2023Q3", reference_figures=restated)])
    [entry] = series.reference_only(entries).values()
    assert entry.reference_figures.ae == 1


def test_a_rerun_is_not_a_new_point():
    assert past([run("2024Q1", "RECALIBRATE"), run("2024Q1")]) == [("2023Q1", None), ("2024Q1", "OK")]


def test_a_new_version_starts_a_new_series_but_knows_the_last_verdict():
    fresh = memory([run("2024Q4", "REFIT")], version="2")
    assert (fresh.reviews, fresh.advice) == ([], None)
    assert (fresh.last.version, fresh.last.verdict) == ("1", "REFIT")


def test_periods_up_to_the_reference_are_charted_but_are_not_the_last_verdict():
    entries = [run("2022Q4", "NO_VERDICT"), run("2023Q1", "NO_VERDICT")]
    assert memory(entries).last is None
    assert past([*entries, run("2023Q2")]) == [("2022Q4", "NO_VERDICT"), ("2023Q1", None), ("2023Q2", "OK")]


def test_a_reference_of_another_length_is_not_in_the_series():
    assert past([run("2024Q1", reference="2023")]) == [("2024Q1", "OK")]


@pytest.mark.parametrize(
    ("entries", "still_open"),
    [
        ([run("2024Q1", "REFIT"), run("2024Q2"), run("2024Q3", "REFIT")], ["2024Q1"]),
        ([run("2024Q1", "REFIT", decision="accept")], ["2024Q1"]),
        ([run("2024Q1", "REFIT", override="OK")], []),
        ([run("2024Q1", "REFIT"), run("2024Q2", "REFIT", override="OK")], []),
        ([run("2024Q1", "REFIT", override="OK"), run("2024Q2", "REFIT")], ["2024Q2"]),
        ([run("2024Q1", "REFIT"), run("2024Q2", "RECALIBRATE", override="OK")], ["2024Q1"]),
        ([run("2024Q1", "OK", override="REFIT")], ["2024Q1"]),
        ([run("2024Q1", "NO_VERDICT", override="REFIT")], ["2024Q1"]),
        ([run("2024Q1", "REFIT"), run("2024Q1")], []),
        ([run("2024Q1", "REFIT"), run("2024Q1", "NO_VERDICT")], ["2024Q1"]),
        ([run("2024Q1", "REFIT"), run("2024Q1", reference="2023Q4", tried=True)], ["2024Q1"]),
        ([run("2024Q1"), run("2024Q1", "REFIT", reference="2023Q4", tried=True)], []),
        ([run("2024Q1", "REFIT"), run("2024Q2", "REFIT", reference="2023Q4", tried=True, override="OK")], []),
        (
            [run("2024Q1", "REFIT"), *(run("2024Q1", v, reference="2023Q4", tried=True) for v in ("REFIT", "OK"))],
            ["2024Q1"],
        ),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", "RECALIBRATE"), run("2024Q3", "NO_VERDICT")], ["2024Q1"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2"), run("2024Q3", "RECALIBRATE")], ["2024Q3"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", "REFIT")], ["2024Q2"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", "RECALIBRATE", override="OK")], []),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", reference="2024Q1", tried=True)], ["2024Q1"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", limits={"level_error": 0.3})], ["2024Q1"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2", limits={"level_error": 0.3}, decision="accept")], []),
        ([run("2024Q1", "OK", override="RECALIBRATE"), run("2024Q2")], ["2024Q1"]),
        ([run("2024Q1", "RECALIBRATE"), run("2024Q2")], []),
    ],
)
def test_what_stays_open(entries, still_open):
    assert actions(entries) == still_open


@pytest.mark.parametrize(("applied_from", "still_open"), [("2024Q2", ["2024Q2"]), ("2024-09", []), ("2025Q3", [])])
def test_only_a_later_recalibration_closes_a_recalibrate(applied_from, still_open):
    applied = [Recalibration(period=applied_from, factor=1.1)]
    assert actions([run("2024Q2", "RECALIBRATE")], recalibrations=applied) == still_open


def test_an_overridden_refit_is_remembered_by_later_periods():
    entries = [rolling("2024Q1"), rolling("2024Q2", "REFIT", override="OK"), rolling("2024Q3")]
    assert (memory(entries).accepted, memory(entries, period="2024Q2").accepted) == ("2024Q2", None)


def test_the_overview_has_the_open_actions_of_every_length_that_is_no_trial():
    entries = [run("2023Q4", "REFIT", version="0"), run("2024", "REFIT"), run("2025Q1", "RECALIBRATE")]
    entries = settled([*entries, run("2025-05", "REFIT", other_length=True, version="2")])
    advice = series.advice_today(entries, {})
    assert [action.period for action in advice[series.current(entries).run_id].actions] == ["2024", "2025Q1"]
    assert series.current(entries).period == "2025Q1"
    closed = [(each.closed, each.closed_by.period) for each in series.all_actions(entries, advice) if each.closed]
    assert closed == [("new_version", "2024")]


def test_the_runs_that_count_include_those_without_a_verdict():
    kept = [run("2024Q2", "NO_VERDICT"), run("2024Q1", "REFIT")]
    others = [
        run("2024Q1", "NO_VERDICT"),
        run("2024Q3", tried=True),
        run("2024-12", other_length=True),
        run("2024Q4", version="2"),
    ]
    found = series.counting(settled([*kept, *others, run("2025Q1")]), Period.parse("2025Q1"), "1")
    assert found == kept[::-1]


def test_an_action_keeps_its_first_date_and_takes_the_latest_factor():
    entries = [run("2024Q1", "RECALIBRATE", factor=1.2), run("2024Q2", "RECALIBRATE", factor=1.15)]
    [action] = memory(entries).advice.actions
    assert (action.period, action.updated, action.factor) == ("2024Q1", "2024Q2", 1.15)


def test_the_latest_recalibrate_that_was_overridden_to_ok_is_the_accepted_level():
    entries = [run(f"2024Q{q}", "RECALIBRATE", override=to) for q, to in enumerate(["OK", "OK", "REFIT", None], 1)]
    assert (memory(entries).accepted_level, memory(entries).accepted) == ("2024Q2", None)


APRIL = [Recalibration(written_from=date(2024, 4, 1), factor=1.2)]


@pytest.mark.parametrize(
    ("second_quarter", "still_open"),
    [
        ({"verdict": "NO_VERDICT", "recalibrations": APRIL}, []),
        ({"verdict": "RECALIBRATE"}, []),  # it was run before the factor was recorded, and so asks for it again
        ({"verdict": "RECALIBRATE", "recalibrations": APRIL}, ["2024Q2"]),
        ({"verdict": "RECALIBRATE", "recalibrations": APRIL, "unapplied": [APRIL[0].start]}, ["2024Q1"]),
        ({"verdict": "NO_VERDICT", "recalibrations": APRIL, "unapplied": [APRIL[0].start]}, ["2024Q1"]),
    ],
)
def test_a_recorded_factor_closes_the_action_only_if_it_reached_the_predictions(second_quarter, still_open):
    entries = [run("2024Q1", "RECALIBRATE"), run("2024Q2", **second_quarter)]
    assert actions(entries, recalibrations=APRIL) == still_open


def test_an_old_model_seals_only_its_recent_reviews_and_its_overrides():
    months = Period.parse("2020-01").through(Period.parse("2024-12"))
    entries = [run(month, "REFIT", override="OK") if month == "2020-06" else run(month) for month in months]
    timeline = memory(entries, period="2025-01")
    assert [review.period for review in timeline.reviews] == ["2020-06", *months[-36:]]
    assert timeline.accepted == "2020-06"
