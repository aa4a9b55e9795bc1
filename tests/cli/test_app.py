import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
import typer

from drift_tasks.cli.app import app
from drift_tasks.cli.shared_options import OPTIONS
from drift_tasks.steps import audit
from tests.support.needs import ROOT

COMMANDS = typer.main.get_command(app).commands
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def options(command):
    return {
        name
        for parameter in COMMANDS[command].params
        for name in (*parameter.opts, *parameter.secondary_opts)
        if name.startswith("--")
    }


def code_in(text):
    """The shell blocks of a page, and its spans of code."""
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return blocks + re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.DOTALL))


def python(program, **environment):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, env=os.environ | environment)


def test_help_imports_none_of_the_numerical_stack():
    ran = python(f"""
import sys
from contextlib import suppress
from drift_tasks.cli import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    with suppress(SystemExit):
        main([*command, "--help"])
heavy = {{"numpy", "pandas", "scipy", "pyarrow", "sqlalchemy", "airflow"}}
sys.exit(", ".join(heavy & set(sys.modules)) or 0)
""")
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert ran.stdout.count(b"Usage:") == len(COMMANDS) + 1


def test_version(drift):
    assert drift("--version").out == f"drift-tasks {version('drift-tasks')}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "drift.yaml"], "--period"),
        (["run", "drift.yaml", "--period", "2025Q5"], "'2025Q5' is not a period"),
        (["run", "drift.yaml", "--period", "2025Q1", "--as-at", "01/05/2025"], "year-month-day"),
        (["run", "drift.yaml", "--period", "2025Q1", "--mode", "audit"], "governance"),
        (["backfill", "drift.yaml", "--from", "2025Q2", "--to", "2025Q1"], "not a range"),
        (["history", "drift.yaml"], "drift init"),
        (["check", "."], "Cannot read"),
        (["verify", "."], "not the folder of a finished run"),
    ],
)
def test_a_slip_on_the_command_line(drift, arguments, message):
    ran = drift(*arguments)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.words


def test_an_unexpected_error_shows_its_place_but_not_its_text(drift, monkeypatch):
    monkeypatch.setattr(audit, "verify", lambda folder: {}["password=hunter2"])
    ran = drift("verify", ".")
    assert ran.status == 1
    assert "unexpected KeyError in test_app.py" in ran.err
    assert "hunter2" not in ran.err


def test_a_stream_that_cannot_carry_a_name_does_not_crash(tmp_path):
    (tmp_path / "drift.yaml").write_text("models: {自動車: {}}", encoding="utf-8")
    program = f"from drift_tasks.cli import main; main(['check', {str(tmp_path / 'drift.yaml')!r}])"
    ran = python(program, PYTHONIOENCODING="cp1252")
    assert ran.returncode == 2
    assert ran.stdout.startswith(rb"\u81ea")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_lists_each_option_and_no_other(command):
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    section = page.partition(f"\n## drift {command}\n")[2].partition("\n## ")[0]
    assert section
    listed = set(re.findall(OPTION, section))
    shared = options("compare") & options(command) if "the options of [`drift compare`]" in section else set()
    assert listed | shared == options(command)


def test_the_manual_lists_each_command_and_no_other():
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^## drift (\S+)$", page, re.MULTILINE)) == sorted(COMMANDS)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_the_manuals_examples_use_real_commands_and_options(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    for command, rest in re.findall(r"^(?:uv run )?drift ([a-z][a-z-]*)([^#\n]*)", "\n".join(code_in(text)), re.M):
        assert set(re.findall(OPTION, rest)) <= options(command), command


def test_messages_name_only_options_that_exist():
    assert set(re.findall(OPTION, " ".join(OPTIONS.values()))) <= options("compare")
    known = {"--help", "--quiet", "--version", "--option"}.union(*map(options, COMMANDS))
    for source in (ROOT / "drift_tasks").rglob("*.py"):
        assert set(re.findall(OPTION, source.read_text(encoding="utf-8"))) <= known, source
