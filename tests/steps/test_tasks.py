import json
import os
import stat
import subprocess
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError
from drift_tasks.record.folder import INPUTS, Inputs, RunFolder
from drift_tasks.steps import audit, tasks
from drift_tasks.steps.planning import plan
from drift_tasks.storage import location
from tests.steps.helpers import contents, each_task, history_rows, make_older, run_period
from tests.support.projects import MODEL, QUERY, book, change_book, write_book, write_config, write_project


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path, umask = write_project(tmp_path_factory.mktemp("project")), os.umask(0)
    try:
        return path, run_period(path, "2024Q3")
    finally:
        os.umask(umask)


def test_a_run_leaves_its_result_and_report(finished):
    _, done = finished
    result = json.loads(Path(done.folder, "result.json").read_text())
    assert done.verdict == result["verdict"] == "RECALIBRATE"
    assert done.factor == result["recalibration"]["factor"] == pytest.approx(1.25, abs=0.08)
    assert tasks.load_result(done.folder).to_dict() == result
    assert "RECALIBRATE" in Path(done.report).read_text()
    assert sorted(path.name for path in Path(done.folder).iterdir() if path.is_dir()) == ["events", "extracts"]


def test_the_seal_holds_the_inputs_but_no_path_of_this_machine(finished):
    path, done = finished
    inputs = RunFolder(location(done.folder)).read(INPUTS, Inputs)
    assert inputs.sql == {"query": QUERY}
    assert inputs.configuration["source"]["url"] == "sqlite://***"
    assert inputs.configuration["seed"] == 0
    assert not any(str(path.parent).encode() in content for content in contents(done.folder).values())
    summed = subprocess.check_output(
        "sha256sum * | sha256sum", shell=True, cwd=Path(done.folder, "extracts"), env=os.environ | {"LC_ALL": "C"}
    )
    assert summed.decode().split()[0] == inputs.data_hash


def test_extracts_are_private_and_hold_no_policy_ids(finished):
    extracts = Path(finished[1].folder, "extracts")
    assert stat.S_IMODE(extracts.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in extracts.iterdir()} == {0o600}
    columns = {name for path in extracts.glob("*.parquet") for name in pq.read_schema(path).names}
    assert columns == {"actual", "exposure", "predicted", "driver_age", "region"}


def test_a_refit_whose_level_is_off_too_has_interim_changes_that_add_up_to_the_fitted_level(tmp_path):
    path = write_project(tmp_path)
    change_book(tmp_path, "update scored set predicted_freq = predicted_freq / 1.2")
    done = run_period(path, "2024Q4")
    result, rows = tasks.load_result(done.folder), book("2024Q4", "broken")
    assert (done.verdict, done.factor) == ("REFIT", None)  # no one factor would do
    before = expected = rows.exposure * rows.predicted_freq / 1.2
    for change in result.changes:
        inside = np.ones(len(rows), bool)
        for name, part in (change.where or {}).items():
            is_levels, column = isinstance(part, list), rows[name]
            inside &= column.isin(part) if is_levels else column.between(part.start or 0, part.below or 999, "left")
        expected = expected * np.where(inside, change.factor, 1)
    # The total goes to the fitted level, which also rests on the earlier quarters, and not to this quarter's own A/E.
    level, truth = result.recalibration, rows.exposure @ np.where(rows.region == "west", 0.5, 0.28) / before.sum()
    assert expected.sum() / before.sum() == pytest.approx(level.factor, abs=0.005)
    assert 1.05 < level.low < truth < level.high


@pytest.mark.parametrize(("period", "verdict"), [("2024Q4", "REFIT"), ("2025Q1", "NO_VERDICT")])
def test_separate_tasks_give_what_one_process_gives_and_can_all_be_repeated(tmp_path, period, verdict):
    path = write_project(tmp_path)
    config = load_config(path)
    run = plan(config, MODEL, period, key="scheduled")
    done = each_task(config, run)
    assert (done.verdict, done.factor) == (verdict, None)  # the broken book's level is within 5%
    first, second = (tasks.load_result(each.folder) for each in (done, run_period(path, period)))
    assert first.model_dump(exclude={"read"}) == second.model_dump(exclude={"read"})

    sealed = contents(done.folder)
    (tmp_path / "book.db").unlink()
    assert each_task(config, run) == done
    assert contents(done.folder) == sealed
    assert [row.superseded for row in history_rows(config, superseded=True) if row.verdict] == [True, False]


