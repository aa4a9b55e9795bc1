"""Reads the pattern or triangle that the settings give, and makes the book's patterns of it."""

from datetime import date
from pathlib import Path

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.given import GivenPattern, check_pattern, curve_of, from_triangle
from drift_tasks.development.patterns import ALL, Patterns, points
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.reserving.shares import read_pattern
from drift_tasks.sources.reserving.triangles import read_triangles
from drift_tasks.sources.values import label
from drift_tasks.stats.arrays import Floats


def given_patterns(development: Development, as_at: date | None, spec: ModelSpec) -> Patterns:
    if as_at is None:
        raise InputError(
            "A development pattern needs ", Setting("as_at"), ", the date up to which claims were counted."
        )
    if development.triangle:
        triangles = read_triangles(development.triangle, development, as_at)
        given = {name: from_triangle(triangle, development.incremental) for name, triangle in triangles.items()}
    else:
        triangles, given = {}, _from_pattern(development)
    for name, pattern in given.items():
        check_pattern(pattern, "The development pattern" + ("" if name == ALL else f" for {name!r}"), spec)
    return Patterns(
        basis="triangle" if development.triangle else "pattern",
        valued=as_at,
        curves={name: curve_of(pattern) for name, pattern in given.items()},
        shown={name: points(pattern.ages, pattern.shares, pattern.errors) for name, pattern in given.items()},
        triangles=triangles,
    )


def _from_pattern(development: Development) -> dict[str, GivenPattern]:
    pattern, months = development.pattern, development.period_months
    if isinstance(pattern, Path):
        return {
            name: GivenPattern(ages, shares, months or _step(ages, pattern))
            for name, (ages, shares) in read_pattern(pattern, development).items()
        }
    lists = pattern if isinstance(pattern, dict) else {ALL: pattern or []}
    return {
        label(name): GivenPattern((months or 1) * np.arange(1.0, len(shares) + 1), np.array(shares), months or 1)
        for name, shares in lists.items()
    }


def _step(ages: Floats, path: Path) -> int:
    """Ages of 3, 6, 9 belong to accident quarters, and 12, 24 to accident years."""
    step = np.diff(ages, prepend=0)[:2]
    if step[0] not in (1, 3, 12) or step[-1] != step[0]:
        raise InputError(
            f"The ages in {path.name} do not show whether it describes accident months, quarters or years. Set ",
            Setting("development.period_months"),
            " to 1, 3 or 12.",
        )
    return int(step[0])
