"""Brings a result that an earlier release stored into today's shape. What has no place in it goes under `retired`."""

from typing import Any


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    return _from_format_2(_from_format_1(stored)) if stored.get("format_version", 3) < 3 else stored


def without_shape(stored: Any) -> Any:
    """A copy without `tilt` and `bend`, format 1's figures for the slope and curvature of a period's calibration."""
    if isinstance(stored, dict):
        gone = ("tilt", "bend") if "expected_gini" in stored else ()
        return {key: without_shape(value) for key, value in stored.items() if key not in gone}
    return [*map(without_shape, stored)] if isinstance(stored, list) else stored


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Adds `changes` to a result of format 2, which could ask only for one factor on the whole book."""
    if "changes" in stored:
        return stored
    fix, changes = stored["recalibration"], []
    if fix and any(question["step"] == "3" and question["answer"] for question in stored["questions"]):
        keys = ("odds_factor", "odds_low", "odds_high") if fix.get("odds_factor") else ("factor", "low", "high")
        changes = [dict(zip(("factor", "low", "high"), map(fix.get, keys), strict=True))]
    open_actions = [
        action
        | {"changes": [{"factor": action["factor"]}] if action["factor"] and _in_force(action) != "REFIT" else []}
        for action in stored["open_actions"]
    ]
    # `last` had the shape of an open action, but was never updated.
    last = stored["last"] and {key: value for key, value in stored["last"].items() if key != "updated"}
    return stored | {"last": last, "changes": changes, "open_actions": open_actions}


def _in_force(action: dict[str, Any]) -> str:
    return (action["sign_off"] or {}).get("verdict") or action["verdict"]


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Moves format 1's third window (the anchor) and each window's `shape` (its tilt and bend) under `retired`."""
    if "to_anchor" not in stored:
        return stored
    document = without_shape(stored)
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
