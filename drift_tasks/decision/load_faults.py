"""What can be wrong with the data of a window, whatever the model's merits."""

from datetime import date
from typing import Literal

from drift_tasks.frozen import Frozen

FaultKind = Literal[
    "outcomes_missing",  # size: the share of the window's claims lost; on accident days, in a segment, or both
    "outcomes_thinned",  # size: the share of claims lost, in an accident month that has kept some
    "exposure_missing",  # size: the share of claims lost, on scored rows with no exposure
    "reports_missing",  # size: the share of claims lost, on report days, perhaps in a segment
    "reports_thinned",  # size: the share of claims lost, on report days that have kept some
    "load_stopped",  # size: the share of claims lost, with no reports from `first` to the as-at date
    "history_missing",  # size: how far the hole moves the window's estimated reported share
    "rows_missing",  # size: the share of the period that has no rows
    "renewals_missing",  # size: the share of the window's exposure lost
    "risks_missing",  # size: the share of exposure lost, on added risks (second cars) read as endorsements
    "nil_rows_missing",  # size: the share of the window's claims that lack their exposure; on days, or in a segment
    "amounts_missing",  # size: the share of the window's claims with a token amount, or of its movements lost
    "outcomes_multiplied",  # size: the share of the window's claims that are copies; on days, or in a segment
    "amounts_repeated",  # size: the share of the window's movements, by amount, that are copies
    "terms_repeated",  # size: the share of the window's expected claims that is on copies
    "rows_repeated",  # size: the share of the window's outcome, or of its rows, that is a copy
    "claims_repeated",  # size: the share of the window's claims that are copies, beyond the `usual` share
    "flat_predictions",  # size: the share of exposure at one prediction; usual: the reference's
    "spread_changed",  # size: the spread of predictions among like risks; usual: the reference's
    "relativities_changed",  # size: the typical change in a risk's prediction, beyond a change of level
]
FaultGroup = Literal["hole", "repeats", "scores"]

GROUP_OF: dict[FaultKind, FaultGroup] = {
    "outcomes_missing": "hole",
    "outcomes_thinned": "hole",
    "exposure_missing": "hole",
    "reports_missing": "hole",
    "reports_thinned": "hole",
    "load_stopped": "hole",
    "history_missing": "hole",
    "rows_missing": "hole",
    "renewals_missing": "hole",
    "risks_missing": "hole",
    "nil_rows_missing": "hole",
    "amounts_missing": "hole",
    "outcomes_multiplied": "repeats",
    "amounts_repeated": "repeats",
    "terms_repeated": "repeats",
    "rows_repeated": "repeats",
    "claims_repeated": "repeats",
    "flat_predictions": "scores",
    "spread_changed": "scores",
    "relativities_changed": "scores",
}

# A fault that moves A/E by less is under half of the default tolerance on the level, and is let through.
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
