"""The real client is built with the connection's key. Its one call to the service is intercepted."""

import json
from datetime import date
from functools import partial
from unittest.mock import MagicMock, patch

import pytest
from cryptography.hazmat.primitives import serialization
from google.api_core.exceptions import BadRequest, Forbidden, NotFound, ServiceUnavailable
from google.auth.exceptions import RefreshError, TransportError
from google.cloud import bigquery
from google.cloud.bigquery import dbapi

from drift_tasks.errors import DriftError, InputError, TransientError
from drift_tasks.logins import LoginRefused
from tests.warehouses.using import SQL, assert_whole, extract, scored_rows

ACCOUNT = "monitor@insurer.example"


@pytest.fixture
def key(private_key, closed_port):
    plain = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {
        "type": "service_account",
        "project_id": "insurer",
        "client_email": ACCOUNT,
        "private_key": private_key.private_bytes(*plain).decode(),
        "token_uri": f"http://127.0.0.1:{closed_port}/token",
    }


def answer(client, sql, job_config, **_):
    dates = {parameter.name: parameter.value for parameter in job_config.query_parameters}
    frame = scored_rows()
    frame = frame[(frame.day >= dates["period_start"]) & (frame.day < dates["period_end"])]
    places = {name: place for place, name in enumerate(frame.columns)}
    result = MagicMock(schema=[bigquery.SchemaField(name, "FLOAT") for name in places], total_rows=len(frame))
    result.num_dml_affected_rows = None
    result._should_use_bqstorage.return_value = False
    result.__iter__.return_value = iter([bigquery.Row(row, places) for row in frame.itertuples(index=False)])
    return result


@pytest.fixture(autouse=True)
def service():
    with (
        patch.object(bigquery.Client, "query_and_wait", autospec=True, side_effect=answer) as query,
        patch.object(dbapi, "connect", partial(dbapi.connect, prefer_bqstorage_client=False)),  # no gRPC channel
        patch("google.auth.default", side_effect=AssertionError("The worker's own identity was asked for")),
    ):
        yield query


@pytest.mark.parametrize("conn_type", ["google_cloud_platform", "gcpbigquery"])
@pytest.mark.parametrize("field", ["keyfile_dict", "key_path"])
def test_the_connections_own_key_is_used(tmp_path, connection, service, key, conn_type, field):
    (tmp_path / "key.json").write_text(json.dumps(key))
    extra = {field: key if field == "keyfile_dict" else str(tmp_path / "key.json"), "location": "EU"}
    assert_whole(extract(tmp_path, connection(conn_type, extra=extra)))
    client, sql = service.call_args.args
    assert (client._credentials.service_account_email, client.project, client.location) == (ACCOUNT, "insurer", "EU")
    assert sql == SQL.replace(":period_start", "@`period_start`").replace(":period_end", "@`period_end`")
    sent = service.call_args.kwargs["job_config"]
    assert {(each.type_, type(each.value)) for each in sent.query_parameters} == {("DATE", date)}
    assert not sent.use_legacy_sql


def test_an_impersonated_account_is_kept(tmp_path, connection, service, key):
    extra = {"keyfile_dict": key, "impersonation_chain": "reader@insurer.iam.gserviceaccount.com"}
    extract(tmp_path, connection("google_cloud_platform", extra=extra))
    assert service.call_args.args[0]._credentials.service_account_email == extra["impersonation_chain"]


def test_a_key_from_the_command_line(tmp_path, service, key):
    (tmp_path / "key.json").write_text(json.dumps(key))
    assert_whole(extract(tmp_path, {"url": f"bigquery://insurer/book?credentials_path={tmp_path}/key.json"}))
    assert service.call_args.args[0]._credentials.service_account_email == ACCOUNT


def reply(kind, reason, words):
    return kind(words, errors=[{"reason": reason, "message": words}])


@pytest.mark.parametrize(
    ("error", "kind", "cause"),
    [
        (RefreshError("invalid_grant: Invalid JWT Signature."), LoginRefused, "Invalid JWT Signature"),
        (TransportError("Connection aborted"), TransientError, "broke off"),
        (ServiceUnavailable("Try later"), TransientError, "broke off"),
        (reply(Forbidden, "rateLimitExceeded", "Exceeded rate limits"), TransientError, "rateLimitExceeded"),
        (reply(NotFound, "notFound", "Not found: Table insurer:book.scored"), InputError, "insurer:book.scored"),
        (reply(BadRequest, "invalidQuery", "Unrecognized name: colour at [1:8]"), InputError, "colour"),
        (reply(BadRequest, "invalidQuery", "Bad int64 value: QUILL"), InputError, "Bad int64 value"),
        (reply(BadRequest, "invalidQuery", "QUILL has no rate"), InputError, "invalidQuery"),
    ],
)
def test_faults(tmp_path, connection, service, key, error, kind, cause):
    service.side_effect = error
    source = connection("google_cloud_platform", extra={"keyfile_dict": key})
    for _ in range(2):
        with pytest.raises(DriftError) as failure:
            extract(tmp_path, source)
        assert type(failure.value) is kind and cause in str(failure.value)
        assert "QUILL" not in str(failure.value)
    assert service.call_count == (1 if kind is LoginRefused else 2)
