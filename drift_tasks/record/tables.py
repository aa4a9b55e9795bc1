"""The history's tables. Releases have only ever added tables and nullable columns, which `upgrade` then creates."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    Date,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    inspect,
    select,
)
from sqlalchemy.schema import CreateColumn

from drift_tasks.errors import InputError

REVISION = 3  # raise it with any change to the tables


class Instant(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no time zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


metadata = MetaData()

schema = Table("drift_schema", metadata, Column("version_num", Text, primary_key=True))

runs = Table(
    "drift_runs",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("model", Text, nullable=False, index=True),
    Column("version", Text, nullable=False),
    Column("period", Text, nullable=False),
    Column("period_start", Date, nullable=False),
    Column("period_months", Integer, nullable=False),
    Column("reference", Text, nullable=False),
    Column("reference_overridden", Boolean, nullable=False),
    Column("mode", Text, nullable=False),
    Column("as_at", Date, nullable=False),
    Column("extracted_at", Instant, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("textbook_verdict", Text),
    Column("escalate", Boolean, nullable=False),
    Column("factor", Double),
    Column("trend_alarm", Boolean),
    Column("digest", Text, nullable=False),
    Column("folder", Text, nullable=False),
    Column("seal_sha256", Text, nullable=False),
    Column("superseded_by", Text),
    Column("entry", JSON),
    Column("set_aside", Text),
)

FIGURES = ("actual", "expected", "ae", "gini", "expected_gini", "gmcb", "lmcb", "psi")

figures = Table(
    "drift_figures",
    metadata,
    Column("run_id", Text, ForeignKey(runs.c.run_id), primary_key=True),
    Column("role", Text, primary_key=True),
    Column("period", Text, nullable=False),
    *(Column(name, Double) for name in FIGURES),
    Column("detail", JSON, nullable=False),
)

features = Table(
    "drift_features",
    metadata,
    Column("run_id", Text, ForeignKey(runs.c.run_id), primary_key=True),
    Column("feature", Text, primary_key=True),
    Column("psi", Double),
)

recalibrations = Table(
    "drift_recalibrations",
    metadata,
    Column("run_id", Text, ForeignKey(runs.c.run_id), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("period", Text, nullable=False),
    Column("factor", Double, nullable=False),
)

sign_offs = Table(
    "drift_sign_offs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Text, ForeignKey(runs.c.run_id), nullable=False),
    Column("decision", Text, nullable=False),
    Column("verdict", Text),
    Column("signed_by", Text, nullable=False),
    Column("signed_at", Instant, nullable=False),
    Column("reason", Text, nullable=False),
    Column("factor", Double),
    Column("due", Date),
)

live_changes = Table(
    "drift_changes",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("run_id", Text, ForeignKey(runs.c.run_id), nullable=False),
    Column("recorded_by", Text, nullable=False),
    Column("recorded_at", Instant, nullable=False),
    Column("reason", Text, nullable=False),
    Column("changes", JSON, nullable=False),
)

events = Table(
    "drift_events",
    metadata,
    Column("run_id", Text, ForeignKey(runs.c.run_id), primary_key=True),
    Column("name", Text, primary_key=True),
)

mails = Table(
    "drift_mails",
    metadata,
    Column("mail_key", Text, primary_key=True),
    Column("recipient", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("period", Text, nullable=False),
    Column("run_id", Text),
    Column("state", Text, nullable=False),
    Column("changed_at", Instant, nullable=False),
)


def is_up_to_date(connection: Connection) -> bool:
    revision = int(connection.scalar(select(schema)) or 0) if inspect(connection).has_table(schema.name) else 0
    if revision > REVISION:
        raise InputError("The history was written by a later release. Upgrade drift-tasks.")
    return revision == REVISION


def upgrade(connection: Connection) -> None:
    """Creates the tables and columns that the database lacks, unless another process has just done so."""
    if is_up_to_date(connection):
        return
    metadata.create_all(connection)
    for table in metadata.sorted_tables:
        present = {column["name"] for column in inspect(connection).get_columns(table.name)}
        for column in table.columns:
            if column.name not in present:
                connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD {CreateColumn(column).compile(connection)}")
    connection.execute(schema.delete())
    connection.execute(schema.insert(), {"version_num": str(REVISION)})
