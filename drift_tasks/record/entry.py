"""What the history keeps of a run, and of the decisions on it: all that is needed without opening its folder."""

import hashlib
import json
from datetime import date, datetime, timedelta
from math import isclose
from typing import Any, Self

from pydantic import ConfigDict

from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Mode, Recalibration
from drift_tasks.decision.advice import Reason
from drift_tasks.decision.changes import Change
from drift_tasks.decision.review import PeriodFigures, Review, SignOff
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.record.folder import Inputs
from drift_tasks.record.totals import periods_in
from drift_tasks.stats.challenger import Duel

# A team that also writes a change into its configuration may round the factor, or give another day of that month.
_SAME_FACTOR = 0.001
_SAME_START = timedelta(days=31)


class WentLive(Frozen):
    """A person's record that a run's changes are in production. It replaces any earlier such record on that run."""

    by: str
    at: datetime
    changes: list[Recalibration]  # empty if this withdraws the earlier record
    reason: str = ""


def is_same(one: Recalibration, other: Recalibration) -> bool:
    if (one.where or None) != (other.where or None):
        return False
    is_near = abs(one.start - other.start) <= _SAME_START and isclose(one.factor, other.factor, abs_tol=_SAME_FACTOR)
    return one.start == other.start or is_near


class Checks(Frozen):
    """The settings that decide how much drift a run can find."""

    features: list[str] = []
    thresholds: dict[str, float] = {}
    allowances: dict[str, Any] | None = None  # the settings that can explain an error away; None if not recorded

    @classmethod
    def of(cls, inputs: Inputs) -> Self:
        configuration = inputs.configuration
        allowed = {key: configuration.get(key) for key in ("large_losses", "indexation", "seasonal_factors", "events")}
        for name, feature in configuration.get("features", {}).items():
            allowed[f"features.{name}.bands"] = feature.get("bands")
            allowed[f"features.{name}.unpriced"] = not feature.get("priced", True)
        spec, used = inputs.spec, {key: value for key, value in allowed.items() if value}
        return cls(features=list(spec.features), thresholds=spec.thresholds.model_dump(), allowances=used)


