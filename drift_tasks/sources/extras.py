"""The optional columns of scored rows and of policy terms: a challenger's prediction, and the premium."""

from dataclasses import replace

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources import checks
from drift_tasks.sources.table import Need, Rows, Table
from drift_tasks.sources.tariff.scoring import prediction_needs, score
from drift_tasks.sources.window import Outcomes
from drift_tasks.stats.arrays import Floats


def extra_needs(spec: ModelSpec) -> list[Need]:
    challenger, premium = spec.columns and spec.columns.challenger, _premium(spec)
    needs = prediction_needs(challenger, spec.challenger_tariff) if challenger else []
    return [*needs, Need(premium, "numeric")] if premium else needs


def with_extras(outcomes: Outcomes, spec: ModelSpec, table: Table, rows: Rows, written: Floats) -> Outcomes:
    """Adds the challenger's rate and the earned premium. A row's totals are for its `written` exposure."""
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
    """A severity model's rows are claims, whose premium is not the book's."""
    return spec.columns.premium if spec.columns and not spec.traits.per_claim else None


def _challenger(outcomes: Outcomes, spec: ModelSpec, column: str, table: Table, rows: Rows, written: Floats) -> Floats:
    """NaN where it has not scored a row, as with terms written before it was built."""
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
