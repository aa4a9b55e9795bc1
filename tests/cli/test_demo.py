"""The demo, and the starter project on the demo's warehouse."""

import email
import email.policy
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from sqlalchemy import Date, NullPool, create_engine

from drift_tasks.config.loading import load_config
from drift_tasks.simulation import demo, warehouse
from tests.support.databases import postgres_server

VERDICTS = {
    "car_frequency": "OK",
    "car_severity": "RECALIBRATE",
    "van_frequency": "REFIT",
    "renewal_lapse": "RECALIBRATE",
    "breakdown_frequency": "OK",
    "windscreen_severity": "RECALIBRATE",
    "home_frequency": "OK",
}


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """The folder and the output of one demo, run as a user would, among files of their own."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "notes.txt").write_text("mine")
    command = [shutil.which("drift", path=Path(sys.executable).parent), "demo", "--out", folder]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert "Warning" not in ran.stderr
    return folder, ran.stdout


@pytest.fixture
def folder(shown):
    return shown[0]


def first_result(folder, model, period="2025Q3"):
    return json.loads(min((folder / "runs" / model / period).glob("*/result.json")).read_text(encoding="utf-8"))


def keep_only_vans(config):
    document = YAML().load(config)
    document["models"] = {"van_frequency": document["models"]["van_frequency"]}
    del document["prices"]
    YAML().dump(document, config)


def test_it_gives_each_verdict_and_says_where_everything_is(shown):
    folder, output = shown
    assert dict(re.findall(r"^(\w+)  2025Q3 against \S+  (\w+)$", output, re.MULTILINE)) == VERDICTS
    paths = re.findall(r"(?:Report|Mail|Open first): +(.+)", output)
    assert len(paths) == 2 * len(VERDICTS) + 1
    for path in paths:
        assert "synthetic" in Path(path).read_text(encoding="utf-8").replace("=\n", "").lower(), path
    assert (folder / "notes.txt").read_text() == "mine"


def test_it_finds_what_was_planted(folder):
    car, severity, van = (first_result(folder, model) for model in list(VERDICTS)[:3])
    assert car["development"]["raw_ae"] < 0.93
    assert car["ae"]["ratio"] == pytest.approx(1, abs=0.03)
    assert car["features"]["driver_age"]["psi"] > 0.25
    assert severity["recalibration"]["low"] < warehouse.REPAIR_INFLATION < severity["recalibration"]["high"]
    assert severity["development"]["raw_ae"] < severity["ae"]["low"]
    assert (van["brief"][0]["feature"], van["brief"][0]["cell"]["label"]) == ("vehicle_use", "Courier")


def test_the_inflation_is_named(folder):
    [change] = first_result(folder, "windscreen_severity")["changes"]
    assert change["trend_low"] < warehouse.GLASS_INFLATION < change["trend_high"]


def test_the_storm_is_named_and_left_out(folder):
    home = first_result(folder, "home_frequency")
    [storm] = home["windows"]["monitor"]["events"]["left_out"]
    assert (storm["first"], storm["last"], storm["where"]) == ("2025-08-18", "2025-08-18", {"region": ["Scotland"]})
    assert home["ae"]["ratio"] == pytest.approx(1, abs=0.05)


def test_the_decaying_model_is_caught_over_several_periods(folder):
    assert first_result(folder, "renewal_lapse", "2024Q1")["verdict"] == "OK"
    latest = first_result(folder, "renewal_lapse")
    assert (latest["trend"]["alarm"], len(latest["trend"]["periods"])) == (True, warehouse.QUARTERS)
    [found] = [found for question in latest["questions"] for found in question["findings"]]
    assert (found["kind"], found["periods"] > 1) == ("level", True)
    assert [(creep["scope"], creep["finding"]["kind"]) for creep in latest["trend"]["creeps"]] == [("global", "level")]


def test_a_life_is_asked_for_its_factor_once_and_its_new_version_starts_afresh(shown):
    folder, output = shown
    quarters = warehouse.quarters_to(demo.LAST)[warehouse.HISTORY_STARTS :]
    life = [first_result(folder, warehouse.HISTORY_MODEL, period) for period in quarters]
    assert [result["verdict"] for result in life] == ["OK", "RECALIBRATE", *["OK"] * 5]
    assert life[1]["recalibration"]["factor"] == pytest.approx(warehouse.RISE, abs=0.03)
    earned = [result["windows"]["monitor"]["recalibrations"][0]["earned"] for result in life[2:5]]
    assert earned == pytest.approx([0, 1 / 8, 3 / 8], abs=0.02)
    assert [result["model"]["version"] for result in life] == ["1"] * 5 + ["2"] * 2
    assert life[-1]["windows"]["reference"]["period"] == "2025Q2"
    assert "has earned through to" in " ".join(output.split())


def test_the_mails_are_addressed_by_verdict(folder):
    for model, verdict in VERDICTS.items():
        mail = email.message_from_bytes((folder / "mail" / f"{model}.eml").read_bytes(), policy=email.policy.default)
        assert verdict in mail["Subject"]
        assert ("chief-actuary@example.com" in str(mail["To"]) + str(mail["Cc"])) == (verdict == "REFIT")


def test_the_configured_pattern_is_that_of_the_claims(folder):
    claims = pd.read_sql("car_claims", create_engine(f"sqlite:///{folder}/warehouse.db", poolclass=NullPool))
    months = {name: pd.to_datetime(claims[name]).dt.to_period("M").astype(int) for name in claims.filter(like="_date")}
    reported = (months["report_date"] - months["accident_date"]).value_counts(normalize=True).sort_index().cumsum()
    pattern = load_config(folder / "drift.yaml").models["van_frequency"].development.pattern
    assert pattern == pytest.approx(reported.tolist()[:12], abs=0.01)


def test_the_demo_is_an_ordinary_project(drift, folder):
    checked = drift("check", folder / "drift.yaml")
    assert (checked.status, checked.out.split()[-1]) == (0, "2025Q3")
    assert "trend alarm" in drift("history", folder / "drift.yaml").out


def test_a_second_demo_keeps_what_the_user_changed(drift, folder, tmp_path):
    again = shutil.copytree(folder, tmp_path / "again")
    config = again / "drift.yaml"
    keep_only_vans(config)
    edited = config.read_bytes()
    (again / "runs" / "minutes.txt").write_text("mine")
    before = set(again.rglob("*"))
    ran = drift("demo", "--out", again)
    assert (ran.status, config.read_bytes()) == (0, edited)
    assert "van_frequency  2025Q3 against 2024Q4  REFIT" in ran.out
    assert before <= set(again.rglob("*"))


@pytest.mark.parametrize("name", ["drift.yaml", "warehouse.db", "sql/claims.sql", "runs/index.html", "SYNTHETIC.txt"])
def test_a_folder_with_a_clashing_file_is_refused_untouched(drift, tmp_path, name):
    mine = tmp_path / name
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    ran = drift("demo", "--out", ".")
    assert (ran.status, mine.read_text()) == (2, "mine")
    assert "--out" in ran.err
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mine]


def test_without_airflow_it_says_so_before_building_anything(drift, tmp_path, monkeypatch):
    monkeypatch.setattr("drift_tasks.airflow.find_spec", lambda name: None)
    ran = drift("demo", "--airflow")
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
    assert "`airflow` extra" in ran.err


@pytest.mark.slow
def test_with_airflow_the_real_dag_gives_the_same_result(drift, folder, tmp_path):
    demo_folder = shutil.copytree(folder, tmp_path / "demo", ignore=shutil.ignore_patterns("runs", "mail"))
    keep_only_vans(demo_folder / "drift.yaml")
    assert drift("demo", "--out", demo_folder, "--airflow").status == 0
    assert first_result(demo_folder, "van_frequency") == first_result(folder, "van_frequency")
    assert (demo_folder / "airflow" / "airflow.db").is_file()
    assert (demo_folder / "mail" / "van_frequency.eml").is_file()


@pytest.mark.slow
def test_the_sql_gives_the_same_figures_on_postgresql(drift, folder, tmp_path):
    shutil.copytree(folder / "sql", tmp_path / "sql")
    with postgres_server() as url:
        with create_engine(url, poolclass=NullPool).begin() as connection:
            for name, table in warehouse.tables(demo.LAST).items():
                types = dict.fromkeys(table.select_dtypes("datetime"), Date)
                table[:0].to_sql(name, connection, index=False, dtype=types)
                with connection.connection.cursor().copy(f"copy {name} from stdin (format csv)") as copy:
                    copy.write(table.to_csv(index=False, header=False))
        settings = (folder / "drift.yaml").read_text(encoding="utf-8").replace("sqlite:///warehouse.db", url)
        (tmp_path / "drift.yaml").write_text(settings, encoding="utf-8")
        ran = drift("run", "drift.yaml", "--period", "2025Q3", "--as-at", "2025-10-31", "--json")
    for model, result in zip(VERDICTS, ran.json, strict=True):
        assert result["ae"] == pytest.approx(first_result(folder, model)["ae"])


def test_init_then_check_says_what_to_do_next(drift, tmp_path):
    started = drift("init", "my project")
    assert started.status == 0
    assert "drift check 'my project/drift.yaml'" in started.out
    assert "monitoring_dags" in (tmp_path / "my project" / "dags" / "drift_monitoring.py").read_text()
    checked = drift("check", "my project/drift.yaml")
    assert checked.status == 2
    assert "WAREHOUSE_URL is not set" in checked.err


def test_init_never_overwrites(drift, tmp_path):
    (tmp_path / "claims.sql").write_text("mine")
    ran = drift("init")
    assert (ran.status, [path.read_text() for path in tmp_path.iterdir()]) == (2, ["mine"])
    assert drift("init", "claims.sql").status == 2


def test_the_starter_runs_on_the_demo_warehouse_with_its_comments_turned_on(drift, folder, tmp_path, monkeypatch):
    drift("init")
    config = tmp_path / "drift.yaml"
    config.write_text(re.sub(r"(?m)^( *)# (?= *(?!connection)\w+:)", r"\1", config.read_text()))
    assert load_config(config).email.to == ["model-committee@example.com"]
    monkeypatch.setenv("WAREHOUSE_URL", f"sqlite:///{folder}/warehouse.db")
    ran = drift("run", config, "--period", "2025Q3", "--json")
    assert [result["verdict"] for result in ran.json] == ["OK", "RECALIBRATE", "REFIT"]
