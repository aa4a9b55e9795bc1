"""The whole `drift paper` command for many models, with its PDF (Linux or macOS).

python -m benchmarks.paper [--models 100] [--quarters 4]

The models' runs are real ones on a small book. Making them is not timed, and takes far longer than the paper.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.small_runs import DRIFT, HERE
from drift_tasks.config.loading import load_config
from drift_tasks.periods import Period
from drift_tasks.steps.planning import plan
from drift_tasks.steps.tasks import run_all

LAST, ROWS = Period.parse("2025Q3"), 3_000
# The column of claims of each ten models: six are sound, three have a wrong level, and one has a wrong segment.
OUTCOMES = ["sound"] * 6 + ["level"] * 3 + ["segment"]


def write_project(folder: Path, models: int, quarters: int) -> None:
    random, periods = np.random.default_rng(0), LAST.shifted(-quarters).through(LAST)
    book = pd.DataFrame({"day": np.repeat([str(period.start) for period in periods], ROWS), "exposure": 1.0})
    book["region"], book["predicted"] = random.choice(list("ABCD"), len(book)), random.uniform(0.2, 0.6, len(book))
    drifts = {"sound": 0, "level": 0.2, "segment": book.region == "A"}
    for name, drift in drifts.items():
        book[name] = random.poisson(book.predicted * (1 + drift * (book.index >= ROWS)))
    with closing(sqlite3.connect(folder / "book.db")) as connection:
        book.to_sql("scored", connection, index=False)
    (folder / "extract.sql").write_text("select * from scored where day >= :period_start and day < :period_end")
    shared = {
        "family": "poisson",
        "reference": periods[0],
        "source": {"url": "sqlite:///book.db", "query": "extract.sql"},
        "predicted_is": "rate",
        "development": "mature",
        "features": {"region": "categorical"},
        "mean_claim_cost": 2400,
        "resamples": 0,
        "formerly": [],
    }
    columns = {"predicted": "predicted", "exposure": "exposure"}
    every = {f"model_{at}": shared | {"columns": columns | {"actual": OUTCOMES[at % 10]}} for at in range(models)}
    path = folder / "drift.yaml"
    for name, model in every.items():
        # Each is run alone, since a run would otherwise draw the overview of all the others again.
        path.write_text(json.dumps({"models": {name: model}}))
        config = load_config(path)
        for period in periods[1:]:
            run_all(config, plan(config, name, period))
    path.write_text(json.dumps({"models": every}))


def cpu_seconds(folder: Path, models: int) -> float:
    """In a new process, so that starting Python is counted."""
    command = [*DRIFT, "--quiet", "paper", "drift.yaml", f"--period={LAST}", "--out=paper", "--json"]
    before = os.times()
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(HERE)}, capture_output=True)
    after = os.times()
    if done.returncode or not (folder / "paper/paper.pdf").exists():
        raise SystemExit(f"The paper or its PDF was not made. {done.stderr.decode()}")
    if sum(model["period"] == LAST for model in json.loads(done.stdout)["models"].values()) != models:
        raise SystemExit("The paper lacks some of the runs, so its time means nothing.")
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=100)
    parser.add_argument("--quarters", type=int, default=4, help="the runs of each model")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), options.models, options.quarters)
        seconds = median(cpu_seconds(Path(name), options.models) for _ in range(options.repeats))
    print("| Models | Runs of each | CPU seconds |\n| --- | --- | --- |")
    print(f"| {options.models} | {options.quarters} | {seconds:.1f} |")


if __name__ == "__main__":
    main()
