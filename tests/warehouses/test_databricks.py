from datetime import date
from http.server import BaseHTTPRequestHandler
from unittest.mock import MagicMock, patch

import pytest
from databricks.sql.exc import RequestError, ServerOperationError

from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from tests.support.errors import settings_named
from tests.warehouses.stand_ins import databricks_source
from tests.warehouses.using import PASSWORD, SQL, call_to, extract, failure_of_a_query, failure_to_connect, serving

PATH = "/sql/1.0/warehouses/book"


@pytest.fixture
def source(connection):
    return connection("databricks", host="127.0.0.1", password=PASSWORD, extra={"http_path": PATH, "catalog": "book"})


def test_the_token_path_and_catalogue_reach_the_driver(source):
    call = call_to("databricks.sql.connect", source)
    assert (call.args, call.kwargs["catalog"]) == (("127.0.0.1", PATH, PASSWORD), "book")


def test_the_session_is_timed_and_dates_are_bound(tmp_path, source):
    session, sent = MagicMock(), []

    def execute(sql, values=None):
        sent.append((sql, values))
        if "scored" in sql:
            raise ServerOperationError("[TABLE_OR_VIEW_NOT_FOUND] The table `scored` cannot be found. SQLSTATE: 42P01")

    session.cursor().execute = execute
    session.cursor().description = None
    with patch("databricks.sql.connect", return_value=session), pytest.raises(InputError, match="`scored` cannot be"):
        extract(tmp_path, source)
    assert sent[-2][0] == "SET STATEMENT_TIMEOUT = 3600"
    assert sent[-1][0].replace("`", "") == SQL
    assert sent[-1][1] == {"period_start": date(2024, 1, 1), "period_end": date(2024, 4, 1)}


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [
        (401, LoginRefused, "refused the login"),
        (403, LoginRefused, "refused the login"),
        (404, InputError, "http_path"),
        (429, TransientError, "429"),
        (503, TransientError, "503"),
    ],
)
def test_the_real_driver_meets_a_failed_request(status, kind, words):
    class Failing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with serving(Failing) as port:
        failure = failure_to_connect(databricks_source(port))
    assert type(failure) is kind and words in str(failure)


def test_a_server_that_is_down_is_worth_a_retry(closed_port):
    assert isinstance(failure_to_connect(databricks_source(closed_port)), TransientError)


def test_a_request_that_got_no_answer_is_worth_a_retry():
    error = RequestError("Error during request to server", {"http-code": None})
    assert isinstance(failure_of_a_query(error, "databricks"), TransientError)


def test_a_timeout_is_named():
    error = ServerOperationError("Statement has timed out after 60 seconds. SQLSTATE: 57KD0")
    assert settings_named(failure_of_a_query(error, "databricks")) == ["source.timeout_seconds"]


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("CAST_INVALID_INPUT", """The value 'QUILL' of the type "STRING" cannot be cast to "INT". SQLSTATE: 22018"""),
        ("CAST_INVALID_INPUT", "The value 'QUILL SQLSTATE: 42000' cannot be cast. SQLSTATE: 22018"),
        ("USER_RAISED_EXCEPTION", "QUILL has no rate SQLSTATE: P0001"),
    ],
)
def test_a_value_is_left_out_and_its_cause_kept(kind, words):
    failure = failure_of_a_query(ServerOperationError(f"[{kind}] {words}"), "databricks")
    assert isinstance(failure, InputError) and kind in str(failure)
    assert "QUILL" not in str(failure)
