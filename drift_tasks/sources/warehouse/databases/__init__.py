"""Lists the supported kinds of database. To add one, subclass `Database` and list it here."""

from drift_tasks.sources.warehouse.database import Database
from drift_tasks.sources.warehouse.databases.bigquery import BigQuery
from drift_tasks.sources.warehouse.databases.databricks import Databricks
from drift_tasks.sources.warehouse.databases.embedded import DuckDb, Sqlite
from drift_tasks.sources.warehouse.databases.mysql import MySql
from drift_tasks.sources.warehouse.databases.oracle import Oracle
from drift_tasks.sources.warehouse.databases.postgres import Postgres
from drift_tasks.sources.warehouse.databases.redshift import Redshift
from drift_tasks.sources.warehouse.databases.snowflake import Snowflake
from drift_tasks.sources.warehouse.databases.sql_server import SqlServer


class Athena(Database):
    backends = ("awsathena",)
    sqlglot_dialect = "athena"
    row_hash = "mod(crc32(to_utf8(json_format(cast(row({columns}) as json)))), {prime})"


DATABASES = [
    kind()
    for kind in (Athena, BigQuery, Databricks, DuckDb, MySql, Oracle, Postgres, Redshift, Snowflake, Sqlite, SqlServer)
]


def database_named(backend: str) -> Database:
    return next((database for database in DATABASES if backend in database.backends), Database())
