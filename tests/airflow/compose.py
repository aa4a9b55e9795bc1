"""Reads docker-compose.yml without Docker, so that the test stack runs what the file describes."""

import re
import subprocess

from ruamel.yaml import YAML

from tests.support.needs import ROOT, need_program

COMPOSE_FILE = ROOT / "docker-compose.yml"
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}")


def make_secrets(folder):
    need_program("openssl")
    subprocess.run(["sh", ROOT / "deploy/setup.sh", folder], check=True, capture_output=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def compose_services(secrets):
    text = _VARIABLE.sub(lambda match: match[2] or secrets[match[1]], COMPOSE_FILE.read_text())
    return YAML(typ="safe").load(text)["services"]
