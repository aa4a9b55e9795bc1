"""Puts the synthetic demo warehouse into PostgreSQL, and its configuration where DRIFT_CONFIG points.

It does nothing if a configuration is there already, as it is with a project of your own.
"""

import os
import shutil
import tempfile
from datetime import date
from pathlib import Path

from ruamel.yaml import YAML
from sqlalchemy import Date, NullPool, create_engine

from drift_tasks.airflow.connections import database_access
from drift_tasks.config.schedule import Schedule
from drift_tasks.periods import Period
from drift_tasks.simulation.demo import EMAIL, write_project
from drift_tasks.simulation.warehouse import tables

WAREHOUSE = "demo_warehouse"


def load_tables(last: Period) -> None:
    with create_engine(database_access(WAREHOUSE).url, poolclass=NullPool).begin() as connection:
        for name, table in tables(last).items():
            dates = dict.fromkeys(table.select_dtypes("datetime").columns, Date)
            table.to_sql(name, connection, if_exists="replace", index=False, dtype=dates, chunksize=20_000)


def write_configuration(path: Path, last: Period) -> None:
    yaml = YAML()
    with tempfile.TemporaryDirectory() as folder:
        config = yaml.load(write_project(Path(folder), last=last))
        shutil.copytree(Path(folder) / "sql", path.parent / "sql", dirs_exist_ok=True)
    config["output"] = str(path.parents[1] / "runs")
    config["history"] = {"connection": "drift_history"}
    config["email"] = EMAIL | {"smtp": {"connection": "demo_mail", "ca_file": "../secrets/mail.crt"}}
    for model in config["models"].values():
        model["source"].pop("url", None)
        model["source"]["connection"] = WAREHOUSE
    yaml.dump(config, path)


if __name__ == "__main__":
    config_path = Path(os.environ["DRIFT_CONFIG"])
    if not config_path.exists():
        latest = Schedule().latest_due(date.today())
        load_tables(latest)
        write_configuration(config_path, latest)
