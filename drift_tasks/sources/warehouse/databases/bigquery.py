"""BigQuery."""

import logging
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from sqlalchemy import Connection, TextClause

from drift_tasks.config.source import Source
from drift_tasks.sources.warehouse.database import Database, Diagnostic, ErrorPattern, first_line
from drift_tasks.sources.warehouse.results import ArrowResult, Result

log = logging.getLogger(__name__)

_STREAMS = 4  # each parallel download holds a page in memory, and BigQuery would otherwise open up to a thousand


class BigQuery(Database):
    backends = ("bigquery",)
    extra = "bigquery"
    row_hash = "abs(mod(farm_fingerprint(to_json_string(struct({columns}))), {prime}))"
    airflow_types = ("gcpbigquery", "google_cloud_platform")
    hook_dialect = "bigquery://?user_supplied_client=true"
    hook_class = "airflow.providers.google.cloud.hooks.bigquery:BigQueryHook"
    hook_arguments = {"use_legacy_sql": False}

    driver_packages = ("google",)
    refused_login = ErrorPattern("RefreshError|Unauthorized|DefaultCredentialsError")
    transient = ErrorPattern(
        "backendError|badGateway|internalError|jobBackendError|jobInternalError|(job)?[rR]ateLimitExceeded"
        "|ResourceExhausted|RetryError|TransportError"
    )
    bad_statement = ErrorPattern(
        "notFound", words="^(Syntax error: |Unrecognized name: |Function not found: |No matching signature )"
    )
    bad_settings = {ErrorPattern("accessDenied|PermissionDenied"): "Grant the account what it lacks."}
    logs_in_with_first_query = True
    # Only these opening words of an error are safe to show. Other text may come from SQL's ERROR(), and quote a row.
    fixed_opening = re.compile(r"Bad \w+ value|Invalid (date|datetime|timestamp)|division by zero|Resources exceeded|")

    def execute(self, connection: Connection, statement: TextClause, source: Source) -> Result:
        result = connection.execute(statement)
        cursor = result.cursor
        return ArrowResult(list(result.keys()), lambda rows: _pages(cursor))

    def hook_connector(self, hook: Any) -> Callable[[], Any]:
        from google.cloud.bigquery import dbapi

        # The hook's engine drops impersonation and keys from Secret Manager, and acts as the worker itself.
        return lambda: dbapi.connect(hook.get_client(project_id=hook.project_id, location=hook.location))

    def read_exception(self, error: Any) -> Diagnostic:
        """Unwraps Google's exception from the DB-API's. A refused key raises google-auth's, which has no `errors`."""
        inner = error.args[0] if error.args and isinstance(error.args[0], Exception) else error
        match getattr(inner, "errors", None):
            case [{"reason": str(reason), "message": str(text)}, *_]:
                return Diagnostic(first_line(text), reason)
        is_busy = getattr(inner, "retryable", False) or int(getattr(inner, "code", None) or 0) >= 500
        text = getattr(inner, "message", None) or (inner.args[0] if inner.args else "")
        return Diagnostic(first_line(str(text)), "backendError" if is_busy else type(inner).__name__)


def _pages(cursor: Any) -> Iterator[pa.RecordBatch]:
    """The DB-API has no call for Arrow, so this takes the result and the Storage API's client from its cursor."""
    from google.api_core.exceptions import PermissionDenied

    pages = cursor._query_rows.to_arrow_iterable(cursor.connection._bqstorage_client, max_stream_count=_STREAMS)
    try:
        first = next(pages, None)
    except PermissionDenied:
        # An account that may run a query may always read its result as JSON.
        log.warning("Reading slowly, since the account lacks bigquery.readsessions.create. Grant it to read Arrow.")
        first, pages = None, cursor.query_job.result().to_arrow_iterable()
    if first is not None:
        yield first
    yield from pages
