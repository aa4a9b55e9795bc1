"""The optional columns of scored rows and policy terms: a challenger, the premium, the version and the written day."""

from dataclasses import replace

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources import checks
from drift_tasks.sources.table import Kind, Need, Rows, Table
from drift_tasks.sources.tariff.scoring import prediction_needs, score
from drift_tasks.sources.window import Outcomes, Window
from drift_tasks.stats.arrays import Floats


def extra_needs(spec: ModelSpec) -> list[Need]:
    challenger = spec.columns and spec.columns.challenger
    needs = prediction_needs(challenger, spec.challenger_tariff) if challenger else []
    kinds: dict[Kind, str | None] = {
        "numeric": _premium(spec),
        "categorical": version_column(spec),
        "day": written_column(spec),
    }
    return needs + [Need(column, kind) for kind, column in kinds.items() if column]


def with_extras(outcomes: Outcomes, spec: ModelSpec, table: Table, rows: Rows, written: Floats) -> Outcomes:
    """Adds the challenger's rate and the earned premium. Totals in the table are for the `written` exposure."""
    if spec.challenger_tariff:
        outcomes = replace(outcomes, challenger=score(spec.challenger_tariff, spec, table, rows).rate)
    elif spec.columns and spec.columns.challenger:
        rate = _challenger(outcomes, spec, spec.columns.challenger, table, rows, written)
        outcomes = replace(outcomes, challenger=rate)
    if column := _premium(spec):
        premium = table.read(column, "numeric", rows)
        fix = "Every row with exposure needs its premium; write 0 where there is none."
        bad = ~np.isfinite(premium)
        checks.refuse(bad, premium, column=column, table=table, rows=rows, fault="missing or infinite", fix=fix)
        outcomes = replace(outcomes, premium=premium * (outcomes.exposure / written))
    return outcomes


def _premium(spec: ModelSpec) -> str | None:
    """The premium column. None for a severity model, whose rows are claims and so do not hold the book's premium."""
    return spec.columns.premium if spec.columns and not spec.traits.per_claim else None


def _challenger(outcomes: Outcomes, spec: ModelSpec, column: str, table: Table, rows: Rows, written: Floats) -> Floats:
    """The challenger's rate for each row; NaN where it has no score, as for terms written before it was built."""
    given, declared = table.read(column, "numeric", rows), spec.predicted_is or "rate"
    scored = ~np.isnan(given)
    checks.check_predictions(np.where(scored, given, 1), column, table, rows)
    rate = given / written if declared == "total" else given
    if scored.any():
        own = Outcomes(outcomes.actual[scored], outcomes.exposure[scored], rate[scored])
        checks.check_prediction_units(own, written[scored], declared, column, table.name)
    if spec.traits.is_binary:
        checks.check_probabilities(rate, column, table, rows)
    return rate


def version_column(spec: ModelSpec) -> str | None:
    return spec.columns.version if spec.columns else None


def written_column(spec: ModelSpec) -> str | None:
    """The column of written dates. For a 0/1 outcome, such as a sale or a renewal, the row's own date will do."""
    if spec.columns is None:
        return None
    dates_a_trial = spec.traits.is_binary and any(change.written_from or change.trend for change in spec.recalibrations)
    return spec.columns.written_date or (spec.columns.date if dates_a_trial else None)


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
