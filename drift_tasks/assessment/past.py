"""Tells the rule what has been decided and done about a model so far."""

from math import prod

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.life import Past, Recorded, WindowTotals
from drift_tasks.decision.memory import Memory
from drift_tasks.periods import Period
from drift_tasks.sources.window import RecordedFactor, WindowInfo


def past_of(spec: ModelSpec, monitor: WindowInfo, memory: Memory | None, reference: WindowTotals | None = None) -> Past:
    """With no `memory` it is one look."""
    now, known = monitor.period.last if monitor.period else None, memory or Memory()

    def recorded(change: RecordedFactor) -> Recorded:
        period = min(Period.containing(change.start, now.months), now) if now else None
        return Recorded(period, change.factor, at_once=change.reach == "at_once")

    return Past(
        repeated=memory is not None,
        open_calls=frozenset(action.in_force for action in known.open_actions if action.version == spec.version),
        accepted=known.accepted,
        accepted_level=known.accepted_level,
        applied=[recorded(change) for change in monitor.recalibrations if change.reach != "never"],
        unapplied=[recorded(change) for change in monitor.recalibrations if change.reach == "never"],
        pending_factor=prod(change.factor for change in monitor.recalibrations if change.reach == "not_yet"),
        other_levels=reference.levels if reference else [],
        seasons_configured=spec.seasonal_factors is not None,
        unpriced=frozenset(name for name, feature in spec.features.items() if not feature.priced),
    )
