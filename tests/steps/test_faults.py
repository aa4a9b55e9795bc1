"""Real processes that run at once, are killed, or find no room on the disk."""

import signal
import sqlite3
from contextlib import closing

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import DriftError, TransientError
from drift_tasks.steps import audit, checking, mail, tasks
from drift_tasks.steps.planning import plan
from tests.steps.helpers import (
    exit_code,
    history_rows,
    killed_at,
    processes,
    run_and_mail,
    run_period,
    start,
    together,
    with_file_limit,
)
from tests.support.projects import CHIEF, COMMITTEE, MODEL, OWNER, write_config, write_project

KILLED = -signal.SIGKILL
MOMENTS = [
    "CREATE TABLE drift_features",
    "rename monitor-actual.parquet",
    "rename inputs.json",
    "-gini",
    "-verdict.json",
    "rename seal.json",
    "rename result.json",
    "INSERT INTO drift_features",
    "rmtree work",
    "rename index.html",
]


def whole_runs(project):
    """Checks every folder that has a result, and that the history names only those."""
    folders = {str(path.parent) for path in project.glob("runs/**/result.json")}
    assert all(audit.verify(folder).ok for folder in folders)
    rows = [row for row in history_rows(load_config(project / "drift.yaml"), superseded=True) if row.verdict]
    assert {row.folder for row in rows} <= folders
    assert all(row.figures for row in rows)
    with closing(sqlite3.connect(project / "runs/history.db")) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
    return folders, rows


def limited(size, function, *arguments):
    outcome, theirs = processes.Pipe()
    assert exit_code(start(with_file_limit, size, theirs, function, *arguments)) == 0
    return outcome.recv()


def test_a_run_killed_at_each_step_leaves_all_whole_and_the_next_completes(tmp_path):
    path = write_project(tmp_path)
    for moment in MOMENTS:
        assert exit_code(start(killed_at, moment, run_period, path, "2024Q3")) == KILLED, moment
        whole_runs(tmp_path)
    assert run_period(path, "2024Q3").verdict == "RECALIBRATE"
    folders, rows = whole_runs(tmp_path)
    assert {row.folder for row in rows} == folders
    assert [row.superseded for row in rows] == [*[True] * (len(rows) - 1), False]


def test_a_report_task_killed_at_each_step_is_mended_by_its_retry(tmp_path):
    config = load_config(write_project(tmp_path))
    run = plan(config, MODEL, "2024Q3", key="scheduled")
    tasks.extract(config, run)
    for moment in MOMENTS[-4:]:
        assert exit_code(start(killed_at, moment, tasks.report, config, run)) == KILLED, moment
    done = tasks.report(config, run)
    folders, rows = whole_runs(tmp_path)
    assert folders == {done.folder} == {row.folder for row in rows}


def test_runs_at_once_leave_one_current_run_and_one_mail(tmp_path, server):
    path, barrier = write_project(tmp_path, smtp=server.settings), processes.Barrier(3)
    workers = [start(together, barrier, run_and_mail, path, "2024Q4", key=key) for key in ("one", "two", "two")]
    assert [exit_code(worker) for worker in workers] == [0, 0, 0]
    folders, rows = whole_runs(tmp_path)
    assert (len(folders), [row.superseded for row in rows]) == (2, [True, False])
    assert server.recipients == [CHIEF, COMMITTEE]


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    config = load_config(path := write_project(tmp_path_factory.mktemp("project")))
    run = plan(config, MODEL, "2024Q2")
    tasks.run_all(config, run)
    return path.parent, run


@pytest.mark.parametrize(("moment", "arrived"), [("'sending'", 0), ("'sent'", 1), ("rename mail-", 1)])
def test_a_kill_around_sending_ends_in_one_mail(reported, server, moment, arrived):
    project, run = reported
    address = f"list-{server.port}@example.com"
    email = {"from": "monitoring@example.com", "to": [address], "smtp": server.settings}
    config = load_config(write_config(project, email=email))
    history_rows(config)  # enters the earlier cases' mails, whose SQL also says 'sent'
    assert exit_code(start(killed_at, moment, mail.mail, config, run)) == KILLED
    assert len(server.received) == arrived
    if moment == "'sent'":
        with pytest.raises(DriftError, match=f"{address} was cut off"):
            mail.mail(config, run)
    else:
        mail.mail(config, run)
    assert server.recipients == [address]


def test_a_mail_that_a_kill_kept_from_arriving_is_reported_and_then_sent(reported, server):
    project, run = reported
    config = load_config(write_config(project, smtp=server.settings))
    server.hooks["data"] = lambda: worker.kill() or True
    worker = start(mail.mail, config, run)
    assert exit_code(worker) == KILLED
    with pytest.raises(DriftError, match="may or may not have arrived"):
        mail.mail(config, run)
    assert mail.mail(config, run) == server.recipients == [COMMITTEE]


def test_a_full_disk_is_transient_at_every_task_and_the_owner_is_still_told(tmp_path, server):
    config = load_config(write_project(tmp_path, smtp=server.settings))
    run = plan(config, MODEL, "2024Q3", key="scheduled")
    assert isinstance(limited(10, tasks.extract, config, run), TransientError)  # while the history is being made
    checking.check_record(config)
    for task in (tasks.extract, tasks.verdict, tasks.report, mail.mail):
        assert isinstance(limited(1_000, task, config, run), TransientError), task
        whole_runs(tmp_path)
        task(config, run)
    assert limited(10, mail.mail_failure, config, MODEL, "2024Q3", "The disk is full.") == [OWNER]
    assert server.recipients == [CHIEF, COMMITTEE, OWNER]
