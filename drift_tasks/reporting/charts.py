"""Builds the report's line charts. The HTML page draws the legends, because it can wrap users' long names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from math import exp, nan

import numpy as np
from numpy.typing import ArrayLike

from drift_tasks.assessment.result import Result
from drift_tasks.decision.level_series import middle
from drift_tasks.decision.review import PeriodFigures
from drift_tasks.periods import Period
from drift_tasks.reporting.plotting import BEFORE, CIRCLE, DASHED, NOW, RULE, SERIES_PENS, Axis, Pen, Plot
from drift_tasks.reporting.templating import data_address
from drift_tasks.reporting.wording import assumptions, captions, level, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.autocalibration import Autocalibration
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.tails import Z_95

_FIRST, _SECOND = SERIES_PENS[:2]
_SOLID, _DASHED = Pen(NOW, key="───"), Pen(BEFORE, DASHED, key="– – –")
_DOT, _HOLLOW = Pen(NOW, None, CIRCLE, "●"), Pen(BEFORE, None, CIRCLE, "○", hollow=True)
_AS_EXPECTED = Pen("black", width=0.7)
_TALL, _MEDIUM, _SHORT = 187, 144, 115  # chart heights, in points
_AE, _AE_INTERVAL = Pen("#1c232b", None, CIRCLE, "●"), Pen(BEFORE, width=0.7)
_LEVEL, _PROJECTED = Pen(NOW, key="──", width=1.6), Pen(NOW, DASHED, key="– –", width=1.6)
_PRICES = Pen("#b5620a", key="──", width=1)
_FEWEST_PERIODS, _YEARS_SHOWN = 3, 5  # limits for the chart of the level over time
_PERIOD_TICKS, _BAND_TICKS = 5, 12

Versions = Sequence[Sequence[PeriodFigures]]  # each model version's figures, by period
Lines = dict[str, tuple[Pen, Callable[[PeriodFigures], float | None]]]  # by label: a pen, and the figure that it draws


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    legend: list[tuple[Pen, str]]
    plot: Plot

    @property
    def image(self) -> str:
        return data_address(self.plot.svg(), "image/svg+xml")


def level_over_time(result: Result) -> Chart | None:
    """Page one's chart of the overall A/E. None with too few periods, or for a REFIT, whose cause is shown instead."""
    found = level.of(result)
    if not found or result.verdict == "REFIT" or sum(bool(point.ae) for point in found.path) < _FEWEST_PERIODS:
        return None
    last = found.path[-1].span.last
    path = [point for point in found.path if point.span.end > last.shifted(-_YEARS_SHOWN * last.per_year).end]
    periods = Period.containing(path[0].span.start, last.months).through(last)
    at = np.array([middle(point.span) - middle(periods[0]) for point in path]) * last.per_year
    ae, lows, highs = np.array([(p.ae.value, p.ae.low, p.ae.high) if p.ae else (nan,) * 3 for p in path]).T
    means, margins = np.array([(point.mean, Z_95 * point.variance**0.5) for point in path]).T
    fitted, band = np.exp(means), (np.exp(means - margins), np.exp(means + margins))
    prices, now = [point.price for point in path], np.flatnonzero(np.isfinite(ae))[-1]

    plot = Plot(Axis.of_labels(periods, _PERIOD_TICKS), Axis.around(ae, *band, prices, 0.9, 1.1), _SHORT)
    plot.band(at, *band, NOW)
    plot.line(at, prices, _PRICES)
    plot.line(at[: now + 1], fitted[: now + 1], _LEVEL)
    plot.line(at[now:], fitted[now:], _PROJECTED)
    plot.intervals(at, lows, highs, _AE_INTERVAL)
    plot.line(at, ae, _AE)
    in_force = "Forecasts in force" if result.model.traits.is_binary else "Prices in force"
    legend = [(_AE, terms.tested_ae(result)), (_LEVEL, "Level"), (_PROJECTED, "Projected"), (_PRICES, in_force)]
    return Chart("The level, period by period", level.chart_caption(result), legend, plot)


