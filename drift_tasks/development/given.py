"""The reserving team's pattern or triangle, as curves for one accident month."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.chain_ladder import Curve, chain_ladder, monthly_curve
from drift_tasks.development.patterns import ALL, Patterns, points
from drift_tasks.development.reserving_files import read_pattern, read_triangles
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.values import label
from drift_tasks.stats.arrays import Floats

_MOST_LATE_MOVEMENT = 0.05
_LAST_SHARE = (0.9, 1.1)
_LARGEST_SHARE = {"counts": 1.25, "amounts": 2.0}


@dataclass(frozen=True)
class _Given:
    ages: Floats  # in months from the start of the accident period
    shares: Floats
    period_months: int
    errors: Floats | None = None


def given_patterns(development: Development, as_at: date | None, spec: ModelSpec) -> Patterns:
    if as_at is None:
        raise InputError(
            "A development pattern needs ", Setting("as_at"), ", the date up to which claims were counted."
        )
    given = _from_triangle(development.triangle, development) if development.triangle else _from_pattern(development)
    for name, pattern in given.items():
        _check(pattern, "The development pattern" + ("" if name == ALL else f" for {name!r}"), spec)
    return Patterns(
        basis="triangle" if development.triangle else "pattern",
        valued=as_at,
        curves={name: _curve(pattern) for name, pattern in given.items()},
        shown={name: points(pattern.ages, pattern.shares, pattern.errors) for name, pattern in given.items()},
    )


def _from_pattern(development: Development) -> dict[str, _Given]:
    pattern, months = development.pattern, development.period_months
    if isinstance(pattern, Path):
        return {
            name: _Given(ages, shares, months or _step(ages, pattern))
            for name, (ages, shares) in read_pattern(pattern, development).items()
        }
    lists = pattern if isinstance(pattern, dict) else {ALL: pattern or []}
    return {
        label(name): _Given((months or 1) * np.arange(1.0, len(shares) + 1), np.array(shares), months or 1)
        for name, shares in lists.items()
    }


def _step(ages: Floats, path: Path) -> int:
    """Ages of 3, 6, 9 belong to accident quarters, and 12, 24 to accident years."""
    step = np.diff(ages, prepend=0)[:2]
    if step[0] not in (1, 3, 12) or step[-1] != step[0]:
        raise InputError(
            f"The ages in {path.name} do not show whether it describes accident months, quarters or years. "
            "Set development.period_months to 1, 3 or 12."
        )
    return int(step[0])


def _from_triangle(path: Path, development: Development) -> dict[str, _Given]:
    given = {}
    for name, triangle in read_triangles(path, development).items():
        ladder = chain_ladder(triangle.values)
        if not (ladder.factors > 0).all() or not ladder.after[-1] > 0:
            raise InputError(f"{path.name} has an age with no positive total, so it gives no pattern.")
        _check_tail(triangle.ages, ladder.shares, path)
        given[name] = _Given(triangle.ages, ladder.shares, triangle.period_months, ladder.errors)
    return given


def _check_tail(ages: Floats, shares: Floats, path: Path) -> None:
    """A triangle's last age is taken as final, so its last year, or its last third if that is less, must be quiet."""
    since = ages[-1] - min(12, ages[-1] / 3)
    moved = abs(1 - np.interp(since, ages, shares))
    if moved > _MOST_LATE_MOVEMENT:
        raise InputError(
            f"{path.name} is too short to show the tail: it still moves by {moved:.0%} after {since:.0f} months. "
            "Give a longer triangle, or a pattern that includes the tail."
        )


def _check(pattern: _Given, subject: str, spec: ModelSpec) -> None:
    shares = pattern.shares
    meaning = (
        "It must hold cumulative shares of the ultimate, such as 0.4, 0.8, 1: "
        "not percentages, increments or factors. For a triangle of increments, set development.incremental."
    )
    if not _LAST_SHARE[0] <= shares[-1] <= _LAST_SHARE[1]:
        raise InputError(f"{subject} ends at {shares[-1]:.4g}, far from 1. {meaning}")
    if shares.max() > _LARGEST_SHARE["amounts" if spec.traits.has_amounts else "counts"]:
        raise InputError(f"{subject} reaches {shares.max():.4g} times the ultimate. {meaning}")


def _curve(pattern: _Given) -> Curve:
    ages, shares, errors = pattern.ages, pattern.shares, pattern.errors
    if shares[-1] != 1:  # what is left comes in over one more step
        ages, shares = np.append(ages, ages[-1] + np.diff(ages, prepend=0)[-1]), np.append(shares, 1)
    return monthly_curve(ages, shares, pattern.period_months, errors)
