"""Applies the rule to a run's evidence and its history, and assembles the result."""

from math import log

from drift_tasks.assessment.result import METHOD_VERSION, DevelopmentFacts, ModelFacts, Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import blockers
from drift_tasks.decision.context import drift_kinds, triggers
from drift_tasks.decision.evidence import Evidence, Role
from drift_tasks.decision.findings import MOVE_STEPS
from drift_tasks.decision.memory import Estimate, Memory, PastPeriod, PeriodFigures
from drift_tasks.decision.power import power
from drift_tasks.decision.remedy import BriefItem, brief, rate_change
from drift_tasks.decision.rule import Decision, Past, decide
from drift_tasks.decision.textbook import textbook
from drift_tasks.decision.trend import Trend
from drift_tasks.periods import Period
from drift_tasks.sources.window import WindowInfo


def conclude(
    spec: ModelSpec, info: RunInfo, windows: dict[Role, WindowInfo], evidence: Evidence, memory: Memory
) -> Result:
    limits, monitor = spec.thresholds, evidence.monitor
    period = monitor.period.last if monitor.period else None
    unfit = {b.window for b in blockers(evidence, limits) if b.cause != "not_after_reference"}
    figures, reference_figures = (None if role in unfit else _figures(evidence, role) for role in _BOTH)
    earlier = _earlier_periods(memory, reference_figures, period)
    refits = [action for action in memory.open_actions if action.in_force == "REFIT" and action.version == spec.version]
    applied = sorted((each.period or Period.containing(each.start, 3), each.factor) for each in spec.recalibrations)
    # Periods from before the reference are charted but not tested: they may be in sample.
    tested = [each.figures for each in earlier if each.figures and each.verdict != "NO_VERDICT"]
    past = Past(
        series=[*tested, figures] if figures else [],
        open_refit=refits[0] if refits and info.rolling_reference else None,
        recalibrations={start: factor for start, factor in applied if not period or start.start < period.end},
        accepted=memory.accepted,
        seasons_configured=spec.seasonal_factors is not None,
    )
    decision, creeps = decide(evidence, past, limits)
    verdict = decision.verdict
    textbook_verdict, textbook_step = textbook(evidence, limits)
    model = _model_facts(spec)
    return Result(
        **dict(evidence) | ({"recalibration": None} if decision.blockers else {}),
        **dict(decision),
        method_version=METHOD_VERSION,
        textbook_verdict=textbook_verdict,
        textbook_step=textbook_step,
        drift_kinds=drift_kinds(evidence, verdict, decision.questions, limits),
        triggers=triggers(
            evidence,
            verdict,
            limits,
            important=model.important_features,
            trained_until=spec.trained_until,
            today=period.end if period else info.as_at,
        ),
        power=None if decision.blockers else power(evidence, limits, has_amounts=spec.traits.has_amounts),
        run=info,
        model=model,
        thresholds=limits,
        windows=windows,
        ae=monitor.ae,
        development=DevelopmentFacts(raw_ae=monitor.raw_ae, reported_share=monitor.reported_share),
        brief=_brief(evidence, decision, spec),
        rate_change=None if decision.blockers else rate_change(evidence),
        trend=Trend(
            alarm=any(creep.finding.escalates for creep in creeps) if creeps else None,
            creeps=creeps,
            periods=[*earlier, PastPeriod(period=period, verdict=verdict, figures=figures)] if period else [],
        ),
        figures=figures,
        reference_figures=reference_figures,
        last=memory.last,
        open_actions=memory.open_actions,
    )


_BOTH: tuple[Role, Role] = ("monitor", "reference")


def _figures(evidence: Evidence, role: Role) -> PeriodFigures | None:
    facts, gini, is_monitor = evidence.facts[role], evidence.gini, role == "monitor"
    if not (facts.period and facts.ae and facts.level and facts.level.se and facts.shape and gini):
        return None
    rank = gini.monitor_ranking if is_monitor else gini.reference_ranking
    murphy = evidence.murphy if is_monitor else evidence.reference_murphy

    def estimate(value: float | None, se: float | None) -> Estimate | None:
        return Estimate(value=value, se=se) if value is not None and se else None

    return PeriodFigures(
        period=facts.period.last,
        actual=facts.level.actual,
        expected=facts.level.expected,
        ae=facts.ae.ratio,
        gini=rank.gini,
        expected_gini=rank.expected,
        gmcb=murphy and murphy.gmcb,
        lmcb=murphy and murphy.lmcb,
        psi=max((drift.psi for drift in evidence.features.values()), default=None) if is_monitor else None,
        log_ae=estimate(log(facts.level.ratio), facts.level.se),
        gini_ratio=estimate(rank.ratio, rank.ratio_se),
        tilt=estimate(facts.shape.tilt, facts.shape.se),
        bend=estimate(facts.shape.bend, facts.shape.se),
    )


def _earlier_periods(memory: Memory, reference: PeriodFigures | None, now: Period | None) -> list[PastPeriod]:
    """The reference is one point of the series, so its luck counts once however many runs share it."""
    known = {each.period: each for each in memory.past}
    if reference:
        stored = known.get(reference.period)
        if not stored or stored.verdict == "NO_VERDICT":
            known[reference.period] = PastPeriod(period=reference.period, figures=reference)
    return [known[period] for period in sorted(known) if now and period.months == now.months and period < now]


def _brief(evidence: Evidence, decision: Decision, spec: ModelSpec) -> list[BriefItem]:
    if decision.blockers or not evidence.to_reference:
        return []
    moves = [found for question in decision.questions if question.step in MOVE_STEPS for found in question.findings]
    seen_since_reference = any(found.against == "reference" and not found.since for found in moves)
    if evidence.to_anchor and decision.verdict == "REFIT" and not seen_since_reference:
        return brief(evidence.to_anchor, "anchor", spec.thresholds)
    return brief(evidence.to_reference, "reference", spec.thresholds)


def _model_facts(spec: ModelSpec) -> ModelFacts:
    derived = {
        "tweedie_power": spec.tweedie_power if spec.traits.is_compound else None,
        "important_features": [name for name, feature in spec.features.items() if feature.important],
    }
    return ModelFacts(**{name: derived.get(name, getattr(spec, name, None)) for name in ModelFacts.model_fields})
