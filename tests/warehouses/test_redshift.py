"""Redshift's own driver and dialect. PostgreSQL stands in, behind a pool that drops Redshift's own options."""

from unittest.mock import MagicMock, patch

import pytest
import redshift_connector
from packaging.version import Version
from sqlalchemy import Engine, NullPool, create_engine, event, make_url

from drift_tasks.config.source import Source
from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from drift_tasks.sources.table import Need
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.sources.warehouse.sql import Query
from tests.support.databases import pgbouncer_server, postgres_server
from tests.support.errors import settings_named
from tests.warehouses.using import (
    LOGIN,
    SQL,
    assert_whole,
    extract,
    failure_of_a_query,
    failure_to_connect,
    scored_rows,
)

OWN_OPTIONS = "client_protocol_version,driver_version,os_version,driver_discovery_version"


@pytest.fixture(scope="module")
def port():
    with postgres_server() as url, pgbouncer_server(url, f"ignore_startup_parameters = {OWN_OPTIONS}") as pooled:
        scored_rows().to_sql("scored", create_engine(url, poolclass=NullPool), index=False)
        # The driver cannot read Debian's version string, so it gets the one that Redshift gives.
        with patch("redshift_connector.core.version", MagicMock(parse=lambda _: Version("8.0.2"))):
            yield make_url(pooled).port


@pytest.fixture
def source(connection, port):
    fields = {"host": "127.0.0.1", "login": "postgres", "password": "unused", "schema": "postgres"}
    return connection("redshift", **fields, port=port, extra={"ssl": False})


@pytest.fixture
def sent():
    """The first word of each statement."""
    words = []

    def note(connection, cursor, statement, *_):
        words.append(statement.split()[0])

    event.listen(Engine, "before_cursor_execute", note)
    yield words
    event.remove(Engine, "before_cursor_execute", note)


def test_each_window_has_a_cursor_that_is_closed_before_the_next(tmp_path, source, sent):
    assert_whole(extract(tmp_path, source))
    assert sent == ["SET", *["DECLARE", "FETCH", "CLOSE"] * 2]


def numbers(warehouse, column, count, limit=None):
    query = Query("q", "", f"SELECT n AS {column} FROM generate_series(1, {count}) n", frozenset(), {})
    with warehouse.table(query, {}, [Need(column, "key")], "numbers", limit) as table:
        return table.read(column, "key").tolist()


def test_results_of_any_length_and_columns_follow_each_other(source):
    with Warehouse(Source(query="extract.sql", **source)) as warehouse:
        for count in (0, 1000, 2500):
            assert numbers(warehouse, f"n_{count}", count) == list(range(1, count + 1))


def test_a_sample_leaves_the_other_rows_on_the_server(source, sent):
    with Warehouse(Source(query="extract.sql", **source)) as warehouse:
        assert len(numbers(warehouse, "n", 200_000, limit=1000)) == 1000
    assert sent == ["SET", "DECLARE", "FETCH"]


def test_redshifts_own_words_for_a_stopped_query_are_understood():
    def fault(words):
        return failure_of_a_query(redshift_connector.ProgrammingError({"C": "57014", "M": words}), "redshift")

    assert settings_named(fault("Query (150) cancelled on user's request")) == ["source.timeout_seconds"]
    assert "Query cancelled by WLM abort action" in str(fault("Query (150) cancelled by WLM abort action"))


def test_a_url_from_the_command_line(tmp_path, port):
    url = f"redshift+redshift_connector://postgres:unused@127.0.0.1:{port}/postgres"
    assert_whole(extract(tmp_path, {"url": url, "connect_args": {"ssl": False}, "timezone": "Europe/London"}))


def test_a_slow_query_is_stopped(tmp_path, source):
    with pytest.raises(TransientError, match="timeout of 1 seconds"):
        extract(tmp_path, source | {"timeout_seconds": 1}, f"{SQL} AND pg_sleep(1) IS NOT NULL")


def test_a_value_is_left_out_and_its_cause_kept(tmp_path, source):
    with pytest.raises(InputError, match="invalid input syntax") as failure:
        extract(tmp_path, source, f"{SQL} AND ('QUILL' || claims)::int = 1")
    assert "QUILL" not in str(failure.value)


def test_a_refused_login_is_tried_once(connection):
    """The provider's own hook would try five times."""
    refusal = redshift_connector.InterfaceError({"S": "FATAL", "C": "28000", "M": 'user "monitor" is locked out'})
    with patch("redshift_connector.connect", side_effect=refusal) as driver:
        failure = failure_to_connect(connection("redshift", **LOGIN, schema="book"))
    assert isinstance(failure, LoginRefused) and "locked out" in str(failure)
    driver.assert_called_once()


def test_a_server_that_is_down_is_worth_a_retry(connection, closed_port):
    failure = failure_to_connect(connection("redshift", **LOGIN, schema="book", port=closed_port))
    assert isinstance(failure, TransientError)
