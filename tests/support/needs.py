"""What a test may lack on a newcomer's machine. Under CI=true a lack is a failure, never a skip."""

import os
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest

from deploy.local import servers

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"
free_port = servers.free_port


def slow(*values):
    """Parameters for the slow tier alone."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return available


@contextmanager
def needing_programs():
    try:
        yield
    except servers.MissingProgram as error:
        need(False, str(error))


def need_program(name, *folders):
    with needing_programs():
        return servers.program(name, *folders)


def shared_file(name):
    need((SHARED_DATA / name).exists(), f"../shared/data/{name}")
    return SHARED_DATA / name


def real_book(name):
    return pd.read_parquet(shared_file(f"{name}.parquet"))
