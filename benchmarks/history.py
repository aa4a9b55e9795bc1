"""How a run's time and the record's size grow with a model's age, on a small monthly book in SQLite.

python -m benchmarks.history [--months 120]

Every month is really run, by a backfill, so that the timed runs find the record and the site of a model of that age.
"""

import argparse
import json
import sqlite3
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from drift_tasks.config.loading import load_config
from drift_tasks.config.project import Config
from drift_tasks.periods import Period
from drift_tasks.steps import tasks
from drift_tasks.steps.planning import plan
from drift_tasks.steps.tasks import backfill

MODEL, REFERENCE, ROWS = "motor", Period.parse("2015-01"), 5_000
FEATURES = {"age": "numeric", "power": "numeric", "region": "categorical", "fuel": "categorical"}
QUERY = "select * from scored where month >= :period_start and month < :period_end"


def write_book(database: Path, months: int) -> None:
    """Scored rows that are priced correctly, for the reference and that many months after it."""
    random, rows = np.random.default_rng(0), ROWS * (months + 1)
    book = pd.DataFrame(
        {
            "month": np.repeat([str(REFERENCE.shifted(month).start) for month in range(months + 1)], ROWS),
            "age": random.integers(18, 85, rows),
            "power": random.lognormal(4.4, 0.3, rows).round(),
            "region": random.choice(list("ABCDEFGH"), rows),
            "fuel": random.choice(["petrol", "diesel", "electric"], rows),
        }
    )
    book["predicted"] = 0.15 * np.exp(-0.015 * (book.age - 45)) * np.sqrt(book.power / 80)
    with closing(sqlite3.connect(database)) as connection:
        book.assign(claims=random.poisson(book.predicted)).to_sql("scored", connection, index=False)
        connection.execute("create index by_month on scored (month)")


def project(folder: Path, output: str) -> Config:
    model = {
        "family": "poisson",
        "reference": REFERENCE,
        "schedule": "monthly",
        "source": {"url": "sqlite:///book.db", "query": "scored.sql"},
        "columns": {"actual": "claims", "predicted": "predicted"},
        "predicted_is": "rate",
        "development": "mature",
        "features": FEATURES,
        "resamples": 200,
    }
    (folder / "scored.sql").write_text(QUERY)
    (folder / "drift.yaml").write_text(json.dumps({"output": output, "models": {MODEL: model}}))
    return load_config(folder / "drift.yaml")


def timed_run(config: Config, month: int) -> float:
    started = time.process_time()
    finished = tasks.run_all(config, plan(config, MODEL, REFERENCE.shifted(month)))
    seconds, pooled = time.process_time() - started, tasks.load_result(finished.folder).pooled
    if not pooled or len(pooled.periods) != month:
        raise SystemExit(f"The run of month {month} did not pool every month, so its time means nothing.")
    return seconds


def measure(folder: Path, months: int) -> None:
    write_book(folder / "book.db", max(months, 36))
    timed_run(project(folder, "warm-up"), 1)  # so that no timed run pays for the imports
    print("| Run | CPU seconds | Megabytes on disk |\n| --- | --- | --- |")
    print(f"| A first run, over 36 months | {timed_run(project(folder, 'first'), 36):.2f} | |", flush=True)
    config, done = project(folder, "runs"), 0
    for month in (12, months):
        list(backfill(config, MODEL, REFERENCE.shifted(done + 1), REFERENCE.shifted(month - 1)))
        seconds, done = timed_run(config, month), month
        size = sum(file.stat().st_size for file in (folder / "runs").rglob("*") if file.is_file())
        print(f"| A routine run in month {month} | {seconds:.2f} | {size / 1e6:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--months", type=int, default=120, choices=range(14, 121), metavar="14 to 120")
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name), parser.parse_args().months)


if __name__ == "__main__":
    main()
