"""Applies the rule to a run's evidence and its history, and assembles the result."""

from collections.abc import Callable
from dataclasses import replace
from math import exp, log

from drift_tasks.assessment.effects import entries_in_force
from drift_tasks.assessment.result import METHOD_VERSION, DevelopmentFacts, ModelFacts, Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.assessment.targeting import Targeted
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import blockers
from drift_tasks.decision.causes import Cause, find_causes
from drift_tasks.decision.changes import Change
from drift_tasks.decision.conditions import conditions
from drift_tasks.decision.context import drift_kinds, triggers
from drift_tasks.decision.effects import effects
from drift_tasks.decision.evidence import Evidence, Role
from drift_tasks.decision.interim import trial_since_onset
from drift_tasks.decision.judgement import Judgement, judge
from drift_tasks.decision.pooling import Pooling, pooling
from drift_tasks.decision.power import power
from drift_tasks.decision.quoting import CellOf, quoted
from drift_tasks.decision.remedy import brief, rate_change
from drift_tasks.decision.replay import unsupported_calls
from drift_tasks.decision.review import PeriodFigures, Review
from drift_tasks.decision.rule import decide, without_verdict
from drift_tasks.decision.tested import strongest
from drift_tasks.decision.textbook import textbook
from drift_tasks.decision.timeline import Timeline
from drift_tasks.decision.trend import trend
from drift_tasks.periods import Period
from drift_tasks.sources.window import WindowInfo
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.level import Correction, odds_for


def conclude(
    spec: ModelSpec,
    info: RunInfo,
    windows: dict[Role, WindowInfo],
    evidence: Evidence,
    timeline: Timeline,
    cell_of: CellOf,
    target: Callable[[Judgement, list[Cause], Change | None], Targeted],
) -> tuple[Result, Judgement | None]:
    limits, monitor = spec.thresholds, evidence.monitor
    period = monitor.period.last if monitor.period else None
    stops = blockers(evidence, timeline, limits)
    judged = quoted(judge(timeline, limits), evidence, cell_of) if timeline.periods and not stops else None
    items, pooled, sensitivity, recalibration = [], None, None, None
    causes = find_causes(strongest(judged.moves), limits.alpha) if judged else []
    if judged:
        decision = decide(judged, causes, evidence, timeline, limits)
        items, pooled = brief(causes, evidence, limits), pooling(timeline, judged)
        sensitivity = power(timeline, judged, limits, has_amounts=spec.traits.has_amounts)
        recalibration = evidence.recalibration
        if (level := pooled.level) and (timeline.repeated or timeline.pending_factor != 1 or timeline.event_load):
            recalibration = _correction(evidence, level.factor, level.factor_low, level.factor_high)
    else:
        decision = without_verdict(stops, evidence, timeline, limits)

    verdict, failed = decision.verdict, {stop.window for stop in stops if stop.cause != "not_after_reference"}
    figures, reference_figures = (None if role in failed else _figures(evidence, role) for role in _BOTH)
    series = _earlier_periods(timeline, reference_figures, period)
    series += [Review(period=period, verdict=verdict, figures=figures)] if period else []
    whole_book = None
    if pooled and recalibration and decision.level_is_off:
        whole_book = _whole_book(evidence, timeline, pooled, recalibration)
    judged = judged and replace(judged, trial=trial_since_onset(timeline, judged, causes))
    asked = target(judged, causes, whole_book) if judged else Targeted([])
    at_fault = asked.parts or [cause.move.bins for cause in causes if cause.move.bins]
    drift = next((cause.move.since_onset for cause in causes if cause.move.finding.escalates), None)
    sound = [totals for window in drift.earlier[1:] for totals in window.effects] if drift else []
    textbook_verdict, textbook_step = textbook(evidence, limits)
    model = _model_facts(spec)
    result = Result(
        **dict(evidence) | {"recalibration": recalibration},
        **dict(decision),
        changes=asked.changes,
        conditions=conditions(decision, timeline, limits),
        interim=asked.interim,
        impact=asked.impact,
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
            today=info.too_young.period.end if info.too_young else period.end if period else info.as_at,
        ),
        power=sensitivity,
        run=info,
        model=model,
        thresholds=limits,
        windows=windows,
        ae=monitor.ae,
        development=DevelopmentFacts(raw_ae=monitor.raw_ae, reported_share=monitor.reported_share),
        brief=items,
        rate_change=None if decision.blockers else rate_change(evidence, at_fault, cell_of),
        pooled=pooled,
        effects=effects(entries_in_force(windows["monitor"]), timeline.effect_totals, sound, limits) if judged else [],
        trend=trend(judged, len(timeline.periods), series),
        figures=figures,
        reference_figures=reference_figures,
        read=timeline.read,
        last=timeline.last,
        open_actions=[],
    )
    return result.advised(
        timeline.advice, weaker_checks=timeline.weaker_checks, unsupported=unsupported_calls(timeline, limits)
    ), judged


