"""Refuses values and units on which a verdict would be wrong."""

import numpy as np

from drift_tasks.errors import InputError, Part, Private, Setting
from drift_tasks.families import Family
from drift_tasks.sources.table import Rows, Table
from drift_tasks.sources.window import Outcomes
from drift_tasks.stats.arrays import Flags, Floats

# Predictions are taken to follow exposure, or not to, when their elasticity to it is this close to 1, or to 0.
_ELASTICITY_BAND = 0.3
_LEAST_SPREAD = 0.05  # of log exposure; below it, rates and totals cannot be told apart
_FEWEST_ROWS = 10  # from which an elasticity is estimated
_CLEAR_ELASTICITY = 5  # standard errors from 0; so many because the run is refused on this evidence
_SLIGHT_SLOPE = 0.15  # a slope of log A/E on log exposure below this confirms the units; wrong ones give 1
_CLEAR_SLOPE = 3  # standard errors; a slope within this of 0, and further than this from 1, also confirms them

# For telling whether `actual` holds totals, as it must, or means per unit of exposure.
_ROUNDING = 0.005  # the largest error in a number that was saved to two decimals
_LOOSEST_WHOLE = 0.25  # with more room for rounding than this, too many numbers would pass as whole
_FEWEST_FREQUENCIES = 5  # rows that look like frequencies; fewer may be shared claims, or typing errors
_NEARLY_ALL = 0.9  # of those rows must give a whole count; a capped count or exposure spoils a few
_SUSPECT_SLOPE, _CERTAIN_SLOPE = -0.5, -0.8  # of log A/E on log exposure: totals give about 0, and means about −1
_AE_AS_MEANS = (0.3, 2)  # multiplying by exposure must leave A/E in this range, which allows for young claims
_LEAST_SPREAD_FOR_MEANS = 0.1  # of log exposure; the lengths of months differ by less, and go with the seasons
_SLOPE_Z = 4  # standard errors below 0, which chance passes about once in 30,000 windows


def refuse(
    bad: Flags,
    values: Floats,
    *,
    column: str,
    table: Table,
    fault: str,
    fix: str | tuple[Part, ...],
    rows: Rows = None,
) -> None:
    """Raises an error that counts the `bad` values and locates the first. `rows` are the values' table rows."""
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
            *((fix,) if isinstance(fix, str) else fix),
        )


def check_predictions(predicted: Floats, column: str, table: Table, rows: Rows) -> None:
    refuse(
        ~((predicted > 0) & (predicted < np.inf)),
        predicted,
        column=column,
        table=table,
        rows=rows,
        fault="missing, zero, negative or infinite",
        fix="Every row with exposure needs a positive prediction: score those rows, or leave them out.",
    )


def check_probabilities(rate: Floats, column: str, table: Table, rows: Rows) -> None:
    fix = "A probability lies strictly between 0 and 1; divide a percentage by 100."
    refuse(rate >= 1, rate, column=column, table=table, rows=rows, fault="1 or more a trial", fix=fix)


def check_prediction_units(outcomes: Outcomes, cover: Floats, declared: str, column: str, table: str) -> None:
    """Refuses predictions declared as rates that behave as totals, or the reverse.

    Totals rise in proportion to a row's `cover`, and rates do not. Rates that do rise pass if the outcomes rise too.
    """
    size = np.log(cover)
    if len(size) < _FEWEST_ROWS or size.std() < _LEAST_SPREAD:
        return
    elasticity, error = _slope(size, np.log(outcomes.predicted))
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


def check_actual_is_total(outcomes: Outcomes, family: Family, column: str, table: str) -> None:
    """A GLM's target is often stored as a mean with a weight. Read as a total, it would look like a change of level."""
    labelled = ~np.isnan(outcomes.actual)
    actual, exposure, rate = (each[labelled] for each in (outcomes.actual, outcomes.exposure, outcomes.predicted))
    is_frequency = not family.has_amounts and _whole_once_multiplied(actual[actual > 0], exposure[actual > 0])
    if is_frequency or _falls_with_exposure(actual, exposure, exposure * rate, family):
        unit = {"time": "unit of exposure", "claims": "claim", "trials": "trial"}[family.exposed_to]
        raise InputError(
            f"Column {column!r} of {table} holds outcomes per {unit}. `actual` must be each row's "
            f"{'total amount' if family.has_amounts else 'count'}: multiply it by the column given as exposure."
        )


