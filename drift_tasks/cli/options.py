"""Arguments and options that several commands share."""

import csv
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drift_tasks.errors import InputError
from drift_tasks.families import FAMILIES
from drift_tasks.periods import Period

if TYPE_CHECKING:
    from drift_tasks.config.project import Config

Family = StrEnum("Family", list(FAMILIES))  # type: ignore[misc]  # mypy wants the names written out


class Mode(StrEnum):
    routine = "routine"
    governance = "governance"


def _day(text: str) -> date:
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


def date_option(help: str, **more: Any) -> Any:
    return typer.Option(help=help, metavar="DATE", parser=_day, **more)


def listed(values: list[str] | None) -> list[str]:
    """`--option a,b` and `--option a --option b` are the same. A name that holds a comma goes in double quotes."""
    rows = csv.reader([value.replace("\n", " ") for value in values or []], skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The configuration file.")]
Models = Annotated[
    list[str] | None, typer.Option("--model", metavar="NAME", help="Only this model. Repeat it for several.")
]
OneModel = Annotated[str | None, typer.Option(metavar="NAME", help="Needed where there are several models.")]
AsAt = Annotated[date | None, date_option("Count the claims reported up to this day.", show_default="today")]
RunMode = Annotated[Mode, typer.Option(help="Governance gives the full pack, and any mail is escalated too.")]
AsJson = Annotated[bool, flag("--json", help="Print JSON, with a line for each result.")]


def chosen_models(config: Path, wanted: list[str] | None) -> list[str]:
    """The names of the wanted models, or of all. No model is validated here, so a bad one does not stop the others."""
    from drift_tasks.config.loading import model_names

    names = model_names(config)
    for name in wanted or []:
        if name not in names:
            raise InputError(f"{config.name} has no model {name!r}. Its models are: {', '.join(names)}.")
    return list(dict.fromkeys(wanted or names))


def one_model(config: Path, wanted: str | None) -> tuple["Config", str]:
    """The configuration and the name of the wanted model, or of the only one."""
    from drift_tasks.config.loading import load_config, model_names

    names = [wanted] if wanted else model_names(config)
    if len(names) > 1:
        raise InputError(f"Name the model with --model: one of {', '.join(names)}.")
    return load_config(config, names[0]), names[0]
