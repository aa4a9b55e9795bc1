"""Gives a run the actual and expected totals of its model version's earlier periods, kept in step with the warehouse.

A period is read from the warehouse if it has no stored totals, if its control totals (row counts and sums) have
changed, if its claims are still developing, or if a setting that the totals depend on has changed. If the warehouse
has purged a period, the totals that an earlier run stored ("sealed") are used.
"""

import logging
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

import numpy as np

from drift_tasks.assessment.assessor import Assessor
from drift_tasks.assessment.result import METHOD_VERSION
from drift_tasks.assessment.run_info import RunInfo
from drift_tasks.config.development import Development
from drift_tasks.config.project import LONGEST_VERSION_YEARS
from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.decision.timeline import PeriodsRead, Timeline, WindowTotals
from drift_tasks.development.facts import Maturity
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.record import earlier_formats
from drift_tasks.record.entry import Entry
from drift_tasks.record.folder import stored_configuration
from drift_tasks.record.history import Record
from drift_tasks.record.totals import (
    DamagedTotals,
    SealedTotals,
    digest,
    digests_of,
    key_of,
    periods_in,
    with_totals,
)
from drift_tasks.sources.control import Control, has_no_rows, is_unchanged, rounded, share_lost
from drift_tasks.sources.extract import Extraction
from drift_tasks.sources.extras import version_column
from drift_tasks.sources.model_history.settling import Settled
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.table import NoRows
from drift_tasks.stats.grid import Grid
from drift_tasks.steps.planning import Run, reference_span

log = logging.getLogger(__name__)

# Totals do not depend on these settings. The effect of `recalibrations` is hashed separately, as the on-levelling.
_IMMATERIAL = {
    *("title", "owner", "owner_email", "currency", "outcome", "schedule", "reference", "formerly", "trained_until"),
    *("resamples", "seed", "recalibrations", "mean_claim_cost", "max_move", "target_loss_ratio"),
}
_SAME_FIGURE = 0.01  # totals this close are unchanged; development can still move a settled period's by half of it
_CLEARLY_MORE = 2  # a period counts as purged if it lost over this multiple of the latest period's share of rows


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


