"""The decision rule. Each step needs evidence that is both significant and material."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from math import prod

from drift_tasks.decision import questions as ask
from drift_tasks.decision.blockers import Blocker
from drift_tasks.decision.blockers import blockers as find_blockers
from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.findings import VERDICT_OF, Finding, Kind, Question, Step
from drift_tasks.decision.memory import EarlierVerdict, PeriodFigures, Verdict
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.trend import Creep, creeps, same_season_last_year
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period

_MAX_LISTED = 6
_IMPLIES = {Kind.BANDS_MOVED: Kind.LOCAL_MISFIT, Kind.GROSS_MISFIT: Kind.LOCAL_MISFIT, Kind.LEVEL: Kind.LEVEL_TREND}

Subject = tuple[Kind, str | None, str | None]  # with its feature and segment


@dataclass(frozen=True)
class Past:
    """What the rule knows beyond this run's windows."""

    series: list[PeriodFigures] = field(default_factory=list)  # ends with this run, if it has a period
    open_refit: EarlierVerdict | None = None  # given only under a rolling reference, which would otherwise clear it
    recalibrations: dict[Period, float] = field(default_factory=dict)  # oldest first
    accepted: Period | None = None  # where a REFIT was last overridden
    seasons_configured: bool = False


class Decision(Frozen):
    verdict: Verdict
    step: Step | None  # the first step that said yes; None for OK
    escalate: bool
    blockers: list[Blocker]
    questions: list[Question]
    watch: list[Finding]  # short, and ranked
    standing: list[Finding]  # misfit that the reference had too


def decide(evidence: Evidence, past: Past, limits: Thresholds) -> tuple[Decision, list[Creep]]:
    blockers = list(find_blockers(evidence, limits))
    trends = []
    if past.series and not blockers:
        recalibrated = max(past.recalibrations, default=None)
        trends = creeps(past.series, limits, recalibrated=recalibrated, accepted=past.accepted)
    findings = [
        *ask.gini_drops(evidence, limits),
        *ask.band_moves(evidence, limits),
        *sorted(ask.segment_moves(evidence, limits), key=_by_excess),
        *ask.gross_misfit(evidence, limits),
        *(_unless_seasonal(finding, past, limits) for finding in ask.level_error(evidence, limits)),
        *(creep.finding for creep in trends),
    ]
    if past.open_refit:
        findings.append(Finding(kind=Kind.OPEN_REFIT, since=past.open_refit.period, significant=True, material=True))

    questions = [Question(step="0", answer=bool(blockers))]
    for step in list(VERDICT_OF)[1:]:
        yes = _once_each([found for found in findings if found.kind.step == step and found.escalates])
        if step != "open_refit" or yes:
            testable = not blockers and _testable(step, evidence)
            questions.append(
                Question(step=step, answer=bool(yes) if testable else None, findings=yes if testable else [])
            )
    fired = next((question.step for question in questions if question.answer), None)
    verdict = VERDICT_OF[fired] if fired else "OK"

    told = _acted_on(questions)
    weaknesses = [] if blockers else sorted(ask.standing_weaknesses(evidence, limits), key=_by_excess)
    standing = [found for found in weaknesses if _subject(found) not in told]
    if verdict == "REFIT":
        told |= _knock_ons(evidence)
    watch = [] if blockers else sorted((found for found in findings if _watched(found, limits)), key=_by_urgency)
    watch = [found for found in (*watch, *_cautions(evidence, past, limits)) if _subject(found) not in told]
    return Decision(
        verdict=verdict,
        step=fired,
        escalate=verdict == "REFIT" or any(blocker.possible_disaster for blocker in blockers),
        blockers=blockers,
        questions=questions,
        watch=_shortened(_once_each(watch)),
        standing=standing[:_MAX_LISTED],
    ), trends


def _acted_on(questions: list[Question]) -> set[Subject]:
    """What the verdict already speaks of, and so no list need repeat."""
    findings = [found for question in questions for found in question.findings]
    implied = {(_IMPLIES[found.kind], None, None) for found in findings if found.kind in _IMPLIES}
    return {*map(_subject, findings), *implied}


def _knock_ons(evidence: Evidence) -> set[Subject]:
    """The brief already lists what merely follows from a cause."""
    causes = [cause for _, comparison in ask.comparisons(evidence) for cause in comparison.causes]
    return {(Kind.SEGMENT, *knock_on) for cause in causes for knock_on in cause.knock_ons}


def _testable(step: Step, evidence: Evidence) -> bool:
    if step == "1":
        return bool(evidence.gini and evidence.gini.adjusted)
    return step != "2b" or bool(evidence.features)


def _unless_seasonal(level: Finding, past: Past, limits: Thresholds) -> Finding:
    if level.escalates and past.series and not past.seasons_configured:
        last_year = same_season_last_year(past.series, limits)
        if last_year:
            return level.model_copy(update={"kind": Kind.SEASON, "since": last_year})
    return level


def _watched(finding: Finding, limits: Thresholds) -> bool:
    """Significant but short of material, or material but significant only at the routine level."""
    if finding.kind.endswith("_trend"):
        # A slope is looked at again every period, so one sigma would put it on nearly every list.
        return finding.material and (finding.p or 0) < limits.alpha
    return finding.significant or (finding.material and (finding.p or 0) < limits.watch_alpha)


def _cautions(evidence: Evidence, past: Past, limits: Thresholds) -> Iterator[Finding]:
    """What a reviewer should know, though no step of the rule tests it."""
    largest = evidence.monitor.concentration
    if largest and largest.share >= 2 * limits.level_error:
        yield Finding(kind=Kind.FEW_CLAIMS, size=largest.share)
    if evidence.monitor.speed_change:
        yield Finding(kind=Kind.REPORTING_SPEED, size=1 if evidence.monitor.speed_change == "faster" else -1)
    latest_first = list(past.recalibrations.items())[::-1]
    streak = list(takewhile(lambda applied: (applied[1] > 1) == (latest_first[0][1] > 1), latest_first))
    if len(streak) > 1:
        combined = prod(factor for _, factor in streak)
        yield Finding(kind=Kind.REPEATED_RECALIBRATION, size=combined - 1, since=streak[-1][0])
    for name, drift in (*evidence.features.items(), (None, evidence.prediction)):
        if drift.band == "substantial":
            yield Finding(kind=Kind.FEATURE_SHIFT, size=drift.psi, feature=name)


def _shortened(watch: list[Finding]) -> list[Finding]:
    """At most two of a kind, so that a crowd of segments or features cannot push out the rest."""
    kinds = [finding.kind for finding in watch]
    return [finding for at, finding in enumerate(watch) if kinds[:at].count(finding.kind) < 2][:_MAX_LISTED]


def _subject(finding: Finding) -> Subject:
    return finding.kind, finding.feature, finding.segment


def _once_each(findings: list[Finding]) -> list[Finding]:
    first: dict[Subject, Finding] = {}
    for finding in findings:
        first.setdefault(_subject(finding), finding)
    return list(first.values())


def _by_excess(finding: Finding) -> float:
    return -abs(finding.excess) if finding.excess is not None else float("-inf")


def _by_urgency(finding: Finding) -> tuple[bool, float]:
    return not finding.material, finding.p or 0
