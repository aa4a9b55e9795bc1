import errno
import gc
import logging
import stat
import traceback
from datetime import date
from itertools import count
from urllib.parse import quote

import numpy as np
import pymysql
import pytest
import sqlalchemy as sa
from upath import UPath

from drift_tasks.errors import InputError, TransientError
from drift_tasks.sources import stored
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.probe import check_source
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.warehouse import reader, results
from tests.sources.books import AS_AT, COLUMNS, ROLES, scored, scored_model
from tests.support.needs import free_port
from tests.support.storage import s3_server

SQL = "SELECT * FROM scored WHERE day >= :period_start AND day < :period_end"
PASSWORD = "p@ss/w#rd"


@pytest.fixture
def sqlite(tmp_path):
    frame = scored().assign(day=[date(2024, 2, 1), date(2025, 2, 1)] * 200, surname="Unwanted", region="Tromsø")
    frame = frame.assign(policy=[f"POLICY-{number // 4}" for number in range(400)])
    frame.to_sql("scored", sa.create_engine(f"sqlite:///{tmp_path}/book.db", poolclass=sa.NullPool), index=False)
    return "sqlite:///book.db"


def run(folder, url, sql=SQL, into=None, **settings):
    into = into or UPath(folder / "extract")
    extract_windows(scored_model(folder, url, sql, **settings), ROLES, AS_AT, into)
    return open_windows(into)


def assert_not_whole(folder):
    with pytest.raises(InputError, match="never finished"):
        open_windows(UPath(folder / "extract"))


def test_the_extract_is_private_and_holds_only_what_is_needed(tmp_path, sqlite):
    windows = run(tmp_path, sqlite, columns=COLUMNS | {"policy_id": "policy"}, features={"region": "categorical"})
    assert windows.monitor.feature("region").names == ["Tromsø"]
    assert windows.monitor.outcomes().policy.max() == 99
    files = list((tmp_path / "extract").iterdir())
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert not [path for path in files if b"POLICY" in path.read_bytes() or b"Unwanted" in path.read_bytes()]


@pytest.mark.slow
def test_the_folder_may_be_on_s3(tmp_path, sqlite):
    with s3_server() as bucket:
        for _ in range(2):
            remote = run(tmp_path, sqlite, into=UPath(bucket.url) / "extract")
        np.testing.assert_array_equal(remote.monitor.exposure(), run(tmp_path, sqlite).monitor.exposure())


def test_an_altered_file_is_not_read(tmp_path, sqlite):
    windows, folder = run(tmp_path, sqlite), tmp_path / "extract"
    (folder / "monitor-actual.parquet").write_bytes((folder / "reference-actual.parquet").read_bytes())
    with pytest.raises(InputError, match="has changed"):
        windows.monitor.outcomes()


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        run(tmp_path, "sqlite:///typo.db")
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM scored -- WHERE day >= :period_start", "uses neither"),
        ("SELECT * FROM scored WHERE :period_start < :period_end ORDER BY random()", "same rows for 2024Q1 and 2025Q1"),
        (f"{SQL} AND day < '2025-01-01'", r"no rows in extract\.sql for 2025Q1"),
        (f"{SQL} AND day < :asat", "uses :asat"),
        (SQL.replace("*", "claims, exposure"), "no column 'predicted'"),
    ],
)
def test_a_query_that_cannot_be_right_is_refused(tmp_path, sqlite, sql, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, sqlite, sql)
    assert_not_whole(tmp_path)


def test_a_pattern_is_not_applied_as_at_a_past_day_to_claims_that_are_not_cut_off_then(tmp_path, sqlite):
    with pytest.raises(InputError, match="does not use :as_at"):
        run(tmp_path, sqlite, development=[0.2, 0.6, 1])
    frozen = run(tmp_path, sqlite, f"{SQL} AND :as_at = '{AS_AT}'", development=[0.2, 0.6, 1])
    assert frozen.monitor.info.maturity.reported_share < 1
    model = scored_model(tmp_path, sqlite, SQL, development=[0.2, 0.6, 1])
    extract_windows(model, ROLES, date.today(), UPath(tmp_path / "today"))
    assert open_windows(UPath(tmp_path / "today")).monitor.info.maturity.reported_share == 1


def test_a_check_of_an_empty_period_fails(tmp_path, sqlite):
    with pytest.raises(InputError, match="no rows for 2024Q2"):
        check_source(scored_model(tmp_path, sqlite, SQL), ROLES["reference"].shifted(1), AS_AT)


def test_a_check_cautions_that_undated_rows_show_no_holes(tmp_path, sqlite):
    dated = SQL.replace("*", "*, :period_start AS first_day")
    for columns, cautions in ((COLUMNS, 1), (COLUMNS | {"date": "first_day"}, 0)):
        found = check_source(scored_model(tmp_path, sqlite, dated, columns=columns), ROLES["reference"], AS_AT)
        assert sum("could not be checked for holes" in line for line in found) == cautions


