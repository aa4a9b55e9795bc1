"""The figures that docs/methods.md prints in bold are those that `assess` gives for its table."""

import re

import pandas as pd
import pytest

from drift_tasks import assess
from tests.support.needs import ROOT

PAGE = (ROOT / "docs" / "methods.md").read_text(encoding="utf-8")


def test_the_worked_example():
    rows = [row.replace(",", "").split(" | ") for row in re.findall(r"^\| ([ABC] .*) \|$", PAGE, re.MULTILINE)]
    table = pd.DataFrame(rows).set_index(0).astype(float).reset_index()
    reference, monitor = (
        table[[0, 1, *totals]].set_axis(["class", "rate", "years", "claims"], axis=1) for totals in ([2, 3], [4, 5])
    )
    result = assess(reference, monitor, actual="claims", predicted="rate", exposure="years", features=["class"])
    gini, murphy, calibration = result.gini, result.murphy, result.autocalibration
    computed = [
        result.features["class"].psi,
        *(result.ae.ratio, result.ae.z),
        *(gini.monitor, gini.reference, gini.adjusted.change, gini.adjusted.z),
        *(murphy.unc, murphy.dsc, murphy.gmcb, murphy.lmcb, murphy.deviance),
        *(murphy.lmcb_floor, 100 * murphy.mispricing),
        *(band.rebalanced for band in calibration.bands),
        calibration.misfit**2 * result.ae.actual + 2,  # the χ², on two degrees
        calibration.movement.tilt,
    ]
    printed = re.findall(r"\*\*(-?[\d.]+)%?\*\*", PAGE.replace("−", "-"))
    for value, text in zip(computed, printed, strict=True):
        assert value == pytest.approx(float(text), abs=0.5 / 10 ** len(text.partition(".")[2]))
    assert (result.verdict, result.step) == ("REFIT", "2a")