def _whole_once_multiplied(actual: Floats, exposure: Floats) -> bool:
    """Whether `actual` looks like a frequency: actual × exposure is a whole number where a count's would not be."""
    counts, slack = actual * exposure, _ROUNDING * (actual + exposure)
    is_fraction = np.abs(actual - actual.round()) > 2 * _ROUNDING
    is_informative = (is_fraction | (exposure < 1)) & (np.abs(counts - actual) > 2 * slack) & (slack < _LOOSEST_WHOLE)
    is_whole = (np.abs(counts - counts.round().clip(1)) <= slack)[is_informative]
    return len(is_whole) >= _FEWEST_FREQUENCIES and bool(is_whole.mean() >= _NEARLY_ALL)


def _falls_with_exposure(actual: Floats, exposure: Floats, expected: Floats, family: Family) -> bool:
    """Among the rows with an outcome, regresses log(actual / its expected value given an outcome) on log exposure.

    The slope is about 0 for totals, however the chance of a claim varies with exposure, and about −1 for means.
    """
    claimed = actual > 0
    size = np.log(exposure[claimed])
    if len(size) < _FEWEST_ROWS or size.std() < _LEAST_SPREAD_FOR_MEANS:
        return False
    if not _AE_AS_MEANS[0] < actual @ exposure / expected.sum() < _AE_AS_MEANS[1]:
        return False  # read as means, the outcomes would still be far from the predictions
    ratio = (actual * _chance_of_outcome(expected, len(size)) / expected)[claimed]
    slope, error = _slope(size, np.log(ratio))
    if family.per_claim:
        slope -= _slope_from_averaging(ratio[size == 0])
    if slope > -_SLOPE_Z * error:
        return False
    # A total loss ends its cover, so short terms can really have dearer claims. Then the totals fit the predictions.
    as_totals, as_means = (abs(np.log(total / expected.sum())) for total in (actual.sum(), actual @ exposure))
    return bool(slope < (_SUSPECT_SLOPE if as_means < as_totals else _CERTAIN_SLOPE))


def _chance_of_outcome(expected: Floats, rows_with_one: int) -> Floats:
    """1 − exp(−c × expected) for each row, where c makes the chances add up to the `rows_with_one`."""
    if rows_with_one == len(expected):
        return np.ones(len(expected))
    scale, chance = 0.0, np.zeros(len(expected))
    # Newton's method climbs to c from below, and stops within 1% of the rows with, or without, an outcome.
    while (short := rows_with_one - chance.sum()) > min(rows_with_one, len(expected) - rows_with_one) / 100:
        scale += short / (expected @ (1 - chance))
        chance = -np.expm1(-scale * expected)
    return chance


def _slope_from_averaging(single: Floats) -> float:
    """The slope on log claim count that averaging alone causes, measured on random pairs of `single` claims."""
    if len(single) < _FEWEST_ROWS:
        return 0.0
    shuffled = np.random.default_rng(0).permutation(np.sort(single))
    return float(np.mean(np.log2((shuffled + np.roll(shuffled, 1)) / 2 / shuffled)))


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    """The least-squares slope of y on x, and its standard error."""
    x, y = x - x.mean(), y - y.mean()
    spread = np.dot(x, x)
    slope = np.dot(x, y) / spread
    return slope, np.sqrt(max(np.dot(y, y) / spread - slope**2, 0) / (len(x) - 2))


def _outcomes_acquit(actual: Floats, expected: Floats, size: Floats) -> bool:
    """Whether the outcomes confirm the declared units: log A/E has a slope on `size` of 0 if so, and 1 if not."""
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
