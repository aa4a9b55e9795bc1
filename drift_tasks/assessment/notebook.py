"""`assess` judges a model from two tables of scored rows, with no configuration and no history."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.loading import validate
from drift_tasks.config.spec import TARIFF_COLUMNS, Columns, Mode, ModelSpec
from drift_tasks.errors import InputError, Setting, showing_values
from drift_tasks.periods import Period, Span
from drift_tasks.sources.frames import feature_types, frame_windows
from drift_tasks.sources.table import Frame, as_pandas, folded
from drift_tasks.sources.tariff.reading import read_tariffs, with_tariffs


@showing_values()
def assess(
    reference: Frame,
    monitor: Frame,
    *,
    actual: str,
    predicted: str | None = None,
    tariff: str | Path | Frame | None = None,
    exposure: str | None = None,
    features: Sequence[str] | Mapping[str, Any] = (),
    family: str = "poisson",
    resamples: int = 200,
    predicted_is: str = "rate",
    name: str = "model",
    mode: Mode = "routine",
    labels: tuple[str, str] = ("reference", "monitor"),
    periods: tuple[str, str] | None = None,
    as_at: date | str | None = None,
    **settings: Any,
) -> Result:
    """Judges a model on the `monitor` rows, against the `reference` rows: tables of pandas, Arrow, Polars or DuckDB.

    `actual` names a column of totals, and `predicted` one of rates per unit of `exposure` (or of totals, with
    `predicted_is="total"`). `features` lists columns, or maps them to "numeric" or "categorical". `settings` takes
    the other columns (`policy_id`, `claim_count`, `date`) and any other key of a configured model, such as
    `thresholds` or `large_losses`. Claims are taken as mature unless `development` is given; a pattern also needs
    the two `periods` and `as_at`. The reference period may be a span, such as "2024Q1..2024Q4". `version` is either the
    model's version, or a column of versions, of which the one in force is judged. To give both, name the column in
    `columns={"version": ...}`.
    `tariff` is a rating table, or its file, that scores the rows in place of `predicted` and adds its factors to the
    features. Bad input raises `InputError`.
    """
    reference, monitor = as_pandas(reference, "the reference"), as_pandas(monitor, "the monitor")
    settings |= {"family": family, "predicted_is": predicted_is, "resamples": resamples, "tariff": tariff}
    spec = spec_of_frames(reference, monitor, features, settings, actual=actual, predicted=predicted, exposure=exposure)
    info = validate(RunInfo, {"model": name, "mode": mode, "as_at": as_at}, origin="A setting")
    dated = periods and (Span.parse(str(periods[0])), Period.parse(str(periods[1])))
    windows = frame_windows(reference, monitor, spec, labels=labels, periods=dated, as_at=info.as_at)
    if version := windows.monitor.info.version:
        spec = spec.model_copy(update={"version": version})
    return Assessor(spec, windows, info).run()


def spec_of_frames(
    reference: pd.DataFrame,
    monitor: pd.DataFrame,
    features: Sequence[str] | Mapping[str, Any],
    settings: dict[str, Any],
    **named: str | None,
) -> ModelSpec:
    """The model that the arguments of `assess` or `challenge` describe. A feature with no type gets its column's.

    Besides the `named` columns, `settings` may name others, whether each has its own key or they are under `columns`.
    """
    if not isinstance(features, Mapping):
        features = dict.fromkeys([features] if isinstance(features, str) else features)
    inferred = feature_types(reference, monitor, [name for name, kind in features.items() if kind is None])
    settings = settings | read_tariffs(settings)
    own_keys = {key: settings.pop(key) for key in Columns.model_fields if key in settings and key != "version"}
    columns = {
        key: name for key, name in {**named, **own_keys, **settings.pop("columns", {})}.items() if name is not None
    }
    for key, column in TARIFF_COLUMNS.items():
        if column in named and column not in columns and not settings.get(key):
            raise InputError(
                "Give ", Setting(column), ", a column of predictions; or ", Setting(key), ", a rating table."
            )
    if "version" not in columns and folded(str(settings.get("version"))) in map(folded, map(str, monitor.columns)):
        columns["version"] = settings.pop("version")
    settings |= {"columns": columns, "features": {**features, **inferred}}
    return with_tariffs(validate(ModelSpec, settings, origin="A setting"), monitor)
