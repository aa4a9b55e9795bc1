"""`challenge` compares two models, the champion and the challenger, on one table that both have scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from typing import Any

import numpy as np

from drift_tasks.assessment.challenger import window_contest
from drift_tasks.assessment.measured import psi_between
from drift_tasks.assessment.notebook import spec_of_frames
from drift_tasks.assessment.preparation import choose_conventions
from drift_tasks.assessment.privacy import published, total_above_cap
from drift_tasks.assessment.result import FORMAT_VERSION
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.loading import validate
from drift_tasks.errors import InputError, showing_values
from drift_tasks.families import WithFamily
from drift_tasks.periods import Span
from drift_tasks.sources.scored import scored_needs, scored_window
from drift_tasks.sources.table import Frame, FrameTable, as_pandas
from drift_tasks.sources.window import WindowInfo
from drift_tasks.stats.contest import Contest


class Challenge(WithFamily, Contest):
    format_version: int = FORMAT_VERSION
    name: str
    window: WindowInfo

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def __repr__(self) -> str:
        return f"<Challenge {self.winner or self.undecided}, p {self.deviance.p:.3f}>"

    __str__ = __repr__


@showing_values()
def challenge(
    frame: Frame,
    *,
    actual: str,
    predicted: str | None = None,
    challenger: str | None = None,
    exposure: str | None = None,
    features: Sequence[str] | Mapping[str, Any] = (),
    family: str = "poisson",
    predicted_is: str = "rate",
    name: str = "model",
    label: str = "data",
    period: str | None = None,
    as_at: date | str | None = None,
    **settings: Any,
) -> Challenge:
    """Says which of two models predicts these rows better once each is rebalanced. Neither should be fitted on them.

    `predicted` names the champion's column and `challenger` the other's, in the same units. The rest is as in `assess`.
    `tariff` and `challenger_tariff` are rating tables that take the place of those columns.
    The answer's `winner` is "champion", "challenger" or None. Bad input raises `InputError`.
    """
    table_name = "the data" if label == "data" else f"the data ({label})"
    frame = as_pandas(frame, table_name)
    named = {"actual": actual, "predicted": predicted, "challenger": challenger, "exposure": exposure}
    spec = spec_of_frames(frame, frame, features, settings | {"family": family, "predicted_is": predicted_is}, **named)
    info = validate(RunInfo, {"model": name, "as_at": as_at}, origin="A setting")
    table, span = FrameTable(frame, scored_needs(spec), table_name), Span.parse(str(period)) if period else None
    window = scored_window(table, spec, role="monitor", label=label, period=span, as_at=info.as_at)
    window = replace(window, feature=cache(window.feature))

    rows = window.outcomes()
    if rows.challenger is None or np.isnan(rows.challenger).any():
        raise InputError(
            f"Column {challenger!r} of {table_name} is missing in some rows with exposure. "
            "Both models must score the same rows: score those, or leave them out."
        )
    psi = psi_between(spec, window, window)  # only for its bins, so that they are cut as in a scheduled run
    bins = {
        name: psi(window.feature(name), window.feature(name), bands=feature.bands)[0].bins
        for name, feature in spec.features.items()
    }
    found = window_contest(spec, window, choose_conventions(spec, window), bins, {})
    if found is None:
        raise InputError(f"Column {actual!r} of {table_name} has no outcomes that could tell the two models apart.")
    above_cap = (
        None if rows.above_cap is None else total_above_cap(rows.above_cap, np.nan_to_num(rows.actual), rows.policy)
    )
    return Challenge(
        **dict(found),
        name=spec.title or info.model,
        family=spec.family,
        tweedie_power=spec.tweedie_power if spec.traits.is_compound else None,
        window=published(window.info, above_cap, has_amounts=spec.traits.has_amounts),
    )
