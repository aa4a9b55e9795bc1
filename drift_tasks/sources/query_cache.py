"""Runs a model's queries as at one day. Each result is cached on local disk until a run ends without using it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Self

import numpy as np

from drift_tasks.config.project import ModelConfig
from drift_tasks.config.source import Source
from drift_tasks.development.days import day_number
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.book.claims import AMOUNT_NEEDS
from drift_tasks.sources.book.needs import TableNeeds
from drift_tasks.sources.book.terms import written_dates
from drift_tasks.sources.book.windows import PoliciesAndClaims
from drift_tasks.sources.control import ControlTotals
from drift_tasks.sources.loads.scored_rows import with_load_faults
from drift_tasks.sources.rows import StackedTable
from drift_tasks.sources.scored import check_has_rows, scored_needs, scored_window
from drift_tasks.sources.table import Need, Table
from drift_tasks.sources.tariff.reading import with_tariffs
from drift_tasks.sources.warehouse.reader import Warehouse
from drift_tasks.sources.warehouse.sql import Query, read_query
from drift_tasks.sources.window import Window
from drift_tasks.stats.arrays import Integers

Builder = Callable[[str, Span], Window]  # takes a window's role, such as "reference" or "monitor", and its span


@dataclass
class _Result:
    table: Table
    dates: dict[str, date]  # the date parameters that the query was run with
    file: ExitStack
    wanted: bool = True


class QueryCache:
    """All queries between two calls of `hang_up`, which closes the connection, see one database snapshot."""

    def __init__(self, model: ModelConfig, as_at: date) -> None:
        self.model, self.as_at = with_tariffs(model), as_at
        self._results: dict[str, list[_Result]] = {}  # by their query's key
        self._connection: ExitStack | None = None
        self.control_totals = ControlTotals(self).of

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.hang_up()
        for results in self._results.values():
            while results:
                results.pop().file.close()

    @cached_property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.model.source)

    @cached_property
    def queries(self) -> dict[str, Query]:
        return read_queries(self.model.source, self.warehouse.backend)

    @cached_property
    def table_needs(self) -> TableNeeds:
        source = self.model.source
        has_history = bool(source.amounts) and self.model.traits.has_amounts
        return TableNeeds(self.model, source.end_date or "exclusive", source.tolerance, has_history)

    def dates(self, span: Span) -> dict[str, date]:
        return {"period_start": span.start, "period_end": span.end, "as_at": self.as_at}

    def history_dates(self, since: date) -> dict[str, date]:
        return {"period_start": since, "period_end": self.as_at + timedelta(days=1), "as_at": self.as_at}

    def rows(self, span: Span) -> Table:
        """The span's scored rows or policy terms. Scored rows are queried by period, so each one's period is known."""
        if not self.model.source.query:
            return self._table("policies", self.dates(span), self.table_needs.policy_needs, f" for {span}")
        query = self.queries["query"]
        check_cut_off(self.model, query, self.as_at)
        needs = scored_needs(self.model)
        parts = [self._table("query", self.dates(period), needs, f" for {period}") for period in span.periods]
        for part in parts:
            check_has_rows(part)
        return StackedTable(parts, f"{query.name} for {span}") if len(parts) > 1 else parts[0]

    def rows_in(self, span: Span) -> tuple[Table, Integers]:
        """The table, and those of its rows that touch the span. No claim is read for this."""
        table = self.rows(span)
        if self.model.source.query:
            return table, np.arange(table.rows)
        start, end = written_dates(table, self.table_needs.end_date)
        return table, np.flatnonzero((start < day_number(span.end)) & (end > day_number(span.start)))

    def history(self, key: str, needs: Iterable[Need], since: date) -> Table:
        """The claims or amounts from `since` on. A cached result that starts earlier is reused."""
        since = min([since, *(each.dates.get("period_start", since) for each in self._results.get(key, []))])
        return self._table(key, self.history_dates(since), needs, "")

    def builder(self, spans: dict[str, Span], earlier: Iterable[Span] = (), *, last: bool = True) -> Builder:
        """Runs the queries that the windows need. With `last`, it then closes the connection.

        Claims are read back to the `earlier` spans too, but those do not affect the development patterns.
        """
        model, as_at = self.model, self.as_at
        tables = {role: self.rows(span) for role, span in spans.items()}
        if model.source.query:
            if last:
                self.hang_up()
            return partial(self._scored, spans)
        since = min([self.table_needs.history_start(spans, as_at), *(span.start for span in earlier)])
        claims = self.history("claims", self.table_needs.claim_needs, since)
        amounts = self.history("amounts", AMOUNT_NEEDS, since) if self.table_needs.has_history else None
        if last:
            self.hang_up()
        book = PoliciesAndClaims(self.table_needs, tables, claims, spans, as_at, amounts)
        return lambda role, span: book.window(role) if role in spans else book.earlier(self.rows(span), span)

    def window(self, role: str, span: Span) -> Window:
        """Reads one window by itself, to inspect it before the run's own windows are chosen."""
        return self.builder({role: span}, last=False)(role, span)

    @contextmanager
    def once(self, query: Query, dates: dict[str, date], needs: Iterable[Need], name: str) -> Iterator[Table]:
        """Runs a query without caching its result."""
        if not self._connection:
            connection = ExitStack()
            connection.enter_context(self.warehouse)
            self._connection = connection
        with ExitStack() as file:
            try:
                table = file.enter_context(self.warehouse.table(query, dates, needs, name))
            except BaseException:
                self.hang_up()  # a result that is left half read may block the next query
                raise
            yield table

    def hang_up(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def end_run(self) -> None:
        """Keeps only what this run asked for, which is what the next period's run may ask for again."""
        self.hang_up()
        for results in self._results.values():
            for unwanted in [result for result in results if not result.wanted]:
                results.remove(unwanted)
                unwanted.file.close()
            for result in results:
                result.wanted = False

    def _scored(self, spans: dict[str, Span], role: str, span: Span) -> Window:
        def window(role: str, span: Span) -> Window:
            return scored_window(self.rows(span), self.model, role=role, label=str(span), period=span, as_at=self.as_at)

        def other() -> Window | None:
            return next((window(name, each) for name, each in spans.items() if each != span), None)

        return with_load_faults(
            window(role, span), self.model, other, is_earliest=span <= min(spans.values()), as_at=self.as_at
        )

    def _table(self, key: str, dates: dict[str, date], needs: Iterable[Need], suffix: str) -> Table:
        query, results = self.queries[key], self._results.setdefault(key, [])
        used = {name: day for name, day in dates.items() if name in query.parameters}
        for result in results:
            if result.dates == used:
                result.wanted = True
                return result.table
        file, name = ExitStack(), query.name + (suffix if used.keys() - {"as_at"} else "")
        table = file.enter_context(self.once(query, dates, needs, name))
        results.append(_Result(table, used, file))
        return table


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
    """Refuses a past as-at date if the query ignores :as_at.

    Claims reported since would be set against the development expected by that date, and so overstate the A/E.
    """
    if model.development_by_age and "as_at" not in query.parameters and as_at < date.today() - timedelta(days=1):
        raise InputError(
            f"{query.name} does not use :as_at, so it returns the claims known today, not those known on {as_at}. "
            "Add a condition such as report_date <= :as_at, or leave the as-at date as today. "
            f"For a table that was frozen on that day, add: :as_at = '{as_at}'."
        )
