"""Scored rows that a join has left with the wrong mix of outcomes, on some days or in one segment.

An inner join drops the rows that have no claim. A sum over a join that fans out leaves no row with just one.
A real rise in claims does neither.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from drift_tasks.config.spec import ModelSpec
from drift_tasks.decision.load_faults import MATERIAL_SHARE, FaultKind, LoadFault
from drift_tasks.development.days import to_date
from drift_tasks.sources.loads.dated_claims import SCREEN_ROWS, Segment, numbered_levels
from drift_tasks.sources.loads.gaps import is_nearly_empty, runs_without
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Flags, Floats, Integers, screening_sample
from drift_tasks.stats.policies import Policies

_MOSTLY = 0.5  # more often than not
_LAYOUT_SHARE = 0.75  # of the claims. If more lie on days with no claim-free rows, rows are dated by their claims.


@dataclass(frozen=True)
class _Mix:
    """Which of some `rows` have the ordinary outcome, and the chance that each would."""

    rows: Integers
    is_ordinary: Flags
    chance: Floats

    def lacks_them(self, among: Flags) -> bool:
        return is_nearly_empty(float(self.is_ordinary[among].sum()), float(self.chance[among].sum()))


def odd_outcomes(window: Window, spec: ModelSpec, other: Callable[[], Window | None]) -> list[LoadFault]:
    """The largest such fault, unless the `other` window shows that the book is always so."""
    found = list(_mix_faults(window, spec))
    if found and (compared := other()):
        usual = {(each.kind, each.feature, each.segment) for each in _mix_faults(compared, spec)}
        found = [each for each in found if (each.kind, each.feature, each.segment) not in usual]
    return sorted(found, key=lambda fault: -fault.size)[:1]


def _mix_faults(window: Window, spec: ModelSpec) -> Iterator[LoadFault]:
    outcomes, family = window.outcomes(), spec.traits
    known = np.flatnonzero(~np.isnan(outcomes.actual))
    actual, mean = outcomes.actual[known], (outcomes.exposure * outcomes.predicted)[known]
    if family.per_claim or not actual.any():
        return
    claims = (actual > 0).astype(float) if family.has_amounts else actual
    mean *= claims.sum() / mean.sum()
    if family.is_binary:
        trials = outcomes.exposure[known]
        if claims.sum() > _MOSTLY * trials.sum():
            return  # then failures are counted as the events, and their holes are found as such
        nil = (1 - (mean / trials).clip(max=1)) ** trials
    else:
        nil = np.exp(-mean)

    def faults(kind: FaultKind, mix: _Mix, excess: Floats) -> Iterator[LoadFault]:
        for among, where in _places(window, spec, mix):
            size = excess[among].sum() / claims.sum()
            if size > MATERIAL_SHARE and Policies(outcomes.policy).enough(mix.rows[among]):
                yield LoadFault.model_validate({"kind": kind, "size": round(size, 3), **where})

    if np.mean(claims > 0) < _MOSTLY:  # otherwise the rows are totals by group, or a list of claims
        for fault in faults("nil_rows_missing", _Mix(known, claims == 0, nil), claims - mean):
            if fault.feature or fault.size < _LAYOUT_SHARE:
                yield fault
    if not (family.has_amounts or family.is_binary or (claims % 1).any()):
        some = (claims > 0) & (mean > 0)
        just_one = mean[some] * nil[some] / -np.expm1(-mean[some])
        mix = _Mix(known[some], claims[some] == 1, just_one)
        yield from faults("outcomes_multiplied", mix, claims[some] - mean[some] / -np.expm1(-mean[some]))


def _places(window: Window, spec: ModelSpec, mix: _Mix) -> Iterator[tuple[Flags, dict[str, object]]]:
    """Each part of the rows that lacks the ordinary outcome, and the fields of a fault that say where it lies."""
    everywhere = np.ones(len(mix.rows), bool)
    if mix.lacks_them(everywhere):
        yield everywhere, {}
        return
    days = window.day()
    if days is not None:
        for run in runs_without(days[mix.rows], mix.is_ordinary, mix.chance):
            yield run.holds(days[mix.rows]), {"first": to_date(run.start), "last": to_date(run.end - 1)}
    odd, screened = mix.rows[~mix.is_ordinary], mix.rows[screening_sample(len(mix.rows), SCREEN_ROWS)]
    for name in sorted(spec.features):
        values = window.feature(name)
        categories, of_screened, of_odd = numbered_levels(values, screened, odd)
        odd_rows = np.bincount(of_odd, minlength=len(categories))
        all_rows = np.bincount(of_screened, minlength=len(categories)) * len(mix.rows) / len(screened)
        for code in np.flatnonzero(odd_rows > np.maximum(_MOSTLY * all_rows, MATERIAL_SHARE / 2 * len(odd))):
            segment = Segment(name, categories[code])
            if mix.lacks_them(among := segment.members(values)[mix.rows]):
                yield among, {"feature": name, "segment": segment.label}
