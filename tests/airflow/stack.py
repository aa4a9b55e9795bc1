"""The deployment of docker-compose.yml as local processes on 127.0.0.1.

To try it by hand, with the demo's models: uv run python -m tests.airflow.stack
"""

import logging
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
from sqlalchemy import make_url

from tests.airflow.api import Api, wait_for
from tests.airflow.compose import compose_services, make_secrets
from tests.support.databases import postgres_server
from tests.support.needs import ROOT, free_port, need, need_program
from tests.support.smtp import smtp_server

WORKERS = ("worker-1", "worker-2")
SERVERS = ("api-server", "scheduler", "dag-processor", *WORKERS)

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

    def __init__(self, folder, postgres, environment):
        self.folder, self.postgres = folder, make_url(postgres)
        self.secrets = make_secrets(folder)
        self.services = compose_services(self.secrets)
        self.processes = {}
        self.api_port, self.redis_port = free_port(), free_port()
        self._environment = environment
        self._addresses = {
            "postgres:5432": f"127.0.0.1:{self.postgres.port}",
            "redis:6379": f"127.0.0.1:{self.redis_port}",
            "api-server:8080": f"127.0.0.1:{self.api_port}",
            "localhost:8080": f"127.0.0.1:{self.api_port}",
            "/opt/drift/deploy": str(ROOT / "deploy"),
            "/opt/drift": str(folder),
        }
        self.api = Api(f"http://127.0.0.1:{self.api_port}")

    def open(self, mail):
        self.mail = mail
        self._addresses["mail:1025"] = f"127.0.0.1:{mail.port}"
        for name in ("dags", "project", "runs", "logs", "secrets"):
            (self.folder / name).mkdir()
        shutil.copy(mail.settings["ca_file"], self.folder / "secrets/mail.crt")
        superuser = self.postgres.set(drivername="postgresql").render_as_string()
        self.run("postgres", ["psql", superuser, "-vON_ERROR_STOP=1", "-f", ROOT / "deploy/databases.sql"])
        self.start("redis", "--bind", "127.0.0.1", "--port", str(self.redis_port))
        self.run("prepare")
        for name in SERVERS:
            self.start(name)
        wait_for(self._ready, "the stack to start")
        self.api.sign_in("admin", self.secrets["ADMIN_PASSWORD"])

    def add_demo(self):
        self.run("demo")
        shutil.copy(ROOT / "dags/drift_monitoring.py", self.folder / "draft")
        (self.folder / "draft").rename(self.folder / "dags/drift_monitoring.py")

    def run(self, service, command=None):
        """Runs a command to its end, as if in the service's container."""
        command = self._local(command or self.services[service]["command"])
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **self._place(service))
        assert done.returncode == 0, f"{command} failed:\n{done.stdout}\n{done.stderr}"
        return done

    def start(self, service, *options):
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

    def kill(self, *services):
        """As a power cut would: the services and all that they started are frozen, then killed."""
        frozen = set()
        while running := self.family(*services) - frozen:
            _signal(running, signal.SIGSTOP)
            frozen |= running
        _signal(frozen, signal.SIGKILL)
        for service in services:
            self.processes.pop(service).wait(timeout=60)
            # A replaced container starts with an empty home, and so without its old pid file.
            shutil.rmtree(self.folder / "homes" / service, ignore_errors=True)

    def family(self, *services):
        """The services' processes, with all that they started."""
        found = set()
        for service in services:
            with suppress(psutil.NoSuchProcess):
                leader = self.processes[service]
                found |= {leader, *leader.children(recursive=True)}
        return found

    def log(self, service):
        return self.folder / "logs" / f"{service}.out"

    def _ready(self):
        for name, process in self.processes.items():
            assert process.poll() is None, f"{name} stopped:\n{self.log(name).read_text()[-4000:]}"
        return self.api.healthy() and all(f"{name} ready" in self.log(name).read_text() for name in WORKERS)

    def _place(self, service):
        home = self.folder / "homes" / service
        home.mkdir(parents=True, exist_ok=True)
        settings = self.services[service]["environment"]
        environment = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "LANG": "C.UTF-8",
            **dict.fromkeys(("HOME", "AIRFLOW_HOME", "TMPDIR"), str(home)),
            **dict(zip(settings, self._local(settings.values()), strict=True)),
            **LOCAL_SETTINGS,
            "AIRFLOW__API__PORT": str(self.api_port),
            **self._environment,
        }
        return {"cwd": home, "env": environment}

    def _local(self, texts):
        texts = list(map(str, texts))
        for inside, here in self._addresses.items():
            texts = [text.replace(inside, here) for text in texts]
        return texts


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@contextmanager
def running_stack(folder, *, environment=None):
    """`environment` adds variables to every process. `stack.mail` is the demo's mail server."""
    need_program("redis-server")
    psql = subprocess.run([need_program("psql"), "--version"], capture_output=True, text=True).stdout
    need(int(re.search(r"\d+", psql)[0]) >= 15, "PostgreSQL 15 or later")
    with ExitStack() as cleanup:
        stack = Stack(folder, cleanup.enter_context(postgres_server()), environment or {})
        login = ("monitoring", stack.secrets["MAIL_PASSWORD"])
        mail = cleanup.enter_context(smtp_server(security="starttls", login=login))
        cleanup.callback(stack.api.close)
        cleanup.callback(lambda: stack.kill(*stack.processes))
        stack.open(mail)
        yield stack


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("mail.log").setLevel(logging.ERROR)
    with (
        suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="drift-stack-") as name,
        running_stack(Path(name)) as stack,
    ):
        stack.add_demo()
        print(f"Airflow is at {stack.api.url}. Sign in as admin, with ADMIN_PASSWORD from {name}/.env", flush=True)
        print(f"Runs and logs are under {name}. Ctrl-C stops everything and removes them.", flush=True)
        while True:
            mail = wait_for(lambda: stack.mail.received and stack.mail.received.pop(0), "mail", seconds=float("inf"))
            print(f"Mail to {', '.join(mail.recipients)}: {mail.message['Subject']}", flush=True)
