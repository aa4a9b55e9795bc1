"""Patterns and triangles in the files that a reserving team keeps."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from drift_tasks.config.development import Development
from drift_tasks.development.patterns import ALL
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.sources.files import read_table
from drift_tasks.sources.table import FrameTable, Need, folded
from drift_tasks.sources.values import label
from drift_tasks.stats.arrays import Floats

_AGE = r"^(age|dev|development|lag)?_?(in_)?(months?|quarters?|years?|period)?$"
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_SHARE = r"share|percent|%|reported|developed|proportion"
_TO_ULTIMATE = r"cdf|to_ult"
_ORIGIN = r"origin|accident|^(ay|aq|am|loss_\w+)$"
_VALUATION = r"valu(ation|ed)|calendar|as_at|evaluation"
_DEVELOPMENT = r"^(age|dev|lag)"
_AGE_HEADER = re.compile(r"\D{0,12}?(\d+)(\.0+)?\D{0,8}")


@dataclass(frozen=True)
class Triangle:
    values: Floats  # cumulative
    ages: Floats  # in months from the start of the accident period
    period_months: int


def read_pattern(path: Path, development: Development) -> dict[str, tuple[Floats, Floats]]:
    """Ages and shares, by segment or claim type."""
    patterns = {}
    for name, frame in _groups(path, development).items():
        age = _column(frame, _AGE)
        rest = frame.drop(columns=age or [])
        factor = _column(rest, _TO_ULTIMATE)
        share = _column(rest, _SHARE) or factor
        if not age or not share:
            raise InputError(
                f"{path.name} needs the columns age_months, and share or factor_to_ultimate. "
                f"Its columns are: {', '.join(frame.columns)}."
            )
        ages, shares = _pattern_ages(frame, age, development, path), _numbers(frame, share, path)
        if not (ages > 0).all() or len(set(ages)) < len(ages) or ages.max() > 1200 or not (shares >= 0).all():
            raise InputError(
                f"{path.name} needs one share for each age, in months from the start of the accident period, so above "
                "0. If it holds several patterns, name their column as development.by or development.claim_type."
            )
        order = np.argsort(ages)
        if share == factor:
            shares = 1 / shares.clip(1e-9)
        elif abs(shares[order[-1]] - 100) <= 10:
            shares = shares / 100
        patterns[name] = ages[order], shares[order]
    return patterns


def _pattern_ages(frame: pd.DataFrame, column: str, development: Development, path: Path) -> Floats:
    ages = _numbers(frame, column, path)
    unit = next((months for word, months in _MONTHS_IN.items() if word in folded(column)), None)
    if unit is None and 1 in ages:
        unit = development.period_months
        if unit is None:
            raise InputError(
                f"The ages in {path.name} could be months, quarters or years. "
                "Name their column age_months, or set development.period_months."
            )
    return ages * (unit or 1)


def read_triangles(path: Path, development: Development) -> dict[str, Triangle]:
    """A row for each accident period and a column for each age, or a row for each cell."""
    triangles = {}
    for name, frame in _groups(path, development).items():
        headers = {column: int(m[1]) for column in frame.columns[1:] if (m := _AGE_HEADER.fullmatch(column))}
        origin = frame.columns[0] if len(headers) > 1 else _column(frame, _ORIGIN)
        if not origin:
            raise _unknown_layout(frame, path)
        starts, months = _origins(frame[origin], development, path)
        cells = (
            _wide_cells(frame, headers, starts, path) if len(headers) > 1 else _long_cells(frame, origin, starts, path)
        )
        if cells.duplicated(["origin", "age"]).any():
            raise InputError(
                f"{path.name} has two values for one accident period and age. "
                "If it holds several triangles, name their column as development.by or development.claim_type."
            )
        table = cells.dropna().pivot(index="origin", columns="age", values="value")
        if min(table.shape) < 2:
            raise InputError(f"{path.name} needs at least two accident periods and two ages.")
        values = _staircase(table.to_numpy(np.float64), development.incremental)
        ages = _ages(table.columns.to_numpy(np.float64), table.index.to_numpy(), values, months, path)
        triangles[name] = Triangle(values, ages, months)
    return triangles


def _groups(path: Path, development: Development) -> dict[str, pd.DataFrame]:
    frame = read_table(path, None, development.file)
    if frame.empty:
        raise InputError(f"{path.name} has no rows.")
    by = development.claim_type or development.by
    if by is None:
        return {ALL: frame}
    column = frame.columns[FrameTable(frame, [need := Need(by, "categorical")], path.name).found[need]]
    # A spreadsheet often names a block on its first row only.
    names = frame[column].ffill().map(label)
    return {str(name): rows.drop(columns=column) for name, rows in frame.groupby(names)}


def _column(frame: pd.DataFrame, pattern: str) -> str | None:
    return next(
        (name for name in frame.columns if re.search(pattern, re.sub(r"[ ()-]+", "_", folded(name)).strip("_"))), None
    )


def _numbers(frame: pd.DataFrame, column: str, path: Path) -> Floats:
    return FrameTable(frame, [Need(column, "numeric")], path.name).read(column, "numeric")


def _unknown_layout(frame: pd.DataFrame, path: Path) -> InputError:
    return InputError(
        f"{path.name} is not laid out as a triangle. Give it the accident period and then a column for each age, or "
        f"the three columns origin, valuation (or age_months) and value. Its columns are: {', '.join(frame.columns)}."
    )


def _period(value: object, path: Path) -> Period:
    text = re.sub(r"^(Q[1-4])\W?(\d{4})$", r"\2\1", label(value).upper().replace(" ", ""))
    text = re.sub(r"^(\d{4})[-/M]?(\d\d)(-\d\d.*)?$", r"\1-\2", text)
    try:
        return Period.parse(text)
    except InputError:
        raise InputError(
            f"{path.name} has {label(value)[:30]!r} where a period should stand, such as 2024, 2024Q3 or 2024-09. "
            "Keep only the triangle on the sheet."
        ) from None


def _origins(labels: pd.Series, development: Development, path: Path) -> tuple[Floats, int]:
    """Each row's first month, and the length of the periods. A date stands for the period that it lies in."""
    periods = [_period(value, path) for value in labels]
    starts = np.array([period.start.year * 12 + period.start.month - 1 for period in periods])
    step = int(np.gcd.reduce(np.diff(np.unique(starts)), initial=0))
    months = development.period_months or (step if step in (3, 12) else periods[0].months)
    is_last_month = periods[0].months == 1 and (starts[0] + 1) % months == 0
    return starts - (months - 1) * is_last_month, months


