"""Makes a pair of checked windows comparable, whether their rows came by SQL, in frames or from a simulation."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache
from typing import cast

from drift_tasks.config.spec import ModelSpec
from drift_tasks.sources.events.leaving_out import EventLoad, without_events
from drift_tasks.sources.loads.scores import with_changed_scores
from drift_tasks.sources.model_history.on_levelling import OnLevelling
from drift_tasks.sources.model_history.versions import of_version
from drift_tasks.sources.window import Window, Windows
from drift_tasks.stats.arrays import Categories, FeatureValues
from drift_tasks.stats.where import spelling

Keep = Callable[[str, Window], Window]  # stores a window under its role, and returns the stored copy


def in_memory(role: str, window: Window) -> Window:
    return replace(window, feature=cache(window.feature))


class Assembly:
    """Builds a run's two windows: one model version, without events, and on-levelled for recalibrations.

    `monitor` builds the period under review, and `reference` the one to compare it with, if any. Events are days such
    as storms. The recalibrations in force on `day` are applied.
    Windows are built only when needed, so that with a `keep` that stores them, one is in memory at a time.
    """

    def __init__(
        self,
        spec: ModelSpec,
        reference: Callable[[], Window] | None,
        monitor: Callable[[], Window],
        *,
        day: date | None,
        stands_in_for: str | None = None,
        keep: Keep = in_memory,
    ) -> None:
        self._spec, self.on_levelling = spec, OnLevelling(spec, {})
        self.event_load: EventLoad | None = None
        own_rows: Callable[[Callable[[], Window]], Window] = self._own_rows
        if spec.recalibrations:  # both windows are needed to see whether a recalibration reached the predictions
            own_rows = cache(own_rows)
            compared_with = own_rows(reference) if reference else None
            self.on_levelling = OnLevelling.of(spec, own_rows(monitor), compared_with, day)
        if reference:
            first = keep("reference", self._first(own_rows(reference), is_alone=False, stands_in_for=stands_in_for))
            self.windows = Windows(first, keep("monitor", self._against(first, own_rows(monitor))))
        else:
            alone = keep("monitor", self._first(own_rows(monitor), is_alone=True, stands_in_for=stands_in_for))
            self.windows = Windows(alone, alone)

    def earlier(self, period: Window, reference: Window | None = None) -> Windows:
        """An earlier period, on-levelled like the run's own, against another `reference` or else the run's."""
        window = self._ordinary(period)
        if reference is period:
            alone = self._first(EventLoad.of(window, self._spec).apply(window), is_alone=True)
            return Windows(alone, alone)
        if reference is None:
            load, first = cast(EventLoad, self.event_load), self.windows.reference
        else:
            ordinary = self._ordinary(reference)
            load = EventLoad.of(ordinary, self._spec)
            first = self._first(load.apply(ordinary), is_alone=False)
        return Windows(first, self._against(first, load.apply(window)))

    def _own_rows(self, build: Callable[[], Window]) -> Window:
        window = self._ordinary(build())
        self.event_load = self.event_load or EventLoad.of(window, self._spec)  # the reference is built first
        return self.event_load.apply(window)

    def _ordinary(self, window: Window) -> Window:
        """The rows of the model version under review, without the events, whether declared or detected."""
        return without_events(of_version(self._spec, window), self._spec)

    def _first(self, window: Window, *, is_alone: bool, stands_in_for: str | None = None) -> Window:
        """On-levels a window, and marks it as the reference of a pair."""
        return self.on_levelling.apply(window).with_info(is_own_reference=is_alone, stands_in_for=stands_in_for)

    def _against(self, reference: Window, window: Window) -> Window:
        """On-levels a window, matches its categories to the reference's, and checks that one model scored both."""
        window = _spelt_like(
            self.on_levelling.apply(window), lambda name: cast(Categories, reference.feature(name)).names
        )
        return with_changed_scores(window, reference, self._spec)


def _spelt_like(window: Window, reference_categories: Callable[[str], list[str]]) -> Window:
    """A category that has only changed its letter case, or from true to 1, since the reference is not a new one."""

    def feature(name: str) -> FeatureValues:
        values = window.feature(name)
        return _respelt(values, reference_categories(name)) if isinstance(values, Categories) else values

    return replace(window, feature=feature)


def _respelt(values: Categories, known: list[str]) -> Categories:
    """Renames categories to the `known` spelling, unless `known` holds several spellings of the same name."""
    spellings: dict[str, list[str]] = {}
    for category in known:
        spellings.setdefault(spelling(category), []).append(category)
    names = [
        same[0] if len(same := spellings.get(spelling(category), [])) == 1 else category for category in values.names
    ]
    if names == values.names:
        return values
    return replace(values, names=names).coded_as(sorted(set(names)))
