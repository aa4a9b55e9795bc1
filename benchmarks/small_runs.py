"""The whole `drift` command on a small SQLite book: one quarter, and a backfill of eight (Linux or macOS).

python -m benchmarks.small_runs [--against OTHER_CHECKOUT]

Another checkout runs in this environment, which must hold its dependencies too.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

HERE = Path(__file__).resolve().parents[1]
DRIFT = (sys.executable, "-c", "from drift_tasks.cli import main; main()")
POLICIES, YEARS = 30_000, 5
FEATURES = {"age": "numeric", "power": "numeric", "region": "categorical", "fuel": "categorical"}
COMMANDS = {  # with the number of periods that each judges
    "`drift run`, one quarter": (["run", "drift.yaml", "--period=2025Q2"], 1),
    "`drift backfill`, eight quarters": (["backfill", "drift.yaml", "--from=2023Q4", "--to=2025Q3"], 8),
}
QUERIES = {
    "policies": "select * from terms where start_date < :period_end and end_date > :period_start",
    "claims": "select * from claims where accident_date >= :period_start and accident_date < :period_end",
}


def write_book(database: Path) -> None:
    """Annual terms that all renew, priced correctly. Claims are reported after 12 days on average."""
    random = np.random.default_rng(0)
    policies = pd.DataFrame(
        {
            "policy_id": np.arange(POLICIES),
            "age": random.integers(18, 85, POLICIES),
            "power": random.lognormal(4.4, 0.3, POLICIES),
            "region": random.choice(list("ABCDEFGH"), POLICIES),
            "fuel": random.choice(["petrol", "diesel", "electric"], POLICIES),
        }
    )
    policies["predicted"] = 0.35 * np.exp(-0.015 * (policies.age - 45)) * np.sqrt(policies.power / 80)
    first = np.datetime64("2021-01-01") + random.integers(0, 365, POLICIES)
    starts = np.concatenate([first + 365 * year for year in range(YEARS)])
    terms = pd.concat([policies] * YEARS).assign(start_date=starts.astype(str), end_date=(starts + 365).astype(str))
    claimed = np.repeat(np.arange(len(terms)), random.poisson(terms.predicted))
    accidents = starts[claimed] + random.integers(0, 365, len(claimed))
    claims = {
        "claim_id": np.arange(len(claimed)),
        "policy_id": terms.policy_id.to_numpy()[claimed],
        "accident_date": accidents.astype(str),
        "report_date": (accidents + random.exponential(12, len(claimed)).astype(int)).astype(str),
    }
    with closing(sqlite3.connect(database)) as connection:
        terms.to_sql("terms", connection, index=False)
        pd.DataFrame(claims).to_sql("claims", connection, index=False)


def cpu_seconds(checkout: Path, database: Path, arguments: list[str], periods: int) -> float:
    """In a new project and a new process, so that starting Python and making the history are counted."""
    source = {"url": f"sqlite:///{database}", "end_date": "exclusive"} | {name: f"{name}.sql" for name in QUERIES}
    model = {"family": "poisson", "reference": "2023Q3", "features": FEATURES}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, sql in QUERIES.items():
            (folder / f"{key}.sql").write_text(sql)
        settings = {"models": {"motor": model | {"resamples": 200, "source": source}}}
        (folder / "drift.yaml").write_text(json.dumps(settings))
        command = [*DRIFT, "--quiet", *arguments, "--as-at=2025-10-31"]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        before = os.times()
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        after = os.times()
        verdicts = [json.loads(file.read_bytes())["verdict"] for file in folder.rglob("result.json")]
    if len(verdicts) != periods or "NO_VERDICT" in verdicts:
        raise SystemExit(f"{checkout} gave the verdicts {verdicts}, so its time means nothing.")
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--against", type=Path, help="another checkout, timed in turn with this one")
    parser.add_argument("--repeats", type=int, default=3, help="the median is shown")
    options = parser.parse_args()
    if options.against and not (options.against / "drift_tasks").is_dir():
        parser.error(f"{options.against} is not a checkout of drift-tasks.")
    checkouts = [HERE, options.against.resolve()] if options.against else [HERE]
    print("| Command | Checkout | CPU seconds | A period | Against the last |\n" + "| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        database = Path(name) / "book.db"
        write_book(database)
        for title, (arguments, periods) in COMMANDS.items():
            rounds = [
                [cpu_seconds(checkout, database, arguments, periods) for checkout in checkouts]
                for _ in range(options.repeats)
            ]
            times = [median(each) for each in zip(*rounds, strict=True)]
            for checkout, seconds in zip(checkouts, times, strict=True):
                figures = f"{seconds:.1f} | {seconds / periods:.2f} | {seconds / times[-1]:.2f}"
                print(f"| {title} | {checkout.name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