def lorenz(result: Result) -> Chart | None:
    gini, outcome = result.gini, terms.given(result)
    if not gini:
        return None
    across = Axis.between(0, 1, f"Share of {outcome.exposure.lower()}, lowest prediction first", percent=True)
    plot = Plot(across, replace(across, title="Share of actual"), _TALL)
    plot.line([0, 1], [0, 1], Pen(RULE, width=0.8))
    curves = {"reference": (gini.reference_lorenz, _DASHED), "monitor": (gini.monitor_lorenz, _SOLID)}
    for curve, pen in (curves[role] for role in terms.roles(result)):
        plot.line(np.linspace(0, 1, len(curve)), curve, pen)
    return Chart("Lorenz curves", captions.lorenz(result), _windows(result, _SOLID, _DASHED), plot)


def bands(result: Result, test: Autocalibration) -> Chart:
    """Each band's A/E as predicted. The table of bands draws the rebalanced one."""
    figures = np.array([(band.ae, band.low, band.high, band.reference_ae) for band in test.bands], float)
    at, (now, lows, highs, before) = np.arange(len(figures)), figures.T
    plot = Plot(_band_axis(len(at), "Band, lowest prediction first"), Axis.around(figures, 0.9, 1.1), _MEDIUM)
    plot.level(1, _AS_EXPECTED)
    if terms.has_reference(result):
        plot.line(at - 0.22, before, _HOLLOW)
    plot.intervals(at, lows, highs, _SOLID)
    plot.line(at, now, _DOT)
    legend = _windows(result, _DOT, _HOLLOW, ", with 95% interval")
    return Chart("A/E as predicted", f"Test that all bands are right: {fmt.p_is(test.p)}.", legend, plot)


def double_lift(contest: Contest) -> Chart:
    """Each line is a ratio to the champion, or the rise in risk across the bands would hide how the models differ."""
    bands = contest.double_lift
    lines = {
        "Actual": (_FIRST, [band.actual / band.champion for band in bands]),
        "Challenger": (_SECOND, [band.challenger / band.champion for band in bands]),
        "Champion": (_DASHED, [1.0] * len(bands)),
    }
    up = Axis.around(*(ratios for _, ratios in lines.values()), title="Ratio to the champion")
    plot = Plot(_band_axis(len(bands), "Band, where the challenger is lowest first"), up, _MEDIUM)
    for pen, ratios in reversed(lines.values()):
        plot.line(np.arange(len(bands)), ratios, pen)
    caption = "The better model is the one whose line the actual follows."
    return Chart("Double lift", caption, [(pen, name) for name, (pen, _) in lines.items()], plot)


def development(result: Result) -> Chart | None:
    """Charts the slowest few development patterns, since an error in those would distort the A/E most."""
    patterns = {name: points for name, points in result.windows["monitor"].maturity.patterns.items() if points}
    if not patterns:
        return None
    slowest = sorted(patterns, key=lambda name: patterns[name][0].share)[: len(SERIES_PENS)]
    curves = [np.array([(p.age_months, p.share, Z_95 * (p.se or 0)) for p in patterns[name]]).T for name in slowest]
    settled = max(3.0, *(_settled_age(ages, shares) for ages, shares, _ in curves))
    highest = Axis.around(0, *(shares + margins for _, shares, margins in curves)).high
    share = "Share reported" if assumptions.only_reports_developed(result) else "Share of ultimate"
    across = Axis.between(0, settled * 1.03, "Months from the start of the accident period")
    plot = Plot(across, Axis.between(0, highest, share, percent=True), _MEDIUM)
    for (ages, shares, margins), pen in zip(curves, SERIES_PENS, strict=False):
        plot.band(ages, shares - margins, shares + margins, pen.colour)
        plot.line(ages, shares, pen)
    legend = [(pen, fmt.name(name, 30, among=patterns)) for name, pen in zip(slowest, SERIES_PENS, strict=False)]
    caption = "Shading is the 95% interval. The test of the level allows for it."
    if not any(margins.any() for *_, margins in curves):
        caption = "No error is known for the pattern, so the A/E’s interval takes it as exact."
    return Chart("Development pattern", caption, legend, plot)


