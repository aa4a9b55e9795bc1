"""Each row's reported share, seasonal factor and inflation, and how far the window as a whole has developed."""

from datetime import date

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.days import DayRanges, day_number, first_day, month_of, months_at_close, to_date
from drift_tasks.development.facts import YOUNG_MONTHS, AmountBasis, Maturity
from drift_tasks.development.patterns import ALL, LEAST_TO_GROSS_UP, MAX_GROUPS, Patterns
from drift_tasks.errors import InputError
from drift_tasks.periods import DAYS_A_YEAR
from drift_tasks.stats.arrays import Categories, Floats, Integers
from drift_tasks.stats.binning import MISSING

LEAST_SHARE = 1e-6  # the reported share of cover after the as-at date, so that no row expects exactly 0
_DAYS_AHEAD = 3660  # ten years: further than any run needs


def needs_months(spec: ModelSpec) -> bool:
    return bool(spec.development_by_age or spec.seasonal_factors or spec.indexation)


def adjustment(
    predicted: Floats,
    exposure: Floats,
    spec: ModelSpec,
    role: str,
    spans: DayRanges | None,
    patterns: Patterns | None,
    segments: Categories | None,
) -> tuple[dict[str, np.ndarray], Maturity]:
    """The factors that scale each row's expected outcome, and the window's maturity.

    They are `reported_share`, `season` and `index` (inflation), each only where it applies. Their product is the
    average of their daily products, so splitting a row into shorter ones changes nothing.
    """
    factors: dict[str, np.ndarray] = {}
    maturity = Maturity(basis="declared_mature" if spec.development == "mature" else "assumed_mature")
    if isinstance(spec.development, Development) and spec.development.reported:
        share = getattr(spec.development.reported, "monitor" if role == "monitor" else "reference")
        factors["reported_share"] = np.full(len(predicted), share)
        maturity = Maturity(basis="pattern", reported_share=share)
    if spans is None:
        return factors, maturity

    calendar = _Calendar(spans, len(predicted))
    weight, applied = np.ones(len(calendar.months)), np.ones(1)
    if (season := seasonal_factors(spec, calendar.months)) is not None:
        weight, applied = season, calendar.average(season[None])
        factors["season"] = applied
    if (index := _index(spec, calendar.months)) is not None:
        weight = weight * index
        both = calendar.average(weight[None])
        factors["index"], applied = both / applied, both
    if patterns is None:
        return factors, maturity

    names, codes = _segments(segments)
    ages = patterns.ages(calendar.months)
    shares = np.array([patterns.shares(name, ages) for name in names]).clip(LEAST_SHARE)
    expected = weight * calendar.totals(predicted * exposure, codes, len(names))
    if patterns.counts:
        # A severity's rows are the claims with a cost so far, so they are grossed up for those still to come.
        counted = np.array([patterns.counts.shares(name, ages) for name in names]).clip(LEAST_SHARE)
        shares, expected = shares / counted, expected / counted.clip(LEAST_TO_GROSS_UP)
    factors["reported_share"] = calendar.average(weight * shares, codes) / applied
    maturity = maturity_of(patterns, names, calendar.months, expected, spec.thresholds.min_reported)
    return factors, maturity if role == "monitor" else maturity.model_copy(update={"triangles": {}})


class _Calendar:
    """Moves between values by month and values by row, through running sums over the days."""

    def __init__(self, spans: DayRanges, rows: int) -> None:
        first = spans.start.min()
        self._start, self._end = (np.broadcast_to(days - first, rows) for days in (spans.start, spans.end))
        self.months, self._month_of_day = np.unique(month_of(np.arange(first, spans.end.max())), return_inverse=True)

    def average(self, monthly: Floats, segment: Integers | int = 0) -> Floats:
        running = np.pad(monthly[:, self._month_of_day].cumsum(axis=1), ((0, 0), (1, 0)))
        averages = running[segment, self._end] - running[segment, self._start]
        averages /= self._end - self._start
        # Rounding clears the noise of the subtraction, which would break ties between rows.
        return averages.round(12, out=averages)

    def totals(self, values: Floats, segment: Integers | int, segments: int) -> Floats:
        """Spreads each row's value evenly over its days, and sums by segment and month."""
        days = len(self._month_of_day)
        end_to_end = DayRanges(segment * days + self._start, segment * days + self._end)
        by_day = end_to_end.spread(values, segments * days).reshape(segments, days).clip(0)
        return np.array([np.bincount(self._month_of_day, row) for row in by_day])


