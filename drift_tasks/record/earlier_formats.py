"""Reads the runs and histories of earlier releases. assessment/earlier_formats.py upgrades their results."""

import logging
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, select

from drift_tasks.assessment.earlier_formats import without_shape
from drift_tasks.assessment.result import Result
from drift_tasks.config.spec import Recalibration
from drift_tasks.decision.timeline import WindowTotals
from drift_tasks.errors import InputError
from drift_tasks.periods import Period, Span
from drift_tasks.record.entry import Checks, Entry
from drift_tasks.record.folder import INPUTS, MEMORY, RESULT, Inputs, RunFolder
from drift_tasks.record.tables import figures, recalibrations
from drift_tasks.record.totals import SealedTimeline, SealedTotals, TotalsStore, digests_of
from drift_tasks.sources.window import RecordedFactor
from drift_tasks.stats.grid import Grid
from drift_tasks.storage import is_local

log = logging.getLogger(__name__)


def import_totals(entries: list[Entry], store: TotalsStore) -> dict[str, str]:
    """Copies the totals from the latest run's format-2 memory.json into the store. Returns their file names by key."""
    counting: dict[Span, Entry] = {entry.period: entry for entry in entries if entry.counts}
    if not counting:
        return {}
    folder = RunFolder(store.folder.parent / counting[max(counting)].folder)
    try:
        folder.require_unchanged(MEMORY)
        inputs, result = folder.read_sealed(INPUTS, Inputs), folder.read_sealed(RESULT, Result)
    except InputError as error:
        log.warning("The earlier periods are read from the warehouse again. %s", error)
        return {}
    if not (stored := folder.read_json(MEMORY).get("life")):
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
        return folder.read_sealed(MEMORY, SealedTimeline).stored
    if result.format_version == 2 and is_local(folder.path):
        with suppress(OSError):  # the folder may be another user's, or read-only
            Path((folder.path / MEMORY).path).chmod(0o600)  # the seal hashes only contents, so this does not break it
    return {}


def stored_entry(connection: Connection, run: Row[Any]) -> dict[str, Any]:
    """A run's entry in the history. An old one is upgraded from the tables alone, as its folder may be archived."""
    if run.entry and "sealed_review" in run.entry:
        return run.entry
    values = without_shape(run.entry or _first_entry(connection, run))
    on_levelled, unapplied = values.get("restated_for", []), values.get("unapplied", [])
    factor = values.get("factor") if values["verdict"] == "RECALIBRATE" else None
    end = Period.parse(values["period"]).end
    begun = [start for each in values["recalibrations"] if (start := Recalibration.model_validate(each).start) < end]
    review = {key: values[key] for key in ("period", "version", "verdict")} | {
        "factor": factor,
        "changes": [{"factor": factor}] if factor else [],
        "allows_for": sorted({*map(str, begun), *on_levelled} - {*unapplied}),
        "unapplied": unapplied,
    }
    checks = {key: values[key] for key in Checks.model_fields if key in values}
    return values | {"checks": checks, "sealed_review": review}


def _first_entry(connection: Connection, run: Row[Any]) -> dict[str, Any]:
    """Format 1 had no `entry` column, so its values are taken from the other columns and tables."""
    measured = {row.role: row.detail for row in connection.execute(select(figures).filter_by(run_id=run.run_id))}
    applied = connection.execute(select(recalibrations).filter_by(run_id=run.run_id).order_by("number"))
    return run._asdict() | {
        "set_aside": None,  # it is worked out again on each read
        "figures": measured.get("monitor"),
        "reference_figures": measured.get("reference"),
        "recalibrations": [{"period": row.period, "factor": row.factor} for row in applied],
    }
