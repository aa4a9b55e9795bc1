"""The DAG of the committee's paper, run by Airflow itself."""

import sqlite3
from contextlib import closing

import pytest

from tests.airflow.isolated import last_json, run_python
from tests.airflow.test_dag_file import DESCRIBE
from tests.steps.helpers import run_period
from tests.support.needs import ROOT
from tests.support.projects import COMMITTEE, MODEL, write_config, write_project
from tests.support.smtp import smtp_server

pytestmark = pytest.mark.slow

# `dag.test` makes only manual runs, so the script says which count as scheduled.
RUNS = """
    import os, subprocess, sys
    from datetime import UTC, datetime
    subprocess.run([sys.executable, "-m", "airflow", "db", "migrate"], check=True, capture_output=True)
    from drift_tasks.airflow import paper
    from drift_tasks.airflow.pipeline import monitoring_dags

    paper._is_scheduled = lambda dag_run: not dag_run.conf
    for year, day, conf in [(2024, 1, {"period": 2024}), (2024, 8, None), (2024, 9, None), (2014, 8, None)]:
        dag = monitoring_dags(os.environ["DRIFT_CONFIG"])["drift.paper"]  # afresh, since a run's params stay in it
        dag.test(logical_date=datetime(year, 8, day, tzinfo=UTC), run_conf=conf)
"""


def test_it_falls_a_week_after_the_models_and_parses_lightly(tmp_path):
    parsed = last_json(run_python(DESCRIBE, tmp_path, DRIFT_CONFIG=str(write_config(tmp_path, paper={}))))
    dag = parsed["dags"]["drift.paper"]
    assert (dag["cron"], dag["serialised"], parsed["heavy"], parsed["opened"]) == ("0 6 8 2,5,8,11 *", True, [], [])


def test_it_mails_once_lists_a_late_model_and_tells_of_its_own_failure(tmp_path):
    with smtp_server() as server:
        path = write_project(tmp_path, names=[MODEL, "tardy"], smtp=server.settings, paper={"mail": True})
        run_period(path, "2024Q2")
        folder = str(ROOT / "dags")
        done = run_python(RUNS, tmp_path / "airflow", DRIFT_CONFIG=str(path), AIRFLOW__CORE__DAGS_FOLDER=folder)
    assert done.returncode == 0, done.stderr
    assert [(mail.recipients, mail.message["Subject"]) for mail in server.received] == [
        ([COMMITTEE], "[1 not current] Model Committee paper, 2024Q2"),
        ([COMMITTEE], "[FAILED] the committee's paper, 2014Q2"),
    ]
    assert sorted(folder.name for folder in (tmp_path / "runs/_papers").iterdir()) == ["2024", "2024Q2"]
    with closing(sqlite3.connect(tmp_path / "airflow/airflow.db")) as database:
        # The table's name depends on Airflow's version.
        table = database.execute("select max(name) from sqlite_master where name in ('xcom', 'xcom_v2')").fetchone()[0]
        notes = str(database.execute(f"select value from {table}").fetchall())
        states = [state for (state,) in database.execute("select state from dag_run order by id")]
    assert states == ["success", "success", "success", "failed"]
    assert "The paper for 2024Q2" in notes and "tardy" not in notes
