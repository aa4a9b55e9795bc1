"""The decision rule. Each step needs evidence that is both significant and material, and the first yes decides.

Step 0 checks the data (blockers.py). Steps 1, 2a and 2b test for moves since the reference in the Gini, the prediction
bands and the features (moves.py), 2c for misfit of any age (misfit.py), and 3 the overall A/E (level.py). This file
takes steps 1 to 3 in order, and adds the watch list and what a reader must settle before applying a change.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from math import copysign, prod

from drift_tasks.decision.blockers import Blocker
from drift_tasks.decision.causes import Cause, find_causes
from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.findings import ECHOES, STEPS, VERDICT_OF, Finding, Kind, Question, Step, strongest
from drift_tasks.decision.level import LevelJudgement, judge_level
from drift_tasks.decision.misfit import misfit_findings, trial_refit
from drift_tasks.decision.moves import Move, gini_moves, moves_since
from drift_tasks.decision.onsets import SinceOnset, since_each_onset
from drift_tasks.decision.review import Condition
from drift_tasks.decision.standing import standing_weaknesses
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span
from drift_tasks.stats.gain import TrialRefit
from drift_tasks.stats.level import pooled

_MOST_LISTED = 6  # The watch list and the list of standing misfit each hold at most this many, to fit a page.
_MOST_OF_A_KIND = 2  # The watch list holds at most this many of a kind, so one kind cannot push out the rest.
_ACROSS_THE_BANDS = (Kind.BANDS_MOVED, Kind.GROSS_MISFIT)
_YEAR = 12  # months


@dataclass(frozen=True)
class Judgement:
    """Every test of a model version's periods, and the verdict that they give if the data pass the checks."""

    timeline: Timeline
    onsets: list[SinceOnset]
    moves: list[Move]  # steps 1, 2a and 2b, for every onset
    misfit: list[Finding]  # step 2c
    level: LevelJudgement  # step 3
    trial: TrialRefit | None  # relativities fitted on top of the model, to measure what a refit would gain
    causes: list[Cause]  # empty until `diagnosed`

    @property
    def findings(self) -> list[Finding]:
        """One finding for each thing tested, such as a segment, from the period when its drift most likely began."""
        moves, levels = ([test.finding for test in strongest(tests)] for tests in (self.moves, self.level.tests))
        return [*moves, *self.misfit, *levels]

    @property
    def step(self) -> Step | None:
        """The first step of the rule that answers yes."""
        yes = {finding.kind.step for finding in self.findings if finding.escalates}
        return next((step for step in VERDICT_OF if step in yes), None)

    @property
    def verdict(self) -> Verdict:
        step = self.step
        return VERDICT_OF[step] if step else "OK"

    @property
    def periods_at_fault(self) -> tuple[list[WindowTotals], list[WindowTotals]]:
        """The periods before the drift began, and those since. With no drift, the latter are those `trial` scored."""
        for move in (*(cause.move for cause in self.causes), *strongest(self.moves)):
            if move.finding.escalates:
                return move.since_onset.earlier, move.since_onset.windows
        scored, timeline = self.trial.periods_scored if self.trial else 1, self.timeline
        windows = timeline.after_reference or timeline.periods
        return [each for each in (timeline.reference, *windows[:-scored]) if each and each.totals], windows[-scored:]

    def diagnosed(self, moves: list[Move], alpha: float) -> "Judgement":
        """Adds the causes, once the `moves` have been put in the outcome's own units.

        The trial refit is repeated on the periods since the onset, so that healthy earlier ones do not dilute a move.
        """
        judged = replace(self, moves=moves, causes=find_causes(strongest(moves), alpha))
        windows = judged.periods_at_fault[1]
        is_recent = self.trial and len(windows) < self.trial.periods_scored
        return replace(judged, trial=trial_refit(self.timeline, windows)) if is_recent else judged


def judge(timeline: Timeline, limits: Thresholds, *, with_level: bool = True) -> Judgement:
    found, trial = since_each_onset(timeline, limits), trial_refit(timeline)
    moves, misfit = moves_since(found, timeline, limits), misfit_findings(trial, found, timeline, limits)
    level = judge_level(timeline, limits) if with_level else LevelJudgement([], [], 0)
    return Judgement(timeline, found, moves, misfit, level, trial, causes=[])


class Decision(Frozen):
    verdict: Verdict
    step: Step | None  # the first step that said yes; None for OK
    escalate: bool
    blockers: list[Blocker]
    questions: list[Question]
    watch: list[Finding]  # short, and ranked
    standing: list[Finding]  # misfit that the reference had too

    @property
    def level_is_off(self) -> bool:
        return any(question.step == "3" and question.answer for question in self.questions)


def without_verdict(blockers: list[Blocker], evidence: Evidence, timeline: Timeline, limits: Thresholds) -> Decision:
    return Decision(
        verdict="NO_VERDICT",
        step="0",
        escalate=any(blocker.possible_disaster for blocker in blockers),
        blockers=blockers,
        questions=[Question(step=step, answer=True if step == "0" else None) for step in STEPS],
        watch=_shortened(list(_cautions(evidence, timeline, limits))),
        standing=[],
    )


