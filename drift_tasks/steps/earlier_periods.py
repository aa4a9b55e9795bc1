"""Gives a run the actual and expected totals of its model version's earlier periods, kept in step with the warehouse.

A period is read from the warehouse if it has no stored totals, if its control totals (row counts and sums) have
changed, if its claims are still developing, or if a setting that the totals depend on has changed. If the warehouse
has purged a period, the totals that an earlier run stored ("sealed") are used.
"""

import logging

import numpy as np

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import METHOD_VERSION
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.decision.timeline import PeriodsRead, Timeline, WindowTotals
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.record.folder import stored_configuration
from drift_tasks.record.totals import DamagedTotals, SealedTotals, digest, digests_of, key_of, with_totals
from drift_tasks.sources.control import Control, is_unchanged, rounded, share_lost
from drift_tasks.sources.extract import Extraction
from drift_tasks.sources.table import NoRows
from drift_tasks.stats.grid import Grid
from drift_tasks.steps.version_periods import VersionPeriods

log = logging.getLogger(__name__)

# Totals do not depend on these settings. The effect of `recalibrations` is hashed separately, as the on-levelling.
_IMMATERIAL = {
    *("title", "owner", "owner_email", "currency", "outcome", "schedule", "reference", "formerly", "trained_until"),
    *("resamples", "seed", "recalibrations", "mean_claim_cost", "max_move", "target_loss_ratio"),
}
_SAME_FIGURE = 0.01  # totals this close are unchanged; development can still move a settled period's by half of it


class Gathered(Frozen):
    """The totals and facts that the extract step hands to the verdict step."""

    judged: Period
    earlier: dict[str, str]  # the file names of the earlier periods' totals that the run pools, by key
    stored: dict[str, str]  # the file names of the totals that this run has newly stored, by key
    left_out: list[Period]
    read: PeriodsRead
    changed: list[Span]  # the periods whose data differ from an earlier run's, if only by late claims
    corrected: list[Span]  # the periods in `changed` whose claims were already fully developed
    own: list[SealedTotals]  # placeholders for the run's own windows, whose totals the verdict step fills in
    complement: bool | None


