"""The smallest drift that a run's data would have shown."""

from math import expm1, log1p, sqrt

from drift_tasks.decision.evidence import Evidence
from drift_tasks.decision.questions import ALPHA_SHARES, refit_alpha
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.frozen import Frozen
from drift_tasks.stats.tails import critical_z

POWER = 0.8
_MARGIN = critical_z(1 - POWER)


class Power(Frozen):
    """Each is caught 80% of the time. The level shifts are relative: 0.06 is an A/E of 1.06, or of 0.94."""

    level_rise: float
    level_fall: float
    gini_drop: float | None


def power(evidence: Evidence, limits: Thresholds, *, has_amounts: bool) -> Power | None:
    ae = evidence.monitor.level
    if not (ae and ae.se):
        return None

    def level_shift(direction: int, observed_se: float) -> float:
        shift, material = 0.0, abs(log1p(direction * limits.level_error))
        for _ in range(10):
            # More claims make a count more precise; dearer claims do not.
            se = observed_se if has_amounts else observed_se * sqrt(ae.ratio / (1 + direction * min(shift, 0.9)))
            shift = abs(expm1(direction * min(max(material, critical_z(limits.alpha / 2) * se) + _MARGIN * se, 5)))
        return shift

    gini_drop = None
    if evidence.gini and (test := evidence.gini.adjusted):
        bar = critical_z(refit_alpha(evidence, limits) * ALPHA_SHARES["gini"])
        gini_drop = max(limits.gini_drop, bar * test.se) + _MARGIN * test.se
    return Power(level_rise=level_shift(1, ae.se), level_fall=level_shift(-1, ae.se), gini_drop=gini_drop)
