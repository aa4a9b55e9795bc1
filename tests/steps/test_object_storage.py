"""A deployment's record: run folders on S3, and the history in PostgreSQL."""

import traceback
from functools import partial
from urllib.parse import quote

import pytest
from sqlalchemy import NullPool, create_engine, make_url

from drift_tasks.config.loading import load_config
from drift_tasks.errors import DriftError, InputError
from drift_tasks.steps import audit, mail, tasks
from drift_tasks.steps.planning import plan
from drift_tasks.storage import files_under, location
from tests.steps.helpers import exit_code, history_rows, processes, run_and_mail, run_period, start, together
from tests.support.databases import postgres_server
from tests.support.projects import CHIEF, COMMITTEE, MODEL, write_project
from tests.support.smtp import smtp_server
from tests.support.storage import s3_server

PASSWORD = "s3cr@t/pa#ss"


@pytest.fixture(scope="module")
def bucket():
    with s3_server() as bucket:
        yield bucket.url


@pytest.fixture(scope="module")
def history():
    with postgres_server() as url:
        with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
            connection.exec_driver_sql(f"create role monitoring login password '{PASSWORD}'")
            connection.exec_driver_sql("create database history owner monitoring")
        yield f"postgresql://monitoring:{quote(PASSWORD, safe='')}@127.0.0.1:{make_url(url).port}/history"


def test_tasks_in_separate_processes_share_only_the_bucket_and_the_history(tmp_path, bucket, history):
    with smtp_server(security="starttls", login=("monitoring", PASSWORD)) as server:
        path = write_project(tmp_path / "a", output=f"{bucket}/apart", history=history, smtp=server.settings)
        config = load_config(path)
        run = plan(config, MODEL, "2024Q3", key="scheduled")
        for task in (
            tasks.extract,
            partial(tasks.statistic, name="autocalibration"),
            tasks.report,
            mail.mail,
            mail.mail,
        ):
            assert exit_code(start(task, config, run)) == 0
    assert server.recipients == [CHIEF, COMMITTEE]  # so large a move in one quarter is escalated
    assert not (tmp_path / "a" / "runs").exists()

    row = audit.sign_off(config, MODEL, "2024Q3", by="Chair")
    assert row.folder.startswith(f"{bucket}/apart/motor/2024Q3/")
    assert tasks.load_result(row.folder) == tasks.load_result(run_period(write_project(tmp_path), "2024Q3").folder)
    verification = audit.verify(row.folder)
    assert (verification.ok, verification.recomputed) == (True, True)

    output = location(config.output)
    stored = {name: (output / name).read_bytes() for name in files_under(output)}
    assert "index.html" in stored
    assert not any("/work/" in name for name in stored)
    for secret in (PASSWORD, quote(PASSWORD, safe="")):
        assert not any(secret.encode() in content for content in stored.values())


def test_two_triggers_at_once_and_retention(tmp_path, bucket, history, server):
    output, barrier = f"{bucket}/at-once", processes.Barrier(2)
    path = write_project(tmp_path, output=output, history=history, smtp=server.settings, keep_extracts_days=0)
    workers = [start(together, barrier, run_and_mail, path, "2024Q4") for _ in range(2)]
    assert [exit_code(worker) for worker in workers] == [0, 0]
    assert server.recipients == [CHIEF, COMMITTEE]
    rows = [row for row in history_rows(load_config(path), superseded=True) if row.period == "2024Q4"]
    assert [row.superseded for row in rows] == [True, False]
    assert all(audit.verify(row.folder).extracts_expired for row in rows)
    assert not any(name.endswith(".parquet") for name in files_under(location(output)))


def test_object_storage_needs_a_shared_history(tmp_path, bucket):
    with pytest.raises(InputError, match="set `history:` to a PostgreSQL database"):
        run_period(write_project(tmp_path, output=bucket), "2024Q2")


def test_a_missing_bucket_is_named_and_not_created(tmp_path, bucket, history):
    with pytest.raises(DriftError, match="s3://misspelt") as caught:
        run_period(write_project(tmp_path, output="s3://misspelt/runs", history=history), "2024Q2")
    assert not location("s3://misspelt").exists()
    assert "dummy-secret" not in "".join(traceback.format_exception(caught.value))
