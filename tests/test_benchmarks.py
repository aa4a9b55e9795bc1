"""The benchmarks call the product's internals, so they are run here on a few rows. Their times are not judged."""

import subprocess
import sys

import pytest

from deploy.local.servers import postgres_server
from tests.support.needs import ROOT, needing_programs

pytestmark = pytest.mark.slow


def test_the_extraction_benchmark_measures_each_method():
    with needing_programs(), postgres_server():  # the benchmark starts its own
        pass
    command = [sys.executable, "-m", "benchmarks.extraction", "--rows", "20000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    methods = [line.split(" | ")[1] for line in done.stdout.splitlines()[2:]]
    assert methods == ["read_sql", "stream", "extract", "tables"]


def test_the_rating_table_benchmark_scores_what_was_stored():
    command = [sys.executable, "-m", "benchmarks.rating_table", "--rows", "20000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[2].startswith("| 20,000 |")


def test_the_paper_benchmark_makes_a_paper_of_all_its_models():
    command = [sys.executable, "-m", "benchmarks.paper", "--models=2", "--quarters=1", "--repeats=1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[2].startswith("| 2 | 1 |")


def test_the_history_benchmark_runs_every_month():
    command = [sys.executable, "-m", "benchmarks.history", "--months", "14"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("| A routine run in month 14 |")


def test_the_scheduled_run_benchmark_times_a_task_for_each_feature():
    with needing_programs(), postgres_server():  # the benchmark starts its own, with the rest of the stack
        pass
    command = [sys.executable, "-m", "benchmarks.scheduled_run", "--rows", "20000"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| `psi`, added up | 20 |" in done.stdout
