"""docs/configuration.md is in step with the settings."""

import json
import re

from drift_tasks.config.project import Config, ModelConfig
from tests.support.needs import ROOT

PAGE = (ROOT / "docs" / "configuration.md").read_text(encoding="utf-8")
ROWS = re.findall(r"^\| `([\w.]+)` \|([^|]*)\|", PAGE, re.MULTILINE)


def keys(kind):
    """Each key that takes a value, by its dotted path, with its schema."""
    schema = kind.model_json_schema()

    def sections(part, path):
        if "$ref" in part:
            yield schema["$defs"][part["$ref"].rpartition("/")[2]], path
        for branch in part.get("anyOf", []):
            yield from sections(branch, path)
        yield from sections(part["items"], path) if "items" in part else ()
        if isinstance(part.get("additionalProperties"), dict):
            yield from sections(part["additionalProperties"], f"{path}.NAME")

    def walk(section, prefix):
        for name, part in section["properties"].items():
            inner = [] if name == "models" else list(sections(part, prefix + name))
            for found, path in inner:
                yield from walk(found, f"{path}.")
            if not inner:
                yield prefix + name, part

    return dict(walk(schema, ""))


SETTINGS = keys(Config) | keys(ModelConfig)
# The page gives a challenger's table one row, since its keys are those of `tariff`.
LISTED = {re.sub(r"^(challenger_tariff)\..*", r"\1", key) for key in SETTINGS}


def test_every_key_is_listed_once_and_no_other():
    assert sorted(key for key, _ in ROWS) == sorted(LISTED)


def test_the_defaults_are_the_real_ones():
    listed = {key: default.strip().strip("`") for key, default in ROWS if "`" in default and default.count("`") == 2}
    defaults = {key: part.get("default") for key, part in SETTINGS.items() if key in LISTED}
    real = {key: default for key, default in defaults.items() if default not in (None, "", [], {})}
    expected = {key: value if isinstance(value, str) else json.dumps(value) for key, value in real.items()}
    assert {key: listed.get(key) for key in expected} == expected
