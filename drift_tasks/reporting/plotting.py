"""Draws lines, intervals and bands on two axes, as SVG. Lengths are in points. A value that is not finite is a gap."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil, floor, log10
from typing import NamedTuple, Self
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike

from drift_tasks.decision.verdict import Verdict
from drift_tasks.reporting.wording import formats as fmt

SOLID, DASHED = "none", "4.8 2.1"
# A marker is an outline, in relative moves from the point that it marks.
CIRCLE = "m-2.1 0c0 -2.8 4.2 -2.8 4.2 0c0 2.8 -4.2 2.8 -4.2 0z"

_WIDTH, _TOP, _RIGHT, _LEAST_LEFT = 260, 6, 16, 42
_FONT, _FONT_SIZE, _DIGIT_WIDTH = "Arial, Liberation Sans, DejaVu Sans, sans-serif", 8, 4.5
_TICK, _GAP, _LINE_HEIGHT = 3.5, 3, 12
_MOST_STEPS = 6  # the most intervals between ticks on a numeric axis
_MARGIN = 0.05  # the share of the range that is added at each end, so that no marker sits on the frame
_NEGLIGIBLE = 1e-9  # a relative difference that is only rounding

NOW, BEFORE, RULE = "#17457a", "#77818d", "#d5dae0"


class VerdictStyle(NamedTuple):
    ink: str
    tint: str
    mark: str


# Each colour goes with a shape or a word, so that none carries meaning alone.
VERDICT_STYLES: dict[Verdict, VerdictStyle] = {
    "OK": VerdictStyle("#1b6b3f", "#eaf5ee", "●"),
    "RECALIBRATE": VerdictStyle("#955400", "#fdf3e1", "◆"),
    "REFIT": VerdictStyle("#a8201a", "#fcecea", "■"),
    "NO_VERDICT": VerdictStyle("#4a4668", "#efeef5", "?"),
}


class Pen(NamedTuple):
    colour: str
    dashes: str | None = SOLID  # None leaves the points unjoined
    marker: str | None = None
    key: str = ""  # the symbol that stands for this pen in a legend
    width: float = 1.3
    hollow: bool = False


# These differ in dashes and markers as well as colour, so that they can be told apart in grey.
SERIES_PENS = (
    Pen(NOW, SOLID, CIRCLE, "●"),
    Pen("#b5620a", DASHED, "m-1.8 -1.8h3.6v3.6h-3.6z", "■"),
    Pen("#2a7f72", "8.3 2.1 1.3 2.1", "m0 -2.2l2 4h-4z", "▲"),
    Pen("#7b4397", "1.3 2.1", "m0 2.2l2 -4h-4z", "▼"),
)


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: dict[float, str] = field(default_factory=dict)
    title: str = ""

    @classmethod
    def between(cls, low: float, high: float, title: str = "", *, percent: bool = False) -> Self:
        """Ticks fall on multiples of 1, 2 or 5 times a power of ten."""
        least_step = (high - low) / _MOST_STEPS * (1 - _NEGLIGIBLE)
        power = 10.0 ** floor(log10(least_step))
        step = next(multiple * power for multiple in (1, 2, 5, 10) if multiple * power >= least_step)
        values = [n * step for n in range(ceil(low / step - _NEGLIGIBLE), floor(high / step + _NEGLIGIBLE) + 1)]
        scale, unit = (100, "%") if percent else (1, "")
        places = max(ceil(-log10(step * scale) - _NEGLIGIBLE), 0)
        return cls(low, high, {value: fmt.fixed(value * scale, places) + unit for value in values}, title)

    @classmethod
    def around(cls, *values: ArrayLike, title: str = "") -> Self:
        """An axis that spans every finite value. If all are equal it extends to zero, and if all are zero, to one."""
        every = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
        finite = every[np.isfinite(every)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        if high - low <= _NEGLIGIBLE * max(abs(low), abs(high)):
            low, high = min(low, 0.0), max(high, 0.0)
        if low == high:
            high = 1.0
        margin = (high - low) * _MARGIN
        return cls.between(low - margin, high + margin, title)

    @classmethod
    def of_labels(cls, labels: Sequence[object], most_ticks: int, title: str = "") -> Self:
        """The labels stand at 0, 1, 2 and so on. They are thinned from the end, so that the last is always shown."""
        shown = range(len(labels))[:: -ceil(len(labels) / most_ticks)]
        return cls(-0.5, len(labels) - 0.5, {at: str(labels[at]) for at in shown}, title)

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def at(self, value: float) -> float:
        """The value's position as a percentage of the axis, clipped to 0–100, for marks that the HTML page places."""
        return round(100 * min(max(self.share(value), 0), 1), 1)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


