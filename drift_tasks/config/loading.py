"""Reads the configuration, and explains any mistake in it in plain words."""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from drift_tasks.config.development import Development
from drift_tasks.config.project import Config
from drift_tasks.errors import InputError, Part, Setting
from drift_tasks.families import FAMILIES
from drift_tasks.frozen import Frozen

Settings = TypeVar("Settings", bound=Frozen)

# Pydantic names the branches of a union in an error's location; a user wrote no such key.
_UNION_BRANCH = re.compile(r"\[\w+\]|(literal|function-\w+)\[.*")
_KEY_LIKE = re.compile(r"[\w .-]{1,40}")
_LAYOUT = (
    "indent with spaces (no tabs or no-break spaces), "
    "and put quotes around a value that holds a colon, a brace or ${VARIABLE}"
)
_SECTION = "write this as `key: value` pairs, indented under it."
_DAY = "write a day as year-month-day, such as 2024-06-30."
_PLAIN_WORDS = {
    "missing": "this key is required.",
    "dict_type": _SECTION,
    "model_type": _SECTION,
    "list_type": "write a list, in square brackets even if it has one item.",
    "string_type": "write this as text, in quotes.",
    "float_parsing": "write a plain number with a decimal point, such as 0.05 for 5%.",
    "int_parsing": "write a whole number.",
    "date_type": _DAY,
    "date_from_datetime_parsing": _DAY,
    "date_from_datetime_inexact": _DAY,
}


def load_config(path: str | Path, model: str | None = None) -> Config:
    """Loads the configuration. With `model`, only that model is validated, so a mistake in another is no obstacle."""
    path = Path(path).absolute()
    return checked_config(read_document(path), path, model)


def checked_config(document: dict[str, Any], path: Path, model: str | None) -> Config:
    models = model_sections(document, path)
    _check_shared_patterns(models, list(models) if model is None else [model], path)
    if model is not None:
        if model not in models:
            raise InputError(f"{path.name} has no model {model!r}. Its models are: {', '.join(models)}.")
        document = document | {"models": {model: models[model]}}
    return validate(Config, document, origin=path.name, folder=path.parent, all_models=models)


def load_project(path: str | Path) -> Config:
    """Loads the top-level settings and the first valid model, so one broken model cannot stop the committee's paper."""
    *others, last = model_names(path)
    for model in others:
        with suppress(InputError):
            return load_config(path, model)
    return load_config(path, last)


def model_names(path: str | Path) -> list[str]:
    return list(model_sections(read_document(Path(path)), Path(path)))


def validate(kind: type[Settings], values: Mapping[str, Any], *, origin: str, **context: Any) -> Settings:
    try:
        return kind.model_validate(values, context=context)
    except ValidationError as error:
        keys = _keys(kind)
        # Some keys take a fixed word or a section. Pydantic reports both failures, but only the section's helps.
        helpful = [problem for problem in error.errors() if not _is_other_branch(problem)]
        problems = dict.fromkeys(_describe(problem, keys) for problem in helpful or error.errors())
        raise InputError(f"{origin} is not valid:", *chain.from_iterable(problems)) from None


def read_document(path: Path) -> dict[str, Any]:
    try:
        document = YAML(typ="safe", pure=True).load(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `drift init` writes one to start from.") from None
    except MarkedYAMLError as error:
        # The parser's own message is not shown, since it quotes the file and so might reveal a password.
        cause = "a key is given twice" if isinstance(error, DuplicateKeyError) else _LAYOUT
        raise InputError(f"{path.name} is not valid YAML at line {error.problem_mark.line + 1}: {cause}.") from None
    except YAMLError:
        raise InputError(f"{path.name} is not readable text. Save it as UTF-8.") from None
    except ValueError:
        raise InputError(f"{path.name} holds an impossible date or number, such as 2025-02-30. Correct it.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path.name} holds no settings. `drift init` writes a configuration to start from.")
    return document


def model_sections(document: dict[str, Any], path: Path) -> dict[str, Any]:
    models = document.get("models")
    if not isinstance(models, dict) or not models:
        raise InputError(f"{path.name} needs a `models:` section with at least one named model.")
    return {str(name): settings for name, settings in models.items()}


def _check_shared_patterns(models: dict[str, Any], loaded: list[str], path: Path) -> None:
    """Refuses a model of amounts that shares a frequency model's development pattern, which is a pattern of counts."""
    given = {}
    for name, settings in models.items():
        if isinstance(settings, dict) and (family := FAMILIES.get(str(settings.get("family")))):
            with suppress(ValidationError):  # the mistake is reported when that model itself is read
                development = Development.model_validate(settings.get("development"), context={"folder": path.parent})
                if not development.amounts and (pattern := development.pattern or development.triangle):
                    given[name] = (family.has_amounts, pattern)
    for name in loaded:
        has_amounts, pattern = given.get(name, (False, None))
        if has_amounts and (of_counts := [other for other in given if given[other] == (False, pattern)]):
            raise InputError(
                f"In {path.name}, {name} predicts amounts but has the development of {of_counts[0]}, which counts "
                "claims. Give it a pattern or triangle of amounts, or the history of the amounts (source.amounts). "
                "If amounts never change once reported, write development: mature for a severity, "
                "or add development.amounts: settled for a burning cost."
            )


def _keys(kind: type[Frozen]) -> set[str]:
    schema = kind.model_json_schema()
    return {key for part in (schema, *schema.get("$defs", {}).values()) for key in part.get("properties", ())}


def _is_other_branch(problem: ErrorDetails) -> bool:
    return any(str(part).startswith("literal[") for part in problem["loc"])


def _describe(problem: ErrorDetails, keys: set[str]) -> tuple[Part, ...]:
    path = [str(part) for part in problem["loc"] if not _UNION_BRANCH.fullmatch(str(part))]
    if problem["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(path[-1].lower(), keys, n=1)
        if path[-1] in keys:
            message = "unknown key here. It belongs in another section: check its indentation."
        elif _KEY_LIKE.fullmatch(path[-1]) and problem["input"] is not None:
            message = "unknown key." + (f" Did you mean {similar[0]}?" if similar else "")
        else:  # the key is not quoted, since it may be a URL or the part of a password after a comma
            path.pop()
            message = "one entry is not a known `key: value`. Put quotes around a value that holds a comma."
    elif problem["input"] is None:
        message = "this key is empty. Give it a value, or remove it."
    else:
        message = _PLAIN_WORDS.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
    cause = problem.get("ctx", {}).get("error")
    words = cause.args if isinstance(cause, InputError) else (message,)
    return ("\n  ", Setting(".".join(path)), ": ", *words) if path else ("\n  ", *words)
