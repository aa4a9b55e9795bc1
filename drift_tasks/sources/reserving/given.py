"""Reads and checks the development pattern or triangle in the settings, and turns it into monthly curves."""

import re
from datetime import date
from pathlib import Path

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.development.chain_ladder import chain_ladder
from drift_tasks.development.curves import Curve
from drift_tasks.development.days import day_number
from drift_tasks.development.facts import Maturity, TriangleAsRead
from drift_tasks.development.patterns import ALL, Patterns
from drift_tasks.development.triangles import Triangle
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.reserving.layouts import months_in_unit
from drift_tasks.sources.reserving.origins import GROUPING, Block, read_blocks, words
from drift_tasks.sources.reserving.triangles import read_triangles
from drift_tasks.sources.values import label
from drift_tasks.stats.arrays import Floats

_AGE = r"^(age|dev|development|lag|maturity)? ?(in )?(months?|quarters?|years?|period)?$"
_SHARE = r"share|percent|pct|%|reported|developed|proportion"
_TO_ULTIMATE = r"cdf|to ?ult"
_OLDEST_AGE = 1200  # months; a larger number is a year, or counts days
_PERCENT = (90, 110)  # a last share in this range is a percentage

_MOST_LATE_MOVEMENT = 0.05  # if a triangle develops by more in its last year, its missing tail may be material
_LAST_SHARE = (0.9, 1.1)  # a pattern that ends further from 1 holds something other than shares
_LARGEST_SHARE = {"counts": 1.25, "amounts": 2.0}  # a share can pass 1 as claims close at nil or reserves are released
_INCREMENTAL = Setting("development.incremental")


def given_patterns(development: Development, as_at: date | None, spec: ModelSpec) -> Patterns:
    if as_at is None:
        raise InputError(
            "A development pattern needs ", Setting("as_at"), ", the date up to which claims were counted."
        )
    if development.triangle:
        triangles = read_triangles(development.triangle, development, as_at)
        given = {name: from_triangle(triangle, development.incremental) for name, triangle in triangles.items()}
    else:
        triangles, given = {}, read_patterns(development)
    for name, pattern in given.items():
        check_pattern(pattern, "The development pattern" + ("" if name == ALL else f" for {name!r}"), spec)
    shown = {name: pattern.points(pattern.ages) for name, pattern in given.items()}
    facts = Maturity(basis="triangle" if triangles else "pattern", patterns=shown, triangles=triangles)
    return Patterns(day_number(as_at), {name: _completed(pattern).monthly() for name, pattern in given.items()}, facts)


def read_patterns(development: Development) -> dict[str, Curve]:
    pattern, months = development.pattern, development.period_months
    if isinstance(pattern, Path):
        return {name: _pattern(block) for name, block in read_blocks(pattern, development).items()}
    lists = pattern if isinstance(pattern, dict) else {ALL: pattern or []}
    return {
        label(name): Curve((months or 1) * np.arange(1.0, len(shares) + 1), np.array(shares), months or 1)
        for name, shares in lists.items()
    }


def _period_months(block: Block, ages: Floats) -> int:
    """Ages of 3, 6, 9 belong to accident quarters, and 12, 24 to accident years."""
    step = np.diff(ages, prepend=0)[:2]
    if step[0] not in (1, 3, 12) or step[-1] != step[0]:
        raise InputError(
            f"The ages in {block.name} do not show whether it describes accident months, quarters or years. Set ",
            Setting("development.period_months"),
            " to 1, 3 or 12.",
        )
    return int(step[0])


