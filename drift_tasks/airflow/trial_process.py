"""Runs one model's DAG in this process. `trial.run_dag` starts it, since Airflow reads its settings on import."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from drift_tasks.airflow.names import CAUSE, CONFIG_VARIABLE, dag_id
from drift_tasks.airflow.pipeline import monitoring_dags
from drift_tasks.config.loading import load_config
from drift_tasks.errors import InputError


def trial(path: Path, model: str, conf: dict[str, Any]) -> dict[str, Any]:
    schedule = load_config(path, model).models[model].schedule
    if schedule.approval and conf["send"] and conf.get("mode", schedule.mode) == "governance":
        raise InputError("This run would wait for approval, which a trial has no interface to give.")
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
        task.retries = 0  # someone is waiting for the answer
        task.on_failure_callback = [keep_cause]
    dag.get_task("report").on_success_callback = [keep_report]
    run = dag.test(logical_date=None, run_conf=conf)
    return finished if run.state == "success" else {"failure": " ".join(dict.fromkeys(causes))}


if __name__ == "__main__":
    model, conf, outcome_file = sys.argv[1:]
    try:
        outcome = trial(Path(os.environ[CONFIG_VARIABLE]), model, json.loads(conf))
    except InputError as error:
        outcome = {"failure": str(error)}
    Path(outcome_file).write_text(json.dumps(outcome))
