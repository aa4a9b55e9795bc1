"""All that imports Airflow: the DAG's parts, its connections, the plugin, and a trial run without services."""

from importlib.util import find_spec

from drift_tasks.errors import InputError


def require_airflow() -> None:
    if not find_spec("airflow"):
        raise InputError("This needs Airflow, which is not installed. Install drift-tasks with its `airflow` extra.")
