"""The result of an assessment, as stored in result.json. A figure that does not apply is null."""

from collections.abc import Callable
from datetime import date
from typing import Any, Self

from pydantic import model_validator

from drift_tasks.assessment import earlier_formats
from drift_tasks.assessment.gains import ActionGain, Gain, RefitGain
from drift_tasks.assessment.impact import Impact
from drift_tasks.assessment.outlook import Outlook
from drift_tasks.assessment.proposal import ProposedRow
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import Indexation, LargeLosses, Recalibration
from drift_tasks.decision.advice import Action, Advice, advise
from drift_tasks.decision.changes import Change
from drift_tasks.decision.context import DriftKinds, Pooling, Power, TextbookStep, Trend, Triggers
from drift_tasks.decision.effects import Effect, loadings_worked
from drift_tasks.decision.evidence import (
    Evidence,
    GiniResult,
    Role,
)
from drift_tasks.decision.findings import Finding
from drift_tasks.decision.remedy import BriefItem, RateChange
from drift_tasks.decision.review import Condition, FollowUp, PeriodFigures, Review
from drift_tasks.decision.rule import Decision
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import PeriodsRead
from drift_tasks.decision.verdict import Verdict
from drift_tasks.decision.watch import WatchList, watch_list
from drift_tasks.families import WithFamily
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.sources.window import WindowInfo
from drift_tasks.stats.autocalibration import Autocalibration
from drift_tasks.stats.contest import Contest
from drift_tasks.stats.gini import AdjustedGini
from drift_tasks.stats.level import Correction, Level
from drift_tasks.stats.loadings import Interim
from drift_tasks.stats.murphy import Murphy

FORMAT_VERSION = 3
METHOD_VERSION = 4  # rises whenever the same data would give another figure or verdict

# These stand in the JSON with every key null rather than as one null, so a script can always read `ae.ratio`.
_ALWAYS_NESTED: dict[tuple[str, ...], type[Frozen]] = {
    ("ae",): Level,
    ("recalibration",): Correction,
    ("gini",): GiniResult,
    ("gini", "adjusted"): AdjustedGini,
    ("gain",): Gain,
    ("gain", "recalibrate"): ActionGain,
    ("gain", "refit"): RefitGain,
    ("murphy",): Murphy,
    ("autocalibration",): Autocalibration,
}


class ModelFacts(WithFamily):
    title: str | None
    version: str
    owner: str | None
    currency: str
    outcome: str | None
    trained_until: date | None
    out_of_fold: bool
    important_features: list[str]
    large_losses: LargeLosses | None
    indexation: Indexation | None
    seasonal_factors: list[float] | None
    recalibrations: list[Recalibration]
    seed: int
    mean_claim_cost: float | None = None
    feature_titles: dict[str, str] = {}


class DevelopmentFacts(Frozen):
    raw_ae: float | None
    reported_share: float


