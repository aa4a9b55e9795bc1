"""Runs one model's DAG in this process. `airflow_adapter.run_dag` starts it, in a private Airflow."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from airflow.models.xcom import XComModel
from airflow.utils.db import initdb
from airflow.utils.session import create_session
from sqlalchemy import select

from drift_tasks.config.loading import load_config
from drift_tasks.dags.failure import CAUSE
from drift_tasks.dags.pipeline import dag_id, monitoring_dags
from drift_tasks.errors import InputError


def trial(path: Path, model: str, conf: dict[str, Any]) -> dict[str, Any]:
    schedule = load_config(path, model).models[model].schedule
    if schedule.approval and conf["send"] and conf.get("mode", schedule.mode) == "governance":
        raise InputError("This run would wait for approval, which a trial has no interface to give.")
    initdb()
    dag = monitoring_dags(path)[dag_id(model)]
    for task in dag.tasks:
        task.retries = 0  # someone is waiting for the answer
    # Without `send`, not even a failure is mailed. The run then passes for a success, so the tasks are asked too.
    run = dag.test(logical_date=None, run_conf=conf, mark_success_pattern=None if conf["send"] else "alert_owner")
    with create_session() as session:
        rows = session.scalars(select(XComModel).filter_by(dag_id=dag.dag_id, run_id=run.run_id))
        values = {(row.task_id, row.key): XComModel.deserialize_value(row) for row in rows}
    states = {instance.task_id: instance.state for instance in run.get_task_instances()}
    if run.state == "success" and "failed" not in states.values():
        return values["report", "return_value"]
    return {"failure": " ".join(dict.fromkeys(value for (_, key), value in values.items() if key == CAUSE))}


if __name__ == "__main__":
    model, conf, outcome_file = sys.argv[1:]
    try:
        outcome = trial(Path(os.environ["DRIFT_CONFIG"]), model, json.loads(conf))
    except InputError as error:
        outcome = {"failure": str(error)}
    Path(outcome_file).write_text(json.dumps(outcome))
