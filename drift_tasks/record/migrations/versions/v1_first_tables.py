"""Runs, their figures, sign-offs and the ledger of mail."""

from alembic import op
from sqlalchemy import JSON, Boolean, Column, Date, DateTime, Double, ForeignKey, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "drift_runs",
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
        Column("extracted_at", DateTime(timezone=True), nullable=False),
        Column("verdict", Text, nullable=False),
        Column("textbook_verdict", Text),
        Column("escalate", Boolean, nullable=False),
        Column("factor", Double),
        Column("trend_alarm", Boolean),
        Column("digest", Text, nullable=False),
        Column("folder", Text, nullable=False),
        Column("seal_sha256", Text, nullable=False),
        Column("superseded_by", Text),
    )
    op.create_table(
        "drift_figures",
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), primary_key=True),
        Column("role", Text, primary_key=True),
        Column("period", Text, nullable=False),
        *(
            Column(name, Double)
            for name in ("actual", "expected", "ae", "gini", "expected_gini", "gmcb", "lmcb", "psi")
        ),
        Column("detail", JSON, nullable=False),
    )
    op.create_table(
        "drift_features",
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), primary_key=True),
        Column("feature", Text, primary_key=True),
        Column("psi", Double),
    )
    op.create_table(
        "drift_recalibrations",
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("period", Text, nullable=False),
        Column("factor", Double, nullable=False),
    )
    op.create_table(
        "drift_sign_offs",
        Column("id", Integer, primary_key=True),
        Column("run_id", Text, ForeignKey("drift_runs.run_id"), nullable=False),
        Column("decision", Text, nullable=False),
        Column("verdict", Text),
        Column("signed_by", Text, nullable=False),
        Column("signed_at", DateTime(timezone=True), nullable=False),
        Column("reason", Text, nullable=False),
    )
    op.create_table(
        "drift_mails",
        Column("mail_key", Text, primary_key=True),
        Column("recipient", Text, primary_key=True),
        Column("model", Text, nullable=False),
        Column("period", Text, nullable=False),
        Column("run_id", Text),
        Column("state", Text, nullable=False),
        Column("changed_at", DateTime(timezone=True), nullable=False),
    )