class Result(Decision, Evidence):
    format_version: int = FORMAT_VERSION
    method_version: int = 1  # results of method 1 did not store this field
    textbook_verdict: Verdict | None
    textbook_step: TextbookStep | None
    drift_kinds: DriftKinds
    triggers: Triggers
    power: Power | None
    is_weak_evidence: bool = False  # an OK on so few data that a large drift could have gone unseen; set by `advised`
    is_mostly_trend: bool = False  # the level is off, and more by a trend than by a step; set by `advised`

    run: RunInfo
    model: ModelFacts
    thresholds: Thresholds
    windows: dict[Role, WindowInfo]

    ae: Level | None
    development: DevelopmentFacts
    changes: list[Change] = []  # the rate changes asked for now, on top of those already recorded as live
    interim: Interim | None = None  # how much of the mispricing the segment loadings in `changes` remove
    impact: Impact | None = None  # how far customers' prices would move, where there are changes or a REFIT
    brief: list[BriefItem]  # where the model is wrong, likely causes first
    rate_change: RateChange | None

    pooled: Pooling | None = None  # None with no verdict
    gain: Gain | None = None  # None with no verdict
    outlook: Outlook | None = None  # what the mix of business implies; set only if claims are immature or missing
    challenger: Contest | None = None
    effects: list[Effect] = []  # whether each recorded change that is in force has worked, oldest first
    proposed_tariff: list[ProposedRow] = []  # empty unless there is a rating table and a verdict
    trend: Trend
    figures: PeriodFigures | None
    reference_figures: PeriodFigures | None
    read: PeriodsRead = PeriodsRead()
    last: Review | None
    open_actions: list[Action]  # the actions that earlier periods called for and that are still open
    conditions: list[Condition] = []  # the conditions attached to `changes`
    watch_list: WatchList = WatchList()
    advice: Advice = Advice(review=Review())  # the verdict, its sign-off and the open actions; set by `advised`
    retired: dict[str, Any] = {}  # figures of an earlier format that have no place in this one, by their old keys

    @property
    def period(self) -> Span | None:
        """The period that the run is for. If its claims are too undeveloped, the monitor window is an earlier one."""
        return self.run.too_young.period if self.run.too_young else self.windows["monitor"].period

    @property
    def reasons(self) -> list[Finding]:
        """The findings of the step of the decision rule that gave the verdict."""
        return [finding for question in self.questions if question.step == self.step for finding in question.findings]

    @property
    def factor_to_apply(self) -> float | None:
        """The factor asked for on the whole book; None if any segment is loaded. For a 0/1 outcome, it is on odds."""
        if self.changes:
            return None if any(change.where for change in self.changes) else self.changes[0].factor
        is_asked = self.verdict == "RECALIBRATE" or (self.verdict == "REFIT" and self.level_is_off)
        return self.recalibration.to_apply if self.recalibration and is_asked else None

    def advised(self, earlier: Advice | None, **known: Any) -> Self:
        """Adds the advice, the watch list and how to read the verdict. `known` holds further `Review` fields."""
        watched, window = watch_list(self, self, self.brief, self.thresholds), self.windows["monitor"]
        is_ok, triggers = self.verdict == "OK", self.triggers
        follow_ups: dict[FollowUp, object] = {
            "factor_not_applied": window.unapplied,
            "factor_pending": is_ok and any(change.reach == "not_yet" for change in window.recalibrations),
            "watch_list": is_ok and watched,
            "retraining_trigger": is_ok and (triggers.too_old or triggers.shifted_important_features),
        }
        review = Review(
            period=self.period.last if self.period else None,
            version=self.model.version,
            verdict=self.verdict,
            factor=self.factor_to_apply if self.verdict == "RECALIBRATE" else None,
            changes=self.changes,
            conditions=self.conditions,
            follow_ups=[name for name, is_due in follow_ups.items() if is_due],
            allows_for=[each.start for each in self.model.recalibrations if each.start not in window.unapplied],
            unapplied=window.unapplied,
            loadings_worked=loadings_worked(self.effects) if self.verdict != "REFIT" else [],
            **known,
        )
        advice = earlier.then(review) if earlier else advise(review)
        applied = [action.identity for action in advice.closed if action.closed == "applied"]
        left = [action for action in advice.before if not action.interim and action.identity not in applied]
        level = self.pooled and self.pooled.level
        readings = {
            "is_weak_evidence": is_ok and bool(self.power and self.power.is_weak(self.gini, self.thresholds)),
            "is_mostly_trend": bool(level and any(map(level.is_mostly_trend, self.reasons))),
        }
        return self.model_copy(update={"watch_list": watched, "advice": advice, "open_actions": left} | readings)

    def to_dict(self) -> dict[str, Any]:
        document = self.model_dump(mode="json")
        for (*parents, key), kind in _ALWAYS_NESTED.items():
            holder = document[parents[0]] if parents else document
            holder[key] = holder[key] or dict.fromkeys(kind.model_fields)
        return document

    @model_validator(mode="wrap")
    @classmethod
    def _with_advice(cls, document: Any, validate: Callable[[Any], Self]) -> Self:
        """Works out the advice of a result of format 1 or 2, which did not store it."""
        result = validate(document)
        if result.format_version < 3 and "advice" not in result.model_fields_set:
            return result.advised(Advice(review=Review(), actions=result.open_actions))
        return result

    @model_validator(mode="before")
    @classmethod
    def _from_dict(cls, document: dict[str, Any]) -> dict[str, Any]:
        document = earlier_formats.upgraded(document)

        def collapsed(value: Any, *path: str) -> Any:
            if path not in _ALWAYS_NESTED or not isinstance(value, dict):
                return value
            inner = {key: collapsed(figure, *path, key) for key, figure in value.items()}
            return inner if any(figure is not None for figure in inner.values()) else None

        return document | {key: collapsed(document[key], key) for key, *_ in _ALWAYS_NESTED if key in document}

    def __repr__(self) -> str:
        return f"<Result {self.verdict}" + (f", A/E {self.ae.ratio:.3f}>" if self.ae else ">")

    __str__ = __repr__
