"""Starts the stack with the demo's models. From the checkout: uv run python -m deploy.local"""

import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from deploy.local.servers import MissingProgram
from deploy.local.stack import running_stack


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="drift-stack-") as name, running_stack(Path(name)) as stack:
        stack.add_demo()
        print(f"Airflow is at {stack.url}. Sign in as admin, with ADMIN_PASSWORD from {name}/.env")
        print(f"Mail, runs and logs are under {name}. Ctrl-C stops everything and removes them.", flush=True)
        signal.pause()


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt):
            main()
    except MissingProgram as error:
        sys.exit(f"The stack needs {error}, which is not installed.")