def _pattern(block: Block) -> Curve:
    age = block.named("age") or block.only("age", block.matching(_AGE))
    factors = block.matching(_TO_ULTIMATE, (age,))
    column = block.named("value") or block.only("value", block.matching(_SHARE, (age, *factors)) or factors)
    counts, values = block.numbers(age), block.numbers(column)
    is_used = (counts != 0) | (values != 0)  # a chart's pattern starts with nothing at age 0
    ages, values = _in_months(block, age, counts[is_used]), values[is_used]
    is_sound = (ages > 0) & (ages <= _OLDEST_AGE) & (values >= 0) & np.isfinite(values)
    if not len(ages) or not is_sound.all():
        place = f" Row {block.rows.index[is_used][is_sound.argmin()]} does not." if len(ages) else ""
        raise block.refusal(
            f"needs a share in each row, and an age in months from the start of the accident period, so above 0.{place}"
        )
    if len(set(ages)) < len(ages):
        raise block.refusal("has two shares for one age. If it holds several patterns, ", *GROUPING)
    order = np.argsort(ages)
    ages, values = ages[order], values[order]
    if re.search(_TO_ULTIMATE, words(column)):
        if not values.all():
            raise block.refusal("has a factor of 0. A factor to the ultimate is 1 over the share.")
        values = 1 / values
    elif _PERCENT[0] <= values[-1] <= _PERCENT[1]:
        values = values / 100
    return Curve(ages, values, block.settings.period_months or _period_months(block, ages))


def _in_months(block: Block, column: str, counts: Floats) -> Floats:
    unit = months_in_unit(column) or (block.settings.period_months if 1 in counts else 1)
    if unit is None:
        raise InputError(
            f"The ages in {block.name} could be months, quarters or years. Name their column age_months, or set ",
            Setting("development.period_months"),
            ".",
        )
    return counts * unit


def from_triangle(triangle: TriangleAsRead, incremental: bool) -> Curve:
    """A triangle's pattern. The last age counts as final, so its last year (or third, if shorter) must barely move."""
    ages = np.array(triangle.ages_months, np.float64)
    ladder = chain_ladder(Triangle(triangle.values, ages, triangle.period_months))
    if not (ladder.factors > 0).all() or not ladder.after[-1] > 0:
        raise InputError(f"{triangle.file} has an age with no positive total, so it gives no pattern.")
    since = ages[-1] - min(12, ages[-1] / 3)
    moved = abs(1 - np.interp(since, ages, ladder.curve.shares))
    if moved > _MOST_LATE_MOVEMENT:
        advice = "are cumulative already, drop " if incremental else "are increments, set "
        raise InputError(
            f"{triangle.file} is too short to show the tail: it still moves by {moved:.0%} after {since:.0f} months. "
            f"Give a longer triangle, or a pattern that includes the tail. If its values {advice}",
            _INCREMENTAL,
            ".",
        )
    return ladder.curve


def check_pattern(pattern: Curve, subject: str, spec: ModelSpec) -> None:
    shares, largest = pattern.shares, _LARGEST_SHARE["amounts" if spec.traits.has_amounts else "counts"]
    meaning = (
        " It must hold cumulative shares of the ultimate, such as 0.4, 0.8, 1: "
        "not percentages, increments or factors. For a triangle of increments, set ",
        _INCREMENTAL,
        ".",
    )
    if not _LAST_SHARE[0] <= shares[-1] <= _LAST_SHARE[1]:
        raise InputError(f"{subject} ends at {shares[-1]:.4g}, far from 1.", *meaning)
    if shares.max() > largest:
        raise InputError(f"{subject} reaches {shares.max():.4g} times the ultimate.", *meaning)
    # Claims cannot be reported before they happen. A mean cost has no such bound.
    age, elapsed = pattern.ages[0], min(pattern.ages[0] / pattern.period_months, 1)
    if shares[0] > largest * elapsed and not spec.traits.per_claim:
        raise InputError(
            f"{subject} has {shares[0]:.0%} of the ultimate at month {age:g}, when only {elapsed:.0%} of an accident "
            "period has passed. Count ages from the start of the period. If a triangle's years are fiscal, give "
            "their first month with ",
            Setting("development.year_starts"),
            ".",
        )


def _completed(pattern: Curve) -> Curve:
    """What a pattern leaves undeveloped is assumed to develop in one more interval, as long as its last."""
    ages = pattern.ages
    return pattern if pattern.shares[-1] == 1 else pattern.completed(ages[-1] + np.diff(ages, prepend=0)[-1])
