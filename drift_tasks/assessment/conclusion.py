"""Applies the decision rule to a run's statistics and the model's earlier periods, and assembles the result."""

from math import exp, log
from typing import Any

from drift_tasks.assessment.gains import gains
from drift_tasks.assessment.measured import Measured
from drift_tasks.assessment.outlook import outlook
from drift_tasks.assessment.privacy import published
from drift_tasks.assessment.proposal import proposed_table
from drift_tasks.assessment.result import METHOD_VERSION, DevelopmentFacts, ModelFacts, Result
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.assessment.targeting import targeted
from drift_tasks.assessment.totalling import entries_in_force
from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.blockers import blockers
from drift_tasks.decision.changes import Change
from drift_tasks.decision.context import Pooling, drift_kinds, pooling, power, textbook, trend, triggers
from drift_tasks.decision.effects import effects
from drift_tasks.decision.evidence import Evidence, Role
from drift_tasks.decision.remedy import CellOf, brief, quoted, rate_change
from drift_tasks.decision.replay import unsupported_calls
from drift_tasks.decision.review import MOST_PERIODS_SHOWN, PeriodFigures, Review
from drift_tasks.decision.rule import Decision, Judgement, conditions, decide, judge, without_verdict
from drift_tasks.decision.timeline import Timeline
from drift_tasks.periods import Period
from drift_tasks.sources.window import WindowInfo
from drift_tasks.stats.estimate import Estimate
from drift_tasks.stats.level import Correction, odds_for

_BOTH: tuple[Role, Role] = ("monitor", "reference")


def conclude(
    spec: ModelSpec,
    info: RunInfo,
    before: Measured,
    now: Measured,
    evidence: Evidence,
    timeline: Timeline,
    cell_of: CellOf,
) -> Result:
    limits, monitor = spec.thresholds, evidence.monitor
    period = monitor.period.last if monitor.period else None
    stops = blockers(evidence, timeline, limits)
    judged = None
    if timeline.periods and not stops:
        judged = judge(timeline, limits)
        judged = judged.diagnosed(quoted(judged, evidence, cell_of), limits.alpha)
        if judged.verdict == "REFIT":
            before.release_rows()  # fitting loadings takes the most memory, and needs only the monitor's rows
        decision = decide(judged, evidence, limits)
        found = _with_a_verdict(spec, now, evidence, judged, decision, cell_of)
    else:
        decision = without_verdict(stops, evidence, timeline, limits)
        found = dict.fromkeys(("recalibration", "power", "rate_change"))
        found |= {"brief": [], "outlook": outlook(spec, before.window, now.window, timeline, stops)}

    verdict, failed = decision.verdict, {stop.window for stop in stops if stop.cause != "not_after_reference"}
    figures, reference_figures = (None if role in failed else _figures(evidence, role) for role in _BOTH)
    series = _earlier_periods(timeline, reference_figures, period)
    series += [Review(period=period, verdict=verdict, figures=figures)] if period else []
    textbook_verdict, textbook_step = textbook(evidence, limits)
    model, has_amounts = _model_facts(spec), spec.traits.has_amounts
    windows: dict[Role, WindowInfo] = {
        "reference": published(before.window.info, evidence.reference.excess, has_amounts=has_amounts),
        "monitor": published(now.window.info, monitor.excess, has_amounts=has_amounts),
    }
    result = Result(
        **dict(evidence) | found,
        **dict(decision),
        conditions=conditions(decision, timeline, limits),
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
        run=info,
        model=model,
        thresholds=limits,
        windows=windows,
        ae=monitor.ae,
        development=DevelopmentFacts(raw_ae=monitor.raw_ae, reported_share=monitor.reported_share),
        trend=trend(judged, series),
        figures=figures,
        reference_figures=reference_figures,
        read=timeline.read,
        last=timeline.last,
        open_actions=[],
    )
    unsupported = unsupported_calls(timeline, limits)
    return result.advised(timeline.advice, weaker_checks=timeline.weaker_checks, unsupported=unsupported)


def _with_a_verdict(
    spec: ModelSpec, now: Measured, evidence: Evidence, judged: Judgement, decision: Decision, cell_of: CellOf
) -> dict[str, Any]:
    """The fields of a result that need a verdict: the changes to ask for, their causes, and what they would gain."""
    timeline, limits, window, ae = judged.timeline, spec.thresholds, now.window, evidence.monitor.ae
    pooled, correction = pooling(judged), evidence.recalibration
    if (level := pooled.level) and (timeline.repeated or timeline.pending_factor != 1 or timeline.event_load):
        correction = _correction(evidence, level.factor, level.factor_low, level.factor_high)
    whole_book = _whole_book(evidence, timeline, pooled, correction) if correction and decision.level_is_off else None
    asked, moves = targeted(spec, now, judged, whole_book), [cause.move for cause in judged.causes]
    drift = next((move.since_onset for move in moves if move.finding.escalates), None)
    before_drift = [totals for each in drift.earlier[1:] for totals in each.effects] if drift else []
    return {
        "recalibration": correction,
        "changes": asked.changes,
        "interim": asked.interim,
        "impact": asked.impact,
        "power": power(judged, limits, has_amounts=spec.traits.has_amounts),
        "brief": brief(judged.causes, evidence, limits),
        "rate_change": rate_change(evidence, asked.parts or [move.bins for move in moves if move.bins], cell_of),
        "pooled": pooled,
        "effects": effects(entries_in_force(window.info), timeline.effect_totals, before_drift, limits),
        "gain": gains(spec, window, judged, ae.ratio, correction, pooled) if ae else None,
        "proposed_tariff": proposed_table(spec, spec.tariff, window, judged, asked.changes) if spec.tariff else [],
    }


def _whole_book(evidence: Evidence, timeline: Timeline, pooled: Pooling, now: Correction) -> Change:
    """The whole-book factor and trend projected for new business. With no projection, the factor is that of `now`."""
    needed, trend = pooled.level and pooled.level.new_business, {}
    if needed:
        now = _correction(evidence, needed.factor.value, needed.factor.low, needed.factor.high) or now
    if needed and needed.trend:
        response = timeline.periods[-1].levels[-1].response  # converts a trend in a 0/1 outcome to one in its odds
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
    """The latest reviews before `now`, of periods as long as it. The reference is added if it has no verdict itself."""
    known = {each.period: each for each in timeline.reviews if each.period}
    if reference:
        stored = known.get(reference.period)
        if not stored or stored.verdict == "NO_VERDICT":
            known[reference.period] = Review(period=reference.period, figures=reference)
    earlier = [known[period] for period in sorted(known) if now and period.months == now.months and period < now]
    return earlier[-MOST_PERIODS_SHOWN:]


def _correction(evidence: Evidence, factor: float, low: float, high: float) -> Correction | None:
    """Turns a factor on the tested outcome (the 0s, with `complement`) into a correction of the outcome as given."""
    own, tested, given = evidence.recalibration, evidence.monitor.level, evidence.monitor.ae
    if not (own and tested and given):
        return own
    if own.odds_factor is None:
        return Correction(factor=factor, low=low, high=high, intercept_change=log(factor))
    factors = [factor, low, high]
    if evidence.complement:
        # The test counted the 0s. Their odds are the inverse of those of the 1s, and their excess is a shortfall of 1s.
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
