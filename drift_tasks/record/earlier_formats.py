"""Reads runs that earlier releases stored, as in format 2. assessment/earlier_formats.py upgrades their results."""

import logging
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drift_tasks.assessment.earlier_formats import without_shape
from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.record.folder import INPUTS, MEMORY, RESULT, Inputs, RunFolder
from drift_tasks.record.totals import SealedTotals, TotalsStore, digests_of
from drift_tasks.sources.window import RecordedFactor
from drift_tasks.stats.grid import Grid
from drift_tasks.storage import is_local

if TYPE_CHECKING:
    from drift_tasks.record.entry import Entry

log = logging.getLogger(__name__)


def import_totals(entries: list["Entry"], store: TotalsStore) -> dict[str, str]:
    """Copies the totals from the latest run's format-2 memory.json into the store. Returns their file names by key."""
    counting: dict[Span, Entry] = {entry.period: entry for entry in entries if entry.counts}
    if not counting:
        return {}
    folder = RunFolder(store.folder.parent / counting[max(counting)].folder)
    try:
        folder.require_unchanged(MEMORY, INPUTS, RESULT)
        stored, inputs, result = (
            folder.read_json(MEMORY).get("life"),
            folder.read(INPUTS, Inputs),
            folder.read(RESULT, Result),
        )
    except InputError as error:
        log.warning("The earlier periods are read from the warehouse again. %s", error)
        return {}
    if not stored:
        return {}
    query = "query" if "query" in inputs.sql else "policies"
    names = {}
    for position, values in enumerate([stored["reference"], *stored["periods"]]):
        window = values and WindowTotals.model_validate(values)
        if not (window and window.span):
            continue
        rows = counting[window.span].rows if window.span in counting else result.reference.rows
        totals = SealedTotals(
            span=window.span,
            is_reference=position == 0,
            window=_with_base(window, window.span, result.windows["monitor"].recalibrations),
            grid=Grid.model_validate(stored["grid"]),
            complement=stored.get("complement"),
            control={query: [rows]},
            as_at=inputs.info.as_at,
            **digests_of(inputs.configuration),
        )
        names[totals.key] = store.put(totals)
    return names


def _with_base(window: WindowTotals, span: Span, recorded: list[RecordedFactor]) -> WindowTotals:
    """Adds `base`, the expected outcome before any recalibration factor, which format 2 did not store."""
    included = (
        each for each in recorded if each.reach == "at_renewal" or (each.reach == "at_once" and each.start < span.end)
    )
    in_force = prod(each.factor for each in included)
    levels = [level.model_copy(update={"base": level.expected / in_force}) for level in window.levels]
    return window.model_copy(update={"levels": levels})


def stored_totals(folder: RunFolder, result: Result) -> dict[str, str]:
    """The file names of the totals that a run stored. Format 2 kept them in memory.json, which is made private here."""
    if result.format_version > 2:
        return folder.sealed_timeline().stored
    if result.format_version == 2 and is_local(folder.path):
        with suppress(OSError):  # the folder may be another user's, or read-only
            Path((folder.path / MEMORY).path).chmod(0o600)  # the seal hashes only contents, so this does not break it
    return {}


def entry(stored: dict[str, Any]) -> dict[str, Any]:
    """Upgrades an old entry for a run whose folder has been archived. Other runs are read from their folders again."""
    if "sealed_review" in stored:
        return stored
    values = {key: value for key, value in without_shape(stored).items() if key != "raw_ae"}
    checks = {key: values.pop(key) for key in ("features", "thresholds", "allowances") if key in values}
    on_levelled, unapplied = values.pop("restated_for", []), values.pop("unapplied", [])
    asks = values["verdict"] == "RECALIBRATE" and values.get("factor")
    end = Period.parse(values["period"]).end
    begun = [start for each in values["recalibrations"] if (start := Recalibration.model_validate(each).start) < end]
    review = {key: values[key] for key in ("period", "version", "verdict")} | {
        "factor": values["factor"] if asks else None,
        "changes": [{"factor": values["factor"]}] if asks else [],
        "allows_for": sorted({*map(str, begun), *on_levelled} - {*unapplied}),
        "unapplied": unapplied,
    }
    return values | {"entered_as": 2, "checks": checks, "sealed_review": review}
