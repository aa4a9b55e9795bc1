"""The pack's line charts, as SVG. Legends are left to the page, so no user's text enters a picture."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from math import ceil, nan
from threading import Lock
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from drift_tasks.assessment.result import Result
from drift_tasks.reporting.palette import BEFORE, NOW, RULE
from drift_tasks.reporting.templating import data_address
from drift_tasks.reporting.wording import captions, challenger, grounds, terms
from drift_tasks.reporting.wording import formats as fmt
from drift_tasks.stats.arrays import Floats
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.tails import Z_95


class Pen(NamedTuple):
    colour: str
    marker: str
    line: str
    key: str  # stands for it in the legend


_PENS = (
    Pen(NOW, "o", "-", "●"),
    Pen("#b5620a", "s", "--", "■"),
    Pen("#2a7f72", "^", "-.", "▲"),
    Pen("#7b4397", "v", ":", "▼"),
)
_SOLID, _DASHED, _HOLLOW = Pen(NOW, "", "-", "───"), Pen(BEFORE, "", "--", "– – –"), Pen(BEFORE, "o", "", "○")
_PERIOD_TICKS = 5
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "drift-tasks",
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": BEFORE,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": RULE,
    "grid.linewidth": 0.5,
}
_drawing = Lock()  # matplotlib's style is global


@dataclass
class Chart:
    title: str
    caption: str | None
    legend: list[tuple[Pen, str]] = field(default_factory=list)
    image: str = ""


def lorenz(result: Result) -> Chart | None:
    gini, outcome = result.gini, terms.given(result)
    if not gini:
        return None
    chart = Chart("Lorenz curves", captions.lorenz(result), _windows(result, _SOLID, _DASHED))
    with _axes(chart, height=2.6) as axes:
        axes.plot([0, 1], [0, 1], color=RULE, linewidth=0.8)
        curves = {"reference": (gini.reference_lorenz, _DASHED), "monitor": (gini.monitor_lorenz, _SOLID)}
        for curve, pen in (curves[role] for role in terms.roles(result)):
            _draw(axes, np.linspace(0, 1, len(curve)), curve, pen)
        across = f"Share of {outcome.exposure.lower()}, lowest prediction first"
        axes.set(xlim=(0, 1), ylim=(0, 1), xlabel=across, ylabel="Share of actual")
        axes.xaxis.set_major_formatter("{x:.0%}")
        axes.yaxis.set_major_formatter("{x:.0%}")
    return chart


def bands(result: Result) -> list[Chart]:
    cells = result.autocalibration.bands if result.autocalibration else []
    if not cells:
        return []
    priced = np.array([(c.ae, c.low, c.high, c.reference_ae) for c in cells], float).T
    level = np.array(
        [(c.rebalanced, c.rebalanced_low, c.rebalanced_high, c.reference_rebalanced) for c in cells], float
    ).T
    both, numbers = np.append([priced, level], [0.9, 1.1]), np.arange(1, len(cells) + 1)
    low, high = np.nanmin(both), np.nanmax(both)
    legend = _windows(result, _PENS[0], _HOLLOW, ", with 95% interval")
    charts = [
        Chart("A/E as predicted", captions.bands_as_priced(result), legend),
        Chart("Rebalanced A/E", captions.bands_rebalanced(result), legend),
    ]
    for chart, (now, lows, highs, before) in zip(charts, (priced, level), strict=True):
        with _axes(chart) as axes:
            axes.axhline(1, color="black", linewidth=0.7)
            if terms.has_reference(result):
                _draw(axes, numbers - 0.22, before, _HOLLOW, markerfacecolor="white")
            axes.vlines(numbers, lows, highs, color=NOW)
            _draw(axes, numbers, now, _PENS[0]._replace(line=""))
            axes.set(xticks=numbers, xlabel="Band, lowest prediction first", xlim=(0.4, len(cells) + 0.6))
            axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    return charts


def double_lift(contest: Contest) -> Chart:
    """Against the champion, so that the two models' quarrel is not lost in the differences of risk between bands."""
    bands, numbers = contest.double_lift, np.arange(1, len(contest.double_lift) + 1)
    lines = {
        "Actual": (_PENS[0], [band.actual / band.champion for band in bands]),
        "Challenger": (_PENS[1], [band.challenger / band.champion for band in bands]),
        "Champion": (_DASHED, [1.0] * len(bands)),
    }
    chart = Chart("Double lift", challenger.double_lift(contest), [(pen, name) for name, (pen, _) in lines.items()])
    with _axes(chart) as axes:
        for pen, ratios in reversed(lines.values()):
            _draw(axes, numbers, ratios, pen)
        axes.set(xticks=numbers, xlabel="Band, where the challenger is lowest first", ylabel="Ratio to the champion")
    return chart


