"""The `drift` command. Each command imports what it needs as it runs, so that `--help` answers at once."""

from drift_tasks.cli.app import main

__all__ = ["main"]
