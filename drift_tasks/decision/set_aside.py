"""Why a run is not the one that counts for its period."""

from typing import Literal

from drift_tasks.decision.memory import EarlierVerdict
from drift_tasks.frozen import Frozen

Reason = Literal[
    "superseded",
    "trial_reference",
    "trial_length",
    "older_claims",
    "no_verdict",
    "other_reference",
    "fewer_features",
    "looser_thresholds",
    "other_allowances",
    "smaller_book",
]


class SetAside(Frozen):
    reason: Reason
    instead: EarlierVerdict | None = None  # of the run that counts, if the period has one
