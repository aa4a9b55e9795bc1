"""`drift compare`."""

import re
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from drift_tasks.cli.option_names import naming_options
from drift_tasks.cli.options import Family, Mode, day, flag, listed
from drift_tasks.cli.status import leave, status_of
from drift_tasks.cli.terminal import print_json, say, short_path
from drift_tasks.errors import InputError
from drift_tasks.families import FAMILY_CHOICES

PredictedIs = StrEnum("PredictedIs", "rate total")
MissingActual = StrEnum("MissingActual", "refuse zero unlabelled")
CapPredictions = StrEnum("CapPredictions", "capped uncapped")
Decimal = StrEnum("Decimal", {"point": ".", "comma": ","})
DateOrder = StrEnum("DateOrder", "dmy mdy")

_COLUMNS, _MODEL, _CLAIMS, _FILES = "Columns", "The model", "Immature claims", "Reading the files"


def _option(panel: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


def _delimiter(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1:
        raise typer.BadParameter("Give one character, or the word tab.")
    return text


def compare(
    reference: Annotated[Path, typer.Argument(metavar="REFERENCE", help="The earlier rows: CSV, Excel or Parquet.")],
    monitor: Annotated[Path, typer.Argument(metavar="MONITOR", help="The later rows, scored by the same model.")],
    actual: Annotated[str, _option(_COLUMNS, "COLUMN", "Each row's total: claims, amount or successes.")],
    predicted: Annotated[str, _option(_COLUMNS, "COLUMN", "The model's prediction.")],
    exposure: Annotated[str | None, _option(_COLUMNS, "COLUMN", "Policy-years, claims (gamma) or trials.")] = None,
    features: Annotated[list[str] | None, _option(_COLUMNS, "A,B", "Rating factors, typed by their values.")] = None,
    categorical: Annotated[
        list[str] | None, _option(_COLUMNS, "A,B", "Features that are codes, like postcodes.")
    ] = None,
    numeric: Annotated[list[str] | None, _option(_COLUMNS, "A,B", "Features that must be quantities.")] = None,
    policy_id: Annotated[str | None, _option(_COLUMNS, "COLUMN", "Rows of one policy count as one unit.")] = None,
    claim_count: Annotated[str | None, _option(_COLUMNS, "COLUMN", "The number of claims, for burning cost.")] = None,
    family: Annotated[Family | None, _option(_MODEL, "FAMILY", f"{FAMILY_CHOICES}.", show_default="poisson")] = None,
    tweedie_power: Annotated[float | None, _option(_MODEL, "P", "Between 1 and 2.", show_default="1.5")] = None,
    predicted_is: Annotated[
        PredictedIs | None, _option(_MODEL, None, "A total already includes exposure.", show_default="rate")
    ] = None,
    missing_actual: Annotated[
        MissingActual | None, _option(_MODEL, None, "What an empty outcome means.", show_default="refuse")
    ] = None,
    cap: Annotated[float | None, _option(_MODEL, "AMOUNT", "Cap each claim at this amount.")] = None,
    cap_predictions: Annotated[CapPredictions | None, _option(_MODEL, None, "Whether predictions are capped.")] = None,
    name: Annotated[str | None, _option(_MODEL, "NAME", "The model's name, for the report.")] = None,
    resamples: Annotated[int | None, _option(_MODEL, "N", "0 skips the bootstrap.", min=0, show_default="200")] = None,
    settings: Annotated[Path | None, _option(_MODEL, "FILE", "YAML with other model keys, such as thresholds.")] = None,
    reported: Annotated[str | None, _option(_CLAIMS, "R,M", "The share reported in each file: 1,0.8.")] = None,
    pattern: Annotated[str | None, _option(_CLAIMS, "FILE|SHARES", "Cumulative shares by age: 0.6,0.9,1.")] = None,
    triangle: Annotated[Path | None, _option(_CLAIMS, "FILE", "A development triangle.")] = None,
    incremental: Annotated[
        bool, flag("--incremental", help="The triangle is not cumulative.", rich_help_panel=_CLAIMS)
    ] = False,
    period_months: Annotated[int | None, _option(_CLAIMS, "1|3|12", "The pattern's accident periods.")] = None,
    periods: Annotated[str | None, _option(_CLAIMS, "R,M", "The files' periods: 2024Q4,2025Q3.")] = None,
    date_column: Annotated[str | None, _option(_CLAIMS, "COLUMN", "A day in the accident month.", "--date")] = None,
    as_at: Annotated[date | None, _option(_CLAIMS, "DATE", "When the claims were counted.", parser=day)] = None,
    delimiter: Annotated[
        str | None, _option(_FILES, "CHARACTER", "What separates the columns, or tab.", parser=_delimiter)
    ] = None,
    decimal: Annotated[Decimal | None, _option(_FILES, None, "The decimal mark.")] = None,
    encoding: Annotated[str | None, _option(_FILES, "NAME", "Such as cp1252.", show_default="utf-8")] = None,
    sheet: Annotated[str | None, _option(_FILES, "NAME", "The workbook's sheet.")] = None,
    date_order: Annotated[DateOrder | None, _option(_FILES, None, "How to read 01/02/2025.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report and result.json here.")] = None,
    mode: Annotated[Mode, typer.Option(help="Governance gives the full pack.")] = Mode.routine,
    json: Annotated[bool, flag("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Judge a model on two files of scored rows. Claims are taken as mature unless you say otherwise."""
    from drift_tasks.cli.summary import show_result
    from drift_tasks.config.files import FileOptions
    from drift_tasks.config.loading import validate
    from drift_tasks.steps.compare import compare as compare_files

    reading = _given(delimiter=delimiter, decimal=decimal, encoding=encoding, sheet=sheet, date_order=date_order)
    development = _given(
        reported=reported and dict(zip(("reference", "monitor"), _pair(reported, "--reported"), strict=True)),
        pattern=pattern
        and (pattern if Path(pattern).is_file() or re.search("[A-Za-z]", pattern) else listed([pattern])),
        triangle=triangle,
        incremental=incremental or None,
        period_months=period_months,
    )
    if development and not (reported or pattern or triangle):
        raise InputError("--incremental and --period-months describe a --pattern or a --triangle. Give one.")
    if development:
        development["file"] = {key: value for key, value in reading.items() if key != "sheet"}
    types = dict.fromkeys(listed(features)) | _typed(listed(categorical), listed(numeric))
    model = _stored_settings(settings) | _given(
        exposure=exposure,
        features=types or None,
        policy_id=policy_id,
        claim_count=claim_count,
        date=date_column,
        family=family,
        tweedie_power=tweedie_power,
        predicted_is=predicted_is,
        missing_actual=missing_actual,
        large_losses=_large_losses(cap, cap_predictions),
        development=development or None,
        name=name,
        resamples=resamples,
        periods=periods and _pair(periods, "--periods"),
        as_at=as_at,
    )
    with naming_options():
        options = validate(FileOptions, reading, origin="How to read the files")
        result = compare_files(
            reference, monitor, actual=actual, predicted=predicted, out=out, options=options, mode=mode.value, **model
        )
    if json:
        print_json(result.to_dict())
    else:
        show_result(result)
    say(f"  Report: {short_path(out / 'report.html')}" if out else "  For the report, add --out DIR.", stderr=json)
    leave([status_of(result.verdict)])


def _given(**values: Any) -> dict[str, Any]:
    plain = {key: value.value if isinstance(value, StrEnum) else value for key, value in values.items()}
    return {key: value for key, value in plain.items() if value is not None}


def _pair(text: str, option: str) -> tuple[str, str]:
    values = listed([text])
    if len(values) != 2:
        raise InputError(f"{option} takes two values with a comma between: the reference's, then the monitor's.")
    return values[0], values[1]


def _typed(categorical: list[str], numeric: list[str]) -> dict[str, str]:
    if both := [name for name in categorical if name in numeric]:
        raise InputError(f"{both[0]!r} is in both --categorical and --numeric. Choose one.")
    return dict.fromkeys(categorical, "categorical") | dict.fromkeys(numeric, "numeric")


def _large_losses(cap: float | None, predictions: CapPredictions | None) -> dict[str, Any] | None:
    if (cap is None) != (predictions is None):
        raise InputError(
            "--cap and --cap-predictions go together: the amount, and whether predictions are capped at it."
        )
    return _given(cap=cap, predictions=predictions) or None


def _stored_settings(path: Path | None) -> dict[str, Any]:
    """Only the keys that the file sets, with its paths resolved against it."""
    from drift_tasks.config.loading import read_document, validate
    from drift_tasks.config.spec import ModelSpec

    if path is None:
        return {}
    document = read_document(path)
    if "columns" in document:
        raise InputError(f"{path.name} has `columns`. Name them with --actual, --predicted and --exposure instead.")
    # The family may come from --family. Tweedie is the stand-in that suits every other key.
    spec = validate(ModelSpec, {"family": "tweedie"} | document, origin=path.name, folder=path.absolute().parent)
    return spec.model_dump(include=set(document), exclude_unset=True)
