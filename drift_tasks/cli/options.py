"""Arguments and options that several commands share."""

import csv
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from drift_tasks.errors import InputError
from drift_tasks.families import FAMILIES
from drift_tasks.periods import Period

Family = StrEnum("Family", list(FAMILIES))  # type: ignore[misc]  # mypy wants the names written out


class Mode(StrEnum):
    routine = "routine"
    governance = "governance"


def day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as year-month-day, such as 2025-10-31.") from None


def _period(text: str) -> str:
    try:
        return str(Period.parse(text))
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def flag(*names: str, help: str, **more: Any) -> Any:
    """An on/off option. The empty metavar stops Typer's help from showing a type, as if the option took a value."""
    return typer.Option(*names, help=help, metavar="", **more)


def period_option(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, metavar="P", parser=_period)


def listed(values: list[str] | None) -> list[str]:
    """`--option a,b` and `--option a --option b` are the same. A name that holds a comma goes in double quotes."""
    rows = csv.reader([value.replace("\n", " ") for value in values or []], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The configuration file.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model. Repeat it for several.")
]
AsAt = Annotated[
    date | None,
    typer.Option(metavar="DATE", parser=day, help="Count the claims reported up to this day.", show_default="today"),
]
RunMode = Annotated[Mode, typer.Option(help="Governance gives the full pack, and mails the escalation list too.")]


def chosen_models(config: Path, wanted: list[str] | None) -> list[str]:
    """The names of the wanted models, or of all. No model is validated here, so a bad one does not stop the others."""
    from drift_tasks.config.loading import model_names

    names = model_names(config)
    for name in wanted or []:
        if name not in names:
            raise InputError(f"{config.name} has no model {name!r}. Its models are: {', '.join(names)}.")
    return list(dict.fromkeys(wanted or names))
