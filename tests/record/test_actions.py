"""What opens and closes an action, and what an earlier period's page then says."""

from datetime import date

import pytest

from drift_tasks.config.spec import Recalibration
from drift_tasks.record import series
from drift_tasks.reporting.wording import actions as words
from drift_tasks.reporting.wording.terms import Names
from tests.record.entries import run, settled

JULY = Recalibration(written_from=date(2024, 7, 1), factor=1.2)
KNOWN = {"recalibrations": [JULY]}


def today(*entries, recorded=()):
    """Each run's advice, in the order given."""
    advice = series.advice_today(settled(list(entries)), {"1": list(recorded)})
    return [advice[entry.run_id] for entry in entries]


@pytest.mark.parametrize(
    ("second_quarter", "recorded", "story"),
    [
        ({"verdict": "OK"}, [], [("2024Q1", "withdrawn")]),
        ({"verdict": "OK"} | KNOWN, [JULY], [("2024Q1", "applied")]),
        ({"verdict": "RECALIBRATE"}, [JULY], [("2024Q1", "applied")]),
        ({"verdict": "RECALIBRATE"} | KNOWN, [JULY], [("2024Q1", "applied"), ("2024Q2", None)]),
        ({"verdict": "RECALIBRATE", "override": "OK"}, [], [("2024Q1", "overridden")]),
        ({"verdict": "REFIT"}, [], [("2024Q1", "overtaken"), ("2024Q2", None)]),
    ],
)
def test_what_closes_a_recalibrate(second_quarter, recorded, story):
    entries = settled([run("2024Q1", "RECALIBRATE"), run("2024Q2", **second_quarter)])
    advice = series.advice_today(entries, {"1": recorded})
    assert [(action.period, action.closed) for action in series.all_actions(entries, advice)] == story


def test_a_refit_that_a_person_opened_outlasts_a_later_override_to_ok():
    _, latest = today(run("2024Q2", override="REFIT"), run("2024Q3", "RECALIBRATE", override="OK"))
    assert (latest.verdict, words.to_do(latest, Names())) == ("REFIT", ["Refit the model."])


def test_a_person_can_close_a_refit_on_a_later_ok():
    first, latest = today(run("2024Q2", "REFIT"), run("2024Q3", override="OK"))
    assert (first.actions, first.stands, latest.verdict) == ([], False, "OK")


def test_a_recorded_interim_factor_is_no_longer_asked_for_and_the_refit_stays_open():
    refit = run("2024Q2", "REFIT", interim=True)
    assert words.to_do(today(refit)[0], Names())[1] == "Until the refit is live, multiply every prediction by 1.200."
    [advice] = today(refit, recorded=[JULY])
    assert words.to_do(advice, Names()) == ["Refit the model."]
    assert words.what_closed(advice, Names()) == [
        "The interim correction of 2024Q2 (× 1.200) has been recorded as applied."
    ]


def test_an_older_report_says_what_replaced_its_factor():
    older, latest = today(run("2024Q1", "RECALIBRATE"), run("2024Q2", "RECALIBRATE", factor=1.15))
    replaced = ["The recalibration of 2024Q1 (× 1.200) is replaced by that of 2024Q2: do not apply both."]
    assert (older.actions, words.what_closed(older, Names()), words.what_closed(latest, Names())) == (
        [],
        replaced,
        replaced,
    )
    assert words.to_do(latest, Names()) == ["Multiply every prediction by 1.150."]


def test_an_override_of_a_recalibrate_to_refit_keeps_its_factor_for_the_interim():
    [advice] = today(run("2024Q1", "RECALIBRATE", override="REFIT"))
    assert [(action.is_refit, action.interim) for action in advice.actions] == [(True, False), (False, True)]


def test_later_periods_mention_the_override_that_still_holds():
    *_, latest = today(run("2024Q1", "RECALIBRATE", override="OK"), run("2024Q2"), run("2024Q3"))
    [line] = words.earlier_decisions(latest)
    assert line.startswith("2024Q1 gave RECALIBRATE. Overridden to OK by Chair")
