"""One Airflow DAG for each model in the configuration that DRIFT_CONFIG names. Copy this file to your DAG folder."""

import os

from drift_tasks.airflow.pipeline import monitoring_dags

globals().update(monitoring_dags(os.environ.get("DRIFT_CONFIG")))
