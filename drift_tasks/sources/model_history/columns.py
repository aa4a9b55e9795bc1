"""The columns that say which model scored a row, and when its term was written."""

from dataclasses import replace

from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources.table import Need, Rows, Table
from drift_tasks.sources.window import Window


def version_column(spec: ModelSpec) -> str | None:
    return spec.columns.version if spec.columns else None


def written_column(spec: ModelSpec) -> str | None:
    """A sale or a renewal is written on the day that it happens, so its own date will do."""
    if spec.columns is None:
        return None
    dates_a_trial = spec.traits.is_binary and any(change.written_from or change.trend for change in spec.recalibrations)
    return spec.columns.written_date or (spec.columns.date if dates_a_trial else None)


def history_needs(spec: ModelSpec) -> list[Need]:
    version, written = version_column(spec), written_column(spec)
    needs = [Need(version, "categorical")] if version else []
    return [*needs, Need(written, "day")] if written else needs


def with_history_columns(
    window: Window, spec: ModelSpec, table: Table, rows: Rows, start_date: str | None = None
) -> Window:
    """Lets the window read the version and written day of its `rows`. The day defaults to the `start_date` column."""
    version, written = version_column(spec), written_column(spec) or start_date
    return replace(
        window,
        version=lambda: table.read(version, "categorical", rows) if version else None,
        written=lambda: table.read(written, "day", rows) if written else None,
    )
