import json
from dataclasses import dataclass

import pytest

from drift_tasks.cli import main


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def words(self):
        """Both streams, without the breaks and borders that depend on the terminal's width."""
        return " ".join((self.out + self.err).replace("│", " ").split())


@pytest.fixture
def drift(capfd, monkeypatch, tmp_path):
    """Runs the command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in ("DRIFT_TRACEBACK", "FORCE_COLOR", "WAREHOUSE_URL"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as left:
            main([str(argument) for argument in arguments])
        ran = Ran(left.value.code, *capfd.readouterr())
        assert "Traceback" not in ran.err
        return ran

    return run
