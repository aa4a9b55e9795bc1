"""Steps 1 to 3 of the rule: every test of a version's totals, and their verdict if the data pass the checks."""

from dataclasses import dataclass

from drift_tasks.decision.findings import VERDICT_OF, Finding, Step
from drift_tasks.decision.level import LevelJudgement, judge_level
from drift_tasks.decision.misfit import misfit_findings, trial_refit
from drift_tasks.decision.moves import Move, shape_moves
from drift_tasks.decision.onsets import SinceOnset, since_each_onset
from drift_tasks.decision.ranking import gini_drops
from drift_tasks.decision.tested import strongest
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import Timeline
from drift_tasks.decision.verdict import Verdict
from drift_tasks.stats.gain import TrialRefit


@dataclass(frozen=True)
class Judgement:
    onsets: list[SinceOnset]
    moves: list[Move]  # steps 1, 2a and 2b, for every onset
    misfit: list[Finding]  # step 2c
    level: LevelJudgement  # step 3
    trial: TrialRefit | None

    @property
    def findings(self) -> list[Finding]:
        """One finding for each subject, at its likeliest onset."""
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


def calls_for_a_refit(timeline: Timeline, limits: Thresholds) -> bool:
    """Whether steps 1 to 2c call for a refit. The level is not tested."""
    found = since_each_onset(timeline, limits)
    moves = [*gini_drops(found, timeline, limits), *shape_moves(found, timeline, limits)]
    findings = [*(move.finding for move in moves), *misfit_findings(trial_refit(timeline), found, timeline, limits)]
    return any(finding.escalates for finding in findings)


def judge(timeline: Timeline, limits: Thresholds) -> Judgement:
    found, trial = since_each_onset(timeline, limits), trial_refit(timeline)
    return Judgement(
        onsets=found,
        moves=[*gini_drops(found, timeline, limits), *shape_moves(found, timeline, limits)],
        misfit=misfit_findings(trial, found, timeline, limits),
        level=judge_level(timeline, limits),
        trial=trial,
    )
