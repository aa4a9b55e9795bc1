"""Reads docker-compose.yml without Docker, so that the local stack runs what the file describes."""

import re
import subprocess
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from deploy.local.servers import program

ROOT = Path(__file__).parents[2]
COMPOSE_FILE = ROOT / "docker-compose.yml"
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*)|:\?[^}]*)?\}")  # ${NAME}, ${NAME:-default} or ${NAME:?message}


def make_secrets(folder: Path) -> dict[str, str]:
    """Runs the setup step in `folder`, and returns its .env."""
    program("openssl")
    subprocess.run(["sh", ROOT / "deploy/setup.sh", folder], check=True, capture_output=True)
    return dict(line.split("=", 1) for line in (folder / ".env").read_text().splitlines())


def compose_services(variables: dict[str, str]) -> dict[str, Any]:
    text = _VARIABLE.sub(lambda match: variables.get(match[1], match[2]), COMPOSE_FILE.read_text())
    return YAML(typ="safe").load(text)["services"]
