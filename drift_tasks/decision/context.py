"""What the report says beside the verdict. None of it adds a test to the rule, or changes the verdict."""

from datetime import date
from math import expm1, hypot, log, log1p, sqrt
from typing import Literal

from drift_tasks.decision.evidence import Evidence, GiniResult
from drift_tasks.decision.findings import MOVE_STEPS, REFIT_SHARES, SLIDE_PERIODS, Finding, Kind, Question, strongest
from drift_tasks.decision.fitted_level import PooledLevel, pooled_level
from drift_tasks.decision.moves import gini_moves
from drift_tasks.decision.onsets import SinceOnset
from drift_tasks.decision.review import Review
from drift_tasks.decision.rule import Judgement
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.verdict import Verdict
from drift_tasks.frozen import Frozen
from drift_tasks.periods import DAYS_A_YEAR, Period, Span
from drift_tasks.stats.level import CLEARLY_CHEAPER, one_policy, ordinary_fall, pooled, unseen_losses
from drift_tasks.stats.tails import critical_z, two_sided

TextbookStep = Literal["gini", "lmcb", "gmcb"]
# A drift counts as gradual only if its z² is at least this share of the best z² over the latest one or two periods.
# A sudden step also shows in a test that starts earlier, but with at most two thirds of the z².
_AS_CLEAR = 0.8
POWER = 0.8  # the usual standard of a test's design
# A drift this many standard errors past the critical value is caught with chance POWER.
_MARGIN = critical_z(1 - POWER)
# The time-series model of the A/E takes a sudden step to be unlikely, so it needs this many more standard errors.
_AGAINST_A_STEP = 1.4
_LARGE_LEVEL_SHIFT, _LARGE_SHARE_OF_GINI = 0.10, 0.5  # drifts that any committee would call large
_ROUNDS = 10  # A shift and its standard error depend on each other, and this many iterations settle both.
_LARGEST_FALL, _LARGEST_LOG_SHIFT = 0.9, 5  # keep the figures finite in a book too small to detect any drift


class Pooling(Frozen):
    """The periods that were pooled for a verdict, and the tests made. An onset is a period when drift may start."""

    reference: Span | None  # the model version's first reference, or the last period whose REFIT was overridden
    periods: list[Period]  # empty for frames without dates
    left_out: list[Period]  # periods on record that failed the data checks or are no longer in the warehouse
    one_offs: list[Period] = []  # periods whose verdict was overridden, left out because their error has since gone
    event_load: float = 0.0  # the share of the predictions that is a load for storms and other events (events.py)
    claims: float  # the total over `periods`
    level: PooledLevel | None
    searched: dict[str, int]  # the number of tests of each shape of drift, at each possible onset
    onsets: int
    crossed: list[str]  # the features that were also searched two at a time, and tried in a refit


def pooling(judged: Judgement) -> Pooling:
    timeline, longest = judged.timeline, judged.onsets[0] if judged.onsets else None
    return Pooling(
        reference=longest.against if longest else None,
        periods=[window.span.last for window in timeline.periods if window.span],
        left_out=timeline.left_out,
        one_offs=timeline.one_offs,
        event_load=timeline.event_load,
        claims=sum(window.claims for window in timeline.periods),
        level=pooled_level(timeline, judged.level),
        searched={shape: len(moves.z) for shape, moves in longest.moves.items()} if longest else {},
        onsets=len(judged.onsets),
        crossed=[axis.feature for axis in timeline.grid.axes[: timeline.grid.crossed] if axis.feature],
    )


class DriftKinds(Frozen):
    """Label and concept drift are None where the outcomes cannot be judged."""

    covariate: bool  # the inputs moved
    label: bool | None  # the overall outcome rate moved
    concept: bool | None  # the same risk behaves differently


class Triggers(Frozen):
    age_months: int | None  # None without trained_until, or a date for the run
    too_old: bool | None
    shifted_important_features: list[str]
    degraded: bool | None


def drift_kinds(evidence: Evidence, verdict: Verdict, questions: list[Question], limits: Thresholds) -> DriftKinds:
    covariate = any(drift.band != "stable" for drift in (evidence.prediction, *evidence.features.values()))
    before, after = evidence.reference.level, evidence.monitor.level
    if verdict == "NO_VERDICT" or not (before and after and before.se and after.se):
        return DriftKinds(covariate=covariate, label=None, concept=None)
    se = hypot(before.se, after.se)

    def moved(ratio: float) -> bool:
        return abs(ratio - 1) >= limits.level_error and two_sided(log(ratio) / se) < limits.alpha

    reshaped = any(question.answer for question in questions if question.step in MOVE_STEPS)
    return DriftKinds(
        covariate=covariate,
        label=moved(after.actual / after.exposure / (before.actual / before.exposure)),
        concept=reshaped or (verdict != "OK" and moved(after.ratio / before.ratio)),
    )


def triggers(
    evidence: Evidence,
    verdict: Verdict,
    limits: Thresholds,
    *,
    important: list[str],
    trained_until: date | None,
    today: date | None,
) -> Triggers:
    age = int((today - trained_until).days / (DAYS_A_YEAR / 12)) if today and trained_until else None
    return Triggers(
        age_months=age,
        too_old=None if age is None else age >= limits.max_age_months,
        shifted_important_features=[name for name in important if evidence.features[name].band == "substantial"],
        degraded=None if verdict == "NO_VERDICT" else verdict != "OK",
    )


