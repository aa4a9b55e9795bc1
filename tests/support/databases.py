"""Private database servers on 127.0.0.1, each gone when its block ends."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

from tests.support.needs import free_port, need_program


@contextmanager
def postgres_server():
    """Yields the URL of the superuser, who needs no password. Every other role needs one."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres = need_program("initdb", *folders), need_program("postgres", *folders)
    port = free_port()
    with _home("postgres") as (home, account):
        data = home / "data"
        create = [initdb, "-D", data, "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **account)
        (data / "pg_hba.conf").write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 md5\n")
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "timezone=UTC"]
        serve = [postgres, "-D", data, "-p", str(port), "-N", "200", *(f"--{setting}" for setting in settings)]
        url = f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        with _serving(serve, url, home, account, stop=signal.SIGQUIT):
            yield url


@contextmanager
def mariadb_server():
    """Yields the URL of root, who needs no password, in an empty database."""
    install, mariadbd = need_program("mariadb-install-db"), need_program("mariadbd", "/usr/sbin")
    port = free_port()
    with _home("mysql") as (home, account):
        options = ["--no-defaults", f"--datadir={home / 'data'}", "--innodb-log-file-size=8M"]
        create = [install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True, **account)
        (home / "data" / "book").mkdir()
        shutil.chown(home / "data" / "book", account.get("user", os.geteuid()))
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={home / 'socket'}"]
        serve = [mariadbd, *options, *address, "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/book"
        with _serving(serve, url, home, account, stop=signal.SIGKILL):
            yield url


@contextmanager
def _home(service_user):
    """Neither server runs as root, so root hands the folder and the process to the package's own user."""
    with tempfile.TemporaryDirectory(prefix="drift-database-") as home:
        account = {"cwd": home}
        if os.geteuid() == 0:
            shutil.chown(home, service_user)
            account["user"] = service_user
        yield Path(home), account


@contextmanager
def _serving(command, url, home, account, stop):
    with (home / "log").open("wb") as log, subprocess.Popen(command, stdout=log, stderr=log, **account) as server:
        try:
            deadline = time.monotonic() + 120
            while not _answers(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{command[0]} did not start:\n{(home / 'log').read_text()}")
                time.sleep(0.1)
            yield
        finally:
            server.send_signal(stop)


def _answers(url):
    try:
        with create_engine(url, poolclass=NullPool).connect():
            return True
    except OperationalError:
        return False