class Plot:
    """What is drawn later lies on top, and what falls outside the axes is cut off."""

    def __init__(self, across: Axis, up: Axis, height: float) -> None:
        self._across, self._up = across, up
        widest_tick = _DIGIT_WIDTH * max(map(len, up.ticks.values()))
        self._left = max(_LEAST_LEFT, widest_tick + _TICK + 2 * _GAP + (_LINE_HEIGHT if up.title else 0))
        self._bottom = height - _TICK - _GAP - _LINE_HEIGHT * (2 if across.title else 1)
        size = {"width": f"{_WIDTH}pt", "height": f"{height}pt", "viewBox": f"0 0 {_WIDTH} {height}"}
        self._svg = Element("svg", size, xmlns="http://www.w3.org/2000/svg")
        # A browser's forced dark mode leaves a picture as it is, so it needs its own background.
        SubElement(self._svg, "rect", width=str(_WIDTH), height=str(height), fill="white")
        self._draw_axes()
        inside = f"M{self._left} {_TOP}H{_WIDTH - _RIGHT}V{self._bottom}H{self._left}z"
        SubElement(SubElement(SubElement(self._svg, "defs"), "clipPath", id="inside"), "path", d=inside)
        self._marks = SubElement(self._svg, "g", {"clip-path": "url(#inside)"})

    def line(self, across: ArrayLike, up: ArrayLike, pen: Pen) -> None:
        pieces = [[self._point(x, y) for x, y in piece] for piece in _unbroken(across, up)]
        if pen.dashes:
            _stroke(self._marks, "".join("M" + "L".join(points) for points in pieces), pen)
        if pen.marker:
            outlines = "".join(f"M{point}{pen.marker}" for points in pieces for point in points)
            _stroke(self._marks, outlines, Pen(pen.colour, width=0.8), fill="white" if pen.hollow else pen.colour)

    def level(self, value: float, pen: Pen) -> None:
        self.line([self._across.low, self._across.high], [value, value], pen)

    def intervals(self, across: ArrayLike, lows: ArrayLike, highs: ArrayLike, pen: Pen) -> None:
        rows = (row for piece in _unbroken(across, lows, highs) for row in piece)
        _stroke(self._marks, "".join(f"M{self._point(x, low)}L{self._point(x, high)}" for x, low, high in rows), pen)

    def band(self, across: ArrayLike, lows: ArrayLike, highs: ArrayLike, colour: str) -> None:
        for piece in _unbroken(across, lows, highs):
            out = [self._point(x, low) for x, low, _ in piece]
            back = [self._point(x, high) for x, _, high in reversed(piece)]
            SubElement(self._marks, "path", {"fill-opacity": "0.18"}, d=f"M{'L'.join(out + back)}z", fill=colour)

    def svg(self) -> bytes:
        return tostring(self._svg, encoding="unicode").encode()

    def _x(self, value: float) -> float:
        return round(self._left + self._across.share(value) * (_WIDTH - _RIGHT - self._left), 2)

    def _y(self, value: float) -> float:
        return round(self._bottom - self._up.share(value) * (self._bottom - _TOP), 2)

    def _point(self, across: float, up: float) -> str:
        return f"{self._x(across)} {self._y(up)}"

    def _draw_axes(self) -> None:
        left, right, bottom = self._left, _WIDTH - _RIGHT, self._bottom
        grid, frame = "", f"M{left} {_TOP}V{bottom}H{right}"
        for value, label in self._up.ticks.items():
            y = self._y(value)
            grid += f"M{left} {y}H{right}"
            frame += f"M{left} {y}h-{_TICK}"
            self._write(label, left - _TICK - _GAP, y + _FONT_SIZE * 0.35, "end")
        baseline = bottom + _TICK + _GAP + _FONT_SIZE * 0.8
        for value, label in self._across.ticks.items():
            frame += f"M{self._x(value)} {bottom}v{_TICK}"
            self._write(label, self._x(value), baseline)
        _stroke(self._svg, grid, Pen(RULE, width=0.5))
        _stroke(self._svg, frame, Pen(BEFORE, width=0.8))
        if self._across.title:
            self._write(self._across.title, (left + right) / 2, baseline + _LINE_HEIGHT)
        if self._up.title:  # placed in a frame that is turned a quarter, where x runs up the page
            self._write(self._up.title, -(_TOP + bottom) / 2, _FONT_SIZE + 1).set("transform", "rotate(-90)")

    def _write(self, text: str, x: float, y: float, anchor: str = "middle") -> Element:
        style = {"font-family": _FONT, "font-size": str(_FONT_SIZE), "text-anchor": anchor}
        element = SubElement(self._svg, "text", style, x=f"{x:.2f}", y=f"{y:.2f}")
        element.text = text
        return element


def _stroke(parent: Element, path: str, pen: Pen, fill: str = "none") -> None:
    if path:
        style = {"stroke-width": str(pen.width), "stroke-dasharray": str(pen.dashes), "stroke-linejoin": "round"}
        SubElement(parent, "path", style, d=path, stroke=pen.colour, fill=fill)


def _unbroken(*columns: ArrayLike) -> list[list[list[float]]]:
    """Zips the columns into rows, and splits them into runs wherever a row has a value that is not finite."""
    rows = np.array(columns, float).T
    pieces = groupby(zip(np.isfinite(rows).all(axis=1), rows.tolist(), strict=True), key=lambda pair: pair[0])
    return [[row for _, row in piece] for is_whole, piece in pieces if is_whole]
