"""The real DAG from end to end in one process, as `drift demo --airflow` runs it."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import pytest
from sqlalchemy import NullPool, create_engine

from drift_tasks.airflow.trial import run_dag
from drift_tasks.errors import DriftError
from drift_tasks.steps.tasks import load_result
from tests.airflow.insurer import drift
from tests.support.databases import postgres_server
from tests.support.needs import real_book
from tests.support.projects import CHIEF, COMMITTEE, MODEL, write_config, write_project
from tests.support.smtp import smtp_server

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest.fixture
def mail():
    with smtp_server(security="starttls", login=("monitoring", "Zq7@tk/93#vX")) as server:
        yield server


def final_states(home):
    """Of the latest run, and of its tasks by name."""
    with closing(sqlite3.connect(home / "airflow.db")) as database:
        run_id, state = database.execute("select run_id, state from dag_run order by id desc").fetchone()
        tasks = "select iif(task_id = 'psi', rendered_map_index, task_id), state from task_instance where run_id = ?"
        return state, dict(database.execute(tasks, [run_id]))


def test_the_dag_and_the_command_give_the_same_result(tmp_path, home, mail, monkeypatch):
    own_database = tmp_path / "production.db"
    monkeypatch.setenv("AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", f"sqlite:///{own_database}")
    odd = "{{ 1 / 0 }}.sql"
    model = {"features": {"driver_age": "numeric", odd: "categorical"}}
    by_dag, by_hand = (write_project(tmp_path / name, model=model, smtp=mail.settings) for name in ("dag", "command"))
    for config in (by_dag, by_hand):
        query = config.with_name("extract.sql")
        query.write_text(query.read_text().replace("*", f'*, region as "{odd}"'))

    outcome = run_dag(by_dag, MODEL, period="2024Q3", home=home, as_at=date(2025, 6, 30), send=True)
    printed = drift("run", by_hand, "--period", "2024Q3", "--as-at", "2025-06-30", "--json")
    assert load_result(outcome["folder"]).to_dict() == json.loads(printed)
    assert (outcome["verdict"], mail.recipients) == ("RECALIBRATE", [CHIEF, COMMITTEE])  # 25% off is escalated
    ran = ["extract", "driver_age", odd, "gini", "murphy", "autocalibration", "verdict", "report", "mail", "publish"]
    assert final_states(home) == ("success", dict.fromkeys(ran, "success") | {"alert_owner": "skipped"})
    assert not own_database.exists()


def test_a_mistake_in_the_form_fails_the_run_and_mails_nobody(tmp_path, home, mail):
    config = write_project(tmp_path, smtp=mail.settings, model={"owner_email": None})
    with pytest.raises(DriftError, match="2127Q3 has not finished"):
        run_dag(config, MODEL, period="2127Q3", home=home, send=True)
    assert (final_states(home)[0], mail.received) == ("failed", [])
    assert not (tmp_path / "runs").exists()


def test_a_failed_trial_sends_nothing_unasked(tmp_path, home, mail):
    config = write_project(tmp_path, smtp=mail.settings, model={"features": {"colour": "categorical"}})
    with pytest.raises(DriftError, match="no column 'colour'"):
        run_dag(config, MODEL, period="2024Q2", home=home)
    assert mail.received == []


def test_a_real_portfolio_from_postgresql_to_the_committee(tmp_path, home, mail):
    panel = real_book("france_panel")
    (tmp_path / "extract.sql").write_text(
        "select * from panel where make_date(year::int, 1, 1) >= :period_start "
        "and make_date(year::int, 1, 1) < :period_end"
    )
    with postgres_server() as url:
        panel.to_sql("panel", create_engine(url, poolclass=NullPool), index=False, chunksize=50_000)
        model = {
            "reference": "2002",
            "trained_until": "2001-12-31",
            "schedule": "yearly",
            "source": {"url": url, "query": "extract.sql"},
            "features": dict.fromkeys(("usage", "vehicle_type", "power"), "categorical"),
            "resamples": 200,
        }
        config = write_config(tmp_path, model=model, smtp=mail.settings)
        steady, fallen = (run_dag(config, MODEL, period=year, home=home, send=True) for year in ("2003", "2007"))

    assert (steady["verdict"], fallen["verdict"]) == ("OK", "REFIT")
    assert load_result(fallen["folder"]).ae.ratio == pytest.approx(0.865, abs=0.0005)
    first, second = (received.message for received in mail.received)
    assert mail.recipients == [CHIEF, COMMITTEE, COMMITTEE]
    assert all(word in first["Subject"] for word in ("OK", "2003"))
    assert all(word in second["Subject"] for word in ("REFIT", "2007"))
    assert "0.865" in second.get_body(["plain"]).get_content()
