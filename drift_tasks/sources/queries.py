"""A model's SQL files, and the checks that need no database."""

from datetime import date, timedelta

from drift_tasks.config.project import ModelConfig
from drift_tasks.config.source import Source
from drift_tasks.errors import InputError
from drift_tasks.sources.warehouse.sql import Query, read_query


def read_queries(source: Source, backend: str) -> dict[str, Query]:
    """Reads and checks the source's SQL files, and gives each by the key that names it in the configuration."""
    paths = {"query": source.query, "policies": source.policies, "claims": source.claims, "amounts": source.amounts}
    queries = {key: read_query(path, backend, source.parameters) for key, path in paths.items() if path}
    if source.query and not queries["query"].parameters & {"period_start", "period_end"}:
        raise InputError(
            f"{queries['query'].name} uses neither :period_start nor :period_end, so every window would hold the "
            "same rows. Add a condition such as: WHERE month >= :period_start AND month < :period_end."
        )
    for name in source.parameters:
        # A filter that was left out would judge this model on every model's rows.
        if not any(name in query.parameters for query in queries.values()):
            files = " or ".join(query.name for query in queries.values())
            raise InputError(f"source.parameters gives {name}, but :{name} is not in {files}. Use it, or remove it.")
    return queries


def check_cut_off(model: ModelConfig, query: Query, as_at: date) -> None:
    """Today's claims, developed as at an earlier day, would read as a rise in the level."""
    if model.development_by_age and "as_at" not in query.parameters and as_at < date.today() - timedelta(days=1):
        raise InputError(
            f"{query.name} does not use :as_at, so it returns the claims known today, not those known on {as_at}. "
            "Add a condition such as report_date <= :as_at, or leave the as-at date as today. "
            f"For a table that was frozen on that day, add: :as_at = '{as_at}'."
        )