_BOTH: tuple[Role, Role] = ("monitor", "reference")


def _whole_book(evidence: Evidence, timeline: Timeline, pooled: Pooling, now: Correction) -> Change:
    """The change that new business needs. A single review projects no trend, so there it is the correction `now`."""
    needed, trend = pooled.level and pooled.level.new_business, {}
    if needed:
        now = _correction(evidence, needed.factor.value, needed.factor.low, needed.factor.high) or now
    if needed and needed.trend:
        response = timeline.periods[-1].levels[-1].response  # a trend of odds moves the outcome by less
        value, *ends = (exp(log(1 + rate) / response) - 1 for _, rate in needed.trend)
        trend = {"trend": value, "trend_low": min(ends), "trend_high": max(ends)}
    low, high = now.interval_to_apply
    return Change(factor=now.to_apply, low=low, high=high, **trend)


def _figures(evidence: Evidence, role: Role) -> PeriodFigures | None:
    facts, gini, is_monitor = evidence.facts[role], evidence.gini, role == "monitor"
    if not (facts.period and facts.ae and facts.level and facts.level.se and gini) or len(facts.period.periods) > 1:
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
    )


def _earlier_periods(timeline: Timeline, reference: PeriodFigures | None, now: Period | None) -> list[Review]:
    """The reviews before `now`. The reference appears once, so its noise counts once however many runs share it."""
    known = {each.period: each for each in timeline.reviews if each.period}
    if reference:
        stored = known.get(reference.period)
        if not stored or stored.verdict == "NO_VERDICT":
            known[reference.period] = Review(period=reference.period, figures=reference)
    return [known[period] for period in sorted(known) if now and period.months == now.months and period < now]


def _correction(evidence: Evidence, factor: float, low: float, high: float) -> Correction | None:
    """Turns a factor on the tested outcome, with its interval, into a correction of the outcome as given."""
    own, tested, given = evidence.recalibration, evidence.monitor.level, evidence.monitor.ae
    if not (own and tested and given):
        return own
    if own.odds_factor is None:
        return Correction(factor=factor, low=low, high=high, intercept_change=log(factor))
    factors = [factor, low, high]
    if evidence.complement:
        # The level is of the other outcome, whose odds are the inverse, and whose excess is this one's shortfall.
        odds = [1 / odds_for(factor, tested, -own.intercept_change) for factor in factors]
        factors = [1 - (factor - 1) * tested.expected / given.expected for factor in factors]
    else:
        odds = [odds_for(factor, tested, own.intercept_change) for factor in factors]
    return Correction(
        factor=factors[0],
        low=min(factors),
        high=max(factors),
        intercept_change=log(odds[0]),
        odds_factor=odds[0],
        odds_low=min(odds),
        odds_high=max(odds),
    )


def _model_facts(spec: ModelSpec) -> ModelFacts:
    derived = {
        "tweedie_power": spec.tweedie_power if spec.traits.is_compound else None,
        "feature_titles": {name: feature.title for name, feature in spec.features.items() if feature.title},
        "important_features": [name for name, feature in spec.features.items() if feature.important],
    }
    return ModelFacts(**{name: derived.get(name, getattr(spec, name, None)) for name in ModelFacts.model_fields})
