"""Due dates, changes that are recorded as live, and the form on which a person does both."""

import json
import re
import shutil
from datetime import date

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.record.history import Record
from drift_tasks.steps import decision_form, site
from drift_tasks.steps.audit import record_changes, withdraw_changes
from drift_tasks.steps.progress import with_recorded_changes
from drift_tasks.steps.tasks import backfill, load_result
from tests.airflow.insurer import drift
from tests.steps.helpers import history_rows, run_period
from tests.support.projects import MODEL, write_config, write_project

AS_AT = date(2025, 6, 30)
LIVE = date(2024, 10, 1)


@pytest.fixture(scope="module")
def called_once(tmp_path_factory):
    path = write_project(tmp_path_factory.mktemp("called"), {"2024Q1": "stable", "2024Q3": "level", "2024Q4": "level"})
    finished = run_period(path, "2024Q3", as_at=AS_AT)
    assert finished.verdict == "RECALIBRATE"
    return path, round(finished.factor, 3)


@pytest.fixture
def path(called_once, tmp_path):
    """A project whose run of 2024Q3 asks for a factor."""
    return shutil.copytree(called_once[0].parent, tmp_path / "project") / "drift.yaml"


@pytest.fixture
def factor(called_once):
    return called_once[1]


def record(path, live_from=LIVE, **options):
    return record_changes(load_config(path), MODEL, "2024Q3", by="An Actuary", live_from=live_from, **options)


def in_force(path):
    return [
        (each.start, each.factor) for each in with_recorded_changes(Record(load_config(path)), MODEL).recalibrations
    ]


def is_open(path):
    return any(row.open_action for row in history_rows(load_config(path)))


def model_page(path):
    return site.model_file(load_config(path), MODEL).read_text()


def test_a_recorded_change_closes_the_action_and_a_later_run_takes_it_as_it_takes_the_configurations(path, factor):
    by_yaml = shutil.copytree(path.parent, path.parent.with_name("yaml"))
    write_config(by_yaml, model={"recalibrations": [{"written_from": str(LIVE), "factor": factor}]})
    assert is_open(path)
    record(path)
    assert not is_open(path)
    assert f"× {factor:.3f}, for terms written from 1 October 2024. Recorded by An Actuary" in model_page(path)

    expected = load_result(run_period(by_yaml / "drift.yaml", "2024Q4", as_at=AS_AT).folder).to_dict()
    (done,) = backfill(load_config(path), MODEL, "2024Q4", "2024Q4", as_at=AS_AT)
    for finished in (done.finished, run_period(path, "2024Q4", as_at=AS_AT)):
        assert load_result(finished.folder).to_dict() == expected
    assert [change["factor"] for change in expected["model"]["recalibrations"]] == [factor]


def test_a_change_that_is_in_both_counts_once(path, factor):
    record(path)
    for start, written in (
        ({"written_from": "2024-10-01"}, factor),
        ({"period": "2024Q4"}, round(factor, 2)),
        ({"written_from": "2024-10-14"}, factor + 0.0004),
    ):
        write_config(path.parent, model={"recalibrations": [start | {"factor": written}]})
        assert [factor for _, factor in in_force(path)] == [written]
    write_config(path.parent, model={"recalibrations": [{"written_from": "2025-04-01", "factor": factor}]})
    assert sorted(in_force(path)) == [(LIVE, factor), (date(2025, 4, 1), factor)]


def test_a_record_can_be_corrected_and_withdrawn_and_outlives_the_history(path, factor):
    record(path, date(2024, 12, 1), factor=1.1)
    record(path)
    (path.parent / "runs/history.db").unlink()
    assert in_force(path) == [(LIVE, factor)]
    withdraw_changes(load_config(path), MODEL, "2024Q3", by="An Actuary", reason="The release was pulled.")
    assert (in_force(path), is_open(path)) == ([], True)
    assert model_page(path).count("A later record has taken its place") == 2