def development(result: Result) -> Chart | None:
    """The slowest few patterns, since they are the ones that could mislead."""
    patterns = {name: points for name, points in result.windows["monitor"].maturity.patterns.items() if points}
    if not patterns:
        return None
    slowest = sorted(patterns, key=lambda name: patterns[name][0].share)
    chart = Chart("Development pattern", captions.development(result))
    with _axes(chart) as axes:
        settled = 3.0
        for name, pen in zip(slowest, _PENS, strict=False):
            ages, shares, errors = np.array([(p.age_months, p.share, p.se or 0) for p in patterns[name]]).T
            axes.fill_between(ages, shares - Z_95 * errors, shares + Z_95 * errors, color=pen.colour, alpha=0.18, lw=0)
            _draw(axes, ages, shares, pen, markersize=2.8)
            chart.legend.append((pen, fmt.name(name, 30, among=patterns)))
            unsettled = np.flatnonzero(abs(shares - 1) > 0.005)
            settled = max(settled, ages[min(unsettled.max(initial=0) + 2, len(ages) - 1)])
        share = "Share reported" if grounds.only_reports_developed(result) else "Share of ultimate"
        axes.set(xlabel="Months from the start of the accident period", ylabel=share)
        axes.set(xlim=(0, settled * 1.03), ylim=(0, None))
        axes.yaxis.set_major_formatter("{x:.0%}")
    return chart


def trends(result: Result) -> list[Chart]:
    """A period with no figures is a gap in the line."""
    past = result.trend.periods
    periods = past[0].period.through(past[-1].period)
    known, at = {each.period: each.figures for each in past}, np.arange(len(periods))

    def series(figure: str) -> Floats:
        return np.array([getattr(known.get(period), figure, None) for period in periods], float)

    def caption(what: str, values: Floats, show: Callable[[float], str] = fmt.fixed) -> str:
        return captions.over_time(what, {p: v for p, v in zip(periods, values, strict=True) if np.isfinite(v)}, show)

    @contextmanager
    def panel(chart: Chart, values: Floats) -> Iterator[Axes]:
        with _axes(chart, height=1.6) as axes:
            _draw(axes, at, values, _PENS[0])
            ticks = at[:: -ceil(len(at) / _PERIOD_TICKS)]
            axes.set_xticks(ticks, [periods[tick] for tick in ticks])
            axes.set_xlim(-0.5, len(at) - 0.5)
            yield axes

    ae, name = series("actual") / series("expected"), terms.tested_ae(result)
    errors = np.array([f.log_ae.se if (f := known.get(period)) and f.log_ae else nan for period in periods])
    level = Chart(name, caption(f"The {name}", ae), [(_PENS[0], "With 95% interval")])
    with panel(level, ae) as axes:
        axes.vlines(at, ae * np.exp(-Z_95 * errors), ae * np.exp(Z_95 * errors), color=NOW, linewidth=0.8)
        axes.axhline(1, color="black", linewidth=0.7)
        axes.update_datalim([(0, 0.95), (0, 1.05)])

    ranking = Chart(terms.tested_gini(result), caption("The Gini", series("gini")))
    ranking.legend = [(_PENS[0], "Actual"), (_DASHED, "If the model were right")]
    with panel(ranking, series("gini")) as axes:
        _draw(axes, at, series("expected_gini"), _DASHED)
        axes.update_datalim([(0, 0)])

    parts = (caption(part.upper(), series(part), fmt.significant) for part in ("gmcb", "lmcb"))
    split = Chart("Miscalibration", fmt.sentences(*parts), [(_PENS[0], "GMCB (level)"), (_PENS[1], "LMCB (local)")])
    with panel(split, series("gmcb")) as axes:
        _draw(axes, at, series("lmcb"), _PENS[1])

    shift = Chart("Input shift", caption("The highest PSI", series("psi")))
    shift.legend = [(_PENS[0], "Highest PSI of any feature"), (_DASHED, "Moderate")]
    with panel(shift, series("psi")) as axes:
        axes.axhline(result.thresholds.psi_moderate, color=BEFORE, linestyle="--")
        axes.update_datalim([(0, 0)])
    return [level, ranking, split, shift]


@contextmanager
def _axes(chart: Chart, height: float = 2.0) -> Iterator[Axes]:
    with _drawing, matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(3.6, height))
        bottom = (0.42 if height >= 2 else 0.24) / height
        axes = figure.add_axes((0.165, bottom, 0.785, 1 - bottom - 0.08 / height))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value, axes)))
        yield axes
        picture = BytesIO()
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    chart.image = data_address(picture.getvalue(), "image/svg+xml")


def _tick(value: float, axes: Axes) -> str:
    """Plain decimals, where matplotlib would put a power of ten in the corner."""
    first, second = axes.yaxis.get_majorticklocs()[:2]
    return fmt.fixed(value, max(ceil(-np.log10(second - first) - 1e-6), 0))


def _draw(axes: Axes, across: ArrayLike, up: ArrayLike, pen: Pen, **more: Any) -> None:
    axes.plot(across, up, color=pen.colour, marker=pen.marker, linestyle=pen.line, **more)


def _windows(result: Result, now: Pen, before: Pen, note: str = "") -> list[tuple[Pen, str]]:
    both = [(now, terms.label(result, "monitor") + note), (before, terms.label(result, "reference"))]
    return both[: len(terms.roles(result))]
