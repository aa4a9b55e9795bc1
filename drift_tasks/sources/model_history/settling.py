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
        monitor = query_cache.window("monitor", period)
        version = versions.version_in_force(model, monitor, versions.shares(before) if before else {})
        model = model.model_copy(update={"version": version})
    if model.tariff:
        # A rating table's scores hold no recalibration, so those of earlier versions are dropped by their dates.
        earlier = [run.period.end for run in runs if run.version != model.version and run.period <= period]
        own = [change for change in model.recalibrations if change.start >= max(earlier, default=change.start)]
        model = model.model_copy(update={"recalibrations": own})
    replaced, starts_on = _handover(query_cache, model, period, runs)
    served = {run.first for run in runs if run.version == model.version and run.first}
    if reference and (insist or reference == period):
        return Settled(model, reference, reference)
    # A fixed reference is trusted to be this version's, unless it is left over from the previous version's settings.
    is_left_over = replaced and replaced.reference == reference and not model.trained_until
    is_anothers = reference and (reference.start < starts_on if rolling else is_left_over)
    if reference and not (is_anothers or _predates_version(query_cache, model, reference, runs)):
        if not rolling:
            return Settled(model, reference, reference)
        oldest = min(reference, _first_with_rows(query_cache, model, period, runs, starts_on, _has_rows))
        return Settled(model, reference, _or_purged(query_cache, model, oldest, served))

    # A period once used as the reference stays so even if its rows are purged. Earlier ones were already tried.
    first = _first_with_rows(query_cache, model, period, runs, starts_on, _can_serve if served else _has_rows)
    candidates = first.through(period)[:-1]
    serving: Span = next(
        (each for each in candidates if each in served or _can_serve(query_cache, model, each)), period
    )
    serving = _or_purged(query_cache, model, serving, served)
    log.info("Version %s starts in %s, and its reference is %s", model.version, first, serving)
    if _replaced_another(query_cache, model, first, runs):
        own = [change for change in model.recalibrations if change.start >= first.start]
        model = model.model_copy(update={"recalibrations": own})
    return Settled(model, serving, serving, True, reference if reference != serving else None)


def _handover(
    query_cache: QueryCache, model: ModelConfig, period: Period, runs: Sequence[EarlierRun]
) -> tuple[EarlierRun | None, date]:
    """The last run of the version that this one replaced, and the first day that counts as this version's.

    Either version may have scored the periods between the two versions' runs. They count as this one's only if
    `trained_until` is set, or its query omits the earlier version's rows. With a version column, no dates are needed.
    """
    own = [span.start for run in runs if run.version == model.version for span in (run.period, run.first) if span]
    known_from = min([period.start, *own])
    before = [run for run in runs if run.version != model.version and run.period.end <= known_from]
    if version_column(model) or not before:
        return None, date.min
    last = max(before, key=lambda run: run.period.end)
    is_told_apart = model.trained_until or not _has_rows(query_cache, model, last.period)
    return last, last.period.end if is_told_apart else known_from


def _or_purged(query_cache: QueryCache, model: ModelConfig, first: Span, served: set[Span]) -> Span:
    """Returns a `served` reference of another period length whose rows have since been purged, or else `first`."""
    for each in sorted(served) if first not in served else []:
        beginning = Period.containing(each.start, min(each.months, first.last.months))
        is_other_length = each == each.first and each.months != first.last.months
        if is_other_length and not _has_rows(query_cache, model, beginning):
            return each
    return first


def _predates_version(query_cache: QueryCache, model: ModelConfig, reference: Span, runs: Sequence[EarlierRun]) -> bool:
    """Whether the reference is empty or thin because another version scored it, rather than because data are lost."""
    others = [run for run in runs if run.version != model.version and run.period.end > reference.start]
    has_served = any(run.version == model.version and run.reference == reference != run.period for run in runs)
    if not (others or version_column(model)):
        return False
    window = _window(query_cache, reference)
    if window is None:
        return bool(others) and not has_served
    return versions.too_few_of_version(model, window) or (bool(others) and versions.is_too_thin(model, window))


def _first_with_rows(
    query_cache: QueryCache,
    model: ModelConfig,
    period: Period,
    runs: Sequence[EarlierRun],
    starts_on: date,
    goes_on: Callable[[QueryCache, ModelConfig, Period], bool],
) -> Period:
    """The version's first period: steps back from its earliest known one while `goes_on` holds for the one before."""
    past = [run for run in runs if run.period.end <= period.start]
    own = [run for run in runs if run.version == model.version and run.period.end <= period.start]
    earliest = [period.shifted(-LONGEST_VERSION_YEARS * period.per_year)]
    if model.trained_until and not model.out_of_fold:
        earliest.append(Period.containing(model.trained_until, period.months).shifted(1))
    if not version_column(model):
        # Then only the record can tell which version scored a period.
        others = {run.period for run in past} - {run.period for run in own}
        days = [day for day in (starts_on, *(each.end for each in others)) if day > date.min]
        earliest += [Period.containing(day - timedelta(days=1), period.months).shifted(1) for day in days]
    known = min([period.start, *(span.start for run in own for span in (run.period, run.first or run.reference))])
    first = min(max(Period.containing(known, period.months), *earliest), period)
    while first > max(earliest) and goes_on(query_cache, model, first.shifted(-1)):
        first = first.shifted(-1)
    return first


def _has_rows(query_cache: QueryCache, model: ModelConfig, period: Period) -> bool:
    try:
        table, rows = query_cache.rows_in(period)
    except InputError as refusal:
        log.info("The search for the first period ends at %s. %s", period, refusal)
        return False
    if column := version_column(model):
        return bool(versions.scored_by(table.read(column, "categorical", rows), model.version).any())
    return len(rows) > 0


def _can_serve(query_cache: QueryCache, model: ModelConfig, period: Period) -> bool:
    try:
        return not versions.is_too_thin(model, versions.of_version(model, query_cache.window("reference", period)))
    except NoRows:
        return False
    except InputError as refusal:
        log.warning("%s cannot be the reference. %s", period, refusal)
        return False


def _replaced_another(query_cache: QueryCache, model: ModelConfig, first: Period, runs: Sequence[EarlierRun]) -> bool:
    """Whether this version replaced another, which then owns the factors from before the `first` period."""
    if any(run.version != model.version and run.period <= first for run in runs):
        return True
    return bool(model.recalibrations and version_column(model) and _window(query_cache, first.shifted(-1)))


def _window(query_cache: QueryCache, span: Span) -> Window | None:
    try:
        return query_cache.window("reference", span)
    except NoRows:
        return None
