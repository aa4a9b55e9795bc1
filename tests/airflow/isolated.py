"""Airflow reads its settings and takes over logging when it is imported, so tests meet it in a process of its own."""

import json
import os
import subprocess
import sys
import textwrap


def run_python(source, home, **environment):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "DRIFT_"))}
    settings = inherited | {"AIRFLOW_HOME": str(home), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"} | environment
    return subprocess.run([sys.executable, "-c", textwrap.dedent(source)], env=settings, capture_output=True, text=True)


def last_json(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])
