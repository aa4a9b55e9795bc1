"""Each period's totals of actual and expected outcomes by bin, stored once for all the runs that use them.

Each file is named by its SHA-256, and a run's own files hold those names. A bin may hold a single policy, so the
files are as private as the extracted rows. A loading is a recorded rate change for one segment.
"""

import hashlib
import json
from collections.abc import Iterable
from datetime import date
from typing import Any, Self

from upath import UPath

from drift_tasks.decision.timeline import Timeline, WindowTotals
from drift_tasks.errors import InputError
from drift_tasks.frozen import Frozen
from drift_tasks.periods import Period, Span
from drift_tasks.stats.grid import Grid
from drift_tasks.storage import make_private, write_whole

TOTALS = "_totals"  # under `output`. No model's folder begins with an underscore
# The settings that say what an actual and an expected outcome are. Totals in other units cannot be pooled.
_UNITS = ("family", "tweedie_power", "large_losses", "indexation", "seasonal_factors")


class SealedTotals(Frozen):
    span: Span
    is_reference: bool = False
    window: WindowTotals | None  # None where the period failed the data checks
    grid: Grid
    complement: bool | None = None  # for a 0/1 outcome, whether the totals count the 0s instead of the 1s
    # Each query's row count and sums when the period was read, to detect later changes.
    control: dict[str, list[float]] = {}
    as_at: date
    settled: bool = False  # the claims are fully developed, so a later as-at date would give the same totals
    # Hashes that show if the totals can be reused: `basis` of all they depend on besides the rows, `units` of the
    # settings in _UNITS, and `features` of the features' types and bands and the recorded loadings.
    basis: str = ""
    units: str
    features: str

    @property
    def key(self) -> str:
        return key_of(self.span, is_reference=self.is_reference)

    @property
    def name(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()

    def holding(self, window: WindowTotals | None, grid: Grid, settled: bool, complement: bool | None) -> Self:
        return self.model_copy(update={"window": window, "grid": grid, "settled": settled, "complement": complement})


class SealedTimeline(Frozen):
    """A run's memory.json. It holds the file name of each period's totals, by key, rather than the totals."""

    timeline: Timeline
    earlier: dict[str, str] = {}  # the totals of the earlier periods that the run pooled
    stored: dict[str, str] = {}  # the totals that the run computed from the warehouse, its own period's included
    # Caches whether each earlier period calls for a refit, by a hash of its inputs. `drift verify` recomputes this.
    replayed: dict[str, bool] = {}


class DamagedTotals(InputError):
    pass


class TotalsStore:
    def __init__(self, output: UPath) -> None:
        self.folder = output / TOTALS
        self._loaded: dict[str, SealedTotals] = {}  # a run checks each period's totals, and later pools them

    def put(self, totals: SealedTotals) -> str:
        content = totals.model_dump_json().encode()
        name = hashlib.sha256(content).hexdigest()
        make_private(self.folder)
        write_whole(self.file(name), content, mode=0o600)  # even if it is there, since it may be damaged
        return name

    def get(self, name: str) -> SealedTotals | None:
        """The totals with that name, or None if their file has gone."""
        if name in self._loaded:
            return self._loaded[name]
        try:
            content = self.file(name).read_bytes()
        except FileNotFoundError:
            return None
        if hashlib.sha256(content).hexdigest() != name:
            raise DamagedTotals(f"{self.file(name)} has changed since it was sealed.")
        return self._loaded.setdefault(name, SealedTotals.model_validate_json(content))

    def file(self, name: str) -> UPath:
        return self.folder / f"{name}.json"

    def load_timeline(self, sealed: SealedTimeline) -> Timeline:
        """A run's timeline, with the totals that it names loaded from the store."""
        timeline = sealed.timeline
        for name in sealed.earlier.values():
            if (totals := self.get(name)) is None:
                raise DamagedTotals(f"{self.file(name)} is missing.")
            timeline = with_totals(timeline, totals)
        return timeline


def key_of(span: Span, *, is_reference: bool = False) -> str:
    return f"reference {span}" if is_reference else str(span)


def periods_in(keys: Iterable[str]) -> list[Period]:
    """The periods that these keys name, oldest first. References are left out."""
    return sorted(Period.parse(key) for key in keys if not key.startswith("reference"))


def with_totals(timeline: Timeline, sealed: SealedTotals) -> Timeline:
    """Adds a period to the timeline. If its bins do not fit the timeline's, its totals by bin are dropped."""
    window = sealed.window
    if window is None:
        return timeline
    if window.totals and sealed.grid.has_grown_from(timeline.grid, timeline.used_bins):
        timeline = timeline.on(sealed.grid)
    elif window.totals:
        fits = timeline.grid.has_grown_from(sealed.grid, window.totals.expected.sum(axis=0) > 0)
        window = window.model_copy(
            update={"totals": window.totals.regridded(sealed.grid, timeline.grid) if fits else None}
        )
    return timeline.model_copy(
        update={"reference": window} if sealed.is_reference else {"periods": [*timeline.periods, window]}
    )


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def digests_of(configuration: dict[str, Any]) -> dict[str, str]:
    """The `units` and `features` of totals that are made with this stored configuration."""
    features = {name: [each["type"], each.get("bands")] for name, each in configuration["features"].items()}
    # Loadings are hashed too, since totals from before a loading would make the rule ask for that loading again.
    loadings = [change for change in configuration["recalibrations"] if change.get("where")]
    return {"units": digest([configuration.get(key) for key in _UNITS]), "features": digest(features, loadings)}
