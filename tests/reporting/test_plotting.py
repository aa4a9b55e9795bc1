"""Charts are read back as a reader would: by measuring their marks against their labelled ticks."""

import re
from base64 import b64decode
from math import inf, nan
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from drift_tasks.reporting import charts
from drift_tasks.reporting.plotting import CIRCLE, Axis, Pen, Plot
from tests.reporting.books import case


def number(label):
    return float(label.replace(",", "").replace("−", "-").replace("%", "e-2"))


def read(svg):
    """For each mark, its separate strokes, as values on the upright axis."""
    root = fromstring(svg)
    labels = [number(text.text) for text in root.findall("{*}text[@text-anchor='end']")]
    grid = [float(y) for y in re.findall(r" ([\d.]+)H", root.find("{*}path").get("d"))]
    value_at = np.poly1d(np.polyfit(grid, labels, 1))
    assert value_at[1] < 0  # larger values are higher on the page
    return [
        [[value_at(float(y)) for y in re.findall(r"(?:^|L)\S+ ([-\d.]+)", each)] for each in path.split("M")[1:]]
        for path in (mark.get("d") for mark in root.findall("{*}g/{*}path"))
    ]


def near(strokes):
    return [pytest.approx(stroke, abs=1e-3) for stroke in strokes]


def test_a_missing_value_breaks_the_line_and_a_lone_point_keeps_its_marker():
    values = np.array([1.0, 1.2, nan, 0.9, inf, 1.1, 1.3])
    plot = Plot(Axis.of_labels("abcdefg", 5), Axis.around(values), 144)
    plot.line(range(7), values, Pen("red", marker=CIRCLE))
    plot.intervals(range(3), [0.9, None, 1.0], [1.1, 1.3, 1.2], Pen("red"))
    plot.band(range(3), [0.9, 1.0, nan], [1.1, 1.3, 1.2], "red")
    line, markers, intervals, band = read(plot.svg())
    assert line == near([[1.0, 1.2], [0.9], [1.1, 1.3]])
    assert markers == near([[1.0], [1.2], [0.9], [1.1], [1.3]])
    assert intervals == near([[0.9, 1.1], [1.0, 1.2]])
    assert band == near([[0.9, 1.0, 1.3, 1.1]])


def test_any_range_is_in_view_with_true_and_distinct_labels():
    random = np.random.default_rng(0)
    awkward = [[], [nan], [0], [0, 0], [1], [-3], [0.3, 0.1 + 0.2], [-1e-18, 1e-18], [inf, 2], [0, 4e9]]
    drawn = [random.normal(random.choice([0, 1, 1e4]), 1, 2) * 10.0 ** random.integers(-9, 9) for _ in range(300)]
    for values in awkward + drawn:
        axis = Axis.around(values)
        assert all(axis.low < value < axis.high for value in values if np.isfinite(value))
        assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 7
        assert [number(label) for label in axis.ticks.values()] == pytest.approx(list(axis.ticks), rel=1e-9, abs=0)


def test_shares_run_from_none_to_all():
    assert " ".join(Axis.between(0, 1, percent=True).ticks.values()) == "0% 20% 40% 60% 80% 100%"


def test_thinned_labels_keep_the_latest():
    assert Axis.of_labels("abcdefgh", 3).ticks == {1: "b", 4: "e", 7: "h"}
    assert Axis.of_labels("a", 3).ticks == {0: "a"}


def test_text_stays_text():
    name = "</text><b>Größe & 'co'"
    root = fromstring(Plot(Axis.of_labels([name], 5, name), Axis.around(1, title=name), 144).svg())
    assert [text.text for text in root.findall("{*}text")].count(name) == 3


def test_the_charts_show_the_figures_of_the_result():
    result = case("decaying")
    level, ranking, *_ = (read(b64decode(chart.image.partition(",")[2])) for chart in charts.trends(result))
    figures = [each.figures for each in result.trend.periods]
    assert level[0] == near([[each.actual / each.expected for each in figures]])
    assert ranking[0] == near([[each.gini for each in figures]])
    *_, intervals, points = read(charts.bands(result, result.autocalibration).plot.svg())
    assert intervals == near([band.low, band.high] for band in result.autocalibration.bands)
    assert points == near([band.ae] for band in result.autocalibration.bands)