def test_column_types_may_change_between_batches(tmp_path, sqlite, monkeypatch):
    monkeypatch.setattr(results, "_VALUES_IN_ROWS", 90)
    code = "CASE WHEN rowid <= 100 THEN NULL WHEN rowid <= 200 THEN 42 WHEN rowid % 3 THEN 42.0 ELSE '42' END AS code"
    feature = run(tmp_path, sqlite, SQL.replace("*", f"*, {code}"), features={"code": "categorical"}).monitor.feature(
        "code"
    )
    assert (feature.names, np.bincount(feature.codes + 1).tolist()) == (["42"], [50, 150])


def test_reading_leaves_the_garbage_collector_as_it_was_even_after_a_fault(tmp_path, sqlite):
    fails_midway = SQL.replace("*", "*, CASE WHEN rowid > 200 THEN json(surname) END AS parsed")
    with pytest.raises(InputError, match="malformed JSON"):
        run(tmp_path, sqlite, fails_midway)
    assert gc.isenabled()
    gc.disable()
    try:
        run(tmp_path, sqlite)
        assert not gc.isenabled()
    finally:
        gc.enable()


def test_a_full_disk_leaves_nothing_that_looks_whole_and_the_next_run_completes(tmp_path, sqlite, monkeypatch):
    run(tmp_path, sqlite)
    write = stored.write_whole

    def fill_up(path, content, mode):
        if path.name == "monitor-exposure.parquet":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content, mode=mode)

    with monkeypatch.context() as patch, pytest.raises(TransientError, match="No space left"):
        patch.setattr(stored, "write_whole", fill_up)
        run(tmp_path, sqlite)
    assert_not_whole(tmp_path)
    assert len(run(tmp_path, sqlite).monitor.exposure()) == 200


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_postgres_dropping_mid_stream_is_transient(tmp_path, postgres, driver):
    sql = """SELECT 0 AS claims, 1 AS exposure, 0.1 AS predicted, :period_start::date AS day
             FROM generate_series(1, 200000) n WHERE n < 150000 OR pg_terminate_backend(pg_backend_pid())"""
    with pytest.raises(TransientError, match="broke off"):
        run(tmp_path, postgres.replace("psycopg", driver), sql)
    assert_not_whole(tmp_path)


def test_a_check_on_mariadb_reads_only_the_first_rows(tmp_path, mariadb, monkeypatch):
    packets, read_packet = count(), pymysql.Connection._read_packet

    def counted(*args):
        next(packets)
        return read_packet(*args)

    monkeypatch.setattr(pymysql.Connection, "_read_packet", counted)
    sql = "SELECT 0 AS claims, 1 AS exposure, 0.1 AS predicted, :period_start FROM seq_1_to_50000"
    check_source(scored_model(tmp_path, mariadb, sql), ROLES["reference"].shifted(1), AS_AT)
    assert 1000 < next(packets) < 2000


def test_mariadb_dropping_mid_stream_is_transient(tmp_path, mariadb, monkeypatch):
    append = reader.Spool.append

    def append_and_end_the_session(spool, batch):
        append(spool, batch)
        with sa.create_engine(mariadb, poolclass=sa.NullPool).connect() as admin:
            sessions = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT 0 AS claims%'"
            for session in admin.scalars(sa.text(sessions)).all():
                admin.exec_driver_sql(f"KILL {session}")

    monkeypatch.setattr(reader.Spool, "append", append_and_end_the_session)
    with pytest.raises(TransientError, match="broke off"):
        run(
            tmp_path,
            mariadb,
            "SELECT 0 AS claims, 1 AS exposure, 0.1 AS predicted, :period_start FROM seq_1_to_9000000",
        )
    assert_not_whole(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("server", ["postgres", "mariadb"])
@pytest.mark.parametrize(("fault", "kind"), [("password", InputError), ("port", TransientError)])
def test_a_failed_connection_shows_no_password(tmp_path, request, monkeypatch, caplog, server, fault, kind):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("BOOK_PASSWORD", PASSWORD)
    address = sa.make_url(request.getfixturevalue(server))
    port = free_port() if fault == "port" else address.port
    with pytest.raises(kind) as failure:
        run(tmp_path, f"{address.drivername}://reader:${{BOOK_PASSWORD}}@127.0.0.1:{port}/{address.database}")
    shown = "".join(traceback.format_exception(failure.value)) + caplog.text
    assert PASSWORD not in shown and quote(PASSWORD, safe="") not in shown
    assert failure.value.__context__ is None


def test_a_database_error_does_not_quote_a_row(tmp_path, postgres):
    with pytest.raises(InputError, match="invalid input") as failure:
        run(tmp_path, postgres, "SELECT ('POLICY-' || :period_start)::int AS claims, 1 AS exposure, 1 AS predicted")
    assert "POLICY" not in str(failure.value)


def test_a_missing_driver_is_named(tmp_path):
    with pytest.raises(InputError, match="No driver for nosuch"):
        run(tmp_path, "nosuch://")
