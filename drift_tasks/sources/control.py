"""Control totals: a period's count of rows, sums and checksum, which show cheaply whether it has changed."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sqlglot import exp

from drift_tasks.development.days import day_number
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.extras import columns_of
from drift_tasks.sources.table import Need, Rows, Table
from drift_tasks.sources.values import NO_DAY
from drift_tasks.sources.warehouse.databases import database_named
from drift_tasks.sources.warehouse.sql import dialect_of
from drift_tasks.stats.arrays import Categories
from drift_tasks.stats.hashing import mixed

if TYPE_CHECKING:
    from drift_tasks.sources.query_cache import QueryCache

log = logging.getLogger(__name__)

Control = dict[str, list[float]]  # by query: its count of rows, and then its sums. Each checksum has a key of its own

_PRIME = 65_521  # row hashes are taken modulo this, so a changed row goes unseen about once in 65,521 times
_CANCEL_DATE = Need("cancel_date", "day")
# These dates are hashed only if before the period's end, as a later cancellation does not change the period's cover.
_ENDS_OF_COVER = (Need("end_date", "day"), _CANCEL_DATE)


def is_unchanged(then: Control, now: Control) -> bool:
    """Compares the totals that both have. The last digits of a sum depend on the order in which the database adds."""
    return all(
        len(then[key]) == len(now[key]) and np.allclose(then[key], now[key], rtol=1e-10, atol=0)
        for key in then.keys() & now.keys()
    )


def rounded(control: Control | None) -> str:
    """The totals to six digits, so that a digest of them does not depend on the order of summation."""
    return " ".join(f"{total:.6g}" for sums in (control or {}).values() for total in sums)


def has_no_rows(control: Control) -> bool:
    """Whether the period has no scored rows or, for policy and claim tables, no policy terms."""
    count, *_ = control.get("query") or control["policies"]
    return not count


def share_lost(then: Control, now: Control) -> float:
    """The largest share of rows that any query has lost. The amounts query is ignored, as it may span periods."""
    keys = then.keys() & now.keys() & {"query", "policies", "claims"}
    return max((1 - now[key][0] / then[key][0] for key in keys if then[key][0] > now[key][0]), default=0.0)


class ControlTotals:
    """Has the database compute the totals. Where it cannot, as with numbers stored as text, the rows are read."""

    def __init__(self, query_cache: "QueryCache") -> None:
        self._cache, self._model = query_cache, query_cache.model
        self._cannot_add: set[str] = set()
        self._cancels: bool | None = None
        self.of: Callable[[Span], Control] = cache(self._scored if self._model.source.query else self._tables)

    def _scored(self, span: Span) -> Control:
        named, needs = columns_of(self._model), self._cache.needs["query"]
        wanted = named.actual, named.predicted, named.exposure
        columns = [name for name in wanted if name and Need(name, "numeric") in needs]
        hashed = _others(needs, columns)
        by_period = [
            self._in_database("query", period, columns, hashed)
            or _sums(self._cache.table("query", period), None, columns, hashed, period)
            for period in span.periods
        ]
        return _keyed("query", hashed, np.sum(by_period, axis=0).tolist())

    def _tables(self, span: Span) -> Control:
        query_cache, needs = self._cache, self._cache.needs["policies"]
        columns = [need.column for need in needs if need.column == query_cache.table_needs.predicted]
        hashed = _others(needs, columns) + ([_CANCEL_DATE] if self._has_cancel_date(span) else [])
        sums = self._in_database("policies", span, columns, hashed)
        control = _keyed("policies", hashed, sums or _sums(*query_cache.rows_in(span), columns, hashed, span))

        claims = query_cache.history("claims", {"monitor": span})
        accident, reported = (claims.read(name, "day") for name in ("accident_date", "report_date"))
        is_own = (accident >= day_number(span.start)) & (accident < day_number(span.end))
        rows = np.flatnonzero(is_own & (reported <= day_number(query_cache.as_at)))
        hashed = _others(query_cache.needs["claims"], _numeric(claims))
        control |= _keyed("claims", hashed, _sums(claims, rows, _numeric(claims), hashed, span))
        if query_cache.table_needs.has_history:
            moves = query_cache.history("amounts", {"monitor": span})
            paid = _numeric(moves)
            control["amounts"] = self._in_database("amounts", span, paid, []) or _sums(moves, None, paid, [], span)
        return control

    def _has_cancel_date(self, span: Span) -> bool:
        """Asks the database for the columns of the policies, with no rows, and reads the rows if it refuses."""
        if self._cancels is None:
            query, needs = self._cache.queries["policies"], self._cache.needs["policies"]
            empty = replace(query, sql=f"select * from (\n{query.sql}\n) period_rows where 1 = 0")
            try:
                with self._cache.once(empty, self._cache.dates(span), needs, f"the columns of {query.name}") as table:
                    self._cancels = table.has("cancel_date", "day")
            except InputError:
                self._cancels = self._cache.rows(span).has("cancel_date", "day")
        return self._cancels

    def _in_database(self, key: str, span: Span, columns: list[str], hashed: list[Need]) -> list[float] | None:
        """The row count, each column's sum, the sums of the first column × each other, and a checksum of `hashed`.

        None if the database cannot work them out.
        """
        query, backend = self._cache.queries[key], self._cache.warehouse.backend
        database, dialect = database_named(backend), dialect_of(backend)
        is_by_period = query.parameters & {"period_start", "period_end"}
        if key in self._cannot_add or not is_by_period or (hashed and not database.row_hash):
            return None

        def sql(term: exp.Expression) -> str:
            return term.sql(dialect).replace(":", r"\:")

        def hashed_value(need: Need) -> str:
            name = sql(exp.column(need.column))
            return f"(case when {name} < :period_end then {name} end)" if need in _ENDS_OF_COVER else name

        terms: list[exp.Expression] = [exp.column(name) for name in columns] or [exp.Literal.number(1)]
        if self._model.traits.is_binary:  # its outcome may be stored as true or false
            terms[0] = exp.cast(terms[0], "int")
        first, *others = map(sql, terms)
        # The products show a claim that has moved from one row to another.
        sums = ["count(*)", *(f"sum({each})" for each in (first, *others, *(f"{first} * {other}" for other in others)))]
        if hashed:
            names = database.row_hash_separator.join(dict.fromkeys(map(hashed_value, hashed)))
            # Weighting each hash by the row's amounts detects swaps between rows. The float 1e0 prevents overflow.
            weight = " + ".join(["1e0", *(f"coalesce({each}, 0)" for each in (first, *others))])
            sums.append(f"sum(({database.row_hash.format(columns=names, prime=_PRIME)}) * ({weight}))")
        needs = [Need(f"total_{number}", "numeric") for number in range(len(sums))]
        listed = ", ".join(f"{total} as {need.column}" for total, need in zip(sums, needs, strict=True))
        totalled = replace(query, sql=f"select {listed} from (\n{query.sql}\n) period_rows")
        if any(need in _ENDS_OF_COVER for need in hashed):
            totalled = replace(totalled, parameters=query.parameters | {"period_end"})
        name = f"the control totals of {query.name} for {span}"
        try:
            with self._cache.once(totalled, self._cache.dates(span), needs, name) as table:
                return [float(np.nan_to_num(table.read(need.column, "numeric")[0])) for need in needs]
        except InputError as refusal:
            log.debug("The database cannot add up %s, so its rows are read instead. %s", query.name, refusal)
            self._cannot_add.add(key)
            return None


def _numeric(table: Table) -> list[str]:
    return [need.column for need in table.found if need.kind == "numeric"]


def _others(needs: list[Need], columns: list[str]) -> list[Need]:
    return [need for need in needs if need.column not in columns and not need.optional]


def _keyed(key: str, hashed: list[Need], totals: list[float]) -> Control:
    """The checksum's key names its columns, so that adding a feature does not pass for a correction of the data."""
    if not hashed:
        return {key: totals}
    return {key: totals[:-1], f"{key} by {', '.join(need.column for need in hashed)}": totals[-1:]}


def _sums(table: Table, rows: Rows, columns: list[str], hashed: list[Need], span: Span) -> list[float]:
    """The same figures as the database would give, but with another hash."""
    count = table.rows if rows is None else len(rows)
    first, *others = [table.read(name, "numeric", rows) for name in columns] or [np.ones(count)]
    terms, hashes = [first, *others, *(first * other for other in others)], np.zeros(count, np.uint64)
    for need in hashed:
        with suppress(InputError):  # a bad column is reported later, when the period's rows are read for a run
            values = table.read(need.column, need.kind, rows)
            if isinstance(values, Categories):  # by name, since a new category changes the others' codes
                values = pd.util.hash_array(np.array([*values.names, ""], object)).take(values.codes)
            elif need in _ENDS_OF_COVER:
                values = np.where(values < day_number(span.end), values, NO_DAY)
            hashes = mixed(hashes, values)
    if hashed:
        terms.append((hashes % _PRIME) * (1 + np.nansum([first, *others], axis=0)))
    return [float(count), *(float(np.nansum(each)) for each in terms)]
