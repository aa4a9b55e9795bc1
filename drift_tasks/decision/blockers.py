"""Step 0: the reasons why a run's data allow no verdict."""

from collections.abc import Iterator
from datetime import date
from typing import Literal

from drift_tasks.decision.evidence import Evidence, Role
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen

_DEFAULTED_SHARE = 0.2


class Blocker(Frozen):
    """Why there is no verdict. `value` and `limit` are claims, a reported share, its error or an A/E.

    For flat predictions they are the monitor's and the reference's share of exposure at one prediction.
    """

    cause: Literal[
        "not_after_reference",
        "unlabelled",
        "immature",
        "short_history",
        "uncertain_pattern",
        "flat_predictions",
        "thin",
        "implausible",
    ]
    window: Role
    value: float | None = None
    limit: float | None = None
    look_again: date | None = None
    possible_disaster: bool = False  # far above expected after a plausible reference: escalated like a REFIT


def blockers(evidence: Evidence, limits: Thresholds) -> Iterator[Blocker]:
    """Step 0. The monitor window's come first."""
    monitor, reference = evidence.monitor, evidence.reference
    own_reference = monitor.period == reference.period
    if monitor.period and reference.period and not own_reference and monitor.period.start < reference.period.end:
        yield Blocker(cause="not_after_reference", window="monitor")
    # Scoring that falls back on a default lowers the expected Gini with the actual one, so step 1 cannot see it.
    now, before = monitor.largest_tie, reference.largest_tie
    enough = min(monitor.claims, reference.claims) >= limits.min_claims
    if enough and (now >= max(_DEFAULTED_SHARE, 4 * before) or now > 0.99 > 2 * before):
        yield Blocker(cause="flat_predictions", window="monitor", value=now, limit=before)
    plausible_before = bool(reference.level and limits.min_ae <= reference.level.ratio <= limits.max_ae)
    for role in ("monitor", "reference"):
        facts = evidence.facts[role]
        if not facts.level and facts.claims:  # so few that their totals are withheld
            yield Blocker(cause="thin", window=role, value=facts.claims, limit=limits.min_claims)
            continue
        if not facts.level:
            yield Blocker(cause="unlabelled", window=role)
            continue
        if facts.reported_share < limits.min_reported:
            share, again = facts.reported_share, facts.look_again
            yield Blocker(cause="immature", window=role, value=share, limit=limits.min_reported, look_again=again)
        if facts.short_history:
            yield Blocker(cause="short_history", window=role, look_again=facts.look_again)
        elif facts.reported_se > limits.max_reported_se:
            yield Blocker(cause="uncertain_pattern", window=role, value=facts.reported_se, limit=limits.max_reported_se)
        thin = facts.claims < limits.min_claims
        if thin:
            yield Blocker(cause="thin", window=role, value=facts.claims, limit=limits.min_claims)
        ratio, clear = facts.level.ratio, (facts.level.p or 0) < limits.alpha
        if not limits.min_ae <= ratio <= limits.max_ae and (clear or not thin):
            yield Blocker(
                cause="implausible",
                window=role,
                value=ratio,
                limit=limits.max_ae if ratio > 1 else limits.min_ae,
                possible_disaster=role == "monitor" and ratio > 1 and plausible_before,
            )
