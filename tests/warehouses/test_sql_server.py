"""SQL Server by pymssql and by ODBC."""

import struct
from contextlib import contextmanager
from socketserver import StreamRequestHandler

import pymssql
import pyodbc
import pytest
from sqlalchemy import make_url

from drift_tasks.connections import Access
from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from drift_tasks.sources.warehouse.faults import connection_fault
from tests.support.errors import settings_named
from tests.warehouses.using import LOGIN, PASSWORD, call_to, failure_of_a_query, failure_to_connect, serving

PRELOGIN, LOGIN7, REPLY = 0x12, 0x10, 0x04
NOT_AVAILABLE = "Database 'dw' on server 'insurer' is not currently available."


def test_an_instance_and_a_numeric_extra_reach_the_driver(connection):
    fields = LOGIN | {"host": "127.0.0.1\\PRICING", "schema": "dw", "port": 1433, "extra": {"login_timeout": 5}}
    assert call_to("pymssql.connect", connection("mssql", **fields)).kwargs == {
        "server": "127.0.0.1\\PRICING",
        "user": "monitor",
        "password": PASSWORD,
        "database": "dw",
        "port": "1433",
        "login_timeout": 5,
    }


def test_an_odbc_connection_keeps_its_driver_arguments(connection):
    extra = {"dsn": "book", "connect_kwargs": {"attrs_before": {"103": 5}}}
    call = call_to("airflow.providers.odbc.hooks.odbc.connect", connection("odbc", **LOGIN, extra=extra))
    assert call.args == (f"DSN=book;SERVER=127.0.0.1;UID=monitor;PWD={PASSWORD};",)
    assert call.kwargs == {"attrs_before": {103: 5}}


def test_a_url_gives_the_driver_the_timeout():
    source = {"url": f"mssql+pymssql://monitor:{PASSWORD}@127.0.0.1/dw", "timeout_seconds": 90}
    assert call_to("pymssql.connect", source).kwargs["timeout"] == 90


@contextmanager
def refusing(number, words):
    """Speaks just enough TDS to answer a login with an error. Yields its port and the logins that it has had."""
    logins = []
    text = words.encode("utf-16-le")
    error = struct.pack("<IBBH", number, 1, 14, len(words)) + text + struct.pack("<BBI", 0, 0, 1)
    replies = {
        PRELOGIN: bytes([0, 0, 11, 0, 6, 1, 0, 17, 0, 1, 0xFF, 16, 0, 0, 0, 0, 0, 2]),  # a version, and no encryption
        LOGIN7: struct.pack("<BH", 0xAA, len(error)) + error + struct.pack("<BHHQ", 0xFD, 2, 0, 0),
    }

    class Server(StreamRequestHandler):
        def handle(self):
            while header := self.rfile.read(8):
                kind, _, length = struct.unpack(">BBH", header[:4])
                self.rfile.read(length - 8)
                logins.extend([kind] if kind == LOGIN7 else [])
                if kind not in replies:
                    return
                self.wfile.write(struct.pack(">BBHHBB", REPLY, 1, 8 + len(replies[kind]), 0, 1, 0) + replies[kind])

    with serving(Server) as port:
        yield port, logins


@pytest.mark.parametrize(
    ("number", "words", "kind"),
    [(18456, "Login failed for user 'monitor'.", LoginRefused), (40613, NOT_AVAILABLE, TransientError)],
)
def test_the_real_driver_meets_a_refusal(connection, number, words, kind):
    with refusing(number, words) as (port, logins):
        failure = failure_to_connect(connection("mssql", **LOGIN, port=port))
    assert isinstance(failure, kind) and f"{words.rstrip('.')} ({number})" in str(failure)
    assert len(logins) == 1


def test_a_server_that_is_down_is_worth_a_retry(connection, closed_port):
    assert isinstance(failure_to_connect(connection("mssql", **LOGIN, port=closed_port)), TransientError)


def by_pymssql(state, number, words):
    library = "DB-Lib error message 20018, severity 16:\nGeneral SQL Server error: Check messages from the SQL Server\n"
    return pymssql.OperationalError(number, f"{words}{library}".encode())


def by_odbc(state, number, words):
    source = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"
    return pyodbc.Error(state, f"[{state}] {source}{words} ({number}) (SQLExecDirectW)")


@pytest.mark.parametrize("driver", [by_pymssql, by_odbc])
@pytest.mark.parametrize(
    ("state", "number", "words", "kind", "cause"),
    [
        ("40001", 1205, "Transaction (Process ID 57) was deadlocked on lock resources.", TransientError, "(1205)"),
        ("HY000", 40613, NOT_AVAILABLE, TransientError, "(40613)"),
        ("42S02", 208, "Invalid object name 'policies'.", InputError, "Invalid object name 'policies' (208)"),
        ("22018", 245, "Conversion failed when converting the varchar value 'QUILL'.", InputError, "Conversion failed"),
        ("42000", 537, "Invalid value 'QUILL (1205)' passed.", InputError, "Invalid value"),
        ("42000", 50000, "QUILL has no rate", InputError, "(50000)"),
    ],
)
def test_faults_of_a_query(driver, state, number, words, kind, cause):
    failure = failure_of_a_query(driver(state, number, words), "mssql")
    assert isinstance(failure, kind) and cause in str(failure)
    assert "QUILL" not in str(failure)


def test_a_timeout_is_named():
    error = pymssql.OperationalError(20003, b"DB-Lib error message 20003, severity 6:\nAdaptive Server timed out\n")
    assert settings_named(failure_of_a_query(error, "mssql")) == ["source.timeout_seconds"]


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (by_odbc("28000", 18456, "Login failed for user 'monitor'."), LoginRefused),
        (by_odbc("HY000", 40613, NOT_AVAILABLE), TransientError),
        (pyodbc.OperationalError("HYT00", "[HYT00] [Microsoft][ODBC Driver 18]Login timeout expired"), TransientError),
    ],
)
def test_faults_of_an_odbc_login(error, kind):
    assert isinstance(connection_fault(error, Access(make_url("mssql+pyodbc://"))), kind)


def test_a_data_source_that_odbc_does_not_know_is_named():
    failure = failure_to_connect({"url": "mssql+pyodbc://monitor@no_such_source"})
    assert isinstance(failure, InputError) and "Data source name not found" in str(failure)
