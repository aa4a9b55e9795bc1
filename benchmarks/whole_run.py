"""`drift run` from PostgreSQL to the pack, with 20 features, for both shapes of source (Linux).

python -m benchmarks.whole_run --rows 1000000 10000000
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.extraction import AS_AT, PERIODS, QUERIES, load, settings
from tests.support.databases import postgres_server


def run(url: str, tables: bool) -> tuple[float, float]:
    """Seconds, and the peak in MB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for key, sql in QUERIES.items():
            (folder / f"{key}.sql").write_text(sql)
        (folder / "drift.yml").write_text(json.dumps({"models": {"motor": settings(url, tables)}}))
        command = [Path(sys.executable).with_name("drift"), "run", folder / "drift.yml", "--json"]
        command += ["--period", str(PERIODS["monitor"]), "--as-at", str(AS_AT)]
        started = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            result = json.loads(process.stdout.read())
            usage = os.wait4(process.pid, 0)[2]
        if result["verdict"] == "NO_VERDICT":
            raise SystemExit("The run reached no verdict, so its time means nothing.")
        return time.perf_counter() - started, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000], help="rows a window")
    print("| Rows a window | Source | Seconds | Against the first size | Peak MB |\n" + "| --- " * 5 + "|")
    first: dict[str, float] = {}
    with postgres_server() as url:
        for rows in parser.parse_args().rows:
            load(url, rows)
            for source, tables in (("scored extract", False), ("policy and claim tables", True)):
                seconds, peak = run(url, tables)
                growth = seconds / first.setdefault(source, seconds)
                print(f"| {rows:,} | {source} | {seconds:.1f} | {growth:.1f} | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
