"""Brings a result that was stored in format 1 into today's shape. What has no place in it goes under `retired`."""

from copy import deepcopy
from typing import Any


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a third window, the anchor, and each window's tilt and bend."""
    if "to_anchor" not in stored:
        return stored
    document = deepcopy(stored)
    retired: dict[str, Any] = {}

    def retire(path: str, holder: dict[str, Any] | None, key: str) -> None:
        if holder and (value := holder.pop(key, None)) is not None:
            retired[f"{path}{key}"] = value

    spans = {role: window["period"] for role, window in document["windows"].items()}
    retire("", document, "to_anchor")
    retire("gini.", document["gini"], "adjusted_to_anchor")
    for part in ("windows", "facts"):
        retire(f"{part}.", document[part], "anchor")
    for role, facts in document["facts"].items():
        retire(f"facts.{role}.", facts, "shape")

    findings = [*document["watch"], *document["standing"], *(creep["finding"] for creep in document["trend"]["creeps"])]
    findings += [finding for question in document["questions"] for finding in question["findings"]]
    for each in (*findings, *document["brief"]):
        each["against"] = spans[each["against"]]
    return document | {"retired": retired}
