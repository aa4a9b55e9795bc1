"""Evidence from the series of a version's periods: slow slides, and seasons."""

from math import exp, hypot, log
from typing import Literal

import numpy as np

from drift_tasks.decision.findings import Finding, Kind
from drift_tasks.decision.memory import Estimate, PastPeriod, PeriodFigures
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period
from drift_tasks.stats.tails import lower_tail, two_sided
from drift_tasks.stats.trend import Slope, slope_test

Measure = Literal["gini_ratio", "tilt", "bend", "log_ae"]

# The level gets most of the budget: with a free intercept for each season it is the hardest to see.
_ALPHA_SHARES: dict[Measure, float] = {"gini_ratio": 0.2, "tilt": 0.05, "bend": 0.05, "log_ae": 0.7}
_KINDS: dict[Measure, Kind] = {
    "gini_ratio": Kind.GINI_TREND,
    "tilt": Kind.SHAPE_TREND,
    "bend": Kind.SHAPE_TREND,
    "log_ae": Kind.LEVEL_TREND,
}
_WORSE_THAN_LAST_YEAR = 0.01


class Creep(Frozen):
    measure: Measure
    scope: Literal["global", "local"]  # the part of the Murphy split that it feeds: GMCB or LMCB
    z: float
    alpha: float  # what this look may spend
    finding: Finding


class Trend(Frozen):
    alarm: bool | None = None  # None until there is enough history
    creeps: list[Creep] = []
    periods: list[PastPeriod] = []  # the series, up to and including this run


def creeps(
    series: list[PeriodFigures], limits: Thresholds, *, recalibrated: Period | None, accepted: Period | None
) -> list[Creep]:
    """`series` ends with this run. The level starts afresh at a recalibration, and the rest at an overridden REFIT."""
    now = series[-1].period
    found = []
    for measure, share in _ALPHA_SHARES.items():
        points: dict[Period, Estimate] = {
            figures.period: estimate for figures in series if (estimate := getattr(figures, measure))
        }
        if first := recalibrated if measure == "log_ae" else accepted:
            points = {period: point for period, point in points.items() if period.start >= first.start}
        if now not in points:
            continue
        slope = slope_test(
            np.array([period.number for period in points]),
            np.array([point.value for point in points.values()]),
            np.array([point.se for point in points.values()]),
            per_year=now.per_year,
            seasonal=measure == "log_ae",
        )
        if slope:
            size, p, material = _judge(measure, slope, series[-1], limits)
            alpha = limits.trend_alpha * share * slope.alpha_share
            since = now.shifted(slope.onset - now.number)
            finding = Finding(
                kind=_KINDS[measure], size=size, p=p, significant=p < alpha, material=material, since=since
            )
            scope: Literal["global", "local"] = "global" if measure == "log_ae" else "local"
            found.append(Creep(measure=measure, scope=scope, z=slope.z, alpha=alpha, finding=finding))
    return found


def same_season_last_year(series: list[PeriodFigures], limits: Thresholds) -> Period | None:
    """Last year's period, if it had this run's offset too and the last twelve months balance."""
    now = series[-1].period
    known = {figures.period: figures for figures in series}
    wanted = now.shifted(-now.per_year).through(now)
    if now.per_year == 1 or not all(period in known for period in wanted):
        return None
    before, after = known[wanted[0]].log_ae, series[-1].log_ae
    if not (before and after):
        return None
    direction = 1 if after.value > 0 else -1
    year = [known[period] for period in wanted[1:]]
    year_ae = sum(each.actual for each in year) / sum(each.expected for each in year)
    had_it = direction * (before.value - log(year_ae)) >= max(before.se, log(1 + limits.level_error) / 2)
    worse = lower_tail(direction * (before.value - after.value) / hypot(before.se, after.se)) < _WORSE_THAN_LAST_YEAR
    balanced = abs(year_ae - 1) < limits.level_error
    return wanted[0] if had_it and not worse and balanced else None


def _judge(measure: Measure, slope: Slope, now: PeriodFigures, limits: Thresholds) -> tuple[float, float, bool]:
    """The change in the reader's units, its p-value, and whether it is material. Creep towards right never is."""
    if measure == "gini_ratio":
        change = slope.change * now.expected_gini
        return change, lower_tail(slope.z), -change >= limits.gini_drop
    error = slope.now if slope.change > 0 else -slope.now
    if measure == "log_ae":
        change = exp(slope.change) - 1
        # The remedy is this period's A/E, so that must lean the same way as the line.
        lean = min(error, now.log_ae.value * (1 if change > 0 else -1) if now.log_ae else 0)
        large = max(abs(change), abs(exp(slope.now) - 1)) >= limits.level_error
        return change, two_sided(slope.z), large and lean >= limits.level_error / 2
    return slope.change, two_sided(slope.z), abs(slope.change) >= limits.moved and error >= limits.local_error
