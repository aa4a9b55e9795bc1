"""What can be wrong with the data of a window, whatever the model's merits.

The comment on each kind says what `LoadFault.size` measures. A movement is a change in a claim's amount.
"""

from datetime import date
from typing import Literal, get_args

from drift_tasks.frozen import Frozen

_Holes = Literal[
    "outcomes_missing",  # size: the share of claims lost, where some accident days or a segment have almost none
    "outcomes_thinned",  # size: the share of claims lost, in an accident month that has kept some
    "exposure_missing",  # size: the share of claims lost, on scored rows with no exposure
    "reports_missing",  # size: the share of claims lost, on report days, perhaps in a segment
    "reports_thinned",  # size: the share of claims lost, on report days that have kept some
    "load_stopped",  # size: the share of claims lost, with no reports from `first` to the as-at date
    "history_missing",  # size: the relative change in the estimated reported share from a gap in earlier reports
    "rows_missing",  # size: the share of the period that has no rows
    "renewals_missing",  # size: the share of the window's exposure lost
    "risks_missing",  # size: the share of exposure lost, on added risks (second cars) read as endorsements
    "nil_rows_missing",  # size: the share of claims above expected on days or in a segment that lack claim-free rows
    "amounts_missing",  # size: the share of the window's claims with a placeholder amount, or of its movements lost
]
_Repeats = Literal[
    "outcomes_multiplied",  # size: the share of the window's claims that are copies; on days, or in a segment
    "amounts_repeated",  # size: the share of the window's movements, by amount, that are copies
    "terms_repeated",  # size: the share of the window's expected claims that comes from duplicated policy terms
    "rows_repeated",  # size: the share of the window's outcome, or of its rows, that is a copy
    "claims_repeated",  # size: the share of the window's claims that are copies, beyond the `usual` share
]
_Scores = Literal[
    "flat_predictions",  # size: the share of exposure at one prediction; usual: the reference's
    "spread_changed",  # size: the spread of predictions among like risks; usual: the reference's
    "relativities_changed",  # size: the typical change in a risk's prediction, beyond a change of level
]
FaultKind = Literal[_Holes, _Repeats, _Scores]
FaultGroup = Literal["hole", "repeats", "scores"]

_KINDS: dict[FaultGroup, object] = {"hole": _Holes, "repeats": _Repeats, "scores": _Scores}
GROUP_OF: dict[FaultKind, FaultGroup] = {kind: group for group, kinds in _KINDS.items() for kind in get_args(kinds)}

# A fault that moves A/E by less than this is ignored. It is under half of the default `level_error` threshold of 5%.
MATERIAL_SHARE = 0.02


class LoadFault(Frozen):
    """Where a fault lies, and how large it is."""

    kind: FaultKind
    size: float
    usual: float | None = None
    first: date | None = None
    last: date | None = None
    feature: str | None = None
    segment: str | None = None
    reason: str | None = None  # the model owner's reason for declaring the data right despite this fault
