"""What Airflow finds when it parses the DAG folder."""

import json

import pytest

from tests.airflow.isolated import last_json, run_python
from tests.support.needs import ROOT
from tests.support.projects import CHIEF, COMMITTEE, write_config

pytestmark = pytest.mark.slow

DESCRIBE = f"""
    import json, sys
    connections = []
    sys.addaudithook(lambda event, _: event in ("socket.connect", "sqlite3.connect") and connections.append(event))
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    bag = DagBag({str(ROOT / "dags")!r})
    heavy = sorted({{"numpy", "pandas", "scipy", "pyarrow"}} & set(sys.modules))
    dags = {{
        dag.dag_id: {{
            "edges": {{task.task_id: sorted(task.downstream_task_ids) for task in dag.tasks}},
            "cron": dag.timetable.expression,
            "catchup": dag.catchup,
            "tags": sorted(dag.tags),
            "description": dag.description,
            "form": dag.params.dump(),
            "hints": {{name: dag.params.get_param(name).description for name in dag.params}},
            "owner": dag.owner,
            "paused": dag.is_paused_upon_creation,
            "pools": {{task.task_id: task.pool for task in dag.tasks if task.pool != "default_pool"}},
            "retries": [[task.retries, task.retry_delay.seconds, task.retry_exponential_backoff] for task in dag.tasks],
            "serialised": bool(DagSerialization.to_dict(dag)),
        }}
        for dag in bag.dags.values()
    }}
    errors = list(bag.import_errors.values())
    print(json.dumps({{"dags": dags, "errors": errors, "heavy": heavy, "opened": connections}}))
"""
ASSESSMENT = {
    "extract": ["psi"],
    "psi": ["gini"],
    "gini": ["murphy"],
    "murphy": ["autocalibration"],
    "autocalibration": ["verdict"],
    "verdict": ["report"],
}
ENDING = {"mail": ["alert_owner"], "publish": ["alert_owner"], "alert_owner": []}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    path = write_config(folder, smtp={"host": "127.0.0.1"}, report={"team": "Motor pricing"})
    config = json.loads(path.read_text())
    motor = config["models"]["motor"]
    config["models"] |= {
        "governed": motor | {"schedule": {"approval": True, "mode": "governance", "pool": "reserving", "hour": 2}},
        "misspelt": motor | {"schedule": {"frequency": "monthly", "lag_days": 5, "retrys": 1}},
        "empty": None,
        "Kfz/Köln {{ 1 }}": motor | {"schedule": "yearly"},
        "Kfz Köln {{ 1 }}": motor,
    }
    path.write_text(json.dumps(config))
    return last_json(run_python(DESCRIBE, folder, DRIFT_CONFIG=str(path), DRIFT_POOL="warehouse"))


def test_each_model_has_a_dag_whatever_its_name_or_its_neighbours_mistakes(parsed):
    assert parsed["errors"] == []
    assert [dag["serialised"] for dag in parsed["dags"].values()] == [True] * 6


def test_parsing_opens_no_database_and_imports_no_numerical_library(parsed):
    assert (parsed["opened"], parsed["heavy"]) == ([], [])


def test_the_edges(parsed):
    assert parsed["dags"]["drift_motor"]["edges"] == ASSESSMENT | {"report": ["mail", "publish"]} | ENDING


def test_approval_stands_between_the_report_and_the_committee(parsed):
    approval = {"report": ["approval"], "approval": ["sign_off"], "sign_off": ["mail", "publish"]}
    assert parsed["dags"]["drift_governed"]["edges"] == ASSESSMENT | approval | ENDING


def test_the_defaults(parsed):
    dag = parsed["dags"]["drift_motor"]
    assert (dag["cron"], dag["catchup"], dag["pools"]) == ("0 6 1 2,5,8,11 *", False, {"extract": "warehouse"})
    empty = dict.fromkeys(("period", "reference", "as_at"))
    assert dag["form"] == empty | {"mode": "routine", "send": True, "send_trial": False}
    assert dag["owner"] == "Motor pricing"
    assert all(retries == [4, 300, 2] for retries in dag["retries"])


def test_a_models_own_settings(parsed):
    dag = parsed["dags"]["drift_governed"]
    assert (dag["cron"], dag["form"]["mode"]) == ("0 2 1 2,5,8,11 *", "governance")
    assert dag["pools"] == {"extract": "reserving"}


def test_the_form_says_what_its_defaults_and_modes_mean_for_the_model(parsed):
    usual, governed, monthly = (parsed["dags"][f"drift_{name}"]["hints"] for name in ("motor", "governed", "misspelt"))
    assert "latest quarter" in usual["period"] and "latest month" in monthly["period"]
    assert "2024Q1" in usual["reference"] and COMMITTEE in usual["send"] and CHIEF in usual["mode"]
    assert ["approval" in hints["mode"] for hints in (usual, governed)] == [False, True]


def test_a_file_that_is_not_yaml_keeps_its_dags_and_adds_one_that_starts_at_once(tmp_path):
    path = write_config(tmp_path)
    path.write_text(path.read_text().replace('"poisson"', '"poisson'))
    dags = last_json(run_python(DESCRIBE, tmp_path, DRIFT_CONFIG=str(path)))["dags"]
    assert {name: dag["paused"] for name, dag in dags.items()} == {"drift_motor": None, "drift.configuration": False}
    assert all("not valid YAML at line" in dag["description"] for dag in dags.values())


def test_a_broken_model_says_so_and_keeps_what_can_be_read_of_its_schedule(parsed):
    dag = parsed["dags"]["drift_misspelt"]
    assert "retrys: unknown key. Did you mean retries?" in dag["description"]
    assert (dag["tags"], dag["cron"]) == (["broken configuration", "drift"], "0 6 6 * *")


def test_an_unset_variable_is_an_import_error_that_names_it(tmp_path):
    (error,) = last_json(run_python(DESCRIBE, tmp_path))["errors"]
    assert "Set the environment variable DRIFT_CONFIG" in error
