"""Runs a model's real DAG as a trial: in a private Airflow, with no scheduler or web server."""

import json
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

from drift_tasks.airflow.names import CAUSE, CONFIG_VARIABLE, dag_id
from drift_tasks.errors import DriftError


def run_dag(config_path: Path, model: str, *, period: str, home: Path, **form: object) -> dict[str, Any]:
    """Returns what the task `report` returned. Airflow keeps its database and its log under `home`.

    `form` holds the trigger form's other fields. Nothing is mailed without `send=True`.
    """
    home = home.absolute()
    home.mkdir(parents=True, exist_ok=True)
    log, outcome_file = home / "airflow.log", home / "outcome.json"
    outcome_file.unlink(missing_ok=True)
    conf = json.dumps({"period": period, "send": False} | form, default=str)
    environment = _environment(config_path, home)
    with log.open("a") as output:
        for command in (["airflow", "db", "migrate"], [__name__, model, conf, str(outcome_file)]):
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


def _trial(path: Path, model: str, conf: dict[str, Any]) -> dict[str, Any]:
    """Runs in a process of its own, since Airflow reads its settings when it is imported."""
    from drift_tasks.airflow.pipeline import monitoring_dags

    finished: dict[str, Any] = {}
    causes: list[str] = []

    def keep_report(context: Any) -> None:
        finished.update(context["ti"].xcom_pull(task_ids="report"))

    def keep_cause(context: Any) -> None:
        ti = context["ti"]
        if cause := ti.xcom_pull(task_ids=ti.task_id, key=CAUSE, map_indexes=ti.map_index):
            causes.append(cause)

    dag = monitoring_dags(path)[dag_id(model)]
    for task in dag.tasks:
        task.retries = 0  # a person is waiting at the terminal, so a failure is reported at once
        task.on_failure_callback = [keep_cause]
    dag.get_task("report").on_success_callback = [keep_report]
    run = dag.test(logical_date=None, run_conf=conf)
    return finished if run.state == "success" else {"failure": " ".join(dict.fromkeys(causes))}


if __name__ == "__main__":
    model, conf, outcome_file = sys.argv[1:]
    outcome = _trial(Path(os.environ[CONFIG_VARIABLE]), model, json.loads(conf))
    Path(outcome_file).write_text(json.dumps(outcome))
