import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.decision.changes import Change
from drift_tasks.record.history import Record
from drift_tasks.reporting.model_page import render_model_page
from drift_tasks.steps.model_record import ModelRecord
from tests.reporting.reading import words
from tests.steps.helpers import run_period
from tests.support.projects import MODEL, write_project


@pytest.mark.slow
def test_a_period_shows_the_changes_that_it_asked_for_and_not_the_factor_that_balances_it(tmp_path):
    path = write_project(tmp_path, {"2024Q1": "stable", "2024Q2": "level"})
    assert run_period(path, "2024Q2").verdict == "RECALIBRATE"
    config = load_config(path)
    [entry] = Record(config).entries(MODEL)
    asked = entry.sealed_review.model_copy(update={"changes": [Change(factor=1.9, trend=0.05)]})
    past = ModelRecord(Record(config), MODEL, [entry.model_copy(update={"sealed_review": asked})])
    values = {
        "rows": past.rows,
        "entries": past.entries,
        "recorded": past.recorded,
        "files": {entry.run_id: {}},
        "prices": {},
    }
    periods = words(render_model_page(past.priced, config.report, **values)).partition("Periods")[2]
    assert "RECALIBRATE × 1.900, +5.0% a year" in periods
    assert f"× {entry.factor:.3f}" not in periods
