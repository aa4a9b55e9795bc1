"""Builds the report's line charts. The HTML page draws the legends, because it can wrap users' long names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from drift_tasks.assessment.result import Result
from drift_tasks.decision.level_series import middle
from drift_tasks.periods import Period
from drift_tasks.reporting.plotting import (
    BEFORE,
    CIRCLE,
    DASH_DOT,
    DASHED,
    DOTTED,
    DOWN,
    NOW,
    RULE,
    SOLID,
    SQUARE,
    UP,
    VERDICT_STYLES,
    Axis,
    Pen,
    Plot,
)
from drift_tasks.reporting.summaries import RunFacts
from drift_tasks.reporting.templating import data_address
from drift_tasks.reporting.wording import assumptions, captions, challenger, level, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.tails import Z_95

_PENS = (
    Pen(NOW, SOLID, CIRCLE, "●"),
    Pen("#b5620a", DASHED, SQUARE, "■"),
    Pen("#2a7f72", DASH_DOT, UP, "▲"),
    Pen("#7b4397", DOTTED, DOWN, "▼"),
)
_SOLID, _DASHED = Pen(NOW, key="───"), Pen(BEFORE, DASHED, key="– – –")
_DOT, _HOLLOW = Pen(NOW, None, CIRCLE, "●"), Pen(BEFORE, None, CIRCLE, "○", hollow=True)
_AS_EXPECTED = Pen("black", width=0.7)
_TALL, _MEDIUM, _SHORT = 187, 144, 115  # chart heights, in points
_AE, _AE_INTERVAL = Pen("#1c232b", None, CIRCLE, "●"), Pen(BEFORE, width=0.7)
_LEVEL, _PROJECTED = Pen(NOW, key="──", width=1.6), Pen(NOW, DASHED, key="– –", width=1.6)
_PRICES = Pen("#b5620a", key="──", width=1)
_FEWEST_PERIODS, _YEARS_SHOWN = 3, 5  # limits for the chart of the level over time
_VERDICT_PENS = {None: _HOLLOW} | {
    verdict: Pen(style.ink, None, marker, key)
    for (verdict, style), marker, key in zip(VERDICT_STYLES.items(), (CIRCLE, UP, SQUARE, DOWN), "●▲■▼", strict=True)
}
_LEAST_REACH = 0.1  # an axis extends at least this far either side of its benchmark, so that noise looks flat
_PERIOD_TICKS, _BAND_TICKS = 5, 12


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str | None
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


def bands(result: Result) -> list[Chart]:
    cells = result.autocalibration.bands if result.autocalibration else []
    if not cells:
        return []
    priced = np.array([(c.ae, c.low, c.high, c.reference_ae) for c in cells], float).T
    rebalanced = np.array(
        [(c.rebalanced, c.rebalanced_low, c.rebalanced_high, c.reference_rebalanced) for c in cells], float
    ).T
    at, across = np.arange(len(cells)), _band_axis(len(cells), "Band, lowest prediction first")

    def panel(now: Floats, lows: Floats, highs: Floats, before: Floats) -> Plot:
        plot = Plot(across, Axis.around(priced, rebalanced, 0.9, 1.1), _MEDIUM)
        plot.level(1, _AS_EXPECTED)
        if terms.has_reference(result):
            plot.line(at - 0.22, before, _HOLLOW)
        plot.intervals(at, lows, highs, _SOLID)
        plot.line(at, now, _DOT)
        return plot

    legend = _windows(result, _DOT, _HOLLOW, ", with 95% interval")
    return [
        Chart("A/E as predicted", captions.bands_as_priced(result), legend, panel(*priced)),
        Chart("Rebalanced A/E", captions.bands_rebalanced(result), legend, panel(*rebalanced)),
    ]


def double_lift(contest: Contest) -> Chart:
    """Each line is a ratio to the champion, or the rise in risk across the bands would hide how the models differ."""
    bands = contest.double_lift
    lines = {
        "Actual": (_PENS[0], [band.actual / band.champion for band in bands]),
        "Challenger": (_PENS[1], [band.challenger / band.champion for band in bands]),
        "Champion": (_DASHED, [1.0] * len(bands)),
    }
    up = Axis.around(*(ratios for _, ratios in lines.values()), title="Ratio to the champion")
    plot = Plot(_band_axis(len(bands), "Band, where the challenger is lowest first"), up, _MEDIUM)
    for pen, ratios in reversed(lines.values()):
        plot.line(np.arange(len(bands)), ratios, pen)
    return Chart(
        "Double lift", challenger.double_lift(contest), [(pen, name) for name, (pen, _) in lines.items()], plot
    )


def development(result: Result) -> Chart | None:
    """Charts the slowest few development patterns, since an error in those would distort the A/E most."""
    patterns = {name: points for name, points in result.windows["monitor"].maturity.patterns.items() if points}
    if not patterns:
        return None
    slowest = sorted(patterns, key=lambda name: patterns[name][0].share)[: len(_PENS)]
    curves = [np.array([(p.age_months, p.share, Z_95 * (p.se or 0)) for p in patterns[name]]).T for name in slowest]
    settled = max(3.0, *(_settled_age(ages, shares) for ages, shares, _ in curves))
    highest = Axis.around(0, *(shares + margins for _, shares, margins in curves)).high
    share = "Share reported" if assumptions.only_reports_developed(result) else "Share of ultimate"
    across = Axis.between(0, settled * 1.03, "Months from the start of the accident period")
    plot = Plot(across, Axis.between(0, highest, share, percent=True), _MEDIUM)
    for (ages, shares, margins), pen in zip(curves, _PENS, strict=False):
        plot.band(ages, shares - margins, shares + margins, pen.colour)
        plot.line(ages, shares, pen)
    legend = [(pen, fmt.name(name, 30, among=patterns)) for name, pen in zip(slowest, _PENS, strict=False)]
    return Chart("Development pattern", captions.development(result), legend, plot)


def trends(result: Result) -> list[Chart]:
    """A period with no figures is a gap in the line."""
    past = result.trend.periods
    first, *_, last = (each.period for each in past if each.period)
    periods = first.through(last)
    known, at = {each.period: each.figures for each in past}, np.arange(len(periods))

    def series(figure: str) -> Floats:
        return np.array([getattr(known.get(period), figure, None) for period in periods], float)

    def caption(what: str, values: Floats, show: Callable[[float], str] = fmt.fixed) -> str:
        return captions.over_time(what, {p: v for p, v in zip(periods, values, strict=True) if np.isfinite(v)}, show)

    def panel(values: Floats, *also_in_view: ArrayLike) -> Plot:
        plot = Plot(Axis.of_labels(periods, _PERIOD_TICKS), Axis.around(values, *also_in_view), _SHORT)
        plot.line(at, values, _PENS[0])
        return plot

    ae, name = series("actual") / series("expected"), terms.tested_ae(result)
    errors = np.array([f.log_ae.se if (f := known.get(period)) and f.log_ae else nan for period in periods])
    lows, highs = ae * np.exp(-Z_95 * errors), ae * np.exp(Z_95 * errors)
    plot = panel(ae, lows, highs, 0.95, 1.05)
    plot.intervals(at, lows, highs, Pen(NOW, width=0.8))
    plot.level(1, _AS_EXPECTED)
    by_period = Chart(name, caption(f"The {name}", ae), [(_PENS[0], "With 95% interval")], plot)

    plot = panel(series("gini"), series("expected_gini"), 0)
    plot.line(at, series("expected_gini"), _DASHED)
    legend = [(_PENS[0], "Actual"), (_DASHED, "If the model were right")]
    ranking = Chart(terms.tested_gini(result), caption("The Gini", series("gini")), legend, plot)

    plot = panel(series("gmcb"), series("lmcb"))
    plot.line(at, series("lmcb"), _PENS[1])
    parts = (caption(part.upper(), series(part), fmt.significant) for part in ("gmcb", "lmcb"))
    legend = [(_PENS[0], "GMCB (level)"), (_PENS[1], "LMCB (local)")]
    split = Chart("Miscalibration", fmt.sentences(*parts), legend, plot)

    plot = panel(series("psi"), result.thresholds.psi_moderate, 0)
    plot.level(result.thresholds.psi_moderate, _DASHED)
    legend = [(_PENS[0], "Highest PSI of any feature"), (_DASHED, "Moderate")]
    shift = Chart("Input shift", caption("The highest PSI", series("psi")), legend, plot)
    return [by_period, ranking, split, shift]


def model_history(rows: Sequence[Any], levels: Sequence[Any], facts: RunFacts) -> list[Chart]:
    """Charts the A/E and the Gini across all versions. `rows` are recorded runs, and `levels` their A/E intervals."""
    periods = [row.figures.period for row in rows]
    if len(periods) < 2:
        return []
    every = min(periods).through(max(periods))
    at, versions = np.array([every.index(period) for period in periods]), np.array([row.version for row in rows])
    ae, gini, expected = np.array(
        [(f.actual / f.expected, f.gini, f.expected_gini) for f in (r.figures for r in rows)]
    ).T
    lows, highs = np.array([(each.low, each.high) if each else (nan, nan) for each in levels], float).T
    pens = {verdict: pen for verdict, pen in _VERDICT_PENS.items() if any(row.in_force == verdict for row in rows)}
    legend = [(pen, terms.VERDICT_NAMES[verdict] if verdict else "Reference") for verdict, pen in pens.items()]

    def chart(title: str, caption: str, values: Floats, benchmark: Floats, *interval: Floats) -> Chart:
        up = Axis.around(values, benchmark - _LEAST_REACH, benchmark + _LEAST_REACH, *interval)
        plot = Plot(Axis.of_labels(every, _PERIOD_TICKS), up, _MEDIUM)
        if interval:
            plot.intervals(at, interval[0], interval[1], _AE_INTERVAL)
        for version in dict.fromkeys(versions):
            plot.line(at, np.where(versions == version, benchmark, nan), _DASHED)
            plot.line(at, np.where(versions == version, values, nan), _SOLID)
        for verdict, pen in pens.items():
            plot.line(at, np.where([row.in_force == verdict for row in rows], values, nan), pen)
        return Chart(title, caption + " The line breaks at a new version." * (len(set(versions)) > 1), legend, plot)

    of_level = "Each period’s own, with its 95% interval. Above 1, the model predicted too little."
    of_ranking = "The dashed line is what the model would reach if its predictions were exactly right."
    return [
        chart(f"Level: {facts.ae_label}", of_level, ae, np.ones(len(ae)), lows, highs),
        chart(f"Ranking: {facts.gini_label}", of_ranking, gini, expected),
    ]


def _band_axis(count: int, title: str) -> Axis:
    return Axis.of_labels(range(1, count + 1), _BAND_TICKS, title)


def _settled_age(ages: Floats, shares: Floats) -> float:
    """The age at which the chart ends: two points after the last that is over half a per cent from ultimate."""
    unsettled = np.flatnonzero(abs(shares - 1) > 0.005)
    return float(ages[min(unsettled.max(initial=0) + 2, len(ages) - 1)])


def _windows(result: Result, now: Pen, before: Pen, note: str = "") -> list[tuple[Pen, str]]:
    both = [(now, terms.label(result, "monitor") + note), (before, terms.label(result, "reference"))]
    return both[: len(terms.roles(result))]
