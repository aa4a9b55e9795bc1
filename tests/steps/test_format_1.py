"""What the first release stored must open in every later one."""

import shutil

import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.steps import audit, mail, tasks
from drift_tasks.steps.planning import plan
from tests.fixtures.format_1.make import AS_AT, PERIODS, PROJECT, STORED
from tests.steps.helpers import history_rows
from tests.support.projects import MODEL, write_project


@pytest.fixture
def config(tmp_path, server):
    shutil.copytree(STORED, tmp_path / "runs")
    return load_config(write_project(tmp_path, PERIODS, smtp=server.settings, **PROJECT))


def test_the_history_and_its_runs_open_and_verify(config):
    reference, expired, whole = history_rows(config)
    assert [row.verdict for row in (reference, expired, whole)] == [None, "OK", "REFIT"]
    assert (whole.open_action, whole.sign_off.by) == (True, "Committee chair")
    for row in (expired, whole):
        result, verification = tasks.load_result(row.folder), audit.verify(row.folder)
        assert (result.format_version, result.figures) == (1, row.figures)
        assert verification.ok, verification.lines()
        assert verification.recomputed == (row is whole)


def test_a_new_run_carries_on_from_them(config):
    result = tasks.load_result(tasks.run_all(config, plan(config, MODEL, "2024Q4")).folder)
    assert [point.period for point in result.trend.periods] == list(PERIODS)
    assert [action.period for action in result.open_actions] == ["2024Q3"]


def test_a_report_that_was_signed_and_mailed_then_goes_once_more_at_most(config):
    run = plan(config, MODEL, "2024Q3", as_at=AS_AT, key="fixture")
    assert [bool(mail.mail(config, run)) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("lost", ["history.db", "motor"])
def test_either_the_folders_or_the_history_will_do(config, tmp_path, lost):
    shutil.move(tmp_path / "runs" / lost, tmp_path / "elsewhere")
    *_, refit = history_rows(config)
    assert (refit.period, refit.open_action, refit.sign_off.by) == ("2024Q3", True, "Committee chair")
    assert refit.figures.ae > 0
