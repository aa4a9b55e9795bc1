import json
import re
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.steps import audit, export, tasks
from drift_tasks.steps.planning import plan
from drift_tasks.steps.publishing import overview_path
from drift_tasks.steps.tasks import backfill
from tests.steps.helpers import history_rows, run_period
from tests.support.needs import ROOT, real_book
from tests.support.projects import MODEL, write_book, write_config, write_project

BROKEN_FROM_Q3 = {"2024Q1": "stable", "2024Q2": "stable", "2024Q3": "broken", "2024Q4": "broken", "2025Q1": "broken"}


def verdicts(path, **options):
    return [(row.period, row.verdict) for row in history_rows(load_config(path), **options)]


def still_open(path):
    return [(row.period, row.verdict) for row in history_rows(load_config(path)) if row.open_action]


def result_of(path, period, **options):
    return tasks.load_result(run_period(path, period, **options).folder)


def test_a_backfill_carries_on_past_a_period_that_fails(tmp_path):
    path = write_project(tmp_path, {"2024Q1": "stable", "2024Q3": "level"})
    failed, done = backfill(load_config(path), MODEL, "2024Q2", "2024Q3")
    assert isinstance(failed.error, InputError)
    assert (failed.finished, done.finished.verdict) == (None, "RECALIBRATE")
    assert verdicts(path) == [("2024Q1", None), ("2024Q3", "RECALIBRATE")]


def test_nine_years_of_the_french_panel(tmp_path):
    with closing(sqlite3.connect(tmp_path / "book.db")) as database:
        real_book("france_panel").to_sql("panel", database)
    (tmp_path / "extract.sql").write_text("select * from panel where year || '-01-01' = :period_start")
    features = dict.fromkeys(["usage", "vehicle_type", "power"], "categorical")
    path = write_config(tmp_path, model={"reference": "2002", "trained_until": "2001-12-31", "features": features})
    config = load_config(path)
    *_, last = backfill(config, MODEL, "1999", "2007")

    rows = {row.period: row for row in history_rows(config)}
    assert list(rows) == [str(year) for year in range(1999, 2008)]
    assert [row.verdict for row in rows.values()][:5] == [*["NO_VERDICT"] * 3, "OK", "OK"]
    assert (rows["2006"].verdict, rows["2007"].verdict) == ("REFIT", "REFIT")
    interim = tasks.load_result(last.finished.folder).recalibration
    assert interim.low < 0.865 < interim.high < 0.95
    by_year = real_book("france_panel").eval("expected = predicted_freq * exposure").groupby("year")
    ae = by_year["claims"].sum() / by_year["expected"].sum()
    assert [row.figures.ae for row in rows.values()] == pytest.approx(list(ae))
    assert [point.period for point in tasks.load_result(last.finished.folder).trend.periods] == list(rows)


def test_a_rerun_supersedes_without_erasing_and_the_documented_query_shows_the_series(tmp_path):
    path = write_project(tmp_path)
    first = run_period(path, "2024Q3")
    write_book(tmp_path, dict.fromkeys(["2024Q1", "2024Q3", "2024Q4"], "stable"))
    run_period(path, "2024Q3")
    later = result_of(path, "2024Q4")
    series = [("2024Q1", None), ("2024Q3", "OK"), ("2024Q4", "OK")]
    assert [(point.period, point.verdict) for point in later.trend.periods] == verdicts(path) == series
    assert ("2024Q3", "RECALIBRATE") in verdicts(path, superseded=True)
    assert audit.verify(first.folder).ok

    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/record.md").read_text(), re.DOTALL)
    with closing(sqlite3.connect(tmp_path / "runs/history.db")) as database:
        rows = database.execute(query).fetchall()
    assert [row[2:4] for row in rows] == series[1:]
    assert rows[-1][4:] == (later.ae.ratio, later.gini.monitor)


def test_a_slow_run_of_older_data_does_not_supersede_a_fresher_one(tmp_path):
    path = write_project(tmp_path)
    config = load_config(path)
    slow = plan(config, MODEL, "2024Q3")
    tasks.extract(config, slow)
    write_book(tmp_path, {"2024Q1": "stable", "2024Q3": "stable"})
    run_period(path, "2024Q3")
    assert tasks.report(config, slow).verdict == "RECALIBRATE"
    assert verdicts(path)[-1] == ("2024Q3", "OK")


def test_under_a_rolling_reference_a_broken_model_stays_refit_until_it_is_overridden(tmp_path):
    path = write_project(tmp_path, BROKEN_FROM_Q3, model={"reference": "previous_period"})
    first, broken, after = (result_of(path, period) for period in ("2024Q2", "2024Q3", "2024Q4"))
    assert [result.verdict for result in (first, broken, after)] == ["OK", "REFIT", "REFIT"]
    assert (after.windows["reference"].period, after.reasons[0].since) == ("2024Q3", "2024Q3")
    assert [action.period for action in after.open_actions] == ["2024Q3"]

    audit.sign_off(load_config(path), MODEL, "2024Q3", by="Chair", decision="override", verdict="OK", reason="Known")
    rerun = result_of(path, "2024Q4")
    assert (rerun.verdict, rerun.pooled.reference, rerun.open_actions) == ("OK", "2024Q3", [])


