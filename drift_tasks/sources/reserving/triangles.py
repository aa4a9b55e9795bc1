"""Reads development triangles from a file, and refuses one whose cells do not form a consistent triangle."""

from datetime import date
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from drift_tasks.config.development import Development
from drift_tasks.development.days import day_number, months_at_close
from drift_tasks.development.facts import TriangleAsRead
from drift_tasks.errors import Setting
from drift_tasks.sources.reserving.layouts import YEAR_STARTS, read_cells
from drift_tasks.sources.reserving.origins import GROUPING, STEPS, Block, Origins, last_day, read_blocks
from drift_tasks.stats.arrays import Flags, Floats

# An absent increment is taken as zero, unless the median increment at its age passes both of these limits.
_LARGE_INCREMENT = 0.05  # of a period's total
_MANY_CLAIMS = 10  # times the smallest increment, taken as one claim; with 10 expected, 0 has a chance of 1 in 22,000


def read_triangles(path: Path, development: Development, as_at: date) -> dict[str, TriangleAsRead]:
    """A triangle for each segment or claim type. Values from after `as_at` are left out, as later claims are."""
    return {name: _triangle(block, as_at, path.name) for name, block in read_blocks(path, development).items()}


def _triangle(block: Block, as_at: date, file: str) -> TriangleAsRead:
    cells, origins = read_cells(block)
    cells = _without_padding(cells.assign(valued=cells.start + cells.age))
    if (cells.age <= 0).any():
        raise block.refusal(
            f"has a value for {origins.name(cells.start[cells.age <= 0].min())} from before that period starts. Put "
            "the accident periods down the rows. If its years are fiscal, give their first month with ",
            YEAR_STARTS,
            ".",
        )
    if (repeated := cells.duplicated(["start", "age"])).any():
        place = f"{origins.name(cells.start[repeated].iloc[0])} at {cells.age[repeated].iloc[0]:g} months"
        raise block.refusal(f"has two values for {place}. If it holds several triangles, ", *GROUPING)
    cells = _whole_diagonals(block, cells, origins)
    is_incremental = block.settings.incremental
    cells = _whole_periods(block, cells) if is_incremental else _without_carried_values(block, cells)
    _check_ages(block, np.unique(cells.age), origins)
    cells = _known_by(block, cells, as_at)

    table = cells.pivot(index="start", columns="age", values="value")
    starts, ages = table.index.to_numpy(), table.columns.to_numpy(np.float64)
    valued = starts[:, None] + ages
    is_past = valued <= cells.valued.max()
    if is_incremental:
        values = _summed(block, table, is_past, origins)
    else:
        values = _as_written(block, table, is_past & (valued >= cells.valued.min()), origins)
    known = ~np.isnan(values)
    if min(table.shape) < 2 or not (known[:, :-1] & known[:, 1:]).any(axis=0).all():
        raise block.refusal("needs two accident periods or more, and for each step one that was valued at both ends.")
    return TriangleAsRead(
        file=file,
        period_months=origins.months,
        periods=[origins.name(start) for start in starts],
        ages_months=[round(age) for age in ages],
        cumulative=[[None if np.isnan(value) else value for value in row] for row in values.tolist()],
        valued=last_day(int(cells.valued.max()) - 1) if origins.is_dated else None,
        notes=block.notes,
    )


def _without_padding(cells: pd.DataFrame) -> pd.DataFrame:
    """Leaves out zeros that stand after the last valuation, before the first, or in periods with no business."""
    filled = cells[cells.value != 0]
    is_inside = cells.valued.between(filled.valued.min(), filled.valued.max()) & cells.start.isin(filled.start)
    return cells[is_inside & ((cells.age > 0) | (cells.value != 0))]


def _known_by(block: Block, cells: pd.DataFrame, as_at: date) -> pd.DataFrame:
    is_later = cells.valued > months_at_close(day_number(as_at))
    if cells.start[~is_later].nunique() < 2 and is_later.any():
        raise block.refusal(
            f"has under two accident periods that were valued by {as_at}. Check ", Setting("as_at"), "."
        )
    if is_later.any():
        block.notes.append(f"Values from after the as-at date are left out ({is_later.sum():,} of {len(cells):,}).")
    return cells[~is_later]


