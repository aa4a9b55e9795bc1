"""Snowflake's real connector and dialect, against fakesnow's server and a server that refuses every login."""

import json
from datetime import date
from http.server import BaseHTTPRequestHandler
from unittest.mock import patch

import fakesnow
import pyarrow as pa
import pytest
import snowflake.connector
from cryptography.hazmat.primitives import serialization
from snowflake.connector.errors import ProgrammingError

from drift_tasks.config.source import Source
from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from drift_tasks.sources.table import Need
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.sources.warehouse.sql import Query
from tests.support.errors import settings_named
from tests.warehouses.stand_ins import QUIET, SNOWFLAKE_SESSION
from tests.warehouses.using import (
    PASSWORD,
    SQL,
    assert_whole,
    extract,
    failure_of_a_query,
    failure_to_connect,
    scored_rows,
    serving,
)


def by_url(port, login=f"monitor:{PASSWORD}", **arguments):
    local = {"account": "insurer", "protocol": "http", "session_parameters": SNOWFLAKE_SESSION, "login_timeout": 1}
    return {"url": f"snowflake://{login}@127.0.0.1:{port}/book/public", "connect_args": local | arguments}


@pytest.fixture(scope="module")
def port():
    with fakesnow.server(session_parameters=QUIET) as server:
        with snowflake.connector.connect(**server | {"network_timeout": 60}, database="book", schema="public") as admin:
            rows = ", ".join(f"({e}, {p}, {c}, '{day}')" for e, p, c, day in scored_rows().itertuples(index=False))
            admin.cursor().execute("CREATE TABLE scored (exposure float, predicted float, claims number(9), day date)")
            admin.cursor().execute(f"INSERT INTO scored VALUES {rows}")
        yield server["port"]


@pytest.fixture
def key_file(tmp_path, private_key):
    locked = serialization.BestAvailableEncryption(PASSWORD.encode())
    pem = private_key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locked)
    (tmp_path / "key.p8").write_bytes(pem)
    return str(tmp_path / "key.p8")


def test_a_connections_key_pair_reaches_the_driver(tmp_path, port, connection, key_file, private_key):
    extra = {
        "account": "insurer",
        "database": "book",
        "private_key_file": key_file,
        "session_parameters": SNOWFLAKE_SESSION,
    }
    source = connection("snowflake", login="monitor", password=PASSWORD, schema="public", extra=extra)
    connect, local = snowflake.connector.connect, {"host": "127.0.0.1", "port": port, "protocol": "http"}
    with patch("snowflake.connector.connect", side_effect=lambda **given: connect(**given | local)) as driver:
        assert_whole(extract(tmp_path, source))
    given = serialization.load_der_private_key(driver.call_args.kwargs["private_key"], None)
    assert given.private_numbers() == private_key.private_numbers()


def test_a_key_pair_from_the_command_line(tmp_path, port, key_file, monkeypatch):
    monkeypatch.setenv("KEY_PHRASE", PASSWORD)
    source = by_url(port, "monitor", private_key_file=key_file, private_key_file_pwd="${KEY_PHRASE}", login_timeout=60)
    assert_whole(extract(tmp_path, source | {"timezone": "Europe/London"}, f"{SQL} // it's Snowflake's own comment"))


def test_a_missing_key_file_is_named_and_not_waited_for(port, tmp_path):
    failure = failure_to_connect(by_url(port, "monitor", private_key_file=str(tmp_path / "absent.p8")))
    assert isinstance(failure, InputError) and "absent.p8" in str(failure)


def test_a_missing_table_is_named(tmp_path, port):
    with pytest.raises(InputError, match=r"(?i)rejected extract\.sql.*nowhere"):
        extract(tmp_path, by_url(port, login_timeout=60), SQL.replace("scored", "nowhere"))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("390100", "Incorrect username or password was specified."),
        ("390144", "JWT token is invalid."),
        ("390422", "Incoming request with IP/Token 127.0.0.1 is not allowed to access Snowflake."),
    ],
)
def test_a_refused_login_is_tried_once(code, words):
    logins = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            logins.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"success": False, "code": code, "message": words, "data": {}}).encode())

    with serving(Refusing) as port:
        for _ in range(2):
            failure = failure_to_connect(by_url(port, login_timeout=60))
            assert isinstance(failure, LoginRefused) and words.rstrip(".") in str(failure)
    assert len([path for path in logins if "login" in path]) == 1


def test_a_server_that_is_down_is_worth_a_retry(closed_port):
    assert isinstance(failure_to_connect(by_url(closed_port)), TransientError)


def fault(words, number, state):
    query = "01b2c3d4-0000-1111-2222-333344445555"
    return failure_of_a_query(ProgrammingError(words, number, state, query, send_telemetry=False), "snowflake")


def test_the_cause_on_the_second_line_is_kept():
    failure = fault("SQL compilation error:\nObject 'POLICIES' does not exist or not authorized.", 2003, "02000")
    assert "SQL compilation error: Object 'POLICIES' does not exist or not authorized (2003)" in str(failure)


@pytest.mark.parametrize(
    ("words", "number", "state", "cause"),
    [
        ("Numeric value 'QUILL' is not recognized", 100038, "22018", "Numeric value is not recognized"),
        ("Numeric value 'O'QUILL\nconnection lost' is not recognized", 100038, "22018", "value is not recognized"),
        ("Can't parse 'QUILL' as date with format 'YYYY'", 100097, "22007", "Can't parse"),
        ('Failed to cast variant value "QUILL" to FIXED', 100071, "22000", "Failed to cast variant value"),
        ("JavaScript execution error: Uncaught QUILL in F", 100132, "P0000", "(100132)"),
    ],
)
def test_a_value_is_left_out_and_its_cause_kept(words, number, state, cause):
    failure = fault(words, number, state)
    assert isinstance(failure, InputError) and cause in str(failure)
    assert "QUILL" not in str(failure) and "QUILL" in failure.with_values()


def test_a_timeout_is_named():
    failure = fault("Statement reached its statement or warehouse timeout of 60 second(s).", 630, "57014")
    assert isinstance(failure, TransientError) and settings_named(failure) == ["source.timeout_seconds"]


def test_a_missing_warehouse_is_not_waited_for():
    failure = fault("No active warehouse selected in the current session.", 606, "57P03")
    assert isinstance(failure, InputError) and "Name a warehouse in the connection" in str(failure)


def test_a_time_with_its_own_offset_does_not_move_to_the_sessions_day(port):
    """At noon in London it is already tomorrow in the session's zone."""
    sql = "SELECT '2025-01-01 12:00:00 +00:00'::timestamp_tz AS reported"
    warehouse = Warehouse(Source(query="extract.sql", **by_url(port, login_timeout=60)))
    in_sessions_zone = pa.table({"reported": pa.array([1_735_732_800], pa.timestamp("s", "Pacific/Auckland"))})
    with (
        patch.object(snowflake.connector.cursor.SnowflakeCursor, "fetch_arrow_batches", lambda _: [in_sessions_zone]),
        warehouse,
        warehouse.table(Query("q", "", sql, frozenset(), {}), {}, [Need("reported", "day")], "claims") as table,
    ):
        assert table.read("reported", "day").astype("datetime64[D]").tolist() == [date(2025, 1, 1)]
