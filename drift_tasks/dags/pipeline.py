"""The name by which DAG files deployed from release 0.1 import the pipeline."""

from drift_tasks.airflow.pipeline import monitoring_dags

__all__ = ["monitoring_dags"]
