import shutil
import subprocess
import sys
import traceback
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import URL, text

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError, TransientError
from drift_tasks.record import database as module
from drift_tasks.record.database import HistoryDatabase, history_url
from drift_tasks.record.tables import REVISION, metadata, schema
from tests.fixtures.format_1.make import STORED
from tests.support.needs import free_port
from tests.support.projects import write_config

PASSWORD = "s3cr@t/pa#ss"
PRELUDE = """
import sys
from sqlalchemy import make_url
from drift_tasks.record.database import HistoryDatabase
url = make_url(sys.argv[1])
"""


def python(code, url):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PRELUDE + code, str(url)], **pipes)


def test_the_first_releases_history_gains_todays_tables_and_columns(tmp_path):
    shutil.copy(STORED / "history.db", tmp_path)
    with HistoryDatabase(URL.create("sqlite", database=str(tmp_path / "history.db"))).transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.name})
        assert context.get_current_revision() == str(REVISION)
        assert compare_metadata(context, metadata) == []


def test_a_missing_column_and_table_are_added_and_the_rows_stay(empty_history):
    with HistoryDatabase(empty_history).transaction(write=True) as connection:
        connection.execute(text("insert into drift_mails values ('k', 'to', 'm', 'p', 'r', 'sent', '2025-01-01')"))
        connection.execute(text("alter table drift_runs drop column entry"))
        connection.execute(text("drop table drift_changes"))
        connection.execute(text("update drift_schema set version_num = '1'"))
    with HistoryDatabase(empty_history).transaction() as connection:
        assert connection.execute(text("select entry, changes from drift_runs, drift_changes")).all() == []
        assert connection.scalar(text("select state from drift_mails")) == "sent"


def test_processes_that_start_at_once_all_find_a_migrated_history(empty_history):
    with ExitStack() as stack:
        code = "print(flush=True); input(); HistoryDatabase(url).check_writable()"
        processes = [stack.enter_context(python(code, empty_history)) for _ in range(3)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(file=process.stdin, flush=True)
        assert [process.wait() for process in processes] == [0, 0, 0]


def test_a_migration_killed_half_way_is_made_again(empty_history):
    code = """
import os
from sqlalchemy import Table, event
event.listen(Table, "after_create", lambda table, *a, **k: table.name == "drift_features" and os._exit(9))
HistoryDatabase(url)
"""
    with python(code, empty_history) as process:
        assert process.wait() == 9
    with HistoryDatabase(empty_history).transaction() as connection:
        assert connection.scalar(text("select count(*) from drift_mails")) == 0


def test_a_lock_excludes_others_until_its_holder_dies(empty_history, monkeypatch):
    database = HistoryDatabase(empty_history)
    with python("with HistoryDatabase(url).lock('run', 'a'): print(flush=True); input()", empty_history) as holder:
        holder.stdout.readline()
        with monkeypatch.context() as patch:
            patch.setattr(module, "LOCK_WAIT_SECONDS", 0)
            with database.lock("run", "b"), pytest.raises(TransientError, match="busy"), database.lock("run", "a"):
                pass
        holder.kill()
    with database.lock("run", "a"):
        database.check_writable()


def test_a_history_from_a_later_release_is_refused(empty_history):
    with HistoryDatabase(empty_history).transaction(write=True) as connection:
        connection.execute(text("update drift_schema set version_num = '99'"))
    with pytest.raises(InputError, match="later release"):
        HistoryDatabase(empty_history)


def test_the_history_can_share_a_database_with_airflow(postgres):
    with postgres.connect() as connection:
        connection.execute(text("create table alembic_version as select 'abc' as version_num"))
        HistoryDatabase(postgres.url)
        assert connection.scalar(text("select version_num from alembic_version")) == "abc"


@pytest.mark.parametrize(("running", "kind"), [(True, InputError), (False, TransientError)])
def test_a_wrong_password_or_dead_server_is_named_without_the_password(postgres, running, kind):
    url = postgres.url.set(username="nobody", password=PASSWORD, port=postgres.url.port if running else free_port())
    with pytest.raises(kind, match="Cannot use the history") as caught:
        HistoryDatabase(url)
    shown = "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in shown
    assert quote(PASSWORD, safe="") not in shown


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "history.db").write_text("notes " * 100)
    with pytest.raises(InputError, match="not a database"):
        HistoryDatabase(URL.create("sqlite", database=str(tmp_path / "history.db")))
    assert (tmp_path / "history.db").read_text() == "notes " * 100


@pytest.mark.parametrize("history", ["sqlite://", "mysql://127.0.0.1/history"])
def test_only_a_sqlite_file_or_postgresql_will_do(tmp_path, history):
    with pytest.raises(InputError, match="PostgreSQL database or a SQLite file"):
        history_url(load_config(write_config(tmp_path, history=history)))
