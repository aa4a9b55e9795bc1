import json
from collections import Counter
from functools import reduce

import numpy as np
import pandas as pd
import pytest

from drift_tasks import assess
from tests.support.needs import real_book, shared_file
from tests.support.real_models import MODELS, resplit_verdicts


def judged(model, column, reference, monitor, **options):
    book, settings = MODELS[model]()
    return assess(book[book[column] == reference], book[book[column] == monitor], **settings, resamples=0, **options)


@pytest.mark.parametrize(
    ("entry", "arguments"),
    [
        ("belgium_motor: split reference, monitor", ("belgium", "split", "reference", "monitor")),
        ("france_panel: year 2002, 2007", ("france_panel", "year", 2002, 2007)),
        ("lapse: split reference, monitor", ("lapse", "split", "reference", "monitor")),
    ],
)
def test_figures_match_the_independent_ones(entry, arguments):
    expected, result = json.loads(shared_file("expected.json").read_text())[entry], judged(*arguments).to_dict()
    assert {key: reduce(dict.get, key.split("."), result) for key in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("model", ["belgium", "belgium_severity", "belgium_burning_cost", "france", "lapse"])
def test_a_random_split_is_ok(model):
    assert judged(model, "split", "reference", "monitor").verdict == "OK"


def test_old_misfit_is_a_standing_weakness():
    result = judged("france", "split", "reference", "monitor")
    assert (result.standing[0].kind, result.textbook_verdict) == ("local_misfit", "REFIT")


def test_the_panel_is_ok_until_a_refit_would_pay_and_its_level_falls_last():
    results = [judged("france_panel", "year", 2002, year) for year in (2003, 2005, 2007)]
    yes = [{finding.kind for asked in result.questions for finding in asked.findings} for result in results]
    assert [result.verdict for result in results] == ["OK", "REFIT", "REFIT"]
    assert (yes[1], {"refit_pays", "level"} <= yes[2]) == ({"refit_pays"}, True)
    assert round(results[-1].recalibration.factor, 3) == 0.865


@pytest.mark.parametrize("quarter", ["2018Q3", "2018Q4"])
def test_unearned_quarters_get_no_verdict_even_if_declared_mature(quarter):
    book = real_book("spain_motor")
    written = pd.to_datetime(book.start_date).dt.to_period("Q")
    columns = {"actual": "claims", "predicted": "predicted_freq", "exposure": "exposure"}
    result = assess(book[written == "2016Q3"], book[written == quarter], **columns, features=["new_business"])
    assert (result.verdict, result.recalibration) == ("NO_VERDICT", None)
    assert result.features["new_business"].band == "substantial"


@pytest.mark.parametrize("model", ["belgium_severity", "belgium_burning_cost", "lapse"])
def test_random_resplits_are_seldom_refitted(model):
    # At a true rate of 5%, more than 4 in 30 has a chance under 2%.
    assert Counter(resplit_verdicts(model, np.random.default_rng(0), runs=30))["REFIT"] <= 4