def trends(result: Result) -> list[Chart]:
    """The A/E and the Gini by period, followed by the miscalibration and the highest PSI."""
    past, moderate = [[each.figures for each in result.trend.periods if each.figures]], result.thresholds.psi_moderate
    split: Lines = {"GMCB (level)": (_FIRST, lambda each: each.gmcb), "LMCB (local)": (_SECOND, lambda each: each.lmcb)}
    shift: Lines = {"Highest PSI": (_FIRST, lambda each: each.psi), "Moderate": (_DASHED, lambda _: moderate)}
    return [
        *over_time(past, terms.tested_ae(result), terms.tested_gini(result)),
        _by_period("Miscalibration", "A recalibration removes the GMCB, but not the LMCB.", past, split),
        _by_period("Input shift", "Each period shows the feature that has shifted most.", past, shift),
    ]


def over_time(versions: Versions, ae_label: str, gini_label: str) -> list[Chart]:
    ae: Lines = {
        "With 95% interval": (_FIRST, lambda each: each.actual / each.expected),
        "As expected": (_DASHED, lambda _: 1),
    }
    gini: Lines = {
        "Actual": (_FIRST, lambda each: each.gini),
        "If the model were right": (_DASHED, lambda each: each.expected_gini),
    }
    limits = []
    for each in chain(*versions):
        if each.log_ae:
            ratio, margin = each.actual / each.expected, exp(Z_95 * each.log_ae.se)
            limits.append((each.period, ratio / margin, ratio * margin))
    return [
        _by_period(f"Level: {ae_label}", "Above 1, the model predicted too little.", versions, ae, (0.9, 1.1), limits),
        _by_period(f"Ranking: {gini_label}", "A higher Gini is a better ranking of risks.", versions, gini),
    ]


def _by_period(
    title: str,
    caption: str,
    versions: Versions,
    lines: Lines,
    in_view: ArrayLike = 0,
    intervals: Sequence[tuple[Period, float, float]] = (),
) -> Chart:
    """Draws each of the `lines` for each version. It shows periods as long as the latest; a missing one is a gap."""
    charted = [each.period for each in chain(*versions) if each.period.months == versions[-1][-1].period.months]
    periods, curves = min(charted).through(max(charted)), []
    for figures in versions:
        known = {each.period: each for each in figures}
        for pen, figure in lines.values():
            curves.append((pen, np.array([figure(known[each]) if each in known else nan for each in periods], float)))
    placed = [(periods.index(period), low, high) for period, low, high in intervals if period in periods]
    at, lows, highs = np.reshape(placed, (-1, 3)).T
    up = Axis.around(*(values for _, values in curves), lows, highs, in_view)
    plot = Plot(Axis.of_labels(periods, _PERIOD_TICKS), up, _SHORT)
    for pen, values in curves:
        plot.line(range(len(periods)), values, pen)
    plot.intervals(at, lows, highs, _AE_INTERVAL)
    caption += " The lines break at a new version." if len(versions) > 1 else ""
    return Chart(title, caption, [(pen, label) for label, (pen, _) in lines.items()], plot)


def _band_axis(count: int, title: str) -> Axis:
    return Axis.of_labels(range(1, count + 1), _BAND_TICKS, title)


def _settled_age(ages: Floats, shares: Floats) -> float:
    """The age at which the chart ends: two points after the last that is over half a per cent from ultimate."""
    unsettled = np.flatnonzero(abs(shares - 1) > 0.005)
    return float(ages[min(unsettled.max(initial=0) + 2, len(ages) - 1)])


def _windows(result: Result, now: Pen, before: Pen, note: str = "") -> list[tuple[Pen, str]]:
    both = [(now, terms.label(result, "monitor") + note), (before, terms.label(result, "reference"))]
    return both[: len(terms.roles(result))]
