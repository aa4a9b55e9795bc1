"""The columns and the history that a model needs of its policy and claim tables."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from drift_tasks.config.development import Development
from drift_tasks.config.spec import ModelSpec
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.sources.extras import extra_needs
from drift_tasks.sources.table import Need, feature_needs
from drift_tasks.sources.tariff.scoring import prediction_needs

EndDate = Literal["exclusive", "inclusive"]


@dataclass(frozen=True)
class TableNeeds:
    """What the two tables must hold, and how they are read."""

    spec: ModelSpec
    end_date: EndDate
    tolerance: float
    has_history: bool = False  # a third table holds the history of each claim's amount

    def __post_init__(self) -> None:
        if self.spec.traits.is_binary:
            raise InputError("A model of a 0/1 outcome has no claims table. Give its source one query of scored rows.")
        if self.spec.traits.per_claim and self.spec.predicted_is == "total":
            raise InputError(
                "With policy and claim tables, a severity model predicts the mean cost of a claim: a rate."
            )

    @property
    def policy_id(self) -> str:
        return (self.spec.columns and self.spec.columns.policy_id) or "policy_id"

    @property
    def predicted(self) -> str:
        return self.spec.columns.predicted if self.spec.columns else "predicted"

    @property
    def development(self) -> Development | None:
        """The development settings; None if the claims are declared mature or their reported shares are given."""
        return Development() if self.spec.development is None else self.spec.development_by_age

    @property
    def reads_amount_of_claims(self) -> bool:
        return self.spec.traits.has_amounts and not self.has_history

    @property
    def policy_needs(self) -> list[Need]:
        dates = [Need("start_date", "day"), Need("end_date", "day"), Need("cancel_date", "day", optional=True)]
        needs = [Need(self.policy_id, "key"), *dates, *prediction_needs(self.predicted, self.spec.tariff)]
        needs += extra_needs(self.spec)
        if self.development and self.development.by:
            needs.append(Need(self.development.by, "categorical"))
        return needs + feature_needs(self.spec, self.policy_id)

    @property
    def claim_needs(self) -> list[Need]:
        needs = [Need("claim_id", "key"), Need(self.policy_id, "key")]
        needs += [Need("accident_date", "day"), Need("report_date", "day")]
        if self.reads_amount_of_claims:
            needs.append(Need("amount", "numeric"))
        else:
            needs.append(Need("amount", "key", optional=True))  # tells a duplicate row from a second, real claim
        if self.development and self.development.by:
            needs.append(Need(self.development.by, "categorical", optional=True))
        if self.development and self.development.claim_type:
            needs.append(Need(self.development.claim_type, "categorical"))
        return needs

    def history_start(self, periods: dict[str, Span], as_at: date) -> date:
        """The first accident date that is needed."""
        starts = [period.start for period in periods.values()]
        if self.development and (self.development.is_estimated or self.development.claim_type):
            starts.append(Period.containing(as_at, 1).shifted(-self.development.history_months).start)
        return min(starts)