def _whole_diagonals(block: Block, cells: pd.DataFrame, origins: Origins) -> pd.DataFrame:
    """Leaves out a last diagonal that covers only a part of a step, since its ages match no other diagonal's."""
    earlier = cells[cells.valued < cells.valued.max()]
    if earlier.age.nunique() < 2 or (earlier.age % 1).any():
        return cells
    step = _step(np.unique(earlier.age))
    if not ((cells.age - earlier.age.min()) % step).any() or step > origins.months:
        return cells
    months = cells.valued.max() - earlier.valued.max()
    block.notes.append(f"The last diagonal covers {months:.2g} months, not {step}, and is left out.")
    return earlier


def _whole_periods(block: Block, cells: pd.DataFrame) -> pd.DataFrame:
    """Leaves out periods that began before the file's first valuation, since their increments give no total."""
    is_whole = cells.start + cells.age.min() >= cells.valued.min()
    if not is_whole.all():
        block.notes.append("Periods whose first increments are not in the file are left out.")
    return cells[is_whole]


def _without_carried_values(block: Block, cells: pd.DataFrame) -> pd.DataFrame:
    """Leaves out values that only carry the last diagonal forward, since they would read as no development."""
    cells = cells.sort_values(["start", "age"])
    moved = cells.value != cells.groupby("start").value.shift(fill_value=0)
    is_carried = cells.valued > cells.valued[moved].max()
    if is_carried.any():
        block.notes.append("Values that only repeat the last diagonal are left out.")
    return cells[~is_carried]


def _step(ages: Floats) -> int:
    return int(np.gcd.reduce(np.diff(ages).astype(int)))


def _check_ages(block: Block, ages: Floats, origins: Origins) -> None:
    if len(ages) < 2:
        raise block.refusal("needs at least two accident periods and two ages.")
    shown = ", ".join(f"{age:g}" for age in ages[:4])
    if (ages % 1).any() or _step(ages) not in STEPS:
        raise block.refusal(f"has ages of {shown} months, which are not whole steps of 1, 3, 6 or 12 months.")
    if ages[0] > min(_step(ages), origins.months) and ages[0] != origins.months:
        raise block.refusal(
            f"has ages of {shown} months, but the first does not fit accident periods of {origins.months} months. "
            "Include the first valuation of each period, and count ages from its start. If its years are fiscal, "
            "give their first month with ",
            YEAR_STARTS,
            ".",
        )


def _as_written(block: Block, table: pd.DataFrame, inside: Flags, origins: Origins) -> Floats:
    """The cumulative values, provided that every period runs without a gap to one last diagonal."""
    values = table.to_numpy(np.float64)
    is_hole = inside & (np.isnan(values) | _after_last_filled(values))
    if is_hole.any():
        raise block.refusal(
            f"has no value for {_first_place(table, is_hole, origins)}, although it has others from as late. Give "
            "every period a value at each age up to one last valuation. If the values are increments, set ",
            Setting("development.incremental"),
            ".",
        )
    return values


def _summed(block: Block, table: pd.DataFrame, inside: Flags, origins: Origins) -> Floats:
    """Cumulates the increments. A query omits zeros, so an absent one is refused only where it would be large."""
    increments, ages = table.to_numpy(np.float64), table.columns.to_numpy(np.float64)
    sizes = table.abs().where(table != 0)
    usual = sizes.median().to_numpy()
    is_large = (usual > _LARGE_INCREMENT * sizes.sum(axis=1).median()) & (usual > _MANY_CLAIMS * sizes.min().min())
    advice = "Check that none is lost. If truly nothing came in then, give cumulative values."
    is_hole = inside & is_large & (np.isnan(increments) | _after_last_filled(increments))
    if is_hole.any():
        place = _first_place(table, is_hole, origins)
        raise block.refusal(f"has no increment for {place}, where the other periods have large ones. {advice}")
    for column, (age, next_age) in enumerate(pairwise(ages)):
        if is_large[column] and next_age - age > _step(ages):
            raise block.refusal(f"has no increments between the ages of {age:g} and {next_age:g} months. {advice}")
    return np.where(inside, np.nan_to_num(increments).cumsum(axis=1), np.nan)


def _after_last_filled(values: Floats) -> Flags:
    filled = np.nan_to_num(values) != 0
    return filled[:, ::-1].cumsum(axis=1)[:, ::-1] == 0


def _first_place(table: pd.DataFrame, flags: Flags, origins: Origins) -> str:
    row, column = np.argwhere(flags)[0]
    return f"{origins.name(table.index[row])} at {table.columns[column]:g} months"
