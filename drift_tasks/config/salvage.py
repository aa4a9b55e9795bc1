"""Reads a configuration that may be partly broken: a scheduler must still run each model, and tell its owner."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from drift_tasks.config.branding import Branding
from drift_tasks.config.fields import Address
from drift_tasks.config.loading import Settings, model_sections, read_document, validate
from drift_tasks.config.project import Config, Storage
from drift_tasks.config.schedule import PaperSettings, Schedule
from drift_tasks.config.services import Email
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen

_MOST_LINES_LEFT_OUT = 12  # each line left out costs several parses, and Airflow allows a DAG file 30 seconds
_DAY = re.compile(r"\d{4}-\d\d?-\d\d?")


class Contacts(Frozen):
    """Who is told of a model's failure, and how."""

    email: Email | None = None
    owner_email: Address | None = None
    report: Branding = Branding()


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


def outlines(path: Path) -> list[Outline]:
    return _outlines(read_document(path), path)


def _outlines(document: dict[str, Any], path: Path) -> list[Outline]:
    sections = model_sections(document, path)

    def problem(name: str) -> str | None:
        return _problem(Config, document | {"models": {name: sections[name]}}, path, all_models=sections)

    return [_outline(document, name, section, path, problem(name)) for name, section in sections.items()]


def salvage(path: Path) -> Salvage:
    """Outlines each model as `outlines` does, even if the file is not valid YAML or has no `models:` section."""
    try:
        document = read_document(path)
        return Salvage(outlines=_outlines(document, path), paper=_paper(document, path))
    except InputError as error:
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise
        problem = str(error)
    document = _readable_part(path.read_bytes())
    models = document["models"] if isinstance(document.get("models"), dict) else {}
    # A line that lost its indentation can pass for a model's name, but has no settings under it.
    sections = {str(name): section for name, section in models.items() if isinstance(section, dict)}
    found = [_outline(document, name, section, path, problem) for name, section in sections.items()]
    contacts = [outline.contacts for outline in found] or [_contacts(document, {}, path)]
    return Salvage(outlines=found, problem=problem, contacts=contacts, paper=_paper(document, path))


def _paper(document: dict[str, Any], path: Path) -> PaperSettings | None:
    section = document.get("paper")
    return _valid_part(PaperSettings, section, path) if isinstance(section, dict) else None


def _outline(document: dict[str, Any], model: str, section: object, path: Path, problem: str | None) -> Outline:
    settings = section if isinstance(section, dict) else {}
    schedule, reference = settings.get("schedule"), settings.get("reference")
    return Outline(
        model=model,
        schedule=_valid_part(Schedule, schedule if isinstance(schedule, dict) else {"frequency": schedule}, path),
        contacts=_contacts(document, settings, path),
        problem=problem,
        reference=str(reference) if reference else None,
    )


def _contacts(document: dict[str, Any], settings: dict[str, Any], path: Path) -> Contacts:
    values = {key: document.get(key) for key in ("email", "report")} | {"owner_email": settings.get("owner_email")}
    contacts = _valid_part(Contacts, values, path)
    if contacts.email:
        contacts.email.smtp.keep_tokens_in(_valid_part(Storage, {"output": document.get("output")}, path).output)
    return contacts


def _valid_part(kind: type[Settings], values: Mapping[str, Any], path: Path) -> Settings:
    valid = {
        key: value for key, value in values.items() if value is not None and not _problem(kind, {key: value}, path)
    }
    return validate(kind, valid, origin=path.name, folder=path.parent)


def _problem(kind: type[Frozen], values: Mapping[str, Any], path: Path, **context: Any) -> str | None:
    try:
        validate(kind, values, origin=path.name, folder=path.parent, **context)
    except InputError as error:
        return str(error)
    return None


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
    return document if isinstance(document, dict) else {}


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
