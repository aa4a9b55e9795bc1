"""Settles what only the data can say: which model version a run judges, and which period is that version's first."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from drift_tasks.config.project import LONGEST_VERSION_YEARS, ModelConfig
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.sources.extras import version_column
from drift_tasks.sources.model_history import versions
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.table import NoRows
from drift_tasks.sources.window import Window

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class EarlierRun:
    period: Period
    reference: Span
    version: str
    first: Span | None  # the version's first reference, if the run had a verdict


@dataclass(frozen=True)
class Settled:
    model: ModelConfig  # with the version that is judged
    reference: Span  # the monitor period itself, where the version has no other
    first: Span  # where the version's history starts; it differs from `reference` only if that rolls forward
    is_first_period: bool = False  # `reference` is the version's first period, so it gets a verdict too
    passed_over: Span | None = None  # the configured reference, if it holds too little of the version


def settle(
    query_cache: QueryCache,
    period: Period,
    reference: Span | None,
    runs: Sequence[EarlierRun],
    *,
    insist: bool = False,
    rolling: bool = False,
) -> Settled:
    """Chooses the version and its reference.

    `reference` is None to ask for the version's first period. With `insist`, a given reference is never replaced.
    """
    model = query_cache.model
    if versions.needs_choosing(model):
        before = _window(query_cache, reference or period.shifted(-1)) if reference != period else None
        version = versions.version_in_force(model, query_cache.window("monitor", period), before)
        model = model.model_copy(update={"version": version})
    search = _Search(query_cache, model, period, runs)
    replaced = [run.period for run in search.others if run.period <= period]
    if model.tariff and replaced:
        # A rating table's scores hold no recalibration, so those of earlier versions are dropped by their dates.
        model = _with_changes_from(max(each.end for each in replaced), model)
    if reference and (insist or reference == period):
        return Settled(model, reference, reference)
    if reference and not search.is_anothers(reference, rolling):
        first = search.or_purged(min(reference, search.first_period(search.has_rows))) if rolling else reference
        return Settled(model, reference, first)

    # A period once used as the reference stays so even if its rows are purged. Earlier ones were already tried.
    start = search.first_period(search.can_serve if search.served else search.has_rows)
    able = (each for each in start.through(period)[:-1] if each in search.served or search.can_serve(each))
    serving = search.or_purged(next(able, period))
    log.info("Version %s starts in %s, and its reference is %s", model.version, start, serving)
    # If this version replaced another, as the runs or the version column show, the earlier factors were that one's.
    has_column = model.recalibrations and version_column(model)
    if any(each <= start for each in replaced) or (has_column and _window(query_cache, start.shifted(-1))):
        model = _with_changes_from(start.start, model)
    return Settled(model, serving, serving, True, reference if reference != serving else None)


class _Search:
    """Finds from the record and the warehouse which periods, up to the run's `period`, are the model version's."""

    def __init__(self, query_cache: QueryCache, model: ModelConfig, period: Period, runs: Sequence[EarlierRun]) -> None:
        self._cache, self._model, self._period, self._column = query_cache, model, period, version_column(model)
        self._own = [run for run in runs if run.version == model.version]
        self.others = [run for run in runs if run.version != model.version]
        self.served = {run.first for run in self._own if run.first}
        # Either version may have scored the periods between the two versions' runs. They count as this one's only if
        # `trained_until` is set, or its query omits the earlier version's rows. A version column needs no dates.
        known_from = min(span.start for span in (period, *self.served, *(run.period for run in self._own)))
        before = [run for run in self.others if run.period.end <= known_from and not self._column]
        self._predecessor, self._starts_on = max(before, key=lambda run: run.period.end, default=None), date.min
        if last := self._predecessor:
            self._starts_on = last.period.end if model.trained_until or not self.has_rows(last.period) else known_from

    def is_anothers(self, reference: Span, rolling: bool) -> bool:
        """Whether another version scored the reference. One that is empty or thin because data are lost is not."""
        # A fixed reference is trusted to be this version's, unless it is left over from the previous one's settings.
        is_left_over = self._predecessor and self._predecessor.reference == reference and not self._model.trained_until
        if (reference.start < self._starts_on) if rolling else is_left_over:
            return True
        others_ran = any(run.period.end > reference.start for run in self.others)
        if not (others_ran or self._column):
            return False
        model, window = self._model, _window(self._cache, reference)
        if window is None:
            return others_ran and not any(run.reference == reference != run.period for run in self._own)
        return versions.too_few_of_version(model, window) or (others_ran and versions.is_too_thin(model, window))

    def first_period(self, goes_on: Callable[[Period], bool]) -> Period:
        """Steps back from the version's earliest known period while `goes_on` holds for the one before."""
        model, period = self._model, self._period
        own = [run for run in self._own if run.period.end <= period.start]
        limits = [period.shifted(-LONGEST_VERSION_YEARS * period.per_year).start, self._starts_on]
        if model.trained_until and not model.out_of_fold:
            limits.append(model.trained_until + timedelta(days=1))
        if not self._column:  # then only the record can tell which version scored a period
            others = {run.period for run in self.others} - {run.period for run in own}
            limits += [each.end for each in others if each.end <= period.start]
        earliest = Period.containing(max(limits) - timedelta(days=1), period.months).shifted(1)
        known = min([period.start, *(span.start for run in own for span in (run.period, run.first or run.reference))])
        first = min(max(Period.containing(known, period.months), earliest), period)
        while first > earliest and goes_on(first.shifted(-1)):
            first = first.shifted(-1)
        return first

    def or_purged(self, first: Span) -> Span:
        """A reference of another period length that has served and has since been purged, or else `first`."""
        for each in sorted(self.served) if first not in self.served else []:
            is_other_length = each == each.first and each.months != first.last.months
            if is_other_length and not self.has_rows(
                Period.containing(each.start, min(each.months, first.last.months))
            ):
                return each
        return first

    def has_rows(self, period: Period) -> bool:
        try:
            table, rows = self._cache.rows_in(period)
        except InputError as refusal:
            log.info("The search for the first period ends at %s. %s", period, refusal)
            return False
        if self._column:
            return bool(versions.scored_by(table.read(self._column, "categorical", rows), self._model.version).any())
        return len(rows) > 0

    def can_serve(self, period: Period) -> bool:
        try:
            own = versions.of_version(self._model, self._cache.window("reference", period))
        except InputError as refusal:
            if not isinstance(refusal, NoRows):
                log.warning("%s cannot be the reference. %s", period, refusal)
            return False
        return not versions.is_too_thin(self._model, own)


def _with_changes_from(day: date, model: ModelConfig) -> ModelConfig:
    return model.model_copy(update={"recalibrations": [each for each in model.recalibrations if each.start >= day]})


def _window(query_cache: QueryCache, span: Span) -> Window | None:
    try:
        return query_cache.window("reference", span)
    except NoRows:
        return None