def test_a_refit_survives_another_reference_and_a_rerun_without_verdict_but_not_a_new_version(tmp_path):
    path = write_project(tmp_path, BROKEN_FROM_Q3, model={"thresholds": {"gross_error": 0.9, "refit_gain": 0.9}})
    refit = run_period(path, "2024Q4")
    assert run_period(path, "2024Q4", reference="2024Q3").verdict != "REFIT"
    write_book(tmp_path, BROKEN_FROM_Q3 | {"2024Q4": "thin"})
    assert run_period(path, "2024Q4").verdict == "NO_VERDICT"
    assert still_open(path) == [("2024Q4", "REFIT")]
    with pytest.raises(InputError, match=f"the one that counts .{Path(refit.folder).name}"):
        audit.sign_off(load_config(path), MODEL, "2024Q4", by="Chair")

    write_config(tmp_path, model={"version": "2", "reference": "2024Q3"})
    fresh = result_of(path, "2025Q1")
    assert (fresh.open_actions, [point.period for point in fresh.trend.periods]) == ([], ["2024Q3", "2025Q1"])
    assert ("2024Q4", "REFIT") not in still_open(path)


def test_a_declared_recalibration_closes_its_action_unless_the_predictions_lack_it(tmp_path):
    path = write_project(tmp_path)
    run_period(path, "2024Q3")
    assert [action.verdict for action in result_of(path, "2025Q1").open_actions] == ["RECALIBRATE"]
    write_config(tmp_path, model={"recalibrations": [{"period": "2025Q2", "factor": 1.25}]})
    assert result_of(path, "2025Q1").open_actions == still_open(path) == []

    write_config(tmp_path, model={"recalibrations": [{"period": "2025Q1", "factor": 1.25}]})
    assert result_of(path, "2025Q1").windows["monitor"].unapplied
    assert still_open(path) == [("2024Q3", "RECALIBRATE")]


def test_a_sign_off_stands_beside_the_verdict_until_the_evidence_changes_materially(tmp_path):
    path = write_project(tmp_path)
    config, done = load_config(path), run_period(path, "2024Q4")
    decision = {"by": "Committee chair", "decision": "override", "verdict": "OK", "reason": "One storm"}
    for _ in range(2):
        row = audit.sign_off(config, MODEL, "2024q4", at=datetime(2025, 2, 3, tzinfo=UTC), **decision)
    assert (row.verdict, row.sign_off.verdict, row.open_action) == ("REFIT", "OK", False)
    [event] = Path(done.folder).glob("events/sign-off-*")
    assert json.loads(event.read_text()) == decision | {"at": "2025-02-03T00:00:00Z"}
    assert "Committee chair" in Path(overview_path(config)).read_text()
    assert audit.verify(done.folder).ok

    run_period(path, "2024Q4", as_at=date(2025, 3, 1), mode="governance")
    assert history_rows(config)[-1].sign_off == row.sign_off
    write_book(tmp_path, rows=9_000)
    run_period(path, "2024Q4")
    assert (still_open(path), history_rows(config)[-1].sign_off) == ([], row.sign_off)
    write_book(tmp_path, {"2024Q1": "stable", "2024Q4": "level"}, rows=9_000)
    assert "no longer holds" in run_period(path, "2024Q4").lapsed
    assert still_open(path) == [("2024Q4", "RECALIBRATE")]
    assert "Please decide again" in Path(overview_path(config)).read_text()


def test_the_full_pack_shows_the_sign_off_and_leaves_the_run_alone(tmp_path):
    path = write_project(tmp_path, report={"team": "Motor pricing"})
    config, folder = load_config(path), Path(run_period(path, "2025Q1").folder)
    audit.sign_off(config, MODEL, "2025Q1", by="Committee chair")
    for given in (None, config):
        written = export.full_pack(folder, tmp_path / "pack", given)
        page = written[0].read_text()
        assert "Committee chair" in page
        assert ("Motor pricing" in page) == (given is config)
    with pytest.raises(InputError, match="part of a sealed run"):
        export.full_pack(folder, folder / "pack")
    assert audit.verify(folder).ok
    (folder / "result.json").write_text("{}")
    with pytest.raises(InputError, match="has changed since it was sealed"):
        export.full_pack(folder, tmp_path / "other")


@pytest.fixture(scope="module")
def one_refit(tmp_path_factory):
    path = write_project(tmp_path_factory.mktemp("project"))
    run_period(path, "2024Q4")
    return load_config(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"period": "2024Q2"}, "no run of motor for 2024Q2"),
        ({"run_id": "absent"}, "no run absent"),
        ({"by": " "}, "needs the name"),
        ({"verdict": "OK"}, "Only an override"),
        ({"factor": 1.1}, "Only an override to RECALIBRATE"),
        ({"decision": "override", "verdict": "OK", "reason": " \u200b- "}, "needs a reason"),
        ({"decision": "override", "verdict": "RECALIBRATE", "reason": "x", "factor": 5}, "Write 1.05"),
        ({"decision": "override", "verdict": "RECALIBRATE", "reason": "x", "factor": 0}, "Write 1.05"),
        ({"decision": "override", "verdict": "OK"}, "needs a reason"),
        ({"decision": "override", "verdict": "REFIT", "reason": "x"}, "one of OK, RECALIBRATE"),
        ({"decision": "override", "verdict": "FINE", "reason": "x"}, "not valid"),
    ],
)
def test_a_faulty_sign_off_records_nothing(one_refit, changes, cause):
    with pytest.raises(InputError, match=cause):
        audit.sign_off(one_refit, MODEL, **{"period": "2024Q4", "by": "Chair"} | changes)
    assert history_rows(one_refit)[-1].sign_off is None
