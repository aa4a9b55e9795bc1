"""Checked windows from DataFrames."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from functools import cache
from typing import cast

import pandas as pd
from pandas.api.types import infer_dtype

from drift_tasks.config.source import TOLERANCE
from drift_tasks.config.spec import FeatureType, ModelSpec
from drift_tasks.periods import Period
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.terms import EndDate
from drift_tasks.sources.book.windows import PoliciesAndClaims
from drift_tasks.sources.scored import scored_needs, scored_window
from drift_tasks.sources.spelling import spelt_like
from drift_tasks.sources.table import FrameTable, Need
from drift_tasks.sources.window import Window, Windows
from drift_tasks.stats.arrays import Categories

_ROLES = ("reference", "monitor")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")


def frame_windows(
    reference: pd.DataFrame,
    monitor: pd.DataFrame,
    spec: ModelSpec,
    *,
    labels: tuple[str, str] = _ROLES,
    periods: tuple[Period, Period] | None = None,
    as_at: date | None = None,
) -> Windows:
    """The frames are never changed, and a column is copied only where it must be."""

    def window(side: int, frame: pd.DataFrame) -> Window:
        role, label = _ROLES[side], labels[side]
        table = FrameTable(frame, scored_needs(spec), f"the {role} data" + (f" ({label})" if label != role else ""))
        return scored_window(table, spec, role=role, label=label, period=periods and periods[side], as_at=as_at)

    return _paired(window(0, reference), window(1, monitor))


def book_windows(
    policies: pd.DataFrame,
    claims: pd.DataFrame,
    spec: ModelSpec,
    *,
    periods: tuple[Period, Period],
    as_at: date,
    end_date: EndDate,
    tolerance: float = TOLERANCE,
) -> Windows:
    """The same from policy and claim tables."""
    layout = TableNeeds(spec, end_date, tolerance)
    terms = FrameTable(policies, layout.policy_needs, "the policies")
    claim_table = FrameTable(claims, layout.claim_needs, "the claims")
    book = PoliciesAndClaims(
        layout, dict.fromkeys(_ROLES, terms), claim_table, dict(zip(_ROLES, periods, strict=True)), as_at
    )
    return _paired(*map(book.window, _ROLES))


def feature_types(reference: pd.DataFrame, monitor: pd.DataFrame, names: Iterable[str]) -> dict[str, FeatureType]:
    """A feature is numeric if both frames hold it as numbers."""
    needs = [Need(name, "numeric") for name in names]
    types: dict[str, FeatureType] = {need.column: "numeric" for need in needs}
    for role, frame in zip(_ROLES, (reference, monitor), strict=True):
        for need, position in FrameTable(frame, needs, f"the {role} data").found.items():
            if infer_dtype(frame.iloc[:, position]) not in _NUMBERS:
                types[need.column] = "categorical"
    return types


def _paired(reference: Window, monitor: Window) -> Windows:
    before = replace(reference, feature=cache(reference.feature))
    after = spelt_like(monitor, lambda name: cast(Categories, before.feature(name)).levels)
    return Windows(before, replace(after, feature=cache(after.feature)))
