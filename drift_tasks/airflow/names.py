"""The names shared by the DAG, the Airflow plugin, and trial.py, which runs a DAG in a private Airflow."""

import hashlib
import re

CONFIG_VARIABLE = "DRIFT_CONFIG"
SITE_PREFIX = "/drift"  # where the plugin serves the site, under Airflow's own address

UNREADABLE_DAG = "drift.configuration"  # no model's DAG id holds a dot, so this id cannot clash with one
PAPER_DAG = "drift.paper"
ALERT_TASK = "alert_owner"
LONGEST_NOTE = 1000  # the most characters that Airflow's database stores for a run's note

# Keys of XComs
CAUSE = "failure"  # why a task failed
MISTAKE = "mistake"  # what was wrong with the trigger form
NOTE = "note"  # Markdown for the top of the run's page
PAGE = "page"  # the address of the run's page on the site

_PREFIX = "drift_"
_LONGEST_NAME = 100  # Airflow allows a DAG id 250 characters, but also uses the id in folder names


def dag_id(model: str) -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", model)[:_LONGEST_NAME]
    if plain == model:
        return _PREFIX + plain
    # The hash keeps two models' ids distinct when their names differ only in characters that were replaced or cut off.
    return f"{_PREFIX}{plain}_{hashlib.sha256(model.encode()).hexdigest()[:8]}"


def is_ours(dag: str) -> bool:
    return dag.startswith(_PREFIX) or dag in (UNREADABLE_DAG, PAPER_DAG)
