"""Reads a configuration that may be partly broken: a scheduler must still run each model, and tell its owner."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from drift_tasks.config.fields import Address
from drift_tasks.config.loading import Settings, checked_config, model_sections, read_document
from drift_tasks.config.project import Mailing
from drift_tasks.config.schedule import PaperSettings, Schedule
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen

_MOST_LINES_LEFT_OUT = 12  # each line left out costs several parses, and Airflow allows a DAG file 30 seconds
_DAY = re.compile(r"\d{4}-\d\d?-\d\d?")


class Contacts(Mailing):
    """Who is told of a model's failure, and how."""

    owner_email: Address | None = None


class Outline(Frozen):
    """The settings needed to schedule one model and send its alerts, and any error in its configuration."""

    model: str
    schedule: Schedule
    contacts: Contacts
    problem: str | None
    reference: str | None = None  # the `reference` setting as written, without validation


class Salvage(Frozen):
    outlines: list[Outline]
    problem: str | None = None  # a fault in the file as a whole, such as invalid YAML
    contacts: list[Contacts] = []  # who is told of that problem
    paper: PaperSettings | None = None


def salvage(path: Path) -> Salvage:
    """Outlines each model, even if the file is not valid YAML or has no `models:` section."""
    try:
        problem, document = None, read_document(path)
        sections = model_sections(document, path)
    except InputError as error:
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise
        problem, document = str(error), _readable_part(path.read_bytes())
        # A line that lost its indentation can pass for a model's name, but has no settings under it.
        sections = {str(name): each for name, each in _section(document.get("models")).items() if _section(each)}
    outlines = [_outline(document, name, _section(each), path, problem) for name, each in sections.items()]
    contacts = [outline.contacts for outline in outlines] or [_valid_part(Contacts, document, path)]
    paper = _valid_part(PaperSettings, document["paper"], path) if isinstance(document.get("paper"), dict) else None
    return Salvage(outlines=outlines, problem=problem, contacts=contacts, paper=paper)


def _outline(
    document: dict[str, Any], model: str, settings: dict[str, Any], path: Path, problem: str | None
) -> Outline:
    if not problem:
        try:
            checked_config(document, path, model)
        except InputError as error:
            problem = str(error)
    schedule, reference = settings.get("schedule"), settings.get("reference")
    return Outline(
        model=model,
        schedule=_valid_part(Schedule, _section(schedule) or {"frequency": schedule}, path),
        contacts=_valid_part(Contacts, document | {"owner_email": settings.get("owner_email")}, path),
        problem=problem,
        reference=str(reference) if reference else None,
    )


def _section(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _valid_part(kind: type[Settings], values: dict[str, Any], path: Path) -> Settings:
    """The settings of that kind among the `values`, with the default in place of any that holds a mistake."""
    own, context = {key: values[key] for key in kind.model_fields if key in values}, {"folder": path.parent}
    try:
        return kind.model_validate(own, context=context)
    except ValidationError as error:
        wrong = {mistake["loc"][0] for mistake in error.errors()}
        return kind.model_validate({key: own[key] for key in own if key not in wrong}, context=context)


def _readable_part(content: bytes) -> dict[str, Any]:
    """Reads what it can of invalid YAML, by leaving out the lines at which the parser fails.

    The result is used only to decide whom to alert, and when. No model is ever run from it.
    """
    # A tab or a no-break space is a common fault, and often on every line.
    text = content.decode("utf-8-sig", errors="replace").replace("\t", "  ").replace("\N{NO-BREAK SPACE}", " ")
    lines = ["".join(filter(str.isprintable, line)) for line in text.splitlines()]
    document, suspects = _parse(lines)
    for _ in range(_MOST_LINES_LEFT_OUT):
        if not suspects:
            break
        attempts = [[*lines[:number], "", *lines[number + 1 :]] for number in suspects]
        outcomes = [(*_parse(attempt), attempt) for attempt in attempts]
        # Keep the attempt that parses, or else the one whose error comes latest in the file.
        document, suspects, lines = max(outcomes, key=lambda outcome: max(outcome[1], default=len(lines)))
    return _section(document)


def _parse(lines: list[str]) -> tuple[Any, list[int]]:
    """The document, or the numbers of the lines that may be at fault, the likeliest first."""
    try:
        return YAML(typ="safe", pure=True).load("\n".join(lines)), []
    except MarkedYAMLError as error:
        # The parser notices an unclosed quote or bracket some lines later. `context_mark` says where it was opened.
        stopped = error.problem_mark.line
        written = [number for number, line in enumerate(lines[: stopped + 1]) if line.strip()]
        began = [error.context_mark.line] if error.context_mark else []
        return None, list(dict.fromkeys([*reversed(written[-2:]), *began]))
    except (YAMLError, ValueError):  # an impossible date, which comes with no line
        return None, [number for number, line in enumerate(lines) if _DAY.search(line)]