class EarlierTotals:
    def __init__(self, version: VersionPeriods, extraction: Extraction) -> None:
        self._version, self._extraction = version, extraction
        self._configuration = stored_configuration(version.model)
        self._settings = self._settings_digest()
        self._stored = dict(version.imported)
        self._changed: set[Span] = set()
        self._corrected: set[Span] = set()

    def gather(self, info: RunInfo) -> Gathered:
        """Collects the earlier periods' totals, oldest first, since each may add bins that the next one uses."""
        version, period, first = self._version, self._version.run.period, self._version.first
        start, timeline, earlier, left_out = self._start(), Timeline(), {}, set()
        was_run = {entry.period for entry in version.runs}
        spans: list[tuple[Span, bool]] = [(each, False) for each in version.periods]
        if first != version.reference:  # otherwise the run's own reference window gives its totals
            spans.append((first, True))
        for span, is_reference in spans:
            blank = self._blank(span, timeline.grid, is_reference=is_reference)
            current = self._up_to_date(blank, timeline if timeline.grid.axes else start, info)
            totals = current or self._as_sealed(blank)
            if totals and totals.window:
                is_stored = current or totals is version.sealed(blank.key)
                names = version.names | self._stored
                earlier[blank.key] = names[blank.key] if is_stored else version.store.put(totals)
                timeline = with_totals(timeline, totals)
                info = info.model_copy(update={"complement": totals.complement})
            elif totals or blank.key in version.names or span in was_run:
                left_out.update(span.periods)  # the period once had rows, so the report must say that it is left out
        own = [] if version.keeps_its_totals(self._extraction) else [self._blank(period, timeline.grid)]
        if first == version.reference != period:
            own.append(self._blank(first, timeline.grid, is_reference=True))
        for blank in own:
            self._note_changes(blank, has_totals=False)
        read = PeriodsRead(
            purged=sorted(version.purged - left_out),
            corrected=sorted(self._corrected - {period}),
            never_run=[each for each in version.periods if each in earlier.keys() - version.names.keys() - was_run],
            is_first_run=not version.runs,
        )
        return Gathered(
            judged=period,
            earlier=earlier,
            stored=self._stored,
            left_out=sorted(left_out),
            read=read,
            changed=sorted(self._changed),
            corrected=sorted(self._corrected),
            own=own,
            complement=info.complement,
        )

    def _settings_digest(self) -> str:
        """A digest of all that every period's totals depend on, besides their rows."""
        material = {key: value for key, value in self._configuration.items() if key not in _IMMATERIAL}
        material["features"] = {name: each | {"title": None} for name, each in material["features"].items()}
        event_load = None if self._version.run.rolling_reference else self._extraction.event_load
        return digest(METHOD_VERSION, material, self._extraction.sql, self._extraction.on_levelling, event_load)

    def _start(self) -> Timeline:
        """An empty history of totals or, if the first reference is purged, its sealed totals, whose bins are reused."""
        empty, first = Timeline(), self._version.first
        sealed = first in self._version.purged and self._as_sealed(self._blank(first, empty.grid, is_reference=True))
        return with_totals(empty, sealed) if sealed else empty

    def _first_control(self) -> Control:
        """The control totals of the version's reference, as they were sealed if it has been purged."""
        version = self._version
        sealed = version.sealed(key_of(version.first, is_reference=True)) if version.first in version.purged else None
        return sealed.control if sealed else version.control_totals(version.first)

    def _blank(self, span: Span, grid: Grid, *, is_reference: bool = False) -> SealedTotals:
        """A placeholder for a period's totals, with today's metadata. `grid` holds the bins of the earlier periods."""
        # The version's first reference affects the initial bins, and the share of predictions above a large-loss cap.
        rests_on = self._first_control() if self._version.model.large_losses or not grid.axes else None
        return SealedTotals(
            span=span,
            is_reference=is_reference,
            window=None,
            grid=grid,
            control=self._version.control_totals(span),
            as_at=self._version.run.as_at,
            basis=self._settings if is_reference else digest(self._settings, grid.model_dump(), rounded(rests_on)),
            **digests_of(self._configuration),
        )

    def _up_to_date(self, blank: SealedTotals, timeline: Timeline, info: RunInfo) -> SealedTotals | None:
        """The period's totals, reused if current and otherwise read again. None if the warehouse cannot give them."""
        version, span, sealed = self._version, blank.span, self._version.sealed(blank.key)
        if not version.is_held(span):
            return None
        is_alike = sealed and sealed.basis == blank.basis and (sealed.grid == blank.grid or not blank.is_reference)
        if is_alike and version.is_current(sealed):
            return sealed
        try:
            windows = self._extraction.windows(span if blank.is_reference else version.reference_of(span.last), span)
            assessor = Assessor(version.model, windows, info)
            grid = timeline.grid if blank.is_reference else assessor.grown_grid(timeline)
            fresh = blank.holding(
                assessor.monitor_totals(grid), grid, windows.monitor.info.maturity.is_settled, assessor.complement
            )
        except InputError as refusal:
            if sealed or not isinstance(refusal, NoRows):
                log.warning("%s cannot be read from the warehouse. %s", span, refusal)
            return None
        if sealed and sealed.window and not fresh.window and share_lost(sealed.control, fresh.control) > MATERIAL_SHARE:
            version.purged.add(span)
            return None
        self._note_changes(fresh, has_totals=True)
        as_then = sealed and fresh.settled and fresh.model_copy(update={"as_at": sealed.as_at})
        if as_then and as_then.name == version.names[fresh.key]:
            return sealed  # only the day differs, so no second file is stored
        self._stored[fresh.key] = version.store.put(fresh)
        return fresh

    def _as_sealed(self, blank: SealedTotals) -> SealedTotals | None:
        """The sealed totals. None if the outcome is now measured differently; with no bins if the features changed."""
        name = self._version.names.get(blank.key)
        try:
            sealed = self._version.store.get(name) if name else None
        except DamagedTotals as damage:
            raise InputError(
                f"{damage} It holds the totals of {blank.span}, which the warehouse cannot give again. "
                "Restore it from a backup, or delete it to go on without that period."
            ) from None
        sealed = sealed or self._version.sealed(key_of(blank.span))  # a reference may have been run as a period
        if not (sealed and sealed.window) or sealed.units != blank.units:
            return None
        if sealed.features != blank.features:
            sealed = sealed.model_copy(update={"window": sealed.window.model_copy(update={"totals": None})})
        return sealed if sealed.key == blank.key else sealed.model_copy(update={"is_reference": True})

    def _note_changes(self, fresh: SealedTotals, *, has_totals: bool) -> None:
        sealed = self._version.sealed(fresh.key)
        if not (sealed and sealed.basis):  # totals that an earlier release stored have no control totals to compare
            return
        differs = not is_unchanged(sealed.control, fresh.control)
        if has_totals and sealed.basis == fresh.basis:
            differs = _differ(sealed.window, fresh.window)
        if differs:
            self._changed.add(fresh.span)
            # It is no correction if a developing period gains claims, or an earlier as-at date shows fewer.
            is_earlier = fresh.as_at < sealed.as_at and not fresh.settled
            if sealed.settled and not is_earlier:
                self._corrected.add(fresh.span)


def _differ(then: WindowTotals | None, now: WindowTotals | None) -> bool:
    """Whether any claim differs, or the expected or binned outcomes differ by more than development explains."""
    if not (then and now):
        return then is not now
    if [level.actual for level in then.levels] != [level.actual for level in now.levels]:
        return True
    old, new = [level.expected for level in then.levels], [level.expected for level in now.levels]
    if then.totals and now.totals and then.totals.actual.shape == now.totals.actual.shape:
        old.extend(then.totals.actual.sum(axis=0))
        new.extend(now.totals.actual.sum(axis=0))
    return not np.allclose(old, new, rtol=_SAME_FIGURE)
