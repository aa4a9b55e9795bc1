"""Control totals: a period's count of rows, sums and checksum, which show cheaply whether it has changed."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sqlglot import exp

from drift_tasks.development.days import day_number
from drift_tasks.errors import InputError
from drift_tasks.periods import Span
from drift_tasks.sources.book.claims import AMOUNT_NEEDS
from drift_tasks.sources.scored import scored_needs
from drift_tasks.sources.table import Need, NoRows, Table
from drift_tasks.sources.values import NO_DAY
from drift_tasks.sources.warehouse.databases import database_named
from drift_tasks.sources.warehouse.sql import dialect_of
from drift_tasks.stats.arrays import Categories, Integers

if TYPE_CHECKING:
    from drift_tasks.sources.query_cache import QueryCache

log = logging.getLogger(__name__)

Control = dict[str, list[float]]  # by query: its count of rows, and then its sums. Each checksum has a key of its own

_PRIME = 65_521  # row hashes are taken modulo this, so a changed row goes unseen about once in 65,521 times
# These dates are hashed only if before the period's end, as a later cancellation does not change the period's cover.
_ENDS_OF_COVER = ("end_date", "cancel_date")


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
        self._query_cache, self._model = query_cache, query_cache.model
        self._known: dict[Span, Control] = {}
        self._cannot_add: set[str] = set()
        self._cancels: bool | None = None

    def of(self, span: Span) -> Control:
        if span not in self._known:
            self._known[span] = self._scored(span) if self._model.source.query else self._tables(span)
        return self._known[span]

    def _scored(self, span: Span) -> Control:
        named, needs = self._model.columns, scored_needs(self._model)
        wanted = (named.actual, named.predicted, named.exposure) if named else ()
        columns = [name for name in wanted if name and any(need.column == name for need in needs)]
        parts = [self._of_rows("query", period, columns, needs) for period in span.periods]
        return {key: np.sum([part[key] for part in parts], axis=0).tolist() for key in parts[0]}

    def _tables(self, span: Span) -> Control:
        needs = self._query_cache.table_needs
        columns = [need.column for need in needs.policy_needs if need.column == needs.predicted]
        cancellations = [Need("cancel_date", "day")] if self._has_cancel_date(span) else []
        control = self._of_rows("policies", span, columns, [*needs.policy_needs, *cancellations])
        claims = self._history("claims", needs.claim_needs, span)
        accident, reported = (claims.read(name, "day") for name in ("accident_date", "report_date"))
        is_own = (accident >= day_number(span.start)) & (accident < day_number(span.end))
        rows = np.flatnonzero(is_own & (reported <= day_number(self._query_cache.as_at)))
        hashed = _others(needs.claim_needs, _numeric(claims))
        control |= _keyed("claims", hashed, _sums(claims, rows, _numeric(claims), hashed, span))
        if needs.has_history:
            moves = self._history("amounts", AMOUNT_NEEDS, span)
            amounts = _numeric(moves)
            control["amounts"] = self._in_database("amounts", span, amounts) or _sums(moves, None, amounts, [], span)
        return control

    def _has_cancel_date(self, span: Span) -> bool:
        """Asks the database for the columns of the policies, with no rows, and reads the rows if it refuses."""
        query_cache, needs = self._query_cache, self._query_cache.table_needs.policy_needs
        if self._cancels is None:
            query = query_cache.queries["policies"]
            empty = replace(query, sql=f"select * from (\n{query.sql}\n) period_rows where 1 = 0")
            try:
                with query_cache.once(empty, query_cache.dates(span), needs, f"the columns of {query.name}") as table:
                    self._cancels = table.has("cancel_date", "day")
            except InputError:
                self._cancels = query_cache.rows(span).has("cancel_date", "day")
        return self._cancels

    def _history(self, key: str, needs: list[Need], span: Span) -> Table:
        since = self._query_cache.table_needs.history_start({"monitor": span}, self._query_cache.as_at)
        return self._query_cache.history(key, needs, since)

    def _in_database(self, key: str, span: Span, columns: list[str], hashed: Sequence[Need] = ()) -> list[float] | None:
        """The row count, each column's sum, the sums of the first column × each other, and a checksum of `hashed`.

        None if the database cannot work them out.
        """
        query, backend = self._query_cache.queries[key], self._query_cache.warehouse.backend
        database, dialect = database_named(backend), dialect_of(backend)
        is_by_period = query.parameters & {"period_start", "period_end"}
        if key in self._cannot_add or not is_by_period or (hashed and not database.row_hash):
            return None

        def sql(term: exp.Expression) -> str:
            return term.sql(dialect).replace(":", r"\:")

        def hashed_value(need: Need) -> str:
            name = sql(exp.column(need.column))
            return f"(case when {name} < :period_end then {name} end)" if _ends_cover(need) else name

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
        if any(map(_ends_cover, hashed)):
            totalled = replace(totalled, parameters=query.parameters | {"period_end"})
        name = f"the control totals of {query.name} for {span}"
        try:
            with self._query_cache.once(totalled, self._query_cache.dates(span), needs, name) as table:
                return [float(np.nan_to_num(table.read(need.column, "numeric")[0])) for need in needs]
        except InputError as refusal:
            log.debug("The database cannot add up %s, so its rows are read instead. %s", query.name, refusal)
            self._cannot_add.add(key)
            return None

    def _of_rows(self, key: str, span: Span, columns: list[str], needs: list[Need]) -> Control:
        """The control totals of the scored rows, or of the policy terms. The checksum covers their other `needs`."""
        hashed = _others(needs, columns)
        try:
            totals = self._in_database(key, span, columns, hashed)
            return _keyed(key, hashed, totals or _sums(*self._query_cache.rows_in(span), columns, hashed, span))
        except NoRows:
            count = max(2 * len(columns), 2) + bool(hashed)  # as many figures as `_sums` gives
            return _keyed(key, hashed, [0.0] * count)


def _numeric(table: Table) -> list[str]:
    return [need.column for need in table.found if need.kind == "numeric"]


def _ends_cover(need: Need) -> bool:
    return need.column in _ENDS_OF_COVER and need.kind == "day"


def _others(needs: list[Need], columns: list[str]) -> list[Need]:
    return [need for need in needs if need.column not in columns and not need.optional]


def _keyed(key: str, hashed: list[Need], totals: list[float]) -> Control:
    """The checksum's key names its columns, so that adding a feature does not pass for a correction of the data."""
    if not hashed:
        return {key: totals}
    return {key: totals[:-1], f"{key} by {', '.join(need.column for need in hashed)}": totals[-1:]}


def _sums(table: Table, rows: Integers | None, columns: list[str], hashed: Sequence[Need], span: Span) -> list[float]:
    """The same figures as the database would give, but with another hash."""
    count = table.rows if rows is None else len(rows)
    first, *others = [table.read(name, "numeric", rows) for name in columns] or [np.ones(count)]
    terms = [first, *others, *(first * other for other in others)]
    if hashed:
        terms.append(
            (_row_hashes(table, rows, hashed, count, span) % _PRIME) * (1 + np.nansum([first, *others], axis=0))
        )
    return [float(count), *(float(np.nansum(each)) for each in terms)]


def _row_hashes(table: Table, rows: Integers | None, needs: Sequence[Need], count: int, span: Span) -> Integers:
    hashes = np.zeros(count, np.uint64)
    for need in needs:
        with suppress(InputError):  # a bad column is reported later, when the period's rows are read for a run
            values = table.read(need.column, need.kind, rows)
            if isinstance(values, Categories):
                values = pd.util.hash_array(np.array([*values.names, ""], object)).take(values.codes)
            elif _ends_cover(need):
                values = np.where(values < day_number(span.end), values, NO_DAY)
            hashes = pd.util.hash_array(hashes) ^ pd.util.hash_array(values)
    return hashes
