"""Adds columns for a run's summary, why it is set aside and an override's factor, and a table of indexed events."""

from datetime import UTC

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, MetaData, Table, Text, select, update

revision = "2"
down_revision = "1"

_AS_THEY_ARE = (
    *("run_id", "model", "version", "period", "reference", "reference_overridden", "mode"),
    *("verdict", "escalate", "factor", "trend_alarm", "digest", "folder"),
)


def upgrade() -> None:
    op.add_column("drift_runs", Column("entry", JSON))
    op.add_column("drift_runs", Column("set_aside", Text))
    op.add_column("drift_sign_offs", Column("factor", Double))
    op.create_table(
        "drift_events",
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), primary_key=True),
        Column("name", Text, primary_key=True),
    )
    _fill_entries()


def _fill_entries() -> None:
    """Builds each run's `entry` from the tables alone, since the run's folder may have been archived."""
    connection, metadata = op.get_bind(), MetaData()
    runs, figures, recalibrations = (
        Table(f"drift_{name}", metadata, autoload_with=connection) for name in ("runs", "figures", "recalibrations")
    )
    for run in connection.execute(select(runs)).mappings().all():
        measured = {row.role: row.detail for row in connection.execute(select(figures).filter_by(run_id=run["run_id"]))}
        applied = connection.execute(select(recalibrations).filter_by(run_id=run["run_id"]).order_by("number"))
        entry = {name: run[name] for name in _AS_THEY_ARE} | {
            "as_at": run["as_at"].isoformat(),
            "extracted_at": run["extracted_at"].replace(tzinfo=run["extracted_at"].tzinfo or UTC).isoformat(),
            "figures": measured.get("monitor"),
            "reference_figures": measured.get("reference"),
            "recalibrations": [{"period": row.period, "factor": row.factor} for row in applied],
        }
        connection.execute(update(runs).filter_by(run_id=run["run_id"]).values(entry=entry))
