"""Private database servers on 127.0.0.1, each gone when its block ends."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

_SECONDS_TO_START = 120


class MissingProgram(Exception):
    pass


def program(name: str, *folders: Path | str) -> str:
    """Looks in `folders` first, and then on the PATH."""
    if found := shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]])):
        return found
    raise MissingProgram(f"the program {name}")


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextmanager
def postgres_server() -> Iterator[str]:
    """Yields the URL of the superuser, who needs no password. Every other role needs one."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres = program("initdb", *folders), program("postgres", *folders)
    port = free_port()
    with server_home("postgres") as (home, account):
        data = home / "data"
        create = [initdb, "-D", str(data), "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **account)
        (data / "pg_hba.conf").write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "timezone=UTC"]
        serve = [postgres, "-D", str(data), "-p", str(port), "-N", "200", *(f"--{setting}" for setting in settings)]
        url = f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        with serving(serve, url, home, account, stop=signal.SIGQUIT):
            yield url


@contextmanager
def server_home(service_user: str) -> Iterator[tuple[Path, dict[str, Any]]]:
    """A database does not run as root, so root hands the folder and the process to the package's own user."""
    with tempfile.TemporaryDirectory(prefix="drift-database-") as home:
        account = {"cwd": home}
        if os.geteuid() == 0:
            shutil.chown(home, service_user)
            account["user"] = service_user
        yield Path(home), account


@contextmanager
def serving(command: list[str], url: str, home: Path, account: dict[str, Any], stop: int) -> Iterator[None]:
    with (home / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, **account) as server:
        try:
            deadline = time.monotonic() + _SECONDS_TO_START
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{(home / 'log').read_text()}")
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)


def _answers(url: str) -> bool:
    try:
        with create_engine(url, poolclass=NullPool).connect():
            return True
    except OperationalError:
        return False
