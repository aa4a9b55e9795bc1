"""Adds a due date to each sign-off, and a table of the rate changes that people record as live."""

from alembic import op
from sqlalchemy import JSON, Column, Date, DateTime, ForeignKey, Integer, Text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("drift_sign_offs", Column("due", Date))
    op.create_table(
        "drift_changes",
        Column("id", Integer, primary_key=True),
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), nullable=False),
        Column("recorded_by", Text, nullable=False),
        Column("recorded_at", DateTime(timezone=True), nullable=False),
        Column("reason", Text, nullable=False),
        Column("changes", JSON, nullable=False),
    )