def seasonal_factors(spec: ModelSpec, months: Integers) -> Floats | None:
    factors = spec.seasonal_factors
    return None if factors is None else np.repeat(factors, 12 // len(factors))[months % 12]


def _index(spec: ModelSpec, months: Integers) -> Floats | None:
    if spec.indexation is None:
        return None
    middle = (first_day(months) + first_day(months + 1)) / 2
    return (1 + spec.indexation.annual_rate) ** ((middle - day_number(spec.indexation.base_date)) / DAYS_A_YEAR)


def _segments(segments: Categories | None) -> tuple[list[str], Integers | int]:
    if segments is None:
        return [ALL], 0
    present = np.bincount(segments.codes + 1, minlength=len(segments.names) + 1) > 0
    if present.sum() > MAX_GROUPS:
        raise InputError(f"development.by has more than {MAX_GROUPS} segments. Name a column that groups them.")
    names = [name for name, used in zip([MISSING, *segments.names], present, strict=True) if used]
    return names, (np.cumsum(present, dtype=np.int32) - 1).take(segments.codes + 1)


def maturity_of(patterns: Patterns, segments: list[str], months: Integers, ultimate: Floats, enough: float) -> Maturity:
    """The share of a window developed so far: Σ ultimate × share / Σ ultimate, over segments and accident months."""
    days = patterns.valued + np.arange(_DAYS_AHEAD)
    ages = months_at_close(days)[:, None] - months

    def developed(pattern: Patterns, ages: Floats) -> Floats:
        known = [pattern.shares(name, ages) @ row for name, row in zip(segments, ultimate, strict=True)]
        return np.sum(known, axis=0) / ultimate.sum()

    share = developed(patterns, ages)
    waits = [patterns.facts.look_again] if patterns.facts.look_again else []
    if share[0] < enough:
        waits.append(to_date(days[np.argmax(share >= min(enough, share.max()))]))
    of_window = {
        "reported_share": max(round(float(share[0]), 9), LEAST_SHARE),
        "relative_se": round(patterns.relative_se(segments, ages[0], ultimate), 9),
        "still_to_move": round(float(np.abs(share - share[0]).max()), 9),
        "uncapped_share": patterns.uncapped
        and max(round(float(developed(patterns.uncapped, ages[0])), 9), LEAST_SHARE),
        "look_again": max(waits, default=None),
    }
    return Maturity.model_validate(dict(patterns.facts) | of_window)


def with_amounts(maturity: Maturity, spec: ModelSpec, end: date | None, as_at: date | None) -> Maturity:
    """Records how the window's amounts are developed, or why they count as final. `end` is the day after it."""
    if not spec.traits.has_amounts:
        return maturity
    if as_at and maturity.look_again and maturity.look_again <= as_at:
        # That day has passed, so the wait is for the next valuation, whose date is not known.
        maturity = maturity.model_copy(update={"look_again": None})
    return maturity.model_copy(update={"amounts": maturity.amounts or _amount_basis(spec, end, as_at)})


def _amount_basis(spec: ModelSpec, end: date | None, as_at: date | None) -> AmountBasis:
    development = spec.development
    if development == "mature" or (isinstance(development, Development) and development.amounts == "settled"):
        return "declared_settled"
    if isinstance(development, Development) and not development.is_estimated:
        return "given"
    if end is None or as_at is None:
        return "assumed_settled"
    age = months_at_close(day_number(as_at)) - months_at_close(day_number(end) - 1)
    return "unknown" if age < YOUNG_MONTHS else "assumed_settled"