class EarlierPeriods:
    """Finds the totals of the periods before one run.

    `entries` are all the model's runs, and `_first` is the reference that the version started from.
    """

    def __init__(
        self, run: Run, settled: Settled, query_cache: QueryCache, record: Record, entries: list[Entry]
    ) -> None:
        self._run, self._model, self._first, self._query_cache = run, settled.model, settled.first, query_cache
        self._configuration = stored_configuration(self._model)
        self._own_runs = [entry for entry in entries if entry.version == self._model.version and not entry.set_aside]
        self._store = record.totals
        self._names = {key: name for entry in self._own_runs for key, name in entry.totals.items()}
        self._stored = {} if self._names else earlier_formats.import_totals(self._own_runs, self._store)
        self._names |= self._stored
        self._damage: dict[str, DamagedTotals] = {}
        self._sealed = cache(self._load)
        self._changed: set[Span] = set()
        self._corrected: set[Span] = set()
        start = self._first.start if settled.is_first_period else self._first.end
        self._periods = self._with_purged_of_other_lengths(self._periods_since(start, entries), start)
        self._purged = self._find_purged(self._periods)
        self.reference = self._or_stand_in(settled.reference, run.period)  # the reference actually read
        # Control totals are read before the rows, so that a change between the two reads shows in the next run.
        for span in (self._first, self.reference, run.period):
            query_cache.control_totals(span)

    def to_fetch(self) -> list[Period]:
        """The periods that will certainly be read, so that they can come from the same snapshot as the run's own."""
        return [
            each for each in self._periods if self._is_held(each) and not self._is_current(self._sealed(key_of(each)))
        ]

    def gather(self, extraction: Extraction, info: RunInfo) -> Gathered:
        """Collects the earlier periods' totals, oldest first, since each may add bins that the next one uses."""
        settings = self._settings_digest(extraction)
        start, timeline, earlier, left_out = self._start(settings), Timeline(), {}, []
        spans: list[tuple[Span, bool]] = [(period, False) for period in self._periods]
        if self._first != self.reference:  # otherwise the run's own reference window gives its totals
            spans.append((self._first, True))
        for span, is_reference in spans:
            blank = self._blank(span, is_reference, settings, timeline.grid)
            so_far = timeline if timeline.grid.axes else start
            current = self._up_to_date(blank, extraction, so_far, info)
            totals = current or self._as_sealed(blank)
            if totals and totals.window:
                is_stored = current or totals is self._sealed(totals.key)
                earlier[totals.key] = (self._names | self._stored)[totals.key] if is_stored else self._store.put(totals)
                timeline = with_totals(timeline, totals)
                info = info.model_copy(update={"complement": totals.complement})
            elif totals or blank.key in self._names or any(entry.period == span for entry in self._own_runs):
                left_out += span.periods  # the period once had rows, so the report must say that it is left out
        own = []
        if not self._keeps_its_totals(extraction):
            own.append(self._blank(self._run.period, False, settings, timeline.grid))
        if self._first == self.reference != self._run.period:
            own.append(self._blank(self._first, True, settings, timeline.grid))
        for blank in own:
            self._note_changes(self._sealed(blank.key), blank, has_totals=False)
        was_run = {entry.period for entry in self._own_runs}
        read = PeriodsRead(
            purged=sorted(self._purged - set(left_out)),
            corrected=sorted(self._corrected - {self._run.period}),
            never_run=[each for each in self._periods if each in earlier and each not in self._names.keys() | was_run],
            is_first_run=not self._own_runs,
        )
        return Gathered(
            judged=self._run.period,
            earlier=earlier,
            stored=self._stored,
            left_out=sorted(set(left_out)),
            read=read,
            changed=sorted(self._changed),
            corrected=sorted(self._corrected),
            own=own,
            complement=info.complement,
        )

    def latest_matured(self, extraction: Extraction) -> tuple[Period, Span] | None:
        """If the run's claims are too undeveloped, the latest earlier period that can be judged, and its reference.

        Returns None for a run that is merely early, since its period will be ready when it falls due, and for a run
        whose data have faults, which must be reported.
        """
        own, limits = extraction.monitor, self._model.thresholds
        if own.faults or own.maturity.short_history or not _is_too_young(own.maturity, limits):
            return None
        schedule, period = self._model.schedule, self._run.period
        if max(own.maturity.look_again or date.min, self._run.as_at + timedelta(days=1)) < schedule.due(period):
            return None
        for earlier in filter(self._is_held, reversed(self._periods)):
            reference = self._reference_of(earlier)
            with suppress(InputError):  # `gather` says why it cannot be read
                if not _is_too_young(extraction.windows(reference, earlier).monitor.info.maturity, limits):
                    return earlier, reference
        return None

    # Which periods there are, and which the warehouse still holds.

    def _periods_since(self, start: date, entries: list[Entry]) -> list[Period]:
        """The periods from `start` to before the run's. Without a version column, skips other versions'."""
        period, others = self._run.period, []
        if not version_column(self._model):
            own = {each for entry in self._own_runs for each in entry.periods_read}
            others = [each for entry in entries if entry.counts for each in entry.periods_read - own]
            others = [each for each in others if not any(each.overlaps(mine) for mine in own)]
        earlier = period.shifted(-LONGEST_VERSION_YEARS * period.per_year).through(period)[:-1]
        return [each for each in earlier if each.start >= start and not any(map(each.overlaps, others))]

    def _with_purged_of_other_lengths(self, periods: list[Period], start: date) -> list[Period]:
        """After a change of frequency, uses a purged quarter's stored totals for its months, or the other way round."""
        now, found = self._run.period, set(periods)
        others = [each for each in periods_in(self._names) if each.months != now.months]

        def is_covered(other: Period) -> bool:
            overlapping = [each for each in found if each.overlaps(other)]
            return bool(overlapping) and all(each in self._names for each in overlapping)

        others = [each for each in others if start <= each.start and each.end <= now.start and not is_covered(each)]
        purged = self._find_purged(others)
        for other in others:
            if other in purged and not is_covered(other):
                replaced = {each for each in found if each.overlaps(other)}
                in_their_place = {each for each in others if any(map(each.overlaps, (other, *replaced)))}
                found = (found - replaced) | {each for each in in_their_place if each.months == other.months}
        return sorted(found)

    def _find_purged(self, periods: list[Period]) -> set[Span]:
        """The periods that the warehouse has purged.

        A purge takes the oldest rows first. So a period that lost rows although an older one is whole was corrected,
        not purged.
        """
        purged: set[Span] = set()
        follows_a_purge = True
        for span in dict.fromkeys([self._first, *periods]):
            reference_key = key_of(span, is_reference=True)
            sealed = (self._sealed(reference_key) if span == self._first else None) or self._sealed(key_of(span))
            if sealed and sealed.window:
                is_empty = has_no_rows(self._query_cache.control_totals(span))
                follows_a_purge = is_empty or (follows_a_purge and self._is_partly_purged(sealed))
                if follows_a_purge:
                    purged.add(span)
            elif {span, reference_key} & self._names.keys() and has_no_rows(self._query_cache.control_totals(span)):
                purged.add(span)  # the rows are purged and there are no usable stored totals
        return purged

    def _is_partly_purged(self, sealed: SealedTotals) -> bool:
        """Whether a period has lost rows to a purge, rather than to a narrower query or a correction that was rerun."""
        if (lost := self._share_lost(sealed)) <= MATERIAL_SHARE:
            return False
        own = [self._sealed(key_of(period)) for period in sealed.span.periods]
        if all(each and each.window and each.control and self._share_lost(each) <= MATERIAL_SHARE for each in own):
            return False  # the span is a reference whose periods were each rerun on today's rows, so it was corrected
        # A purge spares the latest period, whereas a narrower query takes rows from that one too.
        latest = self._sealed(key_of(max((entry.judged for entry in self._own_runs), key=lambda period: period.end)))
        if latest is None or latest.span == sealed.span or has_no_rows(self._query_cache.control_totals(latest.span)):
            return True
        return lost > _CLEARLY_MORE * self._share_lost(latest)

    def _share_lost(self, sealed: SealedTotals) -> float:
        """The share of rows lost since sealing. Claims are ignored if this run has an earlier as-at date."""
        then = {key: sums for key, sums in sealed.control.items() if key != "claims" or sealed.as_at <= self._run.as_at}
        return share_lost(then, self._query_cache.control_totals(sealed.span))

    def _keeps_its_totals(self, extraction: Extraction) -> bool:
        """Whether the run's own period is partly purged, so that running it again must not replace what was sealed."""
        period, sealed = self._run.period, self._sealed(key_of(self._run.period))
        if not (sealed and sealed.window and self._share_lost(sealed) > MATERIAL_SHARE):
            return False
        follows_a_purge = any(span.end == period.start for span in self._purged)
        return bool(extraction.monitor.faults) or (follows_a_purge and self._is_partly_purged(sealed))

    def _is_held(self, span: Span) -> bool:
        """Whether the span's totals can be computed from the warehouse today."""
        development = self._model.development
        if isinstance(development, Development) and development.reported:
            return False  # `reported` gives shares for the run's two windows only, so no other period can be developed
        return span not in self._purged and not has_no_rows(self._query_cache.control_totals(span))

    def _or_stand_in(self, reference: Span, period: Period) -> Span:
        """The reference or, if it is purged, the next period still held. The verdict still uses the sealed totals."""
        if reference not in self._purged:
            return reference
        return next(
            (each for each in self._periods if reference.end <= each.start < period.start and self._is_held(each)),
            period,
        )

    def _reference_of(self, period: Period) -> Span:
        """The reference that the period's own run would have."""
        rolling = reference_span(self._model.reference, period) if self._run.rolling_reference else None
        reference = self._or_stand_in(max(rolling or self._first, self._first), period)
        return reference if reference == self.reference or self._is_held(reference) else period

    # Each period's totals.

    def _load(self, key: str) -> SealedTotals | None:
        try:
            return self._store.get(self._names[key]) if key in self._names else None
        except DamagedTotals as damage:
            log.warning("%s It holds the totals of %s.", damage, key)
            self._damage[key] = damage
            return None

    def _settings_digest(self, extraction: Extraction) -> str:
        """A digest of all that every period's totals depend on, besides their rows."""
        material = {key: value for key, value in self._configuration.items() if key not in _IMMATERIAL}
        material["features"] = {name: each | {"title": None} for name, each in material["features"].items()}
        event_load = None if self._run.rolling_reference else extraction.event_load
        return digest(METHOD_VERSION, material, extraction.sql, extraction.on_levelling, event_load)

    def _start(self, settings: str) -> Timeline:
        """An empty history of totals or, if the first reference is purged, its sealed totals, whose bins are reused."""
        empty = Timeline()
        sealed = self._first in self._purged and self._as_sealed(self._blank(self._first, True, settings, empty.grid))
        return with_totals(empty, sealed) if sealed else empty

    def _first_control(self) -> Control:
        """The control totals of the version's reference, as they were sealed if it has been purged."""
        sealed = self._sealed(key_of(self._first, is_reference=True)) if self._first in self._purged else None
        return sealed.control if sealed else self._query_cache.control_totals(self._first)

    def _blank(self, span: Span, is_reference: bool, settings: str, grid: Grid) -> SealedTotals:
        """A placeholder for a period's totals, with today's metadata. `grid` holds the bins of the earlier periods."""
        # The version's first reference affects the initial bins, and the share of predictions above a large-loss cap.
        rests_on = self._first_control() if self._model.large_losses or not grid.axes else None
        return SealedTotals(
            span=span,
            is_reference=is_reference,
            window=None,
            grid=grid,
            control=self._query_cache.control_totals(span),
            as_at=self._run.as_at,
            basis=settings if is_reference else digest(settings, grid.model_dump(), rounded(rests_on)),
            **digests_of(self._configuration),
        )

    def _is_current(self, sealed: SealedTotals | None) -> bool:
        """Whether sealed totals can be reused, since their rows are unchanged and their claims would read the same."""
        if sealed is None or not is_unchanged(sealed.control, self._query_cache.control_totals(sealed.span)):
            return False
        return sealed.as_at == self._run.as_at or (sealed.settled and sealed.as_at < self._run.as_at)

    def _up_to_date(
        self, blank: SealedTotals, extraction: Extraction, timeline: Timeline, info: RunInfo
    ) -> SealedTotals | None:
        """The period's totals, reused if current and otherwise read again. None if the warehouse cannot give them."""
        span, sealed = blank.span, self._sealed(blank.key)
        if not self._is_held(span):
            return None
        is_alike = sealed and sealed.basis == blank.basis and (sealed.grid == blank.grid or not blank.is_reference)
        if is_alike and self._is_current(sealed):
            return sealed
        try:
            windows = extraction.windows(span if blank.is_reference else self._reference_of(span.last), span)
            assessor = Assessor(self._model, windows, info)
            grid = timeline.grid if blank.is_reference else assessor.grown_grid(timeline)
            fresh = blank.holding(
                assessor.monitor_totals(grid), grid, windows.monitor.info.maturity.is_settled, assessor.complement
            )
        except InputError as refusal:
            if sealed or not isinstance(refusal, NoRows):
                log.warning("%s cannot be read from the warehouse. %s", span, refusal)
            return None
        if sealed and sealed.window and not fresh.window and share_lost(sealed.control, fresh.control) > MATERIAL_SHARE:
            self._purged.add(span)
            return None
        self._note_changes(sealed, fresh, has_totals=True)
        if sealed and fresh.settled and fresh.model_copy(update={"as_at": sealed.as_at}).name == self._names[fresh.key]:
            return sealed  # only the day differs, so no second file is stored
        self._stored[fresh.key] = self._store.put(fresh)
        return fresh

    def _as_sealed(self, blank: SealedTotals) -> SealedTotals | None:
        """The sealed totals. None if the outcome is now measured differently; with no bins if the features changed."""
        if damage := self._damage.get(blank.key):
            raise InputError(
                f"{damage} It holds the totals of {blank.span}, which the warehouse cannot give again. "
                "Restore it from a backup, or delete it to go on without that period."
            )
        sealed = self._sealed(blank.key) or (self._sealed(key_of(blank.span)) if blank.is_reference else None)
        if not (sealed and sealed.window) or sealed.units != blank.units:
            return None
        if sealed.features != blank.features:
            sealed = sealed.model_copy(update={"window": sealed.window.model_copy(update={"totals": None})})
        return sealed if sealed.key == blank.key else sealed.model_copy(update={"is_reference": True})

    def _note_changes(self, sealed: SealedTotals | None, fresh: SealedTotals, *, has_totals: bool) -> None:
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


def _is_too_young(maturity: Maturity, limits: Thresholds) -> bool:
    """Whether a window fails the checks of its development, which an older one may pass."""
    return maturity.reported_share < limits.min_reported or maturity.relative_se > limits.max_reported_se
