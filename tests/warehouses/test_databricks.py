from datetime import date
from unittest.mock import MagicMock, patch

import pytest
from databricks.sql.exc import RequestError, ServerOperationError

from drift_tasks.errors import InputError, TransientError
from drift_tasks.logins import LoginRefused
from tests.warehouses.using import PASSWORD, SQL, call_to, extract, failure_of_a_query, failure_to_connect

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


@pytest.mark.parametrize(("status", "kind"), [(401, LoginRefused), (403, LoginRefused), (503, TransientError)])
def test_faults_of_a_login(source, status, kind):
    error = RequestError("Error during request to server", {"http-code": status})
    with patch("databricks.sql.connect", side_effect=error):
        assert type(failure_to_connect(source)) is kind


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
