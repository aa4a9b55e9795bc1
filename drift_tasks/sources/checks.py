"""Refuses values and units on which a verdict would be wrong."""

import numpy as np

from drift_tasks.errors import InputError, Part, Private, Setting
from drift_tasks.sources.table import Rows, Table
from drift_tasks.sources.window import Outcomes
from drift_tasks.stats.arrays import Flags, Floats

# Predictions are taken to follow exposure, or not to, when their elasticity to it is this close to 1, or to 0.
_ELASTICITY_BAND = 0.3
_LEAST_SPREAD = 0.05  # of log exposure; below it, rates and totals cannot be told apart
_FEWEST_ROWS = 10  # from which an elasticity is estimated
_CLEAR_ELASTICITY = 5  # standard errors: a run is refused on it, so chance must never give it
_NEARLY_WHOLE = 0.01  # a count that was stored to two decimals
_FEWEST_FRACTIONS = 5  # fewer may be shared claims, or slips
_SLIGHT_SLOPE = 0.15  # of the slope of 1 that a wrong declaration gives
_CLEAR_SLOPE = 3  # standard errors from either slope


def refuse(
    bad: Flags,
    values: Floats,
    *,
    column: str,
    table: Table,
    fault: str,
    mend: str | tuple[Part, ...],
    rows: Rows = None,
) -> None:
    """`rows` says which of the table's rows `bad` and `values` belong to."""
    count = np.count_nonzero(bad)
    if count:
        first = int(bad.argmax())
        example = "NULL or NaN" if np.isnan(values[first]) else f"{values[first]:.10g}"
        place = table.place(first if rows is None else int(rows[first]))
        many = "1 row" if count == 1 else f"{count:,} rows"
        raise InputError(
            f"Column {column!r} of {table.name} is {fault} in {many}",
            Private(f" (for example {example})"),
            f", first in {place}. " if place else ". ",
            *((mend,) if isinstance(mend, str) else mend),
        )


def check_predictions(predicted: Floats, column: str, table: Table, rows: Rows) -> None:
    refuse(
        ~((predicted > 0) & (predicted < np.inf)),
        predicted,
        column=column,
        table=table,
        rows=rows,
        fault="missing, zero, negative or infinite",
        mend="Every row with exposure needs a positive prediction: score those rows, or leave them out.",
    )


def check_probabilities(rate: Floats, column: str, table: Table, rows: Rows) -> None:
    mend = "A probability lies strictly between 0 and 1; divide a percentage by 100."
    refuse(rate >= 1, rate, column=column, table=table, rows=rows, fault="1 or more a trial", mend=mend)


def check_prediction_units(outcomes: Outcomes, cover: Floats, declared: str, column: str, table: str) -> None:
    """Totals rise in proportion to a row's `cover`, and rates do not. The outcomes can acquit rates that do."""
    size = np.log(cover)
    size -= size.mean()
    spread = np.dot(size, size)
    if len(size) < _FEWEST_ROWS or spread < len(size) * _LEAST_SPREAD**2:
        return
    log_rate = np.log(outcomes.predicted)
    log_rate -= log_rate.mean()
    elasticity = np.dot(size, log_rate) / spread
    error = np.sqrt(max(np.dot(log_rate, log_rate) / spread - elasticity**2, 0) / (len(size) - 2))
    # A wrong declaration multiplies, or divides, each rate by its exposure once too often.
    direction = 1 if declared == "rate" else -1
    if abs(direction * elasticity - 1) > _ELASTICITY_BAND or direction * elasticity < _CLEAR_ELASTICITY * error:
        return
    if declared == "rate":
        if _outcomes_acquit(outcomes.actual, outcomes.predicted * outcomes.exposure, -size):
            return
        raise InputError(
            f"Column {column!r} of {table} is declared as a rate, but it is proportional to exposure, so it already "
            "includes exposure. Set ",
            Setting("predicted_is"),
            " to total, or supply the rate per unit of exposure.",
        )
    raise InputError(
        f"Column {column!r} of {table} is declared as a total, but it does not rise with exposure, so it is a rate. "
        "Set ",
        Setting("predicted_is"),
        " to rate, or supply predictions that include exposure.",
    )


def check_actual_is_total(actual: Floats, exposure: Floats, column: str, table: str) -> None:
    """Counts that are whole only once they are multiplied by exposure are frequencies."""
    rows = np.flatnonzero(actual > 0)
    given, counts = actual[rows], actual[rows] * exposure[rows]
    fractions = np.count_nonzero(np.abs(given - given.round()) > _NEARLY_WHOLE)
    if fractions >= _FEWEST_FRACTIONS and np.allclose(counts, counts.round().clip(1), rtol=0, atol=_NEARLY_WHOLE):
        raise InputError(
            f"Column {column!r} of {table} holds outcomes per unit of exposure. "
            "`actual` must be each row's count: multiply it by exposure."
        )


def _outcomes_acquit(actual: Floats, expected: Floats, size: Floats) -> bool:
    """The slope of log A/E on `size` is 0 if the declaration is right, and about 1 if it is wrong."""
    labelled = ~np.isnan(actual)
    actual, expected, size = actual[labelled], expected[labelled], size[labelled]
    if not actual.sum():
        return False
    expected = expected * (actual.sum() / expected.sum())
    size = size - np.average(size, weights=expected)
    information = np.dot(expected, size**2)
    score, error = np.dot(actual, size), np.linalg.norm((actual - expected) * size)
    margin = _CLEAR_SLOPE * error
    is_slight = score <= _SLIGHT_SLOPE * information
    fits_0_and_not_1 = score < min(margin, information - margin)
    return bool(is_slight or fits_0_and_not_1)
