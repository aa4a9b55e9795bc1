"""An owner's word that what looks like a fault in one period's data is real."""

from typing import Annotated

from pydantic import StringConstraints

from drift_tasks.decision.load_faults import FaultGroup
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Span


class KnownGap(Frozen):
    period: Span
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
    kind: FaultGroup = "hole"
