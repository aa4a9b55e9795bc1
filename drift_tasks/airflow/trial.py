"""Runs a model's real DAG with no services, in a private Airflow."""

import json
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

from drift_tasks.airflow import require_airflow
from drift_tasks.airflow.names import CONFIG_VARIABLE
from drift_tasks.errors import DriftError

_PROCESS = "drift_tasks.airflow.trial_process"


def run_dag(config_path: Path, model: str, *, period: str, home: Path, **form: object) -> dict[str, Any]:
    """Returns what the task `report` returned. Airflow keeps its database and its log under `home`.

    `form` holds the trigger form's other fields. Nothing is mailed without `send=True`.
    """
    require_airflow()
    home = home.absolute()
    home.mkdir(parents=True, exist_ok=True)
    log, outcome_file = home / "airflow.log", home / "outcome.json"
    outcome_file.unlink(missing_ok=True)
    conf = json.dumps({"period": period, "send": False} | form, default=str)
    environment = _environment(config_path, home)
    with log.open("a") as output:
        for command in (["airflow", "db", "migrate"], [_PROCESS, model, conf, str(outcome_file)]):
            subprocess.run([sys.executable, "-m", *command], env=environment, stdout=output, stderr=output, check=False)
    outcome = json.loads(outcome_file.read_text()) if outcome_file.exists() else {"failure": "Airflow stopped early."}
    if "failure" in outcome:
        raise DriftError(f"The DAG run for {model} failed. {outcome['failure']}\nAirflow's log is {log}")
    return outcome


def _environment(config_path: Path, home: Path) -> dict[str, str]:
    # The user's own Airflow settings must not lead a trial to their real metadata database.
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW__", "AIRFLOW_CONFIG"))}
    dag_file = Path(str(files("drift_tasks") / "dags" / "drift_monitoring.py")).resolve()
    return kept | {
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__DAGS_FOLDER": str(dag_file.parent),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        CONFIG_VARIABLE: str(config_path.absolute()),
    }
