"""docker-compose.yml as Compose itself reads it. No container is started: that needs a Docker engine."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from deploy.local import compose
from deploy.local.compose import COMPOSE_FILE, compose_services
from deploy.local.stack import SERVERS, WORKERS
from tests.support.needs import ROOT, need, needing_programs

pytestmark = pytest.mark.slow

ONE_OFF = {"prepare", "demo"}


def make_secrets(folder):
    with needing_programs():
        return compose.make_secrets(folder)


def compose_config(folder):
    for program in (["docker", "compose"], ["docker-compose"]):
        version = shutil.which(program[0]) and subprocess.run([*program, "version", "--short"], capture_output=True)
        if version and version.returncode == 0 and not version.stdout.startswith(b"1."):
            shutil.copy(COMPOSE_FILE, folder)
            environment = {name: os.environ[name] for name in ("PATH", "HOME")}
            command = [*program, "config", "--format", "json"]
            return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return need(False, "Docker Compose 2 or later")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("deployment")


@pytest.fixture(scope="module")
def secrets(folder):
    return make_secrets(folder)


@pytest.fixture(scope="module")
def services(folder, secrets):
    done = compose_config(folder)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def test_the_test_stack_runs_what_compose_would(services, secrets):
    assert set(services) == {*SERVERS, *ONE_OFF, "postgres", "redis", "mail"}
    for name, read_by_stack in compose_services(secrets).items():
        assert services[name]["environment"] == read_by_stack["environment"]
        assert services[name].get("command") == read_by_stack.get("command")


def test_a_teams_own_project_variables_and_drivers_reach_every_airflow_service(tmp_path):
    make_secrets(tmp_path)
    url, drivers = "postgresql://reader:pa$word#1@dwh/book", "pymssql apache-airflow-providers-oracle>=4"
    with (tmp_path / "drift.env").open("a") as variables, (tmp_path / ".env").open("a") as settings:
        print(f"WAREHOUSE_URL='{url}'", file=variables)
        print(f"DRIFT_PROJECT={tmp_path}/mine\nDRIFT_EXTRA_PACKAGES={drivers}", file=settings)
    services = json.loads(compose_config(tmp_path).stdout)["services"]
    for service in map(services.get, SERVERS):
        assert service["environment"]["WAREHOUSE_URL"] == url.replace("$", "$$")  # as Compose prints a plain $
        assert "POSTGRES_PASSWORD" not in service["environment"]
        assert service["build"]["args"]["EXTRA_PACKAGES"] == drivers
        assert {"source": f"{tmp_path}/mine", "target": "/opt/drift/project"}.items() <= service["volumes"][0].items()
        assert service["group_add"] == [str(os.getgid())]
    assert set(service["build"]["args"]) < set(re.findall(r"^ARG (\w+)", (ROOT / "Dockerfile").read_text(), re.M))


def test_under_a_strict_umask_the_containers_can_read_what_is_mounted(tmp_path):
    (tmp_path / "deploy").mkdir()
    for name in ("setup.sh", "databases.sql"):
        Path(shutil.copy(ROOT / "deploy" / name, tmp_path / "deploy")).chmod(0o640)
    subprocess.run(["sh", tmp_path / "deploy/setup.sh"], check=True, capture_output=True, umask=0o027)
    mounted = [tmp_path / "deploy/databases.sql", tmp_path / "deploy/secrets/mail.crt"]
    assert [file.stat().st_mode & 0o777 for file in mounted] == [0o644, 0o644]


def test_setup_adds_the_group_to_an_existing_file_that_lacks_its_last_newline(tmp_path):
    (tmp_path / ".env").write_text("DRIFT_PROJECT=/srv/mine")
    assert make_secrets(tmp_path) == {"DRIFT_PROJECT": "/srv/mine", "DRIFT_GROUP": str(os.getgid())}


def test_the_mail_catchers_key_is_rsa(folder, secrets):
    """Mailpit rejects the EC keys of macOS's LibreSSL."""
    assert isinstance(load_pem_private_key((folder / "deploy/secrets/mail.key").read_bytes(), None), RSAPrivateKey)


def test_it_refuses_to_start_without_the_setup_step(tmp_path):
    done = compose_config(tmp_path)
    assert done.returncode != 0 and "run sh deploy/setup.sh" in done.stderr


def test_every_password_and_key_is_one_that_setup_made(services, secrets):
    settings = [item for service in services.values() for item in service["environment"].items()]
    made = set(secrets.values()) - {secrets["DRIFT_GROUP"]}
    secret = [value for key, value in settings if re.search(r"PASSWORD|SECRET|_KEY$|_AUTH$|CONN|BROKER", key)]
    assert [value for value in secret if not any(each in value for each in made)] == ["/secrets/mail.key"]


def test_secrets_are_private_differ_between_installations_and_survive_a_second_setup(folder, secrets, tmp_path):
    other = make_secrets(tmp_path)
    assert [name for name in secrets if secrets[name] in other.values()] == ["DRIFT_GROUP"]
    assert len(set(secrets.values())) == len(secrets)
    assert make_secrets(folder) == secrets
    private = (".env", "drift.env", "deploy/secrets/mail.key")
    assert [(folder / name).stat().st_mode & 0o077 for name in private] == [0, 0, 0]


def test_the_mail_catchers_certificate_is_good_for_its_name(folder, secrets):
    certificate = folder / "deploy/secrets/mail.crt"
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(certificate, certificate.with_suffix(".key"))
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as threads:
        accepted = threads.submit(server.wrap_socket, far, server_side=True)
        client = ssl.create_default_context(cafile=certificate).wrap_socket(near, server_hostname="mail")
        with client, accepted.result():
            assert client.getpeercert()["subjectAltName"][0] == ("DNS", "mail")


def test_only_the_two_interfaces_are_published_and_only_on_loopback(services):
    ports = {
        name: [port["host_ip"] for port in service["ports"]] for name, service in services.items() if "ports" in service
    }
    assert ports == {"api-server": ["127.0.0.1"], "mail": ["127.0.0.1"]}


def test_every_server_has_a_health_check_and_none_loads_examples(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == ONE_OFF
    assert {services[name]["environment"]["AIRFLOW__CORE__LOAD_EXAMPLES"] for name in SERVERS} == {"false"}


def test_databases_and_run_folders_are_on_volumes(services):
    def volumes(name):
        return {volume["target"] for volume in services[name]["volumes"] if volume["type"] == "volume"}

    assert "/var/lib/postgresql/data" in volumes("postgres")
    assert all("/opt/drift/runs" in volumes(worker) for worker in WORKERS)


def test_the_image_copies_only_what_exists_and_is_let_into_its_context():
    copied = re.findall(r"^COPY (.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    let_in = tuple(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    sources = " ".join(copied).split()
    assert "uv.lock" in sources
    assert [source for source in sources if not ((ROOT / source).exists() and source.startswith(let_in))] == []
