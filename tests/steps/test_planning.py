import subprocess
import sys
from datetime import date

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.steps.planning import Run, plan
from tests.support.projects import MODEL, write_config


@pytest.fixture
def configured(tmp_path):
    return lambda **model: load_config(write_config(tmp_path, model=model))


@pytest.mark.parametrize(
    ("setting", "option", "period", "expected"),
    [
        ("2024Q1", None, "2025q1", ("2024Q1", False, False)),
        ("2024Q1", "2024-Q1", "2025Q1", ("2024Q1", False, False)),
        ("2024Q1", "2023", "2025Q1", ("2023", False, True)),
        ("2024Q1", "previous_period", "2025Q1", ("2024Q4", True, True)),
        ("previous_period", None, "2025-01", ("2024-12", True, False)),
        ("previous_period", "2024Q4", "2025Q1", ("2024Q4", True, False)),
        ("previous_period", "2024Q1", "2025Q1", ("2024Q1", False, True)),
        ("same_period_last_year", None, "2025-03", ("2024-03", True, False)),
    ],
)
def test_the_reference(configured, setting, option, period, expected):
    run = plan(configured(reference=setting), MODEL, period, reference=option)
    assert (run.reference, run.rolling_reference, run.reference_overridden) == expected


def test_a_key_repeats_a_run_and_no_key_never_does(configured):
    config, key = configured(), "manual__2025-01-01T00:00:00+00:00"
    run = plan(config, MODEL, "2024Q2", key=key)
    assert run == plan(config, MODEL, "2024Q2", key=key) == Run.model_validate_json(run.model_dump_json())
    assert run.id != plan(config, MODEL, "2024Q2", key=key, mode="governance").id
    assert plan(config, MODEL, "2024Q2").id != plan(config, MODEL, "2024Q2").id


def test_a_period_must_have_finished(configured):
    assert plan(configured(), MODEL, "2024Q2", as_at=date(2024, 6, 30)).as_at == date(2024, 6, 30)
    with pytest.raises(InputError, match="2024Q2 has not finished"):
        plan(configured(), MODEL, "2024Q2", as_at=date(2024, 6, 29))
    with pytest.raises(InputError, match="has not finished"):
        plan(configured(), MODEL, str(Period.containing(date.today(), 1)))
    with pytest.raises(InputError, match="in the future"):
        plan(configured(), MODEL, "2024Q2", as_at=date(2199, 1, 1))


@pytest.mark.parametrize("period", ["2023Q4", "2024-02", "2024"])
def test_only_a_backfill_may_monitor_what_is_not_after_the_reference(configured, period):
    with pytest.raises(InputError, match="does not come after its reference, 2024Q1"):
        plan(configured(), MODEL, period)
    assert plan(configured(), MODEL, period, backfill=True).period == period


@pytest.mark.parametrize("trained_until", ["2024-01-01", "2024-05-31"])
def test_windows_in_the_training_data_are_refused_unless_out_of_fold(configured, trained_until):
    with pytest.raises(InputError, match="overlaps the training data"):
        plan(configured(trained_until=trained_until), MODEL, "2024Q2", backfill=True)
    assert plan(configured(trained_until=trained_until, out_of_fold=True), MODEL, "2024Q2")
    assert plan(configured(trained_until="2023-12-31"), MODEL, "2024Q2")


def test_an_unknown_model_is_refused(configured):
    with pytest.raises(InputError, match="Its models are: motor"):
        plan(configured(), "home", "2024Q2")


def test_planning_needs_no_numerical_library():
    code = "import sys, drift_tasks.steps.planning; sys.exit(any(name in sys.modules for name in ('numpy', 'pandas')))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
