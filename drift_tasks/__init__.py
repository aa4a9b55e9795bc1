"""Decides on evidence whether an insurance pricing model is left alone, recalibrated or refitted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from drift_tasks.errors import DriftError, InputError

if TYPE_CHECKING:
    from drift_tasks.assessment.challenge import Challenge, challenge
    from drift_tasks.assessment.notebook import assess
    from drift_tasks.assessment.result import Result
    from drift_tasks.reporting.pack import render_html

__all__ = ["Challenge", "DriftError", "InputError", "Result", "assess", "challenge", "render_html"]

# Imported on first use, so that `drift --help` and the DAG's parsing stay free of the numerical stack.
_HOMES = {
    "assess": "drift_tasks.assessment.notebook",
    "challenge": "drift_tasks.assessment.challenge",
    "Challenge": "drift_tasks.assessment.challenge",
    "Result": "drift_tasks.assessment.result",
    "render_html": "drift_tasks.reporting.pack",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
