"""What the history keeps of a run: all that later runs and the site need, without opening its folder."""

from datetime import date, datetime
from typing import Any, Self

from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Mode, Recalibration
from drift_tasks.decision.memory import EarlierVerdict, PeriodFigures, SignOff
from drift_tasks.decision.set_aside import Reason
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.record.digest import result_digest
from drift_tasks.record.inputs import Inputs
from drift_tasks.stats.level import Level


class Entry(Frozen):
    run_id: str
    model: str
    version: str
    period: Period
    reference: Span
    reference_overridden: bool = False
    other_length: bool = False  # than the periods in which the model is monitored
    mode: Mode = "routine"
    as_at: date
    extracted_at: datetime
    verdict: Verdict
    escalate: bool = False
    factor: float | None = None  # that would balance the book, whatever the verdict
    trend_alarm: bool | None = None
    digest: str
    folder: str  # under `output`
    figures: PeriodFigures | None = None
    reference_figures: PeriodFigures | None = None
    level: Level | None = None
    raw_ae: float | None = None
    recalibrations: list[Recalibration]
    restated_for: list[date] = []  # the starts of those that its figures include, even if they came after its period
    unapplied: list[date] = []  # the starts of those that the run found missing from the predictions
    features: list[str] = []
    thresholds: dict[str, float] = {}
    allowances: dict[str, Any] | None = None  # the settings that can explain an error away; None if not recorded
    known_to: date | None = None  # where its claims stop before the as-at date
    rows: int = 0
    found_faults: bool = False  # in the load of its period

    # These change after the seal, and `precedence.settle` works them out.
    sign_offs: list[SignOff] = []  # oldest first, with those carried over from other runs
    superseded_by: str | None = None  # the run that took its place, or that it could not displace
    set_aside: Reason | None = None

    @classmethod
    def of(cls, inputs: Inputs, result: Result, folder: str) -> Self:
        window = result.windows["monitor"]
        return cls(
            run_id=inputs.run_id,
            model=inputs.info.model,
            version=result.model.version,
            period=inputs.periods["monitor"],
            reference=inputs.periods["reference"],
            reference_overridden=inputs.reference_overridden,
            other_length=inputs.other_length,
            mode=inputs.info.mode,
            as_at=inputs.info.as_at,
            extracted_at=inputs.extracted_at,
            verdict=result.verdict,
            escalate=result.escalate,
            factor=result.recalibration and result.recalibration.to_apply,
            trend_alarm=result.trend.alarm,
            digest=result_digest(result),
            folder=folder,
            figures=result.figures,
            reference_figures=result.reference_figures,
            level=result.facts["monitor"].level,
            raw_ae=result.development.raw_ae,
            recalibrations=result.model.recalibrations,
            restated_for=[each.start for each in window.recalibrations if each.reach in ("at_renewal", "at_once")],
            unapplied=window.unapplied,
            features=list(result.features),
            thresholds=result.thresholds.model_dump(),
            allowances=_allowances(inputs.configuration),
            known_to=window.known_to,
            found_faults=bool(window.faults),
            rows=result.facts["monitor"].rows,
        )

    @property
    def sign_off(self) -> SignOff | None:
        return self.sign_offs[-1] if self.sign_offs else None

    @property
    def is_signed(self) -> bool:
        """A person stands behind it. A rejection is no such thing."""
        return self.sign_off is not None and self.sign_off.decision != "reject"

    @property
    def in_force(self) -> Verdict:
        return (self.sign_off and self.sign_off.verdict) or self.verdict

    @property
    def counts(self) -> bool:
        """It is the one run that speaks for its version and period."""
        return not (self.superseded_by or self.set_aside)

    @property
    def refit_overridden(self) -> bool:
        return self.verdict == "REFIT" and self.in_force != "REFIT"

    @property
    def allows_for(self) -> list[date]:
        """The starts of the recalibrations that its predictions included."""
        begun = [each.start for each in self.recalibrations if each.start < self.period.end]
        return [start for start in (*begun, *self.restated_for) if start not in self.unapplied]

    @property
    def only_charted(self) -> bool:
        """A backfill ran it for its figures, although it does not come after its reference."""
        if (
            self.period == self.reference and not self.figures
        ):  # it was to be judged on its own, but its data were unfit
            return False
        return self.verdict == "NO_VERDICT" and self.period.start < self.reference.end

    def as_earlier(self) -> EarlierVerdict:
        factor = (self.sign_off and self.sign_off.factor) or self.factor
        return EarlierVerdict(
            period=self.period,
            version=self.version,
            verdict=self.verdict,
            factor=factor if "RECALIBRATE" in (self.verdict, self.in_force) else None,
            sign_off=self.sign_off,
        )


def _allowances(configuration: dict[str, Any]) -> dict[str, Any]:
    found = {key: configuration.get(key) for key in ("large_losses", "indexation", "seasonal_factors")}
    for name, feature in configuration.get("features", {}).items():
        found[f"features.{name}.bands"] = feature.get("bands")
        found[f"features.{name}.unpriced"] = not feature.get("priced", True)
    return {key: value for key, value in found.items() if value}