def test_a_rerun_cannot_record_the_same_call_again(path, factor):
    (first,) = (row.run_id for row in history_rows(load_config(path)) if row.run_id)
    run_period(path, "2024Q3", as_at=AS_AT)
    record(path, run_id=first)
    with pytest.raises(InputError, match="already on record"):
        record(path, date(2025, 1, 1))
    assert in_force(path) == [(LIVE, factor)]


def test_a_new_version_leaves_the_old_ones_changes_behind(path):
    record(path)
    write_config(path.parent, model={"version": "2"})
    assert in_force(path) == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"live_from": None}, "Give the day"),
        ({"live_from": date(2014, 10, 1)}, "Check the year"),
        ({"live_from": date(2124, 10, 1)}, "Check the year"),
        ({"live_from": date(2024, 11, 5), "at_once": True}, "such as on 2024-10-01"),
        ({"factor": 11.5}, "Write 1.05 for a rise of 5%"),
        ({"factor": float("nan")}, "not between"),
    ],
)
def test_a_slip_records_nothing(path, options, words):
    with pytest.raises(InputError, match=words):
        record(path, **options)
    assert in_force(path) == []


def test_the_commands_set_a_due_date_and_record_the_factor_that_a_person_chose(path):
    run = (path, "--period", "2024Q3", "--by", "Chief")
    drift(
        "sign-off", *run, "--override", "RECALIBRATE", "--factor", "1.1", "--reason", "Phased.", "--due", "2024-12-31"
    )
    assert "due by 31 December 2024" in model_page(path)
    assert "× 1.100, for all business from" in drift("record-change", *run, "--live-from", "2025-01-01", "--at-once")
    assert in_force(path) == [(date(2025, 1, 1), 1.1)]
    (signed,) = (
        row["sign_off"] for row in map(json.loads, drift("history", path, "--json").splitlines()) if row["run_id"]
    )
    assert signed["due"] == "2024-12-31"


@pytest.fixture
def form(path):
    (run_id,) = (row.run_id for row in history_rows(load_config(path)) if row.run_id)
    assert decision_form.find(load_config(path), MODEL, "2024Q4", run_id) is None
    return decision_form.find(load_config(path), MODEL, "2024Q3", run_id)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ({}, "Choose whether"),
        ({"decision": "OK", "reason": "-"}, "needs a reason"),
        ({"decision": "accept", "factor": "1.1"}, "Only an override to RECALIBRATE"),
        ({"decision": "RECALIBRATE", "reason": "Why"}, "give the factor to apply instead"),
        ({"decision": "RECALIBRATE", "reason": "Why", "factor": "5%"}, "not a number"),
        ({"decision": "accept", "due": "31/12/2024"}, "is not a day"),
        ({"decision": "accept", "due": "2014-12-31"}, "Check the year"),
    ],
)
def test_the_form_explains_a_mistake(path, form, typed, words):
    recorded, page = form.submit({"form": "decision"} | typed, by="Chief", token="t")
    assert not recorded and words in re.search(r'role="alert">(.*)', page)[1]
    assert not any(row.sign_off for row in history_rows(load_config(path)))


def test_the_form_holds_the_standing_decision_as_text(form):
    typed = {"form": "decision", "decision": "RECALIBRATE", "factor": "1,1", "reason": "</textarea><b>Phased"}
    assert form.submit(typed, by="Chief", token="t")[0]
    page = form.page("t")
    assert 'value="RECALIBRATE" required checked' in page and 'value="1.1"' in page
    assert "Phased" in page and "<b>Phased" not in page


def test_only_those_who_may_decide_on_a_model_get_its_links(path, form):
    config, report = load_config(path), site.report_path(MODEL, "2024Q3", form.run_id)
    for page in ("index.html", f"{MODEL}/index.html", report):
        html = (site.site_folder(config) / page).read_bytes()
        linked = [site.with_decision_links(html, page, models) for models in ([MODEL], ["home"])]
        assert [b">Decide</a>" in each for each in (html, *linked)] == [False, True, False]
