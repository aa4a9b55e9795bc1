"""Reads what it can of a file that is not valid YAML, by leaving out the lines that the parser stumbles on.

The outcome only tells whom to alert, and when. No model is ever run from it.
"""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

_MOST_LINES_LEFT_OUT = 12  # each costs several parses, and Airflow allows a DAG file 30 seconds
_DAY = re.compile(r"\d{4}-\d\d?-\d\d?")


def readable_part(content: bytes) -> dict[str, Any]:
    # A tab or a no-break space is a common fault, and often on every line.
    text = content.decode("utf-8-sig", errors="replace").replace("\t", "  ").replace("\N{NO-BREAK SPACE}", " ")
    lines = ["".join(filter(str.isprintable, line)) for line in text.splitlines()]
    document, suspects = _parse(lines)
    for _ in range(_MOST_LINES_LEFT_OUT):
        if not suspects:
            break
        attempts = [[*lines[:number], "", *lines[number + 1 :]] for number in suspects]
        outcomes = [(*_parse(attempt), attempt) for attempt in attempts]
        # The best attempt parses, or else gets furthest.
        document, suspects, lines = max(outcomes, key=lambda outcome: max(outcome[1], default=len(lines)))
    return document if isinstance(document, dict) else {}


def _parse(lines: list[str]) -> tuple[Any, list[int]]:
    """The document, or the numbers of the lines that may be at fault, the likeliest first."""
    try:
        return YAML(typ="safe", pure=True).load("\n".join(lines)), []
    except MarkedYAMLError as error:
        # An open quote or bracket is noticed later, where the parser stops. Its context is where it began.
        stopped = error.problem_mark.line
        written = [number for number, line in enumerate(lines[: stopped + 1]) if line.strip()]
        began = [error.context_mark.line] if error.context_mark else []
        return None, list(dict.fromkeys([*reversed(written[-2:]), *began]))
    except (YAMLError, ValueError):  # an impossible date, which comes with no line
        return None, [number for number, line in enumerate(lines) if _DAY.search(line)]
