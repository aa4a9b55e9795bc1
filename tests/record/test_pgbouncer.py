"""A pool in transaction mode hands each transaction to whichever server is free."""

import pytest
from sqlalchemy import make_url

from drift_tasks.errors import TransientError
from drift_tasks.record import database
from drift_tasks.record.database import HistoryDatabase
from tests.sources.test_extract_faults import run
from tests.support.databases import pgbouncer_server


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    with postgres.connect() as connection:
        connection.exec_driver_sql("CREATE DATABASE pooled")
    with pgbouncer_server(postgres.url.set(database="pooled")) as url:
        yield url


def test_runs_wait_for_a_lock_in_turn(pgbouncer, monkeypatch):
    """Each asks more than the five times after which psycopg would prepare the statement."""
    history = HistoryDatabase(make_url(pgbouncer))
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 1.5)
    with history.lock("run"):
        for _ in range(3):
            with pytest.raises(TransientError, match="still busy"), history.lock("run"):
                pass
    history.check_writable()


def test_an_extract_leaves_no_setting_on_the_pools_servers(pgbouncer, tmp_path):
    sql = """SELECT n % 2 AS claims, 1 AS exposure, n / extract(year FROM :period_start::date) AS predicted
             FROM generate_series(1, 200) n"""
    for _ in range(3):
        assert len(run(tmp_path, pgbouncer, sql, source={"timezone": "Asia/Tokyo"}).monitor.exposure()) == 200
    with HistoryDatabase(make_url(pgbouncer)).transaction() as connection:
        assert connection.exec_driver_sql("SHOW TimeZone").scalar() == "UTC"
