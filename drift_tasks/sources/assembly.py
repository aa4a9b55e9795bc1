"""Makes a pair of checked windows comparable, whether their rows came by SQL, in frames or from a simulation."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache, partial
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
        first, self.event_load = self._with_event_load((reference or monitor)())
        later = cache(lambda: self.event_load.apply(self._ordinary(monitor())))
        if spec.recalibrations:  # both windows are needed to see whether a recalibration reached the predictions
            self.on_levelling = OnLevelling.of(spec, [later(), first] if reference else [first], day)
        first = self.on_levelling.apply(first).with_info(is_own_reference=not reference, stands_in_for=stands_in_for)
        first = keep("reference" if reference else "monitor", first)
        self.windows = Windows(first, keep("monitor", self._against(first, later())) if reference else first)

    def earlier(self, period: Window, reference: Window | None = None) -> Windows:
        """An earlier period, on-levelled like the run's own, against another `reference` or else the run's."""
        first, load, is_alone = self.windows.reference, self.event_load, reference is period
        if reference:
            first, load = self._with_event_load(reference)
            first = self.on_levelling.apply(first).with_info(is_own_reference=is_alone)
        return Windows(first, first if is_alone else self._against(first, load.apply(self._ordinary(period))))

    def _ordinary(self, window: Window) -> Window:
        """The rows of the model version under review, without the events, whether declared or detected."""
        return without_events(of_version(self._spec, window), self._spec)

    def _with_event_load(self, reference: Window) -> tuple[Window, EventLoad]:
        """A reference's ordinary rows with no load for events in their predictions, and the load that was removed."""
        ordinary = self._ordinary(reference)
        load = EventLoad.of(ordinary, self._spec)
        return load.apply(ordinary), load

    def _against(self, reference: Window, window: Window) -> Window:
        """On-levels a window, matches its categories to the reference's, and checks that one model scored both."""
        on_levelled = replace(self.on_levelling.apply(window), feature=partial(_spelt_like, reference, window))
        return with_changed_scores(on_levelled, reference, self._spec)


def _spelt_like(reference: Window, window: Window, feature: str) -> FeatureValues:
    """A category that has only changed its letter case, or from true to 1, since the reference is not a new one.

    It takes the reference's spelling, unless the reference has several.
    """
    values = window.feature(feature)
    if not isinstance(values, Categories):
        return values
    known: dict[str, list[str]] = {}
    for category in cast(Categories, reference.feature(feature)).names:
        known.setdefault(spelling(category), []).append(category)
    names = [same[0] if len(same := known.get(spelling(each), [])) == 1 else each for each in values.names]
    return values if names == values.names else replace(values, names=names).coded_as(sorted(set(names)))
