"""A pattern from a file: the share of the ultimate at each age."""

import re
from pathlib import Path

import numpy as np

from drift_tasks.config.development import Development
from drift_tasks.errors import InputError, Setting
from drift_tasks.sources.reserving.ages import months_in_unit
from drift_tasks.sources.reserving.blocks import GROUPING, Block, read_blocks, words
from drift_tasks.stats.arrays import Floats

_AGE = r"^(age|dev|development|lag|maturity)? ?(in )?(months?|quarters?|years?|period)?$"
_SHARE = r"share|percent|pct|%|reported|developed|proportion"
_TO_ULTIMATE = r"cdf|to ?ult"
_OLDEST_AGE = 1200  # months; a larger number is a year, or counts days
_PERCENT = (90, 110)  # a last share in this range is a percentage


def read_pattern(path: Path, development: Development) -> dict[str, tuple[Floats, Floats]]:
    """Ages in months and shares, by segment or claim type."""
    return {name: _pattern(block) for name, block in read_blocks(path, development).items()}


def _pattern(block: Block) -> tuple[Floats, Floats]:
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
        return ages, 1 / values
    return ages, values / 100 if _PERCENT[0] <= values[-1] <= _PERCENT[1] else values


def _in_months(block: Block, column: str, counts: Floats) -> Floats:
    unit = months_in_unit(column) or (block.settings.period_months if 1 in counts else 1)
    if unit is None:
        raise InputError(
            f"The ages in {block.name} could be months, quarters or years. Name their column age_months, or set ",
            Setting("development.period_months"),
            ".",
        )
    return counts * unit
