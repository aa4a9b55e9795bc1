"""Reads a model's rating tables, makes their factors its features, and keeps one table to each version of the model."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa
from pandas.api.types import is_numeric_dtype

from drift_tasks.config.feature import MAX_BANDS, Feature
from drift_tasks.config.files import FileOptions
from drift_tasks.config.loading import validate
from drift_tasks.config.spec import MAX_FEATURES, TARIFF_COLUMNS, Columns, ModelSpec
from drift_tasks.config.tariff import FactorTable, RatingTable, Tariff
from drift_tasks.errors import InputError, Setting, naming_settings
from drift_tasks.periods import Period
from drift_tasks.sources.files import frame_grid, read_grids
from drift_tasks.sources.saved.cells import NAME_THE_DECIMAL_MARK, plain_numbers, stripped
from drift_tasks.sources.saved.sheets import Grid, is_number
from drift_tasks.sources.table import as_pandas, folded
from drift_tasks.sources.tariff.layouts import RELATIVITY, Line, lines_of
from drift_tasks.sources.tariff.lookup import Lookup, are_bands, band_of, is_default, is_other, is_range, lookups
from drift_tasks.sources.values import label

Spec = TypeVar("Spec", bound=ModelSpec)

_ROWS_TO_TELL = 10_000  # rows that are read to tell whether a column of text holds numbers or bands
_THOUSANDS_POINTS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(\.\d{3})+(?![\d.])")
_ESCAPED = re.compile(r"^'(?=[=+\-@'])")  # an apostrophe keeps a spreadsheet from running text as a formula


def with_tariffs(spec: Spec, frame: pd.DataFrame | None = None) -> Spec:
    """The model with its rating tables read. A factor is categorical if `frame` holds it as labels, such as "17-24"."""
    for key, column in TARIFF_COLUMNS.items():
        if (tariff := getattr(spec, key)) is None:
            continue
        table = _spelt_like(_read(tariff, key).table, spec.features)
        types = {folded(name): "categorical" for name in table.factors if frame is not None and _is_banded(frame, name)}
        types |= {folded(name): feature.type for name, feature in spec.features.items()}
        banded = [name for name in table.factors if _is_numeric(table, name, types.get(folded(name)))]
        tariff = tariff.model_copy(update={"content": table, "sha256": table.digest(), "banded": banded})
        checked = lookups(tariff)  # refuses repeats, gaps and overlaps before any row is read
        columns = (spec.columns or Columns()).model_copy(update={column: tariff.label})
        features = _features(spec.features, checked) if key == "tariff" else spec.features
        spec = spec.model_copy(update={key: tariff, "columns": columns, "features": features})
    spec.check_event_features()
    return spec


def read_tariffs(settings: Mapping[str, Any]) -> dict[str, Tariff]:
    """The rating tables among a caller's settings. Each is a file, or a frame of factor, level and relativity."""
    tariffs = {}
    for key in TARIFF_COLUMNS:
        given: Any = settings.get(key)
        if isinstance(given, pd.DataFrame) or hasattr(given, "__arrow_c_stream__"):
            name = f"the {key.replace('_', ' ')}"
            table = _table({key: frame_grid(as_pandas(given, name))}, name, FileOptions())
            tariffs[key] = Tariff(file=Path(key), content=table)
        elif given is not None:
            tariffs[key] = _read(validate(Tariff, given, origin=f"The {key}"), key)
    return tariffs


def _read(given: Tariff, key: str) -> Tariff:
    if given.content:
        return given
    with naming_settings(lambda option: f"{key}.{option}"):
        files = sorted(given.file.glob("*.[cC][sS][vV]")) or [given.file]  # a folder may have a file for each factor
        sheets = {
            name: grid
            for file in files
            for name, grid in read_grids(file, [*RELATIVITY, "factor", "level"], given).items()
        }
        return given.model_copy(update={"content": _table(sheets, given.file.name, given)})


def _table(sheets: dict[str, Grid], file: str, options: FileOptions) -> RatingTable:
    lines = lines_of(sheets, file)
    if not lines:
        raise InputError(f"{file} holds no rating table. Give it the columns factor, level and relativity.")
    relativities, decimal = _relativities(lines, file, options)
    if decimal == ",":
        lines = lines_of({name: [list(map(_with_point, row)) for row in rows] for name, rows in sheets.items()}, file)
    elif not options.decimal and all(is_number(line.cell) for line in lines):
        _refuse_doubtful_bands(lines)
    names: dict[str, str] = {}
    order: dict[frozenset[str], tuple[str, ...]] = {}
    tables: dict[tuple[str, ...], list[tuple[tuple[str, ...], float]]] = {}
    for line, relativity in zip(lines, relativities, strict=True):
        own = [names.setdefault(folded(name), _ESCAPED.sub("", name)) for name in line.factors]
        if len(set(own)) < len(own):
            raise InputError(f"{own[0]!r} is crossed with itself in {line.place}.")
        factors = order.setdefault(frozenset(own), tuple(own))
        levels = tuple(_ESCAPED.sub("", line.levels[own.index(name)]) for name in factors)
        tables.setdefault(factors, []).append((levels, relativity))
    bases = [relativity for _, relativity in tables.pop((), [])]
    if not bases:
        raise InputError(f"{file} has no base. Add a row with the factor base, or a cell Base with the rate beside it.")
    if len(set(bases)) > 1:
        places = " and ".join(line.place for line in lines if not line.factors)
        raise InputError(f"There are {len(bases)} bases, in {places}. Keep one.")
    return RatingTable(base=bases[0], tables=[FactorTable(factors=key, rows=rows) for key, rows in tables.items()])


