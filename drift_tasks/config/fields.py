"""Field types shared by the settings."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationInfo

_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9](?:[A-Za-z0-9.-]*[A-Za-z0-9])?")


def _as_text(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("put this in quotes: YAML reads 1.10 as the number 1.1")
    return str(value) if type(value) is int else value


def _address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise ValueError(f"{text!r} is not one plain mail address, such as committee@example.com")
    return text


def config_folder(info: ValidationInfo) -> Path:
    """The folder of the configuration file being read, against which its paths are resolved."""
    return (info.context or {}).get("folder") or Path.cwd()


def short_for(key: str) -> BeforeValidator:
    """Lets a section be written as the value of its main key: `schedule: monthly` for `{frequency: monthly}`."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Address = Annotated[str, AfterValidator(_address)]
FilePath = Annotated[Path, AfterValidator(lambda path, info: config_folder(info) / path.expanduser())]