def test_a_repeated_extract_drops_the_evidence_of_the_old_data(tmp_path):
    config = load_config(write_project(tmp_path))
    run = plan(config, MODEL, "2024Q4", key="cleared")
    tasks.extract(config, run)
    tasks.verdict(config, run)
    write_book(tmp_path, {"2024Q1": "stable", "2024Q4": "stable"})
    tasks.extract(config, run)
    assert tasks.report(config, run).verdict == "OK"


def test_a_change_of_configuration_between_tasks_does_not_reach_the_run(tmp_path):
    config = load_config(write_project(tmp_path))
    run = plan(config, MODEL, "2024Q3")
    tasks.extract(config, run)
    changed = load_config(write_config(tmp_path, model={"features": {}, "thresholds": {"level_error": 0.9}}))
    done = tasks.report(changed, run)
    assert done.verdict == "RECALIBRATE"
    assert audit.verify(done.folder).ok


def test_a_task_that_finds_no_extracts_says_so(tmp_path):
    config = load_config(write_project(tmp_path))
    with pytest.raises(InputError, match="has no extracts"):
        tasks.statistic(config, plan(config, MODEL, "2024Q2"), "gini")


@pytest.mark.parametrize("model", [{"features": {"colour": "categorical"}}, {"reference": "2019Q1"}])
def test_bad_input_leaves_no_run(tmp_path, model):
    path = write_project(tmp_path, model=model)
    with pytest.raises(InputError):
        run_period(path, "2024Q2")
    assert not list(tmp_path.glob("runs/motor/*/*"))
    assert history_rows(load_config(path)) == []


def test_a_deleted_result_is_not_quietly_made_again(tmp_path):
    config = load_config(write_project(tmp_path))
    run = plan(config, MODEL, "2025Q1", key="scheduled")
    Path(tasks.run_all(config, run).folder, "result.json").unlink()
    with pytest.raises(InputError, match=r"has no result\.json"):
        tasks.run_all(config, run)


def test_awkward_names_get_their_own_folders_inside_the_output(tmp_path):
    names = ["../Motor", "../motor", "自動車'; drop table drift_runs; --"]
    path = write_project(tmp_path, names=[*names, "never_run"])
    folders = [Path(run_period(path, "2025Q1", name).folder) for name in names]
    assert {folder.parents[2] for folder in folders} == {tmp_path / "runs"}
    assert len({folder.parents[1].name.casefold() for folder in folders}) == 3
    assert {row.model for row in history_rows(load_config(path))} == set(names)
    assert "never_run" in (tmp_path / "runs" / "index.html").read_text()


def test_retention_removes_old_extracts_and_never_a_result(tmp_path):
    path = write_project(tmp_path, keep_extracts_days=30, names=[MODEL, "retired"])
    old, recent = run_period(path, "2025Q1", "retired").folder, run_period(path, "2025Q1").folder
    make_older(old, 31)
    make_older(recent, 29)
    foreign = tmp_path / "runs/notes/2024/june/extracts/keep.txt"
    foreign.parent.mkdir(parents=True)
    foreign.touch()

    run_period(write_config(tmp_path, keep_extracts_days=30), "2025Q1")
    assert [Path(folder, "extracts").exists() for folder in (old, recent)] == [False, True]
    assert foreign.exists()
    verification = audit.verify(old)
    assert (verification.ok, verification.extracts_expired, verification.recomputed) == (True, True, False)
    assert "extracts have expired" in verification.lines()[-1]


def test_with_no_days_the_extracts_go_at_once_but_not_those_of_a_run_under_way(tmp_path):
    path = write_project(tmp_path, keep_extracts_days=0)
    config = load_config(path)
    under_way = plan(config, MODEL, "2024Q2")
    tasks.extract(config, under_way)
    assert not Path(run_period(path, "2025Q1").folder, "extracts").exists()
    assert tasks.report(config, under_way).verdict == "OK"


@pytest.mark.parametrize(("keep", "age", "stays"), [(None, 6, True), (None, 8, False), (2, 3, False), (90, 8, False)])
def test_what_a_killed_run_left_is_removed_in_time(tmp_path, keep, age, stays):
    config = load_config(write_project(tmp_path, keep_extracts_days=keep))
    tasks.extract(config, plan(config, MODEL, "2024Q2"))
    [left] = tmp_path.glob("runs/motor/2024Q2/*")
    make_older(left, age)
    tasks.extract(config, plan(config, MODEL, "2025Q1"))
    assert left.exists() == stays
