"""The options that `drift compare` and `drift challenge` share."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from drift_tasks.cli.options import AsJson, Family, Mode, RunMode, date_option, flag, listed
from drift_tasks.cli.terminal import say, short_path
from drift_tasks.errors import InputError, naming_settings, showing_values
from drift_tasks.families import FAMILY_CHOICES

if TYPE_CHECKING:
    from drift_tasks.config.files import FileOptions

PredictedIs = StrEnum("PredictedIs", "rate total")
MissingActual = StrEnum("MissingActual", "refuse zero unlabelled")
CapPredictions = StrEnum("CapPredictions", "capped uncapped")
Decimal = StrEnum("Decimal", {"point": ".", "comma": ","})
DateOrder = StrEnum("DateOrder", "dmy mdy")

COLUMNS, _MODEL, CLAIMS, _FILES = "Columns", "The model", "Immature claims", "Reading the files"
_TRIANGLE = "Reading a triangle or pattern file"
_PASSED_AS_GIVEN = (
    *("actual", "predicted", "exposure", "policy_id", "claim_count", "premium"),
    *("family", "tweedie_power", "predicted_is", "missing_actual", "name", "resamples", "as_at", "mode"),
)
_BASES = {"reported", "pattern", "triangle"}

# Error messages name an option in place of a setting. For these settings, the option is the key's last part.
_NAMED_ALIKE = (
    *(
        f"{file}{key}"
        for file in ("", "development.file.")
        for key in ("decimal", "delimiter", "encoding", "date_order")
    ),
    *(f"columns.{key}" for key in ("predicted", "challenger", "claim_count", "date", "written_date", "policy_id")),
    *(f"development.{key}" for key in ("pattern", "reported", "period_months", "incremental", "year_starts")),
    *("sheet", "as_at", "periods", "predicted", "challenger", "predicted_is", "missing_actual", "resamples"),
    *("tweedie_power", "tariff", "tariff.encoding", "challenger_tariff", "challenger_tariff.encoding"),
)
OPTIONS = {
    **{key: "--" + key.rpartition(".")[2].replace("_", "-") for key in _NAMED_ALIKE},
    **{f"{tariff}.decimal": f"{tariff}.decimal in --settings" for tariff in ("tariff", "challenger_tariff")},
    **{f"development.columns.{role}": f"--{role}-column" for role in ("origin", "valuation", "age", "value")},
    "columns.version": "--version-column",
    "large_losses": "--cap",
    "development.file.sheet": "--development-sheet",
}


def option(panel: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


def _delimiter(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1:
        raise typer.BadParameter("Give one character, or the word tab.")
    return text


@dataclass(frozen=True)
class SharedOptions:
    actual: Annotated[str, option(COLUMNS, "COLUMN", "Each row's total: claims, amount or successes.")]
    predicted: Annotated[str | None, option(COLUMNS, "COLUMN", "The model's prediction.")] = None
    tariff: Annotated[Path | None, option(_MODEL, "FILE", "A rating table, in place of --predicted.")] = None
    challenger_tariff: Annotated[Path | None, option(_MODEL, "FILE", "One in place of --challenger.")] = None
    exposure: Annotated[str | None, option(COLUMNS, "COLUMN", "Policy-years, claims (gamma) or trials.")] = None
    features: Annotated[list[str] | None, option(COLUMNS, "A,B", "Rating factors, typed by their values.")] = None
    categorical: Annotated[list[str] | None, option(COLUMNS, "A,B", "Features that are codes, like postcodes.")] = None
    numeric: Annotated[list[str] | None, option(COLUMNS, "A,B", "Features that must be quantities.")] = None
    policy_id: Annotated[str | None, option(COLUMNS, "COLUMN", "Rows of one policy count as one.")] = None
    claim_count: Annotated[str | None, option(COLUMNS, "COLUMN", "The number of claims, for burning cost.")] = None
    premium: Annotated[str | None, option(COLUMNS, "COLUMN", "Each row's earned premium.")] = None
    family: Annotated[Family | None, option(_MODEL, "FAMILY", f"{FAMILY_CHOICES}.", show_default="poisson")] = None
    tweedie_power: Annotated[float | None, option(_MODEL, "P", "Between 1 and 2.", show_default="1.5")] = None
    predicted_is: Annotated[
        PredictedIs | None, option(_MODEL, None, "A total already includes exposure.", show_default="rate")
    ] = None
    missing_actual: Annotated[
        MissingActual | None, option(_MODEL, None, "What an empty outcome means.", show_default="refuse")
    ] = None
    cap: Annotated[float | None, option(_MODEL, "AMOUNT", "Cap each claim at this amount.")] = None
    cap_predictions: Annotated[CapPredictions | None, option(_MODEL, None, "Whether predictions are capped.")] = None
    name: Annotated[str | None, option(_MODEL, "NAME", "The model's name, for the report.")] = None
    resamples: Annotated[int | None, option(_MODEL, "N", "0 skips the bootstrap.", min=0, show_default="200")] = None
    settings: Annotated[Path | None, option(_MODEL, "FILE", "YAML with other model keys, such as thresholds.")] = None
    pattern: Annotated[str | None, option(CLAIMS, "FILE|SHARES", "Cumulative shares by age: 0.6,0.9,1.")] = None
    triangle: Annotated[Path | None, option(CLAIMS, "FILE", "A development triangle.")] = None
    incremental: Annotated[
        bool, flag("--incremental", help="The triangle is not cumulative.", rich_help_panel=CLAIMS)
    ] = False
    period_months: Annotated[int | None, option(CLAIMS, "1|3|12", "The pattern's accident periods.")] = None
    date_column: Annotated[str | None, option(CLAIMS, "COLUMN", "A day in the accident month.", "--date")] = None
    as_at: Annotated[date | None, date_option("When the claims were counted.", rich_help_panel=CLAIMS)] = None
    origin_column: Annotated[str | None, option(_TRIANGLE, "COLUMN", "The accident periods.")] = None
    valuation_column: Annotated[str | None, option(_TRIANGLE, "COLUMN", "The valuation dates.")] = None
    age_column: Annotated[str | None, option(_TRIANGLE, "COLUMN", "Or the ages.")] = None
    value_column: Annotated[str | None, option(_TRIANGLE, "COLUMN", "The claims, or a pattern's shares.")] = None
    year_starts: Annotated[int | None, option(_TRIANGLE, "MONTH", "7 for years from July to June.")] = None
    development_sheet: Annotated[str | None, option(_TRIANGLE, "NAME", "Its workbook's sheet.")] = None
    delimiter: Annotated[
        str | None, option(_FILES, "CHARACTER", "What separates the columns, or tab.", parser=_delimiter)
    ] = None
    decimal: Annotated[Decimal | None, option(_FILES, None, "The decimal mark.")] = None
    encoding: Annotated[str | None, option(_FILES, "NAME", "Such as cp1252.", show_default="utf-8")] = None
    sheet: Annotated[str | None, option(_FILES, "NAME", "The workbook's sheet.")] = None
    date_order: Annotated[DateOrder | None, option(_FILES, None, "How to read 01/02/2025.")] = None
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the report and result.json here.")] = None
    mode: RunMode = Mode.routine
    json: AsJson = False

    def reading(self) -> "FileOptions":
        from drift_tasks.config.files import FileOptions
        from drift_tasks.config.loading import validate

        return validate(FileOptions, self._marks() | _given(sheet=self.sheet), origin="How to read the files")

    def model(self, reported: dict[str, str] | None, **more: Any) -> dict[str, Any]:
        """The model's settings, as keyword arguments for `assess` and `challenge`. Options win over --settings."""
        types = dict.fromkeys(listed(self.features)) | _typed(listed(self.categorical), listed(self.numeric))
        stored = _stored_settings(self.settings)
        return stored | _given(
            **{name: getattr(self, name) for name in _PASSED_AS_GIVEN},
            tariff=self.tariff and _given(file=self.tariff, encoding=self.encoding),
            challenger_tariff=self.challenger_tariff and _given(file=self.challenger_tariff, encoding=self.encoding),
            features=types or None,
            date=self.date_column,
            large_losses=_large_losses(self.cap, self.cap_predictions),
            development=self._development(reported, stored.get("development")),
            **more,
        )

    def say_where_the_report_is(self) -> None:
        where = f"Report: {short_path(self.out / 'report.html')}" if self.out else "For the report, add --out DIR."
        say(f"  {where}", stderr=self.json)

    def _marks(self) -> dict[str, Any]:
        return _given(
            delimiter=self.delimiter, decimal=self.decimal, encoding=self.encoding, date_order=self.date_order
        )

    def _development(self, reported: dict[str, str] | None, stored: object) -> dict[str, Any] | None:
        """The `development` settings. Options win over the settings file, whose other keys, such as `by`, stay."""
        pattern = self.pattern
        is_shares = pattern and not Path(pattern).is_file() and not re.search("[A-Za-z]", pattern)
        columns = _given(
            origin=self.origin_column, valuation=self.valuation_column, age=self.age_column, value=self.value_column
        )
        given = _given(
            reported=reported,
            pattern=listed([pattern]) if pattern and is_shares else pattern,
            triangle=self.triangle,
            incremental=self.incremental or None,
            period_months=self.period_months,
            year_starts=self.year_starts,
            columns=columns or None,
        )
        if not given and not self.development_sheet:
            return None
        section = stored if isinstance(stored, dict) else {}
        if _BASES & set(given):
            section = {key: value for key, value in section.items() if key not in _BASES}
        if not _BASES & set(section | given):
            raise InputError("The options on how to read a pattern or a triangle need a --pattern or a --triangle.")
        return (
            section | given | {"file": section.get("file", {}) | self._marks() | _given(sheet=self.development_sheet)}
        )


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer each field of `SharedOptions` in place of the command's parameter `shared`."""
    fields = inspect.signature(SharedOptions).parameters
    own = inspect.signature(command).parameters
    parameters = [each for name in own for each in (fields.values() if name == "shared" else [own[name]])]

    @wraps(command)
    def run(**values: Any) -> None:
        shared = SharedOptions(**{name: values.pop(name) for name in fields})
        command(shared=shared, **values)

    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _given(**values: Any) -> dict[str, Any]:
    plain = {key: value.value if isinstance(value, StrEnum) else value for key, value in values.items()}
    return {key: value for key, value in plain.items() if value is not None}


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
    """The keys that the --settings file sets, with relative paths resolved against that file's folder."""
    from drift_tasks.config.loading import read_document, validate
    from drift_tasks.config.spec import ModelSpec

    if path is None:
        return {}
    document = read_document(path)
    if "columns" in document:
        raise InputError(f"{path.name} has `columns`. Name them with --actual, --predicted and --exposure instead.")
    # The file may leave the family to --family. It is then validated as Tweedie, which allows every other key.
    spec = validate(ModelSpec, {"family": "tweedie"} | document, origin=path.name, folder=path.absolute().parent)
    return spec.model_dump(include=set(document), exclude_unset=True)


@contextmanager
def naming_options() -> Iterator[None]:
    """Makes error messages name options in place of settings, and lets them quote values from the user's own files."""
    with naming_settings(_option), showing_values():
        yield


def _option(key: str) -> str:
    """The option that sets this key or its enclosing section. If there is no such option, the key is returned."""
    section = key
    while section and section not in OPTIONS:
        section = section.rpartition(".")[0]
    return OPTIONS.get(section, key)
