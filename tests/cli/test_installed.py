"""The package as users install it: outside the checkout, and without its extras."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import ROOT, need, need_program
from tests.support.walk_through import walk_through


def succeed(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", "PYTHONPATH"))}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The work tree as it is now, committed in a repository of its own."""
    git, folder = need_program("git"), tmp_path_factory.mktemp("repository")
    need((ROOT / ".git").exists(), "a git checkout")
    for name in succeed(git, "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    succeed(git, "init", cwd=folder)
    succeed(git, "add", ".", cwd=folder)
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    succeed(git, *settings, "commit", "--no-verify", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_walk_through_and_init_work(repository, tmp_path, source):
    uv = need_program("uv")
    package = f"git+{repository.as_uri()}"
    if source == "wheel":
        succeed(uv, "build", "--out-dir", tmp_path / "dist", cwd=repository)  # by way of the sdist
        [package] = (tmp_path / "dist").glob("*.whl")
    locked = succeed(uv, "export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", cwd=repository)
    (tmp_path / "locked.txt").write_text(locked)
    succeed(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    succeed(uv, "pip", "install", "--python", "env", "--constraint", "locked.txt", package, cwd=tmp_path)
    programs = tmp_path / "env" / "bin"

    (tmp_path / "year").mkdir()
    walk_through(programs, tmp_path / "year")
    succeed(programs / "drift", "init", "mine", cwd=tmp_path)
    assert (tmp_path / "mine" / "dags" / "drift_monitoring.py").is_file()
    # The demo's code must import without Airflow, and its configuration must have been packaged.
    succeed(programs / "python", "-c", "import drift_tasks.simulation.demo", cwd=tmp_path)
    assert list((tmp_path / "env").glob("lib/*/site-packages/drift_tasks/simulation/demo.yaml"))
