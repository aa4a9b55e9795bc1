from pathlib import Path

import pytest

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.steps import tasks
from drift_tasks.steps.planning import plan
from drift_tasks.steps.publishing import overview_path
from tests.steps.helpers import contents, run_period
from tests.support.projects import MODEL, write_book, write_project

LOADED = {"2024Q1": "thin", "2024Q3": "thin"}


def page(path):
    return Path(overview_path(load_config(path))).read_text(encoding="utf-8")


def shows_failure(path):
    return "Run failed" in page(path)


def fail(path, period):
    with pytest.raises(InputError, match="no rows"):
        run_period(path, period)


def test_a_failure_shows_until_its_period_or_a_later_one_finishes(tmp_path):
    path = write_project(tmp_path, LOADED)
    run_period(path, "2024Q3")
    fail(path, "2024Q2")
    assert not shows_failure(path)

    fail(path, "2024Q4")
    assert shows_failure(path)
    assert "no rows in extract.sql for 2024Q4" in page(path)
    fail(path, "2024Q2")
    assert shows_failure(path)
    run_period(path, "2024Q3")
    assert shows_failure(path)

    write_book(tmp_path, LOADED | {"2024Q4": "thin"})
    run_period(path, "2024Q4")
    assert not shows_failure(path)


def test_an_unexpected_failure_of_a_task_shows_without_its_message(tmp_path, monkeypatch):
    def broken(*_):
        raise KeyError("POLICY-000001")

    path = write_project(tmp_path, LOADED)
    config = load_config(path)
    run = plan(config, MODEL, "2024Q3")
    tasks.extract(config, run)
    monkeypatch.setattr(Assessor, "statistic", broken)
    with pytest.raises(KeyError):
        tasks.statistic(config, run, "gini")
    assert shows_failure(path)
    assert not any(b"POLICY" in content for content in contents(tmp_path / "runs").values())


def test_a_task_that_ran_out_of_memory_says_so_on_the_site(tmp_path, monkeypatch):
    def broken(*_):
        raise MemoryError

    path = write_project(tmp_path, LOADED)
    monkeypatch.setattr(Assessor, "statistic", broken)
    with pytest.raises(MemoryError):
        run_period(path, "2024Q3")
    assert "ran out of memory" in page(path)
