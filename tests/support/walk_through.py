"""Runs docs/walk-through.md as it is printed."""

import os
import re
import subprocess

from tests.support.needs import ROOT, need_program


def walk_through(programs, folder):
    """Each `sh` block runs in `folder`, and must print each paragraph of the `text` block that follows it."""
    page = (ROOT / "docs" / "walk-through.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    assert {language for language, _ in blocks} == {"sh", "text"}
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    environment.pop("PYTHONPATH", None)
    printed = ""
    for language, text in blocks:
        if language == "sh":
            command = [need_program("sh"), "-ec", text]
            ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
            assert ran.returncode == 0, ran.stderr
            printed = " ".join(ran.stdout.split())
        else:
            for excerpt in text.split("\n\n"):
                assert " ".join(excerpt.split()) in printed
