"""One scheduled run of 20 features on the real stack, beside `drift run` on the same rows (Linux).

python -m benchmarks.scheduled_run [--rows 100000]

The stack is the tests': Airflow's scheduler and API server, two Celery workers, PostgreSQL, Redis and a mail server.
"""

import argparse
import tempfile
import time
from datetime import datetime
from pathlib import Path

from benchmarks.extraction import FEATURE_TYPES, FEATURES
from drift_tasks.periods import Period
from tests.airflow.insurer import TODAY, Insurer, Project, running_insurer, schedule_for, scheduled_run

QUARTER = Period.containing(TODAY, 3).shifted(-2)
QUERY = "select * from wide where quarter >= :period_start and quarter < :period_end"


def load(insurer: Insurer, rows: int) -> None:
    """A model that is right, with `rows` in the quarter and in the one before."""
    features = ", ".join(f"{value} as {name}" for name, value in FEATURES.items())
    insurer.sql(
        f"""create table wide as
            select *, (random() < exposure * predicted_freq)::int as claims
            from (select quarter, 0.25::float8 as exposure, 0.05 + 0.1 * random() as predicted_freq, {features}
                  from unnest(array[date '{QUARTER.shifted(-1).start}', date '{QUARTER.start}']) quarter,
                       generate_series(1, {rows})) risks"""
    )


def measure(insurer: Insurer, rows: int) -> None:
    load(insurer, rows)
    settings = {"reference": QUARTER.shifted(-1), "features": FEATURE_TYPES, "resamples": 200}
    project = Project(insurer, "wide", query=QUERY, schedule=schedule_for(QUARTER, "quarterly", 0), **settings)
    run = scheduled_run(insurer, project.dag_id).ends()
    times, tasks = run.api("GET", run.path), [task for task in run.instances() if task["state"] == "success"]
    whole = datetime.fromisoformat(times["end_date"]) - datetime.fromisoformat(times["start_date"])
    started = time.perf_counter()
    project.command_line(str(QUARTER), str(TODAY))
    by_command = time.perf_counter() - started

    print("| Part | Tasks | Seconds |\n| --- | --- | --- |")
    print(f"| The scheduled run, from its start to its end | {len(tasks)} | {whole.total_seconds():.0f} |")
    for name in dict.fromkeys(task["task_id"] for task in sorted(tasks, key=lambda task: task["start_date"])):
        durations = [task["duration"] for task in tasks if task["task_id"] == name]
        print(f"| `{name}`, added up | {len(durations)} | {sum(durations):.1f} |")
    print(f"| `drift run` | | {by_command:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000, help="rows a window")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name, running_insurer(Path(name)) as insurer:
        measure(insurer, rows)


if __name__ == "__main__":
    main()
