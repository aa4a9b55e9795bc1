"""Private database servers on 127.0.0.1, each gone when its block ends."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

from sqlalchemy import make_url

from deploy.local import servers
from tests.support.needs import free_port, need_program, needing_programs


@contextmanager
def postgres_server():
    with needing_programs(), servers.postgres_server() as url:
        yield url


@contextmanager
def pgbouncer_server(postgres, *settings):
    """Yields the URL of the same database, through a pool that lends a server for one transaction at a time."""
    program, behind, port = need_program("pgbouncer", "/usr/sbin"), make_url(postgres), free_port()
    with servers.server_home("postgres") as (home, account):
        (home / "users").write_text(f'"{behind.username}" ""\n')
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={behind.port}",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {port}",
            "unix_socket_dir =",
            "auth_type = trust",
            f"auth_file = {home / 'users'}",
            "pool_mode = transaction",
        ]
        (home / "pgbouncer.ini").write_text("\n".join([*lines, *settings, ""]))
        url = str(behind.set(port=port))
        with servers.serving([program, str(home / "pgbouncer.ini")], url, home, account, stop=signal.SIGKILL):
            yield url


@contextmanager
def mariadb_server():
    """Yields the URL of root, who needs no password, in an empty database."""
    install, mariadbd = need_program("mariadb-install-db"), need_program("mariadbd", "/usr/sbin")
    port = free_port()
    with servers.server_home("mysql") as (home, account):
        options = ["--no-defaults", f"--datadir={home / 'data'}", "--innodb-log-file-size=8M"]
        create = [install, *options, "--auth-root-authentication-method=normal", "--skip-test-db"]
        subprocess.run(create, check=True, capture_output=True, **account)
        (home / "data" / "book").mkdir()
        shutil.chown(home / "data" / "book", account.get("user", os.geteuid()))
        address = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={home / 'socket'}"]
        serve = [mariadbd, *options, *address, "--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0"]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/book"
        with servers.serving(serve, url, home, account, stop=signal.SIGKILL):
            yield url