def _wide_cells(frame: pd.DataFrame, headers: dict[str, int], starts: Floats, path: Path) -> pd.DataFrame:
    by_year = min(headers.values()) > 1900  # the columns are valuation years
    return pd.concat(
        pd.DataFrame(
            {
                "origin": starts,
                "age": 12 * (age + 1) - starts if by_year else age,
                "value": _numbers(frame, column, path),
            }
        )
        for column, age in headers.items()
    ).query("age >= 0" if not by_year else "age > 0")


def _long_cells(frame: pd.DataFrame, origin: str, starts: Floats, path: Path) -> pd.DataFrame:
    rest = frame.drop(columns=origin)
    when = _column(rest, _VALUATION) or _column(rest, _DEVELOPMENT)
    if not when or rest.shape[1] != 2:
        raise _unknown_layout(frame, path)
    if _column(rest, _VALUATION) or not pd.api.types.is_numeric_dtype(frame[when]) or frame[when].min() > 1900:
        ends = [_period(value, path).end for value in frame[when]]
        ages = np.array([end.year * 12 + end.month - 1 for end in ends]) - starts
    else:
        ages = _numbers(frame, when, path)
    return pd.DataFrame({"origin": starts, "age": ages, "value": _numbers(frame, rest.columns.drop(when)[0], path)})


def _staircase(values: Floats, incremental: bool) -> Floats:
    """Zeros that pad the unknown future are not values, and gaps among known increments are zeros."""
    filled = np.nan_to_num(values) != 0
    known = np.where(filled.any(axis=1), values.shape[1] - filled[:, ::-1].argmax(axis=1), 0)
    if not incremental:
        return np.where(np.arange(values.shape[1]) < known[:, None], values, np.nan)
    if np.isnan(values).any():
        known = values.shape[1] - (~np.isnan(values))[:, ::-1].argmax(axis=1)
    # An older period has been seen for at least one age more than the next.
    rows = np.arange(len(known))
    known = np.maximum.accumulate((known + rows)[::-1])[::-1] - rows
    return np.where(np.arange(values.shape[1]) < known[:, None], np.nan_to_num(values).cumsum(axis=1), np.nan)


def _ages(headers: Floats, starts: Floats, values: Floats, months: int, path: Path) -> Floats:
    """Headers count months (12, 24) or steps (0, 1 or 1, 2); the slope of the last diagonal tells a step's length."""
    if np.diff(headers).min() > 1 and headers[0] > 0:
        return headers
    known = values.shape[1] - (~np.isnan(values))[:, ::-1].argmax(axis=1)
    on_diagonal = (known < values.shape[1]) | (known == known[min(1, len(known) - 1)] + 1)
    drops = -np.diff(known[on_diagonal]) / np.diff(starts[on_diagonal])
    step = round(1 / np.median(drops)) if len(drops) and np.median(drops) > 0 else months
    if step not in (1, 3, 6, 12) or (np.diff(headers) != 1).any():
        raise InputError(f"The ages in {path.name} are unclear. Write them in months, such as 3, 6, 9 or 12, 24, 36.")
    return step * (headers + (headers[0] == 0))
