"""Redshift's own driver and dialect. PostgreSQL stands in, behind a pool that drops Redshift's own options."""

from unittest.mock import MagicMock, patch

import pytest
import redshift_connector
from packaging.version import Version
from sqlalchemy import Engine, NullPool, create_engine, event, make_url

from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from tests.support.databases import pgbouncer_server, postgres_server
from tests.warehouses.using import LOGIN, SQL, assert_whole, extract, failure_to_connect, scored_rows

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


def test_rows_are_fetched_and_never_copied(tmp_path, source):
    sent = []

    def note(connection, cursor, statement, *_):
        sent.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    try:
        assert_whole(extract(tmp_path, source))
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    assert [statement.split()[0] for statement in sent] == ["SET", "SELECT", "SELECT"]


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
