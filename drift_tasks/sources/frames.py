"""Builds the reference and monitor windows from DataFrames, and runs the data checks on them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import pandas as pd
from pandas.api.types import infer_dtype

from drift_tasks.config.feature import FeatureType
from drift_tasks.config.source import TOLERANCE
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.assembly import Assembly
from drift_tasks.sources.book.claims import AMOUNT_NEEDS
from drift_tasks.sources.book.needs import EndDate, TableNeeds
from drift_tasks.sources.book.windows import PoliciesAndClaims
from drift_tasks.sources.loads.scored_rows import with_load_faults
from drift_tasks.sources.model_history import versions
from drift_tasks.sources.scored import scored_needs, scored_window
from drift_tasks.sources.table import FrameTable, Need, Table
from drift_tasks.sources.window import Window, Windows
from drift_tasks.stats.parallel import parallel_map

_ROLES = ("reference", "monitor")
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_FEW_VALUES = 10  # a column with so few values, such as 2, 3, 4 and "5+" doors, may be read as categories


def frame_windows(
    reference: pd.DataFrame,
    monitor: pd.DataFrame,
    spec: ModelSpec,
    *,
    labels: tuple[str, str] = _ROLES,
    periods: tuple[Span, Span] | None = None,
    as_at: date | None = None,
) -> Windows:
    """Builds the windows from scored rows. The frames are never changed, and columns are copied only if needed."""

    def window(side: int) -> Window:
        frame = (reference, monitor)[side]
        role, label, span = _ROLES[side], labels[side], periods[side] if periods else None
        table = FrameTable(frame, scored_needs(spec), f"the {role} data" + (f" ({label})" if label != role else ""))
        checked = scored_window(table, spec, role=role, label=label, period=span, as_at=as_at)
        return replace(checked, feature=cache(checked.feature))

    rows = max(len(reference), len(monitor))
    windows = parallel_map(window, (0, 1), rows=rows)

    def with_faults(side: int) -> Window:
        return with_load_faults(windows[side], spec, lambda: windows[1 - side], is_earliest=side == 0, as_at=as_at)

    before, after = parallel_map(with_faults, (0, 1), rows=rows)
    return _paired(spec, before, after, as_at)


def book_windows(
    policies: pd.DataFrame,
    claims: pd.DataFrame,
    spec: ModelSpec,
    *,
    periods: tuple[Span, Span],
    as_at: date,
    end_date: EndDate,
    tolerance: float = TOLERANCE,
    amounts: pd.DataFrame | None = None,
) -> Windows:
    """Checked windows from DataFrames of policies and claims."""
    table_needs = TableNeeds(spec, end_date, tolerance, has_history=amounts is not None)
    history = None if amounts is None else FrameTable(amounts, AMOUNT_NEEDS, "the amounts")
    terms = FrameTable(policies, table_needs.policy_needs, "the policies")
    claim_table = FrameTable(claims, table_needs.claim_needs, "the claims")
    book = PoliciesAndClaims(
        table_needs, dict.fromkeys(_ROLES, terms), claim_table, dict(zip(_ROLES, periods, strict=True)), as_at, history
    )
    return _paired(spec, book.window("reference"), book.window("monitor"), as_at)


def feature_types(reference: pd.DataFrame, monitor: pd.DataFrame, names: Iterable[str]) -> dict[str, FeatureType]:
    """A feature is numeric if both frames hold it as numbers."""
    needs = [Need(name, "numeric") for name in names]
    frames = {"the reference data": reference, "the monitor data": monitor}
    if reference is monitor:
        frames = {"the data": monitor}
    tables = {name: FrameTable(frame, needs, name) for name, frame in frames.items()}
    types: dict[str, FeatureType] = {}
    for need in needs:
        columns = {name: frame.iloc[:, tables[name].found[need]] for name, frame in frames.items()}
        texts = [name for name, column in columns.items() if infer_dtype(column) not in _NUMBERS]
        if 0 < len(texts) < len(frames) and all(column.nunique() > _FEW_VALUES for column in columns.values()):
            _check_no_stray_text(tables[texts[0]], need)
        types[need.column] = "categorical" if texts else "numeric"
    return types


def _check_no_stray_text(table: Table, need: Need) -> None:
    """Refuses text in a column that is numeric in the other window, or one stray word would make it categorical."""
    try:
        table.read(need.column, "numeric")
    except InputError as error:
        fix = " The other window holds numbers there. Fix it, or declare the feature categorical."
        raise InputError(*error.args, fix) from None


def _paired(spec: ModelSpec, reference: Window, monitor: Window, as_at: date | None) -> Windows:
    """Keeps the judged model version's rows. If the reference has too few, the monitor is its own reference."""
    if versions.needs_choosing(spec):
        spec = spec.model_copy(update={"version": versions.version_in_force(spec, monitor, reference)})
    day = as_at and as_at + timedelta(days=1)
    if versions.too_few_of_version(spec, reference):
        return Assembly(spec, None, lambda: monitor, day=day, stands_in_for=reference.info.label).windows
    return Assembly(spec, lambda: reference, lambda: monitor, day=day).windows