def _relativities(lines: list[Line], file: str, options: FileOptions) -> tuple[list[float], str]:
    """The relativities and their decimal mark. They are read as one column, so that the whole file has one mark."""
    # `label` would shorten 2.000 to 2, but beside decimal commas it is two thousand.
    texts = [str(line.cell) if _THOUSANDS_POINTS.search(str(line.cell)) else label(line.cell) for line in lines]
    cells = {"relativity": stripped(pa.array(texts))}
    typed = {"relativity": pa.array([is_number(line.cell) for line in lines])}
    # As in a comma-separated file, 1.125 has a decimal point unless another number shows otherwise.
    plain, decimal = plain_numbers(cells, typed, options, file, is_comma_separated=True)
    numbers = [_number(text) for text in plain["relativity"].to_pylist()]
    if bad := [line for line, number in zip(lines, numbers, strict=True) if not 0 < number < math.inf]:
        what = f"{' × '.join(bad[0].factors)} {' × '.join(bad[0].levels)!r}" if bad[0].factors else "the base"
        others = f", and in {len(bad) - 1:,} more" if len(bad) > 1 else ""
        raise InputError(
            f"The relativity of {what} is not a number above 0, in {bad[0].place}{others}. "
            "Give each level the multiple that it applies, such as 1.25."
        )
    return numbers, decimal


def _with_point(cell: Any) -> Any:
    """Rewrites a band's label from decimal commas to decimal points: 10.000 becomes 10000, and 1,600 becomes 1.600."""
    if not isinstance(cell, str):
        return cell
    text = _THOUSANDS_POINTS.sub(lambda number: number[0].replace(".", ""), cell)
    if ";" in text or not re.search(r"[\[(\]]", text):  # otherwise a comma may stand between an interval's ends
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    return text if band_of(text) else cell


def _refuse_doubtful_bands(lines: list[Line]) -> None:
    """A workbook that holds its relativities as numbers does not show what the points in 10.000-24.999 mean."""
    for place, level in ((line.place, level) for line in lines for level in line.levels):
        if _THOUSANDS_POINTS.search(level) and level[0] not in "[(]" and is_range(level):
            problem = f"The band {level!r} in {place} could have decimals or thousands."
            raise InputError(problem, *NAME_THE_DECIMAL_MARK)


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError):
        return math.nan


def _spelt_like(table: RatingTable, features: Mapping[str, Feature]) -> RatingTable:
    declared = {folded(name): name for name in features}
    tables = [
        each.model_copy(update={"factors": tuple(declared.get(folded(name), name) for name in each.factors)})
        for each in table.tables
    ]
    return table.model_copy(update={"tables": tables})


def _is_banded(frame: pd.DataFrame, factor: str) -> bool:
    columns = (column for name, column in frame.items() if folded(str(name)) == folded(factor))
    texts = (column.head(_ROWS_TO_TELL).unique() for column in columns if not is_numeric_dtype(column))
    return any(is_range(label(value)) for values in texts for value in values)


def _is_numeric(table: RatingTable, factor: str, declared: str | None) -> bool:
    if declared:
        return declared == "numeric"
    own = (each for each in table.tables if factor in each.factors)
    return any(are_bands([levels[each.factors.index(factor)] for levels, _ in each.rows]) for each in own)


def _features(declared: Mapping[str, Feature], tables: list[Lookup]) -> dict[str, Feature]:
    """Each factor, in the table's bands unless the model gives others, and then the model's other features."""
    features: dict[str, Feature] = {}
    for name in dict.fromkeys(axis.factor for table in tables for axis in table.axes):
        # A factor's own table gives its bands, in preference to a two-way table.
        table = min((each for each in tables if name in each.table.factors), key=lambda each: len(each.axes))
        axis = table.axes[table.table.factors.index(name)]
        features[name] = declared.get(name) or Feature(type="numeric" if axis.is_numeric else "categorical")
        starts = sorted({band.start for band in axis.bands.values()})[1:]
        if starts and features[name].bands is None:
            features[name] = features[name].model_copy(update={"bands": starts[:: math.ceil(len(starts) / MAX_BANDS)]})
    features |= {name: feature for name, feature in declared.items() if name not in features}
    if len(features) > MAX_FEATURES:
        raise InputError(Setting("tariff"), f" and features name more than {MAX_FEATURES} columns.")
    return features


def check_same_tariff(now: Tariff, earlier: Tariff, period: Period, version: str) -> None:
    """Refuses a table that prices differently from the `earlier` one, which scored `period` as the same version."""
    if changed := _differences(earlier.table, now.table):
        raise InputError(
            f"{now.file.name} is not the table that scored {period} as version {version}: it differs in "
            f"{', '.join(changed)}. If it is a new model, give it a new ",
            Setting("version"),
            ". If some prices were adjusted, put the old table back and record the change in ",
            Setting("recalibrations"),
            ". That run's inputs.json holds the old table.",
        )


def _differences(old: RatingTable, new: RatingTable) -> list[str]:
    before, after = ({each.name: each for each in table.tables} for table in (old, new))
    changed = [name for name in before | after if not _prices_alike(before.get(name), after.get(name))]
    return changed if f"{old.base:.12g}" == f"{new.base:.12g}" else ["its base", *changed]


def _prices_alike(old: FactorTable | None, new: FactorTable | None) -> bool:
    """Whether `new` prices the old risks as `old` did. It may add levels, unless `old` had a default row for them."""
    if old is None or new is None:
        return False
    before, after = ({(levels, f"{value:.12g}") for levels, value in table.rows} for table in (old, new))
    has_default = any(is_default(level) or is_other(level) for levels, _ in old.rows for level in levels)
    return before == after or (before < after and not has_default)
