"""Reads the configuration, and words what is wrong with it."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from drift_tasks.config.project import Config
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen

Settings = TypeVar("Settings", bound=Frozen)


def load_config(path: str | Path, model: str | None = None) -> Config:
    """With `model`, only that model is read, so that another's mistake does not stop it."""
    path = Path(path).absolute()
    document = read_document(path)
    models = model_sections(document, path)
    if model is not None:
        if model not in models:
            raise InputError(f"{path.name} has no model {model!r}. Its models are: {', '.join(models)}.")
        document["models"] = {model: models[model]}
    return validate(Config, document, origin=path.name, folder=path.parent, all_models=list(models))


def model_names(path: str | Path) -> list[str]:
    return list(model_sections(read_document(Path(path)), Path(path)))


def validate(kind: type[Settings], values: Mapping[str, Any], *, origin: str, **context: Any) -> Settings:
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        keys = _keys(kind)
        problems = dict.fromkeys(_describe(problem, keys) for problem in error.errors())
        raise InputError("\n".join([f"{origin} is not valid:", *problems])) from None


def read_document(path: Path) -> dict[str, Any]:
    try:
        document = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `drift init` writes one to start from.") from None
    except MarkedYAMLError as error:
        # The parser's own text quotes the file, where a password may stand.
        cause = "a key is given twice" if isinstance(error, DuplicateKeyError) else "check its indentation and quotes"
        raise InputError(f"{path.name} is not valid YAML at line {error.problem_mark.line + 1}: {cause}.") from None
    except YAMLError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path.name} holds an impossible date: {error}.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path.name} holds no settings. `drift init` writes a configuration to start from.")
    return document


def model_sections(document: dict[str, Any], path: Path) -> dict[str, Any]:
    models = document.get("models")
    if not isinstance(models, dict) or not models:
        raise InputError(f"{path.name} needs a `models:` section with at least one named model.")
    return {str(name): settings for name, settings in models.items()}


def _keys(kind: type[Frozen]) -> set[str]:
    schema = kind.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}


def _describe(problem: ErrorDetails, keys: set[str]) -> str:
    # Pydantic names the branches of a union in the location; a user wrote no such key.
    path = [str(part) for part in problem["loc"] if "[" not in str(part)]
    if problem["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(path[-1], keys - {path[-1]}, n=1)
        message = "unknown key." + (f" Did you mean {similar[0]}?" if similar else "")
    elif problem["type"] == "missing":
        message = "this key is required."
    else:
        message = problem["msg"].removeprefix("Value error, ")
    return f"  {'.'.join(path)}: {message}" if path else f"  {message}"
