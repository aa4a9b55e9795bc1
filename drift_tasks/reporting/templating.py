"""Fills the templates. Users' text is escaped by Jinja, in one place."""

from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, TemplateError, meta

from drift_tasks.config.branding import LOGO_TYPES, Branding
from drift_tasks.errors import InputError
from drift_tasks.reporting import picture, tables, triangles, wording
from drift_tasks.reporting.plotting import VERDICT_STYLES
from drift_tasks.reporting.wording import formats


def render(name: str, override: Path | None = None, /, **values: Any) -> str:
    """`override` is a team's own template, which stands in for `name` and may extend it."""
    if override is None:
        return _environment().get_template(name).render(values)
    with _explained(override, name):
        return _environment().from_string(override.read_text(encoding="utf-8-sig")).render(values)


def check_override(name: str, override: Path) -> None:
    """Checks a team's template without rendering it: for bad syntax, and for naming a template that does not exist."""
    with _explained(override, name):
        source = _environment().parse(override.read_text(encoding="utf-8-sig"))
        _environment().from_string(source)
        for other in filter(None, meta.find_referenced_templates(source)):
            _environment().get_template(other)


def masthead(branding: Branding) -> dict[str, Any]:
    logo = branding.logo and data_address(branding.logo.read_bytes(), LOGO_TYPES[branding.logo.suffix.lower()])
    return {"team": branding.team, "logo": logo}


def data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


@contextmanager
def _explained(override: Path, name: str) -> Iterator[None]:
    try:
        yield
    except (TemplateError, OSError, TypeError, ValueError) as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise InputError(
            f"The template {override}{line} cannot be used ({type(error).__name__}: {error}). "
            f'It should be UTF-8, begin with {{% extends "{name}" %}} and fill that template’s blocks.'
        ) from None


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("drift_tasks"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for module in iter_modules(wording.__path__):
        environment.globals[module.name] = import_module(f"{wording.__name__}.{module.name}")
    environment.globals |= {
        "fmt": formats,
        "picture": picture,
        "triangles": triangles,
        "tables": tables,
        "verdict_styles": VERDICT_STYLES,
    }
    return environment
