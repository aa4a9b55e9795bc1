"""What a test may lack on a newcomer's machine. Under CI=true a lack is a failure, never a skip."""

import os
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SHARED_DATA = ROOT.parent / "shared" / "data"


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return available


def need_program(name, *folders):
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return need(shutil.which(name, path=path), f"the program {name}")


def shared_file(name):
    need((SHARED_DATA / name).exists(), f"../shared/data/{name}")
    return SHARED_DATA / name


def real_book(name):
    return pd.read_parquet(shared_file(f"{name}.parquet"))


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]
