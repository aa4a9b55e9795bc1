"""Reads a configuration that may be partly broken: a scheduler must still run each model, and tell its owner."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from drift_tasks.config.branding import Branding
from drift_tasks.config.fields import Address
from drift_tasks.config.loading import model_sections, read_document, validate
from drift_tasks.config.project import Config
from drift_tasks.config.schedule import Schedule
from drift_tasks.config.services import Email
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen

Settings = TypeVar("Settings", bound=Frozen)


class Contacts(Frozen):
    """Who is told of a model's failure, and how."""

    email: Email | None = None
    owner_email: Address | None = None
    report: Branding = Branding()


class Outline(Frozen):
    """What can be read of one model, and what is wrong with the rest."""

    model: str
    schedule: Schedule
    contacts: Contacts
    problem: str | None


def outlines(path: Path) -> list[Outline]:
    document = read_document(path)
    return [_outline(document, name, section, path) for name, section in model_sections(document, path).items()]


def _outline(document: dict[str, Any], model: str, section: object, path: Path) -> Outline:
    problem = _problem(Config, document | {"models": {model: section}}, path)
    settings = section if isinstance(section, dict) else {}
    schedule = settings.get("schedule")
    contacts = {key: document.get(key) for key in ("email", "report")} | {"owner_email": settings.get("owner_email")}
    return Outline(
        model=model,
        schedule=_valid_part(Schedule, schedule if isinstance(schedule, dict) else {"frequency": schedule}, path),
        contacts=_valid_part(Contacts, contacts, path),
        problem=problem,
    )


def _valid_part(kind: type[Settings], values: Mapping[str, Any], path: Path) -> Settings:
    valid = {
        key: value for key, value in values.items() if value is not None and not _problem(kind, {key: value}, path)
    }
    return validate(kind, valid, origin=path.name, folder=path.parent)


def _problem(kind: type[Frozen], values: Mapping[str, Any], path: Path) -> str | None:
    try:
        validate(kind, values, origin=path.name, folder=path.parent)
    except InputError as error:
        return str(error)
    return None
