"""From the warehouse to checked windows in a folder."""

import logging
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from datetime import date, timedelta
from itertools import combinations

import numpy as np
from upath import UPath

from drift_tasks.config.development import Development
from drift_tasks.config.project import ModelConfig
from drift_tasks.config.source import Source
from drift_tasks.development.given import given_patterns
from drift_tasks.errors import InputError
from drift_tasks.periods import Period
from drift_tasks.sources import stored
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.windows import PoliciesAndClaims
from drift_tasks.sources.scored import scored_needs, scored_window
from drift_tasks.sources.spelling import spelt_like
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.sources.warehouse.sql import Query, read_query
from drift_tasks.sources.window import Window
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)

_TRIAL_ROWS = 1000

Store = Callable[[str, Window], None]  # takes a role and its window


def extract_windows(model: ModelConfig, periods: dict[str, Period], as_at: date, folder: UPath) -> dict[str, str]:
    """`periods` has the keys reference, monitor and maybe anchor. Returns the SQL that ran."""
    for period in periods.values():
        if as_at < period.start:
            raise InputError(f"{period} has not begun by the as-at date, {as_at}. Check both.")
    periods = {"reference": periods["reference"], **periods}  # first, since the others take its spelling
    windows: dict[str, stored.StoredWindow] = {}

    def store(role: str, window: Window) -> None:
        log.info("Storing %s", window.info.label)
        if role != "reference":
            window = spelt_like(window, lambda name: stored.levels(folder, windows["reference"], name))
        windows[role] = stored.store_window(folder, role, window, model.features)

    with storage_errors(folder):
        stored.clear(folder)
        warehouse = Warehouse(model.source)
        queries = _queries(model.source, warehouse.backend)
        if model.source.query:
            _check_cut_off(model, queries["query"], as_at)
            _extract_scored(model, warehouse, queries["query"], periods, as_at, store)
        else:
            _extract_book(model, warehouse, queries, periods, as_at, store)
        stored.finish(folder, windows)
    return {key: query.written for key, query in queries.items()}


def check_source(model: ModelConfig, period: Period, as_at: date) -> list[str]:
    """Tries the connection, the queries and the first rows of each, and says what held."""
    warehouse, dates = Warehouse(model.source), _dates(period, as_at)
    if model.source.query:
        trials = {"query": (scored_needs(model), dates)}
    else:
        layout = _layout(model)
        history = _history_dates(layout, {"monitor": period}, as_at)
        trials = {"policies": (layout.policy_needs, dates), "claims": (layout.claim_needs, history)}
    confirmed = []
    for key, query in _queries(model.source, warehouse.backend).items():
        needs, bound = trials[key]
        # A connection each, since a result that is left half read may block the next query.
        with warehouse, warehouse.table(query, bound, needs, query.name, limit=_TRIAL_ROWS) as table:
            if not table.rows:
                raise InputError(f"{query.name} returns no rows for {period}. Check its dates and the period.")
            columns, rows = len(set(table.found.values())), f"{table.rows:,}"
            confirmed.append(f"{query.name} has the {columns} columns needed, and its first {rows} rows are readable.")
    development = model.development
    if isinstance(development, Development) and (development.pattern or development.triangle):
        patterns = given_patterns(development, as_at, model)
        confirmed.append(f"The development {patterns.basis} is readable.")
    return [f"Connected to the {warehouse.backend} database.", *confirmed]


def _queries(source: Source, backend: str) -> dict[str, Query]:
    """By the key that names each in the configuration."""
    paths = {"query": source.query, "policies": source.policies, "claims": source.claims}
    queries = {key: read_query(path, backend) for key, path in paths.items() if path}
    if source.query:
        _check_uses_period(queries["query"])
    return queries


def _extract_scored(
    model: ModelConfig, warehouse: Warehouse, query: Query, periods: dict[str, Period], as_at: date, store: Store
) -> None:
    needs, fingerprints = scored_needs(model), {}
    with warehouse:
        for role, period in periods.items():
            with warehouse.table(query, _dates(period, as_at), needs, f"{query.name} for {period}") as table:
                window = scored_window(table, model, role=role, label=str(period), period=period, as_at=as_at)
                fingerprints[period] = _fingerprint(window)
                store(role, window)
                del window  # or it would stay in memory beside the next
    for one, other in combinations(fingerprints, 2):
        if fingerprints[one] == fingerprints[other] and not one.overlaps(other):
            raise InputError(
                f"{query.name} returns the same rows for {one} and {other}. "
                "It must keep only the rows from :period_start up to :period_end."
            )


def _extract_book(
    model: ModelConfig,
    warehouse: Warehouse,
    queries: dict[str, Query],
    periods: dict[str, Period],
    as_at: date,
    store: Store,
) -> None:
    layout, terms, claims = _layout(model), queries["policies"], queries["claims"]
    with ExitStack() as spools:
        with warehouse:
            history = _history_dates(layout, periods, as_at)
            claim_table = spools.enter_context(warehouse.table(claims, history, layout.claim_needs, claims.name))
            policies = {
                role: spools.enter_context(
                    warehouse.table(terms, _dates(period, as_at), layout.policy_needs, f"{terms.name} for {period}")
                )
                for role, period in periods.items()
            }
        log.info("Earning exposure and attaching claims")
        book = PoliciesAndClaims(layout, policies, claim_table, periods, as_at)
        for role in periods:
            store(role, book.window(role))


def _layout(model: ModelConfig) -> TableNeeds:
    return TableNeeds(model, model.source.end_date or "exclusive", model.source.tolerance)


def _dates(period: Period, as_at: date) -> dict[str, date]:
    return {"period_start": period.start, "period_end": period.end, "as_at": as_at}


def _history_dates(layout: TableNeeds, periods: dict[str, Period], as_at: date) -> dict[str, date]:
    start = layout.history_start(periods, as_at)
    return {"period_start": start, "period_end": as_at + timedelta(days=1), "as_at": as_at}


def _check_uses_period(query: Query) -> None:
    if not query.parameters & {"period_start", "period_end"}:
        raise InputError(
            f"{query.name} uses neither :period_start nor :period_end, so every window would hold the same rows. "
            "Add a condition such as: WHERE month >= :period_start AND month < :period_end."
        )


def _check_cut_off(model: ModelConfig, query: Query, as_at: date) -> None:
    """Today's claims, developed as at an earlier day, would read as a rise in the level."""
    by_age = isinstance(model.development, Development) and not model.development.reported
    if by_age and "as_at" not in query.parameters and as_at < date.today() - timedelta(days=1):
        raise InputError(
            f"{query.name} does not use :as_at, so it returns the claims known today, not those known on {as_at}. "
            "Add a condition such as report_date <= :as_at, or leave the as-at date as today. "
            f"For a table that was frozen on that day, add: :as_at = '{as_at}'."
        )


def _fingerprint(window: Window) -> int:
    """Of the rows as a set, whatever their order."""
    outcomes = window.outcomes()
    return zlib.crc32(np.sort((np.nan_to_num(outcomes.actual) + np.pi) * outcomes.predicted + outcomes.exposure).data)
