"""The product as these tests use it."""

import threading
import traceback
from contextlib import contextmanager
from datetime import date
from socketserver import TCPServer
from unittest.mock import patch

import pytest
from sqlalchemy import make_url
from upath import UPath

from drift_tasks.config.source import Source
from drift_tasks.connections import Access
from drift_tasks.errors import DriftError
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.stored import open_windows
from drift_tasks.sources.warehouse.faults import query_fault
from drift_tasks.sources.warehouse.reader import Warehouse
from tests.sources import books

PASSWORD = "Zq7@tk/93#vX"
LOGIN = {"host": "127.0.0.1", "login": "monitor", "password": PASSWORD}
SQL = "SELECT * FROM scored WHERE day >= :period_start AND day < :period_end AND '5%' <> ''"


def scored_rows():
    return books.scored().assign(day=[date(2024, 2, 1), date(2025, 2, 1)] * 200)


def extract(folder, source, sql=SQL):
    model = books.scored_model(folder, None, sql, source)
    extract_windows(model, books.ROLES, books.AS_AT, UPath(folder / "extract"))
    return open_windows(UPath(folder / "extract"))


def assert_whole(windows):
    assert sorted(windows.monitor.exposure()) == pytest.approx(sorted(scored_rows().exposure[1::2]), rel=1e-12)


def failure_to_connect(source):
    with pytest.raises(DriftError) as failure, Warehouse(Source(query="extract.sql", **source)):
        pass
    assert PASSWORD not in "".join(traceback.format_exception(failure.value))
    return failure.value


def call_to(driver, source):
    """The one call that the driver's connect function would get."""
    with patch(driver, side_effect=ValueError(f"Stopped here, with {PASSWORD}")) as connect:
        assert "Stopped here" in str(failure_to_connect(source))
    connect.assert_called_once()
    return connect.call_args


def failure_of_a_query(error, backend):
    return query_fault(error, Access(make_url(f"{backend}://")), "extract.sql", 60, interrupted=False)


@contextmanager
def serving(handler):
    with TCPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