class Entry(Frozen):
    """One run. An entry that was stored without some of these fields is made again, if its folder is still there."""

    model_config = ConfigDict(extra="ignore")

    run_id: str
    model: str
    formerly: list[str] = []  # the model's earlier names
    version: str
    period: Period
    matured: Period | None = None  # the earlier period that the run judged, if its own claims were too undeveloped
    reference: Span
    reference_overridden: bool = False
    other_length: bool = False  # the period's length differs from the model's usual one
    send_off: bool = False  # Send was turned off in Airflow's form, so the run must not undo a sign-off
    mode: Mode = "routine"
    as_at: date
    extracted_at: datetime
    verdict: Verdict
    escalate: bool = False
    factor: float | None = None  # the factor that would balance the book, whatever the verdict
    trend_alarm: bool | None = None
    digest: str
    folder: str  # the run's folder, relative to `output`
    figures: PeriodFigures | None = None
    reference_figures: PeriodFigures | None = None
    # The evidence on a challenger is kept as it was, since a new challenger may have been fitted on this period.
    duel: Duel | None = None
    recalibrations: list[Recalibration]
    sealed_review: Review
    first: Span | None = None  # the model version's first reference, from which periods are pooled
    totals: dict[str, str] = {}  # the file name of each period's totals that the run stored, by the period's key
    changed: list[Span] = []  # the periods whose data have changed since an earlier run read them
    corrected: list[Span] = []  # the periods in `changed` whose claims were already fully developed
    causes: list[str] = []  # the features named in the findings that gave the verdict
    checks: Checks = Checks()
    known_to: date | None = None  # the day on which the claims data end, if that is before the as-at date
    rows: int = 0
    found_faults: bool = False  # the data checks found faults in the period's data

    # The fields below can change after the run's folder is sealed (made final), so they are derived on each read.
    sign_offs: list[SignOff] = []  # oldest first, with those carried over from other runs
    went_live: list[WentLive] = []  # oldest first. The last one stands
    # A sign-off on an earlier run that no longer holds, since this run's evidence differs materially.
    lapsed: SignOff | None = None
    # If the sign-off was carried over, the changes that the signed run asked for.
    signed_for: list[Change] | None = None
    superseded_by: str | None = None  # the id of the period's run that is used in place of this one
    set_aside: Reason | None = None

    @classmethod
    def of(cls, inputs: Inputs, result: Result, folder: str, totals: dict[str, str]) -> Self:
        window = result.windows["monitor"]
        return cls(
            run_id=inputs.run_id,
            model=inputs.info.model,
            formerly=inputs.configuration.get("formerly") or [],
            version=result.model.version,
            period=inputs.periods["monitor"],
            matured=window.period.last if window.period and inputs.info.too_young else None,
            reference=inputs.periods["reference"],
            reference_overridden=inputs.reference_overridden,
            other_length=inputs.other_length,
            send_off=inputs.send_off,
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
            duel=result.challenger and result.challenger.duel,
            recalibrations=result.model.recalibrations,
            first=inputs.periods.get("first", inputs.periods["reference"]) if result.verdict != "NO_VERDICT" else None,
            totals=totals,
            changed=inputs.changed,
            corrected=inputs.corrected,
            sealed_review=result.advice.review,
            causes=sorted({finding.feature for finding in result.reasons if finding.feature}),
            checks=Checks.of(inputs),
            known_to=window.known_to,
            found_faults=bool(window.faults),
            rows=result.facts["monitor"].rows,
        )

    @property
    def sign_off(self) -> SignOff | None:
        return self.sign_offs[-1] if self.sign_offs else None

    @property
    def live_changes(self) -> list[Recalibration]:
        """The changes that a person has recorded in answer to this run."""
        return self.went_live[-1].changes if self.went_live else []

    @property
    def review(self) -> Review:
        decided = {"sign_off": self.sign_off, "lapsed": self.lapsed, "signed_for": self.signed_for}
        return self.sealed_review.model_copy(update=decided)

    @property
    def periods_read(self) -> set[Period]:
        """The run's own period, and the earlier periods that the run read from the warehouse."""
        return {self.period, *periods_in(self.totals)}

    @property
    def in_brief(self) -> Review:
        """The run's review cut down to its verdict, factor, figures, sign-off and conditions, for later periods."""
        has_factor = "RECALIBRATE" in (self.verdict, self.in_force)
        factor = ((self.sign_off and self.sign_off.factor) or self.factor) if has_factor else None
        return Review(
            period=self.period,
            version=self.version,
            verdict=self.verdict,
            factor=factor,
            figures=self.figures,
            sign_off=self.sign_off,
            conditions=self.sealed_review.conditions,
        )

    @property
    def judged(self) -> Period:
        """The period that the run's figures and verdict describe."""
        return self.matured or self.period

    @property
    def is_signed(self) -> bool:
        return self.review.is_signed

    @property
    def in_force(self) -> Verdict:
        return self.review.in_force

    @property
    def is_trial_length(self) -> bool:
        """Whether the run is a mere trial: nobody has signed it, and its period is not of the model's usual length."""
        return self.other_length and not self.is_signed

    @property
    def counts(self) -> bool:
        """Whether later periods build on this run. At most one run counts for each model version and period."""
        return not (self.superseded_by or self.set_aside)

    @property
    def only_charted(self) -> bool:
        """Whether a backfill ran the period only to chart its figures, since it does not come after its reference."""
        failed_its_checks_alone = self.period == self.reference and not self.figures
        return self.verdict == "NO_VERDICT" and self.period.start < self.reference.end and not failed_its_checks_alone


def result_digest(result: Result) -> str:
    """A hash of the verdict and main figures. It omits dates, mode, resampling and wording, so that a rerun matches."""
    ae, gini, murphy = result.ae, result.gini, result.murphy
    figures = [
        *([ae.actual, ae.expected] if ae else []),
        *([gini.reference, gini.monitor] if gini else []),
        *([murphy.deviance] if murphy else []),
        *(drift.psi for _, drift in sorted(result.features.items())),
    ]
    if result.method_version > 1 and result.verdict == "RECALIBRATE" and result.recalibration:
        # The factor pools several periods, so it can change while this period's figures do not.
        figures.append(result.recalibration.to_apply)
    if result.method_version > 3:
        figures += [figure for change in result.changes for figure in (change.factor, change.trend or 0)]
    identity = [
        result.model.version,
        result.windows["reference"].period,
        result.verdict,
        result.step,
        result.escalate,
        sorted(blocker.cause for blocker in result.blockers),
        bool(result.trend.alarm),
        sorted(result.features),
        # Rounded, since another worker's processor may differ in the last bits.
        [f"{round(figure, 12) + 0.0:.7g}" for figure in figures],
    ]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()
