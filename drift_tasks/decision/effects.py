"""Whether each recorded change has worked: the A/E of its part of the book before and since, against the forecast."""

from collections.abc import Sequence
from datetime import date
from math import exp, hypot, sqrt
from typing import Literal

from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.stats.policies import FEWEST_POLICIES
from drift_tasks.stats.tails import Z_95
from drift_tasks.stats.where import Where

Outcome = Literal["worked", "too_low", "too_high", "too_early"]  # "too_low" means that the prices are too low


class Entry(Frozen):
    """A recorded change."""

    start: date
    factor: float
    where: Where | None = None


class Experience(Frozen):
    """The actual and expected outcomes of some of a window's policy terms."""

    actual: float
    expected: float  # on-levelled to include the change
    charged: float  # the expected outcome at the rates really charged
    variance: float  # the variance of `actual`
    expected_se: float  # the relative error of `expected`, from claims development
    claimants: int  # the number of policies with a claim, capped at FEWEST_POLICIES


class EffectTotals(Frozen):
    """One window's experience in the part of the book that a recorded change covers."""

    entry: Entry
    before: Experience | None  # the policy terms priced without the change; `since` has those priced with it
    since: Experience | None
    is_overtaken: bool  # another change has been made to some of these terms after the window


class Effect(Entry):
    outcome: Outcome
    before: float | None = None  # the A/E of terms priced without the change, from the last period before its start
    forecast: float | None = None  # the A/E that those terms would have had with the change
    since: float | None = None  # the A/E of the terms priced with the change
    low: float | None = None  # its 95% interval
    high: float | None = None


def effects(
    entries: Sequence[Entry], totals: Sequence[EffectTotals], before_drift: Sequence[EffectTotals], limits: Thresholds
) -> list[Effect]:
    """Judges each recorded change. `before_drift` are the totals from before a drift that calls for a refit.

    A whole-book factor is judged on `before_drift`, if terms there were priced with it, so later drift is ignored.
    """

    def judged_on(entry: Entry) -> list[EffectTotals]:
        every, earlier = ([each for each in some if each.entry == entry] for some in (totals, before_drift))
        return earlier if not entry.where and any(each.since for each in earlier) else every

    return [_effect(entry, judged_on(entry), limits) for entry in entries]


def loadings_worked(found: Sequence[Effect]) -> list[date]:
    loadings = [each for each in found if each.where]
    has_failed = any(each.outcome in ("too_low", "too_high") for each in loadings)
    return [] if has_failed else [each.start for each in loadings if each.outcome == "worked"]


def _effect(entry: Entry, totals: list[EffectTotals], limits: Thresholds) -> Effect:
    """A change has worked if the A/E since is not clearly and materially off, and its interval is narrow enough."""
    # What a later change has corrected is not held against this one.
    latest = [each for each in totals if not each.is_overtaken] or totals[-1:]
    before, since = _pooled([each.before for each in totals]), _pooled([each.since for each in latest])
    figures = {"before": before.actual / before.charged, "forecast": before.actual / before.expected} if before else {}
    if not since:
        return Effect(**dict(entry), outcome="too_early", **figures)
    ratio = since.actual / since.expected
    margin = exp(Z_95 * hypot(sqrt(since.variance) / since.actual, since.expected_se))
    low, high = ratio / margin, ratio * margin
    material = limits.segment_error if entry.where else limits.level_error
    # A needless change would leave an A/E of 1 / factor. A needed one with no effect would leave an A/E of factor.
    rivals = (1 / entry.factor, entry.factor)
    outcome: Outcome = "too_early"
    if abs(ratio - 1) >= material and not low <= 1 <= high:
        outcome = "too_low" if ratio > 1 else "too_high"
    elif not any(low <= rival <= high for rival in rivals) or 1 - material < low < high < 1 + material:
        outcome = "worked"
    return Effect(**dict(entry), outcome=outcome, since=ratio, low=low, high=high, **figures)


def _pooled(parts: list[Experience | None]) -> Experience | None:
    """Adds up the parts. Returns None unless some window has enough claimants for its A/E to be published."""
    known = [part for part in parts if part]
    if max((part.claimants for part in known), default=0) < FEWEST_POLICIES:
        return None
    sums = {name: sum(getattr(part, name) for part in known) for name in ("actual", "expected", "charged", "variance")}
    expected_se = sum(part.expected_se * part.expected for part in known) / sums["expected"]
    return Experience(**sums, expected_se=expected_se, claimants=FEWEST_POLICIES)
