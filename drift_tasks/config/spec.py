"""What a model predicts and how to judge it: all that an assessment needs, wherever the data come from."""

from datetime import date
from typing import Annotated, Literal, Self, cast

from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat, model_validator

from drift_tasks.config.development import Development
from drift_tasks.config.feature import Feature
from drift_tasks.config.fields import Reason, Text, short_for
from drift_tasks.config.tariff import Tariff
from drift_tasks.decision.load_faults import FaultGroup
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.errors import InputError, Setting
from drift_tasks.families import DEFAULT_TWEEDIE_POWER, WithFamily
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.stats.where import Where

MAX_FEATURES = 500
TARIFF_COLUMNS = {"tariff": "predicted", "challenger_tariff": "challenger"}  # each setting, and the column it replaces

Mode = Literal["routine", "governance"]
USUAL_LAG_DAYS = 30  # from the end of a period to its review


class Columns(Frozen):
    actual: Text = "actual"
    predicted: Text = "predicted"
    exposure: Text | None = None  # without it each row counts once
    policy_id: Text | None = None  # rows with the same id count as one policy in the tests
    claim_count: Text | None = None  # for burning cost, where `actual` is an amount
    date: Text | None = None  # a day in the row's accident month
    challenger: Text | None = None  # a second model's prediction, in the units of `predicted`
    premium: Text | None = None  # the premium earned by a scored row, or written for a whole policy term
    version: Text | None = None  # the version of the model that scored the row
    written_date: Text | None = None  # the day on which the row's term started


class LargeLosses(Frozen):
    cap: PositiveFloat
    predictions: Literal["capped", "uncapped"]
    # The share of uncapped predictions that lies above the cap; if unset, it is estimated from the reference.
    excess_share: float | None = Field(None, ge=0, lt=1)

    @model_validator(mode="after")
    def _share_needs_uncapped(self) -> Self:
        if self.excess_share is not None and self.predictions == "capped":
            raise ValueError("excess_share applies only to uncapped predictions")
        return self


class Indexation(Frozen):
    """Inflation that the model assumes on top of its predictions, which are in the money of `base_date`."""

    annual_rate: float = Field(gt=-0.5, lt=1)
    base_date: date


class Recalibration(Frozen):
    """A rate factor in production, for policy terms written from `written_from` or for all business from `period`."""

    period: Period | None = None
    written_from: date | None = None
    factor: PositiveFloat
    trend: float | None = Field(None, gt=-0.5, lt=1)  # a term written y years on carries factor × (1 + trend)^y
    where: Where | None = None  # the segment that the factor applies to; None for the whole book

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def start(self) -> date:
        return self.written_from or cast(Period, self.period).start

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.period is None) == (self.written_from is None):
            raise ValueError("give either written_from, for terms that start from a day, or period, for the whole book")
        return self


class DeclaredEvent(Frozen):
    """Accident days that a team declares to be no guide to the future."""

    model_config = ConfigDict(serialize_by_alias=True)

    first: date = Field(alias="from")
    last: date = Field(alias="to")
    where: Where | None = None  # None for the whole book
    reason: Reason

    @model_validator(mode="after")
    def _runs_forwards(self) -> Self:
        if self.last < self.first:
            raise ValueError("from must not be after to")
        return self


class KnownGap(Frozen):
    """A team's declaration that what seems a fault in one period's data really happened."""

    period: Span
    reason: Reason
    kind: FaultGroup = "hole"


class Resamples(Frozen):
    routine: int = Field(200, ge=0, le=10_000)
    governance: int = Field(500, ge=0, le=10_000)