def textbook(evidence: Evidence, limits: Thresholds) -> tuple[Verdict | None, TextbookStep | None]:
    """The verdict of the textbook tests alone, and the one that decided: Gini, local miscalibration, then A/E."""
    gini, murphy, ae = evidence.gini, evidence.murphy, evidence.monitor.level
    if not (gini and murphy and ae):
        return None, None
    if gini.p is not None and gini.p < limits.alpha and gini.monitor < gini.reference:
        return "REFIT", "gini"
    if murphy.lmcb > murphy.gmcb:
        return "REFIT", "lmcb"
    if abs(ae.ratio - 1) >= limits.level_error:
        return "RECALIBRATE", "gmcb"
    return "OK", None


class Creep(Frozen):
    measure: str  # the kind of `finding`
    scope: Literal["global", "local"]  # whether it adds to global (GMCB) or local (LMCB) miscalibration
    z: float
    alpha: float  # the significance level of this test
    finding: Finding


class Trend(Frozen):
    alarm: bool | None = None  # None until there is enough history
    creeps: list[Creep] = []
    periods: list[Review] = []  # each period's review, up to and including this run's


def trend(judged: Judgement | None, periods: list[Review]) -> Trend:
    """Which of the rule's findings have built up over several periods."""
    if not judged or len(judged.timeline.periods) < SLIDE_PERIODS:
        return Trend(periods=periods)
    tests = [*judged.moves, *judged.level.tests]
    recent = sorted((test for test in tests if test.finding.periods < SLIDE_PERIODS), key=lambda test: abs(test.z))
    as_a_step = {test.finding.subject: test.z**2 for test in recent}
    slides = [
        test
        for test in tests
        if test.is_slide and test.finding.escalates and test.z**2 >= _AS_CLEAR * as_a_step.get(test.finding.subject, 0)
    ]
    creeps: dict[Kind, Creep] = {}
    for test in strongest(slides):
        kind = test.finding.kind
        if kind.step and kind not in creeps:
            scope: Literal["global", "local"] = "global" if kind == Kind.LEVEL else "local"
            creeps[kind] = Creep(measure=kind, scope=scope, z=test.z, alpha=test.bar, finding=test.finding)
    return Trend(alarm=bool(creeps), creeps=list(creeps.values()), periods=periods)


class Power(Frozen):
    """The smallest drifts that are caught 80% of the time. A level shift of 0.06 is an A/E of 1.06, or of 0.94."""

    level_rise: float
    level_fall: float
    gini_drop: float | None

    def is_weak(self, gini: GiniResult | None, limits: Thresholds) -> bool:
        """Whether a drift that any committee would call large could have gone unseen.

        That drift must also reach twice its threshold, so that a wide threshold alone does not make the evidence weak.
        """
        benchmark = gini.adjusted.benchmark if gini and gini.adjusted else 0.0
        large_drop = max(_LARGE_SHARE_OF_GINI * benchmark, 2 * limits.gini_drop)
        misses_ranking = self.gini_drop is not None and self.gini_drop >= large_drop
        return misses_ranking or self.level_rise >= max(_LARGE_LEVEL_SHIFT, 2 * limits.level_error)


def power(judged: Judgement, limits: Thresholds, *, has_amounts: bool) -> Power:
    """The smallest drifts that the data would have shown, had they been there since the first pooled period.

    Each is the least drift that is both material and significant, plus the 0.84 standard errors that give 80% power.
    """
    timeline, series, levels = judged.timeline, judged.level.series, judged.level.pooled
    earlier, bar = timeline.reference.levels if timeline.reference else [], critical_z(limits.alpha / 2)
    if series:
        known = [series.on_levelled(at, series.recorded) for at in range(len(series.spans))]
        earlier, levels, bar = known[: -judged.level.counted], known[-judged.level.counted :], bar + _AGAINST_A_STEP
    reading, (over, under) = pooled(levels), one_policy(levels)

    def level_shift(direction: int, doubt: float) -> float:
        shift, material = 0.0, abs(log1p(direction * limits.level_error))
        for _ in range(_ROUNDS):
            se = reading.se
            if not has_amounts:  # A higher frequency makes the A/E more precise, but dearer claims do not.
                se *= sqrt((1 + expm1(reading.value)) / (1 + direction * min(shift, _LARGEST_FALL)))
            shift = abs(expm1(direction * min(doubt + max(material, bar * se) + _MARGIN * se, _LARGEST_LOG_SHIFT)))
        return shift

    fall = level_shift(-1, under)
    if has_amounts:
        # A low A/E may only mean that no rare, large loss occurred. So a fall is detectable only if it exceeds the
        # allowance for that, or is significant with the largest losses trimmed.
        ordinary = ordinary_fall(earlier, levels)
        shows_clearly = -expm1(-(CLEARLY_CHEAPER + _MARGIN) * ordinary.se)
        fall = min(level_shift(-1, under + unseen_losses([], levels)), max(fall, shows_clearly))
    gini_drop = _gini_drop(judged.onsets[0], limits) if judged.onsets else None
    return Power(level_rise=level_shift(1, over), level_fall=fall, gini_drop=gini_drop)


def _gini_drop(from_start: SinceOnset, limits: Thresholds) -> float | None:
    test, plain = gini_moves(from_start), gini_moves(from_start, at_face_value=True)
    if not (test and plain):
        return None
    now = test.se[0] ** 2
    # The test's variance includes doubt about the reference's true misfit, but the power depends on sampling noise.
    in_doubt, noise = test.change_se[0] ** 2 - now, plain.change_se[0] ** 2 - now
    credibility = in_doubt / noise if noise > 0 else 1  # Fixed benefits have no noise.
    bar = critical_z(from_start.alpha * REFIT_SHARES[Kind.GINI_DROP])
    clear = bar * test.change_se[0] + _MARGIN * sqrt(now + credibility**2 * noise)
    return max(clear, limits.gini_drop + _MARGIN * plain.change_se[0])
