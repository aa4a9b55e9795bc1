"""A project that an earlier release really made continues, by the changelog's steps alone."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial

import pytest
from typer.main import get_command

from drift_tasks.cli.app import app
from tests.airflow.isolated import last_json, run_python
from tests.config.test_reference_page import SETTINGS
from tests.support.needs import ROOT, need, need_program
from tests.support.projects import change_book, write_config, write_project

pytestmark = pytest.mark.slow

RELEASES = {"0.1.0": "c7edf4c", "0.2.0": "6b06754", "0.2.1": "b8386db"}
DEMO, STARTER = "drift-demo/drift.yaml", "mine/drift.yaml"
WAREHOUSE_URL = "sqlite:///../drift-demo/warehouse.db"


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert text.count(old) == 1
    path.write_text(text.replace(old, new), encoding="utf-8")


def keys_within(value):
    if isinstance(value, dict):
        return set(value).union(*map(keys_within, value.values()))
    return set().union(*map(keys_within, value)) if isinstance(value, list) else set()


def check_out(version, folder):
    archive = subprocess.run([need_program("git"), "archive", RELEASES[version]], cwd=ROOT, capture_output=True)
    need(archive.returncode == 0, "the full git history")
    subprocess.run([need_program("tar"), "x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def run_release(release, folder, line):
    command = [sys.executable, "-c", "from drift_tasks.cli import main; main()", *line.split()]
    environment = os.environ | {"PYTHONPATH": str(release), "WAREHOUSE_URL": WAREHOUSE_URL}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return check_out("0.1.0", tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def made(release, tmp_path_factory):
    """The old demo, and the old starter with a rolling reference, after some sign-offs and a recalibration."""
    folder = tmp_path_factory.mktemp("made")
    old = partial(run_release, release, folder)
    old("demo")
    old(f"sign-off {DEMO} --model van_frequency --period 2025Q3 --by Chair")
    old(f"sign-off {DEMO} --model renewal_lapse --period 2025Q3 --by Chair --override OK --reason Campaign")
    old("init mine")
    edit(folder / STARTER, "reference: 2024Q4  ", "reference: previous_period  ")
    edit(folder / STARTER, "    source:\n", "    recalibrations: [{period: 2025Q2, factor: 1.01}]\n    source:\n")
    old(f"backfill {STARTER} --from 2025Q1 --to 2025Q2 --as-at 2025-07-31")
    old(f"sign-off {STARTER} --period 2025Q2 --by Chair --override REFIT --reason Prudence")
    assert {json.loads(path.read_bytes())["format_version"] for path in folder.rglob("result.json")} == {1}
    return folder


@pytest.fixture
def project(made, drift, tmp_path, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", WAREHOUSE_URL)
    return shutil.copytree(made, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def manual(release):
    return lambda page: (release / "docs" / page).read_text(encoding="utf-8")


def test_the_record_opens_verifies_and_takes_a_sign_off(drift, project):
    history = drift("history", DEMO).words
    assert re.search(r"REFIT [\d. ]+ accepted by Chair on \S+ open action", history)
    assert "RECALIBRATE overridden to OK by Chair" in history
    for folder in project.glob("*/runs/[a-z]*/2025Q[23]/*"):
        verified = drift("verify", folder)
        assert (verified.status, "method 1" in verified.words) == (0, True), verified.out
    [refit] = project.glob("drift-demo/runs/van_frequency/2025Q3/*")
    assert drift("pack", refit, "--out", "pack").status == 0
    assert "Courier" in (project / "pack" / "report.html").read_text(encoding="utf-8")
    assert drift("sign-off", DEMO, "--model", "car_severity", "--period", "2025Q3", "--by", "Deputy").status == 0
    assert drift("site", DEMO).status == 0
    [page] = project.glob("drift-demo/runs/_site/car_severity/2025Q3/*/report.html")
    assert "Deputy" in page.read_text(encoding="utf-8")


def test_the_next_run_pools_the_old_periods_and_keeps_their_action(drift, project):
    [result] = drift("run", STARTER, "--period", "2025Q3", "--as-at", "2025-10-31", "--json").json
    assert (result["verdict"], result["windows"]["reference"]["period"]) == ("OK", "2025Q2")
    assert result["pooled"]["periods"][-3:] == ["2025Q1", "2025Q2", "2025Q3"]
    assert result["read"]["never_run"] == result["pooled"]["periods"][:-3]
    [action] = result["open_actions"]
    assert (action["period"], action["sign_off"]["verdict"]) == ("2025Q2", "REFIT")


def test_after_the_step_for_amounts_each_model_has_its_figures_and_documented_keys(drift, project, manual):
    before = {path.parts[-4]: json.loads(path.read_bytes()) for path in project.glob("*/runs/*/2025Q3/*/result.json")}
    run = ("run", DEMO, "--period", "2025Q3", "--as-at", "2025-10-31", "--json")
    assert drift(*run, "--model", "car_severity").status == 3
    edit(project / DEMO, "    currency: £\n", "    currency: £\n    development: {amounts: settled}\n")
    after = {result["run"]["model"]: result for result in drift(*run).json}

    rows = re.findall(r"^\| (`.*?) \| (.*)", manual("python.md").partition("## The result")[2], re.MULTILINE)
    documented = {key: set(re.findall(r"`(\w+)", inner)) for keys, inner in rows for key in re.findall(r"`(\w+)", keys)}
    for model, old in before.items():
        new = after[model]
        assert new["ae"]["ratio"] == pytest.approx(old["ae"]["ratio"])
        for key, inner in documented.items():
            if new[key]:  # a list of findings may now be empty
                assert inner & keys_within(old[key]) <= keys_within(new[key]), (model, key)
    verdicts = [after[model]["verdict"] for model in ("car_frequency", "car_severity", "van_frequency")]
    assert verdicts == ["OK", "RECALIBRATE", "REFIT"]


def test_the_documented_history_columns_and_query_work(drift, project, manual):
    assert drift("history", DEMO).status == 0
    page = manual("record.md")
    with closing(sqlite3.connect(project / "drift-demo" / "runs" / "history.db")) as database:
        assert database.execute(re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1]).fetchall()
        for table, described in re.findall(r"^\| `(drift_\w+)` \|(.*)", page, re.MULTILINE):
            columns = {column[1] for column in database.execute(f"pragma table_info({table})")}
            assert set(re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", described))) <= columns


def test_the_documented_options_settings_blocks_and_python_work(manual):
    commands = get_command(app).commands
    for name, section in re.findall(r"^## drift (\S+)\n(.*?)(?=^## |\Z)", manual("commands.md"), re.M | re.S):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"^\| `(--[\w-]+)", section, re.MULTILINE)) <= options
    assert set(re.findall(r"^\| `([\w.]+)` \|", manual("configuration.md"), re.MULTILINE)) <= set(SETTINGS)

    blocks = " ".join(re.findall(r"^\| `report\.html`, .*", manual("reading-the-pack.md"), re.MULTILINE))
    template = (ROOT / "templates" / "report.html").read_text(encoding="utf-8")
    assert set(re.findall(r"`(\w+)`", blocks)) <= {"style", *re.findall(r"{% block (\w+)", template)}

    names = {}
    for example in re.findall(r"```python\n(.*?)```", manual("python.md"), re.DOTALL):
        exec(example, names)
    assert names["result"].verdict == "RECALIBRATE"


def test_the_dag_file_that_was_deployed_works_after_the_changelogs_step(project):
    edit(project / "mine/dags/drift_monitoring.py", "drift_tasks.dags.pipeline", "drift_tasks.airflow.pipeline")
    source = """
        import json, runpy
        found = runpy.run_path("mine/dags/drift_monitoring.py").values()
        print(json.dumps([each.dag_id for each in found if hasattr(each, "dag_id")]))
    """
    dags = last_json(run_python(source, project / "airflow", DRIFT_CONFIG=str(project / DEMO)))
    assert sorted(dags) == [f"drift_{path.name}" for path in sorted(project.glob("drift-demo/runs/[a-z]*_*"))]


@pytest.mark.parametrize(("version", "method"), [("0.2.0", "method 2"), ("0.2.1", "method 3")])
def test_a_record_of_format_2_verifies_and_carries_on(drift, tmp_path, tmp_path_factory, version, method):
    run_release(check_out(version, tmp_path_factory.mktemp("second")), tmp_path, "demo")
    folders = list(tmp_path.glob("drift-demo/runs/[a-z]*/2025Q3/*"))
    before = {folder.parts[-3]: json.loads((folder / "result.json").read_bytes()) for folder in folders}
    assert len(before) == 5
    for folder in folders:
        verified = drift("verify", folder)
        assert (verified.status, method in verified.words) == (0, True), verified.out
        assert drift("pack", folder, "--out", f"pack-{folder.parts[-3]}").status == 0
    assert drift("sign-off", DEMO, "--model", "van_frequency", "--period", "2025Q3", "--by", "Chair").status == 0
    assert drift("site", DEMO).status == 0

    still_open = {row["model"]: row["in_force"] for row in drift("history", DEMO, "--json").json if row["open_action"]}
    assert still_open == {"car_severity": "RECALIBRATE", "van_frequency": "REFIT", "renewal_lapse": "RECALIBRATE"}

    for model, old in before.items():
        [new] = drift(
            "run", DEMO, "--model", model, "--period", "2025Q3", "--as-at", old["run"]["as_at"], "--json"
        ).json
        assert new["verdict"] == old["verdict"]
        assert set(new["pooled"]["periods"]) >= set(old["pooled"]["periods"])


def test_periods_that_the_latest_release_sealed_count_after_a_purge(drift, tmp_path, tmp_path_factory):
    periods = {"2024Q1": "stable", "2024Q2": "broken", "2024Q3": "broken", "2024Q4": "broken"}
    write_project(tmp_path, periods)
    old = partial(run_release, check_out("0.2.1", tmp_path_factory.mktemp("latest")), tmp_path)
    old("backfill drift.yaml --from 2024Q2 --to 2024Q3")
    old("sign-off drift.yaml --period 2024Q3 --by Chair")
    change_book(tmp_path, "delete from scored where period_start < '2024-07-01'")
    [result] = drift("run", "drift.yaml", "--period", "2024Q4", "--json").json
    assert (result["verdict"], result["pooled"]["reference"]) == ("REFIT", "2024Q1")
    assert (result["pooled"]["periods"], result["read"]["purged"]) == (list(periods)[1:], list(periods)[:2])
    assert [(each["period"], each["sign_off"]["by"]) for each in result["open_actions"]] == [("2024Q2", "Chair")]
    assert {path.stat().st_mode & 0o077 for path in tmp_path.glob("runs/motor/2024Q[23]/*/memory.json")} == {0}
    assert all(drift("verify", folder).status == 0 for folder in tmp_path.glob("runs/motor/*/*"))


def test_an_override_and_a_factor_of_the_latest_release_are_respected(drift, tmp_path, tmp_path_factory):
    """The level rises by 25% in 2024Q2. The committee first waits, and then prices for it from 2024Q4."""
    write_project(tmp_path, {"2024Q1": "stable", **dict.fromkeys(("2024Q2", "2024Q3", "2024Q4", "2025Q1"), "level")})
    change_book(tmp_path, "update scored set predicted_freq = 1.25 * predicted_freq where period_start >= '2024-10-01'")
    old = partial(run_release, check_out("0.2.1", tmp_path_factory.mktemp("latest")), tmp_path)
    old("run drift.yaml --period 2024Q2 --as-at 2024-07-31")
    old("sign-off drift.yaml --period 2024Q2 --by Chair --override OK --reason Wait")
    write_config(tmp_path, model={"recalibrations": [{"period": "2024Q4", "factor": 1.25}]})
    old("run drift.yaml --period 2024Q4 --as-at 2025-01-31")

    assert [drift(command, "drift.yaml").status for command in ("check", "site")] == [0, 0]
    [waiting] = drift("run", "drift.yaml", "--period", "2024Q3", "--as-at", "2024-10-31", "--json").json
    [priced] = drift("run", "drift.yaml", "--period", "2025Q1", "--as-at", "2025-04-30", "--json").json
    assert [each["ae"]["ratio"] for each in (waiting, priced)] == pytest.approx([1.25, 1], rel=0.07)
    assert [(each["verdict"], each["changes"]) for each in (waiting, priced)] == [("OK", [])] * 2
    assert "RECALIBRATE overridden to OK by Chair" in drift("history", "drift.yaml").words
