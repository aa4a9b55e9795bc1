"""Starts and stops the compose file's services, with the file's own commands and settings."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import psutil
from sqlalchemy import make_url

from deploy.local.compose import ROOT, compose_services, make_secrets
from deploy.local.mail import mail_catcher
from deploy.local.servers import MissingProgram, free_port, postgres_server, program

WORKERS = ("worker-1", "worker-2")
SERVERS = ("api-server", "scheduler", "dag-processor", *WORKERS)

_PATIENCE_SECONDS = 900  # reached only when something is wrong
_OLDEST_POSTGRES = 15  # databases.sql uses \getenv

# All that differs from the compose file, apart from addresses and paths.
LOCAL_SETTINGS = {
    "AIRFLOW__API__HOST": "127.0.0.1",
    "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    # Notice new DAG files and dead workers soon, and allow for a busy machine.
    "AIRFLOW__CELERY__OPERATION_TIMEOUT": "30",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "180",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__DAG_PROCESSOR__REFRESH_INTERVAL": "1",
    "AIRFLOW__DAG_PROCESSOR__BUNDLE_REFRESH_CHECK_INTERVAL": "1",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
    "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT_DETECTION_INTERVAL": "2",
    "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "30",
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Stack:
    """`folder` stands for /opt/drift. Each process has its own home, working folder and temporary folder."""

    def __init__(self, folder: Path, postgres: str, environment: dict[str, str]) -> None:
        self.folder, self.postgres = folder, make_url(postgres)
        self.secrets = make_secrets(folder)
        self.services = compose_services(self.secrets)
        self.processes: dict[str, psutil.Popen] = {}
        self.api_port, self.redis_port, self.mail_port = free_port(), free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.api_port}"
        self._environment = environment
        self._addresses = {
            "postgres:5432": f"127.0.0.1:{self.postgres.port}",
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "mail:1025": f"127.0.0.1:{self.mail_port}",
            "api-server:8080": f"127.0.0.1:{self.api_port}",
            "localhost:8080": f"127.0.0.1:{self.api_port}",
            "/opt/drift/deploy": str(ROOT / "deploy"),
            "/opt/drift": str(folder),
        }

    def open(self, cleanup: ExitStack) -> None:
        for name in ("dags", "project", "runs", "logs", "secrets", "mail"):
            (self.folder / name).mkdir()
        certificate = self.folder / "deploy/secrets/mail.crt"
        shutil.copy(certificate, self.folder / "secrets")
        login = self.services["mail"]["environment"]["MP_SMTP_AUTH"]
        cleanup.enter_context(mail_catcher(self.folder / "mail", self.mail_port, certificate, login))
        cleanup.callback(lambda: self.kill(*self.processes))
        superuser = self.postgres.set(drivername="postgresql").render_as_string()
        self.run("postgres", ["psql", superuser, "-vON_ERROR_STOP=1", "-f", str(ROOT / "deploy/databases.sql")])
        self.start("redis", "--bind", "127.0.0.1", "--port", str(self.redis_port))
        self.run("prepare")
        for name in SERVERS:
            self.start(name)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not self._ready():
            if time.monotonic() > deadline:
                raise RuntimeError(f"The stack did not start. Its logs are in {self.folder / 'logs'}.")
            time.sleep(1)

    def add_demo(self) -> None:
        self.run("demo")
        self.add_dag_file("drift_monitoring", (ROOT / "dags/drift_monitoring.py").read_text())

    def add_dag_file(self, name: str, source: str) -> None:
        draft = self.folder / f"{name}.draft"  # Airflow must never read half a file
        draft.write_text(source)
        draft.rename(self.folder / "dags" / f"{name}.py")

    def run(self, service: str, command: list[str] | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, as if in the service's container."""
        command = self._local(command or self.services[service]["command"])
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=_PATIENCE_SECONDS, **self._place(service)
        )
        if done.returncode:
            raise RuntimeError(f"{service} failed:\n{done.stdout}\n{done.stderr}")
        return done

    def start(self, service: str, *options: str) -> None:
        command = [*self._local(self.services[service]["command"]), *options]
        with self.log(service).open("ab") as log:
            self.processes[service] = psutil.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # so that Ctrl-C reaches only us, and we stop them in order
                **self._place(service),
            )

    def kill(self, *services: str) -> None:
        """As a power cut would: the services and all that they started are frozen, then killed."""
        frozen: set[psutil.Process] = set()
        while running := self.family(*services) - frozen:
            _signal(running, signal.SIGSTOP)
            frozen |= running
        _signal(frozen, signal.SIGKILL)
        for service in services:
            self.processes.pop(service).wait(timeout=60)
            # A replaced container starts with an empty home, and so without its old pid file.
            shutil.rmtree(self.folder / "homes" / service, ignore_errors=True)

    def family(self, *services: str) -> set[psutil.Process]:
        """The services' processes, with all that they started."""
        found = set()
        for service in services:
            with suppress(psutil.NoSuchProcess):
                leader = self.processes[service]
                found |= {leader, *leader.children(recursive=True)}
        return found

    def log(self, service: str) -> Path:
        return self.folder / "logs" / f"{service}.out"

    def _ready(self) -> bool:
        for name, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} stopped:\n{self.log(name).read_text()[-4000:]}")
        try:
            health = httpx.get(f"{self.url}/api/v2/monitor/health", trust_env=False).json()
        except httpx.TransportError:
            return False
        healthy = all(health[part]["status"] == "healthy" for part in ("metadatabase", "scheduler", "dag_processor"))
        return healthy and all(f"{name} ready" in self.log(name).read_text() for name in WORKERS)

    def _place(self, service: str) -> dict[str, Any]:
        home = self.folder / "homes" / service
        home.mkdir(parents=True, exist_ok=True)
        settings = self.services[service]["environment"]
        environment = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("HOME", "AIRFLOW_HOME", "TMPDIR"), str(home)),
            **dict(zip(settings, self._local(settings.values()), strict=True)),
            **LOCAL_SETTINGS,
            "AIRFLOW__API__PORT": str(self.api_port),
            **self._environment,
        }
        return {"cwd": home, "env": environment}

    def _local(self, texts: Iterable[object]) -> list[str]:
        local = list(map(str, texts))
        for inside, here in self._addresses.items():
            local = [text.replace(inside, here) for text in local]
        return local


def _signal(processes: Iterable[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def running_stack(folder: Path, *, environment: dict[str, str] | None = None) -> Iterator[Stack]:
    """`environment` adds variables to every process."""
    program("redis-server")
    version = subprocess.run([program("psql"), "--version"], capture_output=True, text=True).stdout
    if int(re.findall(r"\d+", version)[0]) < _OLDEST_POSTGRES:
        raise MissingProgram(f"PostgreSQL {_OLDEST_POSTGRES} or later")
    with ExitStack() as cleanup:
        stack = Stack(folder, cleanup.enter_context(postgres_server()), environment or {})
        stack.open(cleanup)
        yield stack
