"""Runs a model's queries as at one day. Each result is cached on local disk until a run ends without using it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import date, timedelta
from functools import cache, cached_property, partial
from typing import Self

import numpy as np

from drift_tasks.config.project import ModelConfig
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
_Call = tuple[str, tuple[date, ...]]  # a query's key, and the dates that it uses


class QueryCache:
    """All queries between two calls of `hang_up`, which closes the connection, see one database snapshot.

    A query goes by its key in the configuration: `query` for scored rows, or `policies`, `claims` and `amounts`.
    """

    def __init__(self, model: ModelConfig, as_at: date) -> None:
        self.model, self.as_at = with_tariffs(model), as_at
        self._results: dict[_Call, tuple[Table, ExitStack]] = {}  # closing the stack deletes the table's file
        self._used: set[_Call] = set()  # by this run
        self._read_from: dict[str, date] = {}  # the first day of the claims, and of the amounts, that were read
        self._connection: ExitStack | None = None
        self.control_totals = ControlTotals(self).of

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self._used.clear()
        self.end_run()

    @cached_property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.model.source)

    @cached_property
    def queries(self) -> dict[str, Query]:
        source, backend = self.model.source, self.warehouse.backend
        paths = {key: getattr(source, key) for key in ("query", "policies", "claims", "amounts")}
        queries = {key: read_query(path, backend, source.parameters) for key, path in paths.items() if path}
        if source.query and not queries["query"].parameters & {"period_start", "period_end"}:
            raise InputError(
                f"{queries['query'].name} uses neither :period_start nor :period_end, so every window would hold the "
                "same rows. Add a condition such as: WHERE month >= :period_start AND month < :period_end."
            )
        for name in source.parameters:
            # A filter that was left out would judge this model on every model's rows.
            if not any(name in query.parameters for query in queries.values()):
                sql = " or ".join(query.name for query in queries.values())
                raise InputError(f"source.parameters gives {name}, but :{name} is not in {sql}. Use it, or remove it.")
        return queries

    @cached_property
    def table_needs(self) -> TableNeeds:
        source = self.model.source
        has_history = bool(source.amounts) and self.model.traits.has_amounts
        return TableNeeds(self.model, source.end_date or "exclusive", source.tolerance, has_history)

    @cached_property
    def needs(self) -> dict[str, list[Need]]:
        """The columns that are read from each query."""
        if self.model.source.query:
            return {"query": scored_needs(self.model)}
        tables = self.table_needs
        return {"policies": tables.policy_needs, "claims": tables.claim_needs, "amounts": AMOUNT_NEEDS}

    def dates(self, span: Span) -> dict[str, date]:
        return {"period_start": span.start, "period_end": span.end, "as_at": self.as_at}

    def history_dates(self, spans: dict[str, Span], *earlier: date) -> dict[str, date]:
        """The dates for the claims and amounts, which go back as far as the `spans` need, and to any `earlier` day."""
        since = min([self.table_needs.history_start(spans, self.as_at), *earlier])
        return {"period_start": since, "period_end": self.as_at + timedelta(days=1), "as_at": self.as_at}

    def table(self, key: str, span: Span) -> Table:
        """The result of the query of scored rows, or of policies, for a span."""
        is_by_period = self.queries[key].parameters & {"period_start", "period_end"}
        return self._cached(key, self.dates(span), f" for {span}" if is_by_period else "")

    def rows(self, span: Span) -> Table:
        """The span's scored rows or policy terms. Scored rows are queried by period, so each one's period is known."""
        if not self.model.source.query:
            return self.table("policies", span)
        self._check_cut_off()
        parts = [self.table("query", period) for period in span.periods]
        for part in parts:
            check_has_rows(part)
        return StackedTable(parts, f"{self.queries['query'].name} for {span}") if len(parts) > 1 else parts[0]

    def rows_in(self, span: Span) -> tuple[Table, Integers]:
        """The table, and those of its rows that touch the span. No claim is read for this."""
        table = self.rows(span)
        if self.model.source.query:
            return table, np.arange(table.rows)
        start, end = written_dates(table, self.table_needs.end_date)
        return table, np.flatnonzero((start < day_number(span.end)) & (end > day_number(span.start)))

    def history(self, key: str, spans: dict[str, Span], *earlier: date) -> Table:
        """The claims or amounts. A cached result that starts sooner than needed is reused."""
        dates = self.history_dates(spans, *earlier, self._read_from.get(key, date.max))
        table, self._read_from[key] = self._cached(key, dates), dates["period_start"]
        return table

    def builder(self, spans: dict[str, Span], earlier: Iterable[Span] = ()) -> Builder:
        """Runs the queries that the windows need.

        Claims are read back to the `earlier` spans too, but those do not affect the development patterns.
        """
        tables = {role: self.rows(span) for role, span in spans.items()}
        if self.model.source.query:
            return partial(self._scored, spans)
        starts = [span.start for span in earlier]
        claims = self.history("claims", spans, *starts)
        amounts = self.history("amounts", spans, *starts) if self.table_needs.has_history else None
        # The tables are joined on first use, so that the caller can hang up before that.
        book = cache(lambda: PoliciesAndClaims(self.table_needs, tables, claims, spans, self.as_at, amounts))
        return lambda role, span: book().window(role) if role in spans else book().earlier(self.rows(span), span)

    def window(self, role: str, span: Span) -> Window:
        """Reads one window by itself, to inspect it before the run's own windows are chosen."""
        return self.builder({role: span})(role, span)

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
        for call in self._results.keys() - self._used:
            self._results.pop(call)[1].close()
        self._used.clear()

    def _scored(self, spans: dict[str, Span], role: str, span: Span) -> Window:
        def window(role: str, span: Span) -> Window:
            return scored_window(self.rows(span), self.model, role=role, label=str(span), period=span, as_at=self.as_at)

        def other() -> Window | None:
            return next((window(name, each) for name, each in spans.items() if each != span), None)

        return with_load_faults(
            window(role, span), self.model, other, is_earliest=span <= min(spans.values()), as_at=self.as_at
        )

    def _cached(self, key: str, dates: dict[str, date], suffix: str = "") -> Table:
        query = self.queries[key]
        call = key, tuple(day for name, day in dates.items() if name in query.parameters)
        if call not in self._results:
            file = ExitStack()
            table = file.enter_context(self.once(query, dates, self.needs[key], query.name + suffix))
            self._results[call] = table, file
        self._used.add(call)
        return self._results[call][0]

    def _check_cut_off(self) -> None:
        """Refuses a past as-at date if the query of scored rows ignores :as_at.

        Claims reported since would be set against the development expected by that date, and so overstate the A/E.
        """
        query, as_at = self.queries["query"], self.as_at
        if self.model.development_by_age and "as_at" not in query.parameters and (date.today() - as_at).days > 1:
            raise InputError(
                f"{query.name} does not use :as_at, so it returns the claims known today, not those known on {as_at}. "
                "Add a condition such as report_date <= :as_at, or leave the as-at date as today. "
                f"For a table that was frozen on that day, add: :as_at = '{as_at}'."
            )
