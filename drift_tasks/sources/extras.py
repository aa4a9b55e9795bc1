"""Reads the columns that scored rows and policy terms share: scores, premium, features, version and written day."""

from functools import partial

import numpy as np

from drift_tasks.config.spec import Columns, ModelSpec
from drift_tasks.sources import checks
from drift_tasks.sources.table import Kind, Need, Rows, Table, read_feature
from drift_tasks.sources.tariff.scoring import prediction_needs, score
from drift_tasks.sources.window import Outcomes, Window, WindowInfo
from drift_tasks.stats.arrays import Floats


def columns_of(spec: ModelSpec) -> Columns:
    """The columns' names. Policy and claim tables need not give any, as theirs have defaults."""
    return spec.columns or Columns()


def extra_needs(spec: ModelSpec) -> list[Need]:
    challenger = columns_of(spec).challenger
    needs = prediction_needs(challenger, spec.challenger_tariff) if challenger else []
    kinds: dict[Kind, str | None] = {
        "numeric": _premium(spec),
        "categorical": version_column(spec),
        "day": written_column(spec),
    }
    return needs + [Need(column, kind) for kind, column in kinds.items() if column]


def read_scores(
    spec: ModelSpec, table: Table, rows: Rows, actual: Floats, exposure: Floats, written: Floats
) -> tuple[Outcomes, list[str]]:
    """The `rows` with their checked rates, challenger's rates and earned premium, and a rating table's notes on them.

    A prediction that is a total, and the premium, are for the `written` exposure, of which `exposure` is earned.
    """

    def stored_rates(column: str, *, may_be_missing: bool) -> Floats:
        given, declared = table.read(column, "numeric", rows), spec.predicted_is or "rate"
        rate = given / written if declared == "total" else given
        checks.check_predictions(np.where(np.isnan(given), 1, given) if may_be_missing else given, column, table, rows)
        known = ~np.isnan(given) if may_be_missing else slice(None)
        scored = Outcomes(actual, exposure, rate).only(known)
        checks.check_prediction_units(scored, written[known], declared, column, table.name)
        return rate

    columns = columns_of(spec)
    scores = spec.tariff and score(spec.tariff, spec, table, rows)
    predicted = scores.rate if scores else stored_rates(columns.predicted, may_be_missing=False)
    challenger = premium = None
    if spec.challenger_tariff:
        challenger = score(spec.challenger_tariff, spec, table, rows).rate
    elif columns.challenger:  # it has no score for terms that were written before it was built
        challenger = stored_rates(columns.challenger, may_be_missing=True)
        if spec.traits.is_binary:
            checks.check_probabilities(challenger, columns.challenger, table, rows)
    if column := _premium(spec):
        premium = table.read(column, "numeric", rows)
        fix = "Every row with exposure needs its premium; write 0 where there is none."
        bad = ~np.isfinite(premium)
        checks.refuse(bad, premium, column=column, table=table, rows=rows, fault="missing or infinite", fix=fix)
        premium = premium * (exposure / written)
    return Outcomes(actual, exposure, predicted, challenger=challenger, premium=premium), scores.notes if scores else []


def table_window(
    spec: ModelSpec, table: Table, rows: Rows, info: WindowInfo, outcomes: Outcomes, start_date: str | None = None
) -> Window:
    """A window that reads its other columns from the table's `rows`. The written day defaults to `start_date`."""
    version, written = version_column(spec), written_column(spec) or start_date
    return Window(
        info,
        exposure=lambda: outcomes.exposure,
        outcomes=lambda: outcomes,
        feature=partial(read_feature, table, spec, rows=rows),
        version=lambda: table.read(version, "categorical", rows) if version else None,
        written=lambda: table.read(written, "day", rows) if written else None,
    )


def _premium(spec: ModelSpec) -> str | None:
    """The premium column. None for a severity model, whose rows are claims and so do not hold the book's premium."""
    return None if spec.traits.per_claim else columns_of(spec).premium


def version_column(spec: ModelSpec) -> str | None:
    return columns_of(spec).version


def written_column(spec: ModelSpec) -> str | None:
    """The column of written dates. For a 0/1 outcome, such as a sale or a renewal, the row's own date will do."""
    dates_a_trial = spec.traits.is_binary and any(change.written_from or change.trend for change in spec.recalibrations)
    return columns_of(spec).written_date or (columns_of(spec).date if dates_a_trial else None)
