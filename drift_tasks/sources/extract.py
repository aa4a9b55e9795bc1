"""Reads a run's reference and monitor periods from the warehouse, checks them, and stores them in a folder."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from functools import partial

from upath import UPath

from drift_tasks.config.project import ModelConfig
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.sources import stored
from drift_tasks.sources.assembly import Assembly
from drift_tasks.sources.model_history.on_levelling import judged_on
from drift_tasks.sources.query_cache import QueryCache
from drift_tasks.sources.window import Outcomes, Window, WindowInfo, Windows
from drift_tasks.stats.hashing import mixed
from drift_tasks.storage import storage_errors

log = logging.getLogger(__name__)


class Extraction:
    """Stores a run's windows, and can then build an earlier period's window with the same adjustments.

    The rows of the `earlier` periods are read at once, in the same snapshot. `passed_over` is the configured reference,
    if another was used instead. `reviewed` is the run's own period, if the monitor window is a different one.
    """

    def __init__(
        self,
        model: ModelConfig,
        spans: dict[str, Span],
        folder: UPath,
        query_cache: QueryCache,
        *,
        earlier: Sequence[Period] = (),
        passed_over: Span | None = None,
        reviewed: Period | None = None,
    ) -> None:
        for span in spans.values():
            if query_cache.as_at < span.start:
                raise InputError(f"{span} has not begun by the as-at date, {query_cache.as_at}. Check both.")
        self._query_cache, self._reference = query_cache, spans["reference"]
        self._seen: dict[int, Period] = {}  # the periods that were read, by a checksum of their rows
        is_alone = spans["reference"] == spans["monitor"]
        spans = {role: spans[role] for role in ("reference", "monitor")[is_alone:]}
        kept: dict[str, stored.StoredWindow] = {}

        def keep(role: str, window: Window) -> Window:
            log.info("Storing %s", spans[role])
            kept[role] = stored.store_window(folder, role, window, model.features)
            return stored.open_window(folder, kept[role])

        with storage_errors(folder):
            stored.clear(folder)
            for period in earlier:
                with suppress(InputError):  # whoever asks for its window is told why there is none
                    query_cache.rows(period)
            self._build = query_cache.builder(spans, earlier)
            query_cache.hang_up()  # no transaction stays open while the rows are checked
            self._assembly = Assembly(
                model,
                None if is_alone else partial(self._window, "reference", spans["reference"]),
                partial(self._window, "monitor", spans["monitor"]),
                day=judged_on(model.schedule, reviewed or spans["monitor"].last, query_cache.as_at),
                stands_in_for=passed_over,
                keep=keep,
            )
            stored.finish(folder, {"reference": kept["monitor"]} | kept)

    @property
    def monitor(self) -> WindowInfo:
        return self._assembly.windows.monitor.info

    @property
    def sql(self) -> dict[str, str]:
        return {key: query.written for key, query in self._query_cache.queries.items()}

    @property
    def on_levelling(self) -> list[tuple[str, str]]:
        """Each rate change that the windows were on-levelled for, and whether it applied at renewal or at once."""
        account = self._assembly.on_levelling.account
        return [
            (change.model_dump_json(), reach) for change, reach in account.items() if reach in ("at_renewal", "at_once")
        ]

    @property
    def event_load(self) -> list[float]:
        """The share of a prediction that is not for events such as storms, inside and outside the segments struck.

        It is rounded, so that a late claim in the reference does not change it.
        """
        load = self._assembly.event_load
        return [round(load.inside, 2), round(load.outside, 2)]

    def windows(self, reference: Span, period: Span) -> Windows:
        try:
            window = self._window("earlier", period)
            other = None if reference in (period, self._reference) else self._window("earlier", reference)
            return self._assembly.earlier(window, window if reference == period else other)
        finally:
            self._query_cache.hang_up()  # no transaction stays open while the totals are worked out

    def _window(self, role: str, span: Span) -> Window:
        window = self._build(role, span)
        if query := self._query_cache.queries.get("query"):
            self._check_distinct(query.name, span, window.outcomes())
        return window

    def _check_distinct(self, query: str, span: Span, rows: Outcomes) -> None:
        """Refuses a query that gives two periods the same rows, as one does if it ignores the period's dates."""
        hashes = mixed(rows.actual, rows.predicted, rows.exposure)
        for part, period in enumerate(span.periods):
            checksum = int((hashes if rows.part is None else hashes[rows.part == part]).sum())
            if not (other := self._seen.setdefault(checksum, period)).overlaps(period):
                raise InputError(
                    f"{query} returns the same rows for {other} and {period}. "
                    "It must keep only the rows from :period_start up to :period_end."
                )


def extract_windows(model: ModelConfig, spans: dict[str, Span], as_at: date, folder: UPath) -> None:
    """Stores the windows in `folder`, for a caller that has no QueryCache of its own."""
    with QueryCache(model, as_at) as query_cache:
        Extraction(query_cache.model, spans, folder, query_cache)
