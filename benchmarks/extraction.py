"""Extraction from PostgreSQL against pandas.read_sql: time, CPU time and peak memory, each in its own process.

    python -m benchmarks.extraction --rows 500000 2000000

`stream` is the like-for-like figure: one query's rows, converted and on disk. `extract` also checks and stores two
windows, and `tables` does so from policy and claim tables; both are shown per window. The ratio is of CPU time, which
other work on the machine disturbs least. It leaves out the server's.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path

import pandas as pd
from sqlalchemy import NullPool, create_engine
from upath import UPath

from drift_tasks.config.project import ModelConfig
from drift_tasks.periods import Period
from drift_tasks.sources.extract import extract_windows
from drift_tasks.sources.scored import scored_needs
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.sources.warehouse.sql import read_query
from tests.support.databases import postgres_server

PERIODS = {"reference": Period.parse("2025Q2"), "monitor": Period.parse("2025Q3")}
AS_AT = date(2025, 10, 30)
DATES = {"period_start": PERIODS["monitor"].start, "period_end": PERIODS["monitor"].end, "as_at": AS_AT}
FEATURES = {
    **{f"whole_{n}": f"(18 + 60 * random())::int + {n}" for n in range(8)},
    **{f"real_{n}": "round(random() * 1e6) / 100" for n in range(3)},
    "money": "(random() * 50000)::numeric(10, 2)",
    **{f"group_{n}": f"'G' || (random() * {3 * 2**n})::int" for n in range(8)},
}
FEATURE_TYPES = {name: "categorical" if name.startswith("group") else "numeric" for name in FEATURES}
QUERIES = {
    "query": f"""SELECT claims, exposure, predicted, {", ".join(FEATURES)} FROM terms
                 WHERE quarter >= :period_start AND quarter < :period_end""",
    "policies": """SELECT * FROM terms
                   WHERE quarter = '2025-04-01' AND start_date < :period_end AND end_date > :period_start""",
    "claims": "SELECT * FROM claims",
}


def load(url: str, rows: int) -> None:
    """Each quarter has `rows` scored rows. As terms, the first quarter's cover both. Claims reach four years back."""
    features = ", ".join(f"{value} AS {name}" for name, value in FEATURES.items())
    statements = [
        "DROP TABLE IF EXISTS terms, claims",
        f"""CREATE UNLOGGED TABLE terms AS
            SELECT 'P' || n AS policy_id, quarter, quarter - mod(n, 180) AS start_date,
                   quarter - mod(n, 180) + 365 AS end_date, (random() < 0.025)::int AS claims,
                   0.25::float8 AS exposure, 0.05 + 0.1 * random() AS predicted, {features}
            FROM unnest('{{2025-04-01, 2025-07-01}}'::date[]) quarter, generate_series(1, {rows}) n""",
        f"""CREATE UNLOGGED TABLE claims AS
            SELECT *, accident_date - (15 * ln(1 - random()))::int AS report_date
            FROM (SELECT n AS claim_id, 'P' || (1 + floor(random() * {rows})) AS policy_id,
                         date '2025-10-30' - (1461 * random())::int AS accident_date
                  FROM generate_series(1, {int(0.4 * rows)}) n) accidents""",
        "VACUUM ANALYZE",
    ]
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def settings(url: str, tables: bool) -> dict[str, object]:
    scored = {
        "source": {"url": url, "query": "query.sql"},
        "columns": {"actual": "claims", "predicted": "predicted", "exposure": "exposure"},
        "predicted_is": "rate",
        "development": "mature",
    }
    book = {"source": {"url": url, "policies": "policies.sql", "claims": "claims.sql", "end_date": "exclusive"}}
    return {"family": "poisson", "reference": "2025Q2", "features": FEATURE_TYPES, **(book if tables else scored)}


def measure(method: str, url: str) -> tuple[float, float, float]:
    """Seconds and CPU seconds a window, and the process's peak in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, sql in QUERIES.items():
            (folder / f"{key}.sql").write_text(sql)
        config = ModelConfig.model_validate(settings(url, tables=method == "tables"), context={"folder": folder})
        warehouse = Warehouse(config.source)
        query, windows, started = read_query(folder / "query.sql", warehouse.backend, {}), 1, time.perf_counter()
        cpu_before = time.process_time()
        if method == "read_sql":
            pd.read_sql(query.bound(DATES), create_engine(url, poolclass=NullPool))
        elif method == "stream":
            with warehouse, warehouse.table(query, DATES, scored_needs(config), "the window"):
                pass
        else:
            windows = len(PERIODS)
            extract_windows(config, PERIODS, AS_AT, UPath(folder / "extract"))
        seconds, cpu = (time.perf_counter() - started) / windows, (time.process_time() - cpu_before) / windows
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return seconds, cpu, peak


def main() -> None:
    methods = ["read_sql", "stream", "extract", "tables"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[250_000, 1_000_000], help="rows a window")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    options = parser.parse_args()
    print("| Rows a window | Method | Seconds | CPU seconds | read_sql's over this | Peak MB |\n" + "| --- " * 6 + "|")
    with postgres_server() as url:
        for rows in options.rows:
            load(url, rows)
            baseline = None
            for method in options.methods:
                with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
                    seconds, cpu, peak = process.submit(measure, method, url).result()
                baseline = cpu if method == "read_sql" else baseline
                ratio = f"{baseline / cpu:.1f}" if baseline else ""
                print(f"| {rows:,} | {method} | {seconds:.1f} | {cpu:.2f} | {ratio} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
