"""The configuration file: its models, and where their runs and mail go."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from drift_tasks.config.branding import Branding
from drift_tasks.config.fields import Address, Text, config_folder, short_for
from drift_tasks.config.prices import Price, suits
from drift_tasks.config.schedule import PaperSettings, Schedule
from drift_tasks.config.services import Database, Email
from drift_tasks.config.source import Source
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span

ROLLING_REFERENCES = ("previous_period", "same_period_last_year")
FIRST_PERIOD = "first_period"
REFERENCE_WORDS = (FIRST_PERIOD, *ROLLING_REFERENCES)
LONGEST_VERSION_YEARS = 10  # limits a reference's length, and how far back a model version's start is sought

_WEB_ADDRESS = re.compile(r"https?://[^\s/?#@]+(/[^\s?#]*)?")


def checked_reference(text: str) -> str:
    if text in REFERENCE_WORDS:
        return text
    try:
        span = Span.parse(text)
    except ValueError as error:
        others = f"Or write {' or '.join(ROLLING_REFERENCES)}, {FIRST_PERIOD}, or a span such as 2024Q1..2024Q4."
        raise ValueError(f"{error} {others}") from None
    if span.months > 12 * LONGEST_VERSION_YEARS:
        raise ValueError(f"{span} is longer than {LONGEST_VERSION_YEARS} years. Give a shorter span.")
    return str(span)


def _location(text: str, info: ValidationInfo) -> str:
    if "${" in text:
        raise ValueError("${...} is only for secrets and servers. Write the folder out")
    return text if "://" in text else str(config_folder(info) / Path(text).expanduser())


def _web_address(text: str) -> str:
    if not _WEB_ADDRESS.fullmatch(text):
        raise ValueError("write a plain address such as https://intranet.example.com/drift/, with no login or query")
    return text


class ModelConfig(ModelSpec):
    reference: Annotated[Text, AfterValidator(checked_reference)]
    source: Source
    owner_email: Address | None = None
    # The model's earlier names, whose runs it continues.
    formerly: Annotated[
        list[Text] | None, BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
    ] = None
    schedule: Annotated[Schedule, short_for("frequency")] = Schedule()

    @property
    def days_to_review(self) -> int:
        return self.schedule.lag_days

    @model_validator(mode="after")
    def _query_is_described(self) -> Self:
        if not self.source.query:
            return self
        named = self.columns.model_fields_set if self.columns else ()
        for is_given, setting in (
            (self.columns, "columns: the columns that hold actual, predicted and exposure"),
            (self.predicted_is or self.tariff, "predicted_is: rate, or total if the predictions include exposure"),
            (self.development, "development: mature, or a pattern"),
            ("actual" in named, "columns.actual"),
            ("predicted" in named or self.tariff, "columns.predicted"),
        ):
            if not is_given:
                raise ValueError(f"a source with a query needs {setting}")
        return self


class Mailing(Frozen):
    """The settings that mailing a failure needs, even when the rest of the file is invalid."""

    output: Annotated[Text, AfterValidator(_location)] = Field("runs", validate_default=True)
    email: Email | None = None
    report: Branding = Branding()

    @model_validator(mode="after")
    def _mail_keeps_its_tokens_in_the_output(self) -> Self:
        if self.email:
            self.email.smtp.keep_tokens_in(self.output)
        return self


class Config(Mailing):
    history: Annotated[Database | None, short_for("url")] = None
    keep_extracts_days: int | None = Field(None, ge=0)
    models: dict[Text, ModelConfig] = Field(min_length=1)
    prices: dict[Text, Price] = {}
    paper: PaperSettings | None = None  # the committee's paper on all models; if unset, Airflow makes no paper
    # The address at which `output`/_site is served.
    site_url: Annotated[Text, AfterValidator(_web_address)] | None = None
    synthetic: bool = False  # labels every report as made from synthetic data
    _sections: dict[str, Any] = PrivateAttr({})  # the unvalidated settings of every model in the file
    _folder: Path | None = PrivateAttr(None)

    @property
    def all_models(self) -> list[str]:
        """Every model in the file, also where only one was loaded."""
        return list(self._sections or self.models)

    def settings_of(self, model: str) -> ModelConfig | None:
        """The settings of any model in the file, even one that was not loaded, or None if they hold a mistake."""
        if model not in self.models:
            with suppress(ValidationError, InputError):
                return ModelConfig.model_validate(self._sections.get(model), context={"folder": self._folder})
        return self.models.get(model)

    @model_validator(mode="after")
    def _note_all_models(self, info: ValidationInfo) -> Self:
        self._sections, self._folder = (info.context or {}).get("all_models", {}), config_folder(info)
        return self

    @model_validator(mode="after")
    def _former_names_are_free(self) -> Self:
        for name, model in self.models.items():
            if taken := set(model.formerly or ()) & {*self.models, *self.all_models}:
                raise ValueError(f"models.{name}.formerly names {min(taken)}, which is still under models")
        return self

    @model_validator(mode="after")
    def _paper_can_be_mailed(self) -> Self:
        if self.paper and self.paper.mail and not self.email:
            raise ValueError("paper.mail needs an `email:` section")
        return self

    @model_validator(mode="after")
    def _prices_are_made_of_models(self) -> Self:
        for name, price in self.prices.items():
            for model, role in price.roles:
                if model not in self.all_models:
                    raise ValueError(f"prices.{name} names {model!r}, which is not under models")
                if model in self.models and not suits(role, self.models[model].traits):
                    family = self.models[model].family
                    raise ValueError(f"prices.{name} gives {model} as a {role} model, but its family is {family}")
        return self
