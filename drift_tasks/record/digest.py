"""When two results are the same result, for mail and for sign-off."""

import hashlib
import json
from typing import Any

# What the data decide. Dates, modes, resampling and wording are left out, so a later rerun matches.
_FIGURES = (
    "verdict",
    "ae.ratio",
    "recalibration.factor",
    "gini.reference",
    "gini.monitor",
    "murphy.deviance",
    "development.raw_ae",
    "figures.actual",
    "figures.expected",
)


def figure(result: dict[str, Any], key: str) -> Any:
    """The value under a dotted key of result.json, or None where its section does not apply."""
    value: Any = result
    for part in key.split("."):
        value = value and value[part]
    return value


def result_digest(result: dict[str, Any], version: str, reference: str) -> str:
    values = [figure(result, key) for key in _FIGURES]
    for name, drift in sorted(result["features"].items()):
        values += [name, drift["psi"]]
    # Rounded, since another worker's processor may differ in the last bits.
    rounded = [f"{round(value, 12) + 0.0:.7g}" if isinstance(value, float) else value for value in values]
    identity = [version, reference, bool(figure(result, "trend.alarm")), rounded]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()
