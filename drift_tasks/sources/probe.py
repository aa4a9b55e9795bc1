"""Tries a model's source, for `drift check`."""

from datetime import date

from drift_tasks.config.development import Development
from drift_tasks.config.project import ModelConfig
from drift_tasks.errors import Caution
from drift_tasks.periods import Period
from drift_tasks.sources.book.claims import amount_columns
from drift_tasks.sources.loads.scored_rows import UNDATED
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.reserving.given import given_patterns
from drift_tasks.sources.table import NoRows

_ROWS_TRIED = 1000


def check_source(model: ModelConfig, period: Period, as_at: date) -> list[str]:
    """Tries the connection, the queries and the first rows of each, and lists what was confirmed."""
    cache, confirmed = QueryCache(model, as_at), []
    model, warehouse = cache.model, cache.warehouse
    for key, query in cache.queries.items():
        dates = cache.dates(period) if key in ("query", "policies") else cache.history_dates({"monitor": period})
        needs = cache.needs[key]
        # A connection each, since a result that is left half read may block the next query.
        with warehouse, warehouse.table(query, dates, needs, query.name, limit=_ROWS_TRIED) as table:
            if not table.rows:
                raise NoRows(f"{query.name} returns no rows for {period}. Check its dates and the period.")
            if key == "amounts":
                amount_columns(table)
            columns, rows = len(set(table.found.values())), f"{table.rows:,}"
            confirmed.append(f"{query.name} has the {columns} columns needed, and its first {rows} rows are readable.")
    for tariff in filter(None, (model.tariff, model.challenger_tariff)):
        confirmed.append(f"{tariff.file.name} has a base, and relativities by {', '.join(tariff.table.factors)}.")
    development = model.development
    if isinstance(development, Development) and (development.pattern or development.triangle):
        patterns = given_patterns(development, as_at, model)
        confirmed.append(f"The development {patterns.facts.basis} is readable.")
    if model.source.query and not (model.columns and model.columns.date):
        confirmed.append(Caution(UNDATED))
    return [f"Connected to the {warehouse.backend} database.", *confirmed]


def has_data(model: ModelConfig, period: Period, as_at: date) -> bool:
    """Whether the period has scored rows, or claims in its last month. Policies are no proof, as cover runs ahead."""
    cache, key = QueryCache(model, as_at), "query" if model.source.query else "claims"
    dates = cache.dates(period if model.source.query else Period.containing(period.end, 1).shifted(-1))
    query, needs = cache.queries[key], cache.needs[key]
    with cache.warehouse as warehouse, warehouse.table(query, dates, needs, query.name, limit=1) as table:
        return table.rows > 0