class ModelSpec(WithFamily):
    tweedie_power: float = Field(DEFAULT_TWEEDIE_POWER, gt=1, lt=2)
    columns: Columns | None = None
    predicted_is: Literal["rate", "total"] | None = None
    tariff: Tariff | None = None  # scores the rows, in place of `columns.predicted`
    challenger_tariff: Tariff | None = None  # in place of `columns.challenger`
    missing_actual: Literal["refuse", "zero", "unlabelled"] = "refuse"
    features: dict[Text, Annotated[Feature, short_for("type")]] = Field({}, max_length=MAX_FEATURES)
    development: Literal["mature"] | Development | None = None
    large_losses: LargeLosses | None = None
    indexation: Indexation | None = None
    seasonal_factors: list[PositiveFloat] | None = None
    thresholds: Thresholds = Thresholds()
    resamples: Annotated[
        Resamples, BeforeValidator(lambda n: {"routine": n, "governance": n} if isinstance(n, int) else n)
    ] = Resamples()
    seed: int = Field(0, ge=0)

    title: Text | None = None
    version: Text = "1"
    owner: Text | None = None
    currency: str = ""
    mean_claim_cost: PositiveFloat | None = None  # turns a frequency model's claims into money
    outcome: Text | None = None  # what a Bernoulli model counts, in the plural: lapses, sales
    trained_until: date | None = None
    out_of_fold: bool = False
    recalibrations: list[Recalibration] = []
    # The target for the claims that this model covers, used for the indicated rate change.
    target_loss_ratio: float | None = Field(None, gt=0, lt=2)
    # The largest share by which a run's proposed changes may move any one price.
    max_move: float | None = Field(None, gt=0, lt=1)
    known_gaps: list[KnownGap] = []
    events: list[DeclaredEvent] = []

    @property
    def predictions_are(self) -> Literal["rate", "total"]:
        """Whether predictions are rates or totals. With a rating table they are rates, whatever `predicted_is` says."""
        return "rate" if self.tariff else self.predicted_is or "rate"

    @property
    def days_to_review(self) -> int:
        """The days from the end of a period to its review, which a scheduled model takes from its schedule."""
        return USUAL_LAG_DAYS

    @property
    def has_policy_ids(self) -> bool:
        return bool(self.columns and self.columns.policy_id)

    @property
    def development_by_age(self) -> Development | None:
        """The `development` settings, unless they declare the claims mature or give each window a fixed share."""
        development = self.development
        return development if isinstance(development, Development) and not development.reported else None

    def check_event_features(self) -> None:
        if unknown := [name for event in self.events for name in event.where or {} if name not in self.features]:
            raise InputError(Setting("events"), f" names {unknown[0]!r} in where, which is not among the features")

    @model_validator(mode="after")
    def _each_model_has_one_source(self) -> Self:
        named = self.columns.model_dump(exclude_unset=True, exclude_none=True) if self.columns else {}
        for key, column in TARIFF_COLUMNS.items():
            # Once a table is read (it then has a `sha256`), the column is set to name its scores, so both may appear.
            if (tariff := getattr(self, key)) and not tariff.sha256 and column in named:
                raise InputError("give either ", Setting(key), " or ", Setting(f"columns.{column}"), ", not both")
        if self.tariff and self.predicted_is == "total" and "challenger" not in named:
            raise InputError(Setting("tariff"), " gives a rate, so leave ", Setting("predicted_is"), " out")
        return self

    @model_validator(mode="after")
    def _options_suit_the_family(self) -> Self:
        if (self.large_losses or self.indexation) and not self.traits.has_amounts:
            key = "large_losses" if self.large_losses else "indexation"
            raise InputError(Setting(key), " applies to amounts: the gamma and tweedie families")
        if self.mean_claim_cost and (self.traits.has_amounts or self.traits.is_binary):
            raise InputError(Setting("mean_claim_cost"), " applies to claim counts: the poisson family")
        has_cost = self.traits.is_compound or self.mean_claim_cost
        if self.target_loss_ratio and not (has_cost and self.columns and self.columns.premium):
            raise InputError(
                Setting("target_loss_ratio"),
                " needs ",
                Setting("columns.premium"),
                " and a cost of claims: the tweedie family, or poisson with ",
                Setting("mean_claim_cost"),
            )
        development = self.development if isinstance(self.development, Development) else Development()
        if development.amounts and self.traits.per_claim and not development.is_estimated:
            raise ValueError(
                "a severity's pattern describes how its amounts change, so they cannot also be settled: keep one"
            )
        if not self.tariff:  # A table's factors are features too, so the names are checked once it has been read.
            self.check_event_features()
        if self.seasonal_factors is not None and len(self.seasonal_factors) not in (4, 12):
            raise ValueError("seasonal_factors takes 4 quarterly or 12 monthly factors, from January on")
        if 1 in (self.resamples.routine, self.resamples.governance):
            raise ValueError("resamples must be 0, to skip the bootstrap, or at least 2")
        return self
