"""Finds a model version's periods before a run: which the warehouse still holds, and which it has purged.

A purge is told from the control totals (row counts and sums) that earlier runs stored, or "sealed", with each period.
"""

import logging
from contextlib import suppress
from datetime import date, timedelta
from functools import cache

from drift_tasks.config.development import Development
from drift_tasks.config.project import LONGEST_VERSION_YEARS
from drift_tasks.decision.load_faults import MATERIAL_SHARE
from drift_tasks.decision.thresholds import Thresholds
from drift_tasks.development.facts import Maturity
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.record import earlier_formats
from drift_tasks.record.entry import Entry
from drift_tasks.record.totals import DamagedTotals, SealedTotals, TotalsStore, key_of, periods_in
from drift_tasks.sources.control import has_no_rows, is_unchanged, share_lost
from drift_tasks.sources.extract import Extraction
from drift_tasks.sources.extras import version_column
from drift_tasks.sources.model_history.settling import Settled
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.steps.planning import Run, reference_span

log = logging.getLogger(__name__)

# To count as partly purged, a period's lost share of rows must exceed this multiple of the latest period's.
_CLEARLY_MORE = 2


class VersionPeriods:
    """`entries` are all the model's runs, and `first` is the reference that the version started from."""

    def __init__(
        self, run: Run, settled: Settled, query_cache: QueryCache, store: TotalsStore, entries: list[Entry]
    ) -> None:
        self.run, self.model, self.first = run, settled.model, settled.first
        self.store, self.control_totals = store, query_cache.control_totals
        self.runs = [entry for entry in entries if entry.version == self.model.version and not entry.set_aside]
        stored = {key: name for entry in self.runs for key, name in entry.totals.items()}
        self.imported = {} if stored else earlier_formats.import_totals(self.runs, store)
        self.names = stored | self.imported  # the file name of each period's sealed totals, by key
        self.sealed = cache(self._load)
        start = self.first.start if settled.is_first_period else self.first.end
        self.periods = self._with_purged_of_other_lengths(self._periods_since(start, entries), start)
        self.purged = self._find_purged(self.periods)
        self.reference = self._or_stand_in(settled.reference, run.period)  # the reference actually read
        # Control totals are read before the rows, so that a change between the two reads shows in the next run.
        for span in (self.first, self.reference, run.period):
            self.control_totals(span)

    def to_fetch(self) -> list[Period]:
        """The periods that will certainly be read, so that they can come from the same snapshot as the run's own."""
        return [each for each in self.periods if self.is_held(each) and not self.is_current(self.sealed(key_of(each)))]

    def is_current(self, sealed: SealedTotals | None) -> bool:
        """Whether sealed totals can be reused, since their rows are unchanged and their claims would read the same."""
        if sealed is None or not is_unchanged(sealed.control, self.control_totals(sealed.span)):
            return False
        return sealed.as_at == self.run.as_at or (sealed.settled and sealed.as_at < self.run.as_at)

    def latest_matured(self, extraction: Extraction) -> tuple[Period, Span] | None:
        """If the run's claims are too undeveloped, the latest earlier period that can be judged, and its reference.

        Returns None for a run that is merely early, since its period will be ready when it falls due, and for a run
        whose data have faults, which must be reported.
        """
        own, limits = extraction.monitor, self.model.thresholds
        if own.faults or own.maturity.short_history or not _is_too_young(own.maturity, limits):
            return None
        schedule, period = self.model.schedule, self.run.period
        if max(own.maturity.look_again or date.min, self.run.as_at + timedelta(days=1)) < schedule.due(period):
            return None
        for earlier in filter(self.is_held, reversed(self.periods)):
            reference = self.reference_of(earlier)
            with suppress(InputError):  # gathering its totals will say why it cannot be read
                if not _is_too_young(extraction.windows(reference, earlier).monitor.info.maturity, limits):
                    return earlier, reference
        return None

    def _periods_since(self, start: date, entries: list[Entry]) -> list[Period]:
        """The periods from `start` to before the run's. Without a version column, skips other versions'."""
        period, others = self.run.period, []
        if not version_column(self.model):
            own = {each for entry in self.runs for each in entry.periods_read}
            others = [each for entry in entries if entry.counts for each in entry.periods_read - own]
            others = [each for each in others if not any(each.overlaps(mine) for mine in own)]
        earlier = period.shifted(-LONGEST_VERSION_YEARS * period.per_year).through(period)[:-1]
        return [each for each in earlier if each.start >= start and not any(map(each.overlaps, others))]

    def _with_purged_of_other_lengths(self, periods: list[Period], start: date) -> list[Period]:
        """After a change of frequency, uses a purged quarter's stored totals for its months, or the other way round."""
        now, found = self.run.period, set(periods)
        others = [each for each in periods_in(self.names) if each.months != now.months]

        def is_covered(other: Period) -> bool:
            overlapping = [each for each in found if each.overlaps(other)]
            return bool(overlapping) and all(each in self.names for each in overlapping)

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
        for span in dict.fromkeys([self.first, *periods]):
            reference_key = key_of(span, is_reference=True)
            sealed = (self.sealed(reference_key) if span == self.first else None) or self.sealed(key_of(span))
            if sealed and sealed.window:
                is_empty = has_no_rows(self.control_totals(span))
                follows_a_purge = is_empty or (follows_a_purge and self._is_partly_purged(sealed))
                if follows_a_purge:
                    purged.add(span)
            elif {span, reference_key} & self.names.keys() and has_no_rows(self.control_totals(span)):
                purged.add(span)  # the rows are purged and there are no usable stored totals
        return purged

    def _is_partly_purged(self, sealed: SealedTotals) -> bool:
        """Whether a period has lost rows to a purge, rather than to a narrower query or a correction that was rerun."""
        if (lost := self._share_lost(sealed)) <= MATERIAL_SHARE:
            return False
        own = [self.sealed(key_of(period)) for period in sealed.span.periods]
        if all(each and each.window and each.control and self._share_lost(each) <= MATERIAL_SHARE for each in own):
            return False  # the span is a reference whose periods were each rerun on today's rows, so it was corrected
        # A purge spares the latest period, whereas a narrower query takes rows from that one too.
        latest = self.sealed(key_of(max((entry.judged for entry in self.runs), key=lambda period: period.end)))
        if latest is None or latest.span == sealed.span or has_no_rows(self.control_totals(latest.span)):
            return True
        return lost > _CLEARLY_MORE * self._share_lost(latest)

    def _share_lost(self, sealed: SealedTotals) -> float:
        """The largest share of rows that a query has lost since sealing. An earlier as-at date ignores claims."""
        then = {key: sums for key, sums in sealed.control.items() if key != "claims" or sealed.as_at <= self.run.as_at}
        return share_lost(then, self.control_totals(sealed.span))

    def keeps_its_totals(self, extraction: Extraction) -> bool:
        """Whether the run's own period is partly purged, so that running it again must not replace what was sealed."""
        period, sealed = self.run.period, self.sealed(key_of(self.run.period))
        if not (sealed and sealed.window and self._share_lost(sealed) > MATERIAL_SHARE):
            return False
        follows_a_purge = any(span.end == period.start for span in self.purged)
        return bool(extraction.monitor.faults) or (follows_a_purge and self._is_partly_purged(sealed))

    def is_held(self, span: Span) -> bool:
        """Whether the span's totals can be computed from the warehouse today."""
        development = self.model.development
        if isinstance(development, Development) and development.reported:
            return False  # `reported` gives shares for the run's two windows only, so no other period can be developed
        return span not in self.purged and not has_no_rows(self.control_totals(span))

    def _or_stand_in(self, reference: Span, period: Period) -> Span:
        """The reference or, if it is purged, the next period still held. The verdict still uses the sealed totals."""
        if reference not in self.purged:
            return reference
        return next(
            (each for each in self.periods if reference.end <= each.start < period.start and self.is_held(each)),
            period,
        )

    def reference_of(self, period: Period) -> Span:
        """The reference that the period's own run would have."""
        rolling = reference_span(self.model.reference, period) if self.run.rolling_reference else None
        reference = self._or_stand_in(max(rolling or self.first, self.first), period)
        return reference if reference == self.reference or self.is_held(reference) else period

    def _load(self, key: str) -> SealedTotals | None:
        try:
            return self.store.get(self.names[key]) if key in self.names else None
        except DamagedTotals as damage:
            log.warning("%s It holds the totals of %s.", damage, key)
            return None


def _is_too_young(maturity: Maturity, limits: Thresholds) -> bool:
    """Whether a window fails the checks of its development, which an older one may pass."""
    return maturity.reported_share < limits.min_reported or maturity.relative_se > limits.max_reported_se