def decide(judged: Judgement, evidence: Evidence, limits: Thresholds) -> Decision:
    findings, causes, timeline = judged.findings, judged.causes, judged.timeline
    questions = []
    for step in STEPS:
        yes = [finding for finding in findings if finding.kind.step == step and finding.escalates]
        questions.append(Question(step=step, answer=bool(yes) if _is_testable(step, judged) else None, findings=yes))

    acted_on = [finding for question in questions for finding in question.findings]
    told = {finding.subject for finding in acted_on}
    if any(finding.kind in _ACROSS_THE_BANDS for finding in acted_on):
        told.add(Finding(kind=Kind.LOCAL_MISFIT).subject)
    if any(finding.kind == Kind.LEVEL for finding in acted_on):
        told.add(Finding(kind=Kind.SEASON).subject)
    standing = [finding for finding in standing_weaknesses(evidence, limits) if finding.subject not in told]

    watch = sorted((finding for finding in findings if _is_watched(finding, limits)), key=_urgency)
    if judged.verdict == "REFIT":
        # The report's brief for the refit already names the causes and their side effects.
        told |= {cause.move.finding.subject for cause in causes}
        told |= {(Kind.SEGMENT, *knock_on) for cause in causes for knock_on in cause.knock_ons}
        watch = [finding for finding in watch if finding.kind not in ECHOES]
    watch = [finding for finding in (*watch, *_cautions(evidence, timeline, limits)) if finding.subject not in told]
    return Decision(
        verdict=judged.verdict,
        step=judged.step,
        escalate=judged.verdict == "REFIT" or any(finding.is_sudden for finding in acted_on),
        blockers=[],
        questions=questions,
        watch=_shortened(watch),
        standing=standing[:_MOST_LISTED],
    )


def _is_testable(step: Step, judged: Judgement) -> bool:
    """Steps 1 to 2b need a reference. Step 1 also needs predictions that vary, and step 2b needs a feature."""
    if step == "1":
        return any(map(gini_moves, judged.onsets))
    if step == "2a":
        return bool(judged.onsets)
    if step == "2b":
        return any("segment" in since_onset.moves for since_onset in judged.onsets)
    return True


def _is_watched(finding: Finding, limits: Thresholds) -> bool:
    """Whether a finding is significant, or else is material and passes the looser `watch_alpha`."""
    return finding.significant or (finding.material and (finding.p or 0) < limits.watch_alpha)


def _cautions(evidence: Evidence, timeline: Timeline, limits: Thresholds) -> Iterator[Finding]:
    """What a reviewer should know, though no step of the rule tests it."""
    for applied in timeline.unapplied:
        yield Finding(kind=Kind.NOT_APPLIED, size=applied.factor - 1, since=applied.period)
    largest = evidence.monitor.concentration
    if largest and largest.share >= limits.level_error:
        yield Finding(kind=Kind.FEW_CLAIMS, size=largest.share)
    if evidence.monitor.speed_change:
        yield Finding(kind=Kind.REPORTING_SPEED, size=1 if evidence.monitor.speed_change == "faster" else -1)
    latest_first = timeline.applied[::-1]
    streak = list(takewhile(lambda applied: (applied.factor > 1) == (latest_first[0].factor > 1), latest_first))
    if len(streak) > 1 and not any(applied.trend for applied in streak):
        combined = prod(applied.factor for applied in streak)
        yield Finding(kind=Kind.REPEATED_RECALIBRATION, size=combined - 1, since=streak[-1].period)
    for name, drift in (*evidence.features.items(), (None, evidence.prediction)):
        if drift.band == "substantial":
            yield Finding(kind=Kind.FEATURE_SHIFT, size=drift.psi, feature=name)


def _shortened(watch: list[Finding]) -> list[Finding]:
    kinds = [finding.kind for finding in watch]
    few_of_each = [finding for at, finding in enumerate(watch) if kinds[:at].count(finding.kind) < _MOST_OF_A_KIND]
    return few_of_each[:_MOST_LISTED]


def _urgency(finding: Finding) -> tuple[bool, float]:
    return not finding.material, finding.p or 0


def conditions(decision: Decision, timeline: Timeline, limits: Thresholds) -> list[Condition]:
    level = next((each for step in decision.questions for each in step.findings if each.kind == Kind.LEVEL), None)
    if level and level.is_sudden:
        return ["may_not_last"]
    if level and decision.verdict == "RECALIBRATE" and _may_be_seasonal(level, timeline, limits):
        return ["may_be_seasonal"]
    return []


def _may_be_seasonal(found: Finding, timeline: Timeline, limits: Thresholds) -> bool:
    """Whether a season could explain an error of the level.

    It could if the level has been off for under a year, the earlier periods do not cover a whole year, and the same
    calendar months were either not seen before or were off the same way.
    """
    latest = timeline.periods[-1].span
    if timeline.seasons_configured or not latest:
        return False
    off = Span.between(found.since or latest.first, latest.last)
    windows = [window for window in (timeline.reference, *timeline.periods) if window and window.span]
    known = [(span, each) for window in windows for each in window.levels if (span := each.period or window.span)]
    earlier = [(_months(span), each) for span, each in known if not span.overlaps(off)]
    if off.months >= _YEAR or len(set().union(*(months for months, _ in earlier))) == _YEAR:
        return False
    alike = [(months, each) for months, each in earlier if months <= _months(off)]
    if set().union(*(months for months, _ in alike)) != _months(off):
        return True
    error = found.size or 0
    error_then = copysign(1, error) * pooled([each for _, each in alike]).value
    return error_then >= min(limits.level_error, abs(error) / 2)


def _months(span: Span) -> set[int]:
    """The calendar months that the span covers."""
    return {(span.start.month + at) % _YEAR for at in range(span.months)}
