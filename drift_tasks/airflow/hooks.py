"""How each provider's hook makes a connection. The URLs that hooks give lose keys, wallets and tokens."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Engine, NullPool, create_engine, make_url

if TYPE_CHECKING:
    from airflow.sdk import Connection

# By the connection's type: the dialect that speaks to the driver which its hook uses.
_DIALECTS = {
    "snowflake": "snowflake://",
    "mssql": "mssql+pymssql://",
    "oracle": "oracle+oracledb://",
    "databricks": "databricks://",
    "redshift": "redshift+redshift_connector://",
    "gcpbigquery": "bigquery://?user_supplied_client=true",
    "google_cloud_platform": "bigquery://?user_supplied_client=true",
}
_POSTGRES_OPTIONS = ("ssl", "gss", "krb", "channel_binding", "options", "target_session_attrs")


def sql_hook(connection: "Connection") -> Any:
    """Where one type of connection serves a whole cloud, Airflow's own choice of hook is not the one for SQL."""
    if connection.conn_type == "databricks":
        from airflow.providers.databricks.hooks.databricks_sql import DatabricksSqlHook

        return DatabricksSqlHook(connection.conn_id)
    if connection.conn_type in ("gcpbigquery", "google_cloud_platform"):
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

        return BigQueryHook(gcp_conn_id=connection.conn_id, use_legacy_sql=False)
    return connection.get_hook()


def hook_url(connection: "Connection", hook: Any) -> URL:
    """Whole for the databases that are opened here. For a warehouse it only names the dialect."""
    if dialect := _dialect(connection, hook):
        return make_url(dialect)
    try:
        url = hook.sqlalchemy_url
    except NotImplementedError:
        url = make_url(hook.get_uri())
    if url.get_backend_name() == "postgresql":
        # The provider leaves these out of its URL, which would quietly turn off certificate checks.
        extra = connection.extra_dejson
        url = url.update_query_dict({key: str(extra[key]) for key in extra if key.startswith(_POSTGRES_OPTIONS)})
    return url


def hook_engine(connection: "Connection", hook: Any) -> Engine:
    if dialect := _dialect(connection, hook):
        return create_engine(dialect, poolclass=NullPool, creator=_connector(dialect, hook))
    return hook.get_sqlalchemy_engine({"poolclass": NullPool})


def _dialect(connection: "Connection", hook: Any) -> str | None:
    if connection.conn_type == "mssql" and hook.sqlalchemy_scheme != "mssql+pymssql":
        return None  # the connection asks for another driver than the hook's own
    return _DIALECTS.get(connection.conn_type or "")


def _connector(dialect: str, hook: Any) -> Callable[[], Any]:
    if dialect.startswith("bigquery"):
        from google.cloud.bigquery import dbapi

        # The hook's engine drops impersonation and keys from Secret Manager, and acts as the worker itself.
        return lambda: dbapi.connect(hook.get_client(project_id=hook.project_id, location=hook.location))
    if dialect.startswith("redshift"):
        # Without the hook's decorator, which tries a refused login five times.
        return lambda: inspect.unwrap(type(hook).get_conn)(hook)
    return hook.get_conn
