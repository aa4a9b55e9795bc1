"""The folders are the truth, whatever becomes of the history."""

import shutil
import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.steps import audit, mail, tasks
from drift_tasks.steps.planning import plan
from tests.steps.helpers import history_rows, run_period
from tests.support.projects import CHIEF, COMMITTEE, MODEL, write_config, write_project
from tests.support.smtp import smtp_server

AS_AT = date(2025, 6, 1)
TABLES = ("runs", "figures", "features", "sign_offs", "events")


def scheduled(config, period):
    return plan(config, MODEL, period, as_at=AS_AT, key="scheduled")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """An overridden RECALIBRATE and an open REFIT, both mailed, and a backup of the history from before either."""
    folder = tmp_path_factory.mktemp("project")
    with smtp_server() as server:
        config = load_config(write_project(folder, smtp=server.settings))
        tasks.run_all(config, scheduled(config, "2024Q3"))
        shutil.copy(folder / "runs/history.db", folder / "backup.db")
        audit.sign_off(config, MODEL, "2024Q3", by="Chair", decision="override", verdict="OK", reason="One storm")
        tasks.run_all(config, scheduled(config, "2024Q4"))
        for period in ("2024Q3", "2024Q4"):
            assert mail.mail(config, scheduled(config, period))
    return folder


@pytest.fixture
def project(original, tmp_path, server):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    write_config(tmp_path, smtp=server.settings)
    return tmp_path


def tables(project):
    with closing(sqlite3.connect(project / "runs/history.db")) as database:
        return {name: sorted(map(repr, database.execute(f"select * from drift_{name}"))) for name in TABLES}


def lose(project):
    (project / "runs/history.db").unlink()


def restore_backup(project):
    shutil.copy(project / "backup.db", project / "runs/history.db")


@pytest.mark.parametrize("mishap", [lose, restore_backup])
def test_runs_sign_offs_and_the_ledger_come_back(project, server, mishap):
    config = load_config(project / "drift.yaml")
    rows, before = history_rows(config), tables(project)
    mishap(project)
    assert [mail.mail(config, scheduled(config, period)) for period in ("2024Q3", "2024Q4")] == [[], []]
    assert (history_rows(config), tables(project), server.received) == (rows, before, [])
    assert [(row.in_force, row.open_action) for row in rows[1:]] == [("OK", False), ("REFIT", True)]

    audit.sign_off(config, MODEL, "2024Q4", by="Chair", decision="reject")
    assert mail.mail(config, scheduled(config, "2024Q4")) == [COMMITTEE, CHIEF]


def test_the_next_run_remembers_the_refit(project):
    lose(project)
    result = tasks.load_result(run_period(project / "drift.yaml", "2025Q1").folder)
    assert [(action.period, action.in_force) for action in result.open_actions] == [("2024Q4", "REFIT")]


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run / "result.json").unlink(),
        lambda run: (run / "seal.json").unlink(),
        lambda run: (run / "result.json").write_text((run / "result.json").read_text().replace("REFIT", "OK")),
        lambda run: (run / "events/sign-off-20250101T000000000000.json").write_text("{"),
    ],
)
def test_a_run_refuses_when_a_folder_that_the_history_lacks_is_damaged(project, damage):
    lose(project)
    [refit] = project.glob("runs/motor/2024Q4/*")
    damage(refit)
    with pytest.raises(InputError, match=refit.name):
        run_period(project / "drift.yaml", "2025Q1")
    assert not list(project.glob("runs/motor/2025Q1/*"))
    assert "Run failed" in (project / "runs/index.html").read_text()


def test_an_archived_run_still_counts(project):
    shutil.move(project / "runs/motor/2024Q4", project / "archive")
    config = load_config(project / "drift.yaml")
    assert history_rows(config)[-1].open_action
    with pytest.raises(InputError, match="has gone"):
        audit.sign_off(config, MODEL, "2024Q4", by="Chair")


def test_copies_and_stray_files_are_not_runs(project):
    config = load_config(project / "drift.yaml")
    rows = history_rows(config, superseded=True)
    refit = Path(rows[-1].folder)
    shutil.copytree(refit, refit.with_name(f"{refit.name} - Copy"))
    refit.with_name("pack").mkdir()
    shutil.copy(refit / "result.json", refit.with_name("pack"))
    refit.with_name("notes.txt").touch()
    lose(project)
    assert history_rows(config, superseded=True) == rows


@pytest.mark.parametrize(
    ("model", "options", "reason"),
    [
        ({}, {"as_at": date(2025, 2, 1)}, "older_claims"),
        ({"features": {}}, {}, "fewer_features"),
        ({"thresholds": {"level_error": 0.9}}, {}, "looser_thresholds"),
        ({}, {"reference": "2024Q2"}, "trial_reference"),
    ],
)
@pytest.mark.slow
def test_a_weaker_rerun_is_set_aside_and_says_so(project, server, model, options, reason):
    config = load_config(write_config(project, model=model, smtp=server.settings))
    run = plan(config, MODEL, "2024Q4", **options)
    done = tasks.run_all(config, run)
    assert done.set_aside.startswith("This run does not count")
    assert "The decision in force for 2024Q4 is REFIT" in Path(done.report).read_text()
    *_, aside, counts = history_rows(config, superseded=True)
    assert (aside.run_id, aside.set_aside, counts.open_action) == (run.id, reason, True)
    assert mail.draft(config, run)["Subject"].startswith("[REFIT stands; ")


@pytest.mark.parametrize("schedule", [{}, {"schedule": "quarterly"}])
@pytest.mark.slow
def test_a_period_of_another_length_is_a_trial(project, schedule):
    path = write_config(project, model=schedule)
    assert "another length" in run_period(path, "2025-01").set_aside
    assert "2025-01" not in (project / "runs/index.html").read_text()
